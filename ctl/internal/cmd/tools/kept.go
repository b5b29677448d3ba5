package tools

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/internal/autostart"
	"github.com/mcpmux/mcpmux/internal/ipc"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/toolname"
)

// A kept session has a folder, whose date is that of its last use. For each of its servers a detached
// holder keeps a real shim open, and lends that shim's stdio to the commands, over a socket in there.

const keptIdleTime = 30 * time.Minute

// endLine asks a holder to end.
const endLine = "\n"

func keptFolder(name string) (string, error) {
	layout, err := paths.Find()
	return layout.State("sessions", paths.FileName(name)), err
}

// joinKept connects to the holder of a shim with these arguments, and starts one if the session has none for that place.
func joinKept(ctx context.Context, name, place string, shimArgs []string) (conn net.Conn, isNew bool, err error) {
	folder, err := keptFolder(name)
	if err != nil {
		return nil, false, err
	}
	_ = os.Chtimes(folder, time.Time{}, time.Now())
	holder := paths.Under(filepath.Join(folder, toolname.Hash(append(shimArgs, place)...)))
	if conn, err = ipc.Dial(ctx, holder); !errors.Is(err, ipc.ErrDown) {
		return conn, false, err
	}
	self, err := os.Executable()
	if err == nil {
		err = autostart.Detach(exec.Command(self, append([]string{"hold", name, holder.StateDir}, shimArgs...)...))
	}
	for deadline := time.Now().Add(ipc.ExitWait); err == nil; err = cli.Pause(ctx, 5*time.Millisecond) {
		if conn, err = ipc.Dial(ctx, holder); !errors.Is(err, ipc.ErrDown) || time.Now().After(deadline) {
			break
		}
	}
	if errors.Is(err, ipc.ErrDown) {
		err = fmt.Errorf("the session %s did not start; see whether %s can be written", name, folder)
	}
	return conn, true, err
}

// endKept ends a session's holders, waits for them, and reports whether it had any.
func endKept(ctx context.Context, name string) (wasOpen bool, err error) {
	folder, err := keptFolder(name)
	holders, _ := os.ReadDir(folder)
	for _, holder := range holders {
		if conn, err := ipc.Dial(ctx, paths.Under(filepath.Join(folder, holder.Name()))); err == nil {
			stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
			_, _ = io.WriteString(conn, endLine)
			_, _ = io.Copy(io.Discard, conn)
			wasOpen, _ = true, stop()
		}
	}
	if err == nil {
		err = ctx.Err()
	}
	return wasOpen, err
}

// HoldCommand returns the holder.
func HoldCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "hold SESSION FOLDER [SHIM-ARG...]",
		Short:              "Keep a shim open for mcpctl call --session",
		Hidden:             true,
		DisableFlagParsing: true,
		Args:               cobra.MinimumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			return hold(cmd.Context(), args[0], paths.Under(args[1]), args[2:])
		},
	}
}

type holder struct {
	shim io.Writer
	// uses counts the commands that are connected, which keep the session from being idle.
	uses sync.RWMutex

	mu sync.Mutex
	// commands each get all that the shim writes, and know their own responses by the id.
	commands map[net.Conn]bool
}

func hold(ctx context.Context, name string, own paths.Layout, shimArgs []string) error {
	program, err := clients.FindProgram(paths.Layout{})
	if err != nil {
		return err
	}
	listener, err := ipc.Listen(own)
	if err != nil {
		return err
	}
	ctx, end := context.WithCancel(ctx)
	defer end()
	session := filepath.Dir(own.StateDir)
	shim := exec.Command(program.Path, shimArgs...)
	input, errIn := shim.StdinPipe()
	output, errOut := shim.StdoutPipe()
	if err = errors.Join(errIn, errOut, shim.Start()); err == nil {
		h := &holder{shim: input, commands: map[net.Conn]bool{}}
		for _, m := range handshake("mcpctl --session "+name, jsonrpc.EmptyObject) {
			_, _ = input.Write(m.AppendLine(nil))
		}
		go h.relay(output, end)
		go h.accept(listener, session, end)
		h.awaitIdle(ctx, session)
		_ = listener.Close()
		_ = input.Close()
		// It would otherwise wait for the calls that are still running.
		overdue := time.AfterFunc(5*time.Second, func() { _ = shim.Process.Kill() })
		err, _ = shim.Wait(), overdue.Stop()
	}
	_, _, _ = os.RemoveAll(own.StateDir), os.Remove(session), os.Remove(ipc.OuterLock(own))
	return err
}

func (h *holder) awaitIdle(ctx context.Context, session string) {
	for {
		info, err := os.Stat(session)
		if err != nil || time.Since(info.ModTime()) >= keptIdleTime && h.uses.TryLock() {
			return
		}
		// The clock of a sleeping machine stands still, so one long wait would not do.
		if cli.Pause(ctx, 2*time.Second) != nil {
			return
		}
	}
}

func (h *holder) accept(listener net.Listener, session string, end func()) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			h.uses.RLock()
			defer h.uses.RUnlock()
			h.locked(func() { h.commands[conn] = true })
			for lines := bufio.NewReader(conn); ; {
				line, err := lines.ReadBytes('\n')
				if string(line) == endLine {
					// The connection closes with this process, which tells the command that the session has ended.
					end()
					return
				} else if err != nil {
					break
				}
				_, _ = h.shim.Write(line) // One write is whole, and a failure shows as the shim's exit.
			}
			_ = conn.Close()
			h.locked(func() { delete(h.commands, conn) })
			_ = os.Chtimes(session, time.Time{}, time.Now())
		}()
	}
}

func (h *holder) locked(f func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f()
}

func (h *holder) relay(shim io.Reader, end func()) {
	defer end()
	for lines := bufio.NewReader(shim); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		h.locked(func() {
			for conn := range h.commands {
				// A command that is suspended must not hold up the others.
				_ = conn.SetWriteDeadline(time.Now().Add(30 * time.Second))
				if _, err := conn.Write(line); err != nil {
					_ = conn.Close()
				}
			}
		})
	}
}
