package config

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/mcpmux/mcpmux/internal/redact"
)

// Sources are what an entry's references draw on.
type Sources struct {
	// Dir is the config file's folder, where relative paths start.
	Dir string
	// Home stands for ~ and ${userHome}.
	Home string
	// Root is the project root, which stands for ${workspaceFolder}. It may be empty.
	Root string
	// Variables is the session's environment; see the function of that name.
	Variables map[string]string
	// Secret looks up ${secret:NAME}. If it is nil, there are no secrets.
	Secret func(name string) (string, error)
	// ReadFile reads an envFile or a ${file:PATH}. If it is nil, no files may be read.
	ReadFile func(path string) ([]byte, error)
}

// Expanded is an entry with its references replaced. Env includes the envFile, and Cwd is absolute or empty.
type Expanded struct {
	Entry
	// Secrets are the values that must not be shown.
	Secrets []string
	// Credentials are those of the Secrets that surely are secret, and must not be stored either.
	Credentials []string
	// FromFile holds the variables of the envFile.
	FromFile map[string]string
	// UsesSession says that another session could get another result. It is valid after an error too.
	UsesSession bool
}

// Expand replaces an entry's references and reads its envFile. The error names what is missing, and no value.
// Call it only for entries that the user wrote or approved, since it reads the files and secrets that they name.
func (e *Entry) Expand(from Sources) (Expanded, error) {
	x := expander{Sources: from}
	out := *e
	if e.EnvFile != "" {
		out.EnvFile = x.path(e.EnvFile)
		x.loadEnvFile(out.EnvFile)
	}
	out.Command, out.URL = x.text(e.Command, true), strings.TrimSpace(x.text(e.URL, false))
	if e.Cwd != "" {
		out.Cwd = x.path(e.Cwd)
	}
	// The arguments of these programs are read on another system, which has its own home.
	local := !slices.Contains([]string{"ssh", "wsl"}, Program(out.Command))
	out.Args = slices.Clone(e.Args)
	for i, arg := range e.Args {
		out.Args[i] = x.text(arg, local)
	}
	out.Env = make(map[string]string, len(x.fromFile)+len(e.Env))
	maps.Copy(out.Env, x.fromFile)
	for _, name := range slices.Sorted(maps.Keys(e.Env)) {
		out.Env[CanonicalVariable(name)] = x.text(e.Env[name], true)
	}
	out.Headers = maps.Clone(e.Headers)
	for _, name := range slices.Sorted(maps.Keys(e.Headers)) {
		out.Headers[name] = strings.TrimSpace(x.text(e.Headers[name], false))
	}
	out.OAuth.ClientID, out.OAuth.ClientSecret = x.text(e.OAuth.ClientID, false), x.text(e.OAuth.ClientSecret, false)

	err := x.err()
	if err == nil {
		err = out.checkExpanded()
	}
	if err != nil {
		return Expanded{UsesSession: x.usesSession}, err
	}
	return Expanded{
		Entry: out, Secrets: append(x.secrets, out.Secrets()...), Credentials: append(x.credentials, out.credentials()...),
		FromFile: x.fromFile, UsesSession: x.usesSession,
	}, nil
}

// ReadEnvFile returns the entry's envFile and its variables, which are none if it cannot be read. It follows no other reference.
func (e *Entry) ReadEnvFile(from Sources) (path string, variables map[string]string) {
	x := expander{Sources: from}
	path = x.path(e.EnvFile)
	x.loadEnvFile(path)
	return path, x.fromFile
}

// Program returns the name of a command without its folder and its Windows extension.
func Program(command string) string {
	return strings.TrimSuffix(filepath.Base(command), ".exe")
}

func (e *Entry) checkExpanded() error {
	if e.Type == Stdio {
		if e.Command == "" {
			return errors.New(`"command" is empty once its variables are expanded`)
		}
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(e.Headers)) {
		if !httpguts.ValidHeaderFieldValue(e.Headers[name]) {
			return fmt.Errorf("the header %s holds a line break or another control character", name)
		}
	}
	_, err := parseWebURL("url", e.URL)
	return err
}

