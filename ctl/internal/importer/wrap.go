package importer

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/known"
)

// An importer plans one import.
type importer struct {
	*planner
	// namesakes holds a client's entries by their name.
	namesakes        map[namesake][]*clients.Entry
	namesakeObstacle func(namesake) string
	sandbox          func(*clients.Client) string
	// followed holds the entries of a .mcp.json that an override stands for, by the project of that and their name.
	followed      map[[2]string]bool
	claudeProject func(dir string) claudeProject
	// outside holds the plugins' servers that get no override.
	outside []*clients.Entry
}

type namesake struct {
	client *clients.Client
	name   string
}

// Import plans to put the shim before each stdio server of the chosen clients.
func Import(ctx context.Context, options Options) (*Plan, error) {
	p := &importer{planner: newPlanner(ctx, options), namesakes: map[namesake][]*clients.Entry{}, followed: map[[2]string]bool{}}
	p.claudeProject, p.namesakeObstacle = remember(p.readClaudeProject), remember(p.mergedWithAnother)
	p.sandbox = remember(func(client *clients.Client) string { return p.Machine.Sandbox(client, p.projects) })
	var entries []*clients.Entry
	for _, scope := range append(slices.Clip(p.scopes), p.Machine.AgentScopes(p.projects)...) {
		if !p.chosen(scope) {
			continue
		}
		p.checkFile(scope)
		for _, e := range scope.Entries {
			p.namesakes[namesake{e.Client, e.Name}] = append(p.namesakes[namesake{e.Client, e.Name}], e)
		}
		entries = append(entries, scope.Entries...)
	}
	for _, scope := range p.scopes {
		if p.chosen(scope) && scope.Project == "" {
			p.plugins(scope)
		}
	}
	if p.Merge {
		if p.userErr != nil {
			return nil, p.userErr
		}
		p.merge(entries)
	}
	// Whether a worktree's entry or an override is needed depends on the main checkout's entry.
	var later []*clients.Entry
	for _, e := range entries {
		if e.Follows() && e.Local || p.inLinkedWorktree(e) {
			later = append(later, e)
		} else {
			p.plan(e)
		}
	}
	for _, e := range later {
		if !e.Local {
			p.plan(e)
		} else if !p.followed[[2]string{e.Project, e.Name}] {
			p.remove(e, "it has nothing to follow in "+ui.Path(e.Project))
		}
	}
	return p.rehearse()
}

func (p *importer) checkFile(scope *clients.Scope) {
	switch {
	case scope.Err != nil && scope.Agent != "":
		p.note("The servers of a subagent stay outside, as its file was not read: %v.", scope.Err)
	case scope.Err != nil && (scope.Project == "" || scope.Current):
		p.Faults = append(p.Faults, scope.Err)
	case scope.Err != nil:
		p.note("A file of another project was not read: %v.", scope.Err)
	case scope.Misplaced() != "":
		p.note("%s %s.", ui.Path(scope.File), scope.Misplaced())
	}
}

func (p *importer) plan(e *clients.Entry) {
	if p.edited[p.placeOf(e.File, e.At(e.Name))] {
		return
	}
	if shim, ok := e.Shim(); ok {
		if p.repair(shim) {
			p.Moves = append(p.Moves, Move{Entry: e, Action: Repair, File: e.File, Why: "its shim was gone"})
		} else if !shim.Gateway() {
			p.Already++
		}
		return
	}
	program, err := p.Shim.For(e.Client)
	reason := p.obstacle(e)
	if err != nil {
		reason = cmp.Or(reason, err.Error())
	}
	if reason == "" {
		if reason = p.wrap(e, program); reason != "" && e.Client == clients.ClaudeCode && e.InProjectFile() && e.Agent == "" {
			reason = p.override(e, program, reason)
		}
	}
	if reason != "" {
		p.Stays = append(p.Stays, Stay{e, reason})
	}
}

// ownHome matches the ways in which an entry hands on its client's home folder.
var ownHome = regexp.MustCompile(`^\$?\{?(?:env:)?(?:HOME|USERPROFILE|userHome)\}?$`)

