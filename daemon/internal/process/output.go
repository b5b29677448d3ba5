package process

import (
	"context"
	"io"
	"strings"

	"github.com/mcpmux/mcpmux/daemon/internal/process/command"
	"github.com/mcpmux/mcpmux/internal/tree"
)

// output runs c until it exits or ctx ends, and returns the start of its stdout.
func (s *Supervisor) output(ctx context.Context, c command.Command, stderr io.Writer) string {
	p, err := s.start(ctx, job{Command: c, spec: Spec{Stderr: stderr}})
	if err != nil {
		return ""
	}
	_ = p.Stdin.Close()
	stdout := cappedBuffer{room: 4 << 20}
	finish := tree.Relay(p.Stdout, &stdout)
	select {
	case <-p.Exited():
	case <-ctx.Done():
	}
	p.Stop()
	finish()
	return stdout.String()
}

type cappedBuffer struct {
	strings.Builder
	room int
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	return b.Builder.Write(p[:min(len(p), b.room-b.Len())])
}
