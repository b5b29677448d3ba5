package plan

import (
	"path/filepath"
	"regexp"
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

// stamp notes the state of the program, of the files that it is given, and of its package.
func (p *planner) stamp(l *Launch, decision known.Decision, named []string) {
	if l.Command == "" {
		return
	}
	command := decision.Command
	program := p.onPath(l.Command, l.comparedPath)
	if filepath.Base(l.Command) != l.Command {
		program = p.host.Executable(Within(l.Dir, l.Command))
	}
	code := append(slices.DeleteFunc(slices.Clone(named), func(file string) bool { return !known.IsScript(file) }), program, p.localPackage(command, l.Dir))
	if command.Path != "" {
		code = append(code, Within(l.Dir, command.Path))
	}
	// Many servers read that file by themselves.
	env := []string{filepath.Join(l.Dir, ".env")}
	for n, arg := range l.Args {
		if file := optionValue(arg); envFileOption.MatchString(nameOf(arg)) && file != arg || n > 0 && envFileOption.MatchString(l.Args[n-1]) {
			env = append(env, Within(l.Dir, file))
		}
	}
	live := p.live
	l.stamp = func() Stamps { return stampsOf(live, l, code, env) }
	l.Stamps = stampsOf(p.host, l, code, env)

	d := digest(l.Stamps.Code)
	if decision.Server == nil || decision.Server.ListsUseFolder {
		d.add(l.Stamps.Env)
	}
	// A server that starts by itself soon shows what a change of its settings has done, and need not be waited for.
	if l.Policy.Lazy {
		d.add(stampAll(p.host, named))
	}
	l.Build = d.sum()
}

var envFileOption = regexp.MustCompile(`^--(?:env-?file(?:-if-exists)?|env|dotenv)$`)

func stampsOf(host Host, l *Launch, code, env []string) Stamps {
	stamps := Stamps{Code: stampAll(host, code), Env: stampAll(host, env)}
	if host.PackageBuild != nil {
		stamps.Code += host.PackageBuild(l)
	}
	return stamps
}

func stampAll(host Host, files []string) string {
	var d digest
	for _, file := range files {
		d.add(host.Stamp(file))
	}
	return d.sum()
}

// Restamp returns the stamps as they are now. It reads files, so no loop may call it.
func (l *Launch) Restamp() Stamps {
	if l.stamp == nil {
		return l.Stamps
	}
	return l.stamp()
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
