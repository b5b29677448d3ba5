package clients

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpmux/mcpmux/ctl/internal/edit"
)

// Entry is one server of a client. Its strings are as written, with the client's own variables in them.
type Entry struct {
	*Scope
	Name string
	Raw  jsontext.Value
	// Command is empty unless the client starts a process for the entry.
	Command string
	Args    []string
	Env     map[string]string
	Cwd     string
	URL     string
	// Disabled says that the entry itself switches the server off.
	Disabled bool
	// Obstacle says why no program can be put before its command, if so.
	Obstacle string

	shape shape
	// rawArgs are Args with their spelling, which for a number is no string.
	rawArgs []jsontext.Value
}

// fields are the members of an object.
type fields map[string]jsontext.Value

func fieldsOf(object jsontext.Value) fields {
	f := fields{}
	for _, member := range edit.Members(object) {
		if member.Value.Kind() != 'n' {
			f[member.Name] = member.Value
		}
	}
	return f
}

// text returns a string's content, and anything else as it is spelt.
func text(value jsontext.Value) string {
	if value.Kind() != '"' {
		return string(value)
	}
	unquoted, _ := jsontext.AppendUnquote(nil, value)
	return string(unquoted)
}

func (f fields) text(name string) string { return text(f[name]) }

func (s *Scope) read(name string, raw jsontext.Value) *Entry {
	outer := fieldsOf(raw)
	e := &Entry{Scope: s, Name: name, Raw: raw, Disabled: outer.text("disabled") == "true" || outer.text("enabled") == "false"}
	f := outer
	for _, e.shape = range s.Client.entryShapes() {
		if f = outer; e.shape.inside != "" {
			f = fieldsOf(outer[e.shape.inside])
		}
		if f[e.shape.program].Kind() == '"' {
			break
		}
	}
	e.URL = cmp.Or(outer.text("url"), outer.text("httpUrl"), outer.text("serverUrl"), outer.text("uri"), f.text("url"))
	kind := strings.ToLower(cmp.Or(outer.text("type"), f.text("type")))
	switch {
	case raw.Kind() != '{':
		e.Obstacle = "it is not an object"
	case kind != "stdio" && kind != "local" && e.URL != "":
		e.Obstacle = "it is remote, and costs no process"
	case kind != "stdio" && kind != "local" && kind != "":
		e.Obstacle = "its type is not stdio"
	default:
		e.Obstacle = cmp.Or(e.readCommand(f), runsElsewhere(outer))
	}
	return e
}

// isServer is false for what else a client keeps in its list: built-in tools, settings and remarks.
func (e *Entry) isServer() bool {
	kind := text(edit.Lookup(e.Raw, "type"))
	switch {
	case e.Command != "" || e.URL != "":
		return true
	case e.Client == OpenCode || len(e.Path) == 0:
		return kind == "local"
	}
	return !slices.Contains([]string{"builtin", "platform", "frontend"}, kind) && strings.IndexAny(e.Name, "_/#$") != 0
}

func (e *Entry) readCommand(f fields) (obstacle string) {
	program, args := f[e.shape.program], edit.Elements(f[e.shape.args])
	if e.shape.args == "" {
		if program, args = nil, edit.Elements(program); len(args) > 0 {
			program, args = args[0], args[1:]
		}
	}
	if program.Kind() != '"' || strings.TrimSpace(text(program)) == "" {
		return "it has no command"
	}
	e.Command, e.Cwd, e.Env = text(program), f.text("cwd"), map[string]string{}
	for name, value := range fieldsOf(f[e.shape.env]) {
		e.Env[name] = text(value)
	}
	if written := f[e.shape.args]; written != nil && written.Kind() != '[' {
		obstacle = "its arguments are not a list"
	}
	if _, err := os.Stat(e.Command); e.Client.splitsCommand && err != nil {
		words, plain := splitCommand(e.Command)
		if !plain {
			obstacle = "its command is one that only a shell can read"
		} else if mayBeOnePath(e.Command, words) {
			obstacle = `its command may be a path with a space or a command line; quote the path, or put the arguments in "args"`
		}
		e.Command = words[0]
		for _, word := range words[1:] {
			e.rawArgs = append(e.rawArgs, edit.Marshal(word))
		}
	}
	e.rawArgs = append(e.rawArgs, args...)
	for _, arg := range e.rawArgs {
		e.Args = append(e.Args, text(arg))
	}
	return obstacle
}

