//go:build unix

// Package inherited reads what a child inherits from this process beside its folder and its
// environment, so that the daemon can start a server as the client would have, or tell that it cannot.
package inherited

import (
	"sync"
	"syscall"
)

var (
	// The mask can only be read by setting it, so that is done before anything makes a file.
	umask = func() uint32 {
		mask := syscall.Umask(0o077)
		syscall.Umask(mask)
		return uint32(mask)
	}()
	starting sync.RWMutex
)

// Umask returns the permissions that this process's new files go without.
func Umask() uint32 { return umask }

// WithUmask has the process that start starts inherit a mask, or this process's own if it is nil.
// The mask is the whole process's meanwhile, which does no harm to files that are made private.
func WithUmask(mask *uint32, start func() error) error {
	if mask == nil {
		starting.RLock()
		defer starting.RUnlock()
		return start()
	}
	starting.Lock()
	defer starting.Unlock()
	defer syscall.Umask(syscall.Umask(int(*mask &^ 0o700)))
	return start()
}
