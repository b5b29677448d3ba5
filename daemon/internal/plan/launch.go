package plan

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/known"
	"github.com/mcpmux/mcpmux/internal/paths"
)

// knownIdleStop is how long a known server without state stays after its last call.
const knownIdleStop = 5 * time.Minute

// decide returns the mode of an entry, given as it is written and as far as it is expanded.
func decide(written, expanded *config.Entry) known.Decision {
	entry := known.EntryOf(expanded)
	entry.UsesWorkspace = known.EntryOf(written).NamesWorkspace()
	return known.Decide(entry)
}

// expand returns ErrPending while a secret is being looked up, whatever else is wrong.
func (p *planner) expand(source Source, entry *config.Entry) (config.Expanded, error) {
	expanded, err := p.expandApproved(source, entry)
	if source.Origin == Given && expanded.Written.Mode == "" && expanded.Cwd == "" && p.namesFileIn(source.Dir, expanded.Entry) {
		// The relative path was written for the file's folder, and not for the session's project.
		expanded.Cwd = source.Dir
	}
	return expanded, p.orPending(err)
}

func (p *planner) namesFileIn(dir string, entry config.Entry) bool {
	here := func(word string) bool {
		file := optionValue(word)
		return !filepath.IsAbs(file) && p.host.IsFile(filepath.Join(dir, file))
	}
	return strings.ContainsAny(entry.Command, `/\`) && here(entry.Command) || slices.ContainsFunc(entry.Args, here)
}

// launch returns nil and no error if the plan is the daemon's own and the entry needs a session.
// It takes the decision that was made from the entry as written, and makes it again if expanding changes a word.
func (p *planner) launch(source Source, entry *config.Entry, decision *known.Decision) (*Launch, error) {
	if p.session == nil && needsSession(source, entry, *decision) {
		return nil, nil
	}
	expanded, err := p.expand(source, entry)
	if p.session == nil && expanded.UsesSession {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if servesItself(expanded.Entry, source.InForce.Path) {
		return nil, errors.New("it is this gateway itself, which would list its own tools without end; remove it from this file")
	}
	*decision = p.decideRemote(p.decideExpanded(entry, expanded.Entry, *decision), entry, entry.Written.Mode, expanded.Env)
	if p.session == nil && needsSession(source, entry, *decision) {
		return nil, nil
	}

	l, err := p.launchAs(source, entry, expanded, *decision)
	var asks bool
	switch *decision, asks = p.unshared(l, *decision); {
	case !asks:
		return l, err
	case p.session == nil:
		return nil, nil
	}
	return p.launchAs(source, entry, expanded, *decision)
}

func (p *planner) launchAs(source Source, entry *config.Entry, expanded config.Expanded, decision known.Decision) (*Launch, error) {
	expanded.Mode = decision.Mode
	l := p.newLaunch(source.InForce, entry, decision, false)
	l.HowToUnshare = howToUnshare(source, entry.Name)
	l.Policy.Resident = source.Origin == User && l.Mode == config.Shared
	// With a written mode the server is told the project root, whatever the client's roots are.
	l.FollowsRoots = decision.FollowsRoots && entry.Written.Mode == ""
	rule := ruleOf(source.Origin, &expanded.Entry, decision)
	l.declared = slices.AppendSeq(strings.Split(rule.names, "="), maps.Keys(expanded.Env))
	inherited := p.inheritance(rule, source.InForce.IgnoreEnv)
	l.Env = overlay(inherited.env, expanded.Env)
	l.Secrets = SortedSet(expanded.Secrets, inherited.secrets)
	l.Credentials = SortedSet(expanded.Credentials, inherited.secrets)
	if entry.Type == config.Stdio {
		l.Command, l.Args = expanded.Command, expanded.Args
		l.Dir, l.PrivateDir = p.folder(source, expanded.Entry)
		if l.WatchDir = l.Dir; l.PrivateDir {
			l.WatchDir = source.Dir
		}
		if p.session != nil {
			l.Umask = p.session.Umask
		}
		p.settlePath(l, source.InForce.IgnoreEnv)
	} else {
		l.URL, l.Headers, l.SSE, l.OAuth = expanded.URL, expanded.Headers, entry.Type == config.SSE, expanded.OAuth
		l.Env = slices.DeleteFunc(l.Env, func(pair string) bool { return !networkVariables.has(nameOf(pair)) })
	}
	if err := p.confine(l, source, entry, decision); err != nil {
		return nil, err
	}
	p.shareBrowser(l, entry, decision, source.InForce.IgnoreEnv)
	p.identify(l, decision, expanded.Env)
	return l, nil
}

// decideExpanded also counts the variables that a known server takes from the session, since one may be a relative path.
func (p *planner) decideExpanded(written *config.Entry, expanded config.Entry, asWritten known.Decision) known.Decision {
	if !refusesVariables(written) {
		env := p.readBy(known.Parse(expanded.Command, expanded.Args))
		maps.Copy(env, expanded.Env)
		expanded.Env = env
	}
	if expanded.Command == written.Command && expanded.Cwd == written.Cwd && slices.Equal(expanded.Args, written.Args) && maps.Equal(expanded.Env, written.Env) {
		return asWritten
	}
	return decide(written, &expanded)
}

func needsSession(source Source, entry *config.Entry, decision known.Decision) bool {
	rule := ruleOf(source.Origin, entry, decision)
	return source.Origin != User || decision.Mode != config.Shared || rule.all || rule.names != "" || entry.Sandbox.UsesSession()
}

func refusesVariables(entry *config.Entry) bool {
	return entry.InheritEnv != nil && !entry.InheritEnv.All && len(entry.InheritEnv.Names) == 0
}

func ruleOf(origin Origin, entry *config.Entry, decision known.Decision) inheritRule {
	inherit := config.Inherit{All: origin != User || decision.Mode != config.Shared}
	if entry.InheritEnv != nil {
		inherit = *entry.InheritEnv
	}
	if inherit.All {
		// A desktop client has a bare PATH, and the user did not choose a mode that depends on it.
		return inheritRule{origin: origin, all: true, withBase: origin == User && entry.Written.Mode == "" && entry.InheritEnv == nil}
	}
	names := inherit.Names
	if !refusesVariables(entry) {
		names = slices.Concat(names, decision.Command.Variables())
	}
	// A known server has no use for an agent, unless it is fetched or run over SSH.
	overSSH := decision.Command.Kind == known.Image || slices.ContainsFunc(entry.Args, func(arg string) bool { return strings.Contains(arg, "ssh") })
	return inheritRule{origin: origin, names: strings.Join(names, "="), noAgents: decision.Server != nil && !overSSH}
}

// newLaunch fills in what a config entry and a wrapped command have in common.
func (p *planner) newLaunch(file *config.File, entry *config.Entry, decision known.Decision, wrapped bool) *Launch {
	l := &Launch{
		Name: entry.Name, File: file.Path, Mode: decision.Mode, Known: decision.Server != nil, Wrapped: wrapped,
		KeepNpx: entry.KeepNpx, Watch: entry.Watch, Policy: policy(file, entry, decision, wrapped),
	}
	// A row that lets its server stop when idle has said that nothing is lost with it.
	row := cmp.Or(decision.Server, &known.Server{})
	l.KeepsState = row.KeepsState || l.Mode == config.PerSession && !row.IdleStop
	if l.Mode != config.Shared {
		l.Root = p.root
	}
	if l.Known && l.Mode != config.PerSession {
		l.SharedByTable, l.Renews, l.ReadsClient = entry.Written.Mode == "", wrapped && !row.KeepsState, row.ReadsClient
		// Whoever writes a mode may do so because only one copy can run, as of a container with a name.
		l.Policy.Overlaps = l.SharedByTable && !row.KeepsState && decision.Command.Kind != known.Image
	}
	return l
}

// settlePath gives a launch without a PATH the base's, or the login shell's if the session's is ignored.
// It adds the node that lies beside its launcher if that is the only one.
func (p *planner) settlePath(l *Launch, ignoreEnv []string) {
	at := slices.IndexFunc(l.Env, func(pair string) bool { return config.CanonicalVariable(nameOf(pair)) == "PATH" })
	if at < 0 {
		inherited := p.basePath
		if matchesAny("PATH", ignoreEnv) {
			inherited = p.host.BasePath
		}
		at, _ = slices.BinarySearch(l.Env, "PATH=")
		l.Env = slices.Insert(l.Env, at, "PATH="+inherited())
	}
	name, path, _ := strings.Cut(l.Env[at], "=")
	if beside := filepath.Dir(l.Command); filepath.IsAbs(beside) && p.host.Executable(filepath.Join(beside, "node")) != "" && p.onPath("node", path) == "" {
		path = withFolders(path, beside)
	}
	l.Env[at], l.comparedPath = name+"="+path, p.comparedPath(path)
}

// SortedSet returns the items of all lists, in order and each once.
func SortedSet(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

// servesItself recognises the shim's own entry, as in a client's config that was given with --config.
func servesItself(e config.Entry, file string) bool {
	if config.Program(e.Command) != "mcpmux" || e.Env[paths.HomeVariable] != "" {
		return false
	}
	if slices.ContainsFunc(e.Args, func(arg string) bool {
		return arg == "--" || strings.HasPrefix(arg, "--only") || strings.HasPrefix(arg, "--passthrough")
	}) {
		return false
	}
	return !slices.ContainsFunc(e.Args, func(arg string) bool { return strings.HasPrefix(arg, "--config") }) ||
		slices.ContainsFunc(e.Args, func(arg string) bool {
			arg = strings.TrimPrefix(arg, "--config=")
			return arg == file || filepath.Join(filepath.Dir(file), arg) == file
		})
}

func policy(file *config.File, entry *config.Entry, decision known.Decision, wrapped bool) Policy {
	row, lazy, idleStop := decision.Server, entry.Lazy, milliseconds(entry.IdleStopMs)
	switch {
	case entry.Written.Lazy:
	case row != nil:
		lazy = row.Lazy
	default:
		lazy = !wrapped && decision.Mode == config.PerSession
	}
	if row != nil && row.IdleStop && lazy && !entry.Written.IdleStop {
		idleStop = knownIdleStop
	}
	return Policy{
		Lazy:            lazy,
		Sleeps:          !lazy && !entry.Written.Lazy && (wrapped || row != nil),
		IdleTimeout:     milliseconds(file.IdleTimeoutMs),
		IdleStop:        idleStop,
		MaxRestarts:     entry.MaxRestarts,
		RestartBackoff:  milliseconds(entry.RestartBackoffMs),
		StartTimeout:    milliseconds(entry.StartTimeoutMs),
		RequestTimeout:  milliseconds(entry.RequestTimeoutMs),
		MaxRequestBytes: entry.MaxRequestBytes,
		MaxMemoryBytes:  int64(entry.MaxMemoryMb) * config.Megabyte,
		MinReleaseAge:   milliseconds(file.MinReleaseAgeMsOf(entry)),
		RecordCalls:     entry.RecordCalls,
	}
}

func (p *planner) folder(source Source, entry config.Entry) (dir string, private bool) {
	switch {
	case entry.Cwd != "":
		return entry.Cwd, false
	case entry.Mode == config.Shared && source.Origin == User:
		return p.host.PrivateDir(entry.Name), true
	case entry.Mode == config.Shared && source.Origin == Given:
		return source.Dir, false
	case source.Outside && p.nested(source).SuppliesCode(&entry):
		// What was approved is that folder's code, not that of a clone below it.
		return source.Dir, false
	}
	return p.root, false
}
