package signin

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/mcpmux/mcpmux/ctl/internal/cli"
	"github.com/mcpmux/mcpmux/ctl/internal/control"
	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/secret"
)

// maxSecretBytes is well within what one environment variable can hold.
const maxSecretBytes = 64 << 10

// SecretCommand returns mcpctl secret.
func SecretCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "secret",
		Short: "Keep keys and passwords out of the config",
		Long: `Store a value in the OS keyring, or in a private file where there is none. A
config uses it as ${secret:NAME}.`,
	}
	var asJSON bool
	list := secretCommand("list", "List the names of the secrets", cobra.NoArgs,
		func(_ context.Context, c *ui.Console, store *secret.Store, _ []string) error {
			return listSecrets(c, store, asJSON)
		})
	list.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	remove := secretCommand("rm NAME", "Remove a secret", cobra.ExactArgs(1), removeSecret)
	remove.ValidArgsFunction = completeSecrets
	cmd.AddCommand(secretCommand("set NAME", "Store a secret, from a prompt or from stdin", nameAlone, setSecret), list, remove)
	return cmd
}

func secretCommand(use, short string, args cobra.PositionalArgs, run func(context.Context, *ui.Console, *secret.Store, []string) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Args: args, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: cli.WithLayout(func(cmd *cobra.Command, layout paths.Layout, args []string) error {
			return run(cmd.Context(), cli.Console(cmd), secret.Open(layout), args)
		}),
	}
}

// nameAlone does not repeat its arguments, one of which may be the value.
func nameAlone(_ *cobra.Command, args []string) error {
	const longestName = 128
	invalid := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-./", r)
	}
	switch {
	case len(args) != 1 || strings.Contains(args[0], "="):
		return errors.New("give the name alone; the value comes from a prompt or from stdin, which keeps it out of the shell's history")
	case args[0] == "" || len(args[0]) > longestName || strings.ContainsFunc(args[0], invalid):
		return fmt.Errorf("a secret's name has 1 to %d letters, digits and characters of _-./", longestName)
	}
	return nil
}

func setSecret(ctx context.Context, c *ui.Console, store *secret.Store, args []string) error {
	name := args[0]
	content, err := readSecret(ctx, c, name)
	if err != nil {
		return fmt.Errorf("reading the value: %w", err)
	}
	value := strings.TrimRight(strings.TrimPrefix(string(content), "\uFEFF"), "\r\n")
	switch {
	case len(content) > maxSecretBytes:
		return fmt.Errorf("the value is over the limit of %d KiB, so nothing was stored; use ${file:PATH} for it", maxSecretBytes>>10)
	case value == "":
		return errors.New("the value is empty, so nothing was stored")
	case !utf8.ValidString(value) || strings.ContainsRune(value, 0):
		return errors.New("the value is not UTF-8 text, so nothing was stored")
	}
	if err := store.Set(name, value); err != nil {
		return fmt.Errorf("storing %s: %w", name, err)
	}
	c.Out.Printf("Stored %s in %s.\nUse it as ${secret:%s}.\n", name, SecretPlace(store), name)
	return control.ReloadIfRunning(ctx)
}

// SecretPlace says where a store keeps its values.
func SecretPlace(store *secret.Store) string {
	if path, used := store.File(); used {
		return "the file " + ui.Path(path)
	}
	return "the OS keyring"
}

// readSecret reads all of stdin or, on a terminal, one line without showing it.
func readSecret(ctx context.Context, c *ui.Console, name string) ([]byte, error) {
	read := func() ([]byte, error) { return io.ReadAll(io.LimitReader(c.In, maxSecretBytes+1)) }
	if file, ok := c.In.(*os.File); ok && c.Interactive() {
		// In its usual mode a terminal cuts a line at 1024 or 4096 bytes, and a token may be longer.
		state, err := term.MakeRaw(int(file.Fd()))
		if err != nil {
			return nil, err
		}
		c.Err.Printf("Value of %s (not shown): ", name)
		defer c.Err.Printf("\n")
		defer func() { _ = term.Restore(int(file.Fd()), state) }()
		read = func() ([]byte, error) { return readTyped(file) }
	}
	return ui.Read(ctx, read)
}

// readTyped reads a line from a terminal in raw mode.
func readTyped(terminal io.Reader) ([]byte, error) {
	const interrupt, endOfInput, backspace, eraseLine, del = 3, 4, 8, 21, 127
	keys := bufio.NewReader(terminal)
	var line []rune
	for {
		key, _, err := keys.ReadRune()
		switch {
		case err != nil:
			return nil, err
		case key == interrupt || key == endOfInput:
			return nil, &cli.ExitError{Code: cli.ExitInterrupted}
		case key == backspace || key == del:
			line = line[:max(0, len(line)-1)]
		case key == eraseLine:
			line = nil
		case key != '\r' && key != '\n':
			line = append(line, key)
		default:
			if rest, _ := keys.Peek(keys.Buffered()); len(bytes.TrimSpace(rest)) > 0 {
				return nil, errors.New("it has several lines, so nothing was stored; give such a value on stdin: mcpctl secret set NAME < FILE")
			}
			return []byte(string(line)), nil
		}
	}
}

func listSecrets(c *ui.Console, store *secret.Store, asJSON bool) error {
	names, err := store.List()
	switch {
	case err != nil:
		return err
	case asJSON:
		return c.Out.JSON(struct {
			Secrets []string `json:"secrets"`
		}{names})
	case len(names) == 0:
		c.Err.Printf("There are no secrets; mcpctl secret set NAME stores one.\n")
	}
	for _, name := range names {
		c.Out.Printf("%s\n", name)
	}
	return nil
}

func removeSecret(ctx context.Context, c *ui.Console, store *secret.Store, args []string) error {
	err := store.Delete(args[0])
	if errors.Is(err, secret.ErrNotFound) {
		return fmt.Errorf("there is no secret %s; see mcpctl secret list", args[0])
	} else if err != nil {
		return errors.Join(fmt.Errorf("removing %s: %w", args[0], err), control.ReloadIfRunning(ctx))
	}
	c.Out.Printf("Removed %s.\n", args[0])
	return control.ReloadIfRunning(ctx)
}

func completeSecrets(_ *cobra.Command, given []string, _ string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var names []string
	if layout, err := paths.Find(); err == nil && len(given) == 0 {
		names, _ = secret.Open(layout).List()
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
