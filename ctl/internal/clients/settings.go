package clients

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/match"

	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
)

// applySettings adds what a client keeps outside the entry: approvals, switches and rules for tools.
// The error is a reason for the entry to stay.
func (m Machine) applySettings(e *Entry, scopes []*Scope) error {
	user := scopes[slices.IndexFunc(scopes, func(s *Scope) bool { return s.Client == e.Client })]
	if user.Err != nil {
		return user.Err
	}
	switch e.Client {
	case ClaudeCode:
		return m.applyClaude(e, user.Doc)
	case Gemini:
		return m.applyGemini(e, user.Doc, scopes)
	case Codex:
		if e.Project == "" {
			return nil
		}
		var projects map[string]struct {
			Level string `json:"trust_level"`
		}
		if err := user.Doc.Decode(&projects, "projects"); err != nil {
			return err
		}
		if project, _ := nearest(projects, e.Project); project.Level != "trusted" {
			return errors.New("you have not trusted this project in Codex")
		}
		if user.Doc.Get(user.At(e.Name)...) != nil {
			return errors.New("it is merged, key by key, with the user-level entry of that name")
		}
	}
	return nil
}

// nearest returns the value of the deepest folder at or above dir.
func nearest[T any](byFolder map[string]T, dir string) (value T, found bool) {
	deepest := ""
	for written, candidate := range byFolder {
		if folder := edit.Resolve(filepath.Clean(written)); Within(dir, folder) && len(folder) > len(deepest) {
			deepest, value, found = folder, candidate, true
		}
	}
	return value, found
}

// Within reports whether dir is folder or lies below it.
func Within(dir, folder string) bool {
	relative, err := filepath.Rel(folder, dir)
	return err == nil && filepath.IsLocal(relative)
}

func readSettings(path string, into any) error {
	doc, err := edit.Open(path)
	if err != nil {
		return err
	}
	return doc.Decode(into)
}

// claudeSettings is a settings.json, or a project's part of .claude.json.
type claudeSettings struct {
	Trusted     bool     `json:"hasTrustDialogAccepted"`
	ApproveAll  bool     `json:"enableAllProjectMcpServers"`
	Approved    []string `json:"enabledMcpjsonServers"`
	Rejected    []string `json:"disabledMcpjsonServers"`
	SwitchedOff []string `json:"disabledMcpServers"`
	Permissions struct {
		Deny []string `json:"deny"`
		Ask  []string `json:"ask"`
	} `json:"permissions"`
	Env map[string]scalar `json:"env"`

	// project is where they apply, or "" for everywhere.
	project string
	// shipped says that they lie in a project that the user has not trusted.
	shipped bool
}

