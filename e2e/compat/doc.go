// Package compat tests that today's binaries open the data that v0.1.0 stored. It
// has only tests, which use the command line and the webhook and no Go API.
//
// Each directory in testdata/v0.1.0 holds what a v0.1.0 agent with that tape store
// left after these steps, and its own "tape export" of the result:
//
//  1. "onboard --set" wrote config.yml.
//  2. In the webhook chat "room": a turn, a handoff, two scheduled jobs, and a
//     turn with a tool call for the message ID "done-1".
//  3. In the chat "busy": the message "started-1" was in its model request, and
//     "waiting-1" was queued behind it, when the gateway got SIGKILL.
//
// The workspace was "/", because tape names contain a hash of its path. The
// kernel's clock was 100 years ahead, so the stored outcomes do not expire.
// Empty lock files and the psql meta-commands of the dump were removed.
// The fixtures are frozen: a later release adds a directory of its own.
//
// The documented Go API of v0.1.0 is tested by testdata/script/frozen-v0.1.0-api.txtar
// in the root of the repository.
package compat
