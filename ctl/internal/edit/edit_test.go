package edit_test

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/mcpmux/mcpmux/ctl/internal/edit"
)

// TestMain gives the property test a seed, which -rapid.seed overrides.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	m.Run()
}

type failer interface{ Fatalf(string, ...any) }

func must(t failer, err error) {
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func parse(t failer, name, text string) *edit.File {
	f, err := edit.Parse(name, edit.Snapshot{Exists: true, Content: []byte(text), Mode: 0o600})
	must(t, err)
	return f
}

func TestEditsLeaveTheRestAlone(t *testing.T) {
	for _, c := range []struct{ file, before, path, value, after string }{
		{"empty.json", "", "s/a", `{"x":[1,2]}`, "{\n  \"s\": {\n    \"a\": {\n      \"x\": [1, 2]\n    }\n  }\n}\n"},
		{"comments.json", "// hi", "a", `1`, "// hi\n{\n  \"a\": 1\n}\n"},
		{"tabs.json", "{\r\n\t\"a\": 1 // one\r\n}", "b/c", `2`, "{\r\n\t\"a\": 1, // one\r\n\t\"b\": {\r\n\t\t\"c\": 2\r\n\t}\r\n}"},
		{"cr.json", "// hi\r{\r  \"a\": 1 // one\r}", "b", `2`, "// hi\r{\r  \"a\": 1, // one\r  \"b\": 2\r}"},
		{"trailing.json", "{\n    \"a\": 1,\n}", "b", `2`, "{\n    \"a\": 1,\n    \"b\": 2,\n}"},
		{"one-line.json", `{"a": { "x": 1 }} // end`, "a/y", `true`, `{"a": { "x": 1, "y": true }} // end`},
		{"null.json", `{"s": null}`, "s/a", `1`, "{\"s\": {\n  \"a\": 1\n}}"},
		{"members.json", "{\"a\": {\n  // why\n  \"x\": 1.0,\n  \"y\": 2\n}}", "a", `{"x":1.0,"z":3}`, "{\"a\": {\n  // why\n  \"x\": 1.0,\n  \"z\": 3\n}}"},
		{"array.json", "{\"s\": [\n  {\"name\": \"a\"}\n]}", "s/b", `{"x":1}`, "{\"s\": [\n  {\"name\": \"a\"},\n  {\n    \"name\": \"b\",\n    \"x\": 1\n  }\n]}"},
		{"cut-array.json", `{"s": [{"name": "a"}, {"name": "b"}]}`, "s/a", "", `{"s": [{"name": "b"}]}`},
		{"cut-last.json", "{\n  \"a\": 1, // one\n  // two\n  \"b\": 2\n}", "b", "", "{\n  \"a\": 1 // one\n  // two\n}"},
		{"cut-first.json", "{\n  \"a\": 1, // one\n  \"b\": 2\n}", "a", "", "{\n  // one\n  \"b\": 2\n}"},
		{"cut-only.json", "{\"s\": {\n  \"a\": 1,\n}}", "s/a", "", `{"s": {}}`},
		{"cut-repeated.json", `{"a": 1, "b": 2, "a": 3}`, "a", "", `{"b": 2}`},
		{"add.toml", "model = 'x' # mine", "m/a.b", `{"c":"C:\\x","l":["y"],"e":{"K":"v"}}`,
			"model = 'x' # mine\n\n[m.\"a.b\"]\nc = \"C:\\\\x\"\nl = [\"y\"]\ne = { K = \"v\" }\n"},
		{"cut.toml", "x = 1\r\n\r\n[m.a]\r\nl = [\r\n 1,\r\n]\r\n\r\n# on b\r\n[m.b]\r\n\r\n[m.'a'.env]\r\nK = '''\r\n[m.b]'''\r\n", "m/a", "", "x = 1\r\n\r\n# on b\r\n[m.b]\r\n"},
		{"dotted.toml", "[m]\na = { c = 1 }\nb.c = 2\n", "m/a", `{"c":3}`, "[m]\na = { c = 3 }\nb.c = 2\n"},
		{"dotted-new.toml", "[m]\nb.c = 2", "m/b", `{"c":3,"d":4}`, "[m]\nb.c = 3\nb.d = 4"},
		{"members.toml", "[m.a]\nc = 'x' # mine\nl = [\n  'y', # why\n]\nz = 1\n[m.a.e]\nK = 'v'\n", "m/a", `{"c":"s","l":["x","y"],"e":{"K":"v","L":"w"},"n":1}`,
			"[m.a]\nc = \"s\" # mine\nl = [\"x\",\n  'y', # why\n]\nn = 1\n[m.a.e]\nK = 'v'\nL = \"w\"\n"},
		{"shorter.toml", "[a]\nl = [\"x\", 'y' # why\n]\n", "a", `{"l":["y"]}`, "[a]\nl = ['y' # why\n]\n"},
		{"longer.json", "{\"l\": [\n  // why\n  \"y\"\n], \"m\": [1.0]}", "l", `["w","x","y"]`, "{\"l\": [\n  \"w\",\n  \"x\",\n  // why\n  \"y\"\n], \"m\": [1.0]}"},
		{"shorter.json", `{"l": ["w", "x", "y" /* why */]}`, "l", `["y"]`, `{"l": ["y" /* why */]}`},
		{"appended.json", "{\"l\": [\r\n  \"a\" // one\r\n]}", "l", `["a","b"]`, "{\"l\": [\r\n  \"a\", // one\r\n  \"b\"\r\n]}"},
		{"repeated.json", "{\"l\": [\n  \"a\", // one\n  \"b\",\n]}", "l", `["a","b","b"]`, "{\"l\": [\n  \"a\", // one\n  \"b\",\n  \"b\",\n]}"},
		{"thinned.json", "{\"l\": [\n  \"a\", // one\n  \"b\",\n  \"c\", // three\n  \"d\"\n]}", "l", `["a","c"]`, "{\"l\": [\n  \"a\", // one\n  \"c\" // three\n]}"},
		{"other.json", `{"l": ["a", "b"]}`, "l", `["c","d"]`, `{"l": ["c", "d"]}`},
		{"members.yaml", "m:\n  a:\n    c: x # mine\n    l:\n    # why\n    - y\n\n  # on b\n  b: {c: 1}\n", "m/a", `{"c":"s","l":["x","y"],"n":1}`,
			"m:\n  a:\n    c: \"s\" # mine\n    l:\n    # why\n    - \"x\"\n    - y\n    n: 1\n\n  # on b\n  b: {c: 1}\n"},
		{"spelt.yaml", "l: [2024-01-01, 0755, 1.10, 80]\n", "l", `["x","2024-01-01","0755","1.10",80]`, "l: [\"x\", \"2024-01-01\", \"0755\", \"1.10\", 80]\n"},
		{"longer.yaml", "l:\r\n  - 2024-01-01 # why\r\n", "l", `["x","2024-01-01"]`, "l:\r\n  - \"x\"\r\n  - 2024-01-01 # why\r\n"},
		{"shorter.yaml", "l:\n- x\n# why\n- |\n  # script", "l", `["# script"]`, "l:\n# why\n- |\n  # script"},
		{"only-comments.json", "{\"l\": [\n  // \"off\"\n]}", "l", `["x"]`, "{\"l\": [\n  // \"off\"\n  \"x\"\n]}"},
		{"only-comments.toml", "[a]\nl = [\n  # 'off'\n]\n", "a", `{"l":["x"]}`, "[a]\nl = [\"x\",\n  # 'off'\n]\n"},
		{"last.yaml", "m:\r\n  a:\r\n    c: x", "m/a", `{"c":"x","l":[]}`, "m:\r\n  a:\r\n    c: x\r\n    l: []\r\n"},
		{"empty.yaml", "", "m/a", `{"c":1}`, "m:\n  a:\n    c: 1\n"},
		{"empty-parent.yaml", "m: {}\nz: 1\n", "m/a", `{"c":1}`, "m:\n  a:\n    c: 1\nz: 1\n"},
		{"cut.yaml", "m:\n  a:\n    c: |\n      x\n  b: 1\n", "m/a", "", "m:\n  b: 1\n"},
		{"in-place.toml", "# on a\n[m.a]\nc = 1\n\n[z]\n", "m/a", `{"c":3}`, "# on a\n[m.a]\nc = 3\n\n[z]\n"},
	} {
		t.Run(c.file, func(t *testing.T) {
			f := parse(t, c.file, c.before)
			var value jsontext.Value
			if c.value != "" {
				value = jsontext.Value(c.value)
			}
			must(t, f.Set(strings.Split(c.path, "/"), value))
			if got := string(f.Snapshot().Content); got != c.after {
				t.Errorf("got  %q\nwant %q", got, c.after)
			}
		})
	}
}

func TestAnyLayoutKeepsItsCommentsAndOtherMembers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		strict := rapid.Bool().Draw(t, "strict")
		gaps := []string{"", " ", "\n", "\r\n\t", "\n\n  ", "/* , } */", " // \"a\": {,\n"}
		if strict {
			gaps = gaps[:5]
		}
		gap := func() string { return rapid.SampledFrom(gaps).Draw(t, "gap") }
		names := rapid.SampledFrom([]string{"a", "b", "c", "d"})
		var members []string
		for _, name := range rapid.SliceOfN(names, 0, 4).Draw(t, "names") {
			members = append(members, gap()+`"`+name+`"`+`:{"v":"`+name+`"}`+gap())
		}
		body := strings.Join(members, ",")
		if len(members) > 0 && !strict && rapid.Bool().Draw(t, "trailing comma") {
			body += ","
		}
		text := `{"s":` + gap() + "{" + body + gap() + "}" + gap() + "}"
		f := parse(t, "f.json", text)
		want := map[string]jsontext.Value{}
		must(t, f.Decode(&want, "s"))

		for _, name := range rapid.SliceOfN(names, 1, 5).Draw(t, "edits") {
			var value jsontext.Value
			if delete(want, name); rapid.Bool().Draw(t, "set") {
				value = jsontext.Value(`{"w":1}`)
				want[name] = value
			}
			must(t, f.Set([]string{"s", name}, value))
		}
		got := f.Snapshot().Content
		for _, member := range edit.Members(f.Get("s")) {
			if !edit.Equal(member.Value, want[member.Name]) {
				t.Fatalf("%s is wrong in %s", member.Name, got)
			}
			delete(want, member.Name)
		}
		for _, comment := range []string{"/* , } */", "// \"a\": {,"} {
			if strings.Count(string(got), comment) != strings.Count(text, comment) {
				t.Fatalf("a comment is lost in %s", got)
			}
		}
		if len(want) > 0 || strict && !jsontext.Value(got).IsValid(jsontext.AllowDuplicateNames(true)) {
			t.Fatalf("incomplete, or no longer strict JSON: %s", got)
		}
	})
}

