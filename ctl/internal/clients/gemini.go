package clients

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/ctl/internal/edit"
)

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
