// Package doctor finds what is wrong, and says how to fix it.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/cmd/lifecycle"
	"github.com/mcpmux/mcpmux/ctl/internal/cmd/signin"
	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/show"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/autostart"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/ipc"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/secret"
	"github.com/mcpmux/mcpmux/internal/version"
	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

// Verdict says how a check came out. Only a fault fails the command.
type Verdict string

const (
	verdictOK      Verdict = "ok"
	verdictWarning Verdict = "warning"
	verdictFault   Verdict = "fault"
)

// Finding is the outcome of one check. Its JSON is a stable interface.
type Finding struct {
	Check   string  `json:"check"`
	Verdict Verdict `json:"verdict"`
	Message string  `json:"message"`
	// Remedy is empty if all is well, or if the daemon's message already holds one.
	Remedy string `json:"remedy"`
}

// examination gathers findings.
type examination struct {
	layout     paths.Layout
	configFile string
	caller     *pb.Caller
	// usual are the configs that apply here without --config, the winning one first.
	usual []*config.File
	// status is nil unless the daemon answers.
	status *pb.GetStatusResponse
	// explained holds the servers whose fault has been told, so that one cause is one finding.
	explained map[string]bool
	findings  []Finding
	said      map[Finding]bool
}

func (e *examination) add(f Finding) {
	if gist := (Finding{f.Check, f.Verdict, show.Gist(f.Message), f.Remedy}); !e.said[gist] {
		e.said[gist] = true
		e.findings = append(e.findings, f)
	}
}

func (e *examination) ok(check, message string) { e.add(Finding{check, verdictOK, message, ""}) }

func (e *examination) warn(check, message, remedy string) {
	e.add(Finding{check, verdictWarning, message, remedy})
}

func (e *examination) fail(check, message, remedy string) {
	e.add(Finding{check, verdictFault, message, remedy})
}

func count(findings []Finding, v Verdict) (n int) {
	for _, f := range findings {
		if f.Verdict == v {
			n++
		}
	}
	return n
}

// Command returns mcpctl doctor.
func Command() *cobra.Command {
	var configFile string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Find what is wrong, and how to fix it",
		Long: `Check the daemon, versions, the service, config, approvals, commands, servers,
the secret store and each client's entry, as they apply in this folder. Each
fault comes with its remedy. It starts no daemon, and exits with 1 on any fault.`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c := cli.Console(cmd)
			stop := c.Spin("Checking")
			findings, err := Examine(cmd.Context(), configFile)
			stop()
			if err != nil {
				return err
			}
			if asJSON {
				err = c.Out.JSON(struct {
					Findings []Finding `json:"findings"`
				}{findings})
			} else {
				printFindings(c.Out, findings)
			}
			if err == nil && count(findings, verdictFault) > 0 {
				return cli.ErrReported
			}
			return err
		},
	}
	cli.ConfigFlag(cmd, &configFile)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// Examine runs every check, as it applies to a client started here. It starts no daemon.
func Examine(ctx context.Context, configFile string) ([]Finding, error) {
	layout, err := paths.Find()
	if err != nil {
		return nil, err
	}
	caller, err := control.NewCaller(configFile)
	if err != nil {
		return nil, err
	}
	e := &examination{layout: layout, caller: caller, configFile: string(caller.ConfigFile), explained: map[string]bool{}, said: map[Finding]bool{}}
	e.usual = configfile.InUse(layout, string(caller.Dir), "")
	e.checkDaemon(ctx)
	e.checkLogs()
	e.checkVersions(ctx)
	e.checkService(ctx)
	e.checkListener()
	e.checkConfig()
	e.checkGatewayConfig()
	e.checkServers()
	e.checkMemory(ctx)
	e.checkContainers(ctx)
	e.checkWrappedMCPRemote()
	e.ok("secrets", "kept in "+signin.SecretPlace(secret.Open(layout)))
	e.checkClients(ctx)
	return e.findings, ctx.Err()
}

func (e *examination) checkDaemon(ctx context.Context) {
	if info, err := os.Stat(e.layout.StateDir); err == nil && runtime.GOOS != "windows" && info.Mode().Perm()&0o022 != 0 {
		e.fail("socket", "other users can write to "+ui.Path(e.layout.StateDir)+", which holds the socket and the approvals",
			"chmod 700 "+ui.ShellWord(e.layout.StateDir))
	}
	daemon, err := control.Dial(ctx)
	if errors.Is(err, control.ErrDown) {
		e.ok("daemon", "not running; the first client starts it. To check the servers too, run mcpctl start first")
		return
	} else if err != nil {
		e.fail("socket", err.Error(), "make "+ui.Path(e.layout.StateDir)+" a folder of your own, with mode 700")
		return
	}
	defer daemon.Close()
	if e.status, err = daemon.Status(ctx, e.caller); err != nil {
		e.fail("daemon", err.Error(), "")
		return
	}
	e.ok("daemon", fmt.Sprintf("answers on its socket (%s, pid %d)", e.status.GetDaemon().GetOrigin(), e.status.GetDaemon().GetPid()))
	if cause := e.status.GetFolderError(); cause != "" {
		e.fail("folder", cause, "")
	}
	// A daemon that is too old to have a record is the concern of checkVersions.
	if listed, _ := daemon.ListCalls(ctx, &pb.ListCallsRequest{Limit: 1}); listed.GetWriteError() != "" {
		e.warn("calls", "the latest calls were not recorded: "+listed.WriteError, "")
	}
}

