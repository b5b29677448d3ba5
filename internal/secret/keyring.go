package secret

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	system "github.com/zalando/go-keyring"
)

const (
	service = "mcpmux"
	// keyringTimeout leaves time to answer a prompt to unlock.
	keyringTimeout = 20 * time.Second
	// partBytes, as base64, fits the keyrings of macOS and Windows, which a long token does not.
	partBytes = 1800
)

var errNoKeyring = errors.New("none can be reached from here")

// keyring adds a time limit and long values to the OS's own calls.
type keyring struct {
	present func() bool
	get     func(service, item string) (string, error)
	set     func(service, item, value string) error
	delete  func(service, item string) error
	timeout time.Duration
	// overdue counts the calls that have timed out and still hang.
	overdue atomic.Int32
}

func systemKeyring() *keyring {
	return &keyring{present: keyringPresent, get: system.Get, set: system.Set, delete: system.Delete, timeout: keyringTimeout}
}

// exists counts a keyring that hangs as present, so that using it gives an error.
func (k *keyring) exists() bool {
	_, err := k.call(func() (string, error) { return "", nil })
	return !errors.Is(err, errNoKeyring)
}

// call gives up on a keyring that hangs. The OS's calls cannot be interrupted,
// so until that one returns, others fail at once and do not pile up behind it.
func (k *keyring) call(use func() (string, error)) (string, error) {
	if k.overdue.Load() > 0 {
		return "", errors.New("it has yet to answer an earlier request")
	}
	type outcome struct {
		value string
		err   error
	}
	done, abandoned := make(chan outcome), make(chan struct{})
	go func() {
		result := outcome{err: errNoKeyring}
		if k.present() {
			result.value, result.err = use()
		}
		select {
		case done <- result:
		case <-abandoned:
			k.overdue.Add(-1)
		}
	}()
	select {
	case result := <-done:
		return result.value, result.err
	case <-time.After(k.timeout):
		k.overdue.Add(1)
		close(abandoned)
		return "", fmt.Errorf("no answer in %v", k.timeout)
	}
}

func (k *keyring) read(items []string) (string, error) {
	return k.call(func() (string, error) {
		var value []byte
		for _, item := range items {
			part, err := k.get(service, item)
			if err == nil {
				value, err = base64.StdEncoding.AppendDecode(value, []byte(part))
			}
			if err != nil {
				return "", err
			}
		}
		return string(value), nil
	})
}

// write stores a value in new items, so that a failure halfway spoils no earlier value.
func (k *keyring) write(name, value string) ([]string, error) {
	parts := slices.Collect(slices.Chunk([]byte(value), partBytes))
	items, generation := make([]string, len(parts)), rand.Text()[:6]
	for i := range items {
		items[i] = fmt.Sprintf("%s.%s.%d", name, generation, i)
	}
	_, err := k.call(func() (string, error) {
		for i, part := range parts {
			if err := k.set(service, items[i], base64.StdEncoding.EncodeToString(part)); err != nil {
				return "", errors.Join(err, k.deleteEach(items[:i]))
			}
		}
		return "", nil
	})
	return items, err
}

func (k *keyring) remove(items []string) error {
	if len(items) == 0 {
		return nil
	}
	_, err := k.call(func() (string, error) { return "", k.deleteEach(items) })
	return err
}

func (k *keyring) deleteEach(items []string) error {
	for _, item := range items {
		if err := k.delete(service, item); err != nil && !errors.Is(err, system.ErrNotFound) {
			return err
		}
	}
	return nil
}
