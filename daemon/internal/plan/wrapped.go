package plan

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/known"
	"github.com/mcpmux/mcpmux/internal/redact"
)

// MakeWrapped returns the plan of a session that brings its own command. The user
// config, if there is one, only gives settings. No project file has a say.
func MakeWrapped(host Host, user []Source, session *Session, root string) Plan {
	file := config.Parse("", nil)
	if len(user) > 0 {
		file = user[0].InForce
	}
	return Plan{Servers: []Server{newPlanner(host, session, root).wrapped(file)}, IdleTimeout: idleTimeout(user)}
}

func (p *planner) wrapped(file *config.File) Server {
	w := p.session.Wrapped
	command := known.Parse(w.Command, w.Args)
	entry := wrappedSettings(file, cmp.Or(w.Name, command.DefaultName()))
	mode, validMode := config.ParseMode(w.Mode)
	entry.Written.Mode = cmp.Or(mode, entry.Written.Mode)
	decision := p.decideRemote(p.decideWrapped(command, entry.Written.Mode, entry.ShareBrowser), &entry, entry.Written.Mode, nil)

	server := newServer(file, &entry)
	server.As = p.session
	server.File, server.Mode, server.ModeReason, server.Warnings = "", decision.Mode, decision.Reason, entry.Warnings
	switch badName := config.CheckName(entry.Name); {
	case badName != nil:
		server.Withheld = badName.Error()
	case w.Mode != "" && !validMode:
		server.Withheld = "--mode must be shared, per-project or per-session"
	case w.Command == "":
		server.Withheld = "there is no command after --"
	case entry.Disabled:
		server.Disabled = true
	// Settings that cannot be read may be the filter that hides a tool.
	case entry.Fault != "":
		server.Withheld = withCheck(entry.Fault, file)
	case file.MayDefine(entry.Name):
		server.Withheld = "the user config may have settings for it, but cannot be used: " + withCheck(file.Errors()[0].String(), file)
	default:
		launch, err := p.wrappedLaunch(file, &entry, decision)
		if own, asks := p.unshared(launch, decision); asks {
			server.Mode, server.ModeReason = own.Mode, own.Reason
			launch, err = p.wrappedLaunch(file, &entry, own)
		}
		if server.Launch = launch; err != nil {
			server.Withheld = err.Error()
		}
		server.warnOfBrowser(&entry)
	}
	return server
}

// wrappedSettings returns the user config's settings for a name. No limit applies but those that they set.
func wrappedSettings(file *config.File, name string) config.Entry {
	entry := config.NewEntry(name)
	if settings := file.Server(name); settings != nil && settings.SettingsOnly() {
		entry = *settings
	}
	if !entry.Written.RequestTimeout {
		entry.RequestTimeoutMs = 0
	}
	if !entry.Written.StartTimeout {
		entry.StartTimeoutMs = config.LongestMs
	}
	if !entry.Written.MaxRequestBytes {
		entry.MaxRequestBytes = config.MostRequestBytes
	}
	return entry
}

func (p *planner) decideWrapped(command known.Command, written config.Mode, shareBrowser bool) known.Decision {
	w := p.session.Wrapped
	// The rest of the environment is the shell's, where a dot seldom names a file.
	env := p.readBy(command)
	maps.Copy(env, selected(p.variables, fileVariables))
	return known.Decide(known.Entry{
		Origin: known.Client, Mode: written, ShareBrowser: shareBrowser, Command: w.Command, Args: w.Args, Env: env,
		InFolder:      func(word string) bool { return p.host.Exists(filepath.Join(p.session.Dir, word)) },
		FolderDecides: p.projectDecidesWhatRuns,
	})
}

// versionFiles tell a version manager which Node.js or Python to run in a folder.
var versionFiles = strings.Fields(".tool-versions mise.toml .mise.toml .node-version .nvmrc .python-version")

