package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/process/command"
)

// fixLimit bounds the time for which a look-up holds back the error of a start.
const fixLimit = 30 * time.Second

var errNoPrevious = errors.New("there is no earlier version to go back to")

// Worked notes that a version has started well.
func (v *Resolver) Worked(c command.Command, version string) {
	key := PackageKey(c)
	if rec := v.load(key); rec.Version == version && (rec.Untried || rec.Suspect != "") {
		_ = v.update(key, func(rec *record) {
			if rec.Version == version {
				rec.Untried, rec.Suspect, rec.Broken = false, "", cmp.Or(rec.Suspect, rec.Broken)
			}
		})
	}
}

// Failed notes that a version did not start. It returns another one if that is what the command now runs.
func (v *Resolver) Failed(ctx context.Context, c command.Command, version string) (other string) {
	key, neverWorked := PackageKey(c), false
	if v.stateDir == "" {
		return ""
	}
	_ = v.update(key, func(rec *record) {
		switch {
		case rec.Suspect == version, rec.Broken == version: // Another start has failed first.
			other = rec.Version
		case rec.Version != version:
		case rec.Untried && rec.Previous.Version != "":
			rec.installation, rec.Previous, rec.Suspect, other = rec.Previous, installation{}, version, rec.Previous.Version
		default:
			// Where the older version fails as well, the newer one is not to blame.
			rec.Suspect, neverWorked = "", rec.Untried && !rec.Held
		}
	})
	if !neverWorked {
		return other
	}
	// There is no working version to protect, so a fix is taken at once, as the launcher would.
	ctx, cancel := context.WithTimeout(ctx, fixLimit)
	defer cancel()
	if outcome, err := v.Upgrade(ctx, c, false); err == nil && outcome.New != version {
		_ = v.update(key, func(rec *record) { rec.Previous = installation{} })
		return outcome.New
	}
	return ""
}

// Undo goes back to the previous version, and stays there until Upgrade is called.
func (v *Resolver) Undo(ctx context.Context, c command.Command, keepLauncher bool) (Upgrade, error) {
	return v.change(ctx, c, keepLauncher, func(r *request) (Upgrade, error) {
		from := v.load(r.key)
		if from.Previous.Version == "" {
			return Upgrade{}, errNoPrevious
		}
		err := v.update(r.key, func(rec *record) {
			rec.installation, rec.Previous, rec.Held, rec.Waiting = from.Previous, installation{}, true, Release{}
		})
		if err != nil {
			return Upgrade{}, err
		}
		res, err := v.find(ctx, r)
		if err == nil && res.Version != from.Previous.Version {
			err = fmt.Errorf("%s can no longer be installed", from.Previous.Version)
		}
		if err != nil {
			// Or else the newest release, which find has taken in its place, would run without its wait.
			err = errors.Join(err, v.update(r.key, func(rec *record) { *rec = from }))
		}
		return Upgrade{Old: from.Version, New: res.Version}, err
	})
}

// Notes says why a command does not run the newest release. upgrade is the command that takes that. It starts nothing.
func (v *Resolver) Notes(c command.Command, upgrade string) (notes []string) {
	key := PackageKey(c)
	if key == "" {
		return nil
	}
	rec := v.load(key)
	if rec.Broken != "" {
		notes = append(notes, fmt.Sprintf("version %s failed to start, so %s runs until there is a later one", rec.Broken, rec.Version))
	}
	if rec.Held {
		notes = append(notes, fmt.Sprintf("it went back to version %s, and stays there until %s", rec.Version, upgrade))
	}
	if rec.Waiting.Version != "" {
		notes = append(notes, fmt.Sprintf("version %s is %s, and waits until it and its dependencies are old enough; to take it now, run %s",
			rec.Waiting.Version, rec.Waiting.age(), upgrade))
	}
	if fault, failed := v.faults.Load(key); failed {
		notes = append(notes, fmt.Sprint("the look-up of a new version failed: ", fault))
	}
	return notes
}

func (r Release) age() string {
	switch age := max(0, time.Since(r.Published)); {
	case r.Published.IsZero():
		return "of unknown age"
	case age < 2*time.Hour:
		return fmt.Sprintf("%d min old", age/time.Minute)
	case age < 3*day:
		return fmt.Sprintf("%d hours old", age/time.Hour)
	default:
		return fmt.Sprintf("%d days old", age/day)
	}
}
