package secret

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	system "github.com/zalando/go-keyring"

	"github.com/mcpmux/mcpmux/internal/paths"
)

// standIn is a keyring with the size limit of Windows.
type standIn struct {
	items          map[string]string
	absent, locked bool
}

func withKeyring(t *testing.T) (*Store, *standIn) {
	ring := &standIn{items: map[string]string{}}
	store := Open(paths.Under(t.TempDir()))
	store.fileOnly = false
	store.keyring = &keyring{
		timeout: time.Minute,
		present: func() bool { return !ring.absent },
		get:     func(_, item string) (string, error) { return ring.items[item], nil },
		delete:  func(_, item string) error { delete(ring.items, item); return nil },
		set: func(_, item, value string) error {
			if ring.locked {
				return errors.New("locked")
			}
			if len(value) > 2560 {
				return system.ErrSetDataTooBig
			}
			ring.items[item] = value
			return nil
		},
	}
	return store, ring
}

func mustSet(t *testing.T, store *Store, name, value string) {
	t.Helper()
	if err := store.Set(name, value); err != nil {
		t.Error(err)
	}
}

func wantValue(t *testing.T, store *Store, name, want string) {
	t.Helper()
	if got, err := store.Get(name); got != want || err != nil {
		t.Fatalf("Get(%q) = %q, %v; want %q", name, got, err, want)
	}
}

func TestSeparateHomeUsesAPrivateFile(t *testing.T) {
	store := Open(paths.Under(t.TempDir()))
	store.keyring.present = func() bool { t.Error("the keyring was asked"); return false }
	mustSet(t, store, "key", "line\nwith \xff")
	wantValue(t, store, "key", "line\nwith \xff")
	if info, err := os.Stat(store.file); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("the file: %v, %v", info, err)
	}
	if path, used := store.File(); !used || path != store.file {
		t.Errorf("File() = %q, %v", path, used)
	}
	if _, err := store.Logins().Get("key"); !errors.Is(err, ErrNotFound) {
		t.Errorf("logins see a secret: %v", err)
	}
	if err := store.Delete("key"); err != nil {
		t.Fatal(err)
	}
	if err := store.Delete("key"); !errors.Is(err, ErrNotFound) {
		t.Errorf("second Delete: %v", err)
	}
}

func TestWritersLoseNothing(t *testing.T) {
	layout := paths.Under(t.TempDir())
	var writers sync.WaitGroup
	var want []string
	for i := range 8 {
		name := fmt.Sprint("name", i)
		want = append(want, name)
		writers.Go(func() { mustSet(t, Open(layout), name, "value") })
	}
	writers.Wait()
	if got, err := Open(layout).List(); !slices.Equal(got, want) {
		t.Errorf("List() = %v, %v", got, err)
	}
}

func TestKeyringHoldsLongValuesAndKeepsNoOldOnes(t *testing.T) {
	store, ring := withKeyring(t)
	long := strings.Repeat("密钥", 2000)
	mustSet(t, store, "key", long)
	wantValue(t, store, "key", long)
	if content, _ := os.ReadFile(store.file); len(content) > 500 {
		t.Errorf("the file holds the value: %s", content)
	}
	mustSet(t, store, "key", "short")
	wantValue(t, store, "key", "short")
	if err := store.Delete("key"); err != nil || len(ring.items) != 0 {
		t.Errorf("Delete: %v, leaving %d items", err, len(ring.items))
	}
}

func TestKeyringOutOfReachIsNotAMissingValue(t *testing.T) {
	store, ring := withKeyring(t)
	mustSet(t, store, "key", "value")
	ring.absent = true
	if _, err := store.Get("key"); err == nil || errors.Is(err, ErrNotFound) || !strings.Contains(err.Error(), "keyring") {
		t.Errorf("Get: %v", err)
	}
	mustSet(t, store, "key", "in the file")
	wantValue(t, store, "key", "in the file")
}

func TestSwapKeepsAValueWhereItIs(t *testing.T) {
	store, ring := withKeyring(t)
	ring.absent = true
	mustSet(t, store, "key", "first")
	ring.absent = false
	for _, want := range []bool{true, false} {
		if swapped, err := store.Swap("key", "first", "second"); swapped != want || err != nil || len(ring.items) != 0 {
			t.Errorf("Swap: %v, %v, with %d items in the keyring", swapped, err, len(ring.items))
		}
	}
	wantValue(t, store, "key", "second")
}

func TestLockedKeyringKeepsTheOldValue(t *testing.T) {
	store, ring := withKeyring(t)
	mustSet(t, store, "key", "old")
	ring.locked = true
	if err := store.Set("key", "new"); err == nil || !strings.Contains(err.Error(), KeyringVariable) {
		t.Errorf("Set: %v", err)
	}
	wantValue(t, store, "key", "old")
}

func TestHungKeyringTimesOut(t *testing.T) {
	store, _ := withKeyring(t)
	mustSet(t, store, "key", "value")
	release := make(chan struct{})
	defer close(release)
	store.keyring.timeout = 10 * time.Millisecond
	store.keyring.get = func(_, _ string) (string, error) { <-release; return "", nil }
	for _, want := range []string{"no answer in", "earlier request"} {
		if _, err := store.Get("key"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Get: %v; want %q", err, want)
		}
	}
}
