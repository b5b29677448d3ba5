package clients

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/internal/inventory"
	"github.com/mcpmux/mcpmux/internal/known"
	"github.com/mcpmux/mcpmux/internal/paths"
)

// Inventory finds the wrapped servers in the clients' files: the usual ones, those that mcpmux remembers, and those of dirs.
func Inventory(layout paths.Layout, dirs ...string) (inventory.Scan, error) {
	m, err := Here()
	if err != nil {
		return inventory.Scan{}, err
	}
	memory, asked := inventory.Recall(layout), map[string]bool{}
	m.Getenv = func(name string) string {
		asked[name] = true
		return cmp.Or(os.Getenv(name), memory.Variables[name])
	}
	scan := inventory.Scan{Files: []string{inventory.MemoryFile(layout)}}
	for _, m.Dir = range dirs {
		m.Also = append(m.Also, m.currentFolders()...)
	}
	m.Also = slices.Compact(slices.Sorted(slices.Values(m.Also)))
	current := m.Also
	for _, client := range All {
		scan.Files = append(scan.Files, client.userFiles(m)...)
		for _, dir := range current {
			for _, name := range client.projectFiles {
				scan.Files = append(scan.Files, join(dir, name))
			}
		}
	}
	for _, note := range memory.Notes {
		m.Also = append(m.Also, note.Entry.Dir)
	}
	m.Also = slices.Compact(slices.Sorted(slices.Values(m.Also)))
	scopes := m.Scopes()
	for _, scope := range append(scopes, m.AgentScopes(m.Also)...) {
		if scope.Err != nil && scope.Agent == "" && (scope.Project == "" || slices.Contains(current, scope.Project)) {
			scan.Faults = append(scan.Faults, scope.Err.Error())
		}
		for _, shim := range scope.Shims() {
			if home := shim.Env[paths.HomeVariable]; shim.Wraps() && (home == "" || layout.Separate && !filepath.IsAbs(home) || filepath.Clean(home) == layout.StateDir) {
				m.list(&scan, shim, scopes[0], current)
			}
		}
	}
	scan.Files, scan.Variables = slices.Compact(slices.Sorted(slices.Values(scan.Files))), slices.Sorted(maps.Keys(asked))
	memory.Apply(&scan)
	return scan, nil
}

// list adds a wrapped entry, or what an override stands for in its project and in each current folder of that.
func (m Machine) list(scan *inventory.Scan, shim Shim, claudeUser *Scope, current []string) {
	scan.Files = append(scan.Files, shim.File)
	if shim.FollowsPlugin() {
		m.listPlugin(scan, shim, current)
		return
	}
	if !shim.Follows() {
		listed := m.Listed(shim.Entry)
		if shim.Client == ClaudeCode && listed.Unapproved && shim.Agent == "" {
			project, err := m.ClaudeProject(claudeUser, shim.Project)
			if listed.Unapproved = err != nil || project.loads(shim.Entry) != nil; err == nil {
				scan.Files = append(scan.Files, project.settings...)
			}
		}
		scan.Entries = append(scan.Entries, listed)
		return
	}
	for _, dir := range append([]string{shim.Project}, current...) {
		if dir != shim.Project && mainCheckout(dir) != shim.Project {
			continue
		}
		e, files, err := m.followed(claudeUser, dir, shim.Name)
		if scan.Files = append(scan.Files, files...); err == nil {
			listed := m.Listed(e)
			// The override is one server, whichever file has its command.
			listed.Name, listed.Dir, listed.Project, listed.Unapproved = shim.Name, dir, shim.Project, false
			scan.Entries = append(scan.Entries, listed)
		}
	}
}

// listPlugin adds a plugin's server as it is everywhere, and again for each current folder where it is switched the other way.
func (m Machine) listPlugin(scan *inventory.Scan, override Shim, current []string) {
	entries := m.PluginEntries(override.Scope)
	at := slices.IndexFunc(entries, func(e *Entry) bool { return e.Name == override.Name })
	if at < 0 {
		return
	}
	scan.Files = append(scan.Files, entries[at].Plugin.files...)
	var listed []inventory.Entry
	for _, dir := range append([]string{""}, current...) {
		e := m.Listed(entries[at])
		_, err := m.followedPlugin(override.Scope, entries, override.Name, dir)
		if e.Off = err != nil; dir != "" {
			e.Dir, e.Project, scan.Files = dir, inventory.ProjectOf(dir), append(scan.Files, m.claudeSettingsIn(dir)...)
		}
		if dir == "" || e.Off != listed[0].Off {
			listed = append(listed, e)
		}
	}
	if len(listed) > 1 || !listed[0].Off {
		scan.Entries = append(scan.Entries, listed...)
	}
}

