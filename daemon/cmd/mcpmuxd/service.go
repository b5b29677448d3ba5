package main

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	sd "github.com/coreos/go-systemd/v22/daemon"

	"github.com/mcpmux/mcpmux/daemon/internal/host"
	"github.com/mcpmux/mcpmux/internal/ipc"
	"github.com/mcpmux/mcpmux/internal/ipc/rpc"
	"github.com/mcpmux/mcpmux/internal/paths"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// takeOver runs the daemon in place of any that runs now. That one's sessions
// move over as they do in a restart.
func takeOver(ctx context.Context, options host.Options) error {
	patience, cancel := context.WithTimeout(ctx, 2*ipc.ExitWait)
	defer cancel()
	for {
		err := host.Run(ctx, options)
		if !errors.Is(err, ipc.ErrRunning) {
			return err
		}
		askToLeave(patience, options.Layout)
		select {
		case <-time.After(50 * time.Millisecond):
		case <-patience.Done():
			if ctx.Err() != nil {
				return nil
			}
			return err
		}
	}
}

// askToLeave reports nothing: whether the lock comes free is what counts.
func askToLeave(ctx context.Context, layout paths.Layout) {
	conn, err := ipc.Dial(ctx, layout)
	if err != nil {
		return
	}
	if client, err := rpc.Client(conn); err == nil {
		_, _ = pb.NewControlServiceClient(client).Shutdown(ctx, &pb.ShutdownRequest{Restart: true})
		_ = client.Close()
	}
}

// notifier tells systemd how the daemon is. Under another manager it does nothing.
type notifier struct {
	healthy atomic.Pointer[func() bool]
	stop    func()
}

func startNotifier() *notifier {
	ctx, cancel := context.WithCancel(context.Background())
	var watchdog sync.WaitGroup
	n := &notifier{stop: func() {
		cancel()
		watchdog.Wait()
	}}
	if limit, _ := sd.SdWatchdogEnabled(false); limit > 0 {
		watchdog.Go(func() { n.feedWatchdog(ctx, limit/4) })
	}
	return n
}

func (n *notifier) report(report host.Report) {
	if report.Healthy != nil {
		n.healthy.Store(&report.Healthy)
	}
	state := sd.SdNotifyReady
	switch report.Phase {
	case host.Reloading:
		state = sd.SdNotifyReloading
	case host.Stopping:
		state = sd.SdNotifyStopping
	}
	_, _ = sd.SdNotify(false, state+"\nSTATUS="+strings.ReplaceAll(report.Text, "\n", " "))
}

func (n *notifier) feedWatchdog(ctx context.Context, interval time.Duration) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if healthy := n.healthy.Load(); healthy != nil && (*healthy)() {
				_, _ = sd.SdNotify(false, sd.SdNotifyWatchdog)
			}
		}
	}
}
