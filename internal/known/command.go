package known

import (
	"path"
	"regexp"
	"slices"
	"strings"
)

// Kind says what a Command's Name is the name of.
type Kind string

// The kinds.
const (
	Program Kind = "program"
	Script  Kind = "script"
	NPM     Kind = "npm"
	PyPI    Kind = "pypi"
	Module  Kind = "module"
	Image   Kind = "image"
)

// Command is a command line taken apart. Parsing looks at no file, and takes both / and \ as separators.
type Command struct {
	// Outer is the program that only starts the rest, such as cmd, sh or env. It is empty if there is none.
	Outer string
	// InScript says that the rest stands inside one argument of Outer, so that no argument can be appended.
	InScript bool
	// Launcher is empty for a program that is run directly.
	Launcher Launcher
	// Options are the launcher's own, with their values, as written.
	Options []string
	// Guessed says that Options has one that is not known here, whose value Name may be.
	Guessed bool

	Kind Kind
	// Name is the package, image, module, or the file name of the program or script. It is empty for inline code.
	Name string
	// Version is the version, range, tag or digest as written, without the @, == or : before it. It may be empty.
	Version string
	// Bin is the program that is named beside a package, as in `uvx --from PACKAGE BIN`.
	Bin string
	// Path is the program or script as written. It is empty if a launcher finds it.
	Path string
	// Args are the server's own arguments.
	Args []string

	// outerWords are all that Outer is given, among which it may set variables.
	outerWords []string
}

var (
	windowsExtension = regexp.MustCompile(`(?i)\.(?:exe|cmd|bat|ps1)$`)
	pythonVersion    = regexp.MustCompile(`^(?:python[\d.]*w?|py)$`)
	insidePackage    = regexp.MustCompile(`^(?:.*/)?node_modules/((?:@[^/]+/)?[^/.][^/]*)(?:/|$)`)
	insideModule     = regexp.MustCompile(`/(?:site|dist)-packages/(\w+)(?:/|\.py$)`)
	requirement      = regexp.MustCompile(`^([A-Za-z0-9][\w.-]*)(?:\[[^\]]*\])?\s*(?:(?:@|==)\s*(.*)|([<>~!].*))?$`)
	pythonSeparators = regexp.MustCompile(`[-_.]+`)
	// A plainScript is one command whose words need no shell to be understood.
	plainScript = regexp.MustCompile("^[^;&|<>()`'\"\n]*$")
)

// Parse takes a command line apart. What it does not understand is a Program with arguments.
func Parse(command string, args []string) Command {
	program := programName(command)
	if words, inScript := innerCommand(program, args); len(words) > 0 {
		c := Parse(words[0], words[1:])
		c.Outer, c.InScript = program, c.InScript || inScript
		c.outerWords = append(c.outerWords, strings.Fields(strings.Join(args, " "))...)
		return c
	}
	if pythonVersion.MatchString(program) {
		program = "python"
	}
	if program == "uv" && len(args) > 2 && (args[0] == "--directory" || args[0] == "--project") && args[2] == "run" {
		args = slices.Concat(args[2:3], args[:2], args[3:])
	}
	for _, l := range launchers {
		for _, spelling := range l.spellings {
			words := strings.Fields(spelling)
			if rest := len(words) - 1; words[0] == program && len(args) >= rest && slices.Equal(words[1:], args[:rest]) {
				return l.parse(args[rest:])
			}
		}
	}
	c := Command{Args: args}
	c.setFile(Program, command)
	return c
}

var scriptExtensions = strings.Fields(".js .mjs .cjs .ts .mts .py .rb .php .pl .sh .ps1 .jar .dll .go")

// IsScript reports whether a file's name is that of code which another program runs.
func IsScript(file string) bool { return slices.Contains(scriptExtensions, path.Ext(file)) }

