package launcher

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"
)

// pnpm is asked to run the reporter beside the package. It gives each version a folder of its own.
type pnpm struct{}

var pnpmDoubt = regexp.MustCompile(`^(-w|--(bun|workspace|shell|script-shell))(=|$)`)

var pnpmSettings = map[reach][]string{
	offline: {"offline=true"},
	newest:  {"fetch_retries=0"},
	// pnpm 12 asks no registry for a day. This costs a new folder each time, so it is not done hourly.
	newestNow: {"fetch_retries=0", "dlx_cache_max_age=0"},
}

func (pnpm) assess(r *request) handling {
	if r.hasOption(pnpmDoubt) {
		return runAsWritten
	}
	return r.assessNodePackage()
}

func (pnpm) resolve(ctx context.Context, r *request, how reach) (resolution, error) {
	args := slices.Concat(r.subcommand, r.options)
	if r.parsed.Bin == "" {
		args = append(args, "--package="+r.spec)
	}
	var settings []string
	for _, setting := range pnpmSettings[how] {
		settings = append(settings, "npm_config_"+setting, "pnpm_config_"+setting) // The second is for pnpm 11 and later.
	}
	p, ok := r.ask(ctx, append(args, reporter...), settings...)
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
	if bin == "" || !exists(program) {
		return resolution{}, errUnresolved
	}
	res := r.resolutionOf(p, program)
	res.Script, res.Version, res.InCache = installed.bins[bin], installed.version, true
	if !isShim(r.Program) {
		res.Files = []string{program, filepath.Join(installed.folder, "package.json")}
	}
	return res, nil
}
