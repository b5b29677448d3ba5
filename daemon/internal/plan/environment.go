package plan

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/match"

	"github.com/mcpmux/mcpmux/internal/baseenv"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/known"
	"github.com/mcpmux/mcpmux/internal/redact"
)

// Base keeps of an environment what a service would be given.
func Base(environ []string) map[string]string {
	return config.Variables(baseenv.Filter(environ))
}

// Home returns the home folder that an environment names.
func Home(env map[string]string) string { return cmp.Or(env["USERPROFILE"], env["HOME"]) }

// BaseFor returns the base environment of a session with these variables. Of the daemon's it
// gets only the account, since the rest depends on who started the daemon.
func (h Host) BaseFor(variables map[string]string) map[string]string {
	base := maps.Clone(h.Base)
	for _, own := range []table{perSessionVariables, preferenceVariables} {
		deleteAll(base, own)
		maps.Copy(base, selected(variables, own))
	}
	deleteAll(base, bookkeeping)
	return base
}

// PathFor returns the PATH that goes with a base. The login shell's serves unless it lacks one of the
// base's folders, so that desktop clients and plain terminals share and a virtual environment does not.
func (h Host) PathFor(base map[string]string) string {
	path := h.BasePath()
	login := map[string]bool{}
	for _, dir := range filepath.SplitList(path) {
		login[h.RealDir(dir)] = true
	}
	// A relative folder would be looked up in each server's own.
	own := slices.DeleteFunc(filepath.SplitList(h.withoutTerminalFolders(base["PATH"])), isRelative)
	if !slices.ContainsFunc(own, func(dir string) bool { return !login[h.RealDir(dir)] }) {
		return path
	}
	return withFolders(JoinPath(own), filepath.SplitList(path)...)
}

func isRelative(dir string) bool { return !filepath.IsAbs(dir) }

// An inheritance is what a group of servers inherits, worked out once for them all.
type inheritance struct {
	env     []string
	secrets []string
}

// An inheritRule says what a server inherits.
type inheritRule struct {
	origin Origin
	// all takes the session's environment in place of the base.
	all bool
	// withBase adds to that what it lacks of the base, and the base's PATH after its own.
	withBase bool
	// names are the patterns of the session's variables that are added to the base, joined by "=".
	names    string
	noAgents bool
}

func (p *planner) inheritance(rule inheritRule, ignoreEnv []string) inheritance {
	if _, made := p.inheritances[rule]; !made {
		p.inheritances[rule] = newInheritance(p.inherit(rule, ignoreEnv))
	}
	return p.inheritances[rule]
}

func newInheritance(env map[string]string) inheritance {
	result := inheritance{env: pairs(env)}
	for name, value := range env {
		if redact.IsCredentialName(name) {
			result.secrets = append(result.secrets, value)
		}
		if strings.Contains(value, "://") {
			result.secrets = append(result.secrets, redact.InValue(value)...)
		}
	}
	return result
}

// overlay returns new sorted pairs, in which the declared variables replace the inherited.
func overlay(inherited []string, declared map[string]string) []string {
	env := make([]string, 0, len(inherited)+len(declared)+1)
	for _, pair := range inherited {
		if _, replaced := declared[nameOf(pair)]; !replaced {
			env = append(env, pair)
		}
	}
	for _, pair := range pairs(declared) {
		at, _ := slices.BinarySearch(env, pair)
		env = slices.Insert(env, at, pair)
	}
	return env
}

func nameOf(pair string) string {
	name, _, _ := strings.Cut(pair, "=")
	return name
}

