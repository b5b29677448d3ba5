// Package settings does the I/O that plans need: it reads and watches config
// files and approvals, and looks up secrets, links and the login shell's PATH.
// What they mean for a session is left to plan.
package settings

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/trust"
)

// Options configure a Settings.
type Options struct {
	Layout paths.Layout
	Log    *slog.Logger
	// Secret looks up ${secret:NAME}. It may be nil.
	Secret func(name string) (string, error)
	// BaseEnv is the environment of which the base is kept. If it is nil, the process's own is used.
	BaseEnv []string
}

// Settings makes plans from the files as they are at that moment. It is safe for concurrent use.
type Settings struct {
	layout   paths.Layout
	host     plan.Host
	files    *files
	secrets  *secrets
	revision atomic.Uint64
	changed  chan struct{}

	// Either fixed is set, or login and watcher are.
	fixed   *plan.Source
	login   *loginPath
	watcher *watcher
}

// New returns the settings of a daemon, and starts to ask the login shell for its PATH. Close ends what it starts.
func New(options Options) *Settings {
	if options.Log == nil {
		options.Log = slog.New(slog.DiscardHandler)
	}
	s := newSettings(options)
	s.watcher = newWatcher(options.Log, s.signal)
	s.login = newLoginPath(s.host.Base, options.Layout.State("login-path.json"), options.Log, func() {
		s.revision.Add(1)
		s.signal()
	})
	s.host.BasePath = s.login.path
	return s
}

// Fixed returns settings that give every session one config, as --config would
// give a file in dir. They write nothing and watch nothing.
func Fixed(content []byte, dir string) (*Settings, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	file := config.Parse("config", content)
	if file.Broken {
		return nil, errors.New(file.Errors()[0].String())
	}
	s := newSettings(Options{})
	s.fixed = &plan.Source{Origin: plan.Given, Dir: config.RealPath(dir), Latest: file, InForce: file}
	return s, nil
}

func newSettings(options Options) *Settings {
	if options.BaseEnv == nil {
		options.BaseEnv = os.Environ()
	}
	s := &Settings{layout: options.Layout, changed: make(chan struct{}, 1), secrets: &secrets{lookup: options.Secret}}
	s.files = &files{byPath: map[string]*file{}, revision: &s.revision}
	s.host = plan.Host{
		Base:       plan.Base(options.BaseEnv),
		BasePath:   func() string { return s.host.Base["PATH"] },
		PrivateDir: func(server string) string { return s.layout.State("work", paths.FileName(server)) },
		RealDir:    new(links).resolve,
		ReadFile:   s.files.content,
		IsFile: func(path string) bool {
			info, err := os.Stat(path)
			return err == nil && !info.IsDir()
		},
	}
	if options.Secret != nil {
		s.host.Secret = s.secrets.get
	}
	return s
}

// Plan returns what a session gets.
func (s *Settings) Plan(session plan.Session) plan.Plan {
	if !filepath.IsAbs(session.Dir) {
		// A shim whose folder was deleted cannot name it. It must not be given the daemon's.
		session.Dir = s.layout.State("work")
	}
	switch {
	case s.fixed != nil:
		return plan.Make(s.host, []plan.Source{*s.fixed}, &session, config.FindProject(session.Dir).Checkout)
	case session.ConfigFile != "":
		path := filepath.Clean(session.ConfigFile)
		return withWatch(plan.Make(s.host, s.files.source(path, plan.Given), &session, config.FindProject(session.Dir).Checkout), path)
	}

	sources := s.files.source(s.layout.ConfigFile, plan.User)
	var found []plan.Source
	// The walk goes through the cache, so that a file that appears counts as a change.
	project := config.FindProjectWith(session.Dir, func(path string) bool {
		found = s.files.source(path, plan.Found)
		return found != nil
	})
	var unreadable error
	if found != nil {
		var approvals trust.Approvals
		approvals, unreadable = s.files.approvals(s.layout)
		found[0].Approvals = approvals.For(project.File)
		found[0].Outside = project.Root != found[0].Dir && !trust.SameRepository(project.Root, found[0].Dir)
		sources = append(sources, found...)
	}
	result := plan.Make(s.host, sources, &session, project.Root)
	if unreadable != nil {
		result.Problems = append(result.Problems, unreadable.Error())
	}
	return withWatch(result, append(worthWatching(project), s.layout.ConfigFile, trust.File(s.layout))...)
}

// worthWatching returns the places where a project file is or may appear.
func worthWatching(project config.Project) []string {
	if runtime.GOOS != "darwin" {
		return project.Candidates
	}
	// To watch a folder macOS opens all that is in it, which in the home folder asks the user
	// for permissions. A file that appears above the checkout is seen when it is approved.
	return slices.DeleteFunc(project.Candidates, func(path string) bool {
		return path != project.File && !strings.HasPrefix(filepath.Dir(path), project.Checkout)
	})
}

// Baseline returns the daemon's own plan: the user config with no session.
func (s *Settings) Baseline() plan.Plan {
	if s.fixed != nil {
		return plan.Make(s.host, []plan.Source{*s.fixed}, nil, "")
	}
	return withWatch(plan.Make(s.host, s.files.source(s.layout.ConfigFile, plan.User), nil, ""), s.layout.ConfigFile)
}

func withWatch(p plan.Plan, files ...string) plan.Plan {
	p.Watch = sortedSet(p.Watch, files)
	return p
}

func sortedSet(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

// Revision grows whenever something that earlier plans drew on is found to have changed.
func (s *Settings) Revision() uint64 { return s.revision.Load() }

// Watch replaces the set of files whose change is announced on Changed.
func (s *Settings) Watch(files []string) {
	if s.watcher == nil {
		return
	}
	files = sortedSet(files)
	// A save may have fallen between the plan and this call.
	if added := s.watcher.watch(files); slices.ContainsFunc(added, s.files.outdated) {
		s.signal()
	}
	s.files.trim(files)
}

// Changed receives a value when plans should be made again, once the files have been quiet for a moment.
func (s *Settings) Changed() <-chan struct{} { return s.changed }

func (s *Settings) signal() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// Forget drops the cached secrets, so that the next plan looks them up again.
func (s *Settings) Forget() { s.secrets.forget() }

// Path returns the base PATH: the daemon's, followed by the login shell's.
func (s *Settings) Path() string { return s.host.BasePath() }

// Close stops watching, and ends the login shell if it still runs.
func (s *Settings) Close() {
	if s.fixed == nil {
		s.watcher.close()
		s.login.close()
	}
}
