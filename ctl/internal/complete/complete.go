// Package complete completes the names of servers in a shell, and suggests one after a mistake.
package complete

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/inventory"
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

// Inventory lists the servers of the config files in use in dir, the wrapped ones, and those that the daemon runs for other projects.
func Inventory(ctx context.Context, dir string) (*inventory.List, error) {
	layout, err := paths.Find()
	if err != nil {
		return new(inventory.List), err
	}
	// To answer, the daemon also notes what it has seen wrapped by hand.
	running, _ := control.StatusIfRunning(ctx, &pb.GetStatusRequest{})
	scan, err := clients.Inventory(layout, dir)
	list := scan.List()
	for _, file := range configfile.InUse(layout, dir, "") {
		for _, entry := range file.Servers {
			if !entry.SettingsOnly() {
				list.AddConfigured(entry.Name, file.Path, layout.ConfigFile)
			}
		}
	}
	for _, server := range running.GetServers() {
		if control.InConfig(server) {
			list.AddConfigured(server.Name, server.ConfigFile, layout.ConfigFile)
		}
	}
	return list, err
}

// ServerNames lists what can be typed for a server here.
func ServerNames(ctx context.Context, configFile string) (names []string) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	layout, err := paths.Find()
	if err != nil {
		return nil
	}
	dir, _ := os.Getwd()
	for _, file := range configfile.InUse(layout, dir, configFile) {
		for _, entry := range file.Servers {
			if !entry.SettingsOnly() || !strings.Contains(entry.Name, "@") {
				names = append(names, entry.Name)
			}
		}
	}
	if configFile != "" {
		return names
	}
	list, _ := Inventory(ctx, dir)
	return slices.AppendSeq(names, maps.Values(list.IDs(dir)))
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

// OwnName returns the name under which a server's log, events and calls are kept, which its namesakes share.
// It refuses a name that no server has now, or had when it wrote a log.
func OwnName(ctx context.Context, name string) (string, error) {
	layout, err := paths.Find()
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(layout.ServerLog(name)); err == nil {
		return name, nil
	}
	dir, _ := os.Getwd()
	list, _ := Inventory(ctx, dir)
	if list.Namesakes(name) != nil {
		return name, nil
	}
	if server, err := list.Find(name, dir); err == nil {
		return server.Name, nil
	}
	return "", control.NotFoundf("no server named %q has a log or is configured here; mcpctl status lists the servers", name)
}
