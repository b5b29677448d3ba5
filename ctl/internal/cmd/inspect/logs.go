package inspect

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/complete"
	"github.com/mcpmux/mcpmux/ctl/internal/tail"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/paths"
)

const logPollInterval = 100 * time.Millisecond

// LogsCommand returns mcpctl logs.
func LogsCommand() *cobra.Command {
	var follow bool
	var count int
	cmd := &cobra.Command{
		Use:   "logs [SERVER]",
		Short: "Show the daemon's log, or a server's",
		Long: `Show the end of the daemon's log, or of what a server wrote to stderr, with
secrets masked. It reads the files, so it works with the daemon down.`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: complete.Server,
		RunE: cli.WithLayout(func(cmd *cobra.Command, layout paths.Layout, args []string) (err error) {
			if count < 0 {
				return cli.UsageErrorf("--lines cannot be negative")
			}
			c := cli.Console(cmd)
			path, owner := layout.DaemonLog(), "mcpmuxd"
			if len(args) == 1 {
				if owner, err = complete.OwnName(cmd.Context(), args[0]); err != nil {
					return err
				}
				path = layout.ServerLog(owner)
			}
			if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
				c.Err.Printf("%s has logged nothing yet.\n", owner)
			}
			return printLog(cmd.Context(), c.Out, path, count, follow)
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing new lines")
	cmd.Flags().IntVarP(&count, "lines", "n", 100, "start with the last `N` lines")
	return cmd
}

func printLog(ctx context.Context, out *ui.Printer, path string, count int, follow bool) error {
	log := tail.New(path)
	defer log.Close()
	lines, err := log.Last(count, !follow)
	for {
		for _, line := range lines {
			out.Printf("%s\n", ui.Lines(strings.TrimSuffix(line, "\r")))
		}
		if err != nil || !follow {
			return err
		}
		if err := cli.Pause(ctx, logPollInterval); err != nil {
			return err
		}
		lines, err = log.Read()
	}
}
