// Package registry is a package registry on loopback, for the real npm, pnpm and uv.
package registry

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha1"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/go-json-experiment/json"
)

// Registry serves what has been published to it.
type Registry struct {
	tb  testing.TB
	url string

	mu       sync.Mutex
	pages    map[string][]byte
	versions map[string]map[string]manifest
	down     bool
	requests int
}

type manifest struct {
	Name             string            `json:"name"`
	Version          string            `json:"version"`
	Type             string            `json:"type"`
	Bin              map[string]string `json:"bin"`
	Scripts          map[string]string `json:"scripts"`
	HasInstallScript bool              `json:"hasInstallScript"`
	Dist             map[string]string `json:"dist,omitempty"`
}

// New starts a registry that ends with the test.
func New(tb testing.TB) *Registry {
	r := &Registry{tb: tb, pages: map[string][]byte{}, versions: map[string]map[string]manifest{}}
	server := httptest.NewServer(http.HandlerFunc(r.serve))
	tb.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func (r *Registry) serve(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests++
	page, ok := r.pages[request.URL.Path]
	switch {
	case r.down:
		panic(http.ErrAbortHandler)
	case !ok:
		http.NotFound(w, request)
	default:
		w.Header().Set("Cache-Control", "public, max-age=300")
		if page[0] == '{' {
			w.Header().Set("Content-Type", "application/json")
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

// Requests counts all that was asked, answered or not.
func (r *Registry) Requests() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.requests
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

// PublishNode makes version the latest. Its program is the module script, and its install script makes the file "installed".
func (r *Registry) PublishNode(name, version, program, script string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	m := manifest{
		Name: name, Version: version, Type: "module", Bin: map[string]string{program: "dist/index.js"},
		Scripts: map[string]string{"postinstall": "touch installed"}, HasInstallScript: true,
	}
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	files := tar.NewWriter(compressed)
	r.check(files.AddFS(fstest.MapFS{
		"package": {Mode: fs.ModeDir | 0o755}, "package/dist": {Mode: fs.ModeDir | 0o755},
		"package/package.json": {Data: r.marshal(m), Mode: 0o644}, "package/dist/index.js": {Data: []byte(script), Mode: 0o755},
	}), files.Close(), compressed.Close())
	path := fmt.Sprintf("/%s/-/%s-%s.tgz", name, program, version)
	m.Dist = map[string]string{"tarball": r.url + path, "shasum": fmt.Sprintf("%x", sha1.Sum(archive.Bytes()))}
	if r.versions[name] == nil {
		r.versions[name] = map[string]manifest{}
	}
	r.pages[path], r.versions[name][version] = archive.Bytes(), m
	r.pages["/"+name] = fmt.Appendf(nil, `{"name":%q,"dist-tags":{"latest":%q},"versions":%s}`, name, version, r.marshal(r.versions[name]))
}

// PublishPython adds a wheel whose program has the package's name, and calls main in the module source.
func (r *Registry) PublishPython(name, version, source string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	module := strings.ReplaceAll(name, "-", "_")
	info := module + "-" + version + ".dist-info/"
	var wheel bytes.Buffer
	files := zip.NewWriter(&wheel)
	r.check(files.AddFS(fstest.MapFS{
		module + ".py":            {Data: []byte(source), Mode: 0o644},
		info + "METADATA":         {Data: fmt.Appendf(nil, "Metadata-Version: 2.1\nName: %s\nVersion: %s\n", name, version), Mode: 0o644},
		info + "WHEEL":            {Data: []byte("Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"), Mode: 0o644},
		info + "entry_points.txt": {Data: fmt.Appendf(nil, "[console_scripts]\n%s = %s:main\n", name, module), Mode: 0o644},
		info + "RECORD":           {Mode: 0o644},
	}), files.Close())
	file, index := module+"-"+version+"-py3-none-any.whl", "/simple/"+name+"/"
	r.pages["/"+file] = wheel.Bytes()
	r.pages[index] = fmt.Appendf(r.pages[index], "<a href=\"/%s\">%[1]s</a>\n", file)
}
