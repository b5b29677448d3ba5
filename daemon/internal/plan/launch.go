package plan

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/paths"
)

// launch returns nil and no error if the plan is the daemon's own and the entry needs a session.
func (p *planner) launch(source Source, entry *config.Entry) (*Launch, error) {
	resident := source.Origin == User && entry.Mode == config.Shared
	inherit := config.Inherit{All: !resident}
	if entry.InheritEnv != nil {
		inherit = *entry.InheritEnv
	}
	if p.session == nil && (!resident || inherit.All || len(inherit.Names) > 0) {
		return nil, nil
	}
	expanded, err := entry.Expand(p.sources(source))
	if p.session == nil && expanded.UsesSession {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if servesItself(expanded.Entry, source.InForce.Path) {
		return nil, errors.New("it is this gateway itself, which would list its own tools without end; remove it from this file")
	}

	l := &Launch{
		Name: entry.Name, File: source.InForce.Path, Mode: entry.Mode, Secrets: expanded.Secrets,
		Policy: policy(source.InForce, entry, resident), declared: slices.Sorted(maps.Keys(expanded.Env)),
	}
	if entry.Mode != config.Shared {
		l.Root = p.root
	}
	inherited := p.inheritance(source, inherit)
	l.Env = overlay(inherited.env, expanded.Env)
	if entry.Type == config.Stdio {
		l.Command, l.Args, l.KeepNpx = expanded.Command, expanded.Args, entry.KeepNpx
		l.Dir, l.PrivateDir = p.folder(source, expanded.Entry)
		if l.Watch, l.WatchDir = entry.Watch, l.Dir; l.PrivateDir {
			l.WatchDir = source.Dir
		}
		at, set := slices.BinarySearchFunc(l.Env, "PATH=", func(pair, prefix string) int {
			return strings.Compare(pair[:min(len(pair), len(prefix))], prefix)
		})
		if !set {
			l.Env = slices.Insert(l.Env, at, "PATH="+p.host.BasePath())
		}
		l.comparedPath = p.comparedPath(strings.TrimPrefix(l.Env[at], "PATH="))
	} else {
		l.URL, l.Headers, l.SSE, l.OAuth = expanded.URL, expanded.Headers, entry.Type == config.SSE, expanded.OAuth
		l.Env = slices.DeleteFunc(l.Env, func(pair string) bool { return !networkVariables.has(nameOf(pair)) })
	}
	l.Secrets = append(l.Secrets, inherited.secrets...)
	slices.Sort(l.Secrets)
	l.Secrets = slices.Compact(l.Secrets)
	p.identify(l, expanded.Env)
	return l, nil
}

// servesItself recognises the shim's own entry, as in a client's config that was given with --config.
func servesItself(e config.Entry, file string) bool {
	if config.Program(e.Command) != "mcpmux" || e.Env[paths.HomeVariable] != "" {
		return false
	}
	if slices.ContainsFunc(e.Args, func(arg string) bool {
		return strings.HasPrefix(arg, "--only") || strings.HasPrefix(arg, "--passthrough")
	}) {
		return false
	}
	return !slices.ContainsFunc(e.Args, func(arg string) bool { return strings.HasPrefix(arg, "--config") }) ||
		slices.ContainsFunc(e.Args, func(arg string) bool {
			arg = strings.TrimPrefix(arg, "--config=")
			return arg == file || filepath.Join(filepath.Dir(file), arg) == file
		})
}

func policy(file *config.File, entry *config.Entry, resident bool) Policy {
	return Policy{
		Lazy:            entry.Lazy || entry.Mode == config.PerSession,
		Resident:        resident,
		IdleTimeout:     milliseconds(file.IdleTimeoutMs),
		IdleStop:        milliseconds(entry.IdleStopMs),
		MaxRestarts:     entry.MaxRestarts,
		RestartBackoff:  milliseconds(entry.RestartBackoffMs),
		StartTimeout:    milliseconds(entry.StartTimeoutMs),
		RequestTimeout:  milliseconds(entry.RequestTimeoutMs),
		MaxRequestBytes: entry.MaxRequestBytes,
		MaxMemoryBytes:  int64(entry.MaxMemoryMb) << 20,
		RecordCalls:     entry.RecordCalls,
	}
}

func (p *planner) folder(source Source, entry config.Entry) (dir string, private bool) {
	switch {
	case entry.Cwd != "":
		return entry.Cwd, false
	case entry.Mode == config.Shared && source.Origin == User:
		return p.host.PrivateDir(entry.Name), true
	case entry.Mode == config.Shared && source.Origin == Given:
		return source.Dir, false
	case source.Outside && p.runsFileIn(source.Dir, entry):
		// What was approved is that folder's server.js, not one of the same name in a clone below it.
		return source.Dir, false
	}
	return p.root, false
}

var scriptExtensions = strings.Fields(".js .mjs .cjs .ts .mts .py .rb .php .pl .sh .ps1 .jar .dll .go")

// runsFileIn reports whether the entry's program or script is a relative path to a file in dir.
func (p *planner) runsFileIn(dir string, entry config.Entry) bool {
	here := func(path string) bool { return !filepath.IsAbs(path) && p.host.IsFile(filepath.Join(dir, path)) }
	return strings.ContainsAny(entry.Command, `/\`) && here(entry.Command) ||
		slices.ContainsFunc(entry.Args, func(arg string) bool { return slices.Contains(scriptExtensions, filepath.Ext(arg)) && here(arg) })
}

// identify sets the two hashes. declared is the environment that the entry itself sets.
func (p *planner) identify(l *Launch, declared map[string]string) {
	d := make(digest, 0, 4<<10)
	d.add(l.Name, string(l.Mode), l.Command, l.Dir, l.URL, strconv.FormatBool(l.SSE))
	d.add(l.Args...)
	d.add(pairs(l.Headers)...)
	d.add(l.OAuth.ClientID, l.OAuth.ClientSecret, strconv.Itoa(l.OAuth.CallbackPort))
	d.add(l.OAuth.Scopes...)

	catalog := slices.Clone(d)
	catalog.add(pairs(declared)...)
	l.CatalogKey = catalog.sum()

	var session string
	if l.Mode == config.PerSession {
		session = p.session.ID
	}
	d.add(l.Root, session, strconv.FormatBool(l.KeepNpx))
	d.add(l.comparedEnv()...)
	l.Identity = d.sum()
}

// comparedEnv is Env with PATH in its compared form.
func (l *Launch) comparedEnv() []string {
	env := slices.Clone(l.Env)
	for i, pair := range env {
		if path, ok := strings.CutPrefix(pair, "PATH="); ok {
			env[i] = "PATH=" + cmp.Or(l.comparedPath, path)
		}
	}
	return env
}

// A digest collects lists of strings with their lengths, so that no two inputs run together alike.
type digest []byte

func (d *digest) add(texts ...string) {
	*d = binary.AppendUvarint(*d, uint64(len(texts)))
	for _, text := range texts {
		*d = append(binary.AppendUvarint(*d, uint64(len(text))), text...)
	}
}

func (d *digest) sum() string {
	sum := sha256.Sum256(*d)
	return hex.EncodeToString(sum[:16])
}
