package launcher

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha512"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

const (
	day = 24 * time.Hour
	// lastWritten is the file with which npm ends an installation.
	lastWritten = "node_modules/.package-lock.json"
	// fromCache is in npm's log of requests when it answers in the place of a registry that is down.
	fromCache = "(cache stale)"
	// npmWithMinAge is the first npm to have min-release-age. Some that have it refuse --before beside it.
	npmWithMinAge = "v11.10"
	// tidyLimit bounds the tidying up after an installation, which the daemon's end waits for.
	tidyLimit = 5 * time.Second
)

var (
	errNoAnswer   = errors.New("the registry did not answer")
	packageOption = regexp.MustCompile(`^(-p|--package)$`)
	// npmDate is how JavaScript prints one, up to the name of its zone.
	npmDate = regexp.MustCompile(`(?m)^before=(.* GMT[+-]\d+)`)
	npmDays = regexp.MustCompile(`(?m)^min-release-age=([\d.]+)`)
)

// npm runs the npm that belongs to the request's npx, with the same options.
func (npx) npm(ctx context.Context, r *request, stderr io.Writer, args ...string) string {
	c := r.Command
	c.Program, c.Args = filepath.Join(realPath(r.Program), "..", "npm-cli.js"), slices.Concat(r.optionsWithout(packageOption), args)
	return r.run(ctx, c, stderr)
}

// aged returns the request with npm's option for minAge in the place of the user's, unless minAge is 0.
func (r request) aged(minAge time.Duration) *request {
	if minAge > 0 && r.hasNpm(npmWithMinAge) {
		r.options = append(r.optionsWithout(npmAgeOption), "--min-release-age="+strconv.FormatFloat(float64(minAge)/float64(day), 'f', -1, 64))
	} else if minAge > 0 {
		r.options = append(r.optionsWithout(npmAgeOption), "--before="+time.Now().Add(-minAge).Format(time.RFC3339Nano))
	}
	return &r
}

func (n npx) ownMinAge(ctx context.Context, r *request) (own time.Duration, known bool) {
	settings := n.npm(ctx, r, nil, "config", "get", "before", "min-release-age")
	if days := npmDays.FindStringSubmatch(settings); days != nil && r.hasNpm(npmWithMinAge) {
		own = time.Duration(gjson.Parse(days[1]).Num * float64(day))
	}
	if date := npmDate.FindStringSubmatch(settings); date != nil {
		before, _ := time.Parse("Mon Jan 02 2006 15:04:05 GMT-0700", date[1])
		own = max(own, time.Since(before))
	}
	return own, strings.Contains(settings, "before=")
}

func (n npx) newest(ctx context.Context, r *request) (Release, error) {
	version, err := n.pick(ctx, r, cmp.Or(r.parsed.Version, "*"), 0)
	if err != nil || version == r.record.Version {
		return Release{Version: version}, err
	}
	view := n.npm(ctx, r, nil, "view", "--json", "--fetch-retries=0", r.parsed.Name+"@"+version, "version", "time")
	return Release{version, viewedRelease(view).Published}, nil
}

// pick uses npm pack, which picks a version as npx does. npm view would ignore a minimum age of releases.
func (n npx) pick(ctx context.Context, r *request, versions string, minAge time.Duration) (string, error) {
	var requests bytes.Buffer
	packed := n.npm(ctx, r.aged(minAge), &requests, "pack", "--dry-run", "--json", "--prefer-online", "--fetch-retries=0", "--loglevel=http",
		"--ignore-scripts", "--workspaces=false", r.parsed.Name+"@"+versions)
	if strings.Contains(requests.String(), fromCache) {
		return "", errNoAnswer
	}
	version := gjson.Get(packed, "@values.0.version").Str
	if !exactSemver.MatchString(version) {
		_, _ = fmt.Fprintln(r.stderr, gjson.Get(packed, "error.code").Str, gjson.Get(packed, "error.summary").Str)
		return "", errUnresolved
	}
	return version, nil
}

// folderOf is where npx installs that version, or else the command as written. It is "" if npm does not say.
func (n npx) folderOf(ctx context.Context, r *request, version string) string {
	cache, specs := strings.TrimSpace(n.npm(ctx, r, nil, "config", "get", "cache")), r.packageOptions()
	switch {
	case !filepath.IsAbs(cache):
		return ""
	case version != "":
		specs = []string{r.parsed.Name + "@" + version}
	case len(specs) == 0:
		specs = []string{r.spec}
	}
	slices.Sort(specs)
	sum := sha512.Sum512([]byte(strings.Join(specs, "\n")))
	return filepath.Join(cache, "_npx", fmt.Sprintf("%x", sum[:8]))
}

// removeUnfinished reports whether there was such a folder. It works even when ctx has ended.
func (n npx) removeUnfinished(ctx context.Context, r *request, version string) bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyLimit)
	defer cancel()
	folder := n.folderOf(ctx, r, version)
	if folder == "" || !exists(folder) {
		return false
	}
	// While npm replaces a package, the old one lies beside it under a hidden name.
	setAside, _ := fs.Glob(os.DirFS(folder), path.Join("node_modules", path.Dir(r.parsed.Name), "."+path.Base(r.parsed.Name)+"-????????"))
	return (len(setAside) > 0 || !exists(filepath.Join(folder, lastWritten))) && os.RemoveAll(folder) == nil
}
