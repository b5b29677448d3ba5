package shim

import (
	"context"

	"github.com/mcpmux/mcpmux/shim/internal/stream"
)

// children are none here: a named pipe carries no open files, so the daemon starts every server.
type children struct{ relay *Relay }

func (*children) summon(context.Context, stream.Summons) {}
func (*children) kept() []stream.Child                   { return nil }
func (*children) takeOver(bool) *directServer            { return nil }
func (*children) beginLeaving()                          {}
func (*children) leave() ExitError                       { return 0 }
