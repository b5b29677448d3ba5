package clients

import (
	"bytes"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/internal/config"
)

// Rule is a permission rule, a hook or a switch of a client that goes by the name of a server or of its tools.
type Rule struct {
	File string
	// Text is the name or the pattern as written. It is empty for a rule that sees every name.
	Text string
	// Allowlist says that the client runs only the servers that the file lists.
	Allowlist bool

	// start is the text before any wildcard, in canonical form; open says that one follows.
	start string
	open  bool
}

var notAlphanumeric = regexp.MustCompile(`[^a-z0-9]+`)

// canonical makes equal the ways in which clients spell a tool's full name, such as mcp__my-db__drop and mcp_my_db_drop.
func canonical(name string) string {
	return notAlphanumeric.ReplaceAllString(strings.ToLower(name), "_")
}

func toolPrefix(server string) string { return canonical("mcp_" + server + "_") }

// Names reports whether the rule spells out the server's name.
func (r Rule) Names(server string) bool {
	return !r.open && strings.HasPrefix(r.start, toolPrefix(server))
}

// CouldName reports whether the rule may apply to the server or to one of its tools.
func (r Rule) CouldName(server string) bool {
	return r.Names(server) || r.open && strings.HasPrefix(toolPrefix(server), r.start)
}

// Renames reports whether the rule is old, in the same file, with another name for the server.
func (r Rule) Renames(old Rule, from, to string) bool {
	return r.File == old.File && r.start == toolPrefix(to)+strings.TrimPrefix(old.start, toolPrefix(from))
}

// ShowsRules reports whether all of the client's rules and switches are in files that Rules reads.
func (c *Client) ShowsRules() bool { return c.ruleFiles != nil }

// Rules returns a client's rules that apply anywhere in these projects. Where in doubt, it takes a text for a rule.
func (m Machine) Rules(client *Client, scopes []*Scope, projects []string) []Rule {
	if !client.ShowsRules() {
		return nil
	}
	r := ruleReader{home: m.Home}
	for _, r.file = range slices.Compact(slices.Sorted(slices.Values(client.ruleFiles(m, projects)))) {
		r.read()
	}
	for _, scope := range scopes {
		if scope.Client != ClaudeCode || client != ClaudeCode {
			continue
		}
		for _, written := range scope.remembered() {
			if _, applies := slices.BinarySearch(projects, edit.Resolve(filepath.Clean(written))); applies {
				r.file = scope.File
				r.servers(gjson.ParseBytes(scope.Doc.Get("projects", written, "disabledMcpServers")))
				r.mentions(scope.Doc.Get("projects", written, "allowedTools"))
			}
		}
	}
	return r.rules
}

type ruleReader struct {
	home, file string
	rules      []Rule
}

func (r *ruleReader) read() {
	content := smallFile(r.file)
	if filepath.Ext(r.file) == ".md" {
		// The tools and hooks of an agent, a command or a skill are in its front matter.
		content, _, _ = bytes.Cut(content, []byte("\n---"))
	}
	settings := settingsIn(r.file)
	if settings.Exists() {
		content = []byte(settings.Raw)
	}
	r.mentions(content)
	for _, list := range []string{"permissions.allow", "permissions.ask", "permissions.deny", "tools.allowed", "tools.exclude", "tools.core", "rule.#.toolName|@flatten"} {
		for _, pattern := range settings.Get(list).Array() {
			r.pattern(pattern.String())
		}
	}
	for _, list := range []string{"deniedMcpServers.#.serverName", "mcp.excluded", "rule.#.mcpName"} {
		r.servers(settings.Get(list))
	}
	if filepath.Base(r.file) == geminiSwitchesFile {
		r.servers(settings.Get("@keys"))
	}
	if settings.Get("allowedMcpServers").Exists() || settings.Get("mcp.allowed").Exists() {
		r.rules = append(r.rules, Rule{File: r.file, Allowlist: true, open: true})
	}
	settings.Get("hooks").ForEach(func(event, hooks gjson.Result) bool {
		r.hooks(event.String(), hooks)
		return true
	})
}

var (
	// mention is a tool's full name, or several that share their start, as in mcp__(db|cache)__.*
	mention   = regexp.MustCompile(`\b(mcp__?)(?:\((?:\?:)?([\w|-]+)\)|([\w-]+))`)
	toolEvent = regexp.MustCompile(`(?i)tool|permission|elicitation`)
)

func (r *ruleReader) mentions(text []byte) {
	for _, found := range mention.FindAllSubmatch(text, -1) {
		for name := range strings.SplitSeq(string(found[2])+string(found[3]), "|") {
			name = string(found[1]) + name
			r.rules = append(r.rules, Rule{File: r.file, Text: name, start: canonical(name + "_")})
		}
	}
}

func (r *ruleReader) servers(names gjson.Result) {
	for _, name := range names.Array() {
		if name.String() == "*" {
			r.pattern("*")
		} else {
			r.rules = append(r.rules, Rule{File: r.file, Text: name.String(), start: toolPrefix(name.String())})
		}
	}
}

// pattern takes a glob or a regular expression, of which only the literal starts are understood.
func (r *ruleReader) pattern(text string) {
	for alternative := range strings.SplitSeq(text, "|") {
		alternative = strings.TrimLeft(alternative, "^( ")
		if wildcard := strings.IndexAny(alternative, `*.?+[(\`); wildcard >= 0 {
			r.rules = append(r.rules, Rule{File: r.file, Text: text, start: canonical(alternative[:wildcard]), open: true})
		} else if strings.Contains(alternative, "__") && !strings.HasPrefix(alternative, "mcp_") {
			// Gemini CLI used to write SERVER__TOOL.
			r.rules = append(r.rules, Rule{File: r.file, Text: alternative, start: toolPrefix(alternative)})
		}
	}
}

// hooks reads those of one event. A hook's program is given the tool's name, and may go by it whatever its matcher.
func (r *ruleReader) hooks(event string, groups gjson.Result) {
	if !toolEvent.MatchString(event) {
		return
	}
	for _, group := range groups.Array() {
		if matcher := group.Get("matcher").String(); matcher == "" || strings.HasPrefix(event, "Elicitation") {
			r.rules = append(r.rules, Rule{File: r.file, open: true})
		} else {
			r.pattern(matcher)
		}
		for _, command := range group.Get("hooks.#.command").Array() {
			r.scripts(command.String())
		}
	}
}

var projectVariable = regexp.MustCompile(`^\$\{?\w+_(?:PROJECT_DIR|PLUGIN_ROOT)\}?/`)

// scripts looks for names in the files that a hook's command line leads to.
func (r *ruleReader) scripts(command string) {
	settings := r.file
	defer func() { r.file = settings }()
	words, _ := splitCommand(command)
	for _, word := range words {
		r.file = strings.NewReplacer("~/", r.home+"/", "$HOME/", r.home+"/", "${HOME}/", r.home+"/").Replace(projectVariable.ReplaceAllString(word, ""))
		if !filepath.IsAbs(r.file) {
			r.file = join(filepath.Dir(filepath.Dir(settings)), r.file)
		}
		r.mentions(smallFile(r.file))
	}
}

// smallFile returns nothing for a file that is too large to be a script.
func smallFile(path string) []byte {
	content, _ := config.ReadFile(path)
	return content
}
