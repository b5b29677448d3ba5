package clients

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/mcpmux/mcpmux/internal/config"
)

var (
	bracedVariable = regexp.MustCompile(`\$\{([^}]+)\}`)
	anyVariable    = regexp.MustCompile(`\$\{([^}]+)\}|\$[A-Za-z_]\w*`)
	shellVariable  = regexp.MustCompile(`^([A-Za-z_]\w*)(:-[^{]*)?$`)
)

// A translator rewrites the strings of one entry from its client's variable syntax to mcpmux's.
type translator struct {
	scope *Scope
	// used are the environment variables that the strings refer to.
	used []string
	err  error
}

func (t *translator) text(text string) string {
	pattern := bracedVariable
	switch t.scope.Client {
	case ClaudeDesktop, Codex:
		return config.Literal(text)
	case Gemini:
		pattern = anyVariable
	}
	var out strings.Builder
	done := 0
	for _, at := range pattern.FindAllStringIndex(text, -1) {
		reference := t.reference(text[at[0]:at[1]])
		if reference == "" {
			continue
		}
		if strings.HasSuffix(text[:at[0]], "$") {
			t.err = errors.New(`it has a "$" right before a variable, which mcpmux has no way to write`)
		}
		out.WriteString(config.Literal(text[done:at[0]]) + reference)
		done = at[1]
	}
	return out.String() + config.Literal(text[done:])
}

// reference returns mcpmux's form of what is written, or "" if the client takes it literally.
func (t *translator) reference(written string) string {
	content, braced := strings.CutPrefix(written, "${")
	if !braced {
		name := written[1:]
		if t.used = append(t.used, name); name != strings.ToUpper(name) {
			// Most likely a script's own variable, which Gemini leaves alone for being unset.
			return "${" + name + ":-" + written + "}"
		}
		return "${" + name + "}"
	}
	content = strings.TrimSuffix(content, "}")
	if client := t.scope.Client; client != ClaudeCode && client != Gemini {
		return t.editorReference(content)
	}
	parts := shellVariable.FindStringSubmatch(content)
	if parts == nil {
		return ""
	}
	t.used = append(t.used, parts[1])
	return written
}

func (t *translator) editorReference(content string) string {
	kind, name, _ := strings.Cut(content, ":")
	if kind == "env" && shellVariable.MatchString(name) && !strings.Contains(name, ":") {
		// In these clients an unset variable is empty.
		return "${" + name + ":-}"
	}
	if t.scope.Client == Windsurf {
		if kind == "file" {
			return "${file:" + name + "}"
		}
		return ""
	}
	switch kind {
	case "userHome":
		return "${userHome}"
	case "pathSeparator", "/":
		return string(filepath.Separator)
	case "workspaceFolder", "workspaceRoot", "workspaceFolderBasename":
		switch {
		case t.scope.Project == "" || name != "":
			t.err = fmt.Errorf("only %s knows which folder ${%s} is here", t.scope.Client.Name, kind)
		case kind == "workspaceFolderBasename":
			return config.Literal(filepath.Base(t.scope.Project))
		}
		return "${workspaceFolder}"
	case "input":
		t.err = fmt.Errorf("%s asks for its ${input:...} and keeps the answer; add it with `mcpctl add`, using ${secret:NAME}", t.scope.Client.Name)
	case "env", "command", "config", "cwd", "execPath", "file", "fileDirname", "fileWorkspaceFolder", "relativeFile", "extensionInstallFolder":
		t.err = fmt.Errorf("only %s can fill in its ${%s...}", t.scope.Client.Name, kind)
	}
	return ""
}
