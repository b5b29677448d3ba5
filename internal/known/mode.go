package known

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/internal/config"
)

// Origin is the way by which an entry came to the gateway.
type Origin int

// The origins.
const (
	// ConfigFile is an entry of the user config or of a project file.
	ConfigFile Origin = iota
	// Added is an entry that `mcpctl add` is about to write.
	Added
	// Client is an entry of a client's config: one that is imported, or wrapped by the shim.
	Client
)

// Entry is what the rule looks at. Its references may be expanded or not.
type Entry struct {
	Origin Origin
	// Mode is the mode that is written, or empty.
	Mode config.Mode
	// ShareBrowser asks for a context for each session, whatever the mode.
	ShareBrowser bool
	// Command is empty for a remote server.
	Command string
	Args    []string
	// Env is the entry's own, not a session's whole environment.
	Env map[string]string
	Cwd string
	// UsesWorkspace says that the entry names the workspace folder in a way that its words no longer show.
	UsesWorkspace bool
	// InFolder and FolderDecides are set for a command that its client runs in a known folder. They
	// report whether a relative path exists there, and whether the folder has a say in what the command runs.
	InFolder      func(path string) bool
	FolderDecides func(Command) bool
}

// EntryOf returns what the rule looks at in an entry of a config file.
func EntryOf(e *config.Entry) Entry {
	return Entry{Origin: ConfigFile, Mode: e.Written.Mode, ShareBrowser: e.ShareBrowser, Command: e.Command, Args: e.Args, Env: e.Env, Cwd: e.Cwd}
}

// Decision is how far a server is shared, and why.
type Decision struct {
	Mode config.Mode
	// Reason is a clause that follows the mode, as in "per-session: it holds a browser". It quotes nothing of the entry.
	Reason string
	// FollowsRoots says that only sessions with equal roots may share a process. Mode is then per-project.
	FollowsRoots bool
	// ProjectNeed says why a server that is or would be shared needs the session's folder, or is "".
	ProjectNeed string
	Command     Command
	// Server is nil for a server that is not in the table.
	Server *Server
}

// Decide is the one rule for a server's mode.
func Decide(e Entry) Decision {
	c := Parse(e.Command, e.Args)
	d := Decision{Command: c, Server: c.serverWith(e.Env)}
	d.Mode, d.Reason = e.modeOf(c, d.Server)
	if d.Mode == config.Shared && e.Command != "" {
		d.ProjectNeed = e.projectNeed(c, d.Server)
	}
	if d.ProjectNeed != "" && e.Mode == "" {
		d.Mode, d.Reason = config.PerProject, d.ProjectNeed
	}
	d.FollowsRoots = d.Server != nil && d.Server.FollowsRoots && d.Mode == config.PerProject
	return d
}

// SharesBrowser is the reason of a server whose entry has shareBrowser.
const SharesBrowser = "shareBrowser gives each session a context of its own"

// CanShareBrowser reports whether it is Playwright, on this system.
func (c Command) CanShareBrowser() bool {
	server := c.Server()
	return server != nil && server.Name == "playwright" && c.Kind != Image && !c.InScript
}

const relativePath = "it has a relative path"

func (e Entry) projectNeed(c Command, server *Server) string {
	switch {
	case e.NamesWorkspace():
		return "it names the workspace folder"
	case e.Cwd == "" && e.hasRelativePath(c, server), e.namesEntryOfFolder(c):
		return relativePath
	case e.FolderDecides != nil && e.FolderDecides(c):
		return "the project has a say in what its command runs"
	}
	return ""
}

// namesEntryOfFolder finds the relative paths that do not look like one, such as "data".
func (e Entry) namesEntryOfFolder(c Command) bool {
	return e.InFolder != nil && c.Kind != Image && slices.ContainsFunc(slices.AppendSeq(slices.Clone(c.Args), maps.Values(e.Env)), func(word string) bool {
		if strings.HasPrefix(word, "-") {
			_, word, _ = strings.Cut(word, "=")
		}
		return word != "" && !isAbsolute(word) && e.InFolder(word)
	})
}

// UserConfigWarning says what would go wrong if the entry stood in the user config, or returns "".
func (d Decision) UserConfigWarning() string {
	if d.Mode != config.Shared || d.ProjectNeed != relativePath {
		return ""
	}
	return relativePath + `, but a shared server of the user config runs in an empty folder; ` +
		`set "mode": "per-project" to run it in each project, or set "cwd"`
}

