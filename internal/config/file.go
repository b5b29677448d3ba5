package config

import (
	"fmt"
	"math"
	"regexp"
	"slices"
)

// The largest values of keys. LongestMs is about 31 years: room for "never", and none for an overflow.
const (
	LongestMs        = min(1_000_000_000_000, math.MaxInt)
	MostRequestBytes = 1 << 30
)

// The defaults of keys that a file leaves out.
const (
	DefaultIdleTimeoutMs    = 300_000
	DefaultRequestTimeoutMs = 60_000
	DefaultMaxNameLength    = 64
	DefaultMaxRestarts      = 5
	DefaultRestartBackoffMs = 1000
	DefaultStartTimeoutMs   = 60_000
	DefaultMinReleaseAgeMs  = 3 * 24 * 3_600_000
	DefaultMaxRequestBytes  = 8 << 20
)

// File is a config file as understood, with defaults filled in and variables
// not yet expanded. It holds secrets: show only its Redacted form.
type File struct {
	Path string `json:"file"`
	// Servers are in the file's order, faulty ones included. Their names differ.
	Servers          []Entry        `json:"servers"`
	IdleTimeoutMs    int            `json:"idleTimeoutMs"`
	RequestTimeoutMs int            `json:"requestTimeoutMs"`
	MinReleaseAgeMs  int            `json:"minReleaseAgeMs"`
	MaxNameLength    int            `json:"maxNameLength"`
	IgnoreEnv        []string       `json:"ignoreEnv,omitzero"`
	Pin              bool           `json:"pin,omitzero"`
	TenantContext    *TenantContext `json:"tenantContext,omitzero"`
	// DisabledIn holds, by folder, the servers that are off there. Only the user config's counts.
	DisabledIn map[string][]string `json:"disabledIn,omitempty"`
	// Listener is nil unless the file asks for one. Only the user config's counts.
	Listener *Listener `json:"http,omitzero"`
	// Diagnostics are all errors and warnings, by line.
	Diagnostics []Diagnostic `json:"diagnostics"`
	// Broken says that it is not known which servers the file holds. Servers is then empty.
	Broken bool `json:"broken,omitzero"`

	// text is kept for a broken file only.
	text []byte
}

// Transport is the way a server is reached.
type Transport string

// The transports.
const (
	Stdio Transport = "stdio"
	HTTP  Transport = "http"
	SSE   Transport = "sse"
)

// Entry is one server of a file.
type Entry struct {
	Name string    `json:"name"`
	Line int       `json:"line"`
	Type Transport `json:"type"`

	Command    string            `json:"command,omitzero"`
	Args       []string          `json:"args,omitempty"`
	Env        map[string]string `json:"env,omitempty"`
	EnvFile    string            `json:"envFile,omitzero"`
	Cwd        string            `json:"cwd,omitzero"`
	InheritEnv *Inherit          `json:"inheritEnv,omitzero"`
	KeepNpx    bool              `json:"keepNpx,omitzero"`

	URL     string            `json:"url,omitzero"`
	Headers map[string]string `json:"headers,omitempty"`
	OAuth   OAuth             `json:"oauth,omitzero"`

	Mode             Mode `json:"mode"`
	Lazy             bool `json:"lazy"`
	Disabled         bool `json:"disabled"`
	IdleStopMs       int  `json:"idleStopMs,omitzero"`
	MaxRestarts      int  `json:"maxRestarts"`
	RestartBackoffMs int  `json:"restartBackoffMs"`
	StartTimeoutMs   int  `json:"startTimeoutMs"`
	RequestTimeoutMs int  `json:"requestTimeoutMs"`
	MaxRequestBytes  int  `json:"maxRequestBytes"`

	// MinReleaseAgeMs counts only if it is Written.
	MinReleaseAgeMs int      `json:"minReleaseAgeMs,omitzero"`
	MaxMemoryMb     int      `json:"maxMemoryMb,omitzero"`
	Watch           []string `json:"watch,omitempty"`
	RecordCalls     bool     `json:"recordCalls,omitzero"`
	Sandbox         Sandbox  `json:"sandbox,omitzero"`
	ShareBrowser    bool     `json:"shareBrowser,omitzero"`

	// Written says which keys the entry sets. Without "mode", Mode is Shared.
	Written Written `json:"-"`

	IncludeTools []string `json:"includeTools,omitzero"`
	ExcludeTools []string `json:"excludeTools,omitzero"`
	Pin          bool     `json:"pin,omitzero"`

	// Fault holds the entry's errors, each as "file:line: cause". A faulty entry does not run.
	Fault string `json:"error,omitzero"`
	// Warnings are in the same form.
	Warnings []string `json:"-"`
	// Fingerprint changes with the entry's meaning, and with the file's keys that alter what it runs.
	Fingerprint string `json:"-"`
}

