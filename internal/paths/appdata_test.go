package paths

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestWindowsStateLeavesAppDataWithAllThatWasStored(t *testing.T) {
	const plain, redirected = "AppData/Local/mcpmux/", "AppData/Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Local/mcpmux/"
	home := filepath.Join(t.TempDir(), "Zoë [work]")
	for i, name := range []string{ // oldest first
		plain + "logins.json", redirected + "logins.json", redirected + "trust.json", plain + "trust.json",
		plain + "backups/1/config.json", redirected + "pins/docs.json", plain + "mcpmuxd.lock", plain + "logs/mcpmuxd.log",
	} {
		file, at := filepath.Join(home, name), time.Unix(int64(1e9+60*i), 0)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(name), 0o600), os.Chtimes(file, at, at)); err != nil {
			t.Fatal(err)
		}
	}
	var programs sync.WaitGroup
	for range 4 {
		programs.Go(func() {
			if _, err := windowsLayout(home); err != nil {
				t.Error(err)
			}
		})
	}
	programs.Wait()
	layout, err := windowsLayout(home)
	if err != nil || strings.Contains(strings.TrimPrefix(layout.StateDir, home), "AppData") {
		t.Fatalf("the layout is %+v, %v", layout, err)
	}
	for name, from := range map[string]string{"logins.json": redirected, "trust.json": plain, "backups/1/config.json": plain, "pins/docs.json": redirected} {
		if got, _ := os.ReadFile(layout.State(name)); string(got) != from+name {
			t.Errorf("%s comes from %q; want %s", name, got, from)
		}
	}
	if entries, _ := os.ReadDir(layout.StateDir); len(entries) != 4 {
		t.Errorf("the state holds %v", entries)
	}

	if err := os.RemoveAll(layout.StateDir); err != nil {
		t.Fatal(err)
	}
	_, err = windowsLayout(home)
	if left, _ := os.ReadDir(filepath.Dir(layout.StateDir)); err != nil || len(left) > 0 {
		t.Errorf("after the state was deleted there is %v, %v", left, err)
	}
}
