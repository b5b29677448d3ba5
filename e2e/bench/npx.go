//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/e2e/bench/pinned"
)

// registryFile is written last. npm keys its cache by the registry's address, so the scratch homes need that.
const registryFile = "registry"

func (b *bench) packageSpec(s pinned.Server) (string, error) {
	var manifest struct{ Dependencies map[string]string }
	content, err := os.ReadFile(filepath.Join(b.catalogs, "package.json"))
	if err == nil {
		err = json.Unmarshal(content, &manifest)
	}
	return s.Package + "@" + manifest.Dependencies[s.Package], err
}

// installedProgram is where npx has put the server, or "".
func (b *bench) installedProgram(s pinned.Server) string {
	found, _ := filepath.Glob(filepath.Join(b.npmCache, "_npx", "*", "node_modules", ".bin", s.Program))
	if len(found) == 0 {
		return ""
	}
	return found[0]
}

// fillNpmCache leaves each package where a user's first npx would. It needs the network, once.
func (b *bench) fillNpmCache(servers []pinned.Server) error {
	for _, s := range servers {
		spec, err := b.packageSpec(s)
		if err != nil {
			return err
		}
		if b.installedProgram(s) != "" {
			continue
		}
		fmt.Fprintln(os.Stderr, "installing", spec)
		install := exec.Command("npm", "exec", "--cache", b.npmCache, "--yes", "--ignore-scripts", "--package", spec, "--call", "true")
		install.Dir = os.TempDir() // Here npm would find the packages of the tests.
		if output, err := install.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", install, err, output)
		}
	}
	registry, err := exec.Command("npm", "config", "get", "registry").Output()
	if err != nil {
		return fmt.Errorf("asking npm for its registry: %w", err)
	}
	return os.WriteFile(filepath.Join(b.npmCache, registryFile), registry, 0o600)
}

func (b *bench) writeNpmrc(home string) error {
	settings := "offline=true\nupdate-notifier=false\n"
	if registry, err := os.ReadFile(filepath.Join(b.npmCache, registryFile)); err == nil {
		settings += fmt.Sprintf("cache=%s\nregistry=%s", b.npmCache, registry)
	}
	return os.WriteFile(filepath.Join(home, ".npmrc"), []byte(settings), 0o600)
}

// npxEntries are written as users write them.
func (b *bench) npxEntries(servers []pinned.Server) (serverSet, error) {
	entries := serverSet{}
	for _, s := range servers {
		spec, err := b.packageSpec(s)
		if err != nil {
			return nil, err
		}
		entries[s.Name] = serverEntry{Command: "npx", Args: append([]string{"-y", spec}, s.Args...), Env: s.Env()}
	}
	return entries, nil
}

// runningServers counts the processes of each real server, by its name.
func runningServers() (map[string]int, error) {
	pids, err := descendants()
	counts := map[string]int{}
	for _, pid := range pids {
		argv := commandLine(pid)
		if at := slices.IndexFunc(pinned.All, func(s pinned.Server) bool {
			return len(argv) > 1 && filepath.Base(argv[0]) == "node" &&
				(strings.Contains(argv[1], unknownPrefix+s.Program) || filepath.Base(argv[1]) == s.Program || strings.Contains(argv[1], "/node_modules/"+s.Package+"/"))
		}); at >= 0 {
			counts[pinned.All[at].Name]++
		}
	}
	return counts, err
}

func toolsOf(servers []pinned.Server) (tools []string) {
	for _, s := range servers {
		tools = append(tools, s.Tool)
	}
	return tools
}

// use calls the server's tool in whichever session lists it, and returns that session.
func use(sessions []*client, s pinned.Server) (*client, error) {
	session, name := find(sessions, s.Tool)
	return session, session.call(name, s.Arguments, s.Answer)
}
