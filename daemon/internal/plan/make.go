package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/process/command"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/known"
	"github.com/mcpmux/mcpmux/internal/trust"
)

// Origin says how a config file came to apply.
type Origin int

// The origins.
const (
	// User is the user config.
	User Origin = iota
	// Found is a project file that was merely found, whose entries need approval.
	Found
	// Given is a project file that the user chose.
	Given
)

// Source is a config file that exists.
type Source struct {
	Origin Origin
	// Dir is the file's folder, with its links resolved.
	Dir string
	// Latest is the file as it is now, and InForce its last good version. If it never parsed, they are the same.
	Latest, InForce *config.File
	// Approvals are those that apply to a Found file.
	Approvals trust.Approvals
	// Outside says that the project is another repository below a Found file, such as a clone or a submodule.
	Outside bool
}

// Host holds the lookups that a plan needs. Each is called only for an entry that may run, and needs it.
type Host struct {
	// Base is the daemon's base environment.
	Base map[string]string
	// BasePath returns the login shell's PATH. It may wait for the shell.
	BasePath func() string
	// PrivateDir returns the empty folder of a shared server.
	PrivateDir func(server string) string
	// RealDir resolves the links in a PATH folder.
	RealDir func(dir string) string
	IsFile  func(path string) bool
	Exists  func(path string) bool
	// Executable returns the program at a path, to which Windows may add an extension, or "".
	Executable func(path string) string
	// Stamp returns a text that changes with a file's content, or "" if there is no such file.
	Stamp func(path string) string
	// HasAsked reports whether this build of a server has asked a question while sessions shared it. It may be nil.
	HasAsked func(*Launch) bool
	// PackageBuild returns a text that changes when a launcher's package is upgraded. It may be nil.
	PackageBuild func(*Launch) string
	// ReplacesMCPRemote reports whether the gateway will connect to the command's URL by itself. It may be nil.
	ReplacesMCPRemote func(c known.Command, env map[string]string) bool
	// NewSandbox returns one that has only mcpmux's folders, with the cache of that name, or says what the system lacks.
	NewSandbox func(cache string) (*command.Sandbox, error)
	// ClientVariables returns the names that a wrapped server's entry sets in its client's file.
	ClientVariables func(*Session) []string
	// FolderID tells a folder from an earlier one of the same path.
	FolderID func(dir string) string
	// Secret returns ErrPending for a lookup that is still under way.
	Secret   func(name string) (string, error)
	ReadFile func(path string) ([]byte, error)
	// MigrateApproval is trust.Migrate on the daemon's store.
	MigrateApproval func(dir string, entry *config.Entry, envFile string, variables []trust.Variable) (trust.Approvals, error)
}

// ErrPending means that a secret is still being looked up.
var ErrPending = errors.New("a secret is still being looked up")

// A planner makes one plan.
type planner struct {
	// host remembers what it has looked up, and live does not.
	host, live Host
	// files are the config files, the user's first.
	files []Source
	// session is nil for the daemon's own plan.
	session   *Session
	root      string
	variables map[string]string
	// base is the base environment as it applies to the session.
	base map[string]string
	// basePath is the PATH that goes with base, worked out on first use.
	basePath func() string
	// inherited is the session's environment less the bookkeeping, made on first use.
	inherited    map[string]string
	inheritances map[inheritRule]inheritance
	// comparedPaths remembers each PATH's compared form.
	comparedPaths map[string]string
	watch         []string
	// pending says that the expansion under way has met a secret that is still being looked up.
	pending bool
}

func newPlanner(host Host, session *Session, root string) *planner {
	p := &planner{
		host: host, live: host, session: session, root: root, base: host.Base,
		inheritances: map[inheritRule]inheritance{}, comparedPaths: map[string]string{},
	}
	// Most servers of a plan have the same launcher, PATH and folder.
	p.host.Executable, p.host.Stamp, p.host.FolderID = remembered(host.Executable), remembered(host.Stamp), remembered(host.FolderID)
	p.host.RealDir = remembered(host.RealDir)
	if session != nil {
		p.variables = config.Variables(session.Env)
		p.base = host.BaseFor(p.variables)
	}
	p.basePath = sync.OnceValue(func() string { return p.host.PathFor(p.base) })
	return p
}

func remembered(lookup func(string) string) func(string) string {
	results := map[string]string{}
	return func(key string) string {
		if _, made := results[key]; !made {
			results[key] = lookup(key)
		}
		return results[key]
	}
}

// Make returns the plan of a session whose project root is root, or with a nil
// session the daemon's own. The entries of a later source win by name. Watch
// holds the files that entries refer to; the caller adds the config files.
func Make(host Host, sources []Source, session *Session, root string) Plan {
	p := newPlanner(host, session, root)
	p.files = sources
	var only, except []string
	if session != nil {
		for _, name := range session.Only {
			if excluded, ok := strings.CutPrefix(name, "!"); ok {
				except = append(except, excluded)
			} else {
				only = append(only, name)
			}
		}
	}
	result := Plan{IdleTimeout: idleTimeout(sources), Tenant: p.tenant(sources)}
	wanted := func(name string) bool {
		return (len(only) == 0 || slices.Contains(only, name)) && !slices.Contains(except, name)
	}
	servers := map[string]Server{}
	for i, source := range slices.Backward(sources) {
		result.Problems = append(result.Problems, source.problems()...)
		if source.Origin != User {
			result.ProjectFile = source.Latest.Path
		}
		for j := range source.InForce.Servers {
			entry := &source.InForce.Servers[j]
			if _, taken := servers[entry.Name]; taken || !wanted(entry.Name) || entry.SettingsOnly() && entry.Fault == "" && source.Origin != Found {
				continue
			}
			if file := obscuredBy(sources[i+1:], entry.Name); file != nil {
				servers[entry.Name] = unavailable(entry.Name, file.Path, obscured(file))
			} else {
				servers[entry.Name] = p.server(source, entry)
			}
		}
	}
	for _, name := range only {
		if _, listed := servers[name]; !listed && wanted(name) {
			servers[name] = unavailable(name, "", "the config has no server of this name, and a wrapped one does not count; see `mcpctl check` and `mcpctl add`")
		}
	}
	result.Servers = slices.SortedFunc(maps.Values(servers), func(a, b Server) int { return cmp.Compare(a.Name, b.Name) })
	result.Watch = p.watch
	return result
}

