package harness

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Fake is one config entry's worth of e2e/servers/fake, whose package comment
// lists its tools. All its instances write to one journal.
type Fake struct {
	// Path and Args start it.
	Path string
	Args []string

	home    *Home
	journal string
}

// Fake prepares the fake server with flags. The name is what it calls itself.
func (h *Home) Fake(name string, flags ...string) *Fake {
	h.tb.Helper()
	journal := h.Path(fmt.Sprintf("journal-%x", name))
	args := append([]string{"-name", name, "-journal", journal, "-gates", h.Mkdir("gates")}, flags...)
	return &Fake{Path: Build(h.tb, "e2e/servers/fake"), Args: args, home: h, journal: journal}
}

// Entry returns its config entry, with more keys if given.
func (f *Fake) Entry(keys ...Obj) Obj {
	return Obj{"command": f.Path, "args": f.Args}.With(keys...)
}

// Release opens a gate for good, and so lets go whatever waits at it in any Fake.
func (h *Home) Release(gate string) {
	h.tb.Helper()
	h.Write("gates/"+gate, "")
}

// Record is a message that a Fake received.
type Record struct {
	Message
	// PID is the instance that received it.
	PID int
}

// Journal returns all that the instances have received. Each also records its
// own "fake/start", "fake/child", "fake/eof" and "fake/term" as methods.
func (f *Fake) Journal() []Record {
	f.home.tb.Helper()
	var records []Record
	for line := range strings.Lines(f.home.Read(f.journal)) {
		if pid, raw, _ := strings.Cut(line, " "); strings.HasSuffix(raw, "\n") {
			records = append(records, Record{Message{strings.TrimSuffix(raw, "\n")}, int(gjson.Parse(pid).Int())})
		}
	}
	return records
}

// Received returns the journal's records of a method.
func (f *Fake) Received(method string) []Record {
	f.home.tb.Helper()
	return slices.DeleteFunc(f.Journal(), func(r Record) bool { return r.Method() != method })
}

// Wait waits until the journal has count records of a method, and returns them.
func (f *Fake) Wait(method string, count int) []Record {
	f.home.tb.Helper()
	var records []Record
	Eventually(f.home.tb, fmt.Sprintf("%d of %s at the fake server", count, method), func() bool {
		records = f.Received(method)
		return len(records) >= count
	})
	return records
}

// Starts returns the pids of all its instances so far, oldest first.
func (f *Fake) Starts() []int {
	f.home.tb.Helper()
	var pids []int
	for _, record := range f.Received("fake/start") {
		pids = append(pids, record.PID)
	}
	return pids
}

// Running returns the pids of its live instances and their children.
func (f *Fake) Running() []int {
	f.home.tb.Helper()
	return f.home.PIDs(f.journal + " ")
}

// Identity is the answer of the fake server's whoami tool.
type Identity struct {
	Name string            `json:"name"`
	Tool string            `json:"tool"`
	PID  int               `json:"pid"`
	Dir  string            `json:"cwd"`
	Args []string          `json:"args"`
	Env  map[string]string `json:"env"`
	// Initialize holds the params of the handshake.
	Initialize json.RawMessage `json:"initialize"`
}

// Whoami asks which instance of a Fake serves this session under a server's name.
func (c *Client) Whoami(server string) Identity {
	c.home.tb.Helper()
	var identity Identity
	c.home.check(json.Unmarshal([]byte(c.MustCall(server+"__whoami", nil)), &identity))
	return identity
}
