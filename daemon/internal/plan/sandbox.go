package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/known"
)

// sourceVariables say which packages a launcher may take. Without them it would seek a private name in the public registry.
var sourceVariables = strings.Fields(`*npm_config_*registry NPM_CONFIG_*REGISTRY npm_config_before npm_config_min_release_age npm_config_ignore_scripts
	UV_INDEX UV_INDEX_URL UV_DEFAULT_INDEX UV_EXTRA_INDEX_URL UV_FIND_LINKS UV_NO_INDEX UV_EXCLUDE_NEWER UV_PYTHON_DOWNLOADS PIP_INDEX_URL`)

// privateCaches keep a server from changing a package that another one runs.
var privateCaches = map[string]string{
	"XDG_CACHE_HOME": "", "npm_config_cache": "npm", "NODE_COMPILE_CACHE": "node", "PNPM_HOME": "pnpm", "BUN_INSTALL_CACHE_DIR": "bun",
	"UV_CACHE_DIR": "uv", "UV_TOOL_DIR": "uv-tools", "UV_PYTHON_INSTALL_DIR": "uv-python", "PIPX_HOME": "pipx",
}

// A confinement is the sandbox that applies to an entry, as it is written.
type confinement struct {
	config.Sandbox
	// source is the file that has it, and imposed says that this is the user's, while the entry is a project's.
	source  Source
	imposed bool
}

// confinementOf keeps a project's entry in the sandbox that the user has given its name. It may only take the network away.
func (p *planner) confinementOf(source Source, entry *config.Entry) (confinement, error) {
	own := confinement{Sandbox: entry.Sandbox, source: source}
	if source.Origin != Found || len(p.files) < 2 {
		return own, nil
	}
	user := p.files[0].InForce
	if user.MayDefine(entry.Name) && user.MayDefine("sandbox") {
		return own, errors.New("the user config may confine it, but cannot be used: " + withCheck(user.Errors()[0].String(), user))
	}
	users := user.Server(entry.Name)
	switch {
	case users == nil || !users.Sandbox.On:
		return own, nil
	case users.Fault != "":
		return own, errors.New("the user config confines it, but cannot be used: " + withCheck(users.Fault, user))
	}
	imposed := confinement{users.Sandbox, p.files[0], true}
	if own.Network != nil && !*own.Network {
		imposed.Network = own.Network
	}
	return imposed, nil
}

// confine gives a launch its sandbox, if it has one, and takes away the variables that are not for it.
func (p *planner) confine(l *Launch, source Source, entry *config.Entry, decision known.Decision) error {
	c, err := p.confinementOf(source, entry)
	switch {
	case err != nil || !c.On:
		return err
	case l.URL != "" || decision.Command.Kind == known.Image:
		return errors.New(`it cannot be confined, and so does not run: "sandbox" does not reach a remote server or a container`)
	case Home(p.host.Base) == "":
		return errors.New("it cannot be confined, and so does not run: the home folder is not known; set HOME")
	}
	var d digest
	d.add(l.Name, l.File, l.Command, decision.Command.Name, decision.Command.Path)
	s, err := p.host.NewSandbox(fmt.Sprintf("%s-%.8s", l.Name, d.sum()))
	if err != nil {
		return err
	}
	var usual config.Sandbox
	if decision.Server != nil {
		usual, _ = decision.Server.Sandbox.Expand(p.sources(c.source))
	}
	if c.Sandbox, err = c.Expand(p.sources(c.source)); err != nil {
		return fmt.Errorf("its sandbox: %w", err)
	}
	s.Read, s.Write, s.UsualRead, s.UsualWrite = c.Read, c.Write, usual.Read, usual.Write
	s.Network, s.Project, s.Home = *cmp.Or(c.Network, usual.Network, new(true)), l.Root, Home(p.host.Base)
	declared := l.declared
	switch {
	case c.imposed:
		s.ProjectOnly, declared = source.Dir, slices.AppendSeq(decision.Command.Variables(), maps.Keys(entry.Env))
	case l.Wrapped:
		declared = slices.Concat(declared, p.host.ClientVariables(p.session))
	case entry.Cwd != "":
		s.UsualRead = append(s.UsualRead, l.Dir)
	}
	if !c.imposed {
		s.UsualWrite = append(s.UsualWrite, namedPaths(l, s.Home)...)
	}
	s.Set = map[Origin]string{User: "mcpctl set ", Found: "mcpctl set --project "}[c.source.Origin]
	if s.Set != "" {
		s.Set += config.ShellName(l.Name)
	}

	if l.PrivateDir {
		s.Lent = append(s.Lent, l.Dir)
	}
	p.confineEnv(l, declared, c.Env, s.Lent[0])
	s.Written = l.Process()

	d = nil
	for _, list := range [][]string{s.Read, s.Write, c.Env, {fmt.Sprint(s.Network), s.ProjectOnly, s.Project}} {
		d.add(list...)
	}
	l.Sandbox, l.Confinement = s, d.sum()
	return nil
}

// namedPaths returns what the server's arguments name if they are paths, and the folder that a launcher is told to work in.
func namedPaths(l *Launch, home string) (paths []string) {
	command := known.Parse(l.Command, l.Args)
	for _, word := range slices.Concat(command.Args, command.OptionValues("--directory", "--project")) {
		if word = optionValue(word); word == "~" || strings.HasPrefix(word, "~/") {
			word = home + word[1:]
		}
		if word != "" {
			paths = append(paths, filepath.Clean(Within(l.Dir, word)))
		}
	}
	return paths
}

func (p *planner) confineEnv(l *Launch, declared, granted []string, cache string) {
	all := config.Variables(l.Env)
	env := Base(l.Env)
	maps.Copy(env, selected(all, projectVariables))
	for name, folder := range privateCaches {
		env[name] = filepath.Join(cache, folder)
	}
	for name, value := range all {
		if matchesAny(name, declared) || matchesAny(name, sourceVariables) {
			env[name] = value
		}
	}
	for name, value := range p.variables {
		if _, set := env[name]; !set && matchesAny(name, granted) && (!bookkeeping.has(name) || slices.Contains(granted, name)) {
			env[name] = value
		}
	}
	confined := newInheritance(env)
	l.Env, l.Secrets = confined.env, SortedSet(l.Secrets, confined.secrets)
	l.Credentials = SortedSet(l.Credentials, confined.secrets)
}
