package privacy

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheCauseIsNamedOnceAndOnMacOSAlone(t *testing.T) {
	for text, want := range map[string]string{
		"open /Users/a/Documents/p: operation not permitted":                "Full Disk Access",
		`exited with status 1: "PermissionError: Operation not permitted"`:  "Full Disk Access",
		`exited with status 1: "Error: EPERM, uv_cwd"`:                      "Full Disk Access",
		"cannot reach nas.local: dial tcp: connect: no route to host":       "Local Network",
		`exited with status 1: "Error: connect EHOSTUNREACH nas.local:443"`: "Local Network",
		"open /Users/b: permission denied":                                  "",
	} {
		err := errors.New(text)
		got := explain("darwin", explain("darwin", err))
		if !errors.Is(got, err) || want == "" && got.Error() != text || want != "" && strings.Count(got.Error(), want) != 1 {
			t.Errorf("on macOS: %v", got)
		}
		if got := explain("linux", err); got.Error() != text {
			t.Errorf("on Linux: %v", got)
		}
	}
}

func TestCheckFolder(t *testing.T) {
	empty := t.TempDir()
	for _, dir := range []string{empty, filepath.Dir(empty)} {
		if err := CheckFolder(dir); err != nil {
			t.Error(err)
		}
	}
	if err := CheckFolder(filepath.Join(empty, "gone")); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), "gone") {
		t.Errorf("a missing folder: %v", err)
	}
}
