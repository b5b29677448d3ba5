// Package configfile writes entries into mcpmux's own config files, in whichever
// shape a file has. Reading them is left to package config.
package configfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/redact"
)

// Spec is an entry as it is written, without the keys that are left to their defaults.
type Spec struct {
	Type    config.Transport  `json:"type,omitzero"`
	Command string            `json:"command,omitzero"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	EnvFile string            `json:"envFile,omitzero"`
	Cwd     string            `json:"cwd,omitzero"`
	URL     string            `json:"url,omitzero"`
	Headers map[string]string `json:"headers,omitempty"`
	OAuth   config.OAuth      `json:"oauth,omitzero"`

	IncludeTools []string `json:"includeTools,omitzero"`
	ExcludeTools []string `json:"excludeTools,omitempty"`
	Disabled     bool     `json:"disabled,omitzero"`

	Mode             config.Mode     `json:"mode,omitzero"`
	Lazy             bool            `json:"lazy,omitzero"`
	InheritEnv       *config.Inherit `json:"inheritEnv,omitzero"`
	StartTimeoutMs   int             `json:"startTimeoutMs,omitzero"`
	RequestTimeoutMs *int            `json:"requestTimeoutMs,omitzero"`
}

// Check reads the spec as the daemon would.
func (s Spec) Check(name string) (*config.Entry, error) {
	file := config.Parse("", edit.Object(edit.Member{Name: "servers", Value: edit.Object(edit.Member{Name: name, Value: edit.Marshal(s)})}))
	if faults := file.Errors(); len(faults) > 0 {
		return nil, errors.New(faults[0].Message)
	}
	return &file.Servers[0], nil
}

// Read returns what the file means as it now stands. A file that does not parse is an error.
func Read(doc *edit.File) (*config.File, error) {
	file := config.Parse(doc.Path, doc.Snapshot().Content)
	if file.Broken {
		return nil, fmt.Errorf("%s; mend that first", file.Errors()[0])
	}
	return file, nil
}

// Path returns where the entry of that name is, or where it belongs.
func Path(doc *edit.File, name string) []string {
	list := ""
	for _, key := range []string{"servers", "mcpServers"} {
		if doc.Get(key, name) != nil {
			return []string{key, name}
		}
		if doc.Get(key) != nil {
			list = cmp.Or(list, key)
		}
	}
	return []string{cmp.Or(list, "servers"), name}
}

// HasSecrets reports whether a value that could be a secret stands in the entry itself.
func HasSecrets(entry *config.Entry) bool {
	return !edit.Equal(edit.Marshal(entry), edit.Marshal(entry.Redacted()))
}

// ValidName refuses a name that the shim's --only could not tell apart, or that a client would expand.
func ValidName(name string) error {
	if strings.ContainsAny(name, ",$") || strings.HasPrefix(name, "!") || strings.HasPrefix(name, "-") || name != strings.TrimSpace(name) {
		return errors.New(`a name cannot hold "," or "$", start with "!" or "-", or have spaces around it`)
	}
	return nil
}

// Target returns a spec's command line or URL, with its secrets masked.
func Target(name string, spec Spec) string {
	entry, err := spec.Check(name)
	if err != nil {
		return err.Error()
	}
	shown := entry.Redacted()
	return cmp.Or(shown.URL, redact.New(nil).Command(shown.Command, shown.Args))
}

// HasCredentials is HasSecrets without the variables and headers whose names and values look harmless.
func HasCredentials(entry *config.Entry) bool {
	narrowed := *entry
	harmless := func(name, value string) bool {
		return !redact.IsCredentialName(name) && len(redact.InValue(value)) == 0
	}
	narrowed.Env, narrowed.Headers = maps.Clone(entry.Env), maps.Clone(entry.Headers)
	maps.DeleteFunc(narrowed.Env, harmless)
	maps.DeleteFunc(narrowed.Headers, harmless)
	return HasSecrets(&narrowed)
}
