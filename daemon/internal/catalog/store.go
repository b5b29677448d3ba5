package catalog

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
	"weak"

	"github.com/mcpmux/mcpmux/daemon/internal/backend"
	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/daemon/internal/serial"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/redact"
	"github.com/mcpmux/mcpmux/internal/statefile"
)

const (
	formatVersion = 1
	keepUnused    = 90 * 24 * time.Hour
	// mostVariants is how many catalogs are kept for a server's name, whatever the number of folders and environments.
	mostVariants = 16
)

// Key names a catalog.
type Key struct {
	// server and variant are hashes.
	server, variant string
	verbatim        bool
}

// NewKey takes a server's name, and all that can change its lists.
func NewKey(server string, verbatim bool, parts ...string) Key {
	hash := func(text string, bytes int) string {
		sum := sha256.Sum256([]byte(text))
		return hex.EncodeToString(sum[:bytes])
	}
	if verbatim {
		parts = append(parts, "verbatim")
	}
	return Key{hash(server, 4), hash(strings.Join(parts, "\x00"), 16), verbatim}
}

// Store keeps catalogs between runs of a server and of the daemon. Its methods may be called concurrently.
type Store struct {
	dir     string
	log     *slog.Logger
	writes  serial.Loop
	writing sync.WaitGroup

	mu sync.Mutex
	// inUse lets servers with one key share one catalog. It keeps none alive.
	inUse map[Key]weak.Pointer[Catalog]
	// confirmed holds the keys that a server has listed during this run.
	confirmed map[Key]bool
}

// OpenStore keeps catalogs in dir, or only while they are in use if that is "". It removes those long unused.
func OpenStore(dir string, log *slog.Logger) *Store {
	s := &Store{dir: dir, log: log, inUse: map[Key]weak.Pointer[Catalog]{}, confirmed: map[Key]bool{}}
	for _, file := range s.files("") {
		// A name with one part is under no key of today, and its file may hold a secret.
		if time.Since(file.ModTime()) > keepUnused || !strings.Contains(file.Name(), "-") {
			_ = os.Remove(filepath.Join(dir, file.Name()))
		}
	}
	return s
}

// Close waits for what is being written.
func (s *Store) Close() { s.writing.Wait() }

// InUse returns the catalog if it is in memory, and else nil.
func (s *Store) InUse(key Key) *Catalog {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.inUse[key].Value()
}

// Confirmed reports whether a server has listed the catalog since the daemon started.
func (s *Store) Confirmed(key Key) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.confirmed[key]
}

// Load reads a catalog, or returns nil.
func (s *Store) Load(key Key) *Catalog {
	read := s.read(key)
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.inUse, func(_ Key, c weak.Pointer[Catalog]) bool { return c.Value() == nil })
	c := cmp.Or(s.inUse[key].Value(), read)
	s.inUse[key] = weak.Make(c)
	return c
}

// Put stores a catalog in the background, and returns it or the equal one in use. One that holds a credential stays off the disk.
func (s *Store) Put(key Key, c *Catalog, credentials *redact.Redactor) *Catalog {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.confirmed[key] = true
	if old := s.inUse[key].Value(); old != nil && old.Handshake == c.Handshake && old.Build == c.Build &&
		slices.EqualFunc(old.Lists[:], c.Lists[:], List.Equal) {
		return old
	}
	s.inUse[key] = weak.Make(c)
	if s.dir != "" {
		// Whichever goroutine comes last writes the latest.
		s.writing.Go(func() { s.writes.Wait(func() { s.write(key, cmp.Or(s.InUse(key), c), credentials) }) })
	}
	return c
}

// stored is the file format. JSON is kept in strings, so that it comes back byte for byte.
type stored struct {
	Revision      string                `json:"revision"`
	Info          string                `json:"serverInfo"`
	Capabilities  string                `json:"capabilities"`
	Instructions  string                `json:"instructions"`
	Tasks         call.TaskForm         `json:"tasks"`
	Result        string                `json:"handshake,omitzero"`
	DiscoverError string                `json:"discoverError,omitzero"`
	Build         string                `json:"build,omitzero"`
	Lists         map[string]storedList `json:"lists"`
}

type storedList struct {
	Items   []string `json:"items"`
	Faults  []string `json:"faults"`
	Refusal string   `json:"refusal,omitzero"`
	Rest    string   `json:"rest,omitzero"`
}

func (s *Store) path(key Key) string { return filepath.Join(s.dir, key.server+"-"+key.variant+".json") }

func (s *Store) read(key Key) *Catalog {
	if s.dir == "" {
		return nil
	}
	file, err := statefile.Load[stored](s.path(key), formatVersion)
	if err != nil {
		if !errors.Is(err, fs.ErrNotExist) {
			s.log.Warn("ignoring a stored catalog", "cause", err)
		}
		return nil
	}
	_ = os.Chtimes(s.path(key), time.Time{}, time.Now())
	c := &Catalog{Build: file.Build, Handshake: backend.Handshake{
		Revision: file.Revision, Instructions: file.Instructions, Tasks: file.Tasks, Info: jsonrpc.Raw(file.Info),
		Capabilities: jsonrpc.Raw(file.Capabilities), Result: jsonrpc.Raw(file.Result), DiscoverError: jsonrpc.Raw(file.DiscoverError),
	}}
	for _, kind := range Kinds {
		list := file.Lists[kind.Terms().Member]
		definitions := make([]jsonrpc.Raw, len(list.Items))
		for i, item := range list.Items {
			definitions[i] = jsonrpc.Raw(item)
		}
		c.Lists[kind] = NewList(kind, definitions, list.Faults, key.verbatim)
		c.Lists[kind].Refusal, c.Lists[kind].Rest = jsonrpc.Raw(list.Refusal), jsonrpc.Raw(list.Rest)
	}
	return c
}

func (s *Store) write(key Key, c *Catalog, credentials *redact.Redactor) {
	file := stored{
		Revision: c.Revision, Info: string(c.Info), Capabilities: string(c.Capabilities), Instructions: c.Instructions, Tasks: c.Tasks,
		Result: string(c.Result), DiscoverError: string(c.DiscoverError), Build: c.Build, Lists: map[string]storedList{},
	}
	texts := []string{file.Result, file.DiscoverError}
	for _, kind := range Kinds {
		list := storedList{Faults: c.Lists[kind].Faults, Refusal: string(c.Lists[kind].Refusal), Rest: string(c.Lists[kind].Rest)}
		for _, item := range c.Lists[kind].Items {
			list.Items = append(list.Items, string(item.JSON))
		}
		file.Lists[kind.Terms().Member], texts = list, slices.Concat(texts, list.Items, list.Faults, []string{list.Refusal, list.Rest})
	}
	if slices.ContainsFunc(texts, credentials.Holds) {
		_ = os.Remove(s.path(key))
		return
	}
	if err := statefile.Save(s.path(key), formatVersion, file); err != nil {
		s.log.Warn("a catalog was not stored", "cause", err)
	}
	variants := s.files(key.server + "-")
	for _, old := range variants[min(len(variants), mostVariants):] {
		_ = os.Remove(filepath.Join(s.dir, old.Name()))
	}
}

// files returns those whose name starts so, the one last used first.
func (s *Store) files(prefix string) (files []fs.FileInfo) {
	entries, _ := os.ReadDir(s.dir)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	return files
}
