package clients

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/internal/inventory"
)

// A client replaces a plugin's files at each update, so they are never edited. An entry of the same name in the client's
// user-level list takes the place of a plugin's server. That override holds no command: FollowPlugin finds it at each start.

// Plugin is an installed plugin of Claude Code or Codex, or an extension of Gemini CLI.
type Plugin struct {
	ID string
	// On reports whether it is enabled for a client that is started in a folder, or with "" in no project.
	On func(dir string) bool
	// hasSettings says that its client gives its servers values that it keeps elsewhere.
	hasSettings bool
	// files are those that decide what it starts, and where.
	files []string
}

// ErrOff means that the client would start no server of that name, and say nothing about it.
var ErrOff = errors.New("its plugin is disabled or removed, or an entry of your own has the same command")

// folderReference stands in a plugin's entry for the folder in which the client is started.
const folderReference = "${" + inventory.FolderVariable + "}"

// PluginEntries returns the servers of the plugins of a user-level list's client, as it finds them in the current folder.
func (m Machine) PluginEntries(user *Scope) (entries []*Entry) {
	switch {
	case user.Doc == nil:
	case user.Client == ClaudeCode:
		entries = m.claudePlugins()
	case user.Client == Codex:
		entries = m.codexPlugins(user)
	case user.Client == Gemini:
		entries = m.geminiExtensions()
	}
	for i, e := range entries {
		for _, other := range entries[:i] {
			if other.Name == e.Name || e.Client == ClaudeCode && e.Command != "" && slices.Equal(other.Served(), e.Served()) {
				e.obstruct(e.Client.Name + " chooses between it and the same server of " + other.Plugin.ID)
				other.obstruct(e.Client.Name + " chooses between it and the same server of " + e.Plugin.ID)
			}
		}
	}
	return entries
}

func (e *Entry) obstruct(reason string) { e.Obstacle = cmp.Or(e.Obstacle, reason) }

// entries reads a plugin's servers from a list, or from an object that has one under "mcpServers". A later one replaces an earlier.
func (p *Plugin) entries(earlier []*Entry, client *Client, file string, list jsontext.Value, prefix string, variables *strings.Replacer) []*Entry {
	if inner := edit.Lookup(list, "mcpServers"); inner != nil {
		list = inner
	}
	p.files = append(p.files, file)
	// Its client may reject what mcpmux would read all the same, such as a comment.
	if content := smallFile(file); len(content) > 0 && !gjson.ValidBytes(content) {
		return append(earlier, &Entry{Scope: &Scope{Client: client, File: file, Plugin: p}, Name: prefix + filepath.Base(file), Obstacle: "that file is not plain JSON"})
	}
	for _, member := range edit.Members(list) {
		e := (&Scope{Client: client, File: file, Plugin: p}).read(prefix+member.Name, member.Value)
		if member.Value.Kind() != '{' {
			continue
		}
		e.replace(variables.Replace)
		if slices.ContainsFunc(e.rawArgs, func(arg jsontext.Value) bool { return arg.Kind() != '"' }) {
			e.obstruct("an argument of it is no string")
		} else if IsShim(e.Command) {
			e.obstruct("it starts mcpmux itself")
		}
		earlier = append(slices.DeleteFunc(earlier, func(old *Entry) bool { return old.Name == e.Name }), e)
	}
	return earlier
}

// replace changes each text of the entry's command line.
func (e *Entry) replace(change func(string) string) {
	e.Command, e.Cwd = change(e.Command), change(e.Cwd)
	for i, arg := range e.Args {
		e.Args[i] = change(arg)
	}
	for name, value := range e.Env {
		e.Env[name] = change(value)
	}
}

// FollowsPlugin reports whether the entry is an override of a plugin's server.
func (e *Entry) FollowsPlugin() bool { return e.Follows() && len(e.Args) != 2 }

