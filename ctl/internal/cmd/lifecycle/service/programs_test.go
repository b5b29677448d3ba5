//go:build unix

package service

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestWhatIsRecordedOutlastsTheShellAndTheVersion(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	cellar, bin, perShell := filepath.Join(dir, "1.0"), filepath.Join(dir, "bin"), filepath.Join(dir, "fnm_multishells")
	err := errors.Join(os.Mkdir(cellar, 0o700), os.Mkdir(bin, 0o700), os.Symlink(cellar, perShell),
		os.WriteFile(cellar+"/mcpmuxd", nil, 0o700), os.Symlink(cellar+"/mcpmuxd", bin+"/mcpmuxd"))
	if err != nil {
		t.Fatal(err)
	}
	got := recorded([]string{"PATH=" + perShell + ":.::/app/node_modules/.bin:/npm/node-gyp-bin:/bin:/bin", "https_proxy=p", "SSH_AUTH_SOCK=s", "API_KEY=k", "SSL_CERT_FILE=c"})
	if want := []string{"PATH=" + cellar + ":/bin", "SSL_CERT_FILE=c", "https_proxy=p"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	t.Setenv("PATH", bin)
	if got := lastingName(cellar + "/mcpmuxd"); got != bin+"/mcpmuxd" {
		t.Errorf("got %s", got)
	}
	if got := lastingName("/elsewhere/mcpmuxd"); got != "/elsewhere/mcpmuxd" {
		t.Errorf("another installation on PATH was taken: %s", got)
	}
}
