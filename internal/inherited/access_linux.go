package inherited

import (
	"os"
	"strconv"
)

// Access names what decides which files and hosts a process reaches: its namespaces and its groups.
// A container or a sandbox may share the home folder, and so the daemon's socket, and little else.
func Access() (names []string) {
	for _, kind := range []string{"mnt", "net", "user"} {
		if namespace, err := os.Readlink("/proc/self/ns/" + kind); err == nil {
			names = append(names, "namespace "+namespace)
		}
	}
	groups, _ := os.Getgroups()
	for _, group := range append(groups, os.Getegid()) {
		names = append(names, "group "+strconv.Itoa(group))
	}
	return names
}
