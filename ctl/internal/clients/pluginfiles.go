package clients

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"github.com/tidwall/match"
	"golang.org/x/mod/semver"

	"github.com/mcpmux/mcpmux/ctl/internal/edit"
)

// The rules here are those that Claude Code 2.1.358, Codex 0.177 and Gemini CLI 0.72 were seen to apply. e2e/clients compares them.

// declared reads the servers that a manifest gives as an object, as the path of a file, or as a list of those.
func (p *Plugin) declared(entries []*Entry, client *Client, root, manifest string, given gjson.Result, prefix string, variables *strings.Replacer) []*Entry {
	for _, item := range given.Array() {
		file, list := manifest, item
		if item.Type == gjson.String {
			file = join(root, item.Str)
			list = settingsIn(file)
		}
		if extension := filepath.Ext(item.Str); extension == ".mcpb" || extension == ".dxt" {
			entries = append(entries, &Entry{Scope: &Scope{Client: client, File: manifest, Plugin: p}, Name: prefix + filepath.Base(item.Str), Obstacle: "it is a bundle, which its client unpacks"})
			continue
		}
		entries = p.entries(entries, client, file, jsontext.Value(list.Raw), prefix, variables)
	}
	return entries
}

var unsafeInFolderName = regexp.MustCompile(`[^\w-]`)

func (m Machine) claudePlugins() (all []*Entry) {
	folder := cmp.Or(m.Getenv("CLAUDE_CODE_PLUGIN_CACHE_DIR"), join(m.claudeHome(), "plugins"))
	installed, markets := join(folder, "installed_plugins.json"), settingsIn(join(folder, "known_marketplaces.json"))
	settingsIn(installed).Get("plugins").ForEach(func(id, installs gjson.Result) bool {
		name, marketName, _ := strings.Cut(id.Str, "@")
		p := &Plugin{ID: id.Str, files: append(m.claudeSettingsIn(m.Dir), installed)}
		p.On = func(dir string) (on bool) {
			for _, file := range m.claudeSettingsIn(dir) {
				if set := settingsIn(file).Get("enabledPlugins." + gjson.Escape(id.Str)); set.Exists() {
					on = set.Bool() || set.IsArray()
				}
			}
			return on
		}
		market := markets.Get(gjson.Escape(marketName))
		place := market.Get("installLocation").Str
		var listed gjson.Result
		for _, offer := range settingsIn(join(place, ".claude-plugin/marketplace.json")).Get("plugins").Array() {
			if offer.Get("name").Str == name {
				listed = offer
			}
		}
		root := m.claudeInstall(installs).Get("installPath").Str
		if source := listed.Get("source"); market.Get("source.source").Str == "directory" && source.Type == gjson.String {
			root = join(place, source.Str)
		}
		all = append(all, p.claudeEntries(name, root, join(folder, "data/"+unsafeInFolderName.ReplaceAllString(id.Str, "-")), listed)...)
		return true
	})
	for _, manifest := range glob(m.claudeHome(), "skills/*/.claude-plugin/plugin.json") {
		root := filepath.Dir(filepath.Dir(manifest))
		p := &Plugin{ID: filepath.Base(root) + "@skills-dir", On: func(string) bool { return true }}
		for _, e := range p.claudeEntries(filepath.Base(root), root, "", gjson.Result{}) {
			e.obstruct("its plugin is in the skills folder, where Claude Code has other rules for enabling it")
			all = append(all, e)
		}
	}
	if slices.ContainsFunc(m.claudeManagedFiles(), func(file string) bool { return settingsIn(file).Get("strictPluginOnlyCustomization").Exists() }) {
		for _, e := range all {
			e.obstruct("your administrator allows only the servers of plugins")
		}
	}
	return all
}

// claudeInstall prefers the copy that was installed for the current project, and then the user's.
func (m Machine) claudeInstall(installs gjson.Result) gjson.Result {
	best, current := installs.Get("0"), m.currentFolders()
	for _, install := range installs.Array() {
		if project := install.Get("projectPath").Str; project == "" {
			best = install
		} else if slices.Contains(current, edit.Resolve(project)) {
			return install
		}
	}
	return best
}

