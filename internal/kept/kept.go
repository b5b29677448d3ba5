// Package kept remembers which engines have containers that were stopped and left, and counts those.
package kept

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpmux/mcpmux/internal/statefile"
)

// Label marks the containers that are left when their server stops.
const Label = "mcpmux.kept"

const format = 1

// Engine is docker or podman, with the options and variables that say which containers it sees.
type Engine struct {
	Program   string
	Args, Env []string
}

func folder(stateDir string) string { return filepath.Join(stateDir, "containers", "kept") }

// Remember notes an engine, once for each id.
func Remember(stateDir, id string, e Engine) error {
	return statefile.Save(filepath.Join(folder(stateDir), fmt.Sprintf("%x.json", sha256.Sum256([]byte(id)))), format, e)
}

// Engines returns all that were noted.
func Engines(stateDir string) (engines []Engine) {
	files, _ := os.ReadDir(folder(stateDir))
	for _, file := range files {
		if e, err := statefile.Load[Engine](filepath.Join(folder(stateDir), file.Name()), format); err == nil {
			engines = append(engines, e)
		}
	}
	return engines
}

// Listing returns the arguments with which the engine lists the containers that were left.
func (e Engine) Listing() []string {
	return slices.Concat(e.Args, []string{"ps", "-a", "--filter", "status=exited", "--filter", "label=" + Label})
}

// Count is 0 if the engine does not answer.
func (e Engine) Count(ctx context.Context) int {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, e.Program, append(e.Listing(), "-q")...)
	cmd.Env, cmd.WaitDelay = e.Env, time.Second
	ids, _ := cmd.Output()
	return len(strings.Fields(string(ids)))
}
