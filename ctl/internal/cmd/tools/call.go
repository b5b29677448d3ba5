package tools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/complete"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

func CallCommand() *cobra.Command {
	var configFile string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "call TOOL [JSON]",
		Short: "Call a tool, as a client would",
		Long: `Call a tool by the name that mcpctl tools shows. The arguments are a JSON object,
or - to read one from stdin. It starts the daemon if none runs, and exits with 1
if the call fails.`,
		Example:           `  mcpctl call files__read_text_file '{"path": "README.md"}'`,
		Args:              cobra.RangeArgs(1, 2),
		ValidArgsFunction: completeTool,
		RunE: func(cmd *cobra.Command, args []string) error {
			c := cli.Console(cmd)
			arguments, err := readArguments(cmd.Context(), args[1:], c.In)
			if err != nil {
				return err
			}
			stop := c.Spin("Calling " + args[0])
			result, err := callTool(cmd.Context(), configFile, args[0], arguments)
			stop()
			if err != nil {
				return err
			}
			failed := result.Get("isError") == jsonrpc.True
			switch {
			case asJSON:
				err = c.Out.JSON(result.Raw())
			case failed:
				c.Err.Printf("%s %s failed:\n", ui.Red("mcpctl:"), args[0])
				err = printResult(c.Err, result)
			default:
				err = printResult(c.Out, result)
			}
			if err == nil && failed {
				return cli.ErrReported
			}
			return err
		},
	}
	cli.ConfigFlag(cmd, &configFile)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the whole result as JSON")
	return cmd
}

// readArguments returns the arguments on one line, with numbers spelt as they were given.
func readArguments(ctx context.Context, args []string, stdin io.Reader) (jsonrpc.Raw, error) {
	if len(args) == 0 {
		return jsonrpc.EmptyObject, nil
	}
	text := []byte(args[0])
	if args[0] == "-" {
		// A read of stdin cannot be cancelled; it ends with the process.
		done := make(chan error, 1)
		go func() {
			var err error
			text, err = io.ReadAll(io.LimitReader(stdin, jsonrpc.MaxMessageBytes+1))
			done <- err
		}()
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case err := <-done:
			if err != nil {
				return "", fmt.Errorf("reading the arguments: %w", err)
			}
		}
		if len(text) > jsonrpc.MaxMessageBytes {
			return "", fmt.Errorf("the arguments are larger than a message may be (%d MiB)", jsonrpc.MaxMessageBytes>>20)
		}
	}
	value := jsontext.Value(bytes.TrimPrefix(text, []byte("\uFEFF")))
	if err := value.Compact(); err != nil {
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			err = fmt.Errorf("%w, at byte %d", syntax.Err, syntax.ByteOffset+1)
		}
		return "", cli.UsageErrorf("the arguments are not valid JSON: %w", err)
	}
	if value.Kind() != '{' {
		return "", cli.UsageErrorf(`the arguments must be a JSON object, such as '{"path": "a.txt"}'`)
	}
	return jsonrpc.Own(value), nil
}

func callTool(ctx context.Context, configFile, tool string, arguments jsonrpc.Raw) (jsonrpc.Object, error) {
	daemon, caller, err := control.ConnectAs(ctx, configFile)
	if err != nil {
		return jsonrpc.Object{}, err
	}
	defer daemon.Close()
	session, err := attach(ctx, daemon, caller)
	if err != nil {
		return jsonrpc.Object{}, err
	}
	// The token invites progress, which keeps a long call from timing out.
	result, err := session.request("tools/call", jsonrpc.Object{}.
		With("name", jsonrpc.String(tool)).With("arguments", arguments).With("_meta", `{"progressToken":1}`))
	if fault, ok := errors.AsType[*jsonrpc.Error](err); ok && fault.Code == jsonrpc.CodeInvalidParams && !strings.Contains(fault.Message, "mcpctl") {
		return result, fmt.Errorf("%w; see mcpctl tools", err)
	}
	return result, err
}

func printResult(out *ui.Printer, result jsonrpc.Object) error {
	content := result.Get("content").Elements()
	if structured := result.Get("structuredContent"); len(content) == 0 && structured != "" {
		return out.JSON(structured)
	}
	for _, raw := range content {
		block := raw.Object()
		text := block.Get("text")
		if text == "" {
			text = block.Get("resource").Get("text")
		}
		switch kind := block.Get("type").Text(); {
		case text != "":
			out.Printf("%s\n", ui.Lines(strings.TrimSuffix(strings.TrimSuffix(text.Text(), "\n"), "\r")))
		case kind == "resource_link":
			out.Printf("%s\n", block.Get("uri").Text())
		default:
			about := strings.TrimSpace(kind + " " + block.Get("mimeType").Text() + block.Get("resource").Get("uri").Text())
			out.Printf("%s\n", ui.Dim("["+about+"; --json shows it]"))
		}
	}
	return nil
}

// completeTool offers the tools that the running daemon knows.
func completeTool(cmd *cobra.Command, given []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	ctx, cancel := context.WithTimeout(cmd.Context(), complete.Timeout)
	defer cancel()
	configFile, _ := cmd.Flags().GetString("config")
	caller, err := control.NewCaller(configFile)
	if err != nil || len(given) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	daemon, err := control.Dial(ctx)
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