// Remember notes what an import has wrapped, so that it is found from any folder and without the user's variables.
func (m Machine) Remember(layout paths.Layout, entries []*Entry) error {
	return inventory.Remember(layout, func(memory *inventory.Memory) {
		getenv := m.Getenv
		memory.Variables = map[string]string{}
		m.Getenv = func(name string) string {
			if value := getenv(name); value != "" {
				memory.Variables[name] = value
			}
			return getenv(name)
		}
		for _, client := range All {
			client.userFiles(m)
		}
		for _, e := range entries {
			if e.InProjectFile() {
				memory.Note(m.Listed(e))
			}
		}
	})
}

// flag returns the value of one of the shim's own flags in a wrapped entry.
func (e *Entry) flag(name string) string {
	own := e.Args[:max(0, slices.Index(e.Args, "--"))]
	for i, arg := range own {
		flag, value, joined := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		switch {
		case !IsShim(e.Command) || flag != name || arg == flag:
		case joined:
			return value
		default:
			return e.Args[i+1]
		}
	}
	return ""
}

// hasSwitch reports whether a wrapped entry turns on one of the shim's flags that need no value, after which comes a dash.
func (e *Entry) hasSwitch(name string) bool {
	on, _ := strconv.ParseBool(e.flag(name))
	return on || strings.HasPrefix(e.flag(name), "-")
}

// Listed describes an entry, wrapped or yet to be, for the inventory.
func (m Machine) Listed(e *Entry) inventory.Entry {
	listed := inventory.Entry{
		Name: cmp.Or(e.flag("name"), e.Name), Owner: e.Client.ID, File: e.File, Dir: e.Project, Mode: e.flag("mode"),
		Sandbox: e.hasSwitch("sandbox"), Off: e.Disabled, Unapproved: e.InProjectFile(), Obstacle: e.Obstacle,
		Line: inventory.Line{Env: map[string]string{}, Cwd: m.template(e.Client, e.Cwd)},
	}
	served := e.Served()
	if len(served) == 0 {
		listed.Obstacle = "it has no command"
	} else if IsShim(e.Command) && e.flag("name") == "" {
		listed.Name = known.Parse(served[0], served[1:]).DefaultName()
	}
	for _, word := range served {
		listed.Line.Command = append(listed.Line.Command, m.template(e.Client, word))
	}
	for name, value := range e.Env {
		if name != paths.HomeVariable {
			listed.Line.Env[name] = m.template(e.Client, value)
		}
	}
	if e.Client == ClaudeCode {
		// It does not read that key.
		listed.Line.Cwd = ""
	}
	for _, key := range []string{"envFile", "env_keys"} {
		if value := edit.Lookup(e.Raw, key); len(value) > len("[]") {
			listed.Obstacle = "its " + key + " is read by " + e.Client.Name
		}
	}
	if e.Plugin != nil && e.Plugin.hasSettings {
		listed.Obstacle = "its extension has settings, which " + e.Client.Name + " keeps"
	}
	if e.Agent != "" {
		listed.Owner += "/" + e.Agent
	}
	if e.Project != "" {
		listed.Project = inventory.ProjectOf(e.Project)
	}
	listed.Digest = listed.Line.Digest()
	return listed
}

// The ways in which clients refer to a variable. Each also finds any other dollar sign.
var (
	bracedReference = regexp.MustCompile(`\$\{([^}]+)\}|\$`)
	shellReference  = regexp.MustCompile(`\$\{([^}]+)\}|\$(\w*)`)
	bareReference   = regexp.MustCompile(`\{((?:env|file):[^}]+)\}|\$`)
	noReference     = regexp.MustCompile(`\$`)
)

// template writes a client's text as an inventory.Line does.
func (m Machine) template(client *Client, written string) string {
	pattern := cmp.Or(client.references, bracedReference)
	return pattern.ReplaceAllStringFunc(written, func(found string) string {
		switch name := strings.TrimPrefix(strings.Join(pattern.FindStringSubmatch(found)[1:], ""), "env:"); name {
		case "":
			return "$$"
		case "userHome":
			return strings.ReplaceAll(m.Home, "$", "$$")
		case "/", "pathSeparator":
			return string(filepath.Separator)
		default:
			return "${" + name + "}"
		}
	})
}
