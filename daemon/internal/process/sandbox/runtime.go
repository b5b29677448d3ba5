package sandbox

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/known"
)

var (
	// installed are the parts of a prefix that hold code. Its other parts, as in ~/.local and ~/.cargo, may hold logins.
	installed = strings.Fields("bin lib lib64 libexec include ssl pyvenv.cfg share/zoneinfo etc/npmrc tools")
	manifests = strings.Fields("package.json pyproject.toml requirements.txt setup.py deno.json")
	// launcherFiles are where version managers and launchers keep their settings and runtimes, under the home folder.
	launcherFiles    = strings.Fields(".tool-versions .config/mise/config.toml .config/uv/uv.toml .config/pnpm/config.yaml .local/share/uv/python")
	certificateFiles = strings.Fields("SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE")
	interpreterLine  = regexp.MustCompile(`^#!\s*(?:\S*/env\s+(?:-\S+\s+)*)?(\S+)`)
)

// runtime returns the server's programs and package, with what runs them.
func (f *finder) runtime(parsed known.Command) (paths []string) {
	launcher, _, _ := strings.Cut(string(parsed.Launcher), " ")
	programs := []string{f.Written.Program, launcher, parsed.Path}
	switch {
	case parsed.Kind == known.NPM:
		programs, paths = append(programs, "node"), nodeModules(filepath.Join(f.Written.Dir, "package.json"))
	case parsed.Kind == known.PyPI || parsed.Launcher == known.UvRun:
		programs = append(programs, "uv", "python3", "python")
	}
	const mostPrograms = 16 // Scripts may name each other as interpreters.
	for i := 0; i < len(programs) && i < mostPrograms; i++ {
		if program := f.locate(programs[i]); program != "" {
			interpreter := interpreterOf(program)
			programs = append(programs, interpreter)
			paths = append(paths, f.installation(program, interpreter != "" || known.IsScript(program))...)
		}
	}
	for _, file := range launcherFiles {
		paths = append(paths, filepath.Join(f.home, file))
	}
	for _, name := range certificateFiles {
		if f.ProjectOnly == "" {
			paths = append(paths, f.Written.Getenv(name))
		}
	}
	return paths
}

// locate finds a program on the server's PATH, or a script. It returns "" if there is no such file.
func (f *finder) locate(name string) string {
	c := f.Written
	c.Program = name
	if path, err := c.Locate(); err == nil {
		return path
	}
	script := plan.Within(c.Dir, name)
	if info, err := os.Stat(script); err == nil && info.Mode().IsRegular() && (f.ProjectOnly == "" || holds(f.ProjectOnly, config.RealPath(script))) {
		return script
	}
	return ""
}

func interpreterOf(program string) string {
	file, err := os.Open(program)
	if err != nil {
		return ""
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 256))
	if found := interpreterLine.FindSubmatch(head); found != nil {
		return string(found[1])
	}
	return ""
}

func (f *finder) installation(program string, isScript bool) (paths []string) {
	target := config.RealPath(program)
	for _, folder := range []string{filepath.Dir(program), filepath.Dir(target)} {
		switch prefix := filepath.Dir(folder); {
		case prefix == f.home:
		case filepath.Base(folder) == "shims":
			paths = append(paths, prefix)
		case filepath.Base(folder) == "bin":
			for _, part := range installed {
				paths = append(paths, filepath.Join(prefix, part))
			}
		}
	}
	// A link that the server may have made leads to a runtime, as a virtual environment's does, and to nothing else.
	if f.isServers(program) {
		return paths
	}
	if paths = append(paths, target); !isScript {
		return paths
	}
	folders := above(target)
	if at := slices.IndexFunc(folders, isPackage); at >= 0 {
		paths = append(paths, folders[at])
	}
	return append(paths, nodeModules(target)...)
}

func isPackage(folder string) bool {
	return slices.ContainsFunc(manifests, func(name string) bool { return exists(filepath.Join(folder, name)) })
}

// nodeModules returns where Node looks for what a file imports.
func nodeModules(file string) (paths []string) {
	for _, folder := range above(file) {
		paths = append(paths, filepath.Join(folder, "node_modules"), filepath.Join(folder, "package.json"))
	}
	return paths
}
