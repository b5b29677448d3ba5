package logs

import (
	"io"
	"strings"
	"testing"
)

func TestTheTailStartsAtAWord(t *testing.T) {
	for _, separator := range []string{" ", "\n"} {
		for length := range 12 {
			log := NewServer(io.Discard, nil)
			last := "end" + strings.Repeat("!", length)
			_, _ = io.WriteString(log, strings.Repeat("überwachung"+separator, 100)+last)
			if tail := log.Tail(); !strings.HasPrefix(tail, "… überwachung ") || !strings.HasSuffix(tail, last) || len(tail) > tailBytes {
				t.Errorf("got %q", tail)
			}
		}
	}
}
