// Package clients contains end-to-end tests in which the official npm client of each protocol drives one built
// brand. The scripts are in testdata, and .ci/run installs the packages that they import.
package clients
