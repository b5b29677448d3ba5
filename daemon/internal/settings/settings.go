// Package settings does the I/O that plans need: it reads and watches config
// files and approvals, and looks up secrets, links and the login shell's PATH.
// What they mean for a session is left to plan.
package settings

import (
	"errors"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/daemon/internal/process/launcher"
	"github.com/mcpmux/mcpmux/daemon/internal/settings/imported"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/known"
	"github.com/mcpmux/mcpmux/internal/known/mcpremote"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/privacy"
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
	asks     asks
	revision atomic.Uint64
	changed  chan struct{}
	// firstBase is the base environment of the first session that used the user config.
	firstBase atomic.Pointer[map[string]string]

	// Either fixed is set, or the other three are.
	fixed   *plan.Source
	login   *loginPath
	watcher *watcher
	keeper  *imported.Keeper
}

// New returns the settings of a daemon, and starts to ask the login shell for its PATH. Close ends what it starts.
func New(options Options) *Settings {
	if options.Log == nil {
		options.Log = slog.New(slog.DiscardHandler)
	}
	s := newSettings(options)
	s.watcher = newWatcher(options.Log, privacy.ClosedFolder(runtime.GOOS, plan.Home(s.host.Base)), s.signal)
	s.login = newLoginPath(s.host.Base, options.Layout.State("login-path.json"), options.Log, s.announce)
	s.host.BasePath = s.login.path
	s.asks.load(options.Layout.State("asks.json"), options.Log)
	s.keeper = imported.New(options.Layout, options.Log)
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
	s := &Settings{layout: options.Layout, changed: make(chan struct{}, 1)}
	s.secrets = &secrets{lookup: options.Secret, changed: s.announce, byName: map[string]*secret{}}
	s.files = &files{byPath: map[string]*file{}, revision: &s.revision}
	s.host = plan.Host{
		Base:              plan.Base(options.BaseEnv),
		BasePath:          func() string { return s.host.Base["PATH"] },
		PrivateDir:        func(server string) string { return s.layout.State("work", paths.FileName(server)) },
		RealDir:           new(links).resolve,
		ReadFile:          s.files.content,
		IsFile:            isFile,
		Exists:            exists,
		Executable:        executable,
		Stamp:             stamp,
		HasAsked:          s.asks.has,
		FolderID:          folderID,
		NewSandbox:        s.newSandbox,
		ClientVariables:   s.clientVariables,
		PackageBuild:      func(l *plan.Launch) string { return launcher.Build(s.layout.StateDir, l.Process()) },
		ReplacesMCPRemote: func(c known.Command, env map[string]string) bool { return mcpremote.Parse(c, env).Replaceable() },
		MigrateApproval: func(dir string, entry *config.Entry, envFile string, variables []trust.Variable) (trust.Approvals, error) {
			return trust.Migrate(s.layout, dir, entry, envFile, variables)
		},
	}
	if options.Secret != nil {
		s.host.Secret = s.secrets.get
	}
	return s
}

// Plan returns what a session gets. It does not wait for a slow secret.
func (s *Settings) Plan(session plan.Session) plan.Plan {
	if !filepath.IsAbs(session.Dir) {
		// A shim whose folder was deleted cannot name it. It must not be given the daemon's.
		session.Dir = s.layout.State("work")
	}
	switch {
	case session.Wrapped != nil:
		return s.wrapped(session)
	case s.fixed != nil:
		return plan.Make(s.host, []plan.Source{*s.fixed}, &session, config.FindProject(session.Dir).Checkout)
	case session.ConfigFile != "":
		path := filepath.Clean(session.ConfigFile)
		return withWatch(plan.Make(s.host, s.files.source(path, plan.Given), &session, config.FindProject(session.Dir).Checkout), path)
	}

	s.adoptBase(session)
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
	result := s.withImported(withoutDisabled(plan.Make(s.host, sources, &session, project.Root), sources, session.Dir), session)
	if unreadable != nil {
		result.Problems = append(result.Problems, unreadable.Error())
	}
	return withWatch(result, append(worthWatching(project), s.layout.ConfigFile, trust.File(s.layout))...)
}

// adoptBase gives the daemon's own plan the first session's agent, proxy and display. The servers
// that start with a service would otherwise stay beside those that its sessions get, and serve nobody.
func (s *Settings) adoptBase(session plan.Session) {
	if session.ID == "" || s.firstBase.Load() != nil {
		return
	}
	base := s.host.BaseFor(config.Variables(session.Env))
	if s.firstBase.CompareAndSwap(nil, &base) && !maps.Equal(base, s.host.Base) {
		s.announce()
	}
}

// worthWatching returns the places where a project file is or may appear.
func worthWatching(project config.Project) []string {
	if runtime.GOOS != "darwin" {
		return project.Candidates
	}
	// To watch a folder macOS opens all that is in it, which may ask the user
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
	host := s.host
	host.Base = s.ownBase()
	return withWatch(plan.Make(host, s.files.source(s.layout.ConfigFile, plan.User), nil, ""), s.layout.ConfigFile)
}

// ownBase is the base of the daemon's own plan. The map is not to be changed.
func (s *Settings) ownBase() map[string]string {
	if base := s.firstBase.Load(); base != nil {
		return *base
	}
	return s.host.Base
}

func withWatch(p plan.Plan, files ...string) plan.Plan {
	p.Watch = plan.SortedSet(p.Watch, files)
	return p
}

// Revision grows whenever something that earlier plans drew on is found to have changed.
func (s *Settings) Revision() uint64 { return s.revision.Load() }

// Watch replaces the set of files whose change is announced on Changed.
func (s *Settings) Watch(files []string) {
	if s.watcher == nil {
		return
	}
	files = plan.SortedSet(files)
	// A save may have fallen between the plan and this call.
	if added := s.watcher.watch(files); slices.ContainsFunc(added, s.files.outdated) {
		s.signal()
	}
	s.files.trim(files)
}

// Changed receives a value when plans should be made again, once the files have been quiet for a moment.
func (s *Settings) Changed() <-chan struct{} { return s.changed }

// announce is for a change that no plan would find by reading its files.
func (s *Settings) announce() {
	s.revision.Add(1)
	s.signal()
}

func (s *Settings) signal() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// Forget has the next plan look up its secrets again.
func (s *Settings) Forget() { s.secrets.forget() }

// Path returns the PATH of the daemon's own plan.
func (s *Settings) Path() string { return s.host.PathFor(s.ownBase()) }

// Close stops watching, and ends the login shell if it still runs.
func (s *Settings) Close() {
	if s.fixed == nil {
		s.watcher.close()
		s.login.close()
		s.keeper.Flush()
	}
}
