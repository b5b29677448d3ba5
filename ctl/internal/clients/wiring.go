package clients

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/internal/paths"
)

// Needs is what servers ask of the shim's entry, through which they now reach their client.
type Needs struct {
	// Variables must get from the client's environment to the shim.
	Variables []string
	// CallMs and StartMs are timeouts that the entry set; 0 is the client's default.
	CallMs, StartMs int
	// ProjectFolder says that the entry asked to run in the project.
	ProjectFolder bool
}

// Add widens n to cover other too.
func (n *Needs) Add(other Needs) {
	n.Variables = append(n.Variables, other.Variables...)
	n.CallMs, n.StartMs = max(n.CallMs, other.CallMs), max(n.StartMs, other.StartMs)
}

// Program says how the shim is started.
type Program struct {
	// Path is absolute.
	Path string
	// Home is the value of MCPMUX_HOME, if it is set.
	Home string
}

// Serves reports whether an entry gives its client this gateway's usual config.
func (p Program) Serves(shim Shim) bool {
	return shim.Gateway() && shim.Env[paths.HomeVariable] == p.Home
}

// Check refuses paths in which the client would see a variable; none of them has an escape for that.
func (p Program) Check(scope *Scope) error {
	t := translator{scope: scope}
	for _, path := range []string{p.Path, p.Home} {
		if strings.Contains(strings.ReplaceAll(t.text(path), "$${", ""), "${") {
			return fmt.Errorf("%s would read a variable into the path %s; use a folder without a $ in its name", scope.Client.Name, path)
		}
	}
	return nil
}

// Gateway returns a new entry that serves the whole gateway.
func (p Program) Gateway(scope *Scope) jsontext.Value {
	entry := p.entry(scope, nil)
	if scope.Client == Codex {
		// Otherwise Codex waits one second for the tools, and then goes on without them.
		entry = edit.With(entry, "required", edit.Marshal(true))
	}
	return entry
}

// Passthrough returns what replaces e so that it keeps its name, and the client's own settings for it.
func (p Program) Passthrough(e *Entry, server string) jsontext.Value {
	entry := p.entry(e.Scope, []string{"--passthrough", server})
	kept := slices.Concat(remarks, e.Client.ownKeys, strings.Fields(`timeout startup_timeout_sec startup_timeout_ms tool_timeout_sec
		enabled disabled includeTools excludeTools disabledTools enabled_tools disabled_tools`))
	for _, member := range edit.Members(e.Raw) {
		if slices.Contains(kept, member.Name) {
			entry = edit.With(entry, member.Name, member.Value)
		}
	}
	return e.Client.Provide(entry, Needs{Variables: e.Needs.Variables})
}

func (p Program) entry(scope *Scope, args []string) jsontext.Value {
	var entry struct {
		Type    string            `json:"type,omitzero"`
		Command string            `json:"command"`
		Args    []string          `json:"args,omitzero"`
		Cwd     string            `json:"cwd,omitzero"`
		Env     map[string]string `json:"env,omitzero"`
	}
	entry.Command, entry.Args = p.Path, args
	if scope.Client.typed {
		entry.Type = "stdio"
	}
	if scope.Client.Editor && scope.Project != "" {
		entry.Cwd = "${workspaceFolder}"
	}
	if p.Home != "" {
		entry.Env = map[string]string{paths.HomeVariable: p.Home}
	}
	return edit.Marshal(entry)
}

// Withheld returns the variables that the client does not pass to an entry as it stands.
func (c *Client) Withheld(entry jsontext.Value, variables []string) []string {
	var given struct {
		Env     map[string]jsontext.Value `json:"env"`
		EnvVars []jsontext.Value          `json:"env_vars"`
	}
	_ = json.Unmarshal(entry, &given, jsontext.AllowDuplicateNames(true))
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(variables))), func(name string) bool {
		listed := slices.ContainsFunc(given.EnvVars, func(v jsontext.Value) bool { return edit.Equal(v, edit.Marshal(name)) })
		return c.Passing == PassesAll || name == "HOME" || name == "PATH" || given.Env[name] != nil || listed
	})
}

// Provide widens a shim's entry to meet needs. A timeout covers all of the gateway's
// servers, so it is never set below what the client would allow by default.
func (c *Client) Provide(entry jsontext.Value, needs Needs) jsontext.Value {
	var has struct {
		Env      jsontext.Value   `json:"env"`
		EnvVars  []jsontext.Value `json:"env_vars"`
		CallMs   float64          `json:"timeout"`
		CallSec  float64          `json:"tool_timeout_sec"`
		StartSec float64          `json:"startup_timeout_sec"`
	}
	_ = json.Unmarshal(entry, &has, jsontext.AllowDuplicateNames(true))
	withheld := c.Withheld(entry, needs.Variables)
	switch c {
	case Codex:
		// Codex's defaults have grown from release to release; these are above them.
		const callSec, startSec = 600, 60
		for _, name := range withheld {
			has.EnvVars = append(has.EnvVars, edit.Marshal(name))
			entry = edit.With(entry, "env_vars", edit.Marshal(has.EnvVars))
		}
		if float64(needs.CallMs) > has.CallSec*1000 {
			entry = edit.With(entry, "tool_timeout_sec", edit.Marshal(max((needs.CallMs+999)/1000, callSec)))
		}
		if float64(needs.StartMs) > has.StartSec*1000 {
			entry = edit.With(entry, "startup_timeout_sec", edit.Marshal(max((needs.StartMs+999)/1000, startSec)))
		}
	case Gemini:
		for _, name := range withheld {
			has.Env = edit.With(has.Env, name, edit.Marshal("${"+name+":-}"))
			entry = edit.With(entry, "env", has.Env)
		}
		if float64(needs.CallMs) > cmp.Or(has.CallMs, geminiTimeoutMs) {
			entry = edit.With(entry, "timeout", edit.Marshal(needs.CallMs))
		}
	}
	return entry
}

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
