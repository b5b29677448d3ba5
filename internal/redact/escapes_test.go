package redact

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestASecretIsFoundHoweverJSONEscapesIt(t *testing.T) {
	const secret = `p&ss/"é😀<\end`
	r := New([]string{secret})
	quote := func(text string) string {
		quoted, _ := json.Marshal(text)
		return string(quoted)
	}
	for encoder, spelling := range map[string]string{
		"Go":         strings.Trim(quote(secret), `"`),
		"JavaScript": `p&ss/\"é😀<\\end`,
		"Python":     `p&ss/\"\u00e9\ud83d\ude00<\\end`,
		"PHP":        `p&ss\/\"\u00e9\ud83d\ude00<\\end`,
		".NET":       `p\u0026ss/\u0022\u00E9\uD83D\uDE00\u003C\\end`,
	} {
		line, want := `{"a\n":"`+spelling+`"}`, `{"a\n":"***"}`
		for range 3 {
			if got := r.String(line); got != want || !r.Holds(line) {
				t.Errorf("%s: %s became %s", encoder, line, got)
			}
			line, want = quote(line), quote(want)
		}
	}
	if text := `https://me:other@host \u12 \ud83d\`; r.Holds(text) || (*Redactor)(nil).Holds(secret) {
		t.Error("Holds found a secret that it was not given")
	}
}