// inherit returns a new map with what an instance gets before its entry's own variables.
// It lacks PATH where that is the base's, since waiting for it may prove needless.
func (p *planner) inherit(rule inheritRule, ignoreEnv []string) map[string]string {
	ignored := func(name string) bool { return matchesAny(name, ignoreEnv) }
	env := map[string]string{}
	if !rule.all || rule.withBase {
		maps.Copy(env, p.base)
		delete(env, "PATH")
	}
	if rule.all {
		maps.Copy(env, p.sessionEnv())
	}
	if path, set := env["PATH"]; set && rule.withBase {
		env["PATH"] = withFolders(path, filepath.SplitList(p.host.BasePath())...)
	}
	if rule.noAgents {
		deleteAll(env, agentVariables)
	}
	maps.DeleteFunc(env, func(name, _ string) bool { return ignored(name) })
	for pattern := range strings.SplitSeq(rule.names, "=") {
		literal := !strings.ContainsAny(pattern, "*?")
		for name, value := range p.variables {
			// "*" brings no bookkeeping back, but "TERM" and "CLAUDE_*" ask for it.
			cleaned, kept := p.sessionEnv()[name]
			if matches(name, pattern) && (literal || !ignored(name)) && (kept || pattern != "*") {
				env[name] = cmp.Or(cleaned, value)
			}
		}
	}
	return env
}

func matches(name, pattern string) bool { return match.Match(name, config.CanonicalVariable(pattern)) }

func matchesAny(name string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return matches(name, pattern) })
}

// readBy returns the session's variables that a command is known to read.
func (p *planner) readBy(command known.Command) map[string]string {
	read, patterns := map[string]string{}, command.Variables()
	for name, value := range p.variables {
		if matchesAny(name, patterns) && (!bookkeeping.has(name) || slices.Contains(patterns, name)) {
			read[name] = value
		}
	}
	return read
}

// sessionEnv returns the session's environment less the bookkeeping. The map is not to be changed.
func (p *planner) sessionEnv() map[string]string {
	if p.inherited != nil {
		return p.inherited
	}
	p.inherited = make(map[string]string, len(p.variables))
	inEditor := false
	for name, value := range p.variables {
		inEditor = inEditor || strings.HasPrefix(name, "VSCODE_")
		if !bookkeeping.has(name) {
			p.inherited[name] = value
		}
	}
	// The editor's own helper cannot work without the VSCODE_* variables.
	if inEditor && strings.HasSuffix(p.inherited["GIT_ASKPASS"], "askpass.sh") {
		delete(p.inherited, "GIT_ASKPASS")
	}
	if path, set := p.inherited["PATH"]; set {
		p.inherited["PATH"] = p.host.withoutTerminalFolders(path)
	}
	return p.inherited
}

func (h Host) withoutTerminalFolders(path string) string {
	dirs := slices.DeleteFunc(filepath.SplitList(path), func(dir string) bool { return terminalFolders.has(filepath.ToSlash(dir)) })
	for i, dir := range dirs {
		// Such a link belongs to one tab, and an instance outlives the tab that started it.
		if strings.Contains(dir, "fnm_multishell") {
			dirs[i] = h.RealDir(dir)
		}
	}
	return JoinPath(dirs)
}

// comparedPath resolves the links in a PATH and drops the repeats, which change no lookup.
func (p *planner) comparedPath(path string) string {
	if compared, made := p.comparedPaths[path]; made {
		return compared
	}
	var dirs []string
	for _, dir := range filepath.SplitList(path) {
		if filepath.IsAbs(dir) {
			dir = p.host.RealDir(dir)
		}
		if !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	p.comparedPaths[path] = JoinPath(dirs)
	return p.comparedPaths[path]
}

// JoinPath makes a PATH of folders.
func JoinPath(dirs []string) string { return strings.Join(dirs, string(os.PathListSeparator)) }

// withFolders adds to the end of a PATH the folders that it lacks.
func withFolders(path string, more ...string) string {
	dirs := filepath.SplitList(path)
	for _, dir := range more {
		if !slices.Contains(dirs, dir) {
			dirs = append(dirs, dir)
		}
	}
	return JoinPath(dirs)
}

func deleteAll(env map[string]string, names table) {
	maps.DeleteFunc(env, func(name, _ string) bool { return names.has(name) })
}

func selected(env map[string]string, names table) map[string]string {
	kept := map[string]string{}
	for name, value := range env {
		if names.has(name) {
			kept[name] = value
		}
	}
	return kept
}

// pairs returns sorted NAME=value pairs.
func pairs(env map[string]string) []string {
	list := make([]string, 0, len(env))
	for name, value := range env {
		list = append(list, name+"="+value)
	}
	slices.Sort(list)
	return list
}