// projectDecidesWhatRuns reports whether the command would run something else, or nothing, outside the shim's folder.
func (p *planner) projectDecidesWhatRuns(command known.Command) bool {
	if command.Launcher == known.PnpmExec || command.Launcher == known.UvRun && len(command.OptionValues("--directory", "--project")) == 0 ||
		p.localPackage(command, p.session.Dir) != "" {
		return true
	}
	// A folder such as node_modules/.bin may be on the PATH as it stands.
	if slices.ContainsFunc(filepath.SplitList(p.variables["PATH"]), func(dir string) bool {
		return dir != "" && isRelative(dir) && p.host.Executable(filepath.Join(p.session.Dir, dir, p.session.Wrapped.Command)) != ""
	}) {
		return true
	}
	program := cmp.Or(p.onPath(p.session.Wrapped.Command, p.variables["PATH"]), p.session.Wrapped.Command)
	managed := filepath.Base(filepath.Dir(program)) == "shims"
	return slices.ContainsFunc([]string{p.session.Dir, p.root}, func(dir string) bool {
		has := func(name string) bool { return p.host.IsFile(filepath.Join(dir, name)) }
		// What is in the home folder applies everywhere.
		return dir != Home(p.variables) && (managed && slices.ContainsFunc(versionFiles, has) || has(".npmrc") && p.setsRegistry(dir, command))
	})
}

// setsRegistry reports whether a folder's .npmrc says where the command's package comes from.
func (p *planner) setsRegistry(dir string, command known.Command) bool {
	if command.Kind != known.NPM || command.Path != "" {
		return false
	}
	npmrc, _ := p.host.ReadFile(filepath.Join(dir, ".npmrc"))
	scope, _, _ := strings.Cut(command.Name, "/")
	for line := range strings.Lines(string(npmrc)) {
		if key := strings.TrimSpace(nameOf(line)); key == "registry" || key == scope+":registry" {
			return true
		}
	}
	return false
}

func (p *planner) wrappedLaunch(file *config.File, entry *config.Entry, decision known.Decision) (*Launch, error) {
	w := p.session.Wrapped
	l := p.newLaunch(file, entry, decision, true)
	l.File, l.Command, l.Args, l.Umask = "", w.Command, w.Args, p.session.Umask
	if l.HowToUnshare = howToUnshare(Source{}, l.Name); w.Mode != "" {
		l.HowToUnshare = "give its entry in the client's config --mode per-session, and reconnect"
	}
	l.SparesDetached = decision.Server == nil || !decision.Server.LeavesPrograms
	// Without the gateway it would have been told the client's roots.
	l.FollowsRoots = l.Mode == config.PerProject
	l.Dir, l.WatchDir = p.host.RealDir(p.session.Dir), p.session.Dir
	if l.Mode == config.Shared && decision.ProjectNeed == "" {
		// Two projects may have different servers of one name.
		var d digest
		d.add(append([]string{w.Command}, w.Args...)...)
		l.Dir, l.PrivateDir, l.WatchDir = p.host.PrivateDir(fmt.Sprintf("%s-%.8s", l.Name, d.sum())), true, filepath.Dir(file.Path)
	}

	var portable map[string]string
	if l.Known || l.Mode != config.PerSession {
		portable = p.wrappedEnv(l.Mode, decision.Command, file.IgnoreEnv)
	}
	env := portable
	if l.Mode == config.PerSession {
		env = p.variables
	}
	inherited := newInheritance(env)
	// What it is known to read tells sessions apart whatever "ignoreEnv" says.
	l.Env, l.declared = inherited.env, slices.Sorted(maps.Keys(p.readBy(decision.Command)))
	l.Secrets = SortedSet(inherited.secrets, redact.InArgs(append([]string{w.Command}, w.Args...)))
	l.Credentials = l.Secrets
	p.settlePath(l, file.IgnoreEnv)
	// The client's entry may have set any other variable. Those cannot be told from
	// the shell's, and a server's next version may read one that the table lacks.
	for _, names := range []table{projectVariables, perSessionVariables, preferenceVariables} {
		deleteAll(portable, names)
	}
	entry.Sandbox.On = entry.Sandbox.On || w.Sandbox
	if err := p.confine(l, Source{Dir: filepath.Dir(file.Path)}, entry, decision); err != nil {
		return nil, err
	}
	p.shareBrowser(l, entry, decision, file.IgnoreEnv)
	p.identify(l, decision, portable)
	return l, nil
}

// wrappedEnv returns the environment of a process that may serve other sessions, and so gets no value that is one session's alone.
func (p *planner) wrappedEnv(mode config.Mode, command known.Command, ignoreEnv []string) map[string]string {
	env := maps.Clone(p.sessionEnv())
	if mode == config.Shared {
		deleteAll(env, projectVariables)
	} else {
		maps.Copy(env, selected(p.variables, projectVariables))
	}
	maps.DeleteFunc(env, func(name, _ string) bool { return matchesAny(name, ignoreEnv) })
	maps.Copy(env, p.readBy(command))
	return env
}
