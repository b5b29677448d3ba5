package tools

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/complete"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/access"
	"github.com/mcpmux/mcpmux/internal/ipc"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/toolname"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

var plainWord = regexp.MustCompile(`^\pL[\w.-]*$`)

// CallCommand returns mcpctl call.
func CallCommand() *cobra.Command {
	var configFile, kept string
	var asJSON, end bool
	cmd := &cobra.Command{
		Use:   "call TOOL [KEY=VALUE... | JSON]",
		Short: "Call a tool, as a client would",
		Long: `Call a tool by the name that mcpctl tools shows. The arguments are KEY=VALUE
pairs, typed by the tool's schema, or a JSON object, or - to read one from
stdin. It starts the daemon if none runs, and exits with 1 if the call fails.
An image in the result is saved to a file.

Each call has a session of its own, unless --session or MCPMUX_SESSION names one
to keep. That holds a server's state, such as a browser's page, until --end or
for 30 idle minutes.`,
		Example: `  mcpctl call files__read_text_file path=README.md head=10
  mcpctl call files__read_text_file '{"path": "README.md"}'
  mcpctl call --session web playwright__browser_snapshot
  mcpctl call --session web --end`,
		ValidArgsFunction: completeCall,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if !cmd.Flags().Changed("session") {
				kept = os.Getenv("MCPMUX_SESSION")
			}
			// It would keep the call from sharing a process with those that lack it.
			_ = os.Unsetenv("MCPMUX_SESSION")
			c := cli.Console(cmd)
			switch {
			case (end || kept != "" || cmd.Flags().Changed("session")) && access.CheckName(kept) != nil:
				return cli.UsageErrorf("--session or MCPMUX_SESSION must give a name of 1 to 64 letters, digits and characters of _.-")
			case end && len(args) == 0:
				return endSession(cmd.Context(), c, kept)
			case len(args) == 0:
				return cli.UsageErrorf("name the tool to call; mcpctl tools lists them")
			case end:
				defer func() { err = cmp.Or(err, endSession(cmd.Context(), c, kept)) }()
			}
			var notes []string
			request := Request{Tool: args[0], Session: kept, Note: func(text string) { notes = append(notes, text) }}
			defer func() {
				for _, note := range notes {
					c.Err.Hanging(ui.Yellow("note: "), ui.Plain(note))
				}
			}()
			if len(args) > 2 || len(args) == 2 && (isPair(args[1]) || plainWord.MatchString(args[1])) {
				request.Pairs = args[1:]
				if slices.ContainsFunc(request.Pairs, func(arg string) bool { return !isPair(arg) }) {
					return cli.UsageErrorf("write the tool as SERVER__TOOL, and each argument as KEY=VALUE or all as one JSON object")
				}
			} else if request.Arguments, err = readArguments(cmd.Context(), args[1:], c.In); err != nil {
				return err
			}
			if request.Caller, err = control.NewCaller(configFile); err != nil {
				return err
			}
			stop := c.Spin("Calling " + args[0])
			result, err := Call(cmd.Context(), request)
			if stop(); err != nil {
				return err
			}
			return PrintResult(c, args[0], result, asJSON)
		},
	}
	cli.ConfigFlag(cmd, &configFile)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the whole result as JSON")
	cmd.Flags().StringVar(&kept, "session", "", "call in the kept session of this `NAME`")
	cmd.Flags().BoolVar(&end, "end", false, "end that session, after the call if there is one")
	return cmd
}

func endSession(ctx context.Context, c *ui.Console, name string) error {
	wasOpen, err := endKept(ctx, name)
	if wasOpen {
		c.Err.Printf("Ended the session %s.\n", name)
	} else if err == nil {
		c.Err.Printf("No session %s is open.\n", name)
	}
	return err
}

// Request is a call of a tool.
type Request struct {
	Caller *pb.Caller
	// Tool is the name that mcpctl tools shows or, if Server is set, that server's own.
	Server, Tool string
	// Recorded says that Server is as the record of calls has it: the own name of a Wrapped server, or of one of the config.
	Recorded, Wrapped bool
	// Pairs, as KEY=VALUE, stand in for Arguments.
	Arguments jsonrpc.Raw
	Pairs     []string
	// Listen may be nil. With it the session can be asked questions.
	Listen Listener
	// Session names a kept session to call in. Note may be nil, and is told what becomes of the server's state.
	Session string
	Note    func(string)
}

// Call makes a call in a session of its own, or in the kept one.
func Call(ctx context.Context, r Request) (jsonrpc.Object, error) {
	s, err := Open(ctx, r)
	if err != nil {
		return jsonrpc.Object{}, err
	}
	defer s.Close()
	return s.Call(ctx, r)
}

// Open starts the daemon if need be, and opens a session with the request's server. It lasts until Close.
func Open(ctx context.Context, r Request) (s *Session, err error) {
	s = &Session{}
	if s.daemon, err = control.Ensure(ctx, ipc.OnDemand); err != nil {
		return nil, err
	}
	s.life, s.end = context.WithCancelCause(context.WithoutCancel(ctx))
	if err := s.open(ctx, r); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Session) open(ctx context.Context, r Request) (err error) {
	if s.target, err = r.resolve(ctx, s.daemon); err != nil {
		return err
	}
	if r.Session == "" {
		return s.attach(ctx, s.target.hello(r.Caller), r.Listen != nil)
	}
	args, place := s.target.shim(r.Caller)
	conn, isNew, err := joinKept(ctx, r.Session, place, args)
	if err != nil {
		return err
	}
	if isNew && s.target.LosesState {
		r.Note(fmt.Sprintf("%s was not open in the session %s, and has started afresh. It stays for 30 idle minutes, or until mcpctl call --session %[2]s --end.", s.target.Name, r.Session))
	}
	s.join(conn)
	return nil
}

