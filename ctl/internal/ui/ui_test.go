package ui

import (
	"encoding/json"
	"errors"
	"os/exec"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"
	"pgregory.net/rapid"
)

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		`plain "text" C:\dir 中文 ⚠️`: `plain "text" C:\dir 中文 ⚠️`,
		"\x1b]0;title\a":            `\x1b]0;title\a`,
		"a\r\nb\tc\x7f":             `a\r\nb\tc\x7f`,
		"\u009b2J":                  `\u009b2J`,
		"a\u202eb\u2066c\u2028":     `a\u202eb\u2066c\u2028`,
		"tag\U000e0041\u200b\u3164": `tag\U000e0041\u200b\u3164`,
		"cut \xe4\xb8":              `cut \xe4\xb8`,
	} {
		if got := Escape(text); got != want {
			t.Errorf("Escape(%q) = %s, want %s", text, got, want)
		}
	}
}

func TestEscapeLeavesNothingHidden(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		escaped := Escape(rapid.String().Draw(t, "text") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")))
		if !utf8.ValidString(escaped) || strings.ContainsFunc(escaped, hidden) || Escape(escaped) != escaped {
			t.Fatalf("got %q", escaped)
		}
	})
}

func TestPrintfEscapesEveryKindOfArgument(t *testing.T) {
	var out strings.Builder
	p := &Printer{w: &out, colour: true}
	p.Printf("%s %v %v %d %s %s\n", "\x1b", errors.New("\a"), []string{"\r"}, 7, time.Second, Red("\x1b"))
	if want := `\x1b \a [\r] 7 1s ` + "\x1b[31m" + `\x1b` + "\x1b[0m\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestJSONHidesNothingAndKeepsTheValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var out strings.Builder
		var decoded string
		text := rapid.String().Draw(t, "text") + "\u202e\U000e0041\x7f"
		if err := errors.Join(NewPrinter(&out).JSONLine(text), json.Unmarshal([]byte(out.String()), &decoded)); err != nil {
			t.Fatal(err)
		}
		if decoded != text || strings.ContainsFunc(strings.TrimSpace(out.String()), hidden) {
			t.Fatalf("got %q", out.String())
		}
	})
}

func TestTableFitsATerminalAndGivesAPipeEverything(t *testing.T) {
	table := NewTable("NAME", "N>", "FOLDER")
	table.Row(Plain(strings.Repeat("中", 30)), Plain("7"), Tail("/a/very/long/path/that/ends/in/project"))
	table.Row(Plain("b"), Plain("1234"))

	var narrow, pipe strings.Builder
	(&Printer{w: &narrow, width: 40}).Table(table)
	want := "NAME                 N  FOLDER\n" +
		"中中中中中中中…      7  …ends/in/project\n" +
		"b                 1234\n"
	if narrow.String() != want || runewidth.StringWidth(strings.Split(want, "\n")[1]) != 40 {
		t.Errorf("got\n%swant\n%s", narrow.String(), want)
	}
	narrow.Reset()
	table.CutLastFirst = true
	if (&Printer{w: &narrow, width: 80}).Table(table); !strings.Contains(narrow.String(), strings.Repeat("中", 30)) {
		t.Errorf("the first column was cut:\n%s", narrow.String())
	}
	if NewPrinter(&pipe).Table(table); strings.Contains(pipe.String(), "…") {
		t.Errorf("a pipe got\n%s", pipe.String())
	}
}

func TestOptionalColumnsGoBeforeANameIsCut(t *testing.T) {
	table := NewTable("NAME", "FIRST>", "SECOND>", "KEPT>")
	table.Optional = []string{"FIRST", "SECOND"}
	table.Row(Plain("a-rather-long-name"), Plain("1"), Plain("2"), Plain("3"))
	var out strings.Builder
	(&Printer{w: &out, width: 32}).Table(table)
	if want := "NAME                SECOND  KEPT\na-rather-long-name       2     3\n"; out.String() != want {
		t.Errorf("got\n%swant\n%s", out.String(), want)
	}
}

func TestALongLabelLeavesTheNextLinesTheirRoom(t *testing.T) {
	var out strings.Builder
	(&Printer{w: &out, width: 24}).Hanging(Plain("a-long-label: "), Plain("one two three four five six"))
	if want := "a-long-label: one two\n    three four five six\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestHangingWrapsAtSpacesOnly(t *testing.T) {
	var out strings.Builder
	(&Printer{w: &out, width: 16}).Hanging(Plain("db: "), Lines("one two three /a/path/longer/than/a/line\nrun `mcpctl trust a`;"))
	if want := "db: one two\n    three\n    /a/path/longer/than/a/line\n    run\n    `mcpctl trust a`;\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestShellWordIsOneWordToAShell(t *testing.T) {
	bash, err := exec.LookPath("bash")
	if err != nil {
		t.Skip("bash is not installed")
	}
	for _, word := range []string{"", "plain", "a b", "it's", "$HOME `x`", "a;b", "line\nbreak's \\n", "~", "a*b"} {
		got, err := exec.CommandContext(t.Context(), bash, "-c", "printf '[%s]' "+ShellWord(word)).Output()
		if err != nil || string(got) != "["+word+"]" {
			t.Errorf("%s reads as %q (%v), want %q", ShellWord(word), got, err, word)
		}
	}
}

func TestConfirmWithoutATerminal(t *testing.T) {
	var out strings.Builder
	c := NewConsole(strings.NewReader("y\n"), &out, &out)
	if err := c.Confirm(t.Context(), "Go on?", false); err == nil || !strings.Contains(err.Error(), "--yes") {
		t.Errorf("a piped yes gave %v", err)
	}
	if err := c.Confirm(t.Context(), "Go on?", true); err != nil {
		t.Errorf("--yes gave %v", err)
	}
}

func TestUnits(t *testing.T) {
	got := strings.Join([]string{
		Bytes(999), Bytes(1000), Bytes(999_600), Bytes(48_400_000), Count(1, "tool"), Count(2, "process"),
		Age(-time.Second), Age(61 * time.Second), Age(49 * time.Hour), Latency(250 * time.Microsecond), Latency(1500 * time.Millisecond),
	}, "|")
	if want := "999 B|1.0 kB|1.0 MB|48 MB|1 tool|2 processes|0s|1m01s|2d01h|0.2ms|1.5s"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
