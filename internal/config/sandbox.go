package config

import (
	"slices"
	"strings"
)

// Sandbox is the value of "sandbox": true, or an object that says what else the confined server gets.
type Sandbox struct {
	On    bool     `json:"-"`
	Read  []string `json:"read,omitempty"`
	Write []string `json:"write,omitempty"`
	// Network is nil for the server's default.
	Network *bool    `json:"network,omitzero"`
	Env     []string `json:"env,omitempty"`
}

var sandboxKeys = keys[Sandbox]{
	own: map[string]func(field, *Sandbox){
		"read":    func(f field, s *Sandbox) { s.Read = f.list(f.checkTemplate) },
		"write":   func(f field, s *Sandbox) { s.Write = f.list(f.checkTemplate) },
		"network": func(f field, s *Sandbox) { s.Network = new(f.boolean()) },
		"env":     func(f field, s *Sandbox) { s.Env = f.list(nil) },
	},
	mistaken: map[string]string{"net": "network", "internet": "network", "offline": "network", "allownetwork": "network"},
}

func readSandbox(f field, e *Entry) {
	if f.value.Value.Kind() != '{' {
		e.Sandbox.On = f.boolean()
		return
	}
	e.Sandbox.On = true
	sandboxKeys.read(f.reader, f.members(), &e.Sandbox)
}

// UsesSession reports whether it may mean something else for each session.
func (s Sandbox) UsesSession() bool {
	return len(s.Env) > 0 || strings.Contains(strings.Join(slices.Concat(s.Read, s.Write), " "), "${")
}

// Expand makes its paths absolute. They are shown in full, so they may refer to no secret and no file.
func (s Sandbox) Expand(from Sources) (Sandbox, error) {
	from.Secret, from.ReadFile = nil, nil
	x := expander{Sources: from}
	for _, paths := range []*[]string{&s.Read, &s.Write} {
		*paths = slices.Clone(*paths)
		for i, path := range *paths {
			(*paths)[i] = x.path(path)
		}
	}
	return s, x.err()
}