func (p *Plugin) claudeEntries(name, root, data string, listed gjson.Result) []*Entry {
	if !filepath.IsAbs(root) {
		return nil
	}
	file := join(root, ".claude-plugin/plugin.json")
	manifest := settingsIn(file)
	p.files = append(p.files, file)
	prefix := "plugin:" + cmp.Or(manifest.Get("name").Str, name) + ":"
	variables := strings.NewReplacer("${CLAUDE_PLUGIN_ROOT}", root, "${CLAUDE_PLUGIN_DATA}", data, "${CLAUDE_PROJECT_DIR}", folderReference)
	var entries []*Entry
	for _, given := range []gjson.Result{gjson.Parse(`"` + claudeProjectFile + `"`), manifest.Get("mcpServers")} {
		entries = p.declared(entries, ClaudeCode, root, file, given, prefix, variables)
	}
	if !manifest.Exists() {
		entries = p.declared(entries, ClaudeCode, root, file, listed.Get("mcpServers"), prefix, variables)
	}
	for _, e := range entries {
		switch has := func(key string) bool { return manifest.Get(key).Exists() || listed.Get(key).Exists() }; {
		case has("userConfig"):
			e.obstruct("its plugin has options, which Claude Code keeps and fills in")
		case has("channels"):
			e.obstruct("its plugin is a channel, which Claude Code allows by where it comes from")
		case manifest.Exists() && listed.Get("mcpServers").Exists():
			e.obstruct("both its plugin and its marketplace declare servers")
		}
		if e.Env != nil {
			e.Cwd, e.Env["CLAUDE_PLUGIN_ROOT"], e.Env["CLAUDE_PLUGIN_DATA"] = "", cmp.Or(e.Env["CLAUDE_PLUGIN_ROOT"], root), cmp.Or(e.Env["CLAUDE_PLUGIN_DATA"], data)
		}
	}
	return entries
}

// hasClaudeTwin reports whether Claude Code, without mcpmux, would drop a plugin's server in dir for an entry of the user's.
func (m Machine) hasClaudeTwin(user *Scope, plugin *Entry, dir string) bool {
	scopes := []*Scope{user}
	project, err := m.ClaudeProject(user, cmp.Or(dir, m.Home))
	if err == nil && dir != "" {
		scopes = slices.Concat([]*Scope{project.Local}, claudeScopesAbove(dir), scopes)
	}
	taken := map[string]bool{}
	if err == nil {
		for _, name := range edit.Elements(user.Doc.Get("projects", project.Local.Path[1], "disabledMcpServers")) {
			taken[text(name)] = true
		}
	}
	for _, scope := range scopes {
		for _, e := range scope.Entries {
			if e.Follows() || taken[e.Name] || scope.InProjectFile() && project.loads(e) != nil {
				continue
			}
			if taken[e.Name] = true; Twins(e, plugin) {
				return true
			}
		}
	}
	return false
}

// Twins reports whether Claude Code takes an entry of the user's and a plugin's server for one.
func Twins(own, plugin *Entry) bool {
	return own.Client == ClaudeCode && plugin.Client == ClaudeCode && plugin.Command != "" && own.Agent == "" &&
		slices.EqualFunc(own.Served(), plugin.Served(), func(a, b string) bool { return expandClaude(a) == expandClaude(b) })
}

// codexPolicy are the keys of a plugin's server that Codex reads itself.
var codexPolicy = strings.Fields(`command args env_vars required startup_timeout_sec tool_timeout_sec supports_parallel_tool_calls
	enabled enabled_tools disabled_tools default_tools_approval_mode tools`)

