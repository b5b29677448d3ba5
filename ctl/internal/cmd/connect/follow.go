package connect

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime/debug"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/clients"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/paths"
)

// FollowCommand returns what the shim hands an override to, so that it needs no parser of Claude Code's files.
func FollowCommand() *cobra.Command {
	return &cobra.Command{
		Use:                clients.FollowWord + " NAME [CLIENT [ARG...]]",
		Short:              "Start the entry of a .mcp.json or of a client's plugin behind the shim, if the client would start it",
		Hidden:             true,
		DisableFlagParsing: true,
		Args:               cobra.MinimumNArgs(1),
		RunE:               follow,
	}
}

func follow(cmd *cobra.Command, words []string) error {
	machine, err := clients.Here()
	if err != nil {
		return err
	}
	_ = os.Unsetenv(clients.FollowVariable)
	var e *clients.Entry
	name, client := words[0], clients.ClaudeCode
	if len(words) == 1 {
		e, err = machine.Follow(name)
	} else if client, err = clients.Named(words[1]); err != nil {
		return err
	} else {
		e, err = machine.FollowPlugin(client, name, words[2:])
	}
	if errors.Is(err, clients.ErrOff) {
		return offerNothing(cmd, name, client)
	} else if err != nil {
		return fmt.Errorf("%s is not started: %w\nIf that is to stay so, mcpctl import %s renews or removes its override", name, err, client.ID)
	}
	if e.Plugin != nil {
		if err := enter(e); err != nil {
			return fmt.Errorf("%s is not started: %w", name, err)
		}
	}
	program, err := clients.FindProgram(paths.Layout{})
	if err != nil {
		return err
	}
	args := e.Args
	if _, isShim := e.Shim(); !isShim {
		args = append([]string{"--name", name, "--", e.Command}, e.Args...)
	}
	for variable, value := range e.Env {
		if err := os.Setenv(variable, value); err != nil {
			return fmt.Errorf("%s is not started: setting %q: %w", name, variable, err)
		}
	}
	return cli.Become(exec.Command(program.Path, args...))
}

// enter does what a client does before it starts a plugin's server.
func enter(e *clients.Entry) error {
	if data := e.Env["CLAUDE_PLUGIN_DATA"]; e.Client == clients.ClaudeCode && filepath.IsAbs(data) {
		return os.MkdirAll(data, 0o777)
	}
	return os.Chdir(cmp.Or(e.Cwd, "."))
}

// offerNothing is a server without tools, which a client shows as connected and not as failed.
func offerNothing(cmd *cobra.Command, name string, client *clients.Client) error {
	prompts := jsonrpc.Raw("[]")
	if client == clients.Gemini {
		// It reports an error for a server that offers nothing at all.
		prompts = jsonrpc.Array([]jsonrpc.Raw{jsonrpc.Object{}.With("name", jsonrpc.String("mcpmux-"+name)).With("description", `"Does nothing. mcpmux follows an extension's server here."`).Raw()})
	}
	// A client ends its servers by a signal.
	signal.Reset()
	for lines := bufio.NewReader(cmd.InOrStdin()); ; {
		line, err := lines.ReadBytes('\n')
		if m, fault := jsonrpc.Parse(jsonrpc.Own(line)); fault == nil && m.IsRequest() {
			response := jsonrpc.Message{ID: m.ID}
			switch m.Method {
			case "initialize":
				response.Result = jsonrpc.Object{}.With("protocolVersion", m.Params.Get("protocolVersion")).With("capabilities", `{"tools":{},"prompts":{}}`).
					With("serverInfo", `{"name":"mcpmux","version":"0"}`)
			case "tools/list":
				response.Result = jsonrpc.Object{}.With("tools", "[]")
			case "prompts/list":
				response.Result = jsonrpc.Object{}.With("prompts", prompts)
			case "ping":
			default:
				response = jsonrpc.Errorf(jsonrpc.CodeMethodNotFound, "Method not found").Response(m.ID)
			}
			_, _ = cmd.OutOrStdout().Write(response.AppendLine(nil)) // A client that has gone also ends the input.
		}
		if err != nil {
			return nil
		}
	}
}

// InventoryCommand returns what the daemon runs to learn of the wrapped servers, so that it needs no parser of the clients' files.
func InventoryCommand() *cobra.Command {
	return &cobra.Command{
		Use:                "inventory [DIR...]",
		Short:              "Print the wrapped entries of the clients' files, with their secrets",
		Hidden:             true,
		DisableFlagParsing: true,
		RunE: cli.WithLayout(func(cmd *cobra.Command, layout paths.Layout, dirs []string) error {
			// The daemon waits for this, and it ends at once.
			debug.SetGCPercent(-1)
			scan, err := clients.Inventory(layout, dirs...)
			if err != nil {
				return err
			}
			return json.MarshalWrite(cmd.OutOrStdout(), scan, jsontext.AllowInvalidUTF8(true))
		}),
	}
}
