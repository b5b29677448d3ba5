package jsondiff

import (
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

func TestLines(t *testing.T) {
	for name, c := range map[string]struct {
		old, current jsonrpc.Raw
		want         string
	}{
		"order and spelling": {`{"a":"x","b":1}`, `{"b":1, "a":"\u0078"}`, ``},
		"new":                {``, `{"a":{"b":[1,{}]}}`, `+a.b[0]: 1|+a.b[1]: {}`},
		"changed and gone":   {`{"a":1,"b":true}`, `{"a":"1"}`, `-a: 1|+a: "1"|-b: true`},
		"a dot in a name":    {`{"a":{"b":1}}`, `{"a.b":1}`, `+"a.b": 1|-a.b: 1`},
		"a name twice":       {`{"a":"x"}`, `{"a":"hidden","a":"x"}`, `-a: "x"|+a: "hidden"|+a#2: "x"`},
		"a line added":       {`{"d":"one\ntwo"}`, `{"d":"one\n@@ new\ntwo"}`, ` d:|   one|+  @@ new|   two`},
		"a last newline":     {`"one"`, `"one\n"`, `   one|+  `},
		"new text":           {``, `"one\ntwo"`, `+  one|+  two`},
		"text to a number":   {`"one\ntwo"`, `1`, `-"one\ntwo"|+1`},
	} {
		var got []string
		for _, line := range Lines(c.old, c.current) {
			got = append(got, string(line.Mark)+line.Text)
		}
		if strings.Join(got, "|") != c.want {
			t.Errorf("%s: got %s, want %s", name, strings.Join(got, "|"), c.want)
		}
	}
}
