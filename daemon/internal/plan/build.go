package plan

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/internal/known"
)

// A server's other files, such as a database or a log, change all the time and leave its lists as they are.
var settingsExtensions = strings.Fields(".json .jsonc .yaml .yml .toml .ini")

// namedFiles returns the scripts and settings files among a launch's arguments.
func (p *planner) namedFiles(l *Launch) []string {
	var files []string
	for _, arg := range l.Args {
		file := optionValue(arg)
		if !known.IsScript(file) && !slices.Contains(settingsExtensions, filepath.Ext(file)) {
			continue
		}
		if file = Within(l.Dir, file); p.host.Stamp(file) != "" {
			files = append(files, file)
		}
	}
	return files
}

// build hashes the state of the program, of the files that it is given, and of its package.
func (p *planner) build(l *Launch, command known.Command, files []string) string {
	if l.Command == "" {
		return ""
	}
	program := p.onPath(l.Command, l.comparedPath)
	if filepath.Base(l.Command) != l.Command {
		program = p.host.Executable(Within(l.Dir, l.Command))
	}
	// A server that starts by itself soon shows what a change of its settings has done, and need not be waited for.
	files = slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !l.Policy.Lazy && !known.IsScript(file) })
	files = append(files, program, p.localPackage(command, l.Dir))
	if command.Path != "" {
		files = append(files, Within(l.Dir, command.Path))
	}
	var d digest
	if server := command.Server(); l.Policy.Lazy && (server == nil || server.ListsUseFolder) {
		// Many servers read that file by themselves.
		files = append(files, filepath.Join(l.Dir, ".env"))
		for _, dir := range sourceFolders(l.Dir, command) {
			d.add(p.host.SourceStamp(dir))
		}
	}
	for _, file := range files {
		d.add(p.host.Stamp(file))
	}
	if p.host.PackageBuild != nil {
		d.add(p.host.PackageBuild(l))
	}
	return d.sum()
}

// sourceFolders returns where the rest of a server's code lies, if it runs from its sources and not from a package.
func sourceFolders(dir string, command known.Command) []string {
	for _, project := range command.OptionValues("--directory", "--project") {
		dir = Within(dir, project)
	}
	switch module, _, _ := strings.Cut(command.Name, "."); {
	case command.Kind == known.Module && command.Path == "":
		return []string{filepath.Join(dir, module), filepath.Join(dir, "src", module)}
	case command.Kind != known.Script && command.Kind != known.Program:
	case known.IsScript(command.Path):
		return []string{filepath.Dir(Within(dir, command.Path))}
	case command.Launcher == known.UvRun:
		return []string{dir}
	}
	return nil
}

// onPath returns the program of that name in the first absolute folder of a PATH that has one, or "".
func (p *planner) onPath(name, path string) string {
	for _, dir := range filepath.SplitList(path) {
		if !filepath.IsAbs(dir) {
			continue
		}
		if program := p.host.Executable(filepath.Join(dir, name)); program != "" {
			return program
		}
	}
	return ""
}

// localPackage returns the package.json of the copy that a launcher started in dir would prefer to the registry's, or "".
func (p *planner) localPackage(command known.Command, dir string) string {
	if command.Kind != known.NPM || command.Path != "" || command.Name == "" {
		return ""
	}
	for ; ; dir = filepath.Dir(dir) {
		if manifest := filepath.Join(dir, "node_modules", command.Name, "package.json"); p.host.Stamp(manifest) != "" {
			return manifest
		}
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
}

// optionValue returns the value of --option=value, and any other word as it is.
func optionValue(word string) string {
	if _, value, joined := strings.Cut(word, "="); joined && strings.HasPrefix(word, "-") {
		return value
	}
	return word
}

// Within returns where a path leads from a folder.
func Within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
