//go:build unix

package settings

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
)

const (
	shellTimeout = 5 * time.Second
	systemPath   = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"
)

// askLoginShell tries an interactive shell first, because version managers hook into
// .zshrc and .bashrc, and then a plain one, because those files may hang or start tmux.
func askLoginShell(ctx context.Context, base map[string]string) (string, error) {
	path, err := askShell(ctx, base, "-l", "-i")
	if err != nil && ctx.Err() == nil {
		return askShell(ctx, base, "-l")
	}
	return path, err
}

func askShell(ctx context.Context, base map[string]string, flags ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, shellTimeout)
	defer cancel()
	output, input, err := os.Pipe()
	if err != nil {
		return "", err
	}
	// Closing the pipe ends the read, even if a child of the profile holds it open.
	context.AfterFunc(ctx, func() { _ = output.Close() })

	// The marker tells the answer from what the profile prints. Every shell can run this line, fish and nu too.
	shell, marker := cmp.Or(base["SHELL"], "/bin/sh"), rand.Text()
	command := exec.Command(shell, append(flags, "-c", `/bin/sh -c 'printf "\n%s%s\n" `+marker+` "$PATH"'`)...)
	command.Dir, command.Stdout, command.Env = plan.Home(base), input, []string{"TERM=dumb"}
	for name, value := range base {
		command.Env = append(command.Env, name+"="+value)
	}
	// In a session of its own it cannot take the daemon's terminal.
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = command.Start()
	_ = input.Close()
	if err != nil {
		return "", err
	}
	defer func() {
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
		_ = command.Wait()
	}()

	const longestLine = 1 << 20
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, longestLine)
	for lines.Scan() {
		if path, ok := strings.CutPrefix(lines.Text(), marker); ok {
			return path, nil
		}
	}
	if ctx.Err() != nil {
		return "", fmt.Errorf("%s did not answer within %s", shell, shellTimeout)
	}
	return "", fmt.Errorf("%s ended without an answer", shell)
}
