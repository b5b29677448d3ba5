// Package known holds what is known about widely used servers, recognises them
// in a command line, and decides how far a server is shared. It reads no file
// and starts nothing: acting on a decision is left to its callers.
package known

import (
	_ "embed"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/mcpmux/mcpmux/internal/config"
)

//go:embed servers.json
var serversJSON []byte

// Server is a row of the table. Rows are shared, and must not be changed.
type Server struct {
	// Name is short, and differs from that of every other row.
	Name string `json:"name"`

	NPM      []string `json:"npm"`
	PyPI     []string `json:"pypi"`
	Modules  []string `json:"modules"`
	Images   []string `json:"images"`
	Programs []string `json:"programs"`

	Mode config.Mode `json:"mode"`
	// Reason is a clause that follows the mode, as in "per-session: it holds a browser".
	Reason string `json:"reason"`
	// Lazy says that it does nothing until it is called, and that its lists depend only on its
	// build, its arguments, its Variables and, with ListsUseFolder, its folder.
	Lazy bool `json:"lazy"`
	// KeepsState says that a call can leave in memory what a later one needs, so that a new process could give a wrong result.
	KeepsState bool `json:"keepsState"`
	// IdleStop says that nothing is lost when the process stops between calls.
	IdleStop bool `json:"idleStop"`
	// LeavesPrograms says that what it starts detaches itself and is of no use without it, as a browser is.
	LeavesPrograms bool `json:"leavesPrograms"`
	// Variables are those that it reads, beside what any program does. A * stands for any text.
	Variables []string `json:"variables"`
	// ListsUseFolder says that its lists or instructions may differ from one working folder to the next.
	ListsUseFolder bool `json:"listsUseFolder"`
	// ReadsClient says that what it does depends on its client's name or revision.
	ReadsClient bool `json:"readsClient"`
	// FollowsRoots says that the client's roots replace the folders in its arguments, for the whole process.
	FollowsRoots bool `json:"followsRoots"`
	// RootsApplied holds the texts with which it says on stderr that it has taken roots up.
	RootsApplied []string `json:"rootsApplied"`

	// Sandbox holds the files that it needs when it is confined, and says if it needs no network.
	Sandbox  config.Sandbox `json:"sandbox"`
	DataFile *DataFile      `json:"dataFile"`
	Profile  *Profile       `json:"profile"`

	// Variants are the row as it is with certain options. The first that applies counts.
	Variants []Variant `json:"variants"`

	// Source is the code or README from which the row was made.
	Source string `json:"source"`
}

// Variant says what differs when one of its options is on. It is lazy, or stops when idle, only if it says so itself.
type Variant struct {
	With       []Option    `json:"with"`
	Mode       config.Mode `json:"mode"`
	Reason     string      `json:"reason"`
	Lazy       bool        `json:"lazy"`
	KeepsState bool        `json:"keepsState"`
	IdleStop   bool        `json:"idleStop"`
}

// DataFile describes a server that keeps its data beside its own script, unless a variable names another place.
type DataFile struct {
	// Variable holds the file's path. A relative one starts at the script's folder.
	Variable string `json:"variable"`
	// Names are the default file's, the newest first.
	Names []string `json:"names"`
}

// Profile describes a server whose browser profile only one process can use at a time.
type Profile struct {
	// PerFolder says that each working folder has a default profile of its own, and not each user.
	PerFolder bool `json:"perFolder"`
	// Dir names another profile than the default, and Browser picks the browser, each of which has its own default.
	Dir     Option `json:"dir"`
	Browser Option `json:"browser"`
	// Without are the options with which the server opens no profile of the user's.
	Without []Option `json:"without"`
	// Config names a JSON file of options. DefaultConfig is the one that is read otherwise, under XDG_CONFIG_HOME.
	Config        Option `json:"config"`
	DefaultConfig string `json:"defaultConfig"`
}

// Option is a server's setting: as a flag, as a variable, and as a dotted path in its config file.
type Option struct {
	Flags    []string `json:"flags"`
	Variable string   `json:"variable"`
	Key      string   `json:"key"`
}

// Servers returns the table.
var Servers = sync.OnceValue(func() []*Server {
	var servers []*Server
	if err := json.Unmarshal(serversJSON, &servers, json.RejectUnknownMembers(true)); err != nil {
		panic("the embedded table of servers: " + err.Error())
	}
	return servers
})

type key struct {
	kind Kind
	name string
}

// keyOf gives all spellings of a name one key.
func keyOf(kind Kind, name string) key {
	switch kind {
	case Script:
		kind = Program
	case PyPI:
		name = pythonSeparators.ReplaceAllString(strings.TrimSuffix(name, ".git"), "-")
	case Module:
		name = strings.TrimSuffix(strings.TrimSuffix(name, ".__main__"), ".server")
	case Image:
		name = strings.TrimPrefix(name, "docker.io/")
	}
	return key{kind, name}
}

func (s *Server) keys() []key {
	var keys []key
	for kind, names := range map[Kind][]string{NPM: s.NPM, PyPI: s.PyPI, Module: s.Modules, Image: s.Images, Program: s.Programs} {
		for _, name := range names {
			keys = append(keys, keyOf(kind, name))
		}
	}
	return keys
}

var index = sync.OnceValue(func() map[key]*Server {
	byKey := map[key]*Server{}
	for _, server := range Servers() {
		for _, k := range server.keys() {
			byKey[k] = server
		}
	}
	return byKey
})

// Server returns the row of the server that the command runs, as its arguments make it, or nil.
func (c Command) Server() *Server { return c.serverWith(nil) }

// serverWith also applies the variables that the command is given.
func (c Command) serverWith(env map[string]string) *Server {
	server := index()[keyOf(c.Kind, c.Name)]
	if server == nil || c.Bin != "" && c.Bin != path.Base(c.Name) && !slices.Contains(server.Programs, c.Bin) {
		return nil
	}
	if c.Kind == Image && len(c.OptionValues("--entrypoint")) > 0 && server.Mode != config.PerSession {
		return nil
	}
	for _, v := range server.Variants {
		if slices.ContainsFunc(v.With, func(o Option) bool { return c.turnsOn(o, env) }) {
			varied := *server
			varied.Mode, varied.Reason, varied.Lazy, varied.KeepsState, varied.IdleStop = v.Mode, v.Reason, v.Lazy, v.KeepsState, v.IdleStop
			return &varied
		}
	}
	return server
}

// turnsOn reports whether an option is given, with any value but one that switches it off.
func (c Command) turnsOn(o Option, env map[string]string) bool {
	isOn := func(value string) bool { return !slices.Contains([]string{"", "0", "false"}, strings.ToLower(value)) }
	return o.Variable != "" && isOn(env[o.Variable]) || slices.ContainsFunc(slices.Concat(c.Args, c.OptionValues("-e", "--env"), c.outerWords), func(word string) bool {
		name, value, joined := strings.Cut(word, "=")
		return slices.Contains(o.Flags, word) || joined && isOn(value) && (name == o.Variable || slices.Contains(o.Flags, name))
	})
}

// Variables returns the variables that the command is known to read. A * stands for any text.
// A container gets only those that `-e NAME` hands on, whether its image is known or not.
func (c Command) Variables() []string {
	if c.Kind == Image {
		handedOn := slices.DeleteFunc(c.OptionValues("-e", "--env"), func(value string) bool { return strings.Contains(value, "=") })
		return append([]string{"DOCKER_*", "CONTAINER_*"}, handedOn...)
	}
	if server := c.Server(); server != nil {
		return slices.Clone(server.Variables)
	}
	return nil
}
