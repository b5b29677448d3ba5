//go:build unix

package manual

import (
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tailscale/hujson"
	"github.com/tidwall/gjson"

	"github.com/mcpmux/mcpmux/e2e/harness"
	"github.com/mcpmux/mcpmux/internal/config"
)

// mostNotRun keeps "not run" a last resort.
const mostNotRun = 4

var (
	shellLanguages = []string{"sh", "console"}
	otherLanguages = []string{"text", "json", "jsonc", "toml", "yaml", "ini", "go", "http"}
)

func TestExamples(t *testing.T) {
	for _, p := range readPages(t) {
		t.Run(strings.TrimPrefix(p.name, "docs/"), func(t *testing.T) {
			t.Parallel()
			if !slices.ContainsFunc(p.steps, func(s step) bool { return s.runs() }) {
				return
			}
			u := newUser(t)
			for _, s := range p.steps {
				u.follow(s)
			}
		})
	}
}

func (s step) runs() bool {
	return slices.Contains(shellLanguages, s.language) && !s.has("tested by") && !s.has("not run")
}

func (u *user) follow(s step) {
	switch {
	case s.has("setup"):
		u.check(example{command: s.directives["setup"]}, s)
	case s.has("client"):
		u.openClient(strings.Fields(s.directives["client"]))
	case s.has("file"):
		u.home.Write(u.path(s.directives["file"]), u.standIns.Replace(s.code))
	case s.runs():
		for _, e := range examplesOf(s) {
			u.check(e, s)
		}
	}
}

// An example is a whole sh block, or one command of a console block.
type example struct {
	command string
	// shown is nil where the page shows no output.
	shown *string
}

func examplesOf(s step) (examples []example) {
	if s.language == "sh" {
		return []example{{command: s.code}}
	}
	for _, text := range strings.Split("\n"+s.code, "\n$ ")[1:] {
		command := commandLine.FindString(text)
		examples = append(examples, example{command, new(text[len(command):])})
	}
	return examples
}

var commandLine = regexp.MustCompile(`^(.*\\\n)*.*`)

func TestNoExampleEscapes(t *testing.T) {
	var notRun []string
	tests := testSources(t)
	for _, p := range readPages(t) {
		for _, s := range p.steps {
			switch {
			case s.has("not run"):
				notRun = append(notRun, p.name+": "+s.directives["not run"])
			case s.has("tested by") && !strings.Contains(tests, "\nfunc "+s.directives["tested by"]+"("):
				t.Errorf("%s: there is no test %s", p.name, s.directives["tested by"])
			case s.language == "console" && !strings.HasPrefix(s.code, "$ "):
				t.Errorf("%s: a console block starts with a command:\n%s", p.name, s.code)
			case s.code != "" && !slices.Contains(slices.Concat(shellLanguages, otherLanguages), s.language):
				t.Errorf("%s: mark this block as one of %v or %v:\n%s", p.name, shellLanguages, otherLanguages, s.code)
			}
		}
	}
	if len(notRun) > mostNotRun {
		t.Errorf("more than %d blocks are not run:\n%s", mostNotRun, strings.Join(notRun, "\n"))
	}
}

func testSources(t *testing.T) string {
	var all strings.Builder
	err := fs.WalkDir(os.DirFS(harness.Repo()), ".", func(path string, entry fs.DirEntry, err error) error {
		if strings.HasSuffix(path, "_test.go") {
			all.WriteString(read(t, path))
		} else if err == nil && entry.IsDir() && (entry.Name() == "node_modules" || path != "." && path[0] == '.') {
			return fs.SkipDir
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return all.String()
}

func TestShownConfigsAreValid(t *testing.T) {
	for _, p := range readPages(t) {
		for _, s := range p.steps {
			// Without its opening brace a block is an excerpt, and with "fails" it is faulty on purpose.
			if !strings.HasPrefix(s.language, "json") || !strings.HasPrefix(s.code, "{") || s.has("fails") {
				continue
			}
			plain, err := hujson.Standardize([]byte(s.code))
			if err != nil {
				t.Errorf("%s: %v:\n%s", p.name, err, s.code)
			} else if top := gjson.ParseBytes(plain); top.Get("servers").Exists() || top.Get(config.ListenerKey).Exists() || top.Get(config.TenantKey).Exists() {
				for _, fault := range config.Parse(p.name, []byte(s.code)).Diagnostics {
					t.Errorf("%s:\n%s", fault, s.code)
				}
			}
		}
	}
}
