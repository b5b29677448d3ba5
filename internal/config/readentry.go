package config

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
	"golang.org/x/net/http/httpguts"
)

var entryKeys = keys[Entry]{
	own: map[string]func(field, *Entry){
		"name":       readName,
		"type":       func(f field, e *Entry) { e.Type = readTransport(f) },
		"command":    func(f field, e *Entry) { e.Command = strings.TrimSpace(f.path()) },
		"args":       func(f field, e *Entry) { e.Args = f.list(f.checkTemplate) },
		"env":        func(f field, e *Entry) { e.Env = f.table(validVariable, CanonicalVariable) },
		"envFile":    func(f field, e *Entry) { e.EnvFile = f.path() },
		"cwd":        func(f field, e *Entry) { e.Cwd = f.path() },
		"inheritEnv": func(f field, e *Entry) { e.InheritEnv = readInherit(f) },
		"keepNpx":    func(f field, e *Entry) { e.KeepNpx = f.boolean() },

		"url":     func(f field, e *Entry) { e.URL = readURL(f) },
		"headers": func(f field, e *Entry) { e.Headers = f.table(httpguts.ValidHeaderFieldName, strings.ToLower) },
		"oauth":   readOAuth,

		"mode":             readMode,
		"lazy":             func(f field, e *Entry) { e.Lazy, e.Written.Lazy = f.boolean(), true },
		"disabled":         func(f field, e *Entry) { e.Disabled = f.boolean() || e.Disabled },
		"enabled":          readEnabled,
		"idleStopMs":       func(f field, e *Entry) { e.Written.IdleStop = f.milliseconds(&e.IdleStopMs) },
		"maxRestarts":      func(f field, e *Entry) { f.number(&e.MaxRestarts, 0, 1_000_000_000) },
		"restartBackoffMs": func(f field, e *Entry) { f.milliseconds(&e.RestartBackoffMs) },
		"startTimeoutMs":   func(f field, e *Entry) { e.Written.StartTimeout = f.number(&e.StartTimeoutMs, 1, LongestMs) },
		"requestTimeoutMs": func(f field, e *Entry) { e.Written.RequestTimeout = f.milliseconds(&e.RequestTimeoutMs) },
		"maxRequestBytes":  func(f field, e *Entry) { e.Written.MaxRequestBytes = f.number(&e.MaxRequestBytes, 1, MostRequestBytes) },
		"minReleaseAgeMs":  func(f field, e *Entry) { e.Written.MinReleaseAge = f.milliseconds(&e.MinReleaseAgeMs) },
		"maxMemoryMb":      func(f field, e *Entry) { f.number(&e.MaxMemoryMb, 0, 1<<30) },
		"watch":            readWatch,
		"recordCalls":      func(f field, e *Entry) { e.RecordCalls = f.boolean() },
		"sandbox":          readSandbox,
		"shareBrowser":     func(f field, e *Entry) { e.ShareBrowser = f.boolean() },

		"includeTools":  func(f field, e *Entry) { e.IncludeTools = f.list(nil) },
		"excludeTools":  readExcluded,
		"disabledTools": readExcluded,
		"pin":           func(f field, e *Entry) { e.Pin = f.boolean() },
	},
	aliases: map[string]string{"httpUrl": "url", "serverUrl": "url"},
	foreign: slices.AppendSeq(strings.Fields(`autoApprove alwaysAllow trust description title displayName icon version id source
		dev gallery transport transportType watchPaths required note notes tags`), maps.Keys(pastedKeys)),
	mistaken: map[string]string{
		"cmd": "command", "arguments": "args", "environment": "env", "workingdirectory": "cwd", "workdir": "cwd",
		"httpheaders": "headers", "enabledtools": "includeTools", "allowedtools": "includeTools",
	},
}

