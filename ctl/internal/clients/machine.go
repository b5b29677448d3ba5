package clients

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"
)

// Machine holds what decides where the clients' files are.
type Machine struct {
	// Home is the home folder, and Dir the current one.
	Home, Dir string
	// Also are projects to look in beside those that clients remember.
	Also []string
	// Root is the top of the folders in which an administrator's settings lie. If it is empty, none are read.
	Root   string
	OS     string
	Getenv func(string) string
}

// Here describes the machine as this process sees it.
func Here() (Machine, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return Machine{}, fmt.Errorf("finding the home folder: %w", err)
	}
	dir, err := os.Getwd()
	if err != nil {
		return Machine{}, fmt.Errorf("finding the current folder: %w", err)
	}
	m := Machine{Home: home, Dir: dir, OS: runtime.GOOS, Getenv: os.Getenv}
	// A scratch home stands apart from the clients that are installed on the machine.
	if account, err := user.Current(); err == nil && filepath.Clean(account.HomeDir) == filepath.Clean(home) {
		m.Root = os.Getenv("SystemDrive") + string(filepath.Separator)
	}
	return m, nil
}

func join(folder, slashed string) string { return filepath.Join(folder, filepath.FromSlash(slashed)) }

// glob returns the paths below folder that match. The folder's own name is no pattern.
func glob(folder string, patterns ...string) (paths []string) {
	if folder == "" {
		return nil
	}
	for _, pattern := range patterns {
		matches, _ := fs.Glob(os.DirFS(folder), pattern)
		for _, match := range matches {
			paths = append(paths, join(folder, match))
		}
	}
	return paths
}

func inHome(names ...string) func(Machine) []string {
	return func(m Machine) (files []string) {
		for _, name := range names {
			files = append(files, join(m.Home, name))
		}
		return files
	}
}

func (m Machine) bySystem(linux, darwin, windows string) string {
	switch m.OS {
	case "darwin":
		return darwin
	case "windows":
		return windows
	}
	return linux
}

func (m Machine) xdgConfig() string {
	return cmp.Or(m.Getenv("XDG_CONFIG_HOME"), join(m.Home, ".config"))
}

func (m Machine) appData() string {
	return m.bySystem(m.xdgConfig(), join(m.Home, "Library/Application Support"), cmp.Or(m.Getenv("APPDATA"), join(m.Home, "AppData/Roaming")))
}

// managed returns the folder of an administrator's settings, or "".
func (m Machine) managed(linux, darwin, windows string) string {
	if m.Root == "" {
		return ""
	}
	return join(m.Root, m.bySystem(linux, darwin, windows))
}

var vscodeBuilds = []string{"Code", "Code - Insiders"}

// extensionFiles returns where an extension keeps a file in each editor that can run it.
func (m Machine) extensionFiles(name string) (files []string) {
	for _, editor := range append(slices.Clip(vscodeBuilds), "VSCodium", "Cursor", "Windsurf") {
		files = append(files, join(m.appData(), editor+"/User/globalStorage/"+name))
	}
	return files
}

func (m Machine) claudeHome() string {
	return cmp.Or(m.Getenv("CLAUDE_CONFIG_DIR"), join(m.Home, ".claude"))
}

func (m Machine) codexHome() string { return cmp.Or(m.Getenv("CODEX_HOME"), join(m.Home, ".codex")) }

func (m Machine) geminiHome() string {
	return join(cmp.Or(m.Getenv("GEMINI_CLI_HOME"), m.Home), ".gemini")
}

func (m Machine) copilotHome() string {
	return cmp.Or(m.Getenv("COPILOT_HOME"), join(m.Home, ".copilot"))
}
