package jsonrpc_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

func TestWhoeverWaitsOnARejectedMessageIsAnswered(t *testing.T) {
	large := `"` + strings.Repeat("x", 200) + `"`
	for _, c := range []struct{ line, refused, passedOn string }{
		{`Listening on port 80`, "null -32700", ""},
		{`{"id":4,"level":info}`, "null -32700", ""},
		{`{"jsonrpc":"2.0","id":4,"method":"m","params":{"a":NaN}}`, "null -32700", ""},
		{`{"jsonrpc":"2.0","id":4,"method":"m","params":[]}`, "4 -32602", ""},
		{`{"jsonrpc":"2.0","method":"m","params":[]}`, "", ""},
		{`{"result":{"a":NaN},"id":4,"jsonrpc":"2.0","extra":{"id":5}}`, "null -32700", "4 -32700"},
		{`{"jsonrpc":"2.0","id":4,"method":"m","params":{"a":` + large + `}}`, "4 -32600", ""},
		{`{"jsonrpc":"2.0","id":4,"result":{"a":` + large + `}}`, "", "4 -32600"},
	} {
		var refused, passedOn string
		into := func(got *string) func(jsonrpc.Message) {
			return func(m jsonrpc.Message) { *got += fmt.Sprint(m.ID, " ", m.Error.Get("code")) }
		}
		reject := func(r jsonrpc.Rejection) { r.Answer(into(&refused), into(&passedOn)) }
		err := jsonrpc.NewReader(strings.NewReader(c.line), 100).Each(func(line jsonrpc.Raw) {
			if m, fault := jsonrpc.Parse(line); fault != nil {
				reject(jsonrpc.Reject(m, fault, line))
			}
		}, reject)
		if err != nil || refused != c.refused || passedOn != c.passedOn {
			t.Errorf("%.70s: refused with %q and passed on %q (%v); want %q and %q", c.line, refused, passedOn, err, c.refused, c.passedOn)
		}
	}
}
