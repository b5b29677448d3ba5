package inherited

import (
	"os"
	"strconv"
)

// Access names what decides which files and hosts a process reaches: its namespaces and its groups.
// A container or a sandbox may share the home folder, and so the daemon's socket, and little else.
func Access() []string {
	names := namespaces("mnt", "net", "user")
	groups, _ := os.Getgroups()
	for _, group := range append(groups, os.Getegid()) {
		names = append(names, "group "+strconv.Itoa(group))
	}
	return names
}

// Namespaces names those in which two processes must both be to mean the same by a path, a host or a pid.
func Namespaces() []string { return namespaces("mnt", "net", "user", "pid") }

func namespaces(kinds ...string) (names []string) {
	for _, kind := range kinds {
		if namespace, err := os.Readlink("/proc/self/ns/" + kind); err == nil {
			names = append(names, "namespace "+namespace)
		}
	}
	return names
}
