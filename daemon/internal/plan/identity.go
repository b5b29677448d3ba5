package plan

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/known"
)

// identify sets the hashes. declared is the environment that the entry itself sets.
func (p *planner) identify(l *Launch, decision known.Decision, declared map[string]string) {
	files := p.namedFiles(l)
	p.stamp(l, decision, files)
	var kind digest
	kind.add(l.Name, l.Command)
	kind.add(l.Args...)
	l.Kind = kind.sum()

	d := make(digest, 0, 4<<10)
	d.add(l.Name, string(l.Mode), strconv.FormatBool(l.Wrapped), strconv.FormatBool(l.FollowsRoots), l.URL, strconv.FormatBool(l.SSE))
	d.add(pairs(l.Headers)...)
	d.add(l.OAuth.ClientID, l.OAuth.ClientSecret, strconv.Itoa(l.OAuth.CallbackPort))
	d.add(l.OAuth.Scopes...)
	if l.Confinement != "" {
		d.add(l.Confinement)
	}
	catalog := slices.Clone(d)

	d.add(l.Command, l.Dir)
	d.add(l.Args...)
	if l.Known {
		p.addKnownCatalogKey(&catalog, l, decision, declared, files)
	} else {
		catalog = slices.Clone(d)
		catalog.add(p.withoutBookkeeping(l)...)
	}
	l.CatalogKey = catalog.sum()

	d.add(l.Root, strconv.FormatBool(l.KeepNpx), l.umask())
	d.add(l.comparedEnv()...)
	switch {
	case l.Mode == config.PerSession:
		d.add(p.session.ID, strconv.FormatBool(l.Browser != nil))
	case l.Dir != "" && !l.PrivateDir:
		// A process stays in its folder when that is deleted, and so must not serve a new one of the same path.
		d.add(p.host.FolderID(l.Dir))
	}
	l.Identity = d.sum()
}

// Equal reports whether either launch can stand for the other. Both may be nil.
func (l *Launch) Equal(other *Launch) bool {
	if l == nil || other == nil {
		return l == other
	}
	a, b := *l, *other
	a.stamp, b.stamp = nil, nil // Equal launches stamp the same files.
	return reflect.DeepEqual(a, b)
}

// addKnownCatalogKey adds what the table says can change a server's lists, so that a new worktree or terminal starts nothing.
func (p *planner) addKnownCatalogKey(d *digest, l *Launch, decision known.Decision, declared map[string]string, files []string) {
	read, patterns := config.Variables(l.Env), decision.Command.Variables()
	maps.DeleteFunc(read, func(name, _ string) bool { return !matchesAny(name, patterns) })
	maps.Copy(read, declared)
	for _, words := range [][]string{{l.Command}, l.Args, pairs(read)} {
		words = slices.Clone(words)
		for i, word := range words {
			words[i] = p.withoutRoot(word)
		}
		d.add(words...)
	}
	// One project's settings file says nothing about another's.
	d.add(slices.DeleteFunc(slices.Clone(files), func(file string) bool {
		return slices.Contains(strings.Split(filepath.ToSlash(file), "/"), "node_modules")
	})...)
	if decision.Server.ListsUseFolder {
		d.add(l.Dir, l.Root)
		d.add(l.Args...)
	}
}

// withoutRoot puts NUL, which no argument holds, in place of the project root at the start of a word or of its value.
func (p *planner) withoutRoot(word string) string {
	before, after, found := strings.Cut(word, p.root)
	if p.root == "" || !found || before != "" && !strings.HasSuffix(before, "=") {
		return word
	}
	return before + "\x00" + after
}

// withoutBookkeeping is the compared environment, but for a server that gets the shim's whole one.
func (p *planner) withoutBookkeeping(l *Launch) []string {
	if !l.Wrapped || l.Mode != config.PerSession {
		return l.comparedEnv()
	}
	env := p.wrappedEnv(config.PerProject, known.Command{}, nil)
	env["PATH"] = p.comparedPath(env["PATH"])
	return pairs(env)
}

func (l *Launch) umask() string {
	if l.Umask == nil {
		return ""
	}
	return strconv.FormatUint(uint64(*l.Umask), 8)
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