func (e Entry) modeOf(c Command, server *Server) (config.Mode, string) {
	switch {
	case e.ShareBrowser && c.CanShareBrowser():
		return config.PerSession, SharesBrowser
	case e.Mode != "":
		return e.Mode, "its entry says so"
	case e.Command == "":
		return config.PerSession, "a remote server may keep state for each session"
	case server != nil && server.FollowsRoots && e.Origin != Client && e.fixesFolders(c):
		return config.Shared, "its entry names the folders that it serves"
	case server != nil:
		return server.Mode, server.Reason
	case c.IsMCPRemote():
		return config.Shared, "it is mcp-remote, which only stands in front of a URL"
	case e.Origin == ConfigFile:
		return config.Shared, "it is not a known server, and its entry sets no mode"
	}
	return config.PerSession, "it is not a known server, so it may keep state"
}

var (
	workspaceReference = regexp.MustCompile(`\$\{?(?:env:)?(?:workspaceFolder|workspaceRoot|PWD\b|CLAUDE_PROJECT_DIR)|\$\(pwd\)|%CD%`)
	absolutePath       = regexp.MustCompile(`^(?:[/\\~$%]|[A-Za-z]:[/\\])`)
	// A dotPath starts with . or .., alone or after a flag, in a list or in a script.
	dotPath = regexp.MustCompile(`(?:^|[=,\s]|^[a-z]+:(?:///?)?)\.\.?(?:$|[/\\:,\s])`)
	// A bareFile is told from a package, a host or a repository by its ending.
	bareFile = regexp.MustCompile(`^(?:[\w.-]+[/\\])*(?:[\w.-]+\.(?:[cm]?[jt]s|py|rb|php|sh|jar|dll|csproj|jsonl?|ya?ml|toml|ini|env|db|sqlite3?|duckdb|csv)|\.env[\w.-]*)$`)
	// A pathFlag is named for the file or folder that it takes.
	pathFlag = regexp.MustCompile(`^--(?:[\w-]+-)?(?:dir|directory|folder|file)$|^--(?:db-path|env-file)$`)
)

// isAbsolute counts a path that starts with ~ or a variable, since neither depends on the working folder.
func isAbsolute(file string) bool { return absolutePath.MatchString(file) }

// NamesWorkspace reports whether a word refers to the session's folder.
func (e Entry) NamesWorkspace() bool {
	for _, value := range e.Env {
		if namesWorkspace(value) {
			return true
		}
	}
	return e.UsesWorkspace || slices.ContainsFunc(append([]string{e.Command, e.Cwd}, e.Args...), namesWorkspace)
}

// Every plan asks this and isRelative of every word, and most words can be spared the patterns.
func namesWorkspace(word string) bool {
	return strings.ContainsAny(word, "$%") && workspaceReference.MatchString(word)
}

// fixesFolders reports whether the arguments name folders, and the same ones for every session.
func (e Entry) fixesFolders(c Command) bool {
	relative := func(arg string) bool { return e.Cwd == "" && !isAbsolute(arg) }
	return len(c.Args) > 0 && !slices.ContainsFunc(c.Args, relative) && !e.NamesWorkspace()
}

func (e Entry) hasRelativePath(c Command, server *Server) bool {
	for _, file := range []string{e.Command, c.Path} {
		if strings.ContainsAny(file, `/\`) && !isAbsolute(file) {
			return true
		}
	}
	for name, value := range e.Env {
		besideScript := server != nil && server.DataFile != nil && server.DataFile.Variable == name
		if !besideScript && c.Kind != Image && isRelative(value) {
			return true
		}
	}
	switch {
	case c.Kind == Image || c.Name == "ssh":
		// The server's own arguments are read on another system.
		return anyRelative(c.Options)
	case c.Name == "":
		return anyRelative(e.Args)
	case c.Launcher == UvRun && slices.ContainsFunc(c.OptionValues("--directory"), isAbsolute):
		return false
	}
	return c.Kind == Script && !isAbsolute(c.Path) && c.Launcher != "" || c.Launcher == UvRun && isRelative(c.Path) ||
		dotPath.MatchString(c.Name) || anyRelative(c.Options) || anyRelative(c.Args)
}

func isRelative(word string) bool {
	return strings.Contains(word, ".") && (dotPath.MatchString(word) || bareFile.MatchString(word))
}

func anyRelative(words []string) bool {
	for i, word := range words {
		flag, value, joined := strings.Cut(word, "=")
		if !joined && i+1 < len(words) {
			value = words[i+1]
		}
		takesPath := strings.HasPrefix(flag, "--") && pathFlag.MatchString(flag) && value != "" && value[0] != '-' && !strings.Contains(value, ":")
		if isRelative(word) || joined && isRelative(value) || takesPath && !isAbsolute(value) {
			return true
		}
	}
	return false
}
