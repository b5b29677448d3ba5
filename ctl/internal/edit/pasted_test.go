package edit

import (
	"strings"
	"testing"
)

func TestWhatWasCopiedFromAWebPageIsNamed(t *testing.T) {
	for _, c := range []struct{ path, text, want string }{
		{"a.json", "```json\n{}\n```\n", "Markdown fence"},
		{"a.json", "{}\n```\n", "Markdown fence"},
		{"a.json", "{\n\u00a0\u00a0\"a\": 1}", "no-break space"},
		{"a.json", "{\"a\":\u00a0\"b\"}", "no-break space"},
		{"a.json", "{\"a\": \"\u00a0\" \"b\": 1}", "missing comma"},
		{"a.toml", "a = 1\n```toml\n[b]\n```\n", "Markdown fence"},
		{"a.toml", "[b]\na\u00a0= 1\n", "no-break space"},
		{"a.yaml", "```yaml\na: 1\n```\n", "Markdown fence"},
	} {
		if _, err := Parse(c.path, Snapshot{Content: []byte(c.text)}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q gave %v, want %q", c.text, err, c.want)
		}
	}
}
