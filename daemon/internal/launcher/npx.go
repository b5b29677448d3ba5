package launcher

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha512"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmux/mcpmux/daemon/internal/command"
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
	oneProgram    = regexp.MustCompile(`^['"]?([\w@./+][\w@./+-]*)['"]?$`)
	npmrcShell    = regexp.MustCompile(`(?m)^[^#;\n]*script-shell`)
	shellVariable = regexp.MustCompile(`(?i)^npm_config_script[_-]shell=`)
	yesOption     = regexp.MustCompile(`^(-y|--yes)$`)
)

func (npx) assess(r *request) handling {
	if !isModernNpx(r.Program) || r.picksShell() {
		return runAsWritten
	}
	return r.assessNodePackage()
}

// isModernNpx knows the npx of npm 9 and later. Anything else by that name
// might ignore the script shell, and run the server while we only ask.
func isModernNpx(path string) bool {
	script := realPath(path)
	if filepath.Base(script) != "npx-cli.js" {
		return false
	}
	npm := readNodePackage(filepath.Join(script, "..", ".."))
	major, _, _ := strings.Cut(npm.version, ".")
	number, _ := strconv.Atoi(major)
	return npm.name == "npm" && number >= 9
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

func (n npx) resolve(ctx context.Context, r *request, how reach) (resolution, error) {
	switch how {
	case newest, newestNow:
		// npx upgrades a tag or range in place, under running servers. An exact version gets a folder of its own.
		version, err := n.newestVersion(ctx, r)
		if err != nil || version == r.record.Version {
			return resolution{Version: version}, err
		}
		return n.ask(ctx, r, version, online)
	case online:
		if r.data.inPackage() {
			if err := r.data.moveOut(n.scriptInCache(ctx, r)); err != nil {
				return resolution{}, err
			}
		}
	case offline:
		if r.record.Exact {
			if res, err := n.ask(ctx, r, r.record.Version, offline); err == nil {
				return res, nil
			}
		}
	}
	return n.ask(ctx, r, "", how)
}

// ask puts version, if there is one, in the place of the tag or range that is written.
func (npx) ask(ctx context.Context, r *request, version string, how reach) (resolution, error) {
	shell, remove, err := placeNpxShell(r.stateDir)
	if err != nil {
		return resolution{}, errUnresolved
	}
	defer remove()
	args, settings := append(slices.Clone(r.options), "--", cmp.Or(r.parsed.Bin, r.spec)), []string{"npm_config_script_shell=" + shell}
	if version != "" {
		at := len(args) - 1
		if r.parsed.Bin != "" {
			at = slices.IndexFunc(args, func(arg string) bool { return arg == r.spec || strings.HasSuffix(arg, "="+r.spec) })
		}
		args[at] = strings.TrimSuffix(args[at], r.spec) + r.parsed.Name + "@" + version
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
	res.Script, res.Exact = realPath(program), version != ""
	installed := nodePackageOf(res.Script)
	res.Version, res.InCache = installed.version, strings.Contains(res.Script, "/_npx/")
	res.Files = []string{program, filepath.Join(installed.folder, "package.json"), global, p.getenv("npm_config_globalconfig")}
	return res, nil
}

// npm runs the npm that belongs to the request's npx, with the same source of packages.
func (npx) npm(ctx context.Context, r *request, stderr io.Writer, args ...string) string {
	c := r.Command
	c.Program, c.Args = filepath.Join(realPath(r.Program), "..", "npm-cli.js"), args
	for _, option := range []string{"--registry", "--cache"} {
		for _, value := range r.parsed.OptionValues(option) {
			c.Args = append(c.Args, option+"="+value)
		}
	}
	return r.run(ctx, c, stderr)
}

// newestVersion uses npm pack, which picks a version as npx does. npm view would ignore a minimum age of releases.
func (n npx) newestVersion(ctx context.Context, r *request) (string, error) {
	var requests bytes.Buffer
	packed := n.npm(ctx, r, &requests, "pack", "--dry-run", "--json", "--prefer-online", "--fetch-retries=0", "--loglevel=http",
		"--ignore-scripts", "--workspaces=false", r.parsed.Name+"@"+cmp.Or(r.parsed.Version, "*"))
	// npm answers from its cache when the registry does not.
	if strings.Contains(requests.String(), "(cache stale)") {
		return "", errors.New("the registry did not answer")
	}
	version := gjson.Get(packed, "@values.0.version").Str
	if !exactSemver.MatchString(version) {
		_, _ = io.WriteString(r.stderr, gjson.Get(packed, "error.summary").Str)
		return "", errUnresolved
	}
	return version, nil
}

// scriptInCache is the script that the command as written has installed before, or "".
func (n npx) scriptInCache(ctx context.Context, r *request) string {
	cache := strings.TrimSpace(n.npm(ctx, r, nil, "config", "get", "cache"))
	sum := sha512.Sum512([]byte(r.spec))
	p := readNodePackage(filepath.Join(cache, "_npx", fmt.Sprintf("%x", sum[:8]), "node_modules", r.parsed.Name))
	return p.bins[cmp.Or(r.parsed.Bin, p.defaultBin())]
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
