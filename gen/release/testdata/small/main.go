// Command small is a program to release.
package main

import "golang.org/x/mod/semver"

var version string

func main() { println(semver.Major(version)) }
