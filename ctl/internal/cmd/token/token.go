// Package token has the commands for the tokens with which clients reach the gateway over HTTP.
package token

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/complete"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/show"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/access"
	"github.com/mcpmux/mcpmux/internal/baseenv"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/ipc"
	"github.com/mcpmux/mcpmux/internal/paths"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// Command returns mcpctl token.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Let clients in over HTTP",
		Long: `A client that reaches the gateway over HTTP needs a token, which decides its
servers and its project. The user config turns the listener on:

  "http": {"listen": "127.0.0.1:7411"}`,
	}
	cmd.AddCommand(createCommand(), listCommand(), revokeCommand())
	return cmd
}

// described is a token in JSON.
type described struct {
	Name      string   `json:"name"`
	Only      []string `json:"only"`
	Project   string   `json:"project"`
	CreatedMs int64    `json:"createdUnixMs"`
}

func createCommand() *cobra.Command {
	var token access.Token
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Make a token, and show it once",
		Long: `Make a token, and print it with the URL and the lines to paste into each client.
Only its hash is stored, so it cannot be shown again. The daemon is started if it
is not running.`,
		Args:              cobra.MatchAll(cobra.ExactArgs(1), func(_ *cobra.Command, args []string) error { return access.CheckName(args[0]) }),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: cli.WithLayout(func(cmd *cobra.Command, layout paths.Layout, args []string) error {
			token.Name = args[0]
			if err := settle(cmd, &token); err != nil {
				return err
			}
			return create(cmd.Context(), cli.Console(cmd), layout, token, asJSON)
		}),
	}
	cmd.Flags().StringSliceVar(&token.Only, "only", nil, "allow only these `SERVERS`, separated by commas")
	cmd.Flags().StringVar(&token.Project, "project", "", "serve it as a client started in this `DIR`")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	_ = cmd.MarkFlagDirname("project")
	return cmd
}

// settle checks the flags. An empty value, as from an unset variable, must not make a token for everything.
func settle(cmd *cobra.Command, token *access.Token) (err error) {
	for at, name := range token.Only {
		token.Only[at] = strings.TrimSpace(name)
	}
	isInvalid := func(name string) bool { return config.CheckName(strings.TrimPrefix(name, "!")) != nil }
	if cmd.Flags().Changed("only") && (len(token.Only) == 0 || slices.ContainsFunc(token.Only, isInvalid)) {
		return cli.UsageErrorf("--only needs names of servers, separated by commas")
	}
	if !cmd.Flags().Changed("project") {
		return nil
	}
	if info, err := os.Stat(token.Project); err != nil || !info.IsDir() {
		return cli.UsageErrorf("--project %q is not a folder", token.Project)
	}
	token.Project, err = filepath.Abs(token.Project)
	token.Project = config.RealPath(token.Project)
	return err
}

func create(ctx context.Context, c *ui.Console, layout paths.Layout, token access.Token, asJSON bool) error {
	if user, err := config.Load(layout.ConfigFile); err != nil || user.Listener == nil && !user.Broken {
		return fmt.Errorf(`serving HTTP is off; add "http": {"listen": "127.0.0.1:7411"} to %s, and run this again`, ui.Path(layout.ConfigFile))
	}
	daemon, err := control.Ensure(ctx, ipc.OnDemand)
	if err != nil {
		return err
	}
	defer daemon.Close()
	if _, err := daemon.Reload(ctx, &pb.ReloadRequest{}); err != nil {
		return err
	}
	status, err := daemon.Status(ctx, &pb.Caller{Dir: []byte(token.Project)})
	listener := status.GetDaemon().GetHttp()
	switch {
	case err != nil:
		return err
	case listener == nil:
		return errors.New("mcpmuxd does not serve HTTP; run mcpctl check, or mcpctl restart after an upgrade")
	case listener.GetUrl() == "":
		return fmt.Errorf("no token was made, as mcpmuxd does not listen: %s", listener.GetError())
	}
	dir, _ := os.Getwd()
	// A token's servers get no variable of any shell or client.
	unknown, err := complete.Selection(ctx, cmp.Or(token.Project, dir), baseenv.Filter(os.Environ()), token.Only)
	if err != nil {
		return err
	}
	secret, err := access.Create(layout, token)
	if err != nil {
		return err
	}
	if _, err := daemon.Reload(ctx, &pb.ReloadRequest{}); err != nil {
		return errors.Join(err, access.Revoke(layout, token.Name))
	}
	warnOfMissingServers(c, token, unknown, status.GetServers())
	if asJSON {
		return c.Out.JSON(struct {
			Name    string   `json:"name"`
			URL     string   `json:"url"`
			Token   string   `json:"token"`
			Only    []string `json:"only"`
			Project string   `json:"project"`
		}{token.Name, listener.GetUrl(), secret, token.Only, token.Project})
	}
	printSetup(c.Out, listener.GetUrl(), secret)
	return nil
}

func warnOfMissingServers(c *ui.Console, token access.Token, unknown []string, servers []*pb.Server) {
	if len(token.Only) == 0 && !slices.ContainsFunc(servers, control.InConfig) {
		c.Warnf("the config has no servers yet, and a token gets a wrapped server only if --only names it")
	}
	for _, name := range unknown {
		c.Warnf("there is no server named %q yet; the token will get one that is added to the config", name)
	}
}

func listCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use: "list", Short: "List the tokens", Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: cli.WithLayout(func(cmd *cobra.Command, layout paths.Layout, _ []string) error {
			tokens, err := access.Load(layout)
			if err != nil {
				return err
			}
			return list(cli.Console(cmd), tokens, asJSON)
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func list(c *ui.Console, tokens []access.Token, asJSON bool) error {
	var all []described
	table := ui.NewTable("TOKEN", "AGE>", "SERVERS", "PROJECT")
	for _, t := range tokens {
		all = append(all, described{t.Name, t.Only, t.Project, t.Created.UnixMilli()})
		servers, project := "all", show.OrDash("")
		if len(t.Only) > 0 {
			servers = strings.Join(t.Only, ",")
		}
		if t.Project != "" {
			project = ui.Tail(ui.Path(t.Project))
		}
		table.Row(ui.Plain(t.Name), ui.Plain(ui.Age(time.Since(t.Created))), ui.Plain(servers), project)
	}
	switch {
	case asJSON:
		return c.Out.JSON(struct {
			Tokens []described `json:"tokens"`
		}{all})
	case len(tokens) == 0:
		c.Err.Printf("There are no tokens; mcpctl token create NAME makes one.\n")
	default:
		c.Out.Table(table)
	}
	return nil
}

func revokeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "revoke NAME", Short: "Remove a token, and end its sessions and streams", Args: cobra.ExactArgs(1), ValidArgsFunction: completeTokens,
		RunE: cli.WithLayout(func(cmd *cobra.Command, layout paths.Layout, args []string) error {
			if err := access.Revoke(layout, args[0]); err != nil {
				return err
			}
			if err := control.ReloadIfRunning(cmd.Context()); err != nil {
				return fmt.Errorf("%s is removed, but the running daemon may accept it until mcpctl reload: %w", args[0], err)
			}
			cli.Console(cmd).Out.Printf("Revoked %s.\n", args[0])
			return nil
		}),
	}
}

func completeTokens(_ *cobra.Command, given []string, _ string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	if layout, err := paths.Find(); err == nil && len(given) == 0 {
		tokens, _ := access.Load(layout)
		for _, t := range tokens {
			names = append(names, t.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
