package doctor

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/paths"
)

// gatewayConfigName is the config of other MCP gateways. mcpmux can read it, but only when told to.
const gatewayConfigName = "gateway-config.json"

// PointOutGatewayConfig has cmd mention an unused gateway-config.json of the current folder before it runs.
func PointOutGatewayConfig(cmd *cobra.Command) {
	cmd.PreRun = func(cmd *cobra.Command, args []string) {
		if flags := cmd.Flags(); len(args) > 0 || flags.Changed("json") || flags.Changed("config") || flags.Changed("undo") {
			return
		}
		// The command itself reports these errors.
		layout, _ := paths.Find()
		dir, _ := os.Getwd()
		if message, remedy := unusedGatewayConfig(layout, dir, configfile.InUse(layout, dir, "")); message != "" {
			stderr := cli.Console(cmd).Err
			stderr.Hanging(ui.Yellow("note: "), ui.Plain(message))
			stderr.Printf("      %s\n", ui.Bold(remedy))
		}
	}
}

func (e *examination) checkGatewayConfig() {
	if e.configFile != "" {
		return
	}
	if message, remedy := unusedGatewayConfig(e.layout, string(e.caller.Dir), e.usual); message != "" {
		e.warn("config", message, remedy)
	}
}

// unusedGatewayConfig says nothing of a file without MCP servers, since API gateways use that name too.
func unusedGatewayConfig(layout paths.Layout, dir string, inUse []*config.File) (message, remedy string) {
	file, err := config.Load(filepath.Join(dir, gatewayConfigName))
	if err != nil {
		return "", ""
	}
	unused := 0
	for _, entry := range file.Servers {
		if (entry.Command != "" || entry.URL != "") && !slices.ContainsFunc(inUse, func(f *config.File) bool { return f.Server(entry.Name) != nil }) {
			unused++
		}
	}
	if unused == 0 || aClientNamesGatewayConfig(file.Path) {
		return "", ""
	}
	shim, _ := clients.FindProgram(layout) // Without one, its bare name is the best guess.
	return fmt.Sprintf("%s in this folder has %s that mcpmux does not serve. To serve that file, have your client start this command:",
		gatewayConfigName, ui.Count(unused, "server")), ui.ShellWord(cmp.Or(shim.Path, clients.ShimName)) + " --config " + ui.ShellWord(file.Path)
}

func aClientNamesGatewayConfig(path string) bool {
	namesIt := func(arg string) bool {
		// Where a relative path or a variable leads is the client's to say.
		arg = strings.TrimPrefix(arg, "--config=")
		return paths.SameFile(arg, path) || !filepath.IsAbs(arg) && filepath.Base(arg) == gatewayConfigName
	}
	return slices.ContainsFunc(clients.ShimsHere(), func(shim clients.Shim) bool {
		return (shim.Project == "" || shim.Current) && !shim.Wraps() && slices.ContainsFunc(shim.Args, namesIt)
	})
}
