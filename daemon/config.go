package daemon

import (
	"time"

	"github.com/go-json-experiment/json"
)

// Config says what a gateway serves.
type Config struct {
	// Servers are by name.
	Servers map[string]Server
	// RequestTimeout is how long a call may go without progress. Zero is a minute, and less is no limit.
	RequestTimeout time.Duration
}

// Server is an entry of a config file; docs/config.md describes each key.
// Variables such as ${HOME} come from the program's environment, and a relative
// path starts at its working directory.
type Server struct {
	Command string            `json:"command,omitzero"`
	Args    []string          `json:"args,omitzero"`
	Env     map[string]string `json:"env,omitzero"`
	Dir     string            `json:"cwd,omitzero"`

	// URL names a remote server, in place of Command. Type "sse" asks for the older transport.
	URL     string            `json:"url,omitzero"`
	Type    string            `json:"type,omitzero"`
	Headers map[string]string `json:"headers,omitzero"`

	// Mode is "shared", the default, or "per-session" for a process for each call of Serve.
	Mode         string   `json:"mode,omitzero"`
	Lazy         bool     `json:"lazy,omitzero"`
	IncludeTools []string `json:"includeTools,omitzero"`
	ExcludeTools []string `json:"excludeTools,omitzero"`
}

// file spells the config as a file, so that one reader checks both.
func (c Config) file() ([]byte, error) {
	const untilClosed = 20 * 365 * 24 * time.Hour
	file := struct {
		Servers          map[string]Server `json:"servers"`
		IdleTimeoutMs    int64             `json:"idleTimeoutMs"`
		RequestTimeoutMs *int64            `json:"requestTimeoutMs,omitzero"`
	}{Servers: c.Servers, IdleTimeoutMs: untilClosed.Milliseconds()}
	if c.RequestTimeout != 0 {
		file.RequestTimeoutMs = new(max(0, (c.RequestTimeout + time.Millisecond - 1).Milliseconds()))
	}
	return json.Marshal(file, json.Deterministic(true))
}
