// Package activity says whether a process tree does anything, from what the
// system shows of it and without waking it. When to look is left to its callers.
package activity

import (
	"cmp"
	"errors"
	"hash/maphash"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// Reading is what a tree showed at one moment.
type Reading struct {
	// Wakeups is equal in two readings only if no thread woke, and no process came or went, between them. It is no count.
	Wakeups uint64
	// Busy is a clause that says why the tree must keep running though it may never wake, or "".
	Busy string
}

const (
	holdsSocket = "it holds a socket"
	holdsFile   = "it holds a file open"
	wroteFile   = "it has written a file"
	unmeasured  = "its activity cannot be measured here"
)

// Unmeasured is the reading of a tree that cannot be read.
var Unmeasured = Reading{Busy: unmeasured}

var (
	seed     = maphash.MakeSeed()
	lockName = regexp.MustCompile(`(?i)(?:^|[^b])lock(?:file)?$`)
	// inertFiles are opened by runtimes for their own use.
	inertFiles = []string{"/", "/dev/null", "/dev/random", "/dev/urandom"}
)

// A sample is what one process shows.
type sample struct {
	// runs changes whenever one of its threads runs.
	runs string
	busy string
	// written is a lower bound of the bytes that it and its ended children wrote to files, pipes and sockets.
	written int64
}

// Observe reads the tree of a process that was started at since, and from whose stdout and
// stderr together output bytes have been read. What it wrote beyond those went to a file.
func Observe(pid int, since time.Time, output int64) Reading {
	root := &process.Process{Pid: int32(pid)}
	env, err := root.Environ()
	if err != nil {
		return Unmeasured
	}
	var reading Reading
	var written int64
	members := append([]int{pid}, detached(root, env)...)
	for i := 0; i < len(members); i++ {
		s, err := inspect(members[i], pid)
		below, unlisted := children(members[i])
		if errors.Join(err, unlisted) != nil {
			s.busy = unmeasured
		}
		members = append(members, below...)
		reading.Wakeups += maphash.String(seed, s.runs)
		reading.Busy = cmp.Or(reading.Busy, s.busy)
		written += s.written
	}
	switch {
	case reading.Busy != "":
	case written > output:
		reading.Busy = wroteFile
	case slices.ContainsFunc(places(root, env), func(place string) bool { return hasUncountedFile(place, since) }):
		reading.Busy = "it may have written a file"
	}
	return reading
}

// detached returns the descendants that have lost their parent. The system hands each to an
// ancestor of the root, among whose children its session or the supervisor's mark gives it away.
func detached(root *process.Process, env []string) (found []int) {
	mark := slices.IndexFunc(env, func(pair string) bool { return strings.HasPrefix(pair, "MCPMUX_TREE=") })
	for ancestor, _ := root.Ppid(); ancestor > 0; ancestor, _ = (&process.Process{Pid: ancestor}).Ppid() {
		adopted, _ := children(int(ancestor))
		for _, pid := range adopted {
			theirs, _ := (&process.Process{Pid: int32(pid)}).Environ()
			if pid != int(root.Pid) && (sessionOf(pid) == int(root.Pid) || mark >= 0 && slices.Contains(theirs, env[mark])) {
				found = append(found, pid)
			}
		}
	}
	return found
}

// places returns the temporary folders, and the files and folders that a process was told of.
func places(root *process.Process, env []string) []string {
	dir, _ := root.Cwd()
	args, _ := root.CmdlineSlice()
	paths := []string{dir}
	if !slices.ContainsFunc(env, func(pair string) bool { return strings.HasPrefix(pair, "TMPDIR=") }) {
		paths = append(paths, "/tmp")
	}
	for _, word := range slices.Concat(args, env) {
		if path := word[strings.IndexByte(word, '=')+1:]; filepath.IsAbs(path) && !strings.HasPrefix(word, "NODE_COMPILE_CACHE=") && !strings.HasPrefix(word, "MCPMUX_") {
			paths = append(paths, path)
		}
	}
	return paths
}

// hasUncountedFile looks for what the counts of written bytes can miss: a lock, and a
// very small file. Nothing says who made one, so any that is new enough counts.
func hasUncountedFile(place string, since time.Time) bool {
	const small = 1 << 10
	paths, counted := []string{place}, countsWrites(place)
	entries, _ := os.ReadDir(place)
	for _, entry := range entries {
		paths = append(paths, filepath.Join(place, entry.Name()))
	}
	return slices.ContainsFunc(paths, func(path string) bool {
		isLock := lockName.MatchString(filepath.Base(path))
		if counted && !isLock {
			return false
		}
		info, err := os.Lstat(path)
		// The clock of files lags by up to a tick.
		if err != nil || info.ModTime().Before(since.Add(-10*time.Millisecond)) {
			return false
		}
		return isLock && (info.IsDir() || info.Size() < small) || info.Mode().IsRegular() && info.Size() > 0 && info.Size() < small
	})
}
