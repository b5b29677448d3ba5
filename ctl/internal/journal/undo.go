package journal

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/statefile"
)

// ErrNothing means that there is no step to undo.
var ErrNothing = errors.New("there is no import to undo")

// Restored says how one file was put back.
type Restored struct {
	File string
	// Exact says that it is byte for byte as before; otherwise it had changed since, and only entries were put back.
	Exact bool
	// Removed says that the step had made the file, which is gone again.
	Removed bool
	// Left are the entries that have been changed since, and are left as they are.
	Left []string
}

// Undone is the outcome of Undo.
type Undone struct {
	Step  Step
	Files []Restored
	// Backup is where the backup is kept if an entry was left.
	Backup string
	// Earlier is the number of steps that can still be undone.
	Earlier int
}

// Undo takes back the latest step. After an error it can be run again.
func Undo(layout paths.Layout, dryRun bool) (Undone, error) {
	if !dryRun && len(backups(layout)) > 0 {
		unlock, err := lock(layout)
		if err != nil {
			return Undone{}, err
		}
		defer unlock()
	}
	names := backups(layout)
	if len(names) == 0 {
		return Undone{}, ErrNothing
	}
	backup := layout.State(folder, names[len(names)-1])
	step, err := statefile.Load[Step](backup, formatVersion)
	if err != nil {
		return Undone{}, err
	}
	// The rehearsal finds a file that no longer parses before any other is touched.
	done := Undone{Step: step, Earlier: len(names) - 1}
	if done.Files, err = undo(step.Changes, true); err != nil || dryRun {
		return done, err
	}
	if done.Files, err = undo(step.Changes, false); err != nil {
		return done, err
	}
	if slices.ContainsFunc(done.Files, func(r Restored) bool { return len(r.Left) > 0 }) {
		done.Backup = backup + step.Time.Format(".undone-20060102T150405")
		return done, os.Rename(backup, done.Backup)
	}
	return done, os.Remove(backup)
}

// undo goes backwards, so that an entry is in its client again before it leaves mcpmux.
func undo(changes []*Change, dryRun bool) ([]Restored, error) {
	var files []Restored
	whole := true
	for _, change := range slices.Backward(changes) {
		now, err := edit.Read(change.File)
		if err != nil {
			return files, err
		}
		// An ignore rule stays for as long as the file that it hides may.
		if change.Lines != nil && (!whole || !now.Same(change.After)) {
			continue
		}
		restored, target, err := change.reverse(now)
		if err == nil && !dryRun {
			err = edit.Swap(change.File, now, target)
		}
		if err != nil {
			return files, err
		}
		files, whole = append(files, restored), whole && (restored.Exact || change.Before.Exists)
	}
	return files, nil
}

// reverse returns what the file is to become.
func (c *Change) reverse(now edit.Snapshot) (Restored, edit.Snapshot, error) {
	restored := Restored{File: c.File}
	if now.Same(c.After) || now.Same(c.Before) {
		restored.Exact, restored.Removed = true, !c.Before.Exists
		target := c.Before
		if now.Mode != c.After.Mode {
			target.Mode = now.Mode
		}
		return restored, target, nil
	}
	doc, err := edit.Parse(c.File, now)
	if err != nil {
		return restored, now, fmt.Errorf("%w; mend that, and undo again", err)
	}
	for _, e := range c.Edits {
		switch current := doc.Get(e.Path...); {
		case edit.Equal(current, e.Before):
		case current != nil && !edit.Equal(current, e.After):
			if merged := e.reverseMembers(current); merged != nil {
				err = doc.Set(e.Path, merged)
			} else {
				restored.Left = append(restored.Left, e.name())
			}
		case e.Source != "":
			err = doc.Restore(e.Path, e.Source)
		default:
			err = doc.Set(e.Path, e.Before)
		}
		if err != nil {
			return restored, now, err
		}
	}
	return restored, doc.Snapshot(), nil
}

// reverseMembers takes back the members that the edit changed, and keeps those changed since, as
// when a client has noted an approval in the entry. It returns nil if both changed the same member.
func (e *Edit) reverseMembers(current jsontext.Value) jsontext.Value {
	if e.Before.Kind() != '{' || e.After.Kind() != '{' || current.Kind() != '{' {
		return nil
	}
	for _, member := range slices.Concat(edit.Members(e.Before), edit.Members(e.After)) {
		before, after, now := edit.Lookup(e.Before, member.Name), edit.Lookup(e.After, member.Name), edit.Lookup(current, member.Name)
		switch {
		case edit.Equal(before, after) || edit.Equal(now, before):
		case edit.Equal(now, after):
			current = edit.With(current, member.Name, before)
		default:
			return nil
		}
	}
	return current
}
