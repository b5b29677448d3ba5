package ctl

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/paths"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// completionTimeout keeps a busy daemon from freezing the user's shell.
const completionTimeout = time.Second

// completeServers offers the servers that are not on the command line yet. It never starts the daemon.
func completeServers(cmd *cobra.Command, given []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	configFile, _ := cmd.Flags().GetString("config")
	names := serverNames(cmd.Context(), configFile)
	// Some shells evaluate a completion, and a name may come from a cloned repository.
	names = slices.DeleteFunc(names, func(name string) bool { return slices.Contains(given, name) || ui.ShellWord(name) != name })
	slices.Sort(names)
	return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
}

// completeServer is completeServers for a command that takes one name.
func completeServer(cmd *cobra.Command, given []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(given) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return completeServers(cmd, given, typed)
}

// serverNames lists the servers of the config files in use here, and those that the daemon runs for other projects.
func serverNames(ctx context.Context, configFile string) []string {
	ctx, cancel := context.WithTimeout(ctx, completionTimeout)
	defer cancel()
	layout, err := paths.Find()
	if err != nil {
		return nil
	}
	var names []string
	dir, _ := os.Getwd()
	for _, file := range filesInUse(layout, dir, configFile) {
		for _, entry := range file.Servers {
			names = append(names, entry.Name)
		}
	}
	if configFile != "" {
		return names
	}
	if daemon, err := dialDaemon(ctx); err == nil {
		defer daemon.Close()
		current, _ := daemon.status(ctx, nil)
		for _, server := range current.GetServers() {
			names = append(names, server.Name)
		}
	}
	return names
}

// completeTool offers the tools that the running daemon knows.
func completeTool(cmd *cobra.Command, given []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	configFile, _ := cmd.Flags().GetString("config")
	caller, err := newCaller(configFile)
	if err != nil || len(given) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	daemon, err := dialDaemon(ctx)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	defer daemon.Close()
	listed, _ := daemon.ListTools(ctx, &pb.ListToolsRequest{Caller: caller})
	var names []string
	for _, tool := range listed.GetTools() {
		if tool.ExposedName != "" {
			names = append(names, tool.ExposedName)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
