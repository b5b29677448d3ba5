//go:build !linux

package shim

import "os/exec"

// endWithShim has no means here. When the shim is killed, the server sees its stdin end.
func endWithShim(*exec.Cmd) (release func()) { return func() {} }