// obstacle says why a server would not do behind the shim what it does now.
func (p *importer) obstacle(e *clients.Entry) string {
	if e.Obstacle != "" {
		return e.Obstacle
	}
	command := known.Parse(e.Command, e.Args)
	if clients.IsShim(command.Name) {
		return "it starts mcpmux through another program"
	}
	if e.Client.ScreensPackages && (command.Launcher == known.Npx || command.Launcher == known.Uvx) {
		return e.Client.Name + " checks its package against a list of malware, and would not behind the shim"
	}
	for _, variable := range []string{"HOME", "USERPROFILE"} {
		if home, set := e.Env[variable]; set && !ownHome.MatchString(home) && filepath.Clean(home) != filepath.Clean(p.Machine.Home) && p.Shim.Home == "" {
			return fmt.Sprintf("it sets %s, by which the shim finds the daemon", variable)
		}
	}
	return cmp.Or(p.twin(e), p.namesakeObstacle(namesake{e.Client, e.Name}), p.commandRules(e.Client).Obstacle(e), p.sandbox(e.Client))
}

// mergedWithAnother says so if the shim's command could meet another entry's arguments, or the other way round.
func (p *importer) mergedWithAnother(key namesake) string {
	if namesakes := p.namesakes[key]; len(namesakes) > 1 && namesakes[0].Project == "" && slices.ContainsFunc(namesakes, (*clients.Entry).Incomplete) {
		return key.client.Name + " merges the entries of that name key by key, and one has only a command or only arguments"
	}
	return ""
}

// wrap says why the entry cannot be changed, or plans that.
func (p *importer) wrap(e *clients.Entry, program clients.Program) (refusal string) {
	forTeam := p.Tracked && e.InProjectFile() && p.exposure(e.File) == configfile.Tracked
	if forTeam && (program.OnPath || program.ThroughNPM) {
		// This machine's path would be wrong on any other.
		program.Path = clients.ShimName
	}
	wrapped := program.Wrap(e)
	if refusal = cmp.Or(p.refusal(e.Scope, e.Name, wrapped), p.seenByContainer(e), p.seenByCopilot(e)); refusal != "" {
		return refusal
	}
	p.set(e.Doc, e.At(e.Name), wrapped)
	p.move(e, Wrap, e.File)
	if forTeam {
		p.note("Whoever else uses %s will need %s.", ui.Path(e.File), program.Path)
	}
	return ""
}

// seenByCopilot applies its rules to the file that it shares with Claude Code.
func (p *importer) seenByCopilot(e *clients.Entry) string {
	if filepath.Base(e.File) != ".mcp.json" {
		return ""
	}
	return cmp.Or(p.commandRules(clients.Copilot).Obstacle(e), p.sandbox(clients.Copilot))
}

func (p *importer) seenByContainer(e *clients.Entry) string {
	for _, name := range []string{".devcontainer", ".devcontainer.json"} {
		if _, err := os.Stat(filepath.Join(e.Project, name)); e.InProjectFile() && !p.Tracked && err == nil {
			return fmt.Sprintf("the project's dev container, which has no mcpmux, may read %s too; --tracked allows changing it", ui.Path(e.File))
		}
	}
	return ""
}

// move adds an entry to the plan, with the mode that the daemon will give it.
func (p *importer) move(e *clients.Entry, action Action, file string) {
	described := describe(e, known.Client)
	if action != Merge {
		// The client applies it to the shim.
		described.Cwd = ""
	}
	if settings := p.userConfig.Server(e.Name); settings != nil && settings.SettingsOnly() {
		described.Mode = settings.Written.Mode
	}
	decision := known.Decide(described)
	p.Moves = append(p.Moves, Move{Entry: e, Action: action, File: file, Mode: decision.Mode, Why: decision.Reason})
}

func describe(e *clients.Entry, origin known.Origin) known.Entry {
	return known.Entry{Origin: origin, Command: e.Command, Args: e.Args, Env: e.Env, Cwd: e.Cwd}
}

// repair points an entry for a shim that has moved at this one, and reports whether it did.
func (p *planner) repair(shim clients.Shim) bool {
	program, err := p.Shim.For(shim.Client)
	// A bare name is the user's choice, and the client may well find it.
	if err != nil || shim.Found() || !filepath.IsAbs(shim.Command) {
		return false
	}
	repaired := shim.WithProgram(program.Path).Raw
	if p.refusal(shim.Scope, shim.Name, repaired) != "" {
		return false
	}
	p.set(shim.Doc, shim.At(shim.Name), repaired)
	return true
}
