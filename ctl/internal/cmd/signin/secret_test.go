package signin

import (
	"strings"
	"testing"
)

func TestReadTyped(t *testing.T) {
	long := strings.Repeat("k", 10000)
	for keys, want := range map[string]string{"abc\r": "abc", "x\x15ab密\x7fc\r\n": "abc", long + "\r": long, "abc\x03": "", "one\rtwo\r": ""} {
		if got, err := readTyped(strings.NewReader(keys)); string(got) != want || (err != nil) != (want == "") {
			t.Errorf("%.20q: got %.20q, %v", keys, got, err)
		}
	}
}
