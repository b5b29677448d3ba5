package jsonrpc_test

import (
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

var (
	space  = rapid.SampledFrom([]string{"", "", " ", "\t", "  \r"})
	scalar = rapid.OneOf(
		rapid.SampledFrom([]string{
			"null", "true", "false", "0", "-0", "1.0", "1E+2", "9007199254740993", "1e400",
			`""`, `"\u0041\/"`, `"\ud83d\ude00"`, `"\ud800"`, `"\\"`, `"\"id\":1}"`, `"中文"`, "\"\xff\"",
		}),
		rapid.Map(rapid.String(), func(s string) string { return string(jsonrpc.String(s)) }),
	)
	// The key "name" is left to the tests, which place it themselves.
	key = rapid.SampledFrom([]string{`"id"`, `"a"`, `"a"`, `"\u0062"`, `""`, `"_meta"`, `"a.b"`, `"$defs"`, `"Name"`})
)

func value(t *rapid.T, depth int) string {
	switch kind := rapid.IntRange(0, 2*min(depth, 1)).Draw(t, "kind"); kind {
	case 1:
		return "{" + strings.Join(members(t, depth-1), ",") + "}"
	case 2:
		elements := make([]string, rapid.IntRange(0, 3).Draw(t, "length"))
		for i := range elements {
			elements[i] = padded(t, value(t, depth-1))
		}
		return "[" + strings.Join(elements, ",") + "]"
	}
	return scalar.Draw(t, "scalar")
}

func padded(t *rapid.T, text string) string {
	return space.Draw(t, "before") + text + space.Draw(t, "after")
}

func members(t *rapid.T, depth int) []string {
	all := make([]string, rapid.IntRange(0, 4).Draw(t, "members"))
	for i := range all {
		all[i] = padded(t, key.Draw(t, "key")) + ":" + padded(t, value(t, depth))
	}
	return all
}

func TestMessageSurvivesButForTheEditedMembers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before, after := members(t, 3), members(t, 3)
		head, tail := padded(t, rapid.SampledFrom([]string{`"name"`, `"n\u0061me"`}).Draw(t, "spelling"))+":"+space.Draw(t, "gap"), space.Draw(t, "tail")
		params := func(name ...string) string {
			return "{" + strings.Join(append(append(append([]string{}, before...), name...), after...), ",") + "}"
		}
		m, fault := jsonrpc.Parse(jsonrpc.Raw(`{"params": ` + params(head+`"docs__x"`+tail) + ` ,"method":"m", "id":"1","jsonrpc":"2.0"}`))
		if fault != nil {
			t.Fatal(fault)
		}
		expect := func(edited jsonrpc.Object, want string) {
			sent := jsonrpc.Message{ID: "7", Method: m.Method, Params: edited}
			line := string(sent.AppendLine(nil))
			if want = `{"jsonrpc":"2.0","id":7,"method":"m","params":` + want + "}\n"; line != want || sent.Size() < len(line) {
				t.Fatalf("got %s of size %d, want %s", line, sent.Size(), want)
			}
		}
		expect(m.Params, params(head+`"docs__x"`+tail))
		expect(m.Params.With("name", `"x"`), params(head+`"x"`+tail))
		expect(m.Params.Without("name"), params())
		expect(m.Params.With("new", "1").Without("new"), params(head+`"docs__x"`+tail))
	})
}

func TestRepeatedMemberIsReadAndEditedAsAServerWouldReadIt(t *testing.T) {
	o := jsonrpc.Raw(`{"name":"allowed","name":"hidden"}`).Object()
	if got := o.Get("name"); got != `"hidden"` {
		t.Errorf("read %s", got)
	}
	if got := o.With("name", `"x"`).Raw(); got != `{"name":"x","name":"x"}` {
		t.Errorf("edited to %s", got)
	}
}

