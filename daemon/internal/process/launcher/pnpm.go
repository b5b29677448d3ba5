package launcher

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/mod/semver"
)

// pnpm is asked to run the reporter beside the package. It gives each version a folder of its own.
type pnpm struct{}

var (
	pnpmDoubt     = regexp.MustCompile(`^(-w|--(bun|workspace|shell|script-shell))(=|$)`)
	pnpmAgeOption = regexp.MustCompile(`(?i)^--(config\.)?minimum-?release-?age$`)
	pnpmSetting   = regexp.MustCompile(`^--(?:config\.)?([^=]+=.*)`)
)

// keepForEver keeps pnpm from installing a package again after a day, with other dependencies. It is in minutes.
const keepForEver = "dlx_cache_max_age=52560000"

func (pnpm) assess(r *request) handling {
	if r.hasOption(pnpmDoubt) {
		return runAsWritten
	}
	return r.assessNodePackage()
}

// tool runs another command of pnpm.
func (pnpm) tool(ctx context.Context, r *request, stderr io.Writer, args ...string) string {
	c := r.Command
	if c.Args = args; filepath.Base(c.Program) == "pnpx" {
		c.Program = filepath.Join(filepath.Dir(c.Program), "pnpm")
	}
	return strings.TrimSpace(r.run(ctx, c, stderr))
}

func (p pnpm) ownMinAge(ctx context.Context, r *request) (own time.Duration, known bool) {
	setting := p.tool(ctx, r, nil, "config", "get", "minimum-release-age")
	for _, option := range r.options {
		if name, value, _ := strings.Cut(option, "="); pnpmAgeOption.MatchString(name) {
			setting = value
		}
	}
	count, err := strconv.Atoi(setting)
	return time.Duration(count) * time.Minute, err == nil || setting == "undefined"
}

func (p pnpm) newest(ctx context.Context, r *request) (Release, error) {
	// Before 11, pnpm hands view to npm, which would pass over a setting with this prefix.
	args, prefix := []string{"view", "--json", r.spec}, "--config."
	if semver.Compare("v"+p.tool(ctx, r, nil, "--version"), "v11") < 0 {
		args, prefix = append(args, "--loglevel=http"), "--"
	}
	for _, registry := range r.parsed.OptionValues("--registry") {
		args = append(args, "--registry="+registry)
	}
	for _, option := range append(r.optionsWithout(packageOption), "--fetch-retries=0") {
		if setting := pnpmSetting.FindStringSubmatch(option); setting != nil {
			args = append(args, prefix+setting[1])
		}
	}
	var said bytes.Buffer
	view := p.tool(ctx, r, io.MultiWriter(r.stderr, &said), args...)
	if strings.Contains(said.String(), fromCache) {
		return Release{}, errNoAnswer
	}
	if release := viewedRelease(view); release.Version != "" {
		return release, nil
	}
	_, _ = io.WriteString(r.stderr, gjson.Get(view, "error.message").Str)
	return Release{}, errUnresolved
}

func (p pnpm) advance(ctx context.Context, r *request, s step) (res resolution, err error) {
	want := installation{Version: s.nodeVersions(), MinAgeMinutes: minutes(s.addedAge())}
	if want.Version != "" && want.Version != s.newest.Version {
		res, err = p.resolve(ctx, r, want, online)
		want.Version = res.Version
	}
	if err != nil || want.Version == "" || want.Version == s.from {
		return resolution{}, err
	}
	return p.resolve(ctx, r, want, online)
}

func (pnpm) resolve(ctx context.Context, r *request, want installation, how reach) (resolution, error) {
	options, settings := r.options, []string(nil)
	if r.handling > askEachStart {
		settings = append(settings, keepForEver)
	}
	if how == offline {
		settings = append(settings, "offline=true")
	}
	if want.MinAgeMinutes > 0 {
		options, settings = r.optionsWithout(pnpmAgeOption), append(settings, "minimum_release_age="+strconv.Itoa(want.MinAgeMinutes))
	}
	args := slices.Concat(r.subcommand, options)
	if r.parsed.Bin == "" {
		args = append(args, "--package="+r.spec)
	}
	if want.Version != "" {
		args = r.respecified(args, r.parsed.Name+"@"+want.Version)
	}
	var env []string
	for _, setting := range settings {
		env = append(env, "npm_config_"+setting, "pnpm_config_"+setting) // The second is for pnpm 11 and later.
	}
	p, ok := r.ask(ctx, append(args, reporter...), env...)
	if !ok {
		return resolution{}, errUnresolved
	}
	modules := filepath.Dir(p.programs())
	name := r.parsed.Name
	if !registrySpec.MatchString(r.spec) {
		project, _ := os.ReadFile(filepath.Join(modules, "..", "package.json"))
		name = gjson.GetBytes(project, "dependencies.@keys.0").Str
	}
	installed := readNodePackage(realPath(filepath.Join(modules, name)))
	bin := cmp.Or(r.parsed.Bin, installed.defaultBin())
	program := filepath.Join(p.programs(), bin)
	if bin == "" || !r.finds(program) {
		return resolution{}, errUnresolved
	}
	res := r.resolutionOf(p, program)
	res.Script, res.Version, res.InCache = installed.bins[bin], installed.version, true
	res.Exact = want.Version != ""
	if !isShim(r.Program) {
		res.Files = []string{program, filepath.Join(installed.folder, "package.json")}
	}
	return res, nil
}
