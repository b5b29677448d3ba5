package doctor

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/known"
	"github.com/mcpmux/mcpmux/internal/known/mcpremote"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

const viaMCPRemote = " runs through mcp-remote, a Node process of about 100 MB"

// checkMCPRemote offers a url entry in place of an mcp-remote that mcpmux cannot stand in for by itself.
func (e *examination) checkMCPRemote(file *config.File, written, expanded *config.Entry) {
	env := config.Variables(os.Environ())
	maps.Copy(env, expanded.Env)
	target := mcpremote.Parse(known.Parse(expanded.Command, expanded.Args), env)
	runs := slices.ContainsFunc(e.status.GetServers(), func(s *pb.Server) bool { return s.Name == written.Name && runsMCPRemote(s) })
	if target == nil || written.KeepNpx || target.Replaceable() && !runs {
		return
	}
	cause, remedy := "it needs a login", `write it with "url" and "headers" in `+ui.Path(file.Path)+", then run "+ui.Command("login", written.Name)
	switch {
	case target.Obstacle != "":
		cause, remedy = target.Obstacle, `if a "url" entry can do the same, write one in `+ui.Path(file.Path)
	// A command is printed only if it holds no secret, and loses no header.
	case len(target.Headers) == 0 && slices.Contains(written.Redacted().Args, target.URL):
		remedy = ui.Command(control.InScope("add", file.Path)+" --replace --no-start --url "+ui.ShellWord(target.URL), written.Name) +
			" && " + ui.Command("login", written.Name)
	}
	e.warn("remote", written.Name+viaMCPRemote+", since "+cause, remedy)
}

func (e *examination) checkWrappedMCPRemote() {
	for _, s := range e.status.GetServers() {
		if s.Wrapped && runsMCPRemote(s) {
			e.warn("remote", s.Name+viaMCPRemote, "give your client the URL itself, or move the server here with mcpctl add NAME --url URL and mcpctl login NAME")
		}
	}
}

// runsMCPRemote goes by the summary of the command line, which ends in the package or program.
func runsMCPRemote(s *pb.Server) bool {
	return s.Pid != 0 && strings.HasSuffix(" "+s.Target, " mcp-remote")
}
