package manifest

import (
	"slices"
	"strings"
)

// KnownTargets lists the targets for which Go builds a program without cgo.
func KnownTargets() []string {
	return strings.Fields(`
		darwin/amd64 darwin/arm64 windows/386 windows/amd64 windows/arm64
		linux/386 linux/amd64 linux/arm linux/arm64 linux/loong64 linux/mips linux/mips64 linux/mips64le
		linux/mipsle linux/ppc64 linux/ppc64le linux/riscv64 linux/s390x
		freebsd/386 freebsd/amd64 freebsd/arm freebsd/arm64 netbsd/386 netbsd/amd64 netbsd/arm netbsd/arm64
		openbsd/386 openbsd/amd64 openbsd/arm openbsd/arm64 openbsd/ppc64 openbsd/riscv64
		aix/ppc64 android/arm64 dragonfly/amd64 illumos/amd64 solaris/amd64`)
}

func isKnownTarget(text string) bool { return slices.Contains(KnownTargets(), text) }