// PluginOverride returns the override for a plugin's server, with the keys that its client reads itself.
func (p Program) PluginOverride(m Machine, e *Entry) jsontext.Value {
	bare := *e
	bare.Env = nil
	for _, key := range []string{"env", "cwd", "type"} {
		bare.Raw = edit.With(bare.Raw, key, nil)
	}
	switch e.Client {
	case ClaudeCode:
		bare.Raw = edit.With(bare.Raw, "type", edit.Marshal("stdio"))
	case Gemini:
		// It starts this twice: as it is, and with all of the extension's keys that it lacks, if that is enabled.
		// The arguments tell the two apart, and come with their variables filled in.
		bare.Raw = edit.Object(edit.Member{Name: "command", Value: edit.Marshal("")})
		bare.Raw = bare.withVariable(FollowVariable, e.Name)
		return p.start(&bare, nil)
	case Codex:
		if home := m.Getenv("CODEX_HOME"); home != "" {
			bare.Raw = bare.withVariable("CODEX_HOME", home)
		}
	}
	return p.start(&bare, quoted([]string{FollowWord, e.Name, e.Client.ID}))
}

// FollowPlugin returns the server that a client would start in the current folder if it had no override of that name, with its variables
// filled in. Gemini CLI has done most of that, and gives the arguments.
func (m Machine) FollowPlugin(client *Client, name string, given []string) (*Entry, error) {
	user, dir := m.userScopes(client)[0], edit.Resolve(m.Dir)
	if user.Err != nil {
		return nil, user.Err
	}
	entries := m.PluginEntries(user)
	if client == Gemini {
		at := slices.IndexFunc(entries, func(e *Entry) bool { return e.Name == name })
		switch {
		case at >= 0 && entries[at].Obstacle != "" && entries[at].Plugin.On(dir):
			return nil, fmt.Errorf("its entry in %s has changed: %s", entries[at].Plugin.ID, entries[at].Obstacle)
		case at < 0 || len(given) == 0:
			return nil, ErrOff
		}
		return &Entry{Scope: entries[at].Scope, Command: entries[at].Command, Args: given}, nil
	}
	e, err := m.followedPlugin(user, entries, name, dir)
	if err == nil && client == ClaudeCode {
		e.replace(func(text string) string { return expandClaude(strings.ReplaceAll(text, folderReference, dir)) })
	}
	return e, err
}

// followedPlugin is FollowPlugin in any folder, with the entry as it is written.
func (m Machine) followedPlugin(user *Scope, entries []*Entry, name, dir string) (*Entry, error) {
	at := slices.IndexFunc(entries, func(e *Entry) bool { return e.Name == name && !e.Disabled && e.Plugin.On(dir) })
	if at < 0 {
		return nil, ErrOff
	}
	e := entries[at]
	reason := e.Obstacle
	if user.Client == ClaudeCode && reason == "" {
		if m.hasClaudeTwin(user, e, dir) {
			return nil, ErrOff
		}
		reason = claudeCommandRules(m.claudeSettingsFiles([]string{dir})).Obstacle(e)
	}
	if override := user.Entry(name); override != nil && Outdated(override, e) {
		reason = "its tools, approvals or variables are set otherwise for the plugin than in its override"
	}
	if reason != "" {
		return nil, fmt.Errorf("its entry in %s has changed: %s", e.Plugin.ID, reason)
	}
	return e, nil
}

// Outdated reports whether Codex would treat a plugin's server otherwise than its override. It notes approvals of single tools in that.
func Outdated(override, e *Entry) bool {
	differs := func(a, b jsontext.Value) func(string) bool {
		return func(key string) bool { return !edit.Equal(edit.Lookup(a, key), edit.Lookup(b, key)) }
	}
	tools := edit.Lookup(e.Raw, "tools")
	return e.Client == Codex && (slices.ContainsFunc([]string{"env_vars", "enabled_tools", "disabled_tools", "default_tools_approval_mode"}, differs(override.Raw, e.Raw)) ||
		slices.ContainsFunc(slices.Collect(maps.Keys(fieldsOf(tools))), differs(edit.Lookup(override.Raw, "tools"), tools)))
}