var (
	commandWord = regexp.MustCompile(`(?:"[^"]*"|'[^']*'|\$\{[^}]*\}|[^\s\pZ])+`)
	quotedPart  = regexp.MustCompile(`"([^"]*)"|'([^']*)'`)
	literalPart = regexp.MustCompile(`"[^"$` + "`" + `]*"|'[^']*'|\$\{[^}]*\}`)
	shellSyntax = regexp.MustCompile(`^\s*\w+=|(?:^|\s)~|\\\s|[$|&;<>()*'` + "`" + `]`)
)

// splitCommand takes a command line apart at spaces outside quotes. A backslash is part of a
// path on Windows, and escapes nothing. The line is plain if a shell would do no more than that.
func splitCommand(line string) (words []string, plain bool) {
	for _, word := range commandWord.FindAllString(line, -1) {
		words = append(words, quotedPart.ReplaceAllString(word, "$1$2"))
	}
	return words, !shellSyntax.MatchString(literalPart.ReplaceAllString(line, "x"))
}

// mayBeOnePath reports whether a line starts with an unquoted path to no program, which the next word may continue.
func mayBeOnePath(line string, words []string) bool {
	info, err := os.Stat(words[0])
	return len(words) > 1 && strings.HasPrefix(line, words[0]) && strings.ContainsAny(words[0], `/\`) &&
		!strings.HasPrefix(words[1], "-") && (err != nil || info.IsDir())
}

// runsElsewhere says why the daemon, which is not confined and runs on this machine, must not start an entry.
func runsElsewhere(f fields) string {
	environment := cmp.Or(f.text("experimental_environment"), f.text("environment_id"), "local")
	switch {
	case f.text("sandboxEnabled") == "true":
		return "its client runs it in a sandbox, which the daemon is not in"
	case f.text("remote") == "true" || environment != "local":
		return "its client may run it on another machine"
	}
	return ""
}

// within applies change to the object that holds the entry's command line.
func (e *Entry) within(change func(jsontext.Value) jsontext.Value) jsontext.Value {
	if e.shape.inside == "" {
		return change(e.Raw)
	}
	return edit.With(e.Raw, e.shape.inside, change(edit.Lookup(e.Raw, e.shape.inside)))
}

// withCommand returns the entry with another command line, and all else as it is.
func (e *Entry) withCommand(program string, args []jsontext.Value) *Entry {
	return e.read(e.Name, e.within(func(object jsontext.Value) jsontext.Value {
		if e.shape.args == "" {
			return edit.With(object, e.shape.program, edit.Marshal(slices.Insert(slices.Clip(args), 0, edit.Marshal(program))))
		}
		if object = edit.With(object, e.shape.program, edit.Marshal(program)); len(args) == 0 && edit.Lookup(object, e.shape.args) == nil {
			return object
		}
		return edit.With(object, e.shape.args, edit.Marshal(args))
	}))
}

func (e *Entry) withVariable(name, value string) jsontext.Value {
	return e.within(func(object jsontext.Value) jsontext.Value {
		return edit.With(object, e.shape.env, edit.With(edit.Lookup(object, e.shape.env), name, edit.Marshal(value)))
	})
}

// passes reports whether the entry makes sure that the server gets a variable of the client's.
func (e *Entry) passes(variable string) bool {
	_, set := e.Env[variable]
	return set || slices.ContainsFunc(edit.Elements(edit.Lookup(e.Raw, "env_vars")), func(listed jsontext.Value) bool { return text(listed) == variable })
}

// Withheld returns the variables that the client may not pass to the entry's process.
func (e *Entry) Withheld(variables []string) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(variables))), func(name string) bool {
		return !e.Client.WithholdsVariables || name == "HOME" || name == "PATH" || e.passes(name)
	})
}

// Incomplete reports whether the entry has a command or arguments, and leaves the other to an entry of its name in another file.
func (e *Entry) Incomplete() bool {
	return e.Client.mergesKeys && (edit.Lookup(e.Raw, "command") == nil) != (edit.Lookup(e.Raw, "args") == nil)
}
