// Package configfile writes entries into mcpmux's own config files, in whichever
// shape a file has. Reading them is left to package config.
package configfile

import (
	"bytes"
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
func (s Spec) Check(name string) (*config.Entry, error) { return parseEntry(name, edit.Marshal(s)) }

// HasSecrets reports whether a value that could be a secret stands in the entry itself.
func (s Spec) HasSecrets() bool {
	// A default could be one, but not an empty default.
	entry, err := parseEntry("any", bytes.ReplaceAll(edit.Marshal(s), []byte(":-}"), []byte("}")))
	return err != nil || !edit.Equal(edit.Marshal(entry), edit.Marshal(entry.Redacted()))
}

// HasCredentials is HasSecrets without the variables and headers whose names and values look harmless.
func (s Spec) HasCredentials() bool {
	harmless := func(name, value string) bool {
		return !redact.IsCredentialName(name) && len(redact.InValue(value)) == 0
	}
	s.Env, s.Headers = maps.Clone(s.Env), maps.Clone(s.Headers)
	maps.DeleteFunc(s.Env, harmless)
	maps.DeleteFunc(s.Headers, harmless)
	return s.HasSecrets()
}

func parseEntry(name string, entry []byte) (*config.Entry, error) {
	file := config.Parse("", edit.Object(edit.Member{Name: "servers", Value: edit.Object(edit.Member{Name: name, Value: entry})}))
	if faults := file.Errors(); len(faults) > 0 {
		return nil, errors.New(faults[0].Message)
	}
	return &file.Servers[0], nil
}

// Read returns what the file means as it now stands. A file that does not parse is an error.
func Read(doc *edit.File) (*config.File, error) {
	file := config.Parse(doc.Path, doc.Snapshot().Content)
	if file.Broken {
		return nil, Broken(file)
	}
	return file, nil
}

// Broken is the refusal to edit a file that does not parse.
func Broken(file *config.File) error { return fmt.Errorf("%s; fix that first", file.Errors()[0]) }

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

// ValidName refuses a name that the shim's --only could not tell apart, or that a client would expand.
func ValidName(name string) error {
	if strings.ContainsAny(name, ",$") || strings.HasPrefix(name, "!") || strings.HasPrefix(name, "-") || name != strings.TrimSpace(name) {
		return errors.New(`a name cannot hold "," or "$", start with "!" or "-", or have spaces around it`)
	}
	return nil
}
