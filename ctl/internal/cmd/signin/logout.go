package signin

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/cmd/signin/login"
	"github.com/mcpmux/mcpmux/ctl/internal/complete"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/internal/oauth"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/secret"
)

// LogoutCommand returns mcpctl logout.
func LogoutCommand() *cobra.Command {
	var configFile string
	cmd := &cobra.Command{
		Use:   "logout SERVER",
		Short: "Forget a remote server's login",
		Long: `Forget a remote server's tokens, and revoke them where their issuer offers
that. A running daemon stops using them at once.

If the config has no usable entry of that name, every login stored under the
name is forgotten.`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: complete.Server,
	}
	cli.ConfigFlag(cmd, &configFile)
	cmd.RunE = cli.WithLayout(func(cmd *cobra.Command, layout paths.Layout, args []string) error {
		name := args[0]
		caller, err := control.NewCaller(configFile)
		if err != nil {
			return err
		}
		server, unusable := remoteServer(layout, caller, name)
		if unusable != nil {
			server = oauth.Server{Name: name, Env: os.Environ()}
		}
		found, err := login.Logout(cmd.Context(), secret.Open(layout), server, func(why error) {
			cli.Console(cmd).Warnf("%s: the tokens stay valid until they expire: %v", name, why)
		})
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", name, err)
		case !found && errors.Is(unusable, errNoEntry):
			return fmt.Errorf("%s: %w, and no login under that name", name, unusable)
		case !found:
			cli.Console(cmd).Out.Printf("%s has no login.\n", name)
			return nil
		}
		cli.Console(cmd).Out.Printf("Logged out of %s.\n", name)
		if unusable == nil {
			_, err = restartIfRunning(cmd.Context(), caller, name)
		}
		return err
	})
	return cmd
}
