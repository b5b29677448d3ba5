package launcher

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"golang.org/x/mod/semver"

	"github.com/mcpmux/mcpmux/daemon/internal/process/command"
	"github.com/mcpmux/mcpmux/internal/statefile"
)

// npx is asked through npm's script shell, so that npm itself picks the package and its program.
type npx struct{}

// npxShell is called with -c COMMAND. Install scripts go to the real shell.
const npxShell = `#!/bin/sh
unset npm_config_script_shell
[ "$npm_lifecycle_event" = npx ] || exec sh "$@"
` + reportScript + "\n"

var (
	// Options with which npx runs more than once, or would not call our shell.
	npxDoubt = regexp.MustCompile(`^(-w|--(ws|workspaces?|shell|script-shell|userconfig|globalconfig))(=|$)`)
	// A script that is one program's name, and has no other shell syntax.
	oneProgram     = regexp.MustCompile(`^['"]?([\w@./+][\w@./+-]*)['"]?$`)
	npmrcShell     = regexp.MustCompile(`(?m)^[^#;\n]*script-shell`)
	shellVariable  = regexp.MustCompile(`(?i)^npm_config_script[_-]shell=`)
	yesOption      = regexp.MustCompile(`^(-y|--yes)$`)
	inNpxCache     = regexp.MustCompile(`^.*/_npx/\w+`)
	npmAgeOption   = regexp.MustCompile(`^--(before|min-release-age)$`)
	npmAgeVariable = regexp.MustCompile(`^npm_config_(before|min_release_age)=`)
)

func (npx) assess(r *request) handling {
	// Anything else by that name might ignore the script shell, and run the server while we only ask.
	if !r.hasNpm("v9") || r.picksShell() {
		return runAsWritten
	}
	return r.assessNodePackage()
}

// hasNpm reports that the program is npm's own npx, of that version or later.
func (r *request) hasNpm(version string) bool {
	script := realPath(r.Program)
	npm := readNodePackage(filepath.Join(script, "..", ".."))
	return filepath.Base(script) == "npx-cli.js" && npm.name == "npm" && semver.Compare("v"+npm.version, version) >= 0
}

// picksShell reports that the user has a say in which shell runs the command.
func (r *request) picksShell() bool {
	return r.hasOption(npxDoubt) || slices.ContainsFunc(r.Env, shellVariable.MatchString) ||
		slices.ContainsFunc(append(r.userNpmrcs(), r.inProject(".npmrc")...), npmrcPicksShell)
}

func npmrcPicksShell(npmrc string) bool {
	content, _ := os.ReadFile(npmrc)
	return npmrcShell.Match(content)
}

func (n npx) resolve(ctx context.Context, r *request, want installation, how reach) (resolution, error) {
	if how == offline {
		return n.ask(ctx, r, want.Version, 0, offline)
	}
	// The dependencies are those of the day on which it was first installed.
	var minAge time.Duration
	if !want.Installed.IsZero() {
		own, _ := n.ownMinAge(ctx, r)
		minAge = step{minAge: time.Since(want.Installed) + want.minAge(), ownMinAge: own}.addedAge()
	}
	if want.Version == "" && r.data.inPackage() {
		p := readNodePackage(filepath.Join(n.folderOf(ctx, r.unconfined(), ""), "node_modules", r.parsed.Name))
		if err := r.data.moveOut(p.bins[cmp.Or(r.parsed.Bin, p.defaultBin())]); err != nil {
			return resolution{}, err
		}
	}
	return n.install(ctx, r, want.Version, minAge)
}

// advance names an exact version, which gets a folder of its own. npx would upgrade a tag or range in place, under running servers.
func (n npx) advance(ctx context.Context, r *request, s step) (res resolution, err error) {
	version := s.nodeVersions()
	if version != "" && version != s.newest.Version {
		version, err = n.pick(ctx, r, version, s.addedAge())
	}
	if err != nil || version == "" || version == s.from {
		return res, err
	}
	return n.install(ctx, r, version, s.addedAge())
}

