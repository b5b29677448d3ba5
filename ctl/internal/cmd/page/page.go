// Package page has the command that serves the web page.
package page

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/ctl/internal/web"
	"github.com/mcpmux/mcpmux/internal/browser"
)

// Command returns mcpctl ui.
func Command() *cobra.Command {
	var noOpen bool
	cmd := &cobra.Command{
		Use:        "ui",
		SuggestFor: []string{"web", "dashboard"},
		Short:      "Open a page that shows servers and calls",
		Long: `Serve a page on a free loopback port until you interrupt it, and open the
browser. The page shows memory, servers, logs and calls, and lets you try a
tool. Whoever has the printed address can run your tools, so keep it to
yourself.`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return serve(cmd.Context(), cli.Console(cmd), !noOpen)
		},
	}
	cmd.Flags().BoolVar(&noOpen, "no-open", false, "only print the address")
	return cmd
}

func serve(ctx context.Context, c *ui.Console, open bool) error {
	site, err := web.New(ctx)
	if err != nil {
		return err
	}
	defer site.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return fmt.Errorf("opening a port for the page: %w", err)
	}
	guard := web.NewGuard(listener.Addr().String(), site)
	server := &http.Server{Handler: guard, ReadHeaderTimeout: 10 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()

	c.Out.Printf("%s\n", guard.Address())
	c.Err.Printf("%s\n", ui.Dim("Whoever has this address can run your tools. Press Ctrl-C to stop."))
	if open {
		browser.Open(guard.SingleUseAddress())
	}
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serving the page: %w", err)
	}
	return nil
}