var oauthKeys = keys[OAuth]{
	own: map[string]func(field, *OAuth){
		"clientId":     func(f field, o *OAuth) { o.ClientID = f.template() },
		"clientSecret": func(f field, o *OAuth) { o.ClientSecret = f.template() },
		"callbackPort": func(f field, o *OAuth) { f.number(&o.CallbackPort, 0, 65535) },
		"issuer":       func(f field, o *OAuth) { o.Issuer = f.text() },
		"callbackHost": func(f field, o *OAuth) {
			if o.CallbackHost = f.text(); o.CallbackHost != "127.0.0.1" && o.CallbackHost != "localhost" {
				f.want(`"127.0.0.1" or "localhost"`)
			}
		},
		"scopes": func(f field, o *OAuth) {
			if f.value.Value.Kind() == '"' {
				o.Scopes = strings.Fields(f.text())
			} else {
				o.Scopes = f.list(nil)
			}
		},
	},
	foreign: []string{"enabled"},
}

// CheckName says what is wrong with a server's name.
func CheckName(name string) error {
	const longestName = 128
	if strings.TrimSpace(name) == "" || utf8.RuneCountInString(name) > longestName || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf(`a server needs a "name" of 1 to %d characters, none of them a control character`, longestName)
	}
	return nil
}

// NewEntry returns an entry with the defaults that depend on no file.
func NewEntry(name string) Entry {
	return Entry{
		Name: name, Mode: Shared, MaxRestarts: DefaultMaxRestarts, RestartBackoffMs: DefaultRestartBackoffMs,
		StartTimeoutMs: DefaultStartTimeoutMs, RequestTimeoutMs: DefaultRequestTimeoutMs, MaxRequestBytes: DefaultMaxRequestBytes,
	}
}

// launchKeys say what is run or reached. All other own keys but "name" are settings.
var launchKeys = strings.Fields(`type command args env envFile cwd inheritEnv url httpUrl serverUrl headers oauth`)

// addEntry reads the server that starts at the given place.
func (r *reader) addEntry(name string, at, body hujson.Value) {
	if err := CheckName(name); err != nil {
		r.fail(at, "%v", err)
		return
	}
	r.server = name
	defer func() { r.server = "" }()
	first := len(r.file.Diagnostics)
	if i, taken := r.positions[name]; taken {
		earlier := &r.file.Servers[i]
		r.fail(at, "the name is already used on line %d; rename or remove one", earlier.Line)
		earlier.Fault, earlier.Disabled = r.since(first, Error)[0], false
		return
	}

	const inherited = -1
	entry := NewEntry(name)
	entry.Pin, entry.RequestTimeoutMs = r.file.Pin, inherited
	var members []hujson.ObjectMember
	if object, ok := body.Value.(*hujson.Object); ok {
		members = object.Members
		entryKeys.read(r, members, &entry)
	} else {
		r.fail(body, `a server must be an object, such as {"command": "npx"}`)
	}
	for _, member := range members {
		switch key := keyOf(member); {
		case member.Value.Value.Kind() == 'n' || key == "name":
		case slices.Contains(launchKeys, key):
			entry.Written.Launch = true
		case entryKeys.own[key] != nil || pastedKeys[key] != nil || entryKeys.meant(key) != "":
			entry.Written.Settings = true
		}
	}
	if len(r.since(first, Error)) == 0 {
		r.settleTransport(&entry, at)
	}
	entry.Fingerprint = fingerprint(struct {
		Entry     Entry
		IgnoreEnv []string
		// Sooner is left out for the default, so that an approval holds that has never heard of it.
		Sooner int `json:",omitzero"`
	}{entry, r.file.IgnoreEnv, DefaultMinReleaseAgeMs - r.file.MinReleaseAgeMsOf(&entry)})
	r.readPasted(members, &entry)
	if entry.RequestTimeoutMs == inherited {
		entry.RequestTimeoutMs = r.file.RequestTimeoutMs
	}
	entry.Line, entry.Fault, entry.Warnings = r.line(at), strings.Join(r.since(first, Error), "; "), r.since(first, Warning)
	r.positions[name] = len(r.file.Servers)
	r.file.Servers = append(r.file.Servers, entry)
}

