// Package recovery tests what happens when things start, fail and end: servers,
// shims, the daemon and its files.
package recovery
