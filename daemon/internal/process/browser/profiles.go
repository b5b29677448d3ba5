// Package browser lets several processes of a browser server run at once. A browser's profile serves
// one process at a time, so the first keeps the user's and each further one gets a temporary one.
// With shareBrowser it joins sessions to one process instead.
package browser

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/internal/known"
	"github.com/mcpmux/mcpmux/internal/statefile"
)

// lockName is the file that marks a temporary profile as in use.
const lockName = "mcpmux.lock"

// Profiles knows which profiles are in use. It goes by locks, which stay with a process that outlives the daemon.
// Its methods may be called concurrently.
type Profiles struct {
	// dir returns the folder that holds the locks and the temporary profiles.
	dir func() (string, error)
	// made is that folder, if it is a temporary one itself.
	made string
}

// NewProfiles keeps its files in stateDir, or if that is empty in the system's temp folder. It removes the profiles that a daemon which was killed has left.
func NewProfiles(stateDir string) *Profiles {
	p := &Profiles{dir: func() (string, error) { return stateDir, nil }}
	if stateDir == "" {
		p.dir = sync.OnceValues(func() (_ string, err error) {
			p.made, err = os.MkdirTemp("", "mcpmux-")
			return p.made, err
		})
		return p
	}
	left, _ := os.ReadDir(filepath.Join(stateDir, "profiles"))
	for _, entry := range left {
		profile := filepath.Join(stateDir, "profiles", entry.Name())
		if lock, err := statefile.Take(filepath.Join(profile, lockName)); !errors.Is(err, statefile.ErrHeld) {
			// What cannot be removed is only wasted space.
			_, _ = lock.Close(), os.RemoveAll(profile)
		}
	}
	return p
}

// Close is for when every process has ended.
func (p *Profiles) Close() { _ = os.RemoveAll(p.made) }

// Profile is what one process gets. The zero Profile is for one that needs none.
type Profile struct {
	// Holds must stay open for as long as the process runs.
	Holds []*os.File
	// Temporary is the folder of an empty profile, which is to be removed afterwards, or "".
	Temporary string
}

// Assign returns the launch to start. With empty set, it does not get the user's profile even if that is free.
func (p *Profiles) Assign(launch *plan.Launch, empty bool) (*plan.Launch, Profile, error) {
	command := known.Parse(launch.Command, launch.Args)
	server := command.Server()
	// A container has a profile of its own, and to a shell's script no argument can be added.
	if server == nil || server.Profile == nil || command.Kind == known.Image || command.InScript {
		return launch, Profile{}, nil
	}
	key, usesProfile := profileKey(launch, command.Args, server)
	if !usesProfile {
		return launch, Profile{}, nil
	}
	profile, err := p.take(key, empty)
	if err != nil {
		return nil, profile, fmt.Errorf("it can get no profile for its browser: %w", err)
	}
	if profile.Temporary == "" {
		return launch, profile, nil
	}
	// --isolated would be simpler, but both servers refuse it beside a profile that a variable or a config file names.
	flags, launcherArgs := server.Profile.Dir.Flags, launch.Args[:len(launch.Args)-len(command.Args)]
	if command.Launcher == known.NpmExec && !slices.Contains(launcherArgs, "--") {
		launcherArgs = append(slices.Clip(launcherArgs), "--")
	}
	second := *launch
	second.Args = slices.Concat(launcherArgs, withoutFlag(command.Args, flags), []string{flags[0] + "=" + profile.Temporary})
	return &second, profile, nil
}

func (p *Profiles) take(k key, empty bool) (profile Profile, err error) {
	dir, err := p.dir()
	if err != nil {
		return profile, err
	}
	if !empty {
		lock, err := statefile.Take(filepath.Join(dir, "profile-locks", fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%q", k)))))
		if !errors.Is(err, statefile.ErrHeld) {
			return Profile{Holds: []*os.File{lock}}, err
		}
	}
	parent := filepath.Join(dir, "profiles")
	_ = os.MkdirAll(parent, 0o700) // The next line tells.
	if profile.Temporary, err = os.MkdirTemp(parent, "mcpmux-profile-"); err != nil {
		return profile, err
	}
	lock, err := statefile.Take(filepath.Join(profile.Temporary, lockName))
	profile.Holds = []*os.File{lock}
	return profile, err
}
