package edit

import (
	"math/rand/v2"
	"reflect"
	"testing"
)

func TestReparseEqualsParse(t *testing.T) {
	const text = `// top
{"a": {"b": [1, {"c": "}"}, []], /* { */ "d": {},}, "e": [{"f": {"g": 2}}], "h": "i"}`
	pieces := []string{"", "1", ",", " ", `"k": {"l": []},`, "}", "{", "]", `"`, "//", "\n", "/* x */", "} //", `}, "m": {`}
	before, _ := parseJSON("", text)
	random, reparsed := rand.New(rand.NewPCG(1, 2)), 0
	for range 20000 {
		start := random.IntN(len(text))
		edited := text[:start] + pieces[random.IntN(len(pieces))] + text[min(start+random.IntN(8), len(text)):]
		got := before.reparse(edited)
		if got == nil {
			continue
		}
		reparsed++
		if want, err := parseJSON("", edited); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%q reads differently in part than as a whole (%v)", edited, err)
		}
	}
	if untouched, _ := parseJSON("", text); reparsed < 500 || !reflect.DeepEqual(before, untouched) {
		t.Errorf("only %d edits were parsed in part, or they changed the earlier document", reparsed)
	}
}
