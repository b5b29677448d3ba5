package inventory

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/statefile"
)

const (
	memoryName, memoryFormat = "inventory.json", 1
	// byHandTime is how long a server that was wrapped by hand stays listed after its last session.
	byHandTime = 30 * 24 * time.Hour
)

// Memory is what the clients' files do not say. It holds no command line and no secret.
type Memory struct {
	// Variables are those that had moved a client's files at an import.
	Variables map[string]string `json:"variables,omitempty"`
	// Notes are the projects' entries that the user has imported or run, and the servers that were wrapped by hand.
	Notes []Note `json:"notes"`
}

// Note is an entry without its line.
type Note struct {
	Entry Entry     `json:"entry"`
	Time  time.Time `json:"time"`
}

// Scan is what was found in the clients' files.
type Scan struct {
	Entries []Entry `json:"entries"`
	// Files are those whose change outdates the scan, and Variables those that decided where to look.
	Files     []string `json:"files"`
	Variables []string `json:"variables"`
	// Faults holds the cause for each file that could not be read.
	Faults []string `json:"faults"`
}

// MemoryFile is where the Memory is kept.
func MemoryFile(layout paths.Layout) string { return layout.State(memoryName) }

// Recall reads the Memory. What cannot be read approves nothing, and is learnt again.
func Recall(layout paths.Layout) Memory {
	memory, _ := statefile.Load[Memory](MemoryFile(layout), memoryFormat)
	memory.Notes = slices.DeleteFunc(memory.Notes, func(n Note) bool {
		_, err := os.Stat(n.Entry.Dir)
		return errors.Is(err, fs.ErrNotExist) || n.Entry.Owner == ByHand && time.Since(n.Time) > byHandTime
	})
	return memory
}

// Remember changes the Memory.
func Remember(layout paths.Layout, change func(*Memory)) error {
	unlock, err := statefile.Lock(MemoryFile(layout) + ".lock")
	if err != nil {
		return err
	}
	defer unlock()
	memory := Recall(layout)
	change(&memory)
	return statefile.Save(MemoryFile(layout), memoryFormat, memory)
}

// Note adds a project's entry, in place of an earlier form of it.
func (m *Memory) Note(e Entry) {
	e = Entry{Name: e.Name, Owner: e.Owner, Dir: e.Dir, Project: e.Project, Mode: e.Mode, Digest: e.Digest}
	m.Notes = append(slices.DeleteFunc(m.Notes, func(n Note) bool {
		return n.Entry.Name == e.Name && n.Entry.Owner == e.Owner && n.Entry.Dir == e.Dir
	}), Note{e, time.Now().UTC()})
}

// Apply completes a scan with the approvals and the servers that were wrapped by hand.
func (m Memory) Apply(scan *Scan) {
	approved, found := map[[3]string]bool{}, map[string][]Entry{}
	for _, n := range m.Notes {
		approved[[3]string{n.Entry.Name, n.Entry.Project, n.Entry.Digest}] = true
	}
	for i, e := range scan.Entries {
		scan.Entries[i].Unapproved = e.Unapproved && !approved[[3]string{e.Name, e.Project, e.Digest}]
		found[e.Name] = append(found[e.Name], e)
	}
	for _, n := range m.Notes {
		if e := n.Entry; e.Owner == ByHand && !slices.ContainsFunc(found[e.Name], func(own Entry) bool { return own.nearness(e.Dir, e.Project) > 0 }) {
			scan.Entries = append(scan.Entries, e)
		}
	}
}

// List returns a new list of the scan's servers.
func (s Scan) List() *List {
	list := new(List)
	for _, e := range s.Entries {
		list.Add(e)
	}
	return list
}

// Lesson returns what there is to remember of a session, if anything: a server that is wrapped by hand, or a
// project's entry that a client has run exactly as it is written.
func (l *List) Lesson(session Session) (Entry, bool) {
	_, e := l.Identify(session)
	if e == nil || e.Owner == ByHand {
		return session.Entry(), true
	}
	return *e, e.Project != "" && e.fit(session, config.Variables(session.Env)) == exact && e.AppliesIn(session.Dir)
}
