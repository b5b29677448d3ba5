// Package complete completes the names of servers in a shell, and suggests one after a mistake.
package complete

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/paths"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// Timeout keeps a busy daemon from freezing the user's shell.
const Timeout = time.Second

// Servers offers the servers that are not on the command line yet. It never starts the daemon.
func Servers(cmd *cobra.Command, given []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	configFile, _ := cmd.Flags().GetString("config")
	names := ServerNames(cmd.Context(), configFile)
	names = slices.DeleteFunc(Harmless(names), func(name string) bool { return slices.Contains(given, name) })
	slices.Sort(names)
	return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
}

// Harmless drops the words that would need quotes. Some shells evaluate a completion, and a name may come from a server or a cloned repository.
func Harmless(words []string) []string {
	return slices.DeleteFunc(words, func(word string) bool { return ui.ShellWord(word) != word })
}

// Tools lists the tools of a server, or with "" of all. It gives none unless a daemon runs and answers soon.
func Tools(ctx context.Context, caller *pb.Caller, server string) *pb.ListToolsResponse {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	daemon, err := control.Dial(ctx)
	if err != nil {
		return nil
	}
	defer daemon.Close()
	listed, _ := daemon.ListTools(ctx, &pb.ListToolsRequest{Caller: caller, Server: server, Wrapped: true})
	return listed
}

// OwnToolNames gives a server's own names for its tools, hidden or not, as Tools finds them for a client in dir.
func OwnToolNames(ctx context.Context, dir, server string) (names []string) {
	caller, err := control.NewCaller("")
	if err != nil {
		return nil
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil
	}
	caller.Dir = []byte(dir)
	for _, tool := range Tools(ctx, caller, server).GetTools() {
		names = append(names, tool.Name)
	}
	return names
}

// Server is Servers for a command that takes one name.
func Server(cmd *cobra.Command, given []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(given) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return Servers(cmd, given, typed)
}

// ServerNames lists the servers of the config files in use here, and those that the daemon runs for other projects.
func ServerNames(ctx context.Context, configFile string) []string {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	layout, err := paths.Find()
	if err != nil {
		return nil
	}
	var names []string
	dir, _ := os.Getwd()
	for _, file := range configfile.InUse(layout, dir, configFile) {
		for _, entry := range file.Servers {
			names = append(names, entry.Name)
		}
	}
	if configFile != "" {
		return names
	}
	for _, server := range runningServers(ctx) {
		names = append(names, server.Name)
	}
	return append(names, wrappedInClients()...)
}

func runningServers(ctx context.Context) []*pb.Server {
	daemon, err := control.Dial(ctx)
	if err != nil {
		return nil
	}
	defer daemon.Close()
	current, _ := daemon.Status(ctx, nil)
	return current.GetServers()
}

func wrappedInClients() (names []string) {
	for _, shim := range clients.ShimsHere() {
		if name := shim.WrappedName(); name != "" {
			names = append(names, name)
		}
	}
	return names
}

// IsWrapped reports whether a client starts a server of that name as mcpmux -- COMMAND.
func IsWrapped(ctx context.Context, name string) bool {
	return slices.ContainsFunc(runningServers(ctx), func(s *pb.Server) bool { return s.Wrapped && s.Name == name }) ||
		slices.Contains(wrappedInClients(), name)
}

// WithSuggestion adds the server that was probably meant to an error about a name on the command line.
func WithSuggestion(cmd *cobra.Command, err error) error {
	exit, ok := errors.AsType[*cli.ExitError](err)
	if !ok || status.Code(exit.Cause) != codes.NotFound {
		return err
	}
	configFile, _ := cmd.Flags().GetString("config")
	server, _ := cmd.Flags().GetString("server")
	names := ServerNames(cmd.Context(), configFile)
	for _, typed := range append([]string{server}, cmd.Flags().Args()...) {
		if suggestion := ui.DidYouMean(typed, names); suggestion != "" {
			return &cli.ExitError{Code: exit.Code, Cause: fmt.Errorf("%w%s", exit.Cause, suggestion)}
		}
	}
	return err
}

// CheckServer refuses a name that no server has now, or had when it wrote a log.
func CheckServer(ctx context.Context, name string) error {
	layout, err := paths.Find()
	if err != nil {
		return err
	}
	if _, err := os.Stat(layout.ServerLog(name)); err == nil || slices.Contains(ServerNames(ctx, ""), name) {
		return nil
	}
	return control.NotFoundf("no server named %q has a log or is configured here; mcpctl status lists the servers", name)
}
