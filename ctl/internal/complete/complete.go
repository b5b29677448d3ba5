// Package complete completes the names of servers in a shell.
package complete

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/paths"
)

// Timeout keeps a busy daemon from freezing the user's shell.
const Timeout = time.Second

// Servers offers the servers that are not on the command line yet. It never starts the daemon.
func Servers(cmd *cobra.Command, given []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	configFile, _ := cmd.Flags().GetString("config")
	names := ServerNames(cmd.Context(), configFile)
	// Some shells evaluate a completion, and a name may come from a cloned repository.
	names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(given, name) || ui.ShellWord(name) != name })
	slices.Sort(names)
	return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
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
	if daemon, err := control.Dial(ctx); err == nil {
		defer daemon.Close()
		current, _ := daemon.Status(ctx, nil)
		for _, server := range current.GetServers() {
			names = append(names, server.Name)
		}
	}
	return names
}
