// Package registry is a package registry on loopback, for the real npm, pnpm and uv.
package registry

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha1"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/go-json-experiment/json"
)

// Registry serves what has been published to it.
type Registry struct {
	tb  testing.TB
	url string

	mu       sync.Mutex
	pages    map[string][]byte
	packages map[string]*packument
	down     bool
	asked    []string
	// held is closed when downloads may go on. It is nil if none is held.
	held chan struct{}
}

// Release is one version of a package.
type Release struct {
	Name, Version string
	// Program is the name of a Node package's program. Source is its module, or the Python module with main in it.
	Program, Source string
	// Age is how long ago it was published.
	Age time.Duration
	// Tag is "latest" if it is empty.
	Tag string
	// Needs names a dependency, in any version.
	Needs string
	// Install replaces the install script.
	Install string
}

// Month is an age at which no release has to wait.
const Month = 30 * 24 * time.Hour

func (r Release) published() string { return time.Now().Add(-r.Age).UTC().Format(time.RFC3339Nano) }

type packument struct {
	Name     string              `json:"name"`
	Tags     map[string]string   `json:"dist-tags"`
	Versions map[string]manifest `json:"versions"`
	Time     map[string]string   `json:"time"`
}

type manifest struct {
	Name             string            `json:"name"`
	Version          string            `json:"version"`
	Type             string            `json:"type"`
	Bin              map[string]string `json:"bin,omitempty"`
	Scripts          map[string]string `json:"scripts,omitempty"`
	Dependencies     map[string]string `json:"dependencies,omitempty"`
	HasInstallScript bool              `json:"hasInstallScript"`
	Dist             map[string]string `json:"dist,omitempty"`
}

// New starts a registry that ends with the test.
func New(tb testing.TB) *Registry {
	r := &Registry{tb: tb, pages: map[string][]byte{}, packages: map[string]*packument{}}
	server := httptest.NewServer(http.HandlerFunc(r.serve))
	tb.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func (r *Registry) serve(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	r.asked = append(r.asked, request.URL.Path)
	page, ok := r.pages[request.URL.Path]
	down, held := r.down, r.held
	r.mu.Unlock()
	switch {
	case down:
		panic(http.ErrAbortHandler)
	case !ok:
		http.NotFound(w, request)
	default:
		w.Header().Set("Cache-Control", "public, max-age=300")
		if page[0] == '{' {
			w.Header().Set("Content-Type", "application/json")
		}
		if held != nil && strings.HasSuffix(request.URL.Path, ".tgz") {
			_, _ = w.Write(page[:len(page)-heldBytes])
			page = page[len(page)-heldBytes:]
			_ = http.NewResponseController(w).Flush()
			select {
			case <-held:
			case <-request.Context().Done():
			}
		}
		_, _ = w.Write(page)
	}
}

// Env has the launchers use this registry, and ask no other host.
func (r *Registry) Env() []string {
	return []string{
		"npm_config_registry=" + r.url, "pnpm_config_registry=" + r.url, "npm_config_update_notifier=false", "npm_config_audit=false",
		"UV_DEFAULT_INDEX=" + r.url + "/simple", "UV_PYTHON_DOWNLOADS=never", "UV_HTTP_RETRIES=0",
	}
}

// SetDown has every connection dropped, or served again.
func (r *Registry) SetDown(down bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.down = down
}

// URL is where the Node packages are.
func (r *Registry) URL() string { return r.url }

// heldBytes is the end of an archive, where its program lies.
const heldBytes = 4 << 10

// HoldDownloads has each download of a Node package stall before its end, until resume is called.
func (r *Registry) HoldDownloads() (resume func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	held := make(chan struct{})
	r.held = held
	resume = sync.OnceFunc(func() { close(held) })
	r.tb.Cleanup(resume)
	return resume
}

// Requests counts all that was asked, answered or not.
func (r *Registry) Requests() int { return r.RequestsFor("") }

// RequestsFor counts the requests with that text in their path.
func (r *Registry) RequestsFor(text string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(r.asked), func(path string) bool { return !strings.Contains(path, text) }))
}