func slashed(file string) string { return strings.ReplaceAll(file, `\`, "/") }

func programName(file string) string {
	if file == "" {
		return ""
	}
	return windowsExtension.ReplaceAllString(path.Base(slashed(file)), "")
}

// innerCommand returns the command that a shell or env is asked to run, if that is all it is asked.
func innerCommand(program string, args []string) (words []string, inScript bool) {
	switch strings.ToLower(program) {
	case "cmd":
		at := slices.IndexFunc(args, func(arg string) bool { return strings.EqualFold(arg, "/c") || strings.EqualFold(arg, "/k") })
		if at < 0 {
			return nil, false
		}
		if words = args[at+1:]; len(words) == 1 {
			return scriptWords(words[0]), true
		}
		if slices.ContainsFunc(words, func(word string) bool { return word == "&&" || word == "&" || word == "|" || word == "||" }) {
			return nil, false
		}
		return words, false
	case "sh", "bash", "zsh", "dash":
		if n := len(args); n >= 2 && strings.HasPrefix(args[0], "-") && strings.HasPrefix(args[n-2], "-") && strings.HasSuffix(args[n-2], "c") {
			return afterAssignments(scriptWords(strings.TrimPrefix(args[n-1], "exec "))), true
		}
	case "env":
		return afterAssignments(args), false
	}
	return nil, false
}

func scriptWords(script string) []string {
	if !plainScript.MatchString(script) || strings.Contains(script, `\ `) {
		return nil
	}
	return strings.Fields(script)
}

func afterAssignments(words []string) []string {
	at := slices.IndexFunc(words, func(word string) bool { return !strings.Contains(word, "=") })
	if at < 0 || strings.HasPrefix(words[at], "-") {
		return nil
	}
	return words[at:]
}

// setFile names a program or script, or the installed package that it lies in.
func (c *Command) setFile(kind Kind, file string) {
	c.Kind, c.Name, c.Path = kind, programName(file), file
	file = slashed(file)
	if m := insidePackage.FindStringSubmatch(file); m != nil && !strings.Contains(file, "/.bin/") {
		c.Kind, c.Name = NPM, m[1]
	} else if m := insideModule.FindStringSubmatch(file); m != nil {
		c.Kind, c.Name = Module, m[1]
	}
}

// setName takes the version off a package or image.
func (c *Command) setName(kind Kind, spec string) {
	c.Kind, c.Name = kind, spec
	switch kind {
	case Program, Script:
		c.setFile(kind, spec)
	case NPM:
		if at := strings.LastIndexByte(spec, '@'); at > 0 && !strings.Contains(spec[:at], ":") && !isAbsolute(spec) && spec[0] != '.' {
			c.Name, c.Version = spec[:at], spec[at+1:]
		}
	case PyPI:
		if m := requirement.FindStringSubmatch(spec); m != nil {
			c.Name, c.Version = strings.ToLower(m[1]), m[2]+m[3]
		} else if at := strings.LastIndexByte(spec, '@'); at > strings.LastIndexByte(spec, '/') {
			c.Name, c.Version = spec[:at], spec[at+1:]
		}
	case Image:
		c.Name, c.Version, _ = strings.Cut(spec, "@")
		if at := strings.LastIndexByte(c.Name, ':'); at > strings.LastIndexByte(c.Name, '/') {
			c.Name, c.Version = spec[:at], spec[at+1:]
		}
	}
}

// Summary returns the program and the package, as in "npx @playwright/mcp". It has no argument, so it holds no secret.
func (c Command) Summary() string {
	return strings.TrimSpace(string(c.Launcher) + " " + c.publicName())
}

// publicName leaves out what may be a secret: the value of an option, and the user and query of a URL.
func (c Command) publicName() string {
	if c.Guessed && c.Server() == nil {
		return ""
	}
	name := c.Name
	if strings.Contains(name, "://") {
		name, _, _ = strings.Cut(name, "?")
		name, _, _ = strings.Cut(name, "#")
		name = name[strings.LastIndexAny(name, "/@")+1:]
	}
	if c.Kind == Program {
		// A whole command line may stand where the program belongs.
		file, _, _ := strings.Cut(c.Path, " -")
		if first, _, _ := strings.Cut(file, " "); !strings.ContainsAny(first, `/\`) || strings.ContainsAny(file, "=:") && !isAbsolute(file) {
			file = first
		}
		file, _, _ = strings.Cut(file, "=")
		name, _, _ = strings.Cut(programName(file), " ")
	}
	return name
}

var (
	genericWords = strings.Fields(`mcp server servers modelcontextprotocol index main cli dist build src bin app js mjs cjs ts py sh git`)
	nameWord     = regexp.MustCompile(`[a-z0-9]+`)
)

// DefaultName returns a name for a server that was given none: "memory" for @modelcontextprotocol/server-memory.
// It has lower-case letters, digits and single hyphens, and at most 32 of them.
func (c Command) DefaultName() string {
	if server := c.Server(); server != nil {
		return server.Name
	}
	name := c.publicName()
	if c.Kind == Script && name != "" {
		name = slashed(c.Path)
	}
	for _, part := range slices.Backward(strings.Split(string(c.Launcher)+"/"+name, "/")) {
		words := slices.DeleteFunc(nameWord.FindAllString(strings.ToLower(part), -1), func(word string) bool {
			return slices.Contains(genericWords, word)
		})
		if joined := strings.Join(words, "-"); joined != "" {
			return strings.TrimRight(joined[:min(len(joined), 32)], "-")
		}
	}
	return "server"
}