func (m Machine) codexPlugins(user *Scope) (all []*Entry) {
	for _, id := range user.Doc.Names("plugins") {
		name, market, _ := strings.Cut(id, "@")
		root := newestCodexVersion(join(m.codexHome(), "plugins/cache/"+market+"/"+name))
		if root == "" {
			continue
		}
		p := &Plugin{ID: id, files: []string{filepath.Dir(root)}, On: func(dir string) bool {
			on := func(path ...string) bool {
				value := user.Doc.Get(path...)
				for _, folder := range slices.Backward(foldersOf(dir)) {
					if doc, err := edit.Open(join(folder, ".codex/config.toml")); err == nil && doc.Get(path...) != nil && trustedByCodex(user, dir) {
						value = doc.Get(path...)
					}
				}
				return string(value) != "false"
			}
			return on("features", "plugins") && on("plugins", id, "enabled")
		}}
		file := append(glob(root, ".codex-plugin/plugin.json", ".claude-plugin/plugin.json"), "")[0]
		given := settingsIn(file).Get("mcpServers")
		if !given.Exists() {
			given = gjson.Parse(`[".mcp.json", "mcp.json"]`)
		}
		for _, e := range p.declared(nil, Codex, root, file, given, "", strings.NewReplacer()) {
			if e.Cwd != "" && !filepath.IsAbs(e.Cwd) {
				e.Cwd = join(root, e.Cwd)
			}
			for _, member := range edit.Members(user.Doc.Get("plugins", id, "mcp_servers", e.Name)) {
				e.Raw = edit.With(e.Raw, member.Name, member.Value)
			}
			for key := range fieldsOf(e.Raw) {
				if !slices.Contains(codexPolicy, key) && !slices.Contains([]string{"type", "env", "cwd", "title", "description"}, key) {
					e.obstruct("mcpmux does not know what its " + key + " means to Codex")
				}
			}
			if filepath.Base(e.File) == "mcp.json" && !given.IsObject() && !strings.Contains(settingsIn(file).Get("mcpServers").Str, "mcp.json") {
				e.obstruct("its plugin has the portable layout, whose variables only Codex knows")
			}
			e.Disabled = text(edit.Lookup(e.Raw, "enabled")) == "false"
			for _, key := range []string{"enabled", "title", "description"} {
				e.Raw = edit.With(e.Raw, key, nil)
			}
			all = append(all, e)
		}
	}
	return all
}

func trustedByCodex(user *Scope, dir string) bool {
	return slices.ContainsFunc(foldersOf(dir), func(folder string) bool { return text(user.Doc.Get("projects", folder, "trust_level")) == "trusted" })
}

// newestCodexVersion returns the folder of the version that Codex runs, or "".
func newestCodexVersion(plugin string) string {
	versions, _ := os.ReadDir(plugin)
	if versions = slices.DeleteFunc(versions, func(entry os.DirEntry) bool { return !entry.IsDir() }); len(versions) == 0 {
		return ""
	}
	if local := glob(plugin, "local"); local != nil {
		return local[0]
	}
	return join(plugin, slices.MaxFunc(versions, func(a, b os.DirEntry) int {
		return cmp.Or(semver.Compare("v"+a.Name(), "v"+b.Name()), cmp.Compare(a.Name(), b.Name()))
	}).Name())
}

func (m Machine) geminiExtensions() (all []*Entry) {
	folder := join(m.geminiHome(), "extensions")
	switches := join(folder, "extension-enablement.json")
	for _, root := range glob(folder, "*") {
		if install := settingsIn(join(root, ".gemini-extension-install.json")); install.Get("type").Str == "link" {
			root = install.Get("source").Str
		}
		file := join(root, "gemini-extension.json")
		manifest := settingsIn(file)
		p := &Plugin{ID: manifest.Get("name").Str, hasSettings: manifest.Get("settings.0").Exists(), files: []string{folder, switches}}
		p.On = func(dir string) bool {
			on := true
			for _, rule := range settingsIn(switches).Get(gjson.Escape(p.ID) + ".overrides").Array() {
				if pattern, off := strings.CutPrefix(rule.Str, "!"); match.Match("/"+strings.Trim(filepath.ToSlash(cmp.Or(dir, m.Home)), "/")+"/", pattern) {
					on = !off
				}
			}
			return on
		}
		separator := string(filepath.Separator)
		variables := strings.NewReplacer("${extensionPath}", root, "${workspacePath}", folderReference, "${/}", separator, "${pathSeparator}", separator)
		for _, e := range p.entries(nil, Gemini, file, jsontext.Value(manifest.Get("mcpServers").Raw), "", variables) {
			if strings.Contains(e.Command, "$") {
				e.obstruct("its command has a variable, which Gemini CLI may keep from an override")
			} else if len(e.Args) == 0 {
				e.obstruct("it has no arguments, by which an override would tell that Gemini CLI has it enabled")
			}
			all = append(all, e)
		}
	}
	return all
}