// checkLogs leaves no file. The daemon runs without its logs, so nothing else would tell.
func (e *examination) checkLogs() {
	folder := e.layout.State("logs")
	for _, path := range []string{folder, filepath.Dir(e.layout.ServerLog("any")), e.layout.DaemonLog(), autostart.OutputFile(e.layout)} {
		var file *os.File
		var err error
		if filepath.Ext(path) != "" {
			file, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
		} else if file, err = os.CreateTemp(path, "doctor"); err == nil {
			defer func() { _ = os.Remove(file.Name()) }()
		}
		if _ = file.Close(); err != nil && !errors.Is(err, fs.ErrNotExist) {
			e.fail("logs", fmt.Sprintf("no log is kept, since %s cannot be written: %v", ui.Path(path), errors.Unwrap(err)),
				"move "+ui.Path(folder)+" out of the way; mcpmux makes a new one")
			return
		}
	}
}

func (e *examination) checkVersions(ctx context.Context) {
	const reinstall = "install mcpmuxd, mcpmux and mcpctl again, into one folder"
	before := len(e.findings)
	if path, err := autostart.DaemonPath(); err != nil {
		e.fail("versions", err.Error(), "")
	} else if said, err := exec.CommandContext(ctx, path, "--version").Output(); err != nil {
		e.fail("versions", fmt.Sprintf("%s does not run: %v", ui.Path(path), err), reinstall)
	} else if !slices.Contains(strings.Fields(string(said)), version.Version) {
		e.fail("versions", fmt.Sprintf("%s is %s, but mcpctl is %s", ui.Path(path), strings.TrimSpace(string(said)), version.Version), reinstall)
	}
	if e.status != nil {
		if mismatch := control.VersionMismatch(e.status.GetDaemon().GetVersion()); mismatch != "" {
			e.fail("versions", "the running daemon's "+mismatch, "")
		}
	}
	for _, s := range e.status.GetSessions() {
		if s.Token == "" && s.ShimVersion != version.Version {
			e.warn("versions", fmt.Sprintf("%s (session %s) runs mcpmux %s, not %s", cmp.Or(s.ClientName, "a client"), s.Id, s.ShimVersion, version.Version), "restart that client when it suits you")
		}
	}
	if len(e.findings) == before {
		e.ok("versions", "all are "+version.Version)
	}
}

func (e *examination) checkService(ctx context.Context) {
	m, _, err := lifecycle.FindManager()
	if err != nil || !m.Installed() {
		e.ok("service", "not installed, and not needed")
		return
	}
	if err := m.Check(ctx); err != nil {
		e.warn("service", fmt.Sprintf("installed, but %s cannot be used from here: %v", m.Name(), err), "")
		return
	}
	const remedy = "mcpctl service install"
	state := fmt.Sprintf("installed (%s: %s)", m.Name(), m.State(ctx))
	switch {
	case e.status != nil && e.status.GetDaemon().GetOrigin() != string(ipc.Service):
		e.fail("service", state+", but mcpmuxd runs outside it", remedy)
	case strings.Contains(state, "failed"):
		e.fail("service", state, remedy)
	default:
		e.ok("service", state)
	}
}

func isFailing(s *pb.Server) bool {
	return s.State == control.StateFailed || s.LastError != "" && (s.State == control.StateRestarting || s.State == control.StateStarting)
}

func (e *examination) checkServers() {
	before, ready := len(e.findings), 0
	failing := map[string]bool{}
	for _, s := range e.status.GetServers() {
		if isFailing(s) {
			failing[s.Name+show.Gist(s.LastError)] = true
		}
	}
	for _, s := range e.status.GetServers() {
		if s.State == control.StateReady {
			ready++
		}
		if e.explained[s.Name] {
			continue
		}
		cause := s.Name + ": " + control.WithoutName(s.Name, s.LastError)
		switch {
		case s.State == control.StateWithheld:
			e.fail("servers", cause, "")
		case s.State == control.StateStopped:
			e.warn("servers", s.Name+" was stopped by hand", ui.Command("start", s.Name))
		case isFailing(s):
			e.fail("servers", cause, "fix the cause, then run "+ui.Command("restart", s.Name))
		case (s.State == control.StateIdle || s.State == control.StateAsleep) && s.LastError != "" && !failing[s.Name+show.Gist(s.LastError)]:
			e.warn("servers", s.Name+": last error: "+control.WithoutName(s.Name, s.LastError), "")
		case s.State == control.StateStarting:
			e.warn("servers", s.Name+" is still starting", "if it stays so, see "+ui.Command("logs", s.Name))
		}
		// In the other modes several copies are what the user asked for.
		if s.Differs != "" && s.Mode == string(config.Shared) {
			e.warn("servers", s.Name+" has several copies; "+s.Differs, "")
		}
		for _, warning := range s.Warnings {
			if !e.explained[warning] {
				e.warn("servers", s.Name+": "+control.WithoutName(s.Name, warning), "")
			}
		}
	}
	if e.status != nil && len(e.findings) == before && ready > 0 {
		e.ok("servers", fmt.Sprintf("%d ready", ready))
	}
}

func printFindings(out *ui.Printer, findings []Finding) {
	for _, f := range findings {
		label := ui.Green(fmt.Sprintf("ok    %-10s", f.Check))
		switch f.Verdict {
		case verdictWarning:
			label = ui.Yellow(fmt.Sprintf("warn  %-10s", f.Check))
		case verdictFault:
			label = ui.Red(fmt.Sprintf("FAIL  %-10s", f.Check))
		}
		out.Hanging(label, ui.Plain(f.Message))
		if f.Remedy != "" {
			// The terminal folds a long line, which then can still be pasted.
			out.Printf("%s%s\n", ui.Dim(fmt.Sprintf("%16s", "fix: ")), ui.Bold(f.Remedy))
		}
	}
	out.Printf("\n%s, %s.\n", ui.Count(count(findings, verdictFault), "fault"), ui.Count(count(findings, verdictWarning), "warning"))
}