// Written tells a key that is set from its default, which may depend on the server.
type Written struct {
	// Mode is empty if the entry has none.
	Mode                                                                         Mode
	Lazy, IdleStop, StartTimeout, RequestTimeout, MaxRequestBytes, MinReleaseAge bool
	// Settings says that it has a key that a wrapped server can take, and Launch one that only a command or URL can.
	Settings, Launch bool
}

// MinReleaseAgeMsOf is the entry's own, or else the file's.
func (f *File) MinReleaseAgeMsOf(e *Entry) int {
	if e.Written.MinReleaseAge {
		return e.MinReleaseAgeMs
	}
	return f.MinReleaseAgeMs
}

// SettingsOnly reports whether the entry is no server, and only gives settings to the wrapped servers of its name.
func (e *Entry) SettingsOnly() bool { return e.Written.Settings && !e.Written.Launch }

// Tools returns the entry's tool filter.
func (e *Entry) Tools() ToolFilter {
	return ToolFilter{Server: e.Name, Include: e.IncludeTools, Exclude: e.ExcludeTools}
}

// Inherit is the value of inheritEnv: all of the session's variables, or those named, which may be none.
type Inherit struct {
	All   bool
	Names []string
}

// TenantKey is the key of the TenantContext block.
const TenantKey = "tenantContext"

// TenantContext configures the get_tenant_context tool.
type TenantContext struct {
	Line    int    `json:"line"`
	Path    string `json:"path"`
	BaseURL string `json:"baseUrl,omitzero"`
	APIKey  string `json:"apiKey,omitzero"`
	// Fault and Fingerprint are as in Entry.
	Fault       string `json:"error,omitzero"`
	Fingerprint string `json:"-"`
}

// Severity says whether a diagnostic keeps something from working.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Diagnostic is one finding in a file. It never quotes a value that could be a secret.
type Diagnostic struct {
	File     string   `json:"file"`
	Line     int      `json:"line"`
	Severity Severity `json:"severity"`
	// Server is empty for a finding about the file as a whole.
	Server  string `json:"server,omitzero"`
	Message string `json:"message"`
}

// String returns "file:line: cause".
func (d Diagnostic) String() string {
	if d.Server != "" {
		return fmt.Sprintf("%s:%d: server %q: %s", d.File, d.Line, d.Server, d.Message)
	}
	return fmt.Sprintf("%s:%d: %s", d.File, d.Line, d.Message)
}

// Server returns the entry of that name, or nil.
func (f *File) Server(name string) *Entry {
	if i := slices.IndexFunc(f.Servers, func(e Entry) bool { return e.Name == name }); i >= 0 {
		return &f.Servers[i]
	}
	return nil
}

// Errors returns the diagnostics that are errors.
func (f *File) Errors() []Diagnostic {
	return slices.DeleteFunc(slices.Clone(f.Diagnostics), func(d Diagnostic) bool { return d.Severity != Error })
}

// MayDefine reports whether a broken file's text seems to hold a server of this name.
func (f *File) MayDefine(name string) bool {
	if !f.Broken {
		return false
	}
	word := regexp.QuoteMeta(name)
	asKeyOrName, err := regexp.Compile(`[\s{,"'“]` + word + `["'”]?\s*[:={]|name["'”]?\s*:?\s*["'“]?` + word + `(?:["'”,\s]|$)`)
	return err != nil || asKeyOrName.Match(f.text)
}
