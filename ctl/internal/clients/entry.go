package clients

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/redact"
)

// Entry is one server of a client.
type Entry struct {
	*Scope
	Name string
	Raw  jsontext.Value
	// Spec is the entry in mcpmux's terms, but for its mode. Its InheritEnv says what the client passed on.
	Spec configfile.Spec
	// Needs is what the shim's entry must provide for it.
	Needs Needs
	// Obstacle says why it cannot move faithfully, if so.
	Obstacle string
	// NameBound says which of the client's rules would stop applying if it lost its name.
	NameBound string
	// MayLogIn marks a remote server with no credentials in the entry: the client may hold a login for it.
	MayLogIn bool
}

// remarks change nothing about a server. Approvals in advance are among them, as losing one is safe.
var remarks = strings.Fields("name description title icon autoApprove alwaysAllow comment note notes")

const geminiTimeoutMs = 600_000

// Entries returns the servers of a scope, without the entries that start the shim.
func (m Machine) Entries(scope *Scope, scopes []*Scope) []*Entry {
	shims := scope.Shims()
	var entries []*Entry
	for _, member := range scope.members() {
		if !slices.ContainsFunc(shims, func(s Shim) bool { return s.Name == member.Name }) {
			entries = append(entries, m.Entry(scope, scopes, member.Name))
		}
	}
	return entries
}

// Entry reads one entry, with what the client's other settings say about it.
func (m Machine) Entry(scope *Scope, scopes []*Scope, name string) *Entry {
	e := &Entry{Scope: scope, Name: name, Raw: scope.Doc.Get(scope.At(name)...)}
	err := e.read()
	if err = cmp.Or(m.applySettings(e, scopes), err, configfile.ValidName(name)); err == nil {
		_, err = e.Spec.Check(name)
	}
	if err != nil {
		e.Obstacle = err.Error()
	}
	return e
}

// An entryReader fills an entry's Spec from its members.
type entryReader struct {
	translator
	entry *Entry
	// key and value are the member being read.
	key   string
	value jsontext.Value
}

func (e *Entry) read() error {
	if e.Raw.Kind() != '{' {
		return errors.New("it is not an object")
	}
	r := entryReader{translator: translator{scope: e.Scope}, entry: e}
	e.Spec.InheritEnv = &config.Inherit{All: e.Client.Passing == PassesAll || e.Client.Passing == PassesNoSecrets}
	for _, member := range edit.Members(e.Raw) {
		if r.key, r.value = member.Name, member.Value; r.value.Kind() == 'n' {
			continue
		}
		known := r.readCommon() || e.Client == Codex && r.readCodex() || slices.Contains(e.Client.ownKeys, r.key)
		if !known && !slices.Contains(remarks, r.key) && strings.IndexAny(r.key, "_/#$") != 0 {
			r.fail("mcpmux has nothing like its %q", r.key)
		}
	}
	r.settleTimeouts()
	r.settlePaths()
	if e.Spec.URL != "" {
		r.settleRemote()
	}
	e.Needs.Variables = r.used
	return r.err
}

func (r *entryReader) fail(format string, args ...any) {
	r.err = cmp.Or(r.err, fmt.Errorf(format, args...))
}

func (r *entryReader) readCommon() bool {
	spec := &r.entry.Spec
	switch r.key {
	case "type", "transport", "transportType":
		switch kind := decode[string](r); strings.ToLower(strings.ReplaceAll(kind, "-", "")) {
		case "stdio", "http", "streamablehttp", "streamable_http":
		case "sse":
			spec.Type = config.SSE
		default:
			r.fail("mcpmux has no transport %q", kind)
		}
	case "command":
		spec.Command = r.text(decode[string](r))
	case "args":
		for _, arg := range decode[[]scalar](r) {
			spec.Args = append(spec.Args, r.text(string(arg)))
		}
	case "env":
		spec.Env = r.table(spec.Env, r.text)
	case "envFile":
		spec.EnvFile = r.text(decode[string](r))
	case "cwd":
		spec.Cwd = r.text(decode[string](r))
	case "url", "serverUrl", "httpUrl":
		if spec.URL != "" {
			r.fail("it has two URLs")
		}
		spec.URL = r.text(decode[string](r))
		// Gemini's "url" used to mean SSE, and now tries both, as mcpmux does.
		if r.scope.Client == Gemini && r.key == "url" && strings.HasSuffix(spec.URL, "/sse") && edit.Lookup(r.entry.Raw, "type") == nil {
			spec.Type = config.SSE
		}
	case "headers", "http_headers":
		spec.Headers = r.table(spec.Headers, r.text)
	case "oauth", "auth":
		r.readOAuth()
	case "disabled":
		spec.Disabled = decode[bool](r) || spec.Disabled
	case "enabled":
		spec.Disabled = !decode[bool](r) || spec.Disabled
	case "includeTools", "enabled_tools":
		spec.IncludeTools = []string{}
		for _, tool := range decode[[]string](r) {
			// Gemini lets a name be followed by its arguments.
			name, _, _ := strings.Cut(tool, "(")
			spec.IncludeTools = append(spec.IncludeTools, name)
		}
	case "excludeTools", "disabledTools", "disabled_tools":
		spec.ExcludeTools = append(spec.ExcludeTools, decode[[]string](r)...)
	case "timeout":
		// The other clients ignore it, and it is often pasted from one that counts in seconds.
		if r.scope.Client == ClaudeCode || r.scope.Client == Gemini {
			r.entry.Needs.CallMs = r.duration(1)
		}
	default:
		return false
	}
	return true
}

