package clients

import (
	"os/exec"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ShimName is the name of the shim's program, and of its entry in a client.
const ShimName = "mcpmux"

// Shim is an entry of a client that starts the shim.
type Shim struct {
	Name    string            `json:"-"`
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`
	Raw     jsontext.Value    `json:"-"`
}

// Shims returns the entries that start the shim.
func (s *Scope) Shims() []Shim {
	var shims []Shim
	for _, member := range s.members() {
		shim := Shim{Name: member.Name, Raw: member.Value}
		if json.Unmarshal(member.Value, &shim, jsontext.AllowDuplicateNames(true)) == nil && programName(shim.Command) == ShimName {
			shims = append(shims, shim)
		}
	}
	return shims
}

func programName(command string) string {
	return strings.TrimSuffix(strings.ToLower(command[strings.LastIndexAny(command, `/\`)+1:]), ".exe")
}

// Found reports whether the command leads to a program. One with a variable in it is taken on trust.
func (s Shim) Found() bool {
	_, err := exec.LookPath(s.Command)
	return err == nil || strings.Contains(s.Command, "$")
}

// Gateway reports whether the entry serves the usual config, and not one server or a file of its own.
func (s Shim) Gateway() bool {
	return !slices.ContainsFunc(s.Args, func(arg string) bool {
		flag, _, _ := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		return strings.HasPrefix(arg, "-") && (flag == "passthrough" || flag == "config")
	})
}

// Passes reports whether the entry serves just this server, under its own names.
func (s Shim) Passes(server string) bool {
	return slices.Equal(s.Args, []string{"--passthrough", server}) || slices.Equal(s.Args, []string{"--passthrough=" + server})
}
