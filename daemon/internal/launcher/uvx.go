package launcher

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// uvx is asked to run the reporter in the package's environment. Offline that takes
// a few milliseconds, so it is asked at each start, and its many config files need no check.
type uvx struct{}

var (
	// Without a cache, the environment ends with uv.
	uvNoCache   = regexp.MustCompile(`^(-n|--no-cache)$`)
	uvOwnTiming = regexp.MustCompile(`^(-U|-P|--(offline|refresh|reinstall|upgrade|with-editable|with-requirements)(-package)?)(=|$)`)
	// A pythonTarget names the package, and so the program, before any extras and version.
	pythonTarget = regexp.MustCompile(`^([A-Za-z0-9][\w.-]*)($|[\[@=<>~! ])`)
	exactPython  = regexp.MustCompile(`^\d[\w.+!-]*$`)
	// interpreter matches the targets for which uvx runs Python itself.
	interpreter = regexp.MustCompile(`^(c?python|pypy|graalpy)w?[\d.]*$`)
	inUvCache   = regexp.MustCompile(`^(.*)/(archive|environments)-v\d+/`)
)

func (uvx) assess(r *request) handling {
	fromIndex := pythonTarget.MatchString(r.spec) && !strings.HasSuffix(r.spec, ".whl") && !strings.Contains(r.spec, "/")
	switch {
	case r.hasOption(uvNoCache), r.Getenv("UV_NO_CACHE") != "", interpreter.MatchString(r.parsed.Name), !fromIndex && r.parsed.Bin == "":
		return runAsWritten
	case r.hasOption(uvOwnTiming), !fromIndex && !strings.HasPrefix(r.spec, "git+"):
		return askEachStart
	case fromIndex && exactPython.MatchString(r.parsed.Version):
		return exactVersion
	}
	return followRegistry
}

func (uvx) resolve(ctx context.Context, r *request, how reach) (resolution, error) {
	args, bin := slices.Concat(r.subcommand, r.options), r.parsed.Bin
	if bin == "" {
		args, bin = append(args, "--from", r.spec), pythonTarget.FindStringSubmatch(r.spec)[1]
	}
	args = append(args, map[reach][]string{offline: {"--offline"}, newest: {"--refresh"}, newestNow: {"--refresh"}}[how]...)
	p, ok := r.ask(ctx, append(args, reporter...))
	program := filepath.Join(p.programs(), bin)
	if !ok || !exists(program) {
		return resolution{}, errUnresolved
	}
	res := r.resolutionOf(p, program)
	res.Version = pythonVersionOf(os.DirFS(filepath.Dir(p.programs())), r.parsed.Name)
	if cache := inUvCache.FindStringSubmatch(program); cache != nil {
		res.InCache, res.Lock = true, filepath.Join(cache[1], ".lock")
	}
	return res, nil
}

// pythonVersionOf finds a package by its name or else, as for a repository, by its having come from a URL.
func pythonVersionOf(environment fs.FS, name string) string {
	var named, fromURL string
	folders, _ := fs.Glob(environment, "lib/*/site-packages/*.dist-info")
	for _, folder := range folders {
		distribution, version, _ := strings.Cut(strings.TrimSuffix(path.Base(folder), ".dist-info"), "-")
		if underscored := strings.NewReplacer("-", "_", ".", "_"); strings.EqualFold(underscored.Replace(distribution), underscored.Replace(name)) {
			named = version
		} else if _, err := fs.Stat(environment, folder+"/direct_url.json"); err == nil {
			fromURL = version
		}
	}
	return cmp.Or(named, fromURL)
}
