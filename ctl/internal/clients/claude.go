package clients

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
)

// An override is an entry of Claude Code's local scope that stands for the entry of its name in a tracked .mcp.json.
// Claude Code starts it without asking, so it holds no command: Follow finds that at each start, by Claude Code's own
// rules. Those are the ones that version 2.1.358 was seen to apply, and e2e/clients compares the two.

const claudeProjectFile = ".mcp.json"

// claudeApprovals is what a settings file, or a project's part of .claude.json, says of a .mcp.json's entries.
type claudeApprovals struct {
	All      *bool    `json:"enableAllProjectMcpServers"`
	Approved []string `json:"enabledMcpjsonServers"`
	Rejected []string `json:"disabledMcpjsonServers"`
}

// ClaudeProject is Claude Code as it is when started in one folder.
type ClaudeProject struct {
	// Local is the list that wins over all others there, in every worktree of the repository.
	Local *Scope
	// approvals are those of all its settings.
	approvals claudeApprovals
	// settings are the files that apply there.
	settings []string
}

// ClaudeProject reads the settings that apply in dir, given Claude Code's user-level scope.
func (m Machine) ClaudeProject(user *Scope, dir string) (*ClaudeProject, error) {
	root := mainCheckout(dir)
	if root == "" {
		return nil, errors.New("its repository has no main checkout")
	}
	p := &ClaudeProject{Local: user.local(filepath.ToSlash(root))}
	if p.Local.Err != nil {
		return nil, p.Local.Err
	}
	var own struct {
		Trusted bool `json:"hasTrustDialogAccepted"`
		claudeApprovals
	}
	if err := user.Doc.Decode(&own, p.Local.Path[:2]...); err != nil {
		return nil, err
	}
	userFile, managed := join(m.claudeHome(), "settings.json"), m.claudeManagedFiles()
	p.settings = m.claudeSettingsIn(dir)
	for _, file := range p.settings {
		// A file in the project may have come with a clone, and approves nothing until the user trusts the project.
		p.read(file, own.Trusted || file == userFile || slices.Contains(managed, file))
	}
	// Claude Code used to keep the approvals here, and moves them to the settings unless those say otherwise.
	if p.approvals.All != nil {
		own.All = nil
	}
	p.add(own.claudeApprovals)
	return p, nil
}

// claudeSettingsIn returns the files that apply in a folder, or with "" everywhere. A later one wins.
func (m Machine) claudeSettingsIn(dir string) []string {
	files := []string{join(m.claudeHome(), "settings.json")}
	if dir != "" {
		files = append(files, join(dir, ".claude/settings.json"), join(cmp.Or(mainCheckout(dir), dir), ".claude/settings.local.json"), join(dir, ".claude/settings.local.json"))
	}
	return append(files, m.claudeManagedFiles()...)
}

// read passes over a file that does not parse, as Claude Code does.
func (p *ClaudeProject) read(file string, mayApprove bool) {
	var settings claudeApprovals
	doc, err := edit.Open(file)
	if err != nil || doc.Decode(&settings) != nil {
		return
	}
	if !mayApprove || doc.Lenient() {
		settings = claudeApprovals{Rejected: settings.Rejected}
	}
	p.add(settings)
}

func (p *ClaudeProject) add(later claudeApprovals) {
	p.approvals.All = cmp.Or(later.All, p.approvals.All)
	p.approvals.Approved = append(p.approvals.Approved, later.Approved...)
	p.approvals.Rejected = append(p.approvals.Rejected, later.Rejected...)
}

// Followable says why an override cannot stand for an entry of a .mcp.json.
func (p *ClaudeProject) Followable(e *Entry) error {
	if err := p.loads(e); err != nil {
		return err
	}
	if reason := cmp.Or(Unnameable(e), e.Obstacle); reason != "" {
		return errors.New(reason)
	}
	return nil
}

// Unnameable says so if no override can stand for an entry.
func Unnameable(e *Entry) string {
	if e.Follows() || holdsVariable(e.Name) || config.CheckName(e.Name) != nil {
		return "an override cannot name it"
	}
	return ""
}

