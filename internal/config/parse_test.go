package config

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"golang.org/x/text/encoding/unicode"
)

func parse(text string) *File { return Parse("c.json", []byte(text)) }

// entryOf parses one server named a, which must have no fault.
func entryOf(t *testing.T, body string) *Entry {
	t.Helper()
	file := parse(`{"servers":{"a":` + body + `}}`)
	if len(file.Errors()) > 0 {
		t.Fatalf("%s: %v", body, file.Errors())
	}
	return &file.Servers[0]
}

func TestFilesAsPeopleSaveThemReadAlike(t *testing.T) {
	const body = `"command":"npx","args":["é","8080","true","1.50"],"env":{"N":"9007199254740993"},"lazy":true,"idleStopMs":60000`
	clean := `{"servers":{"a":{` + body + `}}}`
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	want := parse(clean).Servers[0]
	if !slices.Equal(want.Args, []string{"é", "8080", "true", "1.50"}) || want.IdleStopMs != 60000 || !want.Lazy || want.Type != Stdio {
		t.Fatalf("the clean file gave %+v", want)
	}
	for name, text := range map[string]string{
		"list":          `{"servers":[{"name":"a",` + body + `}]}`,
		"mcpServers":    `{"mcpServers":{"a":{` + body + `}},"servers":null}`,
		"BOM":           "\ufeff" + clean,
		"CR":            clean[:len(clean)-1] + "// x\r}",
		"UTF-16":        utf16,
		"comments":      `/* x */{"//":"x","servers":{"_comment":"x","a":{` + body + `,},},}` + "\r\n// end",
		"other clients": `{"inputs":[],"servers":{"a":{"type":"stdio","autoApprove":[],"tools":["*"],"comment":"x","cwd":null,` + body + `}}}`,
		"other types":   `{"servers":{"a":{"command":" npx","args":["\u00e9",8080,true,1.50],"env":{"N":9007199254740993},"lazy":"true","idleStopMs":6e4}}}`,
	} {
		if file := parse(text); len(file.Diagnostics) > 0 || !reflect.DeepEqual(file.Servers, []Entry{want}) {
			t.Errorf("%s: got %+v, %v", name, file.Servers, file.Diagnostics)
		}
	}
}

func TestEmptyFilesAreEmptyConfigs(t *testing.T) {
	for _, text := range []string{"", " \r\n", "\ufeff", "// none", "/* none */", "{}", `{"servers":[]}`} {
		if file := parse(text); file.Broken || len(file.Diagnostics)+len(file.Servers) > 0 || file.IdleTimeoutMs != 300000 {
			t.Errorf("%q gave %+v", text, file)
		}
	}
}

func TestOtherTopLevelBlocksOnlyWarn(t *testing.T) {
	file := parse(`{"gateway":{"port":1},"server":{"url":"x"},"logging":{},"servers":[{"name":"a","command":"x","priority":1}]}`)
	if len(file.Errors()) > 0 || len(file.Diagnostics) != 4 || file.Servers[0].Fault != "" || len(file.Servers[0].Warnings) != 1 {
		t.Errorf("got %+v", file)
	}
}

func TestEntriesInheritFromTheirFile(t *testing.T) {
	file := parse(`{"servers":{"a":{"command":"x"},"b":{"command":"x","requestTimeoutMs":0,"pin":false}},"requestTimeoutMs":5,"pin":true}`)
	a, b := file.Server("a"), file.Server("b")
	if a.RequestTimeoutMs != 5 || !a.Pin || b.RequestTimeoutMs != 0 || b.Pin {
		t.Errorf("got %+v and %+v", a, b)
	}
	if a.Mode != Shared || a.MaxRestarts != 5 || a.RestartBackoffMs != 1000 || a.StartTimeoutMs != 60000 || a.MaxRequestBytes != 8<<20 {
		t.Errorf("the defaults are %+v", a)
	}
}

func TestOtherClientsSpellings(t *testing.T) {
	for body, want := range map[string]Transport{
		`{"url":"https://h"}`: HTTP, `{"httpUrl":"https://h"}`: HTTP, `{"serverUrl":"https://h","type":"streamable-http"}`: HTTP,
		`{"url":"https://h","type":"streamableHttp"}`: HTTP, `{"url":"https://h","type":"SSE"}`: SSE,
	} {
		if e := entryOf(t, body); e.Type != want || e.URL != "https://h" {
			t.Errorf("%s gave %+v", body, e)
		}
	}
	e := entryOf(t, `{"enabled":false,"disabled":false,"disabledTools":["x"],"excludeTools":["y*"],"oauth":{"scopes":"a b"}}`)
	if !e.Disabled || e.Tools().Allows("x") || e.Tools().Allows("yz") || !e.Tools().Allows("z") || len(e.OAuth.Scopes) != 2 {
		t.Errorf("got %+v", e)
	}
	if entryOf(t, `{"command":"x","includeTools":[]}`).Tools().Allows("z") {
		t.Error("an empty includeTools admits a tool")
	}
}

