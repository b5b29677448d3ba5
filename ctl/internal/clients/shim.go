package clients

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/ctl/internal/npmcopy"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/paths"
)

// ShimName is the name of the shim's program, and of the gateway's entry in a client.
const ShimName = "mcpmux"

// FollowWord is the shim's first argument in an override.
const FollowWord = "follow"

// FollowVariable takes the place of the arguments in the override of an extension's server, and holds that server's name.
const FollowVariable = "MCPMUX_FOLLOW"

// Shim is an entry of a client that starts the shim.
type Shim struct{ *Entry }

// Shim returns the entry as one that starts the shim, if it does.
func (e *Entry) Shim() (shim Shim, ok bool) { return Shim{e}, IsShim(e.Command) }

// IsShim reports whether a command names the shim, on any system.
func IsShim(command string) bool {
	return strings.TrimSuffix(strings.ToLower(command[strings.LastIndexAny(command, `/\`)+1:]), ".exe") == ShimName
}

// Shims returns the entries that start the shim.
func (s *Scope) Shims() (shims []Shim) {
	for _, e := range s.Entries {
		if shim, ok := e.Shim(); ok {
			shims = append(shims, shim)
		}
	}
	return shims
}

// ShimsHere returns the entries that start the shim in all of this machine's clients, or none if those cannot be looked for.
func ShimsHere() (shims []Shim) {
	machine, err := Here()
	if err != nil {
		return nil
	}
	scopes := machine.Scopes()
	for _, scope := range append(scopes, machine.AgentScopes(machine.Projects(scopes))...) {
		shims = append(shims, scope.Shims()...)
	}
	return shims
}

// Found reports whether the command leads to a program. One with a variable in it is taken on trust.
func (s Shim) Found() bool {
	_, err := exec.LookPath(s.Command)
	return err == nil || strings.ContainsAny(s.Command, "${~")
}

// Follows reports whether the entry is an override, which stands for the entry of its name in a tracked file or a plugin.
func (e *Entry) Follows() bool {
	return IsShim(e.Command) && (len(e.Args) > 0 && e.Args[0] == FollowWord || e.Env[FollowVariable] != "")
}

// Wraps reports whether the entry serves a command of the client's own, and nothing of mcpmux's config.
func (s Shim) Wraps() bool { return slices.Contains(s.Args, "--") || s.Follows() }

// Gateway reports whether the entry serves the usual config, and not one server or a file of its own.
func (s Shim) Gateway() bool {
	return !s.Wraps() && !slices.ContainsFunc(s.Args, func(arg string) bool {
		flag, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		return strings.HasPrefix(arg, "-") && (flag == "passthrough" || flag == "config")
	})
}

// Passes reports whether the entry serves just this server, under its own names.
func (s Shim) Passes(server string) bool {
	return slices.Equal(s.Args, []string{"--passthrough", server}) || slices.Equal(s.Args, []string{"--passthrough=" + server})
}

// Served returns the command line of the server itself, which in a wrapped entry stands behind the shim's flags.
func (e *Entry) Served() []string {
	if shim, ok := e.Shim(); ok && shim.Wraps() {
		return e.Args[slices.Index(e.Args, "--")+1:]
	}
	return append([]string{e.Command}, e.Args...)
}

// WithProgram returns the entry with the shim at another path.
func (s Shim) WithProgram(path string) Shim { return Shim{s.withCommand(path, s.rawArgs)} }

// Program says how the shim is started.
type Program struct {
	// Path is absolute.
	Path string
	// OnPath says that the bare name leads to it too.
	OnPath bool
	// ThroughNPM says that the bare name leads to it by way of the npm package's script, and so needs Node.
	ThroughNPM bool
	// Home is the value of MCPMUX_HOME, if it is set.
	Home string
}

// FindProgram returns the shim that belongs to this mcpctl. Its path is absolute, since a client started from the desktop has a PATH of its own.
func FindProgram(layout paths.Layout) (p Program, err error) {
	if layout.Separate {
		p.Home = layout.StateDir
	}
	self, _ := os.Executable()
	beside, errBeside := exec.LookPath(filepath.Join(filepath.Dir(self), ShimName))
	onPath, err := exec.LookPath(ShimName)
	switch {
	case err == nil && (errBeside != nil || paths.SameFile(onPath, beside)):
		// A link on PATH outlasts its target, which Homebrew and Nix move with each version.
		p.Path, p.OnPath = onPath, true
	case errBeside == nil:
		p.Path = beside
		p.ThroughNPM = err == nil && npmcopy.Holds(beside) && !npmcopy.Lent(filepath.Dir(onPath))
	default:
		return p, fmt.Errorf("mcpmux is neither beside %s nor on PATH; install mcpmuxd, mcpmux and mcpctl in one folder", self)
	}
	return p, nil
}

// Serves reports whether an entry gives its client this gateway's usual config.
func (p Program) Serves(shim Shim) bool {
	return shim.Gateway() && shim.Env[paths.HomeVariable] == p.Home
}

// For returns the program as a client can name it. No client has an escape for what it takes for a variable.
func (p Program) For(client *Client) (Program, error) {
	if words, plain := splitCommand(p.Path); client.splitsCommand && (len(words) > 1 || !plain) {
		if !p.OnPath {
			return p, fmt.Errorf("%s would read the path %s as a command line; put its folder on your PATH", client.Name, p.Path)
		}
		p.Path = ShimName
	}
	for _, path := range []string{p.Path, p.Home} {
		if holdsVariable(path) {
			return p, fmt.Errorf("%s could read a variable into the path %s; use a folder without $ or { in its name", client.Name, path)
		}
	}
	return p, nil
}

func holdsVariable(text string) bool { return strings.ContainsAny(text, "${") }

// Wrap returns the entry with the shim before its command.
func (p Program) Wrap(e *Entry) jsontext.Value {
	flags := []string{"--name", e.Name, "--", e.Command}
	if holdsVariable(e.Name) || e.Name == "--" || config.CheckName(e.Name) != nil {
		flags = flags[2:]
	}
	return p.start(e, append(quoted(flags), e.rawArgs...))
}

// Unwrap returns an entry of any client without the shim before its command, or nil if it has none there.
func Unwrap(raw jsontext.Value) jsontext.Value {
	for _, client := range All {
		e := (&Scope{Client: client}).read("", raw)
		if at := slices.Index(e.Args, "--") + 1; IsShim(e.Command) && at > 0 && at < len(e.Args) {
			return e.withCommand(e.Args[at], e.rawArgs[at+1:]).Raw
		}
	}
	return nil
}

// Gateway returns a new entry that serves the whole gateway.
func (p Program) Gateway(scope *Scope, name string) Shim {
	blank := &Entry{Scope: scope, Name: name, Raw: scope.Client.newEntry(), shape: scope.Client.entryShapes()[0]}
	return Shim{scope.read(name, p.start(blank, nil))}
}

func (p Program) start(e *Entry, args []jsontext.Value) jsontext.Value {
	e = e.withCommand(p.Path, args)
	if _, own := e.Env[paths.HomeVariable]; own || p.Home == "" {
		return e.Raw
	}
	return e.withVariable(paths.HomeVariable, p.Home)
}

func quoted(words []string) []jsontext.Value { return edit.Elements(edit.Marshal(words)) }

// Selection is the value of the shim's --only: the servers to serve and, each behind a "!", those to leave out.
type Selection []string

// Selection returns the entry's --only, and its other arguments.
func (s Shim) Selection() (only Selection, rest []string) {
	for i := 0; i < len(s.Args); i++ {
		flag, value, joined := strings.Cut(s.Args[i], "=")
		if flag != "--only" && flag != "-only" || !joined && i+1 == len(s.Args) {
			rest = append(rest, s.Args[i])
			continue
		}
		if !joined {
			i++
			value = s.Args[i]
		}
		only = append(only, strings.FieldsFunc(value, func(r rune) bool { return r == ',' })...)
	}
	return only, rest
}

// WithSelection returns the entry with another --only.
func (s Shim) WithSelection(only Selection) Shim {
	had, args := s.Selection()
	if slices.Equal(had, only) {
		return s
	}
	if len(only) > 0 {
		args = append(args, "--only", strings.Join(only, ","))
	}
	return Shim{s.withCommand(s.Command, quoted(args))}
}

// Serves reports whether the server of that name is selected.
func (s Selection) Serves(name string) bool {
	exclusive := slices.ContainsFunc(s, func(item string) bool { return !strings.HasPrefix(item, "!") })
	return !slices.Contains(s, "!"+name) && (!exclusive || slices.Contains(s, name))
}

// With returns the selection changed so that it serves the server of that name, or does not.
func (s Selection) With(name string, served bool) Selection {
	if s.Serves(name) == served {
		return s
	}
	if !served {
		return append(slices.Clip(s), "!"+name)
	}
	if s = slices.DeleteFunc(slices.Clone(s), func(item string) bool { return item == "!"+name }); !s.Serves(name) {
		s = append(s, name)
	}
	return s
}
