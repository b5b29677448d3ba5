package program

import (
	"strings"
	"testing"
)

func TestBatchArgumentsStayText(t *testing.T) {
	for arg, want := range map[string]string{
		`@scope/server@1.0`: `@scope/server@1.0`,
		`C:\dir\`:           `C:\dir\`,
		``:                  `""`,
		`C:\my dir\`:        `"C:\my dir\\"`,
		`a=1&b=2|c^<d>`:     `"a=1&b=2|c^<d>"`,
		`{"k":"a&b c\\"}`:   `"{\"k\":\"a"&b" c\\\\\"}"`,
		`p%40ss%PATH%`:      `"p%MCPMUX_PERCENT%40ss%MCPMUX_PERCENT%PATH%MCPMUX_PERCENT%"`,
	} {
		line, err := batchCommandLine(`C:\a b\npx.cmd`, []string{arg})
		if err != nil || !strings.HasSuffix(line, ` /c ""C:\a b\npx.cmd" `+want+`"`) {
			t.Errorf("%s: got %s, %v; want %s", arg, line, err, want)
		}
	}
	if _, err := batchCommandLine("npx.cmd", []string{"a\nb"}); err == nil {
		t.Error("a line break, at which cmd.exe cuts the command, was let through")
	}
}
