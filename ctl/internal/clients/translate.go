package clients

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/ctl/internal/configfile"
	"github.com/mcpmux/mcpmux/ctl/internal/edit"
	"github.com/mcpmux/mcpmux/internal/config"
)

// translatable are the keys that mean the same in mcpmux's config, or nothing anywhere.
var translatable = strings.Fields("type command args env cwd description")

// plainVariable is a reference that Claude Code and mcpmux read alike while the variable is set.
var plainVariable = regexp.MustCompile(`\$\{([A-Z_][A-Z0-9_]*)(:-[^${}]*)?\}`)

// Translate returns a stdio entry in mcpmux's terms, or says why it would not mean exactly the same there.
func (m Machine) Translate(e *Entry) (spec configfile.Spec, err error) {
	for _, member := range edit.Members(e.Raw) {
		if !slices.Contains(translatable, member.Name) || member.Name == "cwd" && (e.Client == ClaudeCode || !filepath.IsAbs(e.Cwd)) {
			return spec, fmt.Errorf("its %q applies only in %s", member.Name, e.Client.Name)
		}
	}
	translate := func(written string) string {
		rest := written
		if e.Client == ClaudeCode {
			rest = plainVariable.ReplaceAllStringFunc(written, func(reference string) string {
				if parts := plainVariable.FindStringSubmatch(reference); strings.HasPrefix(parts[1], "CLAUDE_") || parts[2] == "" && m.Getenv(parts[1]) == "" {
					return reference
				}
				return "x"
			})
		}
		if strings.HasPrefix(written, "~") || e.Client != Codex && strings.Contains(rest, "$") {
			err = fmt.Errorf("it has a variable or a ~ that %s and mcpmux may read differently", e.Client.Name)
		}
		if e.Client == Codex {
			return config.Literal(written)
		}
		return written
	}
	spec = configfile.Spec{Command: translate(e.Command), Cwd: translate(e.Cwd), Env: map[string]string{}}
	for _, arg := range e.Args {
		spec.Args = append(spec.Args, translate(arg))
	}
	for name, value := range e.Env {
		spec.Env[name] = translate(value)
	}
	return spec, err
}
