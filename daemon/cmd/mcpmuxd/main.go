// Command mcpmuxd is the gateway's daemon. This package owns what ties it to the
// system: flags, signals and the service manager. The rest is package host's.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/mcpmux/mcpmux/daemon/internal/host"
	"github.com/mcpmux/mcpmux/internal/ipc"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/version"
)

const usage = `Usage: mcpmuxd [--origin ORIGIN]

Runs the mcpmux daemon in the foreground. There is seldom a need to: the first
client starts it, and so do mcpctl start and mcpctl service install.

  --origin ORIGIN  who started it: foreground (the default), detached,
                   on-demand (it exits when idle), or service (it takes over
                   from a running daemon, and reports to systemd)
  --version        print the version
  --help           print this

TERM and INT let running calls finish, and stop it. HUP reloads the config.
MCPMUX_HOME=DIR gives a separate daemon, with all its files in DIR.
`

func main() {
	flags := flag.NewFlagSet("mcpmuxd", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	showVersion := flags.Bool("version", false, "")
	origin := ipc.Foreground
	flags.Func("origin", "", func(value string) error {
		if origin = ipc.Origin(value); !slices.Contains([]ipc.Origin{ipc.Foreground, ipc.Detached, ipc.OnDemand, ipc.Service}, origin) {
			return errors.New("want foreground, detached, on-demand or service")
		}
		return nil
	})
	switch err := flags.Parse(os.Args[1:]); {
	case errors.Is(err, flag.ErrHelp):
		fmt.Print(usage)
	case err != nil:
		exit(2, fmt.Errorf("%w; see mcpmuxd --help", err))
	case flags.NArg() > 0:
		exit(2, fmt.Errorf("unexpected argument %q; the commands are mcpctl's, see mcpctl --help", flags.Arg(0)))
	case *showVersion:
		fmt.Println("mcpmuxd", version.Version)
	default:
		if err := run(origin); errors.Is(err, ipc.ErrRunning) {
			exit(1, fmt.Errorf("%w; see mcpctl status", err))
		} else if err != nil {
			exit(1, err)
		}
	}
}

func exit(code int, err error) {
	fmt.Fprintln(os.Stderr, "mcpmuxd:", err)
	os.Exit(code)
}

func run(origin ipc.Origin) error {
	layout, err := paths.Find()
	if err != nil {
		return err
	}
	passOnFileLimit()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	reload := make(chan struct{}, 1)
	signals := make(chan os.Signal, 4)
	// With PIPE caught, a closed stderr is no reason to die. Ignoring it would pass that on to the servers.
	signal.Notify(signals, syscall.SIGTERM, os.Interrupt, syscall.SIGHUP)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go heed(ctx, signals, stop, reload)

	options := host.Options{Layout: layout, Origin: origin, Reload: reload, Report: func(host.Report) {}}
	if origin != ipc.Service {
		return host.Run(ctx, options)
	}
	notifier := startNotifier()
	defer notifier.stop()
	options.Report = notifier.report
	return takeOver(ctx, options)
}

// heed lasts as long as the process.
func heed(ctx context.Context, signals <-chan os.Signal, stop func(), reload chan<- struct{}) {
	for received := range signals {
		switch {
		case received == syscall.SIGHUP:
			select {
			case reload <- struct{}{}:
			default: // One is due already.
			}
		case received == os.Interrupt && ctx.Err() != nil:
			// The servers' watcher takes it from here.
			exit(130, errors.New("interrupted again; not waiting for running calls"))
		default:
			stop()
		}
	}
}
