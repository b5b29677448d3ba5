//go:build unix

package main

import "syscall"

// passOnFileLimit gives servers the limit on open files that Go has raised for this process, as a client
// on Node.js would. Unless it is set again, Go gives children the one that it found: 256 under launchd.
func passOnFileLimit() {
	const most = 1 << 20 // Some programs close every possible descriptor when they start.
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) == nil {
		limit.Cur = min(limit.Cur, most)
		_ = syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)
	}
}
