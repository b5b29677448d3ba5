// Package browser lets several processes of a browser server run at once. A browser's profile serves
// one process at a time, so the first keeps the user's and each further one gets a temporary one.
package browser

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/internal/known"
)

// Profiles knows which of the user's profiles are in use. Its methods may be called concurrently.
type Profiles struct {
	dir string
	// inUse holds a key for each profile that a process has.
	inUse sync.Map
}

// NewProfiles keeps temporary profiles in dir, and removes those that a daemon which
// was killed left there. If dir is empty, they go to the system's temp folder.
func NewProfiles(dir string) *Profiles {
	// What cannot be removed is only wasted space.
	_ = os.RemoveAll(dir)
	return &Profiles{dir: dir}
}

// Assign returns the launch to start. Call release once, when that process has ended or has failed to start.
func (p *Profiles) Assign(launch *plan.Launch) (assigned *plan.Launch, release func(), err error) {
	command := known.Parse(launch.Command, launch.Args)
	server := command.Server()
	// A container has a profile of its own, and to a shell's script no argument can be added.
	if server == nil || server.Profile == nil || command.Kind == known.Image || command.InScript {
		return launch, func() {}, nil
	}
	key, usesProfile := profileKey(launch, command.Args, server)
	if !usesProfile {
		return launch, func() {}, nil
	}
	if _, taken := p.inUse.LoadOrStore(key, true); !taken {
		return launch, func() { p.inUse.Delete(key) }, nil
	}

	// --isolated would be simpler, but both servers refuse it beside a profile that a variable or a config file names.
	dir, err := p.makeTemporary()
	if err != nil {
		return nil, nil, fmt.Errorf("another session has the browser's profile, and no second one can be made: %w", err)
	}
	flags, launcherArgs := server.Profile.Dir.Flags, launch.Args[:len(launch.Args)-len(command.Args)]
	if command.Launcher == known.NpmExec && !slices.Contains(launcherArgs, "--") {
		launcherArgs = append(slices.Clip(launcherArgs), "--")
	}
	second := *launch
	second.Args = slices.Concat(launcherArgs, withoutFlag(command.Args, flags), []string{flags[0] + "=" + dir})
	return &second, func() { _ = os.RemoveAll(dir) }, nil
}

func (p *Profiles) makeTemporary() (string, error) {
	var parent error
	if p.dir != "" {
		parent = os.MkdirAll(p.dir, 0o700)
	}
	dir, err := os.MkdirTemp(p.dir, "mcpmux-profile-")
	return dir, errors.Join(parent, err)
}
