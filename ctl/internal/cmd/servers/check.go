package servers

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/known"
	"github.com/mcpmux/mcpmux/internal/paths"
)

// checkJSON is a stable interface.
type checkJSON struct {
	Valid bool           `json:"valid"`
	Files []*config.File `json:"files"`
}

// CheckCommand returns mcpctl check.
func CheckCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Validate config files, and start nothing",
		Long: `Validate FILE, or else the files in use here: the nearest .mcp-mux.json and the
user config. Faults are printed as file:line, and an error gives exit code 1.
mcpctl doctor goes further: it checks commands, variables and approvals.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			files, err := filesToCheck(args)
			if err != nil {
				return err
			}
			result := checkJSON{Valid: true}
			for _, file := range files {
				result.Valid = result.Valid && len(file.Errors()) == 0
				result.Files = append(result.Files, asUnderstood(file))
			}
			if out := cli.Console(cmd).Out; asJSON {
				err = out.JSON(result)
			} else {
				printCheck(out, files)
			}
			if err == nil && !result.Valid {
				return cli.ErrReported
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the config as understood, with secrets masked")
	return cmd
}

// asUnderstood masks a file's secrets, and shows the mode that an entry gets when it writes none.
func asUnderstood(file *config.File) *config.File {
	shown := file.Redacted()
	for i := range file.Servers {
		if entry := &file.Servers[i]; entry.Command != "" || entry.URL != "" {
			shown.Servers[i].Mode = known.Decide(known.EntryOf(entry)).Mode
		}
	}
	return shown
}

func filesToCheck(args []string) ([]*config.File, error) {
	layout, err := paths.Find()
	if err != nil {
		return nil, err
	}
	dir, err := os.Getwd()
	if err != nil {
		return nil, fmt.Errorf("finding the current folder: %w", err)
	}
	given := strings.Join(args, "")
	files := configfile.InUse(layout, dir, given)
	if len(args) > 0 && (given == "" || len(files) == 0) {
		files = []*config.File{config.Unreadable(given, fs.ErrNotExist)}
	}
	if format := strings.ToUpper(strings.TrimPrefix(filepath.Ext(given), ".")); (format == "TOML" || format == "YAML") && files[0].Broken {
		if _, err := os.Stat(given); err == nil {
			files[0] = config.Unreadable(given, fmt.Errorf("it is %s, and mcpmux's config is JSON; mcpctl import --dry-run reads a client's own file", format))
		}
	}
	for _, file := range files {
		if !paths.SameFile(file.Path, layout.ConfigFile) {
			continue
		}
		for _, entry := range file.Servers {
			if warning := known.Decide(known.EntryOf(&entry)).UserConfigWarning(); warning != "" {
				file.Diagnostics = append(file.Diagnostics, config.Diagnostic{
					File: file.Path, Line: entry.Line, Severity: config.Warning, Server: entry.Name, Message: warning,
				})
			}
		}
		slices.SortStableFunc(file.Diagnostics, func(a, b config.Diagnostic) int { return a.Line - b.Line })
	}
	return files, nil
}

func printCheck(out *ui.Printer, files []*config.File) {
	if len(files) == 0 {
		out.Printf("There is no config yet; mcpctl add makes one.\n")
	}
	for _, file := range files {
		for _, d := range file.Diagnostics {
			severity, message := ui.Yellow("warning"), d.Message
			if d.Severity == config.Error {
				severity = ui.Red("error")
			}
			if d.Server != "" {
				message = fmt.Sprintf("server %q: %s", d.Server, message)
			}
			// One line each, in the form that editors jump to.
			out.Printf("%s:%d: %s: %s\n", d.File, d.Line, severity, message)
		}
		if faults := len(file.Errors()); faults > 0 {
			out.Printf("%s has %s.\n", ui.Path(file.Path), ui.Count(faults, "error"))
			continue
		}
		out.Printf("%s is %s, with %s.\n", ui.Path(file.Path), ui.Green("valid"), ui.Count(len(file.Servers), "server"))
		var names []string
		for _, entry := range file.Servers {
			switch {
			case entry.Disabled:
				names = append(names, entry.Name+" (disabled)")
			case entry.SettingsOnly():
				names = append(names, entry.Name+" (settings for a wrapped server)")
			default:
				names = append(names, entry.Name)
			}
		}
		if names != nil {
			out.Hanging(ui.Plain("  "), ui.Plain(strings.Join(names, ", ")))
		}
	}
}
