package servers

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/cmd/lifecycle"
	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/trust"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

var leadingAssignment = regexp.MustCompile(`^\w+=`)

// addition is the command line of add.
type addition struct {
	name                                string
	spec                                configfile.Spec
	env, headers                        []string
	timeout                             time.Duration
	project, replace, noStart, sse, yes bool
}

// AddCommand returns mcpctl add.
func AddCommand() *cobra.Command {
	var a addition
	cmd := &cobra.Command{
		Use:   "add NAME [flags] (-- COMMAND [ARG...] | --url URL)",
		Short: "Add a server, and see whether it comes up",
		Long: `Add a server to the user config, or to the project's file, and start it.
A known server is shared as far as is safe; any other runs once per session.
Values may hold ${VARIABLE} and ${secret:NAME}; quote them from your shell.`,
		Example: `  mcpctl add memory -- npx -y @modelcontextprotocol/server-memory
  mcpctl add db --project -e 'PGPASSWORD=${secret:db}' -- ./db-server
  mcpctl add docs --url https://example.com/mcp -H 'X-Api-Key: ${DOCS_KEY}'`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := a.read(cmd, args); err != nil {
				return err
			}
			return a.run(cmd.Context(), cli.Console(cmd))
		},
	}
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		// The words before the flag were a name and a command, so the flag is that command's.
		if cmd.Flags().NArg() > 1 {
			return cli.UsageErrorf("put -- between the name and the command")
		}
		return err
	})
	flags := cmd.Flags()
	projectFlag(cmd, &a.project)
	flags.StringArrayVarP(&a.env, "env", "e", nil, "set `NAME=value`; NAME alone takes the client's")
	flags.StringVar(&a.spec.EnvFile, "env-file", "", "read variables from this `FILE`")
	flags.StringVar(&a.spec.Cwd, "cwd", "", "run the server in this `DIR`")
	flags.StringVar(&a.spec.URL, "url", "", "the `URL` of a remote server")
	flags.StringArrayVarP(&a.headers, "header", "H", nil, "send the header `'Name: value'`")
	flags.BoolVar(&a.sse, "sse", false, "use the older SSE transport")
	flags.StringVar(&a.spec.OAuth.ClientID, "client-id", "", "log in with this OAuth client `ID`")
	flags.StringVar((*string)(&a.spec.Mode), "mode", "", "`MODE`: shared, per-project or per-session")
	flags.BoolVar(&a.spec.Lazy, "lazy", false, "start on first use")
	flags.DurationVar(&a.timeout, "timeout", 0, "limit a call to this `TIME`, such as 5m")
	flags.StringSliceVar(&a.spec.IncludeTools, "include-tools", nil, "offer only these tools (`NAMES` or globs)")
	flags.StringSliceVar(&a.spec.ExcludeTools, "exclude-tools", nil, "hide these tools (`NAMES` or globs)")
	flags.BoolVar(&a.replace, "replace", false, "replace an entry of that name")
	flags.BoolVarP(&a.yes, "yes", "y", false, "let --replace drop keys without asking")
	flags.BoolVar(&a.noStart, "no-start", false, "only write the entry")
	_ = cmd.MarkFlagDirname("cwd")
	_ = cmd.RegisterFlagCompletionFunc("mode", cobra.FixedCompletions(
		[]string{string(config.Shared), string(config.PerProject), string(config.PerSession)}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

// read turns the command line into a spec. Its errors quote no value, which could be a secret.
func (a *addition) read(cmd *cobra.Command, args []string) error {
	dash, remote := cmd.ArgsLenAtDash(), a.spec.URL != ""
	switch {
	case len(args) == 0 || dash == 0:
		return cli.UsageErrorf("the server needs a name: mcpctl add NAME -- COMMAND")
	case dash > 1 || dash < 0 && len(args) > 1:
		return cli.UsageErrorf("put -- between the name and the command, or --url before a URL")
	case remote == (len(args) > 1):
		return cli.UsageErrorf("give either a command, after --, or --url")
	case remote && (a.env != nil || a.spec.Cwd != ""):
		return cli.UsageErrorf("--env and --cwd go with a command, not with --url")
	case !remote && (a.headers != nil || a.sse || a.spec.OAuth.ClientID != ""):
		return cli.UsageErrorf("--header, --sse and --client-id go with --url")
	case !remote && (strings.HasPrefix(args[1], "http://") || strings.HasPrefix(args[1], "https://")):
		return cli.UsageErrorf("a remote server takes --url in place of --")
	case !remote && leadingAssignment.MatchString(args[1]):
		return cli.UsageErrorf("no shell reads the command; give a variable as -e NAME=value, before the --")
	}
	if a.name = args[0]; !remote {
		a.spec.Command, a.spec.Args = args[1], args[2:]
	}
	if a.sse {
		a.spec.Type = config.SSE
	}
	if cmd.Flags().Changed("timeout") {
		a.spec.RequestTimeoutMs = new(int((a.timeout + time.Millisecond - 1).Milliseconds()))
	}
	a.spec.Env, a.spec.Headers = map[string]string{}, map[string]string{}
	for _, pair := range a.env {
		name, value, given := strings.Cut(pair, "=")
		if strings.ContainsAny(name, " \t") {
			return cli.UsageErrorf("write a variable as NAME=value, with no space in the name or before the =")
		}
		if a.spec.Env[name] = value; !given {
			a.spec.Env[name] = "${" + name + "}"
		}
	}
	for _, header := range a.headers {
		at := strings.IndexAny(header, ":=")
		if at < 0 {
			return cli.UsageErrorf("write a header as 'Name: value'")
		}
		a.spec.Headers[strings.TrimSpace(header[:at])] = strings.TrimSpace(header[at+1:])
	}
	if err := configfile.ValidName(a.name); err != nil {
		return cli.UsageErrorf("%w", err)
	}
	entry, err := a.spec.Check(a.name)
	if err != nil {
		return cli.UsageErrorf("%w", err)
	}
	a.spec.Mode = entry.Written.Mode
	return nil
}

func (a *addition) run(ctx context.Context, c *ui.Console) error {
	f, err := chooseFile(a.project)
	if err != nil {
		return err
	}
	typed := a.spec
	a.anchor(f)
	decision := a.settleMode()
	file, err := f.update(func(doc *edit.File, before *config.File) error { return a.write(ctx, c, doc, before) })
	if err != nil {
		return err
	}
	c.Out.Printf("Added %s to %s\n", a.name, ui.Path(f.path))
	if typed.Cwd == "" && a.spec.Cwd != "" {
		c.Out.Printf("It runs in the current folder, as its command line names a file here.\n")
	}
	if typed.Mode == "" {
		a.printMode(c.Out, f, decision)
	}
	for _, warning := range file.Server(a.name).Warnings {
		c.Warnf("%s", warning)
	}
	if f.project {
		if err := trust.Approve(f.layout, file, a.name); err != nil {
			return err
		}
	}
	warnIfUnreached(c, a.name)
	if warnIfOverridden(c, f, a.name) || a.noStart {
		return control.ReloadIfRunning(ctx)
	}
	return a.start(ctx, c)
}

func (a *addition) write(ctx context.Context, c *ui.Console, doc *edit.File, before *config.File) error {
	if old := before.Server(a.name); old != nil && !a.replace {
		if old.SettingsOnly() {
			return fmt.Errorf("%s has settings for a wrapped server %q; choose another name, or pass --replace to drop them", ui.Path(doc.Path), a.name)
		}
		return fmt.Errorf("%s has a server %q already; choose another name, change it with mcpctl set, or pass --replace", ui.Path(doc.Path), a.name)
	}
	if err := protect(ctx, doc, a.spec); err != nil {
		return err
	}
	// The client has a limit of its own, and a shorter one here would fail calls that it still waits for.
	if a.spec.RequestTimeoutMs == nil && doc.Get("requestTimeoutMs") == nil {
		a.spec.RequestTimeoutMs = new(0)
	}
	path, value := configfile.Path(doc, a.name), edit.Marshal(a.spec)
	if name := edit.Lookup(doc.Get(path...), "name"); name != nil {
		value = edit.With(value, "name", name)
	}
	if dropped := droppedKeys(doc.Get(path...), value, ""); len(dropped) > 0 {
		c.Warnf("replacing %s drops its %s. To change some keys and keep the rest, use mcpctl set", a.name, strings.Join(dropped, ", "))
		if err := c.Confirm(ctx, "Replace it?", a.yes); err != nil {
			return err
		}
	}
	return doc.Set(path, value)
}

// droppedKeys names what the old entry has and the new one lacks, such as env.TOKEN, and a filter that changes.
func droppedKeys(old, replacement jsontext.Value, prefix string) []string {
	var keys []string
	for _, member := range edit.Members(old) {
		switch kept := edit.Lookup(replacement, member.Name); {
		case member.Value.Kind() == '{':
			keys = append(keys, droppedKeys(member.Value, kept, prefix+member.Name+".")...)
		case kept == nil, strings.HasSuffix(member.Name, "Tools") && !edit.Equal(kept, member.Value):
			keys = append(keys, prefix+member.Name)
		}
	}
	return keys
}

func (a *addition) start(ctx context.Context, c *ui.Console) error {
	stop := c.Spin("Starting " + a.name)
	defer stop()
	daemon, caller, err := control.ConnectAs(ctx, "")
	if err != nil {
		return err
	}
	defer daemon.Close()
	if _, err := daemon.Reload(ctx, &pb.ReloadRequest{}); err != nil {
		return err
	}
	started, err := daemon.StartServers(ctx, &pb.StartServersRequest{Caller: caller, Names: []string{a.name}})
	if err != nil {
		return err
	}
	servers := started.Servers
	// Only a session starts a per-session server, and listing its tools opens one.
	if len(servers) == 1 && servers[0].State == control.StateIdle {
		listed, err := daemon.ListTools(ctx, &pb.ListToolsRequest{Caller: caller, Server: a.name})
		if err != nil {
			return err
		}
		servers = listed.Servers
	}
	stop()
	if err = lifecycle.ReportStarted(c, servers, true); err != nil {
		remove := "remove"
		if a.project {
			remove += " --project"
		}
		c.Err.Printf("The entry is kept. To change it, use mcpctl set, or repeat this with --replace.\nTo drop it, run %s\n", ui.Command(remove, a.name))
	}
	return err
}
