package program

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/windows"
)

// QuoteForBatchFile makes cmd go through cmd.exe safely, if its program is a .cmd or .bat file.
func QuoteForBatchFile(cmd *exec.Cmd) error {
	// This adds the extension. Start reports a program that is missing.
	path, _ := exec.LookPath(cmd.Path)
	if !slices.Contains([]string{".cmd", ".bat"}, strings.ToLower(filepath.Ext(path))) {
		return nil
	}
	system, err := windows.GetSystemDirectory()
	if err != nil {
		return err
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.CmdLine, err = batchCommandLine(path, cmd.Args[1:])
	cmd.Path, cmd.Env = filepath.Join(system, "cmd.exe"), append(cmd.Environ(), percentVariable+"=%")
	return err
}
