package importer_test

import (
	"flag"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/mcpmux/mcpmux/ctl/internal/clients"
)

// TestMain gives the property test a seed, which -rapid.seed overrides.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	m.Run()
}

type listed struct {
	Command  string   `json:"command"`
	Args     []string `json:"args"`
	Disabled bool     `json:"disabled"`
}

// overlay returns the entries of several lists, of which the later win.
func (s *scratch) overlay(lists ...string) map[string]listed {
	entries := map[string]listed{}
	for _, at := range lists {
		var list map[string]listed
		if text := s.value(at); text != "" {
			s.must(json.Unmarshal([]byte(text), &list))
		}
		maps.Copy(entries, list)
	}
	return entries
}

// reach returns the commands that a client runs, itself or through the shim, given its lists and mcpmux's.
func (s *scratch) reach(own, gateway []string) []string {
	var commands []string
	for _, entry := range s.overlay(own...) {
		shim := clients.Shim{Args: entry.Args}
		only, _ := shim.Selection()
		if entry.Command != "@SHIM" && !entry.Disabled {
			commands = append(commands, entry.Command)
		}
		for name, server := range s.overlay(gateway...) {
			if entry.Command == "@SHIM" && !server.Disabled && (shim.Gateway() && only.Serves(name) || shim.Passes(name)) {
				commands = append(commands, server.Command)
			}
		}
	}
	return commands
}

// A command is its entry's name and a version, so a client has gained another's version if it runs a new one of a name that it knew.
func TestAnyMixKeepsEachClientsServers(t *testing.T) {
	users := []string{cursor, gemini, windsurf}
	projects := []string{"app/" + cursor, "app/" + gemini}
	s := newScratch(t, files{".gemini/trustedFolders.json": `{"@HOME": "TRUST_FOLDER"}`})
	s.must(removeAll(s.home, "app/.git"))
	views := func() (all [][]string) {
		for i, file := range users {
			all = append(all, s.reach([]string{file + " mcpServers"}, []string{user + " servers"}))
			if i < len(projects) {
				all = append(all, s.reach([]string{file + " mcpServers", projects[i] + " mcpServers"}, []string{user + " servers", project + " servers"}))
			}
		}
		return all
	}
	rapid.Check(t, func(t *rapid.T) {
		s.must(removeAll(s.home, user, project))
		for _, file := range slices.Concat(users, projects) {
			var members []string
			for _, name := range []string{"a", "b"} {
				extra := rapid.SampledFrom([]string{"none", "none", "", "", "", `, "disabled": true`, `, "unknown": 1`}).Draw(t, file+" "+name)
				if extra != "none" {
					members = append(members, fmt.Sprintf(`%q: {"command": "%[1]s%d"%s}`, name, rapid.IntRange(1, 2).Draw(t, "version"), extra))
				}
			}
			s.write(files{file: servers(strings.Join(members, ","))})
		}
		before, plans := views(), ""
		choices := [][]*clients.Client{clients.All, {clients.Cursor}, {clients.Gemini}, {clients.Windsurf}}
		for _, s.options.Clients = range rapid.SliceOfN(rapid.SampledFrom(choices), 1, 2).Draw(t, "runs") {
			s.options.KeepNames = rapid.IntRange(0, 3).Draw(t, "keep names") == 3
			_, text := s.run()
			if again, more := s.run(); len(again.Changes) > 0 {
				t.Fatalf("a second run changes files:\n%s\n\n%s", text, more)
			}
			plans += text + "\n\n"
		}
		for i, after := range views() {
			for _, command := range before[i] {
				if !slices.Contains(after, command) {
					t.Fatalf("view %d lost %s: %v, then %v\n%s", i, command, before[i], after, plans)
				}
			}
			for _, command := range after {
				// A project's file, once written, is the same for all clients. The plan must then say so.
				told := regexp.MustCompile(`In ~/app, ` + []string{"Cursor", "Gemini CLI", "Windsurf"}[i/2] + ` gains .*\b` + command[:1] + `\b`).MatchString(plans)
				if !told && !slices.Contains(before[i], command) && slices.ContainsFunc(before[i], func(had string) bool { return had[0] == command[0] }) {
					t.Fatalf("view %d gained %s: %v, then %v\n%s", i, command, before[i], after, plans)
				}
			}
		}
	})
}
