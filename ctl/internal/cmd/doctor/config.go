package doctor

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/mcpmux/mcpmux/ctl/internal/cmd/approve"
	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/known"
	"github.com/mcpmux/mcpmux/internal/trust"
)

func (e *examination) checkConfig() {
	files := e.usual
	if e.configFile != "" {
		files = configfile.InUse(e.layout, string(e.caller.Dir), e.configFile)
	}
	if len(files) == 0 {
		e.ok("config", "there is none, and wrapped servers need none; mcpctl add makes one")
	}
	for _, file := range files {
		e.checkFile(file)
	}
	// The daemon also knows the files of other projects.
	for _, problem := range e.status.GetProblems() {
		if !e.explained[problem] {
			e.fail("config", problem, "correct the file; saving it applies it")
		}
	}
	faults, commands := count(e.findings, verdictFault), 0
	taken := map[string]bool{}
	for _, file := range files {
		waiting := e.checkApprovals(file)
		for i := range file.Servers {
			// Expanding an entry reads the files and secrets that it names, so only an approved one is.
			if entry := &file.Servers[i]; !taken[entry.Name] && !entry.Disabled && !entry.SettingsOnly() && entry.Fault == "" && !waiting[entry.Name] {
				e.checkEntry(file, entry)
				if entry.Command != "" {
					commands++
				}
			}
			taken[file.Servers[i].Name] = true
		}
	}
	if commands > 0 && count(e.findings, verdictFault) == faults {
		e.ok("commands", fmt.Sprintf("%d found", commands))
	}
}

func (e *examination) checkFile(file *config.File) {
	for _, d := range file.Diagnostics {
		e.explained[d.String()] = true
		d.File = ui.Path(d.File)
		if d.Severity == config.Warning {
			e.warn("config", d.String(), "")
			continue
		}
		e.explained[d.Server] = true
		e.fail("config", d.String(), "correct the file; saving it applies it")
	}
	if len(file.Errors()) == 0 {
		servers := slices.DeleteFunc(slices.Clone(file.Servers), func(entry config.Entry) bool { return entry.SettingsOnly() })
		held := ui.Count(len(servers), "server")
		if others := len(file.Servers) - len(servers); others > 0 {
			held += ", and settings for " + ui.Count(others, "wrapped server")
		}
		e.ok("config", ui.Path(file.Path)+" has "+held)
	}
}

// checkApprovals returns the names that wait for approval.
func (e *examination) checkApprovals(file *config.File) map[string]bool {
	if e.configFile != "" || file.Path == e.layout.ConfigFile {
		return nil
	}
	remedy := "mcpctl trust " + ui.ShellWord(filepath.Dir(file.Path))
	approvals, err := trust.Load(e.layout)
	if err != nil {
		e.fail("approvals", err.Error(), remedy)
	}
	items := approvals.Review(file)
	pending := slices.DeleteFunc(slices.Clone(items), func(item trust.Item) bool { return item.State == trust.Approved })
	waiting := map[string]bool{}
	for _, item := range pending {
		waiting[item.Name], e.explained[item.Name] = true, true
	}
	if len(pending) > 0 {
		e.fail("approvals", "not approved in "+ui.Path(file.Path)+": "+approve.ItemNames(pending), remedy)
	} else if len(items) > 0 {
		e.ok("approvals", ui.Path(file.Path)+" is approved")
	}
	return waiting
}

func (e *examination) checkEntry(file *config.File, entry *config.Entry) {
	expanded, err := configfile.ExpandEntry(e.layout, string(e.caller.Dir), file, entry)
	if err != nil {
		e.explained[entry.Name] = true
		e.fail("servers", entry.Name+": "+control.WithoutName(entry.Name, err.Error()), "")
		return
	}
	e.checkMCPRemote(file, entry, &expanded.Entry)
	path, whose := os.Getenv("PATH"), "your PATH"
	if own, set := expanded.Env["PATH"]; set {
		path, whose = own, "the PATH in its env"
	} else if e.status != nil && file.Path == e.layout.ConfigFile && entry.InheritEnv == nil {
		if daemons := e.status.GetDaemon().GetPath(); known.Decide(known.EntryOf(entry)).Mode == config.Shared {
			path, whose = daemons, "the daemon's PATH"
		} else if entry.Written.Mode == "" {
			path, whose = path+string(filepath.ListSeparator)+daemons, "your PATH or the daemon's"
		}
	}
	// The message names the command as written, since a reference in it may stand for a secret.
	command, shown := expanded.Command, entry.Name+": "+entry.Redacted().Command
	where := fmt.Sprintf("%s:%d", ui.Path(file.Path), entry.Line)
	switch {
	case command == "":
		return
	case filepath.IsAbs(command):
		if _, err := exec.LookPath(command); err == nil {
			return
		}
		e.fail("commands", shown+" is missing, or not executable", "install it, or correct the path at "+where)
	case filepath.Base(command) != command:
		return // it depends on the instance's folder, which the daemon decides and reports on
	case findOnPath(command, path) != "":
		return
	default:
		remedy := "install it, or give its full path at " + where
		if here := findOnPath(command, os.Getenv("PATH")); here != "" {
			remedy = fmt.Sprintf("write %q as the command at %s", here, where)
		}
		e.fail("commands", shown+" is not on "+whose, remedy)
	}
	e.explained[entry.Name] = true
}

func findOnPath(command, path string) string {
	for _, dir := range filepath.SplitList(path) {
		if found, err := exec.LookPath(cmp.Or(dir, ".") + string(filepath.Separator) + command); err == nil {
			return found
		}
	}
	return ""
}
