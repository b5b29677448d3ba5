package main

import (
	"os"

	"github.com/mcpmux/mcpmux/daemon/internal/process/confine"
	"github.com/mcpmux/mcpmux/daemon/internal/process/sandbox"
)

func init() {
	if self, err := os.Executable(); err == nil {
		sandbox.Step = confine.Step(self)
	}
}
