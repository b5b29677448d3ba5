//go:build unix

package secret

import (
	"fmt"
	"os/exec"
	"syscall"
	"testing"

	system "github.com/zalando/go-keyring"
)

func TestOnlyASessionWithNoDesktopIsOutOfReach(t *testing.T) {
	security := func(status string) error { return exec.Command("sh", "-c", "exit "+status).Run() }
	for name, c := range map[string]struct {
		answer error
		want   bool
	}{
		"macOS, unlocked":         {security("0"), false},
		"macOS, prompt cancelled": {security("128"), false},
		"macOS over SSH":          {security("36"), true},
		"Windows at the desktop":  {system.ErrNotFound, false},
		"Windows over SSH":        {fmt.Errorf("reading: %w", syscall.Errno(1312)), true},
	} {
		if outOfReach(c.answer) != c.want {
			t.Errorf("%s: want %v", name, c.want)
		}
	}
}
