package clients

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/internal/config"
)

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

func (m Machine) claudeSettings(user *Scope, only string) ([]claudeSettings, error) {
	projects, err := user.claudeProjects()
	all := []claudeSettings{{}}
	folder := cmp.Or(m.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(m.Home, ".claude"))
	if err := cmp.Or(err, readSettings(filepath.Join(folder, "settings.json"), &all[0])); err != nil {
		return nil, err
	}
	folders := map[string]bool{cmp.Or(only, edit.Resolve(m.Dir)): true}
	var trusted []string
	for written, settings := range projects {
		settings.project = edit.Resolve(filepath.Clean(written))
		if settings.Trusted {
			trusted = append(trusted, settings.project)
		}
		if _, err := os.Stat(written); err == nil && (only == "" || only == settings.project) {
			all, folders[settings.project] = append(all, settings), true
		}
	}
	for project := range folders {
		for _, name := range []string{"settings.json", "settings.local.json"} {
			settings := claudeSettings{project: project}
			settings.shipped = !slices.ContainsFunc(trusted, func(folder string) bool { return Within(project, folder) })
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

func (m Machine) applyClaude(e *Entry) error {
	all, err := m.claudeSettings(e.user, e.Project)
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
