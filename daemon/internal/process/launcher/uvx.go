package launcher

import (
	"bytes"
	"cmp"
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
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
	uvAgeOption = regexp.MustCompile(`^--exclude-newer$`)
	// uvQuiet is an option that uv refuses beside -v.
	uvQuiet = regexp.MustCompile(`^(-q+|--quiet)$`)
	// uv has no command that tells these. It says the first when asked for a release before all others, and the second with -v.
	uvNewest = regexp.MustCompile(`latest\s+version\s+satisfying\s+the\s+requirement\s+is\s+v(\S+),\s+published\s+at\s+(\S+Z)`)
	uvCutoff = regexp.MustCompile(`Solving with exclude-newer: (?:global: )?(\d\S+Z)`)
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

func (r *request) fromRepository() bool { return strings.HasPrefix(r.spec, "git+") }

// words are all that stand before the program. uv takes @latest for a version, which no other may contradict.
func (uvx) words(r *request, options []string, more ...string) []string {
	words := slices.Concat(r.subcommand, options)
	if r.parsed.Bin == "" {
		words = append(words, "--from", r.spec)
	}
	if slices.ContainsFunc(more, func(word string) bool { return strings.HasPrefix(word, "--with=") }) {
		words = r.respecified(words, strings.TrimSuffix(r.spec, "@latest"))
	}
	return append(words, more...)
}

// complaint is what uv says to options that no release can meet, so that nothing is installed.
func (u uvx) complaint(ctx context.Context, r *request, options []string, more ...string) string {
	var said bytes.Buffer
	c := r.Command
	c.Args = append(u.words(r, slices.DeleteFunc(slices.Clone(options), uvQuiet.MatchString), more...), "--color=never", "true")
	r.run(ctx, c, &said)
	return said.String()
}

func (u uvx) ownMinAge(ctx context.Context, r *request) (own time.Duration, known bool) {
	said := u.complaint(ctx, r, r.options, "-v", "--offline", "--with=mcpmux<0")
	if found := uvCutoff.FindStringSubmatch(said); found != nil {
		cutoff, _ := time.Parse(time.RFC3339, found[1])
		own = time.Since(cutoff)
	}
	return own, strings.Contains(said, "Solving with")
}

// newest is empty where uv does not tell. It goes by the dates itself all the same.
func (u uvx) newest(ctx context.Context, r *request) (release Release, _ error) {
	if r.fromRepository() {
		return release, nil
	}
	said := u.complaint(ctx, r, r.optionsWithout(uvAgeOption), "--refresh", "--exclude-newer=2000-01-01", "--with="+r.parsed.Name)
	if found := uvNewest.FindStringSubmatch(said); found != nil && strings.Contains(said, "`"+pythonName(r.parsed.Name)+"` was filtered") {
		release.Version = found[1]
		release.Published, _ = time.Parse(time.RFC3339, found[2])
	}
	return release, nil
}

func (u uvx) advance(ctx context.Context, r *request, s step) (resolution, error) {
	options, more := r.options, []string{"--refresh"}
	switch {
	case s.minAge == 0:
	case r.fromRepository(): // A commit has no date that could be trusted.
		return resolution{}, nil
	case s.newest.Version != "" && s.newestIsRipe():
		more = append(more, "--with="+r.parsed.Name+"=="+s.newest.Version)
	default:
		more = append(more, "--with="+r.parsed.Name+">="+s.from)
	}
	if s.addedAge() > 0 {
		options, more = r.optionsWithout(uvAgeOption), append(more, "--exclude-newer="+time.Now().Add(-s.minAge).UTC().Format(time.RFC3339))
	}
	return u.ask(ctx, r, u.words(r, options, more...))
}

func (u uvx) resolve(ctx context.Context, r *request, want installation, how reach) (resolution, error) {
	var more []string
	for _, requirement := range want.Requirements {
		more = append(more, "--with="+requirement)
	}
	if want.Version != "" && !r.fromRepository() {
		more = append(more, "--with="+r.parsed.Name+"=="+want.Version)
	}
	if how == offline {
		more = append(more, "--offline")
	}
	return u.ask(ctx, r, u.words(r, r.options, more...))
}

func (uvx) ask(ctx context.Context, r *request, words []string) (resolution, error) {
	bin := r.parsed.Bin
	if bin == "" {
		bin = pythonTarget.FindStringSubmatch(r.spec)[1]
	}
	p, ok := r.ask(ctx, append(words, reporter...))
	program := filepath.Join(p.programs(), bin)
	if !ok || !r.finds(program) {
		return resolution{}, errUnresolved
	}
	res := r.resolutionOf(p, program)
	res.installation = pythonInstallation(os.DirFS(filepath.Dir(p.programs())), r.parsed.Name)
	if cache := inUvCache.FindStringSubmatch(program); cache != nil {
		res.InCache, res.Lock = true, filepath.Join(cache[1], ".lock")
	}
	return res, nil
}

func pythonName(name string) string {
	return strings.ToLower(strings.NewReplacer("_", "-", ".", "-").Replace(name))
}

// pythonInstallation finds a package by its name or else, as for a repository, by its having come from a URL.
func pythonInstallation(environment fs.FS, name string) installation {
	var named, fromURL string
	var requirements []string
	folders, _ := fs.Glob(environment, "lib/*/site-packages/*.dist-info")
	for _, folder := range folders {
		distribution, version, _ := strings.Cut(strings.TrimSuffix(path.Base(folder), ".dist-info"), "-")
		if pythonName(distribution) == pythonName(name) {
			named = version
		} else if _, err := fs.Stat(environment, folder+"/direct_url.json"); err == nil {
			fromURL = version
		} else {
			requirements = append(requirements, distribution+"=="+version)
		}
	}
	return installation{Version: cmp.Or(named, fromURL), Exact: true, Requirements: requirements}
}
