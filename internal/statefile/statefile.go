// Package statefile stores one value in one private, versioned JSON file. A
// write is atomic, so neither a crash nor a full disk loses the earlier value.
package statefile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ErrDamaged means that a file could not be understood and has been set aside.
var ErrDamaged = errors.New("damaged")

type envelope[T any] struct {
	Version int `json:"version"`
	Data    T   `json:"data"`
}

// What servers sent is stored as they sent it.
var verbatim = json.JoinOptions(json.Deterministic(true),
	jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true))

// Load reads a file of the given format version. A missing file gives
// fs.ErrNotExist. A file of a later version is an error, and is left alone.
func Load[T any](path string, version int) (T, error) {
	var none T
	content, err := os.ReadFile(path)
	if err != nil {
		return none, err
	}
	var header envelope[jsontext.Value]
	var value T
	switch err = json.Unmarshal(content, &header, verbatim); {
	case err != nil:
	case header.Version > version:
		return none, fmt.Errorf("%s has format %d, from a later mcpmux; this one reads format %d", path, header.Version, version)
	case header.Version != version:
		err = fmt.Errorf("unknown format %d", header.Version)
	default:
		err = json.Unmarshal(header.Data, &value, verbatim)
	}
	if err == nil {
		return value, nil
	}
	aside := path + ".damaged-" + time.Now().UTC().Format("20060102T150405.000")
	if err := os.Rename(path, aside); err != nil {
		return none, fmt.Errorf("setting the damaged %s aside: %w", path, err)
	}
	// The decoder's own words could quote a secret.
	return none, fmt.Errorf("%s was %w, and has been moved to %s", path, ErrDamaged, aside)
}

// Save replaces the file, and makes its folder if need be.
func Save[T any](path string, version int, value T) error {
	content, err := json.Marshal(envelope[T]{version, value}, verbatim)
	if err != nil {
		return fmt.Errorf("encoding %s: %w", path, err)
	}
	return Replace(path, append(content, '\n'), 0o600)
}

// Replace writes content to path atomically, and makes its folder if need be.
func Replace(path string, content []byte, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, name, err := newDraft(filepath.Dir(path), "."+filepath.Base(path)+".*"+draftSuffix)
	if err != nil {
		return err
	}
	_, err = draft.Write(content)
	err = errors.Join(err, draft.Chmod(mode), draft.Sync())
	named, errName := name()
	if err = errors.Join(err, errName, draft.Close()); err == nil {
		err = os.Rename(named, path)
	}
	if err != nil {
		_ = os.Remove(named)
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}

const draftSuffix = ".mcpmux-tmp"

func namedDraft(dir, pattern string) (draft *os.File, name func() (string, error), err error) {
	draft, err = os.CreateTemp(dir, pattern)
	return draft, func() (string, error) { return draft.Name(), nil }, err
}

// RemoveDrafts removes what a Replace that was killed has left of the files in a folder whose names start so. No other may be under way.
func RemoveDrafts(dir, start string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "."+start) && strings.HasSuffix(entry.Name(), draftSuffix) {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