// loads says why Claude Code passes over an entry of a .mcp.json.
func (p *ClaudeProject) loads(e *Entry) error {
	a, f := p.approvals, fieldsOf(e.Raw)
	values := slices.Clone(e.rawArgs)
	for _, member := range edit.Members(f["env"]) {
		values = append(values, member.Value)
	}
	switch {
	case e.Doc.Lenient():
		return errors.New("its file has comments or trailing commas, which Claude Code rejects")
	case slices.ContainsFunc(values, func(value jsontext.Value) bool { return value.Kind() != '"' }):
		return errors.New("an argument or a variable of it is no string, which Claude Code rejects")
	case slices.Contains(a.Rejected, e.Name) || !slices.Contains(a.Approved, e.Name) && (a.All == nil || !*a.All):
		return errors.New("you have not approved it in Claude Code")
	}
	return nil
}

// Override returns the override for an entry. The keys that Claude Code itself reads, such as "timeout", are copied.
func (p Program) Override(e *Entry) jsontext.Value {
	bare := *e
	bare.Raw = edit.With(edit.With(e.Raw, "env", nil), "type", edit.Marshal("stdio"))
	return p.start(&bare, quoted([]string{FollowWord, e.Name}))
}

// Follow returns the entry that Claude Code would start in the current folder if it had no override of that name,
// with its variables filled in. The error says why it would start none, or why only Claude Code itself can.
func (m Machine) Follow(name string) (*Entry, error) {
	e, _, err := m.followed(m.userScopes(ClaudeCode)[0], edit.Resolve(m.Dir), name)
	if err != nil {
		return nil, err
	}
	e.replace(expandClaude)
	return e, nil
}

// followed is Follow in any folder, with the entry as it is written. It also returns the files that decide.
func (m Machine) followed(user *Scope, dir, name string) (e *Entry, files []string, err error) {
	project, err := m.ClaudeProject(user, dir)
	if err != nil {
		return nil, nil, err
	}
	files = append(slices.Clip(project.settings), filepath.Join(dir, claudeProjectFile))
	err = fmt.Errorf("no %s has it here", claudeProjectFile)
	for _, scope := range claudeScopesAbove(dir) {
		if e = scope.Entry(name); e != nil {
			files, err = append(files, e.File), project.loads(e)
			break
		}
		err = cmp.Or(scope.Err, err)
	}
	if err != nil {
		if e = user.Entry(name); e == nil {
			return nil, files, err
		}
	}
	if e.Follows() {
		return nil, files, fmt.Errorf("its entry in %s is an override too", ui.Path(e.File))
	}
	if e.Obstacle != "" {
		return nil, files, fmt.Errorf("its entry in %s has changed: %s", ui.Path(e.File), e.Obstacle)
	}
	if reason := claudeCommandRules(project.settings).Obstacle(e); reason != "" {
		return nil, files, errors.New(reason)
	}
	return e, files, nil
}

// claudeScopesAbove returns the .mcp.json of dir and of each folder above it.
func claudeScopesAbove(dir string) []*Scope {
	scopes := openScopes(ClaudeCode, filepath.Join(dir, claudeProjectFile), dir)
	if filepath.Dir(dir) == dir {
		return scopes
	}
	return append(scopes, claudeScopesAbove(filepath.Dir(dir))...)
}

var claudeVariable = regexp.MustCompile(`\$\{([^}]+)\}`)

// expandClaude fills in ${NAME} and ${NAME:-default} from this process's environment, which is Claude Code's
// but for CLAUDE_PROJECT_DIR. An empty variable counts as set, and an unset one without a default stays as written.
func expandClaude(written string) string {
	return claudeVariable.ReplaceAllStringFunc(written, func(reference string) string {
		name, fallback, hasFallback := strings.Cut(reference[len("${"):len(reference)-1], ":-")
		if value, set := os.LookupEnv(name); set && name != "CLAUDE_PROJECT_DIR" {
			return value
		}
		if hasFallback {
			return fallback
		}
		return reference
	})
}