// Expand replaces the block's references. An absent apiKey becomes the session's API_KEY.
func (t *TenantContext) Expand(from Sources) (TenantContext, error) {
	x := expander{Sources: from}
	out := *t
	out.Path, out.BaseURL, out.APIKey = x.text(t.Path, false), x.text(t.BaseURL, false), x.text(t.APIKey, false)
	if t.APIKey == "" {
		out.APIKey = from.Variables["API_KEY"]
	}
	if err := x.err(); err != nil {
		return TenantContext{}, err
	}
	if t.BaseURL != "" && out.BaseURL == "" {
		// The key is not meant for the default host.
		return TenantContext{}, errors.New(`"baseUrl" is empty once its variables are expanded`)
	}
	return out, out.check(func(string) bool { return true })
}

// An expander goes on after a fault, so that one message names all that is missing.
type expander struct {
	Sources
	fromFile    map[string]string
	secrets     []string
	credentials []string
	faults      []string
	usesSession bool
}

func (x *expander) fault(format string, args ...any) {
	x.faults = append(x.faults, fmt.Sprintf(format, args...))
}

func (x *expander) err() error {
	if len(x.faults) == 0 {
		return nil
	}
	slices.Sort(x.faults)
	return errors.New(strings.Join(slices.Compact(x.faults), "; "))
}

// text expands a template. With tilde, a ~ at its start is the home folder.
func (x *expander) text(template string, tilde bool) string {
	var home string
	if tilde && (template == "~" || strings.HasPrefix(template, "~/") || strings.HasPrefix(template, "~"+string(os.PathSeparator))) {
		home, template = x.home(), template[1:]
	}
	value, err := substitute(template, func(ref reference, written string) (string, error) {
		switch ref.kind {
		case "env":
			return x.variable(ref, tilde && home == "" && strings.HasPrefix(template, written)), nil
		case "secret":
			return x.keepCredential(x.secret(ref.name)), nil
		case "file":
			return x.keepCredential(strings.TrimRight(x.read("the file", x.path(ref.name)), "\r\n")), nil
		}
		return written, nil
	})
	if err != nil {
		x.fault("%v", err)
	}
	return home + value
}

func (x *expander) home() string {
	if x.Home == "" {
		x.fault("the home folder is not known; set HOME")
	}
	return x.Home
}

// path returns "" if the template could not be expanded.
func (x *expander) path(template string) string {
	earlier := len(x.faults)
	path := x.text(template, true)
	switch {
	case len(x.faults) > earlier:
		return ""
	case path == "":
		x.fault("a path is empty once its variables are expanded")
		return ""
	case filepath.IsAbs(path):
		return filepath.Clean(path)
	}
	return filepath.Join(x.Dir, path)
}

func (x *expander) variable(ref reference, tilde bool) string {
	switch ref.name {
	case "userHome":
		return x.home()
	case "workspaceFolder":
		x.usesSession = true
		if x.Root == "" {
			x.fault("${workspaceFolder} needs a project")
		}
		return x.Root
	}
	value, set := x.fromFile[CanonicalVariable(ref.name)]
	if !set {
		x.usesSession = true
		value, set = x.Variables[CanonicalVariable(ref.name)]
	}
	switch {
	case value == "" && ref.hasFallback:
		return x.text(ref.fallback, tilde)
	case !set:
		x.fault("the variable %s is not set; set it where the client starts, or write ${%[1]s:-default}", ref.name)
	case redact.IsCredentialName(ref.name):
		x.keepCredential(value)
	case !isPublicVariable(ref.name):
		x.keep(value)
	}
	return value
}

func (x *expander) keep(secret string) string {
	x.secrets = append(append(x.secrets, secret), redact.InValue(secret)...)
	return secret
}

func (x *expander) keepCredential(secret string) string {
	x.credentials = append(append(x.credentials, secret), redact.InValue(secret)...)
	return x.keep(secret)
}

func (x *expander) secret(name string) string {
	if x.Secret == nil {
		x.fault("the secret %q cannot be read, as there is no secret store", name)
		return ""
	}
	value, err := x.Secret(name)
	if err != nil {
		x.fault("the secret %q cannot be read (%v); run `mcpctl secret set %s`", name, err, ShellWord(name))
	}
	return value
}

// read returns a file's text. An empty path has been reported already.
func (x *expander) read(what, path string) string {
	if path == "" {
		return ""
	}
	content, err := []byte(nil), errors.New("this gateway reads no files")
	if x.ReadFile != nil {
		content, err = x.ReadFile(path)
	}
	if err == nil {
		content, err = decode(content)
	}
	if err == nil && firstNonText(content) >= 0 {
		err = errors.New("not UTF-8 text")
	}
	if err != nil {
		x.fault("%s %s cannot be read: %v", what, path, withoutPath(err))
		return ""
	}
	return string(content)
}