func unavailable(name, file, reason string) Server {
	return Server{Name: name, File: file, Mode: config.Shared, Withheld: reason, MaxNameLength: config.DefaultMaxNameLength}
}

// obscuredBy returns a file that never parsed and may hold the name. The
// project's db must not turn into production's for the want of a comma.
func obscuredBy(sources []Source, name string) *config.File {
	for _, source := range sources {
		if source.InForce.MayDefine(name) || source.InForce.Broken && source.Approvals.Knows(name) {
			return source.InForce
		}
	}
	return nil
}

func obscured(file *config.File) string {
	return "the project file may define it, but cannot be used: " + withCheck(file.Errors()[0].String(), file)
}

func withCheck(fault string, file *config.File) string {
	return fmt.Sprintf("%s; see `mcpctl check %s`", fault, config.ShellWord(file.Path))
}

func (s Source) problems() []string {
	var problems []string
	for _, d := range s.Latest.Errors() {
		if d.Server != "" {
			continue
		}
		if s.Latest != s.InForce {
			d.Message += " (the last good version stays in force)"
		}
		problems = append(problems, d.String())
	}
	return problems
}

// refusal says why an item in the given state may not run, or returns "".
func (s Source) refusal(state trust.State) string {
	if s.Origin != Found || state == trust.Approved {
		return ""
	}
	why := "it is not approved yet"
	if state == trust.Changed {
		why = "it has changed since it was approved"
	}
	return fmt.Sprintf("%s; review it with `mcpctl trust %s`", why, config.ShellWord(filepath.Dir(s.InForce.Path)))
}

func idleTimeout(sources []Source) time.Duration {
	longest := -1
	for _, source := range sources {
		// A file that nobody approved has no say in how long the daemon lives.
		if source.Origin != Found || len(source.Approvals) > 0 {
			longest = max(longest, source.InForce.IdleTimeoutMs)
		}
	}
	if longest < 0 {
		longest = config.DefaultIdleTimeoutMs
	}
	return milliseconds(longest)
}

func milliseconds(n int) time.Duration { return time.Duration(n) * time.Millisecond }

func newServer(file *config.File, entry *config.Entry) Server {
	return Server{Name: entry.Name, File: file.Path, MaxNameLength: file.MaxNameLength, Tools: entry.Tools(), Pin: entry.Pin}
}

func (p *planner) server(source Source, entry *config.Entry) Server {
	server := newServer(source.InForce, entry)
	decision := decide(entry, entry)
	switch refusal := source.refusal(source.Approvals.Server(entry)); {
	case entry.Disabled:
		server.Disabled = true
	case entry.Fault != "":
		server.Withheld, decision.Reason = withCheck(entry.Fault, source.InForce), ""
	case refusal != "":
		server.Withheld = refusal
	default:
		server.Warnings = slices.Clone(entry.Warnings)
		if source.Origin == User {
			if warning := decision.UserConfigWarning(); warning != "" {
				server.Warnings = append(server.Warnings, warning)
			}
		}
		var err error
		server.Launch, err = p.launch(source, entry, &decision)
		server.warnOfBrowser(entry)
		if server.Pending = errors.Is(err, ErrPending); err != nil && !server.Pending {
			server.Withheld = err.Error()
		}
	}
	server.Mode, server.ModeReason = decision.Mode, decision.Reason
	return server
}

func (p *planner) tenant(sources []Source) *Tenant {
	for i, source := range slices.Backward(sources) {
		block := source.InForce.TenantContext
		if block == nil {
			continue
		}
		if file := obscuredBy(sources[i+1:], config.TenantKey); file != nil {
			return &Tenant{Withheld: obscured(file)}
		}
		if block.Fault != "" {
			return &Tenant{Withheld: withCheck(block.Fault, source.InForce)}
		}
		if refusal := source.refusal(source.Approvals.Tenant(block)); refusal != "" {
			return &Tenant{Withheld: refusal}
		}
		if p.session == nil {
			return nil
		}
		expanded, err := block.Expand(p.sources(source))
		if err = p.orPending(err); err != nil {
			return &Tenant{Withheld: err.Error()}
		}
		network := selected(p.base, networkVariables)
		return &Tenant{BaseURL: expanded.BaseURL, Path: expanded.Path, APIKey: expanded.APIKey, Env: pairs(network)}
	}
	return nil
}

// orPending ends an expansion, whose error only holds the text of its causes.
func (p *planner) orPending(err error) error {
	if p.pending {
		p.pending = false
		return ErrPending
	}
	return err
}

func (p *planner) sources(source Source) config.Sources {
	var secret func(string) (string, error)
	if p.host.Secret != nil {
		secret = func(name string) (string, error) {
			value, err := p.host.Secret(name)
			p.pending = p.pending || errors.Is(err, ErrPending)
			return value, err
		}
	}
	return config.Sources{
		Dir: source.Dir, Home: Home(p.host.Base), Root: p.root, Variables: p.variables, Secret: secret,
		ReadFile: func(path string) ([]byte, error) {
			p.watch = append(p.watch, path)
			return p.host.ReadFile(path)
		},
	}
}
