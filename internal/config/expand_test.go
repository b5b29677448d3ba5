//go:build unix

package config

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func sources(files map[string]string) Sources {
	return Sources{
		Dir: "/conf", Home: "/home/u", Root: "/proj",
		Variables: Variables([]string{"A=alpha", "EMPTY=", "TRICK=${secret:s}", "HOME=/home/u", "BREAK=a\nb"}),
		Secret: func(name string) (string, error) {
			if name != "s" {
				return "", errors.New("not found")
			}
			return "stored", nil
		},
		ReadFile: func(path string) ([]byte, error) {
			if content, ok := files[path]; ok {
				return []byte(content), nil
			}
			return nil, fs.ErrNotExist
		},
	}
}

func TestReferences(t *testing.T) {
	from := sources(map[string]string{"/conf/t": "\ufefffiled\r\n", "/home/u/alpha": "homed"})
	for template, want := range map[string]string{
		"${A}-${env:A}": "alpha-alpha", "${EMPTY}": "", "${EMPTY:-d}": "d", "${NO:-}": "", "${A:-${NO}}": "alpha",
		"${NO:-${A}/x}": "alpha/x", `${NO:-{"a":1}}`: `{"a":1}`, "$${A} $A $$ $": "${A} $A $$ $", "${1} ${A%x}": "${1} ${A%x}",
		"${TRICK}": "${secret:s}", "${secret:s}": "stored", "${file:t}": "filed", "${file:~/${A}}": "homed",
		"~": "/home/u", "~/x": "/home/u/x", "~x a/~/b": "~x a/~/b", "${NO:-~/x}": "/home/u/x",
		"${workspaceFolder}${userHome}": "/proj/home/u", Literal("$${A}${"): "$${A}${",
	} {
		got, err := entryOf(t, `{"command":"x","args":[`+strconv.Quote(template)+`]}`).Expand(from)
		if err != nil || got.Args[0] != want {
			t.Errorf("%s: got %q, %v; want %q", template, got.Args, err, want)
		}
	}
	if got, _ := entryOf(t, `{"command":"ssh","args":["h","~/server"]}`).Expand(from); got.Args[1] != "~/server" {
		t.Errorf("the other system's home became %s", got.Args[1])
	}
}

func TestExpansionFaultsNameWhatIsMissing(t *testing.T) {
	from := sources(map[string]string{"/conf/bad": "A=1\nB=\"hunter2\n", "/conf/binary": "\x00",
		"/conf/joined": "A=\"1\" # fine\nB='2' C='3'\nPASS=\"abc\"hunter2", "/conf/spaced": "PASS='a\nb' hunter2\n", "/conf/hash": `PASS="abc"#hunter2`})
	for body, want := range map[string][]string{
		`{"command":"${X}","env":{"K":"${Y}"}}`:          {"variable X is not set", "variable Y is not set"},
		`{"command":"x","args":["${secret:a b}"]}`:       {"mcpctl secret set 'a b'"},
		`{"command":"x","args":["${file:no}"]}`:          {"/conf/no cannot be read"},
		`{"command":"x","args":["${file:binary}"]}`:      {"not UTF-8"},
		`{"command":"x","envFile":"no"}`:                 {"envFile /conf/no"},
		`{"command":"x","envFile":"bad"}`:                {"/conf/bad:2:", "quote closed"},
		`{"command":"x","envFile":"joined"}`:             {"/conf/joined:3:"},
		`{"command":"x","envFile":"spaced"}`:             {"/conf/spaced:2:"},
		`{"command":"x","envFile":"hash"}`:               {"/conf/hash:1:"},
		`{"command":"${EMPTY}"}`:                         {`"command" is empty`},
		`{"command":"x","cwd":"${EMPTY}"}`:               {"path is empty"},
		`{"url":"${A}:hunter2"}`:                         {"https://"},
		`{"url":"https://h","headers":{"H":"${BREAK}"}}`: {"header H holds a line break"},
	} {
		_, err := entryOf(t, body).Expand(from)
		for _, part := range want {
			if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%s: got %v, want %q", body, err, part)
			}
		}
	}
}

