package container

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/process/command"
)

// removalLimit bounds the wait for an engine that hangs, as one in a paused virtual machine does.
const removalLimit = 15 * time.Second

// A removal is all that is needed to remove one container, even for a later daemon.
type removal struct {
	Engine command.Command `json:"engine"`
	Label  string          `json:"label"`
	// Volumes says that it has --rm, and so goes with its anonymous volumes. Any other stays with its data, as it would without us.
	Volumes bool `json:"volumes"`
	// Name is its --name. One that stays is given another, since its successor needs that.
	Name       string   `json:"name"`
	Exclusives []string `json:"exclusives"`
}

// engineID is equal for commands that reach the same containers.
func (r removal) engineID() string {
	id := append([]string{filepath.Base(r.Engine.Program)}, r.Engine.Args...)
	for _, name := range []string{"DOCKER_HOST", "DOCKER_CONTEXT", "CONTAINER_HOST", "CONTAINER_CONNECTION", "HOME"} {
		id = append(id, r.Engine.Getenv(name))
	}
	return fmt.Sprintf("%q", id)
}

func (r removal) do(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, removalLimit)
	defer cancel()
	ids, err := r.list(ctx)
	if len(ids) == 0 {
		return err
	}
	// The server has had its time to end, and podman's rm would wait another ten seconds.
	_, _ = r.engine(ctx, append([]string{"kill"}, ids...)...)
	if !r.Volumes {
		_, err = r.engine(ctx, append([]string{"wait"}, ids...)...)
		if err == nil && r.Name != "" {
			_, err = r.engine(ctx, "rename", ids[0], r.Name+"-kept-"+rand.Text()[:8])
		}
		return err
	}
	if _, err = r.engine(ctx, append([]string{"rm", "-fv"}, ids...)...); err == nil {
		return nil
	}
	// With --rm the engine may be removing it too, and then refuses us.
	for range 20 {
		if ids, failure := r.list(ctx); len(ids) == 0 {
			return failure
		}
		time.Sleep(100 * time.Millisecond)
	}
	return err
}

func (r removal) list(ctx context.Context) (ids []string, err error) {
	out, err := r.engine(ctx, "ps", "-aq", "--filter", "label="+r.Label)
	return strings.Fields(out), err
}

func (r removal) engine(ctx context.Context, args ...string) (string, error) {
	cmd := r.command(ctx, r.Engine.Program, slices.Concat(r.Engine.Args, args))
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		err = errors.New(strings.Join(strings.Fields(string(exit.Stderr)), " "))
	}
	if err != nil {
		return "", fmt.Errorf("%s %s: %w", filepath.Base(r.Engine.Program), args[0], err)
	}
	return string(out), nil
}

func (r removal) command(ctx context.Context, program string, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.SysProcAttr = append([]string{}, r.Engine.Env...), apart()
	// The project may have been deleted by now.
	if _, err := os.Stat(r.Engine.Dir); err == nil {
		cmd.Dir = r.Engine.Dir
	}
	return cmd
}
