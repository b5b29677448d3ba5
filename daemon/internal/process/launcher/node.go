package launcher

import (
	"cmp"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/mod/semver"

	"github.com/mcpmux/mcpmux/internal/known"
)

var (
	registrySpec = regexp.MustCompile(`^(@[\w.-]+/)?\w[\w.-]*(@[^:/@]*)?$`)
	archive      = regexp.MustCompile(`\.(tgz|tar|tar\.gz)$`)
	exactSemver  = regexp.MustCompile(`^[=v]?\d+\.\d+\.\d+([-+][\w.+-]+)?$`)
	// ownTiming matches the options with which users say when the registry is asked, or forbid an installation.
	ownTiming = regexp.MustCompile(`^--(no|no-install|yes=.*|offline|prefer-offline|prefer-online|prefix(=.*)?)$`)
)

// nodeVersions is the version or the range from which a step takes the highest. It is "" if the release has no date to go by.
func (s step) nodeVersions() string {
	switch {
	case s.newest.Published.IsZero() && s.minAge > 0:
		return ""
	case s.newestIsRipe():
		return s.newest.Version
	}
	return ">=" + s.from + " <=" + s.newest.Version
}

// viewedRelease reads the output of npm's or pnpm's view, which is a list if several versions match.
func viewedRelease(view string) (release Release) {
	for _, manifest := range gjson.Parse(view).Array() {
		if version := manifest.Get("version").Str; semver.Compare("v"+version, "v"+release.Version) > 0 {
			release = Release{version, manifest.Get("time." + gjson.Escape(version)).Time()}
		}
	}
	return release
}

// assessNodePackage is the part of assess that npm and pnpm have in common.
func (r *request) assessNodePackage() handling {
	switch {
	case !registrySpec.MatchString(r.spec), archive.MatchString(r.spec), len(r.packageOptions()) > 1, r.hasOption(ownTiming):
		return askEachStart
	case exactSemver.MatchString(r.parsed.Version):
		return exactVersion
	}
	return followRegistry
}

// A nodePackage is an installed package.
type nodePackage struct {
	folder, name, version string
	// bins gives the script of each program.
	bins map[string]string
}

func readNodePackage(folder string) nodePackage {
	content, _ := os.ReadFile(filepath.Join(folder, "package.json"))
	manifest := gjson.ParseBytes(content)
	p := nodePackage{folder, manifest.Get("name").Str, manifest.Get("version").Str, map[string]string{}}
	manifest.Get("bin").ForEach(func(name, script gjson.Result) bool {
		p.bins[path.Base(cmp.Or(name.Str, p.name))] = filepath.Join(folder, script.Str)
		return true
	})
	return p
}

// nodePackageOf finds the package that holds a file. It has no name if there is none.
func nodePackageOf(file string) nodePackage {
	for _, folder := range upwards(filepath.Dir(file)) {
		if p := readNodePackage(folder); p.name != "" {
			return p
		}
	}
	return nodePackage{}
}

// defaultBin is the program that runs when only the package is named, or "" if that is not clear.
func (p nodePackage) defaultBin() string {
	if len(p.bins) == 1 {
		return slices.Collect(maps.Keys(p.bins))[0]
	}
	if name := path.Base(p.name); p.bins[name] != "" {
		return name
	}
	return ""
}

// upwards returns a folder and all above it.
func upwards(folder string) []string {
	folders := []string{folder}
	for ; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		folders = append(folders, filepath.Dir(folder))
	}
	return folders
}

// inProject returns the paths that names have in the working folder and in each folder above it.
func (r *request) inProject(names ...string) (paths []string) {
	for _, folder := range upwards(r.Dir) {
		for _, name := range names {
			paths = append(paths, filepath.Join(folder, name))
		}
	}
	return paths
}

// localCopies are the places where a project may have the package, which npx prefers.
func (r *request) localCopies() []string {
	if r.parsed.Launcher != known.Npx {
		return nil
	}
	return r.inProject("node_modules/"+r.parsed.Name+"/package.json", "node_modules/.bin/"+cmp.Or(r.parsed.Bin, r.spec))
}

// harmlessSetting matches the lines of an .npmrc that have no say in which release is installed, or from where.
var harmlessSetting = regexp.MustCompile(`^($|[#;]|//\S+:_|(save|engine-strict|fund|audit|package-lock|lockfile|loglevel|progress|update-notifier|` +
	`(legacy|strict|auto-install|dedupe)-peer|(shamefully-|public-)?hoist|node-linker|(link|prefer)-workspace-packages|enable-pre-post-scripts)[\w\[\]-]*\s*=)`)

// projectSays returns what gives the package's name a meaning of its own in a project. Where that is new, the package
// counts as not installed and its newest release does not wait. So an .npmrc counts by its settings, and not by its place.
func (r *request) projectSays() []string {
	if r.parsed.Kind != known.NPM {
		return nil
	}
	says := slices.DeleteFunc(r.localCopies(), func(file string) bool { return !exists(file) })
	for _, npmrc := range r.inProject(".npmrc") {
		content, _ := os.ReadFile(npmrc)
		for line := range strings.Lines(string(content)) {
			if line = strings.TrimSpace(line); npmrc != filepath.Join(r.Getenv("HOME"), ".npmrc") && !harmlessSetting.MatchString(line) {
				says = append(says, line)
			}
		}
	}
	for _, folder := range upwards(r.Dir) {
		if readNodePackage(folder).bins[r.spec] != "" {
			says = append(says, folder)
		}
	}
	return says
}

var nodeVariable = regexp.MustCompile(`(?i)^((p?npm|node|corepack)_[^=]*|XDG_\w+_HOME|NODE|INIT_CWD|COLOR|NO_COLOR|EDITOR|VISUAL|PREFIX|CI)=`)

// circumstances is a hash of all beside the package that decides what npm or pnpm would run, and how.
func (r *request) circumstances() string {
	node := r.Command
	node.Program = "node"
	nodePath, _ := node.Locate()
	programs := []string{realPath(r.Program), realPath(nodePath)}
	files := slices.Concat(programs, r.localCopies(), r.inProject("package.json", ".npmrc", "pnpm-workspace.yaml"), r.userNpmrcs())
	return digest([]string{realPath(r.Dir), stamp(files)}, matching(r.Env, nodeVariable))
}

func (r *request) userNpmrcs() []string {
	return []string{filepath.Join(r.Getenv("HOME"), ".npmrc"), r.Getenv("npm_config_userconfig"), r.Getenv("NPM_CONFIG_USERCONFIG")}
}

// wantsCompileCache reports that the server runs on Node, and that the user has no say in its compile cache.
func (r *request) wantsCompileCache() bool {
	return r.parsed.Kind == known.NPM && !slices.ContainsFunc(r.Env, func(entry string) bool {
		// Coverage is imprecise with cached code.
		return slices.Contains([]string{"NODE_COMPILE_CACHE", "NODE_DISABLE_COMPILE_CACHE", "NODE_V8_COVERAGE"}, variableName(entry))
	})
}
