package autostart

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/mcpmux/mcpmux/internal/ipc"
	"github.com/mcpmux/mcpmux/internal/manager"
	"github.com/mcpmux/mcpmux/internal/paths"
)

// throughManager gives ipc.ErrDown if the manager does not bring the daemon up.
func throughManager(ctx context.Context, layout paths.Layout, m manager.Manager) (net.Conn, error) {
	// The rest of the time is for starting the daemon without it.
	ctx, cancel := context.WithTimeout(ctx, ipc.ExitWait)
	defer cancel()
	// Asking again covers a manager that had not yet seen the last daemon exit,
	// and a start that it dropped for a stop.
	const attempts, patience = 20, 250 * time.Millisecond
	for attempt, failures := 0, 0; attempt < attempts && failures < 2 && m.Installed(); attempt++ {
		if m.Start(ctx) != nil {
			failures++
			continue
		}
		impatient := make(chan struct{})
		time.AfterFunc(patience, func() { close(impatient) })
		if conn, err := await(ctx, layout, impatient); err == nil || ctx.Err() == nil && !errors.Is(err, ipc.ErrDown) {
			return conn, err
		}
	}
	return ipc.Dial(context.WithoutCancel(ctx), layout)
}
