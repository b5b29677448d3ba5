package jsonrpc_test

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// readAll returns the lines, and the rejections of those that were skipped.
func readAll(t *testing.T, input io.Reader, limit int) (lines []string, skipped []jsonrpc.Rejection) {
	t.Helper()
	take := func(line jsonrpc.Raw) { lines = append(lines, string(line)) }
	if err := jsonrpc.NewReader(input, limit).Each(take, func(r jsonrpc.Rejection) { skipped = append(skipped, r) }); err != nil {
		t.Fatal(err)
	}
	return lines, skipped
}

func TestReaderTakesLinesAsProgramsWriteThem(t *testing.T) {
	long := `"` + strings.Repeat("长", 100_000) + `"`
	lines, _ := readAll(t, iotest.HalfReader(strings.NewReader("\uFEFF1\r\n\n  \n"+long+"\r\n2")), len(long))
	if !slices.Equal(lines, []string{"1", long, "2"}) {
		t.Errorf("got %.20q", lines)
	}
}

func TestSkippedLineStillGivesItsID(t *testing.T) {
	body := `{"id":99,"text":"` + strings.Repeat(`x\",\"id\":98}`, 20_000) + `","id":97}`
	for line, want := range map[string]jsonrpc.Message{
		`{"jsonrpc":"2.0","id":7,"result":` + body + `}`:                 {ID: "7"},
		`{"result":` + body + `,"jsonrpc":"2.0","id":7}`:                 {ID: "7"},
		`{"result":` + body + `, "id": "a\"b", "jsonrpc": "2.0"}`:        {ID: `"a\"b"`},
		`{"method":"m","params":` + body + `,"jsonrpc":"2.0","id":7}`:    {ID: "7", Method: "m"},
		`{"jsonrpc":"2.0","method":"m","params":` + body + `}`:           {Method: "m"},
		`{"params":` + body + `,"id":7,"method":"m","jsonrpc":"2.0"}`:    {ID: "7", Method: "m"},
		`{"params":` + body + `,"method":"m","jsonrpc":"2.0","id":"id"}`: {ID: `"id"`, Method: "m"},
	} {
		lines, skipped := readAll(t, strings.NewReader(line+"\n{}\n"), 1000)
		if len(skipped) != 1 || !slices.Equal(lines, []string{"{}"}) {
			t.Fatalf("%.40s: got %q and skipped %d", line, lines, len(skipped))
		}
		if got := skipped[0]; !strings.Contains(got.Fault.Message, fmt.Sprintf("has %d bytes", len(line))) || got.Envelope.ID != want.ID || got.Envelope.Method != want.Method {
			t.Errorf("%.40s: got %v and %+v", line, got.Fault, got.Envelope)
		}
	}
}

// FuzzFraming holds the reader against a plain split.
func FuzzFraming(f *testing.F) {
	f.Add("{}\r\n\n[1]\n"+`{"result":"....................","id":3}`, uint8(20), uint8(0))
	f.Add("a\nb", uint8(0), uint8(70))
	f.Fuzz(func(t *testing.T, input string, limit, padKiB uint8) {
		// The padding makes lines longer than the reader's buffer.
		padding := strings.Repeat("x", int(padKiB)<<10)
		input = strings.Replace(input, "a", padding, 1)
		var want []string
		wantSkipped := 0
		for line := range strings.Lines(input) {
			if len(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")) > int(limit)+len(padding) {
				wantSkipped++
			} else if line = strings.Trim(strings.TrimPrefix(line, "\uFEFF"), " \t\r\n"); line != "" {
				want = append(want, line)
			}
		}
		lines, skipped := readAll(t, iotest.DataErrReader(strings.NewReader(input)), int(limit)+len(padding))
		if !slices.Equal(lines, want) || len(skipped) != wantSkipped {
			t.Fatalf("got %.50q and skipped %d, want %.50q and %d", lines, len(skipped), want, wantSkipped)
		}
		for _, line := range skipped {
			if response := line.Response().AppendLine(nil); !json.Valid(response) {
				t.Fatalf("answered with %s", response)
			}
		}
	})
}
