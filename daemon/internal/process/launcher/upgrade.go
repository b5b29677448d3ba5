package launcher

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/process/command"
)

// ErrNoPackage means that a command has no launcher that is understood.
var ErrNoPackage = errors.New("it is not started by npx, pnpm dlx or uvx, or runs as written")

// noneOldEnough is how npm, pnpm and uv say that the age rules out every version of a package or of a dependency.
var noneOldEnough = regexp.MustCompile(`ETARGET|ENOVERSIONS|ERR_PNPM_NO_(MATURE_)?MATCHING_VERSION|No solution found`)

// Release is a version in the registry. Published is zero if the registry does not say.
type Release struct {
	Version   string    `json:"version"`
	Published time.Time `json:"published,omitzero"`
}

// A step leads from the installed version toward the newest. The stricter of our age and the user's own holds.
type step struct {
	from              string
	newest            Release
	minAge, ownMinAge time.Duration
}

func (s step) newestIsRipe() bool {
	wait := max(s.minAge, s.ownMinAge)
	return wait == 0 || time.Since(s.newest.Published) >= wait
}

// addedAge is the age that the launcher must be given, or 0 if its own settings are to stand.
func (s step) addedAge() time.Duration {
	if s.ownMinAge >= s.minAge {
		return 0
	}
	return s.minAge
}

// Upgrade is the outcome of a look-up.
type Upgrade struct {
	Package string
	// Old is "" if the package was not installed.
	Old, New string
	// Published is the date of New, if that is known and has just been installed.
	Published time.Time
	// HeldBack is a newer version that is too young, if one is known.
	HeldBack string
	// Unchecked says why the registry was not asked.
	Unchecked string
}

// Upgrade installs the version that a command's tag or range means now, however young. Servers that run are left as they are.
func (v *Resolver) Upgrade(ctx context.Context, c command.Command, keepLauncher bool) (Upgrade, error) {
	return v.change(ctx, c, keepLauncher, func(r *request) (Upgrade, error) { return v.upgrade(ctx, r, 0, true) })
}

// change has do change the version of a command's package, while nothing else does.
func (v *Resolver) change(ctx context.Context, c command.Command, keepLauncher bool, do func(*request) (Upgrade, error)) (Upgrade, error) {
	var stderr bytes.Buffer
	r := v.prepare(ctx, c, keepLauncher, &stderr)
	switch {
	case r == nil:
		return Upgrade{}, ErrNoPackage
	case r.Program == "":
		return Upgrade{}, fmt.Errorf("%s is not on the server's PATH", r.parsed.Launcher)
	case r.handling <= askEachStart:
		return Upgrade{Unchecked: fmt.Sprintf("%s resolves it at each start", r.parsed.Launcher)}, nil
	}
	done, err := v.turns.await(ctx, "upgrade "+r.parsed.Name)
	if err != nil {
		return Upgrade{}, err
	}
	defer done()
	outcome, err := do(r)
	outcome.Package = strings.TrimSpace(strings.TrimPrefix(r.parsed.Summary(), string(r.parsed.Launcher)))
	if errors.Is(err, errUnresolved) {
		err = fmt.Errorf("%s failed: %s", r.parsed.Launcher, gist(stderr.String()))
	}
	if err = cmp.Or(context.Cause(ctx), err); err == nil {
		v.faults.Delete(r.key)
	} else if !errors.Is(err, context.Canceled) && !errors.Is(err, errNoPrevious) {
		v.faults.Store(r.key, err.Error())
	}
	return outcome, err
}

// gist puts a launcher's complaints on one line. It leaves out those that a second try has repeated.
func gist(stderr string) string {
	var lines []string
	for line := range strings.Lines(stderr) {
		line = strings.Join(strings.Fields(strings.TrimPrefix(line, "npm error")), " ")
		if line != "" && !slices.Contains(lines, line) && !strings.HasPrefix(line, "A complete log") {
			lines = append(lines, line)
		}
	}
	return cmp.Or(strings.Join(lines, " "), "it gave no reason, as when an install script of the package fails")
}

// upgrade takes a step. Only one that is made byHand ends a hold, or tries a broken version again.
func (v *Resolver) upgrade(ctx context.Context, r *request, minAge time.Duration, byHand bool) (Upgrade, error) {
	began := time.Now()
	old, err := v.find(ctx, r)
	if err == nil {
		// Data from before the first start through us lies with this version.
		var unstarted Resolved
		err = r.data.place(old, &unstarted)
		unstarted.Release()
	}
	if err != nil {
		return Upgrade{}, err
	}
	before := r.record.Version
	outcome := Upgrade{Old: old.Version, New: old.Version}
	switch r.record = v.load(r.key); {
	case r.record.LookedUp.After(began): // It had to be installed.
		outcome.Old = before
	case !old.InCache:
		outcome.Unchecked = "it is installed in the project or globally"
	case r.handling == exactVersion:
		outcome.Unchecked = "its command names this version"
	case byHand:
		r.record.Broken = ""
		fallthrough
	case !r.record.Held:
		err = v.takeStep(ctx, r, step{from: old.Version, minAge: minAge}, &outcome)
	}
	if err == nil && byHand && outcome.Old == outcome.New && len(r.record.Requirements) > 0 {
		// uvx alone would take new dependencies for the same version, and nothing else brings those.
		if res, failure := r.launcher.advance(ctx, r, step{}); failure == nil && res.Version == old.Version {
			err = v.update(r.key, func(rec *record) { rec.add(res) })
		}
	}
	return outcome, err
}

func (v *Resolver) takeStep(ctx context.Context, r *request, s step, outcome *Upgrade) (err error) {
	if s.newest, err = r.launcher.newest(ctx, r); err != nil {
		return err
	}
	var res resolution
	if version := s.newest.Version; version == "" || version != s.from && version != r.record.Broken {
		var known bool
		if s.ownMinAge, known = r.launcher.ownMinAge(ctx, r); !known && s.minAge > 0 {
			return fmt.Errorf("%s did not tell its own minimum age of releases", r.parsed.Launcher)
		}
		var said bytes.Buffer
		r.stderr = io.MultiWriter(r.stderr, &said)
		res, err = r.launcher.advance(ctx, r, s)
		// With --silent they say nothing, but neither does an install script that fails.
		tooYoung := noneOldEnough.MatchString(said.String()) || said.Len() == 0 && !s.newestIsRipe()
		if err != nil && (max(s.minAge, s.ownMinAge) == 0 || !tooYoung) {
			return err
		}
	}
	return v.update(r.key, func(rec *record) {
		if rec.Version != s.from { // A start has fallen back meanwhile.
			return
		}
		rec.LookedUp, rec.Held, rec.Broken, rec.Waiting = time.Now(), false, r.record.Broken, Release{}
		if res.InCache && res.Version != s.from && res.Version != rec.Broken {
			if !rec.Untried || rec.Previous.Version == "" {
				rec.Previous = rec.installation
			}
			res.Circumstances, res.MinAgeMinutes = r.circumstances(), minutes(s.addedAge())
			rec.add(res)
			rec.Suspect, rec.Broken, outcome.New = "", "", res.Version
		}
		if s.newest.Version == rec.Version {
			outcome.Published = s.newest.Published
		} else if s.newest.Version != rec.Broken {
			rec.Waiting, outcome.HeldBack = s.newest, s.newest.Version
		}
	})
}
