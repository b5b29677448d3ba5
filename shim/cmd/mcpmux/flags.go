package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/shim/internal/stream"
)

const usage = `mcpmux is an MCP server on stdio. Name it as the command in a client's config.
It starts the daemon mcpmuxd, which runs servers on demand and shares them
among sessions.

Usage:
  mcpmux [--name NAME] [--mode MODE] [--sandbox] -- COMMAND [ARG...]
        stand for the one server that COMMAND starts
  mcpmux [--config FILE] [--only a,b] [--passthrough NAME] [--search]
        stand for the servers of mcpmux's config
  mcpmux status|stop|restart [arguments of mcpctl]

Flags:
  --name NAME          the server's name in mcpctl
  --mode MODE          shared, per-project or per-session; by default what is
                       known to be safe for that server
  --sandbox            confine the server; mcpctl status NAME shows its reach
  --config FILE        serve this file's servers alone
  --only a,b           serve these servers; !a serves all but a
  --passthrough NAME   serve one server under its own names
  --search             list only gateway_status, search_tools and call_tool
  --help, --version

To set a client up, run "mcpctl import" or "mcpctl connect CLIENT".
`

// commandLine is what the arguments ask for.
type commandLine struct {
	hello   stream.Hello
	version bool
	// ctlArgs is set for a command that is mcpctl's.
	ctlArgs []string
}

func parse(args []string) (line commandLine, err error) {
	hello, server := &line.hello, &stream.Wrapped{}
	flags := flag.NewFlagSet("mcpmux", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.BoolVar(&line.version, "version", false, "")
	flags.StringVar(&server.Name, "name", "", "")
	flags.StringVar(&server.Mode, "mode", "", "")
	flags.BoolVar(&server.Sandbox, "sandbox", false, "")
	flags.StringVar(&hello.ConfigFile, "config", "", "")
	flags.StringVar(&hello.Passthrough, "passthrough", "", "")
	flags.BoolVar(&hello.Search, "search", false, "")
	flags.Func("only", "", func(list string) error {
		for name := range strings.SplitSeq(list, ",") {
			if name = strings.TrimSpace(name); name != "" {
				hello.Only = append(hello.Only, name)
			}
		}
		return nil
	})
	own, command, wraps := args, []string(nil), slices.Contains(args, "--")
	if at := slices.Index(args, "--"); wraps {
		own, command = args[:at], args[at+1:]
	}
	switch err := flags.Parse(own); {
	case err != nil:
		return line, fmt.Errorf("%w; see mcpmux --help", err)
	case line.version:
		return line, nil
	case slices.Contains([]string{"status", "stop", "restart", "follow"}, flags.Arg(0)):
		flagCount := len(own) - flags.NArg()
		line.ctlArgs = slices.Concat(args[flagCount:flagCount+1], args[:flagCount], args[flagCount+1:])
		return line, nil
	case flags.NArg() > 0:
		return line, fmt.Errorf("unknown argument %q; put -- before a server's command, and see mcpctl --help for the other commands", flags.Arg(0))
	case wraps && (len(command) == 0 || command[0] == ""):
		return line, errors.New("-- must be followed by the server's command")
	case wraps:
		server.Command, server.Args, hello.Wrapped = command[0], command[1:], server
	}
	if err := checkFlags(flags, hello); err != nil || hello.ConfigFile == "" {
		return line, err
	}
	if hello.ConfigFile, err = locate(hello.ConfigFile); err != nil {
		return line, fmt.Errorf("--config: %w", err)
	}
	return line, nil
}

func checkFlags(flags *flag.FlagSet, hello *stream.Hello) (err error) {
	flags.Visit(func(f *flag.Flag) {
		switch forCommand := f.Name == "name" || f.Name == "mode" || f.Name == "sandbox"; {
		// An empty value would serve more than was meant.
		case f.Name == "only" && len(hello.Only) == 0 || f.Name != "only" && f.Value.String() == "":
			err = fmt.Errorf("--%s needs a value", f.Name)
		case f.Name == "sandbox" && hello.Wrapped == nil:
			err = errors.New("--sandbox needs a server's command; for a server of mcpmux's config, run mcpctl set NAME sandbox=true")
		case forCommand && hello.Wrapped == nil:
			err = fmt.Errorf("--%s needs a server's command, as in mcpmux --%[1]s %s -- COMMAND", f.Name, strings.ToUpper(f.Name))
		case !forCommand && hello.Wrapped != nil:
			err = fmt.Errorf("--%s is for the servers of mcpmux's config, so it cannot go with -- COMMAND", f.Name)
		case f.Name == "mode" && !slices.Contains([]string{"shared", "per-project", "per-session"}, f.Value.String()):
			err = fmt.Errorf("--mode is %q; it must be shared, per-project or per-session", f.Value)
		}
	})
	if err == nil && hello.Passthrough != "" && (hello.Search || len(hello.Only) > 0) {
		return errors.New("--passthrough serves one server as it is, so it cannot go with --only or --search")
	}
	return err
}

// locate returns the absolute path of a file that exists.
func locate(file string) (string, error) {
	// No shell stands between a client's config and a flag.
	if rest, found := strings.CutPrefix(filepath.ToSlash(file), "~/"); found {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		file = filepath.Join(home, rest)
	}
	if _, err := os.Stat(file); err != nil {
		return "", err
	}
	return filepath.Abs(file)
}