// install leaves no folder half unpacked, since npx would fail on it from then on, with us and without.
func (n npx) install(ctx context.Context, r *request, version string, minAge time.Duration) (resolution, error) {
	res, err := n.ask(ctx, r, version, minAge, online)
	if err != nil && n.removeUnfinished(ctx, r, version) && ctx.Err() == nil {
		// The folder may have been the cause, left by a daemon that was killed.
		if res, err = n.ask(ctx, r, version, minAge, online); err != nil {
			n.removeUnfinished(ctx, r, version)
		}
	}
	return res, err
}

// ask puts version, if there is one, in the place of the tag or range that is written.
func (npx) ask(ctx context.Context, r *request, version string, minAge time.Duration, how reach) (resolution, error) {
	shell, remove, err := placeNpxShell(r.stateDir)
	if err != nil {
		return resolution{}, errUnresolved
	}
	defer remove()
	args, settings := slices.Concat(r.aged(minAge).options, []string{"--", cmp.Or(r.parsed.Bin, r.spec)}), []string{"npm_config_script_shell=" + shell}
	if version != "" {
		args = r.respecified(args, r.parsed.Name+"@"+version)
	}
	if how == offline {
		args, settings = slices.DeleteFunc(args, yesOption.MatchString), append(settings, "npm_config_offline=true", "npm_config_yes=false")
	} else {
		// npm caches two lists of a package's versions. It would find a new one in the first, and then miss it in the second.
		settings = append(settings, "npm_config_prefer_online=true")
	}
	p, ok := r.ask(ctx, args, settings...)
	bin := oneProgram.FindStringSubmatch(p.getenv("npm_lifecycle_script"))
	if !ok || bin == nil || npmrcPicksShell(p.getenv("npm_config_globalconfig")) {
		return resolution{}, errUnresolved
	}
	program, err := command.Command{Program: bin[1], Env: p.env, Dir: p.dir}.Locate()
	global := filepath.Join(p.getenv("npm_config_global_prefix"), "bin", bin[1])
	if err != nil || version != "" && how == offline && exists(global) { // The command as written may prefer that one.
		return resolution{}, errUnresolved
	}
	// npm runs it through the shell, which sets PWD and takes a script without a #! line.
	res := r.resolutionOf(p, "/bin/sh", "-c", `exec "$0" "$@"`, program)
	if r.hasOption(yesOption) {
		res.Env = append(res.Env, "npm_config_yes=true")
	}
	if minAge > 0 {
		res.Env = slices.DeleteFunc(res.Env, npmAgeVariable.MatchString)
	}
	res.Script, res.Exact = realPath(program), version != ""
	installed, folder := nodePackageOf(res.Script), inNpxCache.FindString(res.Script)
	if res.Version, res.InCache = installed.version, folder != ""; res.InCache && !exists(filepath.Join(folder, lastWritten)) {
		return resolution{}, errUnresolved
	}
	res.Files = []string{program, filepath.Join(installed.folder, "package.json"), global, p.getenv("npm_config_globalconfig")}
	return res, nil
}

// placeNpxShell prefers the state folder, since temp folders often forbid running files.
func placeNpxShell(dir string) (path string, remove func(), err error) {
	remove = func() {}
	if dir == "" {
		if dir, err = os.MkdirTemp("", "mcpmux-"); err != nil {
			return "", nil, err
		}
		remove = func() { _ = os.RemoveAll(dir) }
	}
	path = filepath.Join(dir, "npx-shell")
	if present, _ := os.ReadFile(path); string(present) == npxShell {
		return path, remove, nil
	}
	if err := statefile.Replace(path, []byte(npxShell), 0o700); err != nil {
		remove()
		return "", nil, err
	}
	return path, remove, nil
}
