package harness

import (
	"os"
	"testing"
)

// Launcher returns the path of pnpm, uv, uvx or mise, or of the Node.js 22 or later beside them.
func Launcher(tb testing.TB, program string) string {
	tb.Helper()
	path := Repo(".tools", "launchers", "bin", program)
	if _, err := os.Stat(path); err != nil {
		Missing(tb, "%v; run make .tools/launchers", err)
	}
	return path
}