func TestABadEntryDisablesOnlyItself(t *testing.T) {
	for body, want := range map[string]string{
		`{"comand":"x"}`:                            `did you mean "command"`,
		`{"command":"x","agrs":[]}`:                 `did you mean "args"`,
		`{"command":"x","env_file":"e"}`:            `did you mean "envFile"`,
		`{"command":"x","environment":{}}`:          `did you mean "env"`,
		`{"command":"x","startTimeout":5}`:          `did you mean "startTimeoutMs"`,
		`{"command":"x","command":"y"}`:             `already set on line 2`,
		`{"command":"x","env":{"A":1,"A":2}}`:       `already set`,
		`{"command":"x","env":{"A=hunter2":""}}`:    `invalid name`,
		`{"command":"x","env":{"A":[]}}`:            `must be a string`,
		`{"command":"x","args":"-y hunter2"}`:       `must be a list`,
		`{"command":"x","args":[null]}`:             `each item`,
		`{"command":"x","args":["\u0000"]}`:         `NUL`,
		`{"command":"x","args":["${hunter2"]}`:      `not closed`,
		`{"command":"x","args":["${input:k}"]}`:     `mcpctl secret set`,
		`{"command":"C:\node"}`:                     `write each \`,
		`{"command":"x","mode":"global"}`:           `"per-project"`,
		`{"command":"x","enabled":"yes"}`:           `true or false`,
		`{"command":"x","maxRestarts":-1}`:          `whole number`,
		`{"command":"x","idleStopMs":1e300}`:        `whole number`,
		`{"command":"x","idleStopMs":"NaN"}`:        `whole number`,
		`{"command":"x","idleStopMs":"60.000"}`:     `whole number`,
		`{"command":"x","url":"https://h"}`:         `both`,
		`{"command":"x","type":"sse"}`:              `needs a "url"`,
		`{"url":"ftp://u:hunter2@h"}`:               `https://`,
		`{"url":"https://h","headers":{"A B":"x"}}`: `invalid name`,
		`{"url":"https://h","oauth":{"scope":"x"}}`: `did you mean "scopes"`,
		`{}`:    `needs a "command"`,
		`"npx"`: `must be an object`,
		`{"disabled":true},"bad":{"command":"late"}`: `name is already used on line 2`,
	} {
		file := parse("{\"servers\":{\n\"bad\":" + body + ",\n\"good\":{\"command\":\"x\"}}}")
		if file.Broken || len(file.Servers) != 2 || file.Server("good").Fault != "" {
			t.Errorf("%s harmed the file: %+v", body, file)
			continue
		}
		bad := file.Server("bad")
		if !strings.HasPrefix(bad.Fault, "c.json:2: ") || !strings.Contains(bad.Fault, want) || strings.Contains(bad.Fault, "hunter2") || bad.Disabled {
			t.Errorf("%s: got %q, want %q", body, bad.Fault, want)
		}
	}
}

func TestBrokenFilesGiveLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"a\":1\n\"b\":2}":              "c.json:3: invalid JSON at column 1",
		"{\n\"a\":hunter2}":                 "c.json:2: invalid JSON at column 5: expected a string",
		"{\n\"a\":\"C:\\Users\\hunter2\"}":  `write \ as \\`,
		"```json\n{}\n```":                  "remove the ``` lines",
		"{\n'a':1}":                         "plain double quotes",
		"{\n“a”:1}":                         "plain double quotes",
		"{\n\"servers\":{\n\n":              "c.json:2: unexpected end",
		"{\n\"a\":\"caf\xe9\"}":             "c.json:2: this is not UTF-8",
		"[]":                                "must hold an object",
		`{"servers":"x"}`:                   "must be an object",
		`{"mcpservers":{}}`:                 `did you mean "mcpServers"`,
		`{"mcp":{"servers":{}}}`:            `servers are inside "mcp"`,
		`{"db":{"command":"x"}}`:            "looks like a server",
		strings.Repeat("[", MaxFileBytes):   "limit of 20000",
		strings.Repeat(" ", MaxFileBytes+1): "limit of 1 MiB",
	} {
		file := parse(text)
		if !file.Broken || len(file.Errors()) != 1 {
			t.Errorf("%.40q gave %+v", text, file.Diagnostics)
		} else if got := file.Errors()[0].String(); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%.40q: got %q, want %q", text, got, want)
		}
	}
}