func TestAnyListKeepsItsComments(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		gaps := rapid.SampledFrom([]string{"", " ", "\r\n\t", "\n\n  ", "/* ,\n] */", " // ],\n"})
		lists := func(least int) *rapid.Generator[[]int] { return rapid.SliceOfN(rapid.IntRange(1, 3), least, 4) }
		var elements []string
		for _, n := range lists(1).Draw(t, "before") {
			elements = append(elements, gaps.Draw(t, "gap")+string(edit.Marshal(n))+gaps.Draw(t, "gap"))
		}
		text := `{"l":[` + strings.Join(elements, ",") + rapid.SampledFrom([]string{"", ","}).Draw(t, "comma") + gaps.Draw(t, "gap") + "]}"
		f, want := parse(t, "f.json", text), edit.Marshal(lists(0).Draw(t, "after"))
		must(t, f.Set([]string{"l"}, want))
		got := string(f.Snapshot().Content)
		if !edit.Equal(parse(t, "f.json", got).Get("l"), want) || strings.Count(got, "/") != strings.Count(text, "/") {
			t.Fatalf("%q became %q", text, got)
		}
	})
}

func TestSourceComesBackAsWritten(t *testing.T) {
	for name, text := range map[string]string{
		"f.json": "{\n  \"m\": {\n    \"a\": {\"x\": 1 /* mine */}\n  }\n}",
		"f.toml": "y = 2\n\n[m.a]\nx = 1 # mine\n",
	} {
		f, path := parse(t, name, text), []string{"m", "a"}
		back := edit.Edit{Path: path, Value: f.Get(path...), Source: f.Source(path)}
		for _, meanwhile := range []jsontext.Value{nil, []byte(`{"other":2}`)} {
			must(t, f.Set(path, meanwhile))
			must(t, f.Apply(back))
			if got := string(f.Snapshot().Content); got != text {
				t.Errorf("%s: got %q", name, got)
			}
		}
	}
}

