package activity

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

func inspect(pid, root int) (s sample, err error) {
	s.runs, err = ofEachThread(pid, "schedstat")
	if err != nil || strings.HasPrefix(s.runs, "0 0 0") {
		return s, errors.Join(err, errors.ErrUnsupported)
	}
	dir := fmt.Sprintf("/proc/%d/", pid)
	var stdio []string
	for fd := range 3 {
		target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", root, fd))
		stdio = append(stdio, target)
	}
	files, unlisted := os.ReadDir(dir + "fd")
	for _, file := range files {
		if target, _ := os.Readlink(dir + "fd/" + file.Name()); !slices.Contains(stdio, target) {
			s.busy = cmp.Or(s.busy, held(dir, file, target))
		}
	}
	counts, _ := os.ReadFile(dir + "io")
	var other, bytes, writes, toDisk int64
	_, err = fmt.Sscanf(string(counts), "rchar: %d\nwchar: %d\nsyscr: %d\nsyscw: %d\nread_bytes: %d\nwrite_bytes: %d", &other, &bytes, &other, &writes, &other, &toDisk)
	if toDisk > 0 && !countsReads() {
		s.busy = cmp.Or(s.busy, wroteFile)
	}
	// Threads wake each other by writing eight bytes.
	s.written = max(bytes-8*writes, 0)
	return s, errors.Join(unlisted, err)
}

// held says what an open file is held for, or "" if that is the process's own affair.
func held(dir string, file os.DirEntry, target string) string {
	details, _ := os.ReadFile(dir + "fdinfo/" + file.Name())
	switch {
	case strings.HasPrefix(target, "socket:"):
		return holdsSocket
	case strings.Contains(string(details), "notify "):
		return "it watches files"
	case strings.Contains(string(details), "\nlock:"):
		return "it holds a lock"
	case !strings.HasPrefix(target, "/") || slices.Contains(inertFiles, target):
		return ""
	case filepath.Dir(target) == "/proc": // A confined server holds its own folder there.
		return ""
	}
	// The link's own mode says how the file was opened.
	link, err := file.Info()
	opened, gone := os.Stat(dir + "fd/" + file.Name())
	if err != nil || gone != nil || link.Mode()&0o200 != 0 || !opened.Mode().IsRegular() {
		return holdsFile
	}
	return ""
}

func children(pid int) (pids []int, err error) {
	list, err := ofEachThread(pid, "children")
	for word := range strings.FieldsSeq(list) {
		child, _ := strconv.Atoi(word)
		pids = append(pids, child)
	}
	return pids, err
}

func ofEachThread(pid int, file string) (string, error) {
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	var all []byte
	for _, thread := range threads {
		content, unread := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/%s", pid, thread.Name(), file))
		all, err = append(all, content...), cmp.Or(err, unread)
	}
	return string(all), err
}

func sessionOf(pid int) int {
	session, _ := unix.Getsid(pid)
	return session
}

// countsWrites reports whether the count of bytes for the disk shows even the smallest file in a place.
func countsWrites(place string) bool {
	var system unix.Statfs_t
	return unix.Statfs(place, &system) == nil && system.Type != unix.TMPFS_MAGIC && !countsReads()
}

// countsReads reports an ext4 without a journal, where that count also rises with the access times of files.
var countsReads = sync.OnceValue(func() bool {
	journals, _ := filepath.Glob("/sys/fs/ext4/*/journal_task")
	return slices.ContainsFunc(journals, func(file string) bool {
		task, _ := os.ReadFile(file)
		return strings.HasPrefix(string(task), "<none>")
	})
})
