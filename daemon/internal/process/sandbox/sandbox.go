// Package sandbox confines a command: it works out which files the command needs, and puts a step in
// front of it that gives up all else and then becomes the command. Starting that is left to its callers.
package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/mcpmux/mcpmux/daemon/internal/process/command"
	"github.com/mcpmux/mcpmux/internal/known"
)

// Wrap returns the confined form of c, whose program is at path. The caller removes the folder temp once that has ended.
func Wrap(c command.Command, path string) (confined command.Command, temp string, err error) {
	err = Available()
	for _, folder := range c.Sandbox.Lent {
		err = errors.Join(err, os.MkdirAll(folder, 0o700))
	}
	if err == nil {
		temp, err = os.MkdirTemp("", "mcpmux-")
	}
	if err != nil {
		return c, "", err
	}
	grants := GrantsOf(c.Sandbox.Lend(temp))
	c.Env = append(slices.Clip(c.Env), "TMPDIR="+temp, "TMP="+temp, "TEMP="+temp)
	if npmrc := filepath.Join(c.Sandbox.Home, ".npmrc"); isNPM(c.Sandbox.Written) && !grants.readable(npmrc) {
		settings, _ := os.ReadFile(npmrc)
		c.Env = append(c.Env, "npm_config_userconfig="+filepath.Join(temp, "npmrc"))
		err = os.WriteFile(filepath.Join(temp, "npmrc"), npmLogin.ReplaceAll(settings, nil), 0o600)
	}
	return inFront(c, path, grants), temp, err
}

// npmLogin matches what an install script must not see. Without the other settings, a private name would be sought in the public registry.
var npmLogin = regexp.MustCompile(`(?im)^[^=\n]*(_auth|_password|key\W*=).*`)

func isNPM(c command.Command) bool { return known.Parse(c.Program, c.Args).Kind == known.NPM }

func unavailable(format string, args ...any) error {
	return fmt.Errorf("it cannot be confined, and so does not run: "+format, args...)
}
