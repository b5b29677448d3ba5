package process

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/process/command"
	"github.com/mcpmux/mcpmux/daemon/internal/process/container"
	"github.com/mcpmux/mcpmux/daemon/internal/process/launcher"
)

// A job is a command with what must be given up when it has ended. All but the command may be missing.
type job struct {
	command.Command
	label
	spec      Spec
	resolved  *launcher.Resolved
	container *container.Container
}

// A label is what a shim tells a later daemon of a job. Members are only ever added.
type label struct {
	Version   string    `json:"version,omitzero"`
	Container string    `json:"container,omitzero"`
	Scratch   string    `json:"scratch,omitzero"`
	Temp      string    `json:"temp,omitzero"`
	StartedAt time.Time `json:"startedAt"`
}

// prepare finds the command that runs in place of the spec's.
func (j *job) prepare(ctx context.Context, s *Supervisor) (err error) {
	if j.resolved, err = s.launchers.Resolve(ctx, j.spec.command(), j.spec.KeepNpx, j.spec.Stderr); err != nil {
		return err
	}
	j.Command, j.Version = j.resolved.Command, j.resolved.Version
	j.Sandbox = j.Sandbox.Lend(j.Scratch).Lend(j.resolved.Data)
	if j.container, err = s.containers.Prepare(ctx, j.Command); j.container != nil {
		j.Command, j.Container = j.container.Command, j.container.Label()
	}
	return err
}

// holds returns the files that must stay open for as long as the process runs.
func (j *job) holds() []*os.File {
	files := slices.Concat(j.spec.Holds, j.resolved.Files())
	if j.container != nil {
		files = append(files, j.container.Files()...)
	}
	return files
}

func (j *job) letGo() {
	if j.container != nil {
		j.container.LetGo()
	}
	j.release()
}

func (j *job) cleanUp() {
	if j.container != nil {
		if err := j.container.Remove(); err != nil && j.spec.Stderr != nil {
			_, _ = fmt.Fprintln(j.spec.Stderr, "mcpmux:", err)
		}
	}
	j.release()
	_, _ = os.RemoveAll(j.Scratch), os.RemoveAll(j.Temp) // What cannot be removed is only wasted space.
}

func (j *job) release() {
	if j.resolved != nil {
		j.resolved.Release()
	}
	for _, file := range j.spec.Holds {
		_ = file.Close()
	}
}