func (r *entryReader) readOAuth() {
	oauth, outer := &r.entry.Spec.OAuth, r.key
	r.entry.MayLogIn = true
	if r.value.Kind() != '{' {
		r.fail("mcpmux has nothing like its %q", outer)
	}
	for _, member := range edit.Members(r.value) {
		r.key, r.value = outer+"."+member.Name, member.Value
		switch strings.ToLower(strings.ReplaceAll(member.Name, "_", "")) {
		case "clientid":
			oauth.ClientID = r.text(decode[string](r))
		case "clientsecret":
			oauth.ClientSecret = r.text(decode[string](r))
		case "callbackport":
			oauth.CallbackPort = decode[int](r)
		case "scopes":
			if r.value.Kind() == '"' {
				oauth.Scopes = strings.Fields(decode[string](r))
			} else {
				oauth.Scopes = decode[[]string](r)
			}
		case "enabled":
		default:
			r.fail("mcpmux has nothing like its %q", r.key)
		}
	}
}

// settleTimeouts sets no limit on a call where the entry has none, since the client's own still applies to the shim.
func (r *entryReader) settleTimeouts() {
	spec, needs := &r.entry.Spec, r.entry.Needs
	spec.RequestTimeoutMs = new(0)
	if needs.CallMs > 0 {
		*spec.RequestTimeoutMs = max(needs.CallMs, config.DefaultRequestTimeoutMs)
	}
	start := needs.StartMs
	if r.scope.Client == Gemini {
		start = cmp.Or(needs.CallMs, geminiTimeoutMs)
	}
	if start > config.DefaultStartTimeoutMs {
		spec.StartTimeoutMs = start
	}
}

// settlePaths allows for mcpmux taking a relative path from the config file's folder.
func (r *entryReader) settlePaths() {
	spec := &r.entry.Spec
	if spec.Cwd == "${workspaceFolder}" || filepath.Clean(spec.Cwd) == "." && spec.Cwd != "" {
		// That is the default of the modes that such a server gets.
		spec.Cwd, r.entry.Needs.ProjectFolder = "", true
	}
	for _, path := range []string{spec.Cwd, spec.EnvFile} {
		if r.scope.Project == "" && path != "" && !filepath.IsAbs(path) && strings.IndexAny(path, "~$") != 0 {
			r.fail("it has a relative path, which starts wherever %s does", r.scope.Client.Name)
		}
	}
}

func (r *entryReader) settleRemote() {
	spec := &r.entry.Spec
	spec.InheritEnv = nil
	credentials := redact.HasCredential(spec.URL)
	for name := range spec.Headers {
		credentials = credentials || redact.IsCredentialName(name)
	}
	if address, err := url.Parse(spec.URL); err == nil && (address.Hostname() == "localhost" || net.ParseIP(address.Hostname()).IsLoopback()) {
		credentials = true
	}
	r.entry.MayLogIn = r.entry.MayLogIn || spec.OAuth.Scopes != nil || !credentials
}

func (r *entryReader) table(into map[string]string, translate func(string) string) map[string]string {
	for name, value := range decode[map[string]*scalar](r) {
		if into == nil {
			into = map[string]string{}
		}
		if value == nil {
			r.fail("mcpmux cannot unset a variable, as its %q does", r.key)
		} else {
			into[name] = translate(string(*value))
		}
	}
	return into
}

func (r *entryReader) duration(unitMs float64) int {
	value, err := strconv.ParseFloat(string(decode[scalar](r)), 64)
	if err != nil || !(value >= 0) {
		r.fail("its %q is not a duration", r.key)
		return 0
	}
	return int(min(math.Ceil(value*unitMs), math.MaxInt32))
}

func decode[T any](r *entryReader) (value T) {
	if json.Unmarshal(r.value, &value, jsontext.AllowDuplicateNames(true)) != nil {
		r.fail("its %q has a form that mcpmux does not know", r.key)
	}
	return value
}

// A scalar is a string, or a number or boolean as it is spelt.
type scalar string

// UnmarshalJSON takes any of the three.
func (s *scalar) UnmarshalJSON(value []byte) error {
	if kind := jsontext.Value(value).Kind(); kind == '0' || kind == 't' || kind == 'f' {
		*s = scalar(value)
		return nil
	}
	return json.Unmarshal(value, (*string)(s))
}
