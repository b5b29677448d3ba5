package launcher

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/statefile"
)

// A dataFile belongs to a known server that keeps it beside its script. It stays there, where the server finds it
// without us too, until the script is about to be another. It is then copied to the state folder, once. It may be nil.
type dataFile struct {
	all *dataFiles
	// variable tells the server another place than names, which are relative to its script.
	variable string
	names    []string
	// home is the file's place in the state folder, and note that of its dataNote.
	home, note string
	log        io.Writer
	confined   bool
}

type dataNote struct {
	// Script is the one beside which the data lies, until it has Moved.
	Script string `json:"script"`
	Moved  bool   `json:"moved"`
}

const dataNoteFormat = 1

type dataFiles struct {
	mu sync.Mutex
	// users counts, for each home, the processes that use the file in the package.
	users map[string]int
}

func (all *dataFiles) of(stateDir string, r *request, log io.Writer) *dataFile {
	server := r.parsed.Server()
	if server == nil || server.DataFile == nil || stateDir == "" {
		return nil
	}
	d := &dataFile{all: all, variable: server.DataFile.Variable, names: server.DataFile.Names, log: log, confined: r.Sandbox != nil}
	if chosen := r.Getenv(d.variable); filepath.IsAbs(chosen) {
		return nil
	} else if chosen != "" {
		d.names = []string{chosen}
	}
	// Commands share their data here exactly if they do without us.
	id := digest([]string{string(r.parsed.Launcher), r.spec, r.Getenv("HOME"), r.Getenv(d.variable)})
	folder := filepath.Join(paths.Layout{StateDir: stateDir}.ServerData(), server.Name+"-"+id[:8])
	d.home, d.note = filepath.Join(folder, filepath.Base(d.names[0])), folder+".json"
	return d
}

func (d *dataFile) load() (dataNote, error) {
	note, err := statefile.Load[dataNote](d.note, dataNoteFormat)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, statefile.ErrDamaged) {
		err = nil
	}
	note.Moved = note.Moved || exists(d.home)
	return note, err
}

// inPackage reports that there may be data which an installation would delete.
func (d *dataFile) inPackage() bool {
	if d == nil {
		return false
	}
	note, _ := d.load()
	return !note.Moved
}

// beside returns the data file next to script, and whether it exists.
func (d *dataFile) beside(script string) (file string, found bool) {
	path := func(name string) string { return filepath.Join(filepath.Dir(script), name) }
	at := slices.IndexFunc(d.names, func(name string) bool { return script != "" && exists(path(name)) })
	return path(d.names[max(at, 0)]), at >= 0
}

// moveOut saves the data that lies next to script, if there is any.
func (d *dataFile) moveOut(script string) error {
	d.all.mu.Lock()
	defer d.all.mu.Unlock()
	if file, found := d.beside(script); found && d.inPackage() {
		return d.copyHome(file)
	}
	return nil
}

func (d *dataFile) copyHome(file string) error {
	content, err := os.ReadFile(file)
	if err == nil {
		err = statefile.Replace(d.home, content, 0o600)
	}
	if err == nil {
		err = statefile.Save(d.note, dataNoteFormat, dataNote{Moved: true})
	}
	if err != nil {
		return fmt.Errorf("its data in %q must be saved before its package changes: %w", file, err)
	}
	if d.log != nil {
		_, _ = fmt.Fprintf(d.log, "mcpmux: the package changes, so its data is kept in %s from now on\n", d.home)
	}
	return nil
}

// unconfined returns the request with the user's own cache, where the server has kept its data before it was confined.
func (r request) unconfined() *request {
	if r.Sandbox != nil {
		r.Env = slices.DeleteFunc(slices.Clone(r.Env), func(entry string) bool { return strings.HasPrefix(entry, "npm_config_cache="+r.Sandbox.Lent[0]) })
		// An install script may have left a .npmrc in the server's folder.
		r.Dir, r.Sandbox = r.Sandbox.Home, nil
	}
	return &r
}

// place has a server find its data. res is empty for a command that runs as written.
func (d *dataFile) place(res resolution, server *Resolved) error {
	if d == nil || res.Script != "" && !res.InCache {
		return nil
	}
	d.all.mu.Lock()
	defer d.all.mu.Unlock()
	use := func(file string) { server.Env = append(slices.Clip(server.Env), d.variable+"="+file) }
	note, err := d.load()
	old, found := d.beside(note.Script)
	switch {
	case err != nil:
		return err
	// Nothing is ever copied out of a confined server's cache, where it could have put a link.
	case note.Moved || d.confined:
		use(d.home)
		server.Data = filepath.Dir(d.home)
		if note.Moved {
			return nil
		} else if found {
			return d.copyHome(old)
		}
		return statefile.Save(d.note, dataNoteFormat, dataNote{Moved: true})
	case res.Script == "" || res.Script == note.Script:
	case d.all.users[d.home] > 0 && note.Script != "":
		use(old) // A copy would miss what the older version has yet to write.
	case found:
		use(d.home)
		return d.copyHome(old)
	default:
		if err := statefile.Save(d.note, dataNoteFormat, dataNote{Script: res.Script}); err != nil {
			return err
		}
	}
	if d.all.users == nil {
		d.all.users = map[string]int{}
	}
	d.all.users[d.home]++
	server.releases = append(server.releases, func() {
		d.all.mu.Lock()
		defer d.all.mu.Unlock()
		d.all.users[d.home]--
	})
	return nil
}
