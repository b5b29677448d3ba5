package ui

import (
	"context"
	"errors"
	"os"
	"strings"

	"golang.org/x/term"
)

// Screen is the whole terminal, redrawn in place.
type Screen struct {
	out     *Printer
	restore func()
}

// OpenScreen takes over the terminal until Close. It calls quit when the user presses q or Ctrl-C.
func (c *Console) OpenScreen(quit context.CancelFunc) (*Screen, error) {
	keys, ok := c.In.(*os.File)
	if !ok || !c.Out.terminal {
		return nil, errors.New("there is no terminal")
	}
	cooked, err := term.MakeRaw(int(keys.Fd()))
	if err != nil {
		return nil, err
	}
	// A read of the terminal cannot be cancelled; it ends with the process.
	go func() {
		defer quit()
		for key := make([]byte, 1); !strings.ContainsAny(string(key), "qQ\x03\x04"); {
			if _, err := keys.Read(key); err != nil {
				return
			}
		}
	}()
	c.Out.write("\x1b[?1049h\x1b[?25l\x1b[?7l") // the other screen, no cursor, no wrapping
	return &Screen{out: c.Out, restore: func() { _ = term.Restore(int(keys.Fd()), cooked) }}, nil
}

// Close gives the terminal back as it was.
func (s *Screen) Close() {
	s.out.write("\x1b[?7h\x1b[?25h\x1b[?1049l")
	s.restore()
}

// Draw replaces what is shown with what paint prints, in one write, so that nothing flickers.
func (s *Screen) Draw(paint func(*Printer)) {
	var frame strings.Builder
	width, height, _ := term.GetSize(int(s.out.w.(*os.File).Fd()))
	paint(&Printer{w: &frame, terminal: true, colour: s.out.colour, width: width})
	lines := strings.Split(strings.TrimSuffix(frame.String(), "\n"), "\n")
	if height > 0 && len(lines) > height {
		lines = append(lines[:height-1], s.out.paint(Dim("… and "+Count(len(lines)-height+1, "more line"))))
	}
	if len(lines) < height {
		lines = append(lines, "\x1b[J")
	}
	s.out.write("\x1b[H\x1b[K" + strings.Join(lines, "\r\n\x1b[K"))
}
