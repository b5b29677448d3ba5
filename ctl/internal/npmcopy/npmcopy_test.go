package npmcopy

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
)

// pack returns a package whose programs hold its stamp.
func pack(t *testing.T, stamp string) string {
	t.Helper()
	dir := t.TempDir()
	for _, name := range []string{"mcpmux", "mcpmuxd", stampFile} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(stamp), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func wantCopy(t *testing.T, target, stamp string) {
	t.Helper()
	for _, name := range []string{"mcpmux", "mcpmuxd", stampFile} {
		if got, err := os.ReadFile(filepath.Join(target, name)); string(got) != stamp {
			t.Errorf("%s holds %q, want %q (%v)", name, got, stamp, err)
		}
	}
}

func TestTheCopyFollowsThePackageButNeverBack(t *testing.T) {
	target := filepath.Join(t.TempDir(), "share", "bin")
	for _, step := range []struct{ packed, copied, later string }{
		{"0.9.0-rc.1 a", "0.9.0-rc.1 a", ""},
		{"0.9.0 b", "0.9.0 b", ""},
		{"0.9.0 rebuilt", "0.9.0 rebuilt", ""},
		{"0.10.0 c", "0.10.0 c", ""},
		{"0.9.0 b", "0.10.0 c", "0.10.0"},
	} {
		if later, err := Update(pack(t, step.packed), target); later != step.later || err != nil {
			t.Errorf("%s: got %q, %v", step.packed, later, err)
		}
		wantCopy(t, target, step.copied)
	}
}

func TestACurrentCopyIsLeftAloneAndAPartOfOneIsCompleted(t *testing.T) {
	source, target := pack(t, "1.0.0 a"), pack(t, "1.0.0 a")
	before, _ := os.ReadDir(target)
	_, err := Update(source, target)
	if after, _ := os.ReadDir(target); err != nil || len(after) != len(before) {
		t.Errorf("a current copy was written to: %v, %v", after, err)
	}
	for _, name := range []string{"mcpmuxd", stampFile} {
		err := os.Remove(filepath.Join(target, name))
		if _, errUpdate := Update(source, target); errors.Join(err, errUpdate) != nil {
			t.Fatal(err, errUpdate)
		}
		wantCopy(t, target, "1.0.0 a")
	}
}

func TestPackagesThatStartTogetherLeaveTheLatest(t *testing.T) {
	target := t.TempDir()
	var all sync.WaitGroup
	for _, stamp := range []string{"1.0.0 a", "3.0.0 c", "2.0.0 b", "3.0.0 c", "1.0.0 a"} {
		source := pack(t, stamp)
		all.Go(func() {
			if _, err := Update(source, target); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	wantCopy(t, target, "3.0.0 c")
}

// A folder stands in for a program that runs on Windows: both can be renamed, and neither can be replaced.
func TestWhatCannotBeReplacedIsMovedAsideAndRemovedLater(t *testing.T) {
	target := t.TempDir()
	if err := os.Mkdir(filepath.Join(target, "mcpmuxd"), 0o700); err != nil {
		t.Fatal(err)
	}
	var aside []int
	for _, stamp := range []string{"1.0.0 a", "2.0.0 b"} {
		if _, err := Update(pack(t, stamp), target); err != nil {
			t.Fatal(err)
		}
		wantCopy(t, target, stamp)
		found, _ := filepath.Glob(filepath.Join(target, "mcpmuxd"+asideMark+"*"))
		aside = append(aside, len(found))
	}
	if !slices.Equal(aside, []int{1, 0}) {
		t.Errorf("files that are set aside after each upgrade: %v", aside)
	}
}