// settleTransport checks that the keys describe one kind of server.
func (r *reader) settleTransport(e *Entry, at hujson.Value) {
	switch {
	case e.Command != "" && e.URL != "":
		r.fail(at, `it has both "command" and "url"; keep one`)
	case e.Command != "" && e.Type != "" && e.Type != Stdio:
		r.fail(at, `type %q needs a "url", not a "command"`, e.Type)
	case e.URL != "" && e.Type == Stdio:
		r.fail(at, `type "stdio" needs a "command", not a "url"`)
	case e.Command == "" && e.URL == "" && !e.Disabled && (!e.SettingsOnly() || filepath.Base(r.file.Path) == ProjectFileName):
		r.fail(at, `it needs a "command" or a "url"`)
	case e.URL == "":
		e.Type = Stdio
		if len(e.Headers) > 0 {
			r.warn(at, `"headers" has no effect without a "url"`)
		}
		if program, _, spaced := strings.Cut(e.Command, " "); spaced && !strings.ContainsAny(program, `/\$`) {
			r.warn(at, `"command" holds a space; it names the program alone, and the arguments belong in "args"`)
		}
	case e.Type == "":
		e.Type = HTTP
	}
}

func fingerprint[T any](value T) string {
	// Strings, numbers and booleans always encode.
	content, _ := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

func validVariable(name string) bool {
	return name != "" && !strings.ContainsAny(name, "=\x00")
}

// readName has nothing to store: in a list the name was read first, and in an object the key is the name.
func readName(f field, _ *Entry) {
	if _, ok := scalar(f.value); !ok {
		f.want("a string")
	}
}

func readTransport(f field) Transport {
	text, _ := scalar(f.value)
	switch fold(text) {
	case "stdio", "local":
		return Stdio
	case "http", "streamablehttp", "streamable", "remote":
		return HTTP
	case "sse":
		return SSE
	}
	f.want(`"stdio", "http" or "sse"`)
	return ""
}

func readMode(f field, e *Entry) {
	text, _ := scalar(f.value)
	if mode, ok := ParseMode(text); ok {
		e.Mode, e.Written.Mode = mode, mode
	} else {
		f.want(`"shared", "per-project" or "per-session"`)
	}
}

// ParseMode reads a mode in any case, with or without its hyphen.
func ParseMode(text string) (Mode, bool) {
	for _, mode := range []Mode{Shared, PerProject, PerSession} {
		if fold(text) == fold(string(mode)) {
			return mode, true
		}
	}
	return "", false
}

func readEnabled(f field, e *Entry) {
	first := len(f.file.Diagnostics)
	// A bad value must show as a fault, not pass for a server that is switched off.
	if !f.boolean() && len(f.file.Diagnostics) == first {
		e.Disabled = true
	}
}

func readExcluded(f field, e *Entry) { e.ExcludeTools = append(e.ExcludeTools, f.list(nil)...) }

func readWatch(f field, e *Entry) {
	e.Watch = f.list(func(at hujson.Value, glob string) {
		if _, err := path.Match(filepath.ToSlash(glob), ""); err != nil || glob == "" {
			f.fail(at, `each item of "watch" must be a path or a glob, such as "src/**/*.ts"`)
		}
	})
	for i, glob := range e.Watch {
		e.Watch[i] = path.Clean(filepath.ToSlash(glob))
	}
}

func readInherit(f field) *Inherit {
	switch f.value.Value.Kind() {
	case '[':
		return &Inherit{Names: f.list(nil)}
	case 't', 'f':
		return &Inherit{All: f.boolean()}
	}
	f.want("true, false or a list of names")
	return nil
}

func readURL(f field) string {
	text := strings.TrimSpace(f.template())
	if text != "" && !strings.Contains(text, "${") {
		if _, err := parseWebURL(f.key, text); err != nil {
			f.fail(f.value, "%v", err)
		}
	}
	return text
}

func readOAuth(f field, e *Entry) {
	// Some clients switch OAuth with a boolean. Here the server's challenge does.
	if kind := f.value.Value.Kind(); kind != 't' && kind != 'f' {
		oauthKeys.read(f.reader, f.members(), &e.OAuth)
	}
}