func TestParseNamesTheFault(t *testing.T) {
	for text, want := range map[jsonrpc.Raw]int64{
		`{"jsonrpc":"2.0","id":1,"method":"m"`:                jsonrpc.CodeParseError,
		`{"jsonrpc":"2.0","id":1,"method":"m"} x`:             jsonrpc.CodeParseError,
		`{"jsonrpc":"2.0","id":1,"result":{"a":NaN}}`:         jsonrpc.CodeParseError,
		jsonrpc.Raw(strings.Repeat("[", 1<<20)):               jsonrpc.CodeParseError,
		`[]`:                                                  jsonrpc.CodeInvalidRequest,
		`5`:                                                   jsonrpc.CodeInvalidRequest,
		`{"jsonrpc":"2.0","id":1}`:                            jsonrpc.CodeInvalidRequest,
		`{"jsonrpc":"2.0","id":1,"method":7}`:                 jsonrpc.CodeInvalidRequest,
		`{"jsonrpc":"2.0","id":null,"method":"m"}`:            jsonrpc.CodeInvalidRequest,
		`{"jsonrpc":"2.0","id":{},"method":"m"}`:              jsonrpc.CodeInvalidRequest,
		`{"id":1,"method":"m"}`:                               jsonrpc.CodeInvalidRequest,
		`{"jsonrpc":"2.0","id":1,"method":"m","params":[1]}`:  jsonrpc.CodeInvalidParams,
		`{"jsonrpc":"2.0","id":1,"method":"m","params":null}`: 0,
		`{"jsonrpc":"2.0","id":1,"result":{},"error":null}`:   0,
	} {
		var got int64
		if _, fault := jsonrpc.Parse(text); fault != nil {
			got = fault.Code
		}
		if got != want {
			t.Errorf("%.60s: code %d, want %d", text, got, want)
		}
	}
}

func decode(t *testing.T, text jsonrpc.Raw) map[string]json.RawMessage {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(text.Bytes(), &members); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return members
}

// FuzzSplice holds the scanner and the edits against encoding/json.
func FuzzSplice(f *testing.F) {
	f.Add(`{"jsonrpc":"2.0","id":1,"method":"m","params":{"name":"a", "b" : [1,{"name":2}] }}`, "name")
	f.Add(`{"result":{"a":"\"}"},"id":"\u0031"}`, "b")
	f.Fuzz(func(t *testing.T, text, name string) {
		m, fault := jsonrpc.Parse(jsonrpc.Raw(text))
		if broken := fault != nil && fault.Code == jsonrpc.CodeParseError; broken == json.Valid([]byte(text)) {
			t.Fatalf("fault %v, but encoding/json disagrees", fault)
		}
		if fault != nil {
			return
		}
		if line := m.AppendLine(nil); !json.Valid(line) {
			t.Fatalf("wrote %s", line)
		}
		if !m.Params.IsObject() || strings.ContainsRune(name, '\uFFFD') {
			return
		}
		want := decode(t, m.Params.Raw())
		if got := m.Params.Get(name); string(got) != string(want[name]) {
			t.Fatalf("got %s, want %s", got, want[name])
		}
		want[name] = json.RawMessage("[0]")
		if got := decode(t, m.Params.With(name, "[0]").Raw()); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %s, want %s", got, want)
		}
		delete(want, name)
		if got := decode(t, m.Params.Without(name).Raw()); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}

func TestMapObjectsChangesOnlyWhatIsEdited(t *testing.T) {
	const array = `[ 1 , {"a": 1, "b":[]},{ "b" : 2 } , {"a":3} ]`
	got := jsonrpc.Raw(array).MapObjects(func(o jsonrpc.Object) jsonrpc.Object {
		return o.Edit(func(a jsonrpc.Raw) jsonrpc.Raw { return map[jsonrpc.Raw]jsonrpc.Raw{"1": `"one"`}[a] }, "a")
	})
	if want := jsonrpc.Raw(`[ 1 , {"a": "one", "b":[]},{ "b" : 2 } , {} ]`); got != want {
		t.Errorf("got %s", got)
	}
}