func (m Machine) claudeSettings(user *edit.File, only string) ([]claudeSettings, error) {
	var projects map[string]claudeSettings
	all := make([]claudeSettings, 1)
	folder := cmp.Or(m.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(m.Home, ".claude"))
	if err := cmp.Or(readSettings(filepath.Join(folder, "settings.json"), &all[0]), user.Decode(&projects, "projects")); err != nil {
		return nil, err
	}
	folders, trusted := map[string]bool{cmp.Or(only, edit.Resolve(m.Dir)): true}, map[string]bool{}
	for written, settings := range projects {
		settings.project = edit.Resolve(filepath.Clean(written))
		if settings.Trusted {
			trusted[settings.project] = true
		}
		if _, err := os.Stat(written); err == nil && (only == "" || only == settings.project) {
			all, folders[settings.project] = append(all, settings), true
		}
	}
	for project := range folders {
		for _, name := range []string{"settings.json", "settings.local.json"} {
			_, isTrusted := nearest(trusted, project)
			settings := claudeSettings{project: project, shipped: !isTrusted}
			// Claude Code skips a project's settings that it cannot read.
			if file := filepath.Join(project, ".claude", name); file != filepath.Join(edit.Resolve(folder), "settings.json") && readSettings(file, &settings) == nil {
				all = append(all, settings)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b claudeSettings) int { return strings.Compare(a.project, b.project) })
	return all, nil
}

var notInToolName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

func (m Machine) applyClaude(e *Entry, user *edit.File) error {
	all, err := m.claudeSettings(user, e.Project)
	if err != nil {
		return err
	}
	server := "mcp__" + notInToolName.ReplaceAllString(e.Name, "_")
	approved, rejected := false, false
	for _, s := range all {
		approved = approved || !s.shipped && (s.ApproveAll || slices.Contains(s.Approved, e.Name))
		rejected = rejected || slices.Contains(s.Rejected, e.Name)
		if s.project == "" || s.project == e.Project {
			if start, _ := strconv.Atoi(cmp.Or(string(s.Env["MCP_TIMEOUT"]), m.Getenv("MCP_TIMEOUT"))); start > config.DefaultStartTimeoutMs {
				e.Spec.StartTimeoutMs = max(e.Spec.StartTimeoutMs, start)
			}
		}
		tools, off := ruledTools(s.Permissions.Deny, server, server+"__")
		e.restrict(s.project, tools, off || slices.Contains(s.SwitchedOff, e.Name))
		if tools, all := ruledTools(s.Permissions.Ask, server, server+"__"); all || tools != nil {
			e.NameBound = `Claude Code's "ask" rules go by its name`
		}
	}
	if e.InProjectFile() && (rejected || !approved) {
		return errors.New("you have not approved it in Claude Code")
	}
	return nil
}

// ruledTools returns the tools that rules name behind a server's prefix, and whether one covers the whole server.
func ruledTools(rules []string, server, prefix string) (tools []string, all bool) {
	for _, rule := range rules {
		switch tool, ok := strings.CutPrefix(rule, prefix); {
		case rule == server || match.Match(prefix, rule):
			all = true
		case ok:
			tools = append(tools, tool)
		}
	}
	return tools, all
}

// restrict carries over what is switched off, if that holds wherever the entry does.
func (e *Entry) restrict(project string, tools []string, off bool) {
	switch {
	case project == "" || project == e.Project:
		e.Spec.ExcludeTools, e.Spec.Disabled = append(e.Spec.ExcludeTools, tools...), e.Spec.Disabled || off
	case off:
		e.NameBound = fmt.Sprintf("it is switched off in %s alone", ui.Path(project))
	case tools != nil:
		e.NameBound = fmt.Sprintf("some of its tools are switched off in %s alone", ui.Path(project))
	}
}

type geminiSettings struct {
	MCP struct {
		Allowed  []string `json:"allowed"`
		Excluded []string `json:"excluded"`
	} `json:"mcp"`
	Tools struct {
		Exclude []string `json:"exclude"`
	} `json:"tools"`
	Security struct {
		FolderTrust struct {
			Enabled *bool `json:"enabled"`
		} `json:"folderTrust"`
	} `json:"security"`
}

func (m Machine) applyGemini(e *Entry, user *edit.File, scopes []*Scope) error {
	folder := filepath.Dir(user.Path)
	var switches map[string]struct {
		Enabled bool `json:"enabled"`
	}
	if err := readSettings(filepath.Join(folder, "mcp-server-enablement.json"), &switches); err != nil {
		return err
	}
	if state, ok := switches[strings.ToLower(e.Name)]; ok && !state.Enabled {
		e.Spec.Disabled = true
	}
	checksTrust := true
	for _, scope := range scopes {
		var s geminiSettings
		if scope.Client != Gemini || scope.Doc == nil || e.Project != "" && scope.Project != "" && scope.Project != e.Project {
			continue
		}
		if err := scope.Doc.Decode(&s); err != nil {
			return err
		}
		if enabled := s.Security.FolderTrust.Enabled; scope.Project == "" && enabled != nil {
			checksTrust = *enabled
		}
		named := func(name string) bool { return strings.EqualFold(name, e.Name) }
		if s.MCP.Allowed != nil {
			e.NameBound = `Gemini's "mcp.allowed" goes by its name`
		}
		e.restrict(scope.Project, nil, slices.ContainsFunc(s.MCP.Excluded, named) || len(s.MCP.Allowed) > 0 && !slices.ContainsFunc(s.MCP.Allowed, named))
		for _, prefix := range []string{"mcp_" + e.Name + "_", e.Name + "__"} {
			tools, off := ruledTools(s.Tools.Exclude, prefix, prefix)
			e.restrict(scope.Project, tools, off)
		}
	}
	policies, _ := os.ReadDir(filepath.Join(folder, "policies"))
	mention := regexp.MustCompile(`["'](?:mcp_)?` + regexp.QuoteMeta(e.Name) + `["'_]`)
	for _, policy := range policies {
		text, _ := os.ReadFile(filepath.Join(folder, "policies", policy.Name()))
		if mention.Match(text) && (strings.Contains(string(text), "deny") || strings.Contains(string(text), "ask_user")) {
			e.NameBound = fmt.Sprintf("Gemini's policy %s goes by its name", policy.Name())
		}
	}
	if e.Project == "" || !checksTrust {
		return nil
	}
	return geminiTrusts(filepath.Join(folder, "trustedFolders.json"), e.Project)
}

func geminiTrusts(file, project string) error {
	var levels map[string]string
	if err := readSettings(file, &levels); err != nil {
		return err
	}
	trusted := map[string]bool{}
	for folder, level := range levels {
		if level == "TRUST_PARENT" {
			folder = filepath.Dir(folder)
		}
		trusted[folder] = level != "DO_NOT_TRUST"
	}
	if yes, _ := nearest(trusted, project); !yes {
		return errors.New("you have not trusted this folder in Gemini CLI")
	}
	return nil
}
