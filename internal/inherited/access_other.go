//go:build !linux

package inherited

// Access names nothing, since only Linux has namespaces and lists all of a process's groups.
func Access() []string { return nil }

// Namespaces names none.
func Namespaces() []string { return nil }