// Call returns the result of a tool of the session's server. An error response is a *jsonrpc.Error.
func (s *Session) Call(ctx context.Context, r Request) (result jsonrpc.Object, err error) {
	t := s.target
	if r.Server != "" {
		t.tool = r.Tool
	}
	if r.Pairs != nil {
		if r.Arguments, err = typedArguments(r.Pairs, s.inputSchema(ctx, t.tool)); err != nil {
			return result, err
		}
	}
	// The token invites progress, which keeps a long call from timing out.
	result, err = s.request(ctx, "tools/call", jsonrpc.Object{}.
		With("name", jsonrpc.String(t.tool)).With("arguments", r.Arguments).With("_meta", jsonrpc.Object{}.With("progressToken", jsonrpc.Int(s.lastID)).Raw()), r.Listen)
	if err == nil && r.Note != nil && r.Session == "" && t.LosesState {
		r.Note(t.Name + " has ended with this call, and any state that it had is gone. To keep it between calls, add --session NAME to each.")
	}
	if fault, ok := errors.AsType[*jsonrpc.Error](err); ok && fault.Code == jsonrpc.CodeInvalidParams && !strings.Contains(fault.Message, "mcpctl") {
		listed, _ := s.daemon.ListTools(ctx, &pb.ListToolsRequest{Caller: r.Caller, Server: t.Key, Wrapped: true})
		return result, fmt.Errorf("%w; see mcpctl tools%s", err, ui.DidYouMean(shownName(r.Server, r.Tool), slices.Sorted(maps.Keys(byShownName(listed)))))
	}
	return result, err
}

// PrintResult prints a tool's result, and gives cli.ErrReported if the tool has failed.
func PrintResult(c *ui.Console, tool string, result jsonrpc.Object, asJSON bool) (err error) {
	failed := result.Get("isError") == jsonrpc.True
	switch {
	case asJSON:
		err = c.Out.JSON(result.Raw())
	case failed:
		c.Err.Printf("%s %s failed:\n", ui.Red("mcpctl:"), tool)
		err = printContent(c.Err, result)
	default:
		err = printContent(c.Out, result)
	}
	if err == nil && failed {
		return cli.ErrReported
	}
	return err
}

func printContent(out *ui.Printer, result jsonrpc.Object) error {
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
		case kind == "image":
			path, err := saveImage(block)
			if err != nil {
				return fmt.Errorf("the call has run, but its image was not saved: %w", err)
			}
			out.Printf("%s\n", path)
		default:
			about := strings.TrimSpace(kind + " " + block.Get("mimeType").Text() + block.Get("resource").Get("uri").Text())
			out.Printf("%s\n", ui.Dim("["+about+"; --json shows it]"))
		}
	}
	return nil
}

var imageExtensions = map[string]string{"image/png": ".png", "image/jpeg": ".jpg", "image/gif": ".gif", "image/webp": ".webp", "image/svg+xml": ".svg"}

// saveImage makes a private file in the folder for temporary files. The server has no say in its name.
func saveImage(block jsonrpc.Object) (path string, err error) {
	content, err := base64.StdEncoding.DecodeString(block.Get("data").Text())
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp("", "mcpctl-image-*"+imageExtensions[block.Get("mimeType").Text()])
	if err != nil {
		return "", err
	}
	_, err = file.Write(content)
	return file.Name(), errors.Join(err, file.Close())
}

// completeCall offers the tools that the running daemon knows, and then the tool's arguments.
func completeCall(cmd *cobra.Command, given []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	configFile, _ := cmd.Flags().GetString("config")
	caller, err := control.NewCaller(configFile)
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	tools := byShownName(complete.Tools(cmd.Context(), caller, ""))
	// A server that does not run is started only once its name has been typed.
	var unlisted []string
	tool := append(given, typed)[0]
	list, _ := complete.Inventory(cmd.Context(), string(caller.Dir))
	for server, id := range list.IDs(string(caller.Dir)) {
		prefix := id + toolname.Separator
		switch {
		case !server.Wrapped() || configFile != "":
		case slices.ContainsFunc(slices.Collect(maps.Keys(tools)), func(name string) bool { return strings.HasPrefix(name, prefix) }):
		case strings.HasPrefix(tool, prefix):
			maps.Copy(tools, byShownName(complete.Tools(cmd.Context(), caller, id)))
		case strings.HasPrefix(prefix, tool):
			unlisted = append(unlisted, prefix)
		}
	}
	if len(given) == 0 {
		directive := cobra.ShellCompDirectiveNoFileComp
		if unlisted != nil {
			directive |= cobra.ShellCompDirectiveNoSpace
		}
		return complete.Harmless(slices.Sorted(slices.Values(slices.AppendSeq(unlisted, maps.Keys(tools))))), directive
	}
	var keys []string
	for _, field := range Fields(tools[given[0]].Get("inputSchema")) {
		keys = append(keys, field.Name)
	}
	keys = complete.Harmless(keys)
	for i := range keys {
		keys[i] += "="
	}
	return keys, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}

func byShownName(listed *pb.ListToolsResponse) map[string]jsonrpc.Raw {
	definitions := map[string]jsonrpc.Raw{}
	for _, server := range groupTools(listed) {
		for _, tool := range server.Tools {
			definitions[tool.Name] = tool.Definition
		}
	}
	return definitions
}