func TestMayDefine(t *testing.T) {
	file := parse(`{"servers": {"db": {"command": "git"} web: {}, [{"name": "listed"`)
	for name, want := range map[string]bool{"db": true, "web": true, "listed": true, "git": false, "b": false, "list": false} {
		if file.MayDefine(name) != want {
			t.Errorf("MayDefine(%s) is not %v", name, want)
		}
	}
}

func TestTenantContext(t *testing.T) {
	for block, want := range map[string]string{
		`{"path":"/t"}`: "", `{"path":"/t","baseUrl":"http://127.0.0.1:1"}`: "", `{"path":"/t","baseUrl":"http://[::1]"}`: "",
		`{"path":"/t","baseUrl":"${B}"}`: "",
		`{}`:                             `"path" is required`,
		`{"path":"//example.com/t"}`:     "path alone",
		`{"path":"/t","baseUrl":"http://localhost.example"}`: "loopback only",
		`{"path":"/t","baseURL":"https://h"}`:                "did you mean",
	} {
		file := parse(`{"tenantContext":` + block + `,"servers":{"a":{"command":"x"}}}`)
		if got := file.TenantContext.Fault; !strings.Contains(got, want) || (got == "") != (want == "") || file.Servers[0].Fault != "" {
			t.Errorf("%s: got %q, want %q", block, got, want)
		}
	}
}

func TestLoad(t *testing.T) {
	dir := t.TempDir()
	if _, err := Load(filepath.Join(dir, "none")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	if _, err := Load(dir); err == nil || !strings.Contains(err.Error(), "not a regular file") {
		t.Errorf("a folder gave %v", err)
	}
}

func TestRedactedFormShowsReferencesAndNoSecret(t *testing.T) {
	file := parse(`{"tenantContext":{"path":"/t","apiKey":"hunter0"},"servers":{
		"a":{"command":"x","args":["--token","hunter1","pg://u:hunter2@h","--key","${KEY}","hunter3-echo"],"inheritEnv":["A*"],
			"env":{"A":"hunter3-echo","B":"${secret:b}","C":"${C:-hunter4}","D":"${D}hunter5"}},
		"b":{"url":"https://h/?token=hunter6","headers":{"A":"Bearer ${T}","B":"hunter7"},"oauth":{"clientSecret":"hunter8"}},
		"c":{"command":"x","args":["${DSN:-pg://u:hunter9@h}","--password=${P:-hunter10}"]}}}`)
	shown, err := json.Marshal(file.Redacted())
	if err != nil || strings.Contains(string(shown), "hunter") {
		t.Fatalf("got %s, %v", shown, err)
	}
	for _, want := range []string{`"${KEY}"`, `"${secret:b}"`, `"${D}***"`, `"Bearer ${T}"`, `"inheritEnv":["A*"]`, `"pg://u:***@h"`} {
		if !strings.Contains(string(shown), want) {
			t.Errorf("%s is not in %s", want, shown)
		}
	}
	if file.Servers[0].Env["A"] != "hunter3-echo" || file.Servers[0].Args[1] != "hunter1" {
		t.Error("the original was changed")
	}
}

func FuzzParse(f *testing.F) {
	example, err := os.ReadFile("../../config.example.json")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(example)
	f.Add([]byte(`{"tenantContext":{"path":"${A:-${file:${B}}}"},"servers":[{"name":1,"command":"~/$${x}","envFile":"e","inheritEnv":[]}]}`))
	f.Fuzz(func(t *testing.T, content []byte) {
		file := Parse("c.json", content)
		if file.Broken && (len(file.Errors()) == 0 || len(file.Servers) > 0) {
			t.Fatalf("a broken file has no error, or has servers: %+v", file)
		}
		if _, err := json.Marshal(file.Redacted()); err != nil {
			t.Fatal(err)
		}
		for i := range file.Servers {
			entry := &file.Servers[i]
			if file.Server(entry.Name) != entry || entry.Line < 1 {
				t.Fatalf("a repeated name, or no line: %+v", entry)
			}
			if entry.Fault != "" || entry.Disabled {
				continue
			}
			expanded, err := entry.Expand(Sources{Home: "/h", ReadFile: func(string) ([]byte, error) { return content, nil }})
			if err == nil && (expanded.Command == "") == (expanded.URL == "") {
				t.Fatalf("not exactly one of command and url: %+v", expanded)
			}
		}
	})
}
