// Package signin has the commands for logins and secrets.
package signin

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/cmd/lifecycle"
	"github.com/mcpmux/mcpmux/ctl/internal/cmd/signin/login"
	"github.com/mcpmux/mcpmux/ctl/internal/complete"
	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/browser"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/oauth"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/secret"
	"github.com/mcpmux/mcpmux/internal/trust"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// LoginCommand returns mcpctl login.
func LoginCommand() *cobra.Command {
	var configFile string
	var scopes []string
	var noBrowser bool
	cmd := &cobra.Command{
		Use:   "login SERVER",
		Short: "Log in to a remote server",
		Long: `Log in to a remote server with OAuth, in your browser. One login serves every
client, and the daemon keeps it fresh.

Where there is no browser, open the printed address on another machine, and
paste back the address at which that browser ends up.`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: complete.Server,
	}
	cli.ConfigFlag(cmd, &configFile)
	cmd.Flags().StringArrayVar(&scopes, "scope", nil, "ask for this `SCOPE` as well as those granted before")
	cmd.Flags().BoolVar(&noBrowser, "no-browser", false, "only print the address")
	cmd.RunE = cli.WithLayout(func(cmd *cobra.Command, layout paths.Layout, args []string) error {
		c, name := cli.Console(cmd), args[0]
		caller, err := control.NewCaller(configFile)
		if err != nil {
			return err
		}
		server, err := remoteServer(layout, caller, name)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		for header := range server.Headers {
			if strings.EqualFold(header, "Authorization") {
				return fmt.Errorf("%s: its entry has an Authorization header, which is sent in place of a login; remove that first", name)
			}
		}
		secrets := secret.Open(layout)
		if err := login.Login(cmd.Context(), secrets, server, loginPrompt(c, name, scopes, noBrowser)); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		c.Out.Printf("Logged in to %s. The tokens are in %s.\n", name, SecretPlace(secrets.Logins()))
		servers, err := restartIfRunning(cmd.Context(), caller, name)
		if err != nil || len(servers) == 0 {
			return err
		}
		return lifecycle.ReportStarted(c, servers, true)
	})
	return cmd
}

func loginPrompt(c *ui.Console, name string, scopes []string, noBrowser bool) login.Prompt {
	pasted := make(chan string)
	return login.Prompt{
		Scopes: strings.Fields(strings.Join(scopes, " ")),
		Pasted: pasted,
		Stray: func() {
			c.Warnf("that is not the address at which this login ends; paste all of it, from http://")
		},
		Open: func(address string) {
			c.Err.Printf("To log in to %s, open:\n\n", name)
			c.Out.Printf("%s\n", address)
			c.Err.Printf("\nWaiting. If the browser is on another machine, paste here the address at which it ends up.\n")
			if !noBrowser {
				browser.Open(address)
			}
			// A read of the terminal cannot be cancelled; it ends with the process.
			go func() {
				for lines := bufio.NewScanner(c.In); lines.Scan(); {
					pasted <- lines.Text()
				}
			}()
		},
	}
}

var errNoEntry = control.NotFoundf("there is no such server in the config")

// remoteServer returns the entry that a client started here would get under that name.
func remoteServer(layout paths.Layout, caller *pb.Caller, name string) (oauth.Server, error) {
	dir := string(caller.Dir)
	file, entry, err := findEntry(configfile.InUse(layout, dir, string(caller.ConfigFile)), name)
	if err != nil {
		return oauth.Server{}, err
	}
	if entry.Type == config.Stdio {
		return oauth.Server{}, errors.New("it is a local server; only one with a url has a login")
	}
	if len(caller.ConfigFile) == 0 && file.Path != layout.ConfigFile {
		approvals, err := trust.Load(layout)
		if err != nil {
			return oauth.Server{}, err
		}
		if !approvals.Approves(file, name) {
			return oauth.Server{}, fmt.Errorf("its entry in %s waits for approval; run mcpctl trust", file.Path)
		}
	}
	expanded, err := configfile.ExpandEntry(layout, dir, file, entry)
	return oauth.Server{Name: name, URL: expanded.URL, Headers: expanded.Headers, OAuth: expanded.OAuth, Env: os.Environ()}, err
}

// findEntry lets the first file win, even where its entry is faulty.
func findEntry(files []*config.File, name string) (*config.File, *config.Entry, error) {
	for _, file := range files {
		switch entry := file.Server(name); {
		case file.Broken && file.MayDefine(name):
			return nil, nil, errors.New(file.Errors()[0].String())
		case entry != nil && entry.Fault != "":
			return nil, nil, errors.New(entry.Fault)
		case entry != nil:
			return file, entry, nil
		}
	}
	return nil, nil, errNoEntry
}

// restartIfRunning has the daemon, if one runs, connect to a server afresh.
func restartIfRunning(ctx context.Context, caller *pb.Caller, name string) ([]*pb.Server, error) {
	daemon, err := control.Dial(ctx)
	if errors.Is(err, control.ErrDown) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer daemon.Close()
	restarted, err := daemon.RestartServers(ctx, &pb.RestartServersRequest{Caller: caller, Names: []string{name}})
	return restarted.GetServers(), err
}
