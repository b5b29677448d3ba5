package launcher

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/process/command"
	"github.com/mcpmux/mcpmux/internal/redact"
	"github.com/mcpmux/mcpmux/internal/statefile"
)

const (
	recordFormat = 1
	// mostResolutions bounds the folders and environments that are remembered for one package.
	mostResolutions = 24
	// forgetAfter is how long the files of a package stay after its last start.
	forgetAfter = 90 * 24 * time.Hour
)

// An installation is one version in a launcher's cache, with all that it takes to get the same dependencies again.
type installation struct {
	Version string `json:"version"`
	// Exact says that the launcher was given Version in the place of the tag or range.
	Exact bool `json:"exact"`
	// Installed is when that was first done, and MinAgeMinutes the age that we then asked of releases.
	Installed     time.Time `json:"installed,omitzero"`
	MinAgeMinutes int       `json:"minAgeMinutes,omitzero"`
	// Requirements are a Python package's dependencies, each with its version.
	Requirements []string `json:"requirements,omitempty"`
	// Untried says that it has yet to list its tools.
	Untried bool `json:"untried,omitzero"`
}

func (i installation) minAge() time.Duration { return time.Duration(i.MinAgeMinutes) * time.Minute }

func minutes(age time.Duration) int { return int((age + time.Minute - 1) / time.Minute) }

// A resolution is what a launcher would run. It holds neither the server's arguments nor what the server inherits.
type resolution struct {
	Argv []string `json:"argv"`
	Dir  string   `json:"dir"`
	// Env is what the launcher sets, and PathPrefix what it puts before the PATH.
	Env        []string `json:"env"`
	PathPrefix string   `json:"pathPrefix"`

	installation
	// Script is the file that a Node package runs.
	Script string `json:"script"`
	// InCache says that the launcher has installed the package, and not the user.
	InCache bool `json:"inCache"`
	// Lock is a file whose shared lock keeps the launcher from deleting the package.
	Lock string `json:"lock"`

	// It holds for as long as Files have this Stamp, under these Circumstances. Without Files it holds for one start.
	Files         []string `json:"files"`
	Stamp         string   `json:"stamp"`
	Circumstances string   `json:"circumstances"`
}

// storable keeps what a launcher has read from its config out of our files, if that is a credential.
func (res resolution) storable() bool {
	return len(res.Files) > 0 && !slices.ContainsFunc(res.Env, func(entry string) bool {
		name := variableName(entry)
		return name == "PATH" || redact.IsCredentialName(name) || redact.HasCredential(entry[len(name):])
	})
}

// A record is what is remembered of one package from one source.
type record struct {
	// The installation is the one that starts, and Previous the last one before it that worked.
	installation
	Previous installation `json:"previous,omitzero"`
	// Held says that the user has gone back to this version.
	Held bool `json:"held,omitzero"`
	// A version that did not start is the Suspect. It is Broken once the previous one has started in its place.
	Suspect string `json:"suspect,omitzero"`
	Broken  string `json:"broken,omitzero"`
	// Waiting is the newest release, if the last look-up has left it.
	Waiting  Release   `json:"waiting,omitzero"`
	LookedUp time.Time `json:"lookedUp,omitzero"`
	// Resolutions has the newest first.
	Resolutions []resolution `json:"resolutions"`
}

func (rec record) holding(circumstances string) (resolution, bool) {
	for _, res := range rec.Resolutions {
		if res.Circumstances == circumstances && (!res.InCache || res.Version == rec.Version) && res.Stamp == stamp(res.Files) {
			return res, true
		}
	}
	return resolution{}, false
}

// add keeps what is known of an installation that has only been found again.
func (rec *record) add(res resolution) {
	if res.InCache && res.Version == rec.Version {
		rec.Exact, rec.Requirements = res.Exact, res.Requirements
	} else if res.InCache {
		rec.installation, rec.Waiting = res.installation, Release{}
		rec.Untried = true
	}
	if res.storable() {
		res.Stamp = stamp(res.Files)
		others := slices.DeleteFunc(rec.Resolutions, func(old resolution) bool {
			return old.Circumstances == res.Circumstances && (old.Version == res.Version || old.Version != rec.Previous.Version)
		})
		rec.Resolutions = append([]resolution{res}, others[:min(len(others), mostResolutions-1)]...)
	}
}

// packageFile names a file in the folder that a package has below the state folder. All of these may be deleted.
func packageFile(stateDir, key, name string) string {
	return filepath.Join(stateDir, "launchers", key, name)
}

func (v *Resolver) load(key string) record {
	rec, _ := statefile.Load[record](packageFile(v.stateDir, key, "record.json"), recordFormat)
	rec.Installed = cmp.Or(rec.Installed, rec.LookedUp) // Older records have only that.
	return rec
}

// update saves a change to a record. If that fails, the launcher is asked again at the next start.
func (v *Resolver) update(key string, change func(*record)) error {
	v.records.Lock()
	defer v.records.Unlock()
	rec := v.load(key)
	before := rec.Version
	change(&rec)
	if err := statefile.Save(packageFile(v.stateDir, key, "record.json"), recordFormat, rec); err != nil || before == "" || before == rec.Version {
		return err
	}
	_ = os.RemoveAll(packageFile(v.stateDir, key, "compile-cache"))
	return statefile.Replace(packageFile(v.stateDir, key, "build"), []byte(rec.Version), 0o600)
}

// PackageKey is equal for commands that are upgraded together, and "" for one without a launcher.
func PackageKey(c command.Command) string {
	if r := parse(c); r != nil {
		return r.key
	}
	return ""
}

// Build returns a text that changes when a launcher's command comes to mean another version from
// the registry. The first installation is no change. It is "" for other commands, and starts nothing.
func Build(stateDir string, c command.Command) string {
	key := PackageKey(c)
	if key == "" || stateDir == "" {
		return ""
	}
	upgraded, _ := os.ReadFile(packageFile(stateDir, key, "build"))
	return string(upgraded)
}

// forgetUnused deletes the folders of packages that have not been started for a long time.
func forgetUnused(stateDir string) {
	folders, _ := os.ReadDir(packageFile(stateDir, "", ""))
	for _, folder := range folders {
		if info, err := folder.Info(); err == nil && time.Since(info.ModTime()) > forgetAfter {
			_ = os.RemoveAll(packageFile(stateDir, folder.Name(), ""))
		}
	}
}

func digest(lists ...[]string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", lists))
	return fmt.Sprintf("%x", sum[:12])
}

// stamp changes when one of the files appears, changes or goes.
func stamp(files []string) string {
	var states []string
	for _, file := range files {
		if info, err := os.Stat(file); err == nil {
			states = append(states, fmt.Sprintln(file, info.Size(), info.ModTime().UnixNano()))
		}
	}
	return digest(states)
}

func exists(file string) bool {
	_, err := os.Stat(file)
	return err == nil
}

// realPath is "" for a file that does not exist.
func realPath(file string) string {
	if file == "" {
		return ""
	}
	resolved, _ := filepath.EvalSymlinks(file)
	return resolved
}