func TestEnvFileValuesArriveAsWritten(t *testing.T) {
	t.Setenv("WORD", "the daemon's")
	lines := []string{
		"\ufeff# comment\rPLAIN=pa$WORD$$x${WORD}#1 # remark", `export QUOTED = "say \"$WORD\""`, `SINGLE='a\n "b"'`,
		`WINDOWS=C:\Users\new`, "PEM=\"one", `two"`, "", "BLANK=", "UNFILLED= # fill in", "WORD", "BOTH=file", "A=own",
		`QUOTED_PATH="C:\Users\\"`, `TAB="a\tb\0101"`, `APOSTROPHE='it\'s'`, "my-key.x: yaml", "TWO=a # one # two", "COLOUR=#fff",
	}
	from := sources(map[string]string{"/conf/.env": strings.Join(lines, "\r\n")})
	got, err := entryOf(t, `{"command":"x","envFile":".env","cwd":"../w","env":{"BOTH":"entry","USES":"${A}"}}`).Expand(from)
	want := map[string]string{
		"PLAIN": "pa$WORD$$x${WORD}#1", "QUOTED": `say "$WORD"`, "SINGLE": `a\n "b"`, "WINDOWS": `C:\Users\new`,
		"PEM": "one\ntwo", "BLANK": "", "UNFILLED": "", "BOTH": "entry", "A": "own", "USES": "own",
		"QUOTED_PATH": `C:\Users\`, "TAB": "a\tbA", "APOSTROPHE": "it's", "my-key.x": "yaml", "TWO": "a", "COLOUR": "#fff",
	}
	if err != nil || !maps.Equal(got.Env, want) || got.Cwd != "/w" || got.UsesSession {
		t.Errorf("got %q in %s, %v", got.Env, got.Cwd, err)
	}
}

func TestSecretsOfAnEntry(t *testing.T) {
	got, err := entryOf(t, `{"url":"https://u:in-url@h/${A}/${HOME}","headers":{"H":"Bearer in-header"},
		"env":{"DSN":"pg://u:in-env@h"},"oauth":{"clientId":"${secret:s}","clientSecret":"in-oauth"}}`).Expand(sources(nil))
	for _, secret := range []string{"in-url", "alpha", "in-header", "in-env", "stored", "in-oauth"} {
		if !slices.Contains(got.Secrets, secret) {
			t.Errorf("%s is not among %q, %v", secret, got.Secrets, err)
		}
	}
	if slices.Contains(got.Secrets, "/home/u") || !got.UsesSession {
		t.Errorf("got %+v", got)
	}
}

func TestTenantIsCheckedAfterExpansion(t *testing.T) {
	for base, want := range map[string]string{"http://${A}": "loopback only", "${EMPTY}": "empty"} {
		if _, err := (&TenantContext{Path: "/t", BaseURL: base}).Expand(sources(nil)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", base, err)
		}
	}
}

func TestFindProject(t *testing.T) {
	top := RealPath(t.TempDir())
	for _, file := range []string{"r/.git/HEAD", "r/.mcp-mux.json", "r/a/b/f", "r/pkg/.mcp-mux.json", "r/pkg/src/f", "r/tree/.git", "r/tree/src/f"} {
		path := filepath.Join(top, file)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, nil, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink(filepath.Join(top, "r/a"), filepath.Join(top, "link")); err != nil {
		t.Fatal(err)
	}
	for dir, want := range map[string][2]string{
		"r/a/b": {"r", "r"}, "link/b": {"r", "r"}, "r/pkg/src": {"r/pkg", "r/pkg"}, "r/tree/src": {"r", "r/tree"},
	} {
		got := FindProject(filepath.Join(top, dir))
		if got.File != filepath.Join(top, want[0], ProjectFileName) || got.Root != filepath.Join(top, want[1]) {
			t.Errorf("%s: got %+v, want %v", dir, got, want)
		}
	}
}
