package catalog

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/backend"
	"github.com/mcpmux/mcpmux/daemon/internal/call"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/statefile"
)

const (
	formatVersion = 1
	keepUnused    = 90 * 24 * time.Hour
)

// Store keeps catalogs between runs of an instance and of the daemon.
type Store struct {
	dir string
	log *slog.Logger

	mu      sync.Mutex
	shelves map[string]*Shelf
	// current holds the keys that a server has confirmed during this run.
	current map[string]bool
}

// OpenStore keeps catalogs in dir, or in memory alone if that is "". It removes those long unused.
func OpenStore(dir string, log *slog.Logger) *Store {
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		if info, err := file.Info(); err == nil && time.Since(info.ModTime()) > keepUnused {
			_ = os.Remove(filepath.Join(dir, file.Name()))
		}
	}
	return &Store{dir: dir, log: log, shelves: map[string]*Shelf{}, current: map[string]bool{}}
}

// stored is the file format. Definitions are strings, so that they come back byte for byte.
type stored struct {
	Revision     string                `json:"revision"`
	Info         string                `json:"serverInfo"`
	Capabilities string                `json:"capabilities"`
	Instructions string                `json:"instructions"`
	Tasks        call.TaskForm         `json:"tasks"`
	Lists        map[string]storedList `json:"lists"`
}

type storedList struct {
	Items  []string `json:"items"`
	Faults []string `json:"faults"`
}

func (s *Store) path(key string) string { return filepath.Join(s.dir, key+".json") }

func (s *Store) load(key string) *Catalog {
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
	c := &Catalog{Greeting: backend.Greeting{
		Revision: file.Revision, Instructions: file.Instructions, Tasks: file.Tasks,
		Info: jsonrpc.Raw(file.Info), Capabilities: jsonrpc.Raw(file.Capabilities),
	}}
	for _, kind := range Kinds {
		list := file.Lists[kind.Terms().Member]
		definitions := make([]jsonrpc.Raw, len(list.Items))
		for i, item := range list.Items {
			definitions[i] = jsonrpc.Raw(item)
		}
		c.Lists[kind] = NewList(kind, definitions, list.Faults)
	}
	return c
}

func (s *Store) save(key string, c *Catalog) {
	if s.dir == "" {
		return
	}
	file := stored{
		Revision: c.Revision, Info: string(c.Info), Capabilities: string(c.Capabilities),
		Instructions: c.Instructions, Tasks: c.Tasks, Lists: map[string]storedList{},
	}
	for _, kind := range Kinds {
		list := storedList{Faults: c.Lists[kind].Faults}
		for _, item := range c.Lists[kind].Items {
			list.Items = append(list.Items, string(item.JSON))
		}
		file.Lists[kind.Terms().Member] = list
	}
	if err := statefile.Save(s.path(key), formatVersion, file); err != nil {
		s.log.Warn("a catalog was not stored", "cause", err)
	}
}