func (r *Registry) check(errs ...error) {
	for _, err := range errs {
		if err != nil {
			r.tb.Fatal(err)
		}
	}
}

func (r *Registry) marshal(value any) []byte {
	text, err := json.Marshal(value)
	r.check(err)
	return text
}

// PublishNode gives the release its tag. If it has a program, its install script makes the file "installed".
func (r *Registry) PublishNode(release Release) {
	r.mu.Lock()
	defer r.mu.Unlock()
	name, version := release.Name, release.Version
	m := manifest{Name: name, Version: version, Type: "module"}
	if release.Program != "" {
		m.Bin, m.Scripts, m.HasInstallScript = map[string]string{release.Program: "dist/index.js"}, map[string]string{"postinstall": cmp.Or(release.Install, "touch installed")}, true
	}
	if release.Needs != "" {
		m.Dependencies = map[string]string{release.Needs: "*"}
	}
	// The manifest comes first and nothing is compressed, so that a held download leaves a package that looks installed.
	var archive bytes.Buffer
	compressed, _ := gzip.NewWriterLevel(&archive, gzip.NoCompression)
	files := tar.NewWriter(compressed)
	add := func(name string, content []byte) {
		r.check(files.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o755, Size: int64(len(content))}))
		_, err := files.Write(content)
		r.check(err)
	}
	add("package.json", r.marshal(m))
	add("padding", make([]byte, 64*heldBytes))
	add("dist/index.js", []byte(release.Source))
	r.check(files.Flush(), files.Close(), compressed.Close())
	file := fmt.Sprintf("/%s/-/%s-%s.tgz", name, path.Base(name), version)
	m.Dist = map[string]string{"tarball": r.url + file, "shasum": fmt.Sprintf("%x", sha1.Sum(archive.Bytes()))}
	p := r.packages[name]
	if p == nil {
		p = &packument{name, map[string]string{}, map[string]manifest{}, map[string]string{}}
		r.packages[name] = p
	}
	p.Tags[cmp.Or(release.Tag, "latest")], p.Versions[version], p.Time[version] = version, m, release.published()
	r.pages[file], r.pages["/"+name] = archive.Bytes(), r.marshal(p)
	r.pages["/"+name+"/"+cmp.Or(release.Tag, "latest")] = r.marshal(m)
}

// PublishPython adds a wheel whose program has the package's name.
func (r *Registry) PublishPython(release Release) {
	r.mu.Lock()
	defer r.mu.Unlock()
	name, version := release.Name, release.Version
	module := strings.ReplaceAll(name, "-", "_")
	info := module + "-" + version + ".dist-info/"
	metadata := fmt.Appendf(nil, "Metadata-Version: 2.1\nName: %s\nVersion: %s\n", name, version)
	if release.Needs != "" {
		metadata = fmt.Appendf(metadata, "Requires-Dist: %s\n", release.Needs)
	}
	var wheel bytes.Buffer
	files := zip.NewWriter(&wheel)
	r.check(files.AddFS(fstest.MapFS{
		module + ".py":            {Data: []byte(release.Source), Mode: 0o644},
		info + "METADATA":         {Data: metadata, Mode: 0o644},
		info + "WHEEL":            {Data: []byte("Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"), Mode: 0o644},
		info + "entry_points.txt": {Data: fmt.Appendf(nil, "[console_scripts]\n%s = %s:main\n", name, module), Mode: 0o644},
		info + "RECORD":           {Mode: 0o644},
	}), files.Close())
	file, index := module+"-"+version+"-py3-none-any.whl", "/simple/"+name+"/"
	r.pages["/"+file] = wheel.Bytes()
	r.pages[index] = fmt.Appendf(r.pages[index], "<a href=\"/%s\" data-upload-time=%q>%[1]s</a>\n", file, release.published())
}
