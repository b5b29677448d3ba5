package inventory

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/match"

	"github.com/mcpmux/mcpmux/internal/config"
)

// The owners of the entries that are in no client's file.
const (
	// Config is the owner of the servers of mcpmux's own config files.
	Config = "config"
	// ByHand is the owner of a server that was seen wrapped, and whose entry is in no file that mcpmux knows.
	ByHand = "by-hand"
)

// FolderVariable stands in a template for the folder in which the client is started.
const FolderVariable = "workspaceFolder"

// Entry is one place in which a server is written.
type Entry struct {
	Name string `json:"name"`
	// Owner is a client's id, Config or ByHand.
	Owner string `json:"owner"`
	File  string `json:"file,omitzero"`
	// Dir is the folder in which the entry applies, and Project that folder in its main worktree. Empty means everywhere.
	Dir     string `json:"dir,omitzero"`
	Project string `json:"project,omitzero"`
	// Mode is the shim's --mode, if any.
	Mode string `json:"mode,omitzero"`
	// Sandbox says that the shim is given --sandbox.
	Sandbox bool `json:"sandbox,omitzero"`
	// Digest is equal for the entries that start the same.
	Digest string `json:"digest,omitzero"`
	// Line may hold secrets, and so is never stored.
	Line Line `json:"line,omitzero"`
	// Off says that the client has the entry switched off.
	Off bool `json:"off,omitzero"`
	// Unapproved says that the entry may have come with a clone, and that the user has not let it run.
	Unapproved bool `json:"unapproved,omitzero"`
	// Obstacle says why only its client can start it, if so.
	Obstacle string `json:"obstacle,omitzero"`
}

// Line is what an entry starts. Its texts are templates, with ${NAME}, ${NAME:-default}, and $$ for a dollar sign.
type Line struct {
	Command []string          `json:"command"`
	Env     map[string]string `json:"env,omitempty"`
	Cwd     string            `json:"cwd,omitzero"`
}

// Digest identifies the line.
func (l Line) Digest() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q%q%q", l.Command, l.Env, l.Cwd)))[:16]
}

// Session is a shim with a server's command.
type Session struct {
	Name, Mode, Dir string
	Command, Env    []string
}

// Entry describes the session's server as one that is wrapped by hand.
func (s Session) Entry() Entry {
	project := ProjectOf(config.FindProject(s.Dir).Root)
	return Entry{Name: s.Name, Owner: ByHand, Dir: project, Project: project, Mode: s.Mode, Digest: Line{Command: s.Command}.Digest()}
}

// expand fills a template in. It puts unknown in place of each reference that has no value, and returns the last such.
func (e *Entry) expand(template string, variables map[string]string, dir, unknown string) (text, missing string) {
	text = os.Expand(template, func(reference string) string {
		name, fallback, hasFallback := strings.Cut(reference, ":-")
		value, set := variables[config.CanonicalVariable(name)]
		switch {
		case name == "$":
			return name
		case name == FolderVariable:
			return cmp.Or(e.Dir, dir)
		case set:
			return value
		case hasFallback:
			return fallback
		}
		missing = reference
		return unknown
	})
	return text, missing
}

// A fit says how surely a session was started from an entry.
type fit int

const (
	differs fit = iota
	mayBe
	exact
)

func (e *Entry) fit(s Session, variables map[string]string) fit {
	if e.Owner == ByHand && e.Digest == (Line{Command: s.Command}).Digest() {
		return exact
	}
	if len(e.Line.Command) != len(s.Command) {
		return differs
	}
	result := exact
	compare := func(template, word string) {
		const wildcard = "\x00"
		switch text, missing := e.expand(template, variables, s.Dir, wildcard); {
		case text == word:
		case missing != "" && match.Match(word, strings.NewReplacer(wildcard, "*", "*", `\*`, "?", `\?`, `\`, `\\`).Replace(text)):
			result = min(result, mayBe)
		default:
			result = differs
		}
	}
	for i, template := range e.Line.Command {
		compare(template, s.Command[i])
	}
	for name, template := range e.Line.Env {
		compare(template, variables[config.CanonicalVariable(name)])
	}
	return result
}

// Start returns the session that the entry's client would open in dir, with that environment, or says why only the client can.
func (e *Entry) Start(dir string, environ []string) (s Session, err error) {
	switch {
	case e.Dir == "":
	case !Within(e.Dir, dir) && e.AppliesIn(dir):
		dir = config.FindProject(dir).Root // of another worktree
	default:
		dir = e.Dir
	}
	variables := config.Variables(environ)
	fill := func(template string) string {
		text, missing := e.expand(template, variables, dir, "")
		if strings.Contains(missing, ":") {
			err = fmt.Errorf("its entry in %s needs ${%s}, which has no value outside its client", e.File, missing)
		} else if missing != "" {
			err = fmt.Errorf("its entry in %s needs ${%s}, which is not set where mcpmux would start it", e.File, missing)
		}
		return text
	}
	s = Session{Name: e.Name, Mode: e.Mode, Dir: fill(e.Line.Cwd), Env: slices.Clone(environ)}
	if !filepath.IsAbs(s.Dir) {
		s.Dir = filepath.Join(dir, s.Dir)
	}
	for _, template := range e.Line.Command {
		s.Command = append(s.Command, fill(template))
	}
	if strings.HasPrefix(e.Owner, "claude-code") {
		s.Env = append(s.Env, "CLAUDE_PROJECT_DIR="+dir)
	}
	for _, name := range slices.Sorted(maps.Keys(e.Line.Env)) {
		s.Env = append(s.Env, name+"="+fill(e.Line.Env[name]))
	}
	switch {
	case e.Owner == ByHand:
		err = fmt.Errorf("it was wrapped by hand in %s, and its command is in no file that mcpmux knows", e.Project)
	case e.Off:
		err = fmt.Errorf("it is switched off in %s", e.File)
	case e.Obstacle != "":
		err = fmt.Errorf("only its client can start it, since %s", e.Obstacle)
	case e.Unapproved:
		err = fmt.Errorf("its entry in %s may have come with the project, and has not run as it is now; use it once in its client", e.File)
	}
	return s, err
}

// AppliesIn reports whether a client that is started in dir has the entry.
func (e *Entry) AppliesIn(dir string) bool {
	return e.Project == "" || e.nearness(dir, ProjectOf(dir)) > 0
}

// nearness is 0 where the entry does not apply, and grows with the depth of its folder. inMain is ProjectOf(dir).
func (e *Entry) nearness(dir, inMain string) int {
	switch {
	case e.Project == "":
		return 1
	case Within(e.Dir, dir):
		return 2*len(e.Project) + 1
	case Within(e.Project, inMain):
		return 2 * len(e.Project)
	}
	return 0
}

// Within reports whether path is the folder or lies below it.
func Within(folder, path string) bool {
	relative, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(relative)
}

// ShortName is the handiest name that says where the entry is.
func (e *Entry) ShortName() string { return e.names()[0] }

// names returns what may be typed for the entry, from the handiest to the one that holds whatever else is installed.
func (e *Entry) names() []string {
	at := e.Name + "@"
	if e.Project == "" {
		return []string{at + e.Owner}
	}
	base := filepath.Base(e.Project)
	return []string{at + base, at + e.Owner + ":" + base, at + e.Project, at + e.Owner + ":" + e.Project}
}
