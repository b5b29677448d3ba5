// Package journal changes several files as one step, after a backup from which it can undo that step.
package journal

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/statefile"
)

const (
	formatVersion = 1
	folder        = "backups"
)

// Edit replaces one entry of a file. A nil value is no entry.
type Edit struct {
	Path   []string       `json:"path"`
	Before jsontext.Value `json:"before,omitzero"`
	After  jsontext.Value `json:"after,omitzero"`
	// Source is Before as it was written.
	Source string `json:"source,omitzero"`
}

// Change is what happens to one file.
type Change struct {
	File  string `json:"file"`
	Edits []Edit `json:"edits,omitzero"`
	// Lines are the ignore rules that a backup of version 0.1.0 has in place of Edits.
	Lines []string `json:"lines,omitzero"`
	// Private takes the file from the sight of other users.
	Private bool `json:"private,omitzero"`

	Before edit.Snapshot `json:"before"`
	After  edit.Snapshot `json:"after"`
}

// Step is a backup: the changes of one command, in the order in which they are made.
type Step struct {
	Command string    `json:"command"`
	Time    time.Time `json:"time"`
	Changes []*Change `json:"changes"`
}

// Prepare works out Before and After from the file as it is now. Clients rewrite their files
// at any time, so the rest of it may differ from when the edits were planned; their entries may not.
func (c *Change) Prepare() error {
	now, err := edit.Read(c.File)
	if err != nil || c.After.Exists && now.Same(c.Before) && now.Mode == c.Before.Mode {
		return err
	}
	doc, err := edit.Parse(c.File, now)
	if err != nil {
		return err
	}
	edits := make([]edit.Edit, len(c.Edits))
	for i := range c.Edits {
		e := &c.Edits[i]
		if !edit.Equal(doc.Get(e.Path...), e.Before) {
			return fmt.Errorf("%s: the entry %q has changed meanwhile; run the command again", c.File, e.name())
		}
		e.Source, edits[i] = doc.Source(e.Path), edit.Edit{Path: e.Path, Value: e.After}
	}
	if err := doc.Apply(edits...); err != nil {
		return err
	}
	for i, e := range c.Edits {
		// In an array, the entry has gained its name.
		c.Edits[i].After = doc.Get(e.Path...)
	}
	if c.Private {
		doc.Mode &^= 0o077
	}
	c.Before, c.After = now, doc.Snapshot()
	return nil
}

func (e *Edit) name() string { return e.Path[len(e.Path)-1] }

// Apply makes all of the changes or none, and returns the backup's path. If the
// process is killed half way, the backup is there for Undo.
func Apply(layout paths.Layout, command string, changes []*Change) (backup string, err error) {
	unlock, err := lock(layout)
	if err != nil {
		return "", err
	}
	defer unlock()
	const attempts = 5
	for attempt := 1; ; attempt++ {
		step := Step{Command: command, Time: time.Now().UTC(), Changes: changes}
		if backup, err = apply(layout, step); backup != "" || !errors.Is(err, edit.ErrChanged) || attempt == attempts {
			return backup, err
		}
	}
}

func apply(layout paths.Layout, step Step) (string, error) {
	for _, change := range step.Changes {
		if err := change.Prepare(); err != nil {
			return "", fmt.Errorf("%w; nothing was changed", err)
		}
	}
	number := 1
	if existing := backups(layout); len(existing) > 0 {
		_, _ = fmt.Sscanf(existing[len(existing)-1], "%d", &number)
		number++
	}
	backup := layout.State(folder, fmt.Sprintf("%06d.json", number))
	if err := statefile.Save(backup, formatVersion, step); err != nil {
		return "", fmt.Errorf("making the backup: %w; nothing was changed", err)
	}
	for i, change := range step.Changes {
		change.removeDrafts()
		err := edit.Swap(change.File, change.Before, change.After)
		if err == nil {
			continue
		}
		if _, undoErr := undo(step.Changes[:i], false); undoErr != nil {
			return backup, fmt.Errorf("%w; the files changed before it could not be put back (%w); run `mcpctl import --undo`", err, undoErr)
		}
		return "", errors.Join(fmt.Errorf("%w; nothing was changed", err), os.Remove(backup))
	}
	return backup, nil
}

func (c *Change) removeDrafts() { statefile.RemoveDrafts(filepath.Split(edit.Resolve(c.File))) }

// settleTime is how long a running client gets to write its own copy back over a change.
const settleTime = 300 * time.Millisecond

// Verify waits a moment, and says which changes another program has undone since Apply.
func Verify(changes []*Change) error {
	time.Sleep(settleTime)
	var undone []error
	for _, change := range changes {
		now, err := edit.Read(change.File)
		if err == nil && now.Same(change.After) {
			continue
		}
		doc, errParse := edit.Parse(change.File, now)
		if err != nil || errParse != nil || slices.ContainsFunc(change.Edits, func(e Edit) bool { return edit.Equal(doc.Get(e.Path...), e.Before) }) {
			undone = append(undone, fmt.Errorf("%s was overwritten at once, so its entries are not changed; quit the client that uses it, and run this again", change.File))
		}
	}
	return errors.Join(undone...)
}

func lock(layout paths.Layout) (unlock func(), err error) {
	if unlock, err = statefile.Lock(layout.State(folder, "lock")); err != nil {
		return nil, fmt.Errorf("locking the backups: %w", err)
	}
	statefile.RemoveDrafts(layout.State(folder), "")
	return unlock, nil
}

// backups returns the names of the steps that can be undone, oldest first.
func backups(layout paths.Layout) []string {
	entries, _ := os.ReadDir(layout.State(folder))
	var names []string
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), ".json") {
			names = append(names, entry.Name())
		}
	}
	return names
}