func TestEncodingIsKept(t *testing.T) {
	for _, e := range []encoding.Encoding{unicode.UTF8BOM, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), unicode.UTF16(unicode.BigEndian, unicode.UseBOM)} {
		before, _ := e.NewEncoder().String(`{"é": 1}`)
		after, _ := e.NewEncoder().String(`{"é": 1, "ü": 2}`)
		f := parse(t, "f.json", before)
		must(t, f.Set([]string{"ü"}, edit.Marshal(2)))
		if got := string(f.Snapshot().Content); got != after {
			t.Errorf("%v: got %q", e, got)
		}
	}
}

func TestFaultsNameThePlaceAndQuoteNothing(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{"f.json", "{\n\"k\": hunter2}", "f.json:2: not valid JSON"},
		{"f.json", "{\n\"k\": \"hunter2", "f.json:2: the JSON ends too early"},
		{"f.json", "[]", "must hold a JSON object"},
		{"f.json", "{\"k\": \"caf\xe9\"}", "save it as UTF-8"},
		{"f.toml", "\nk = hunter2", "f.toml:2: not valid TOML"},
		{"f.yaml", "a: 1\nk: hunter2: x", "f.yaml:2: not a valid YAML"},
	} {
		_, err := edit.Parse(c.file, edit.Snapshot{Exists: true, Content: []byte(c.text)})
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", c.text, err, c.want)
		}
	}
	if err := parse(t, "f.toml", "m = { a = { x = 1 } }").Set([]string{"m", "a"}, nil); err == nil || !strings.Contains(err.Error(), "inline table") {
		t.Errorf("got %v", err)
	}
	for _, text := range []string{"m: {a: {x: 1}}", "m:\n  a: &shared\n    x: 1\n  b: *shared"} {
		if err := parse(t, "f.yaml", text).Check([]string{"m", "a"}, []byte(`{"x":2}`)); err == nil || !strings.Contains(err.Error(), "as it is laid out") {
			t.Errorf("%q: got %v", text, err)
		}
	}
}

func TestUpdateKeepsLinkModeAndAConcurrentChange(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs symlinks and modes")
	}
	dir := t.TempDir()
	target, link := filepath.Join(dir, "target"), filepath.Join(dir, "link.json")
	must(t, errors.Join(os.WriteFile(target, []byte(`{"a": 1}`), 0o600), os.Chmod(target, 0o640), os.Symlink("target", link)))
	raced := false
	must(t, edit.Update(link, func(f *edit.File) error {
		if !raced {
			raced = true
			must(t, os.WriteFile(target, []byte(`{"a": 2}`), 0o600))
		}
		return f.Set([]string{"b"}, edit.Marshal(3))
	}))
	got, err := edit.Read(target)
	must(t, err)
	if _, err := os.Readlink(link); err != nil || got.Mode != 0o640 || string(got.Content) != `{"a": 2, "b": 3}` {
		t.Errorf("link: %v, mode %o, content %s", err, got.Mode, got.Content)
	}
}
