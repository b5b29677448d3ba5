package journal

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpmux/mcpmux/ctl/internal/clients"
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
			change.removeDrafts()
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
		return restored, now, fmt.Errorf("%w; correct that, and undo again", err)
	}
	var edits []edit.Edit
	for _, e := range c.Edits {
		switch current := doc.Get(e.Path...); {
		case edit.Equal(current, e.Before):
		case edit.Equal(current, e.After):
			edits = append(edits, edit.Edit{Path: e.Path, Value: e.Before, Source: e.Source})
		default:
			if merged, ok := reverseValue(e.Before, e.After, current); ok {
				edits = append(edits, edit.Edit{Path: e.Path, Value: merged})
			} else if own := clients.Unwrap(current); own != nil && e.Before != nil && clients.Unwrap(e.Before) == nil {
				// Whatever the user has made of its command or the shim's flags, it must work without mcpmux.
				edits = append(edits, edit.Edit{Path: e.Path, Value: own})
			} else {
				restored.Left = append(restored.Left, e.name())
			}
		}
	}
	if err := doc.Apply(edits...); err != nil {
		return restored, now, err
	}
	return restored, doc.Snapshot(), nil
}

// reverseValue takes back what an edit changed and keeps what has changed since, as when a client has noted
// an approval in the entry, or the user has given a wrapped server another argument. It fails if both changed the same.
func reverseValue(before, after, now jsontext.Value) (jsontext.Value, bool) {
	switch {
	case edit.Equal(before, after) || edit.Equal(now, before):
		return now, true
	case edit.Equal(now, after):
		return before, true
	case after.Kind() == '[' && now.Kind() == '[':
		dropped, added, _ := edit.SplitCommonEnd(before, after)
		elements := edit.Elements(now)
		if len(elements) < len(added) || !slices.EqualFunc(elements[:len(added)], added, edit.Equal) {
			return nil, false
		}
		return edit.Marshal(slices.Concat(dropped, elements[len(added):])), true
	case before.Kind() != '{' || after.Kind() != '{' || now.Kind() != '{':
		return nil, false
	}
	result := now
	for _, member := range slices.Concat(edit.Members(before), edit.Members(after)) {
		value, ok := reverseValue(edit.Lookup(before, member.Name), edit.Lookup(after, member.Name), edit.Lookup(now, member.Name))
		if !ok {
			return nil, false
		}
		result = edit.With(result, member.Name, value)
	}
	return result, true
}
