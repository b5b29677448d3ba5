//go:build !windows

package program

import "os/exec"

// QuoteForBatchFile has nothing to do here.
func QuoteForBatchFile(*exec.Cmd) error { return nil }
