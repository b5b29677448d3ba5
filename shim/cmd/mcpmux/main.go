// Command mcpmux is the stdio shim that an MCP client's config names.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/rawio"
	"github.com/mcpmux/mcpmux/internal/tidy"
	"github.com/mcpmux/mcpmux/internal/version"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
	"github.com/mcpmux/mcpmux/shim"
)

const usage = `mcpmux is an MCP server on stdio that stands for all of your MCP servers.
Name it as the command in a client's config. It starts the daemon mcpmuxd,
which runs each server once for all sessions.

Usage:
  mcpmux [flags]
  mcpmux status|stop|restart [arguments of mcpctl]

Flags:
  --config FILE        serve this file's servers alone
  --only a,b           serve these servers; !a serves all but a
  --passthrough NAME   serve one server under its own names
  --search             list only gateway_status, search_tools and call_tool
  --help, --version

To set a client up, run "mcpctl import" or "mcpctl connect CLIENT".
`

const exitUsage = 2

func main() {
	// Two goroutines that hand lines to each other are faster, and smaller, on one thread.
	runtime.GOMAXPROCS(1)
	code, err := run(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "mcpmux:", err)
	}
	os.Exit(code)
}

func run(args []string) (exitCode int, err error) {
	hello := &pb.Hello{Pid: int32(os.Getpid()), Version: version.Version}
	flags := flag.NewFlagSet("mcpmux", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	configFile, showVersion := flags.String("config", "", ""), flags.Bool("version", false, "")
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
	err = flags.Parse(args)
	switch {
	case errors.Is(err, flag.ErrHelp) || len(args) == 0 && term.IsTerminal(int(os.Stdin.Fd())):
		fmt.Print(usage)
		return 0, nil
	case err != nil:
		return exitUsage, fmt.Errorf("%w; see mcpmux --help", err)
	case *showVersion:
		fmt.Println("mcpmux", version.Version)
		return 0, nil
	case slices.Contains([]string{"status", "stop", "restart"}, flags.Arg(0)):
		return handOver(slices.Concat(flags.Args(), args[:len(args)-flags.NArg()]))
	}
	if err := checkFlags(flags, hello); err != nil {
		return exitUsage, err
	}
	if hello.Caller, err = caller(*configFile); err != nil {
		return exitUsage, err
	}
	layout, err := paths.Find()
	if err != nil {
		return 1, err
	}
	tidy.WhenQuiet(512 << 10)
	stdin, stdout, restore := pollableStdio()
	defer restore()
	if err := shim.Run(shim.Options{Layout: layout, Hello: hello, Stdin: rawio.Wrap(stdin), Stdout: rawio.Wrap(stdout), Stderr: os.Stderr}); err != nil {
		return 1, fmt.Errorf("reading stdin: %w", err)
	}
	return 0, nil
}

// checkFlags refuses an empty value, which would otherwise serve more than was meant.
func checkFlags(flags *flag.FlagSet, hello *pb.Hello) (err error) {
	flags.Visit(func(f *flag.Flag) {
		if f.Name == "only" && len(hello.GetOnly()) == 0 || f.Name != "only" && f.Value.String() == "" {
			err = fmt.Errorf("--%s needs a value", f.Name)
		}
	})
	switch {
	case flags.NArg() > 0:
		return fmt.Errorf("unknown argument %q; see mcpmux --help, and mcpctl --help for the commands", flags.Arg(0))
	case hello.GetPassthrough() != "" && (hello.GetSearch() || len(hello.GetOnly()) > 0):
		return errors.New("--passthrough serves one server as it is, so it cannot go with --only or --search")
	}
	return err
}

func caller(configFile string) (*pb.Caller, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, fmt.Errorf("finding the working directory: %w", err)
	}
	c := &pb.Caller{Dir: []byte(dir)}
	for _, variable := range os.Environ() {
		c.Env = append(c.Env, []byte(variable))
	}
	if configFile == "" {
		return c, nil
	}
	// No shell stands between a client's config and this flag.
	if rest, found := strings.CutPrefix(filepath.ToSlash(configFile), "~/"); found {
		home, err := os.UserHomeDir()
		if err != nil {
			return nil, fmt.Errorf("--config: %w", err)
		}
		configFile = filepath.Join(home, rest)
	}
	if configFile, err = filepath.Abs(configFile); err == nil {
		_, err = os.Stat(configFile)
	}
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	c.ConfigFile = []byte(configFile)
	return c, nil
}
