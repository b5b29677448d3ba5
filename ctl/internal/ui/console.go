package ui

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/mattn/go-runewidth"
	"golang.org/x/term"
)

// Console is a command's three streams. Results go to Out; questions, progress and warnings to Err.
type Console struct {
	In       io.Reader
	Out, Err *Printer
}

// NewConsole wraps the streams.
func NewConsole(in io.Reader, out, err io.Writer) *Console {
	return &Console{In: in, Out: NewPrinter(out), Err: NewPrinter(err)}
}

// Warnf prints a warning.
func (c *Console) Warnf(format string, args ...any) {
	c.Err.Hanging(Yellow("warning: "), Plainf(format, args...))
}

// ErrDeclined means that the user did not say yes.
var ErrDeclined = errors.New("not confirmed; nothing was changed")

// Interactive reports whether a person can be asked.
func (c *Console) Interactive() bool {
	file, ok := c.In.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Confirm returns nil if yes, the value of --yes, is set or the user agrees to question.
func (c *Console) Confirm(ctx context.Context, question string, yes bool) error {
	if yes {
		return nil
	}
	if !c.Interactive() {
		return errors.New("there is no terminal to confirm on, so nothing was changed; pass --yes to go ahead")
	}
	c.Err.Printf("%s [y/N] ", Bold(question))
	line, _ := Read(ctx, func() ([]byte, error) { return bufio.NewReader(c.In).ReadBytes('\n') })
	switch answer := strings.ToLower(strings.TrimSpace(string(line))); {
	case ctx.Err() != nil:
		c.Err.write("\n")
		return ctx.Err()
	case answer == "y" || answer == "yes":
		return nil
	}
	return ErrDeclined
}

// Read waits for a read of stdin until ctx ends. Such a read cannot be cancelled; it ends with the process.
func Read(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	var content []byte
	done := make(chan error, 1)
	go func() {
		var err error
		content, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return content, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Spin shows what is being waited for, on a terminal and if the wait is long enough
// to notice. Call stop before printing anything else; a second call does nothing.
func (c *Console) Spin(activity string) (stop func()) {
	if !c.Err.terminal {
		return func() {}
	}
	activity = Escape(activity)
	if c.Err.width > 0 {
		activity = runewidth.Truncate(activity, c.Err.width-3, "…")
	}
	done := make(chan struct{})
	var spinner sync.WaitGroup
	spinner.Go(func() {
		frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
		ticker := time.NewTicker(100 * time.Millisecond)
		defer ticker.Stop()
		for frame := 0; ; frame++ {
			select {
			case <-ticker.C:
				c.Err.write(fmt.Sprintf("\r%c %s", frames[frame%len(frames)], activity))
			case <-done:
				if frame > 0 {
					c.Err.write("\r\x1b[K")
				}
				return
			}
		}
	})
	return sync.OnceFunc(func() {
		close(done)
		spinner.Wait()
	})
}
