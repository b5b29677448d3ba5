package trust

import (
	"cmp"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/known"
)

var (
	// runners look in the working folder for code, or for a file that names some, unless they are given a script.
	runners = strings.Fields(`sh bash zsh dash fish cmd powershell pwsh env npm pnpm yarn deno tsx ts-node nodemon uv poetry pipenv pdm hatch
		pixi conda uvicorn fastmcp mcp ruby bundle rake php composer perl java mvn gradle go cargo dotnet swift dart mix make just task
		mise nix direnv dotenv dotenvx docker docker-compose podman`)
	// packageFiles let a folder supply a package of its own, or another registry.
	packageFiles = strings.Fields("package.json .npmrc .yarnrc.yml bunfig.toml")
	workspace    = regexp.MustCompile(`\$\{(?:env:)?(?:workspaceFolder|PWD|CLAUDE_PROJECT_DIR)\b`)
)

// Nested is a repository below a project file, such as a clone or a submodule.
// The file's approvals cover the code of the file's own folder, and none of this one's.
type Nested struct {
	// Dir is the folder of the project file, and Root that of the repository.
	Dir, Root string
	IsFile    func(path string) bool
}

// SuppliesCode reports whether an entry, as written, could take code from the repository by running in it.
func (n Nested) SuppliesCode(entry *config.Entry) bool {
	c := known.Parse(entry.Command, entry.Args)
	for name, value := range entry.Env {
		if config.LoadsCode(name) || config.CanonicalVariable(name) == "PATH" && slices.ContainsFunc(filepath.SplitList(value), isRelative) {
			return true
		}
	}
	if strings.ContainsAny(c.Path, `/\`) && isRelative(c.Path) || slices.ContainsFunc(entry.Args, func(arg string) bool {
		return known.IsScript(arg) && isRelative(arg) && (n.IsFile(filepath.Join(n.Root, arg)) || n.IsFile(filepath.Join(n.Dir, arg)))
	}) {
		return true
	}
	switch c.Launcher {
	case "":
		return slices.Contains(runners, strings.ToLower(c.Name)) && (len(c.Args) == 0 || isRelative(c.Args[0]) || !known.IsScript(c.Args[0]))
	case known.Node, known.Python:
		return c.Path == "" || isRelative(c.Path) || len(c.OptionValues("-r", "--require", "--import", "--loader", "--experimental-loader", "--env-file")) > 0
	case known.Uvx, known.Pipx, known.Docker, known.Podman:
		return strings.HasPrefix(c.Name, ".") || len(c.OptionValues("--with-editable", "--with-requirements", "--env-file")) > 0
	case known.Npx, known.NpmExec, known.PnpmDlx, known.YarnDlx, known.Bunx:
		installed := []string{"node_modules/" + c.Name + "/package.json", "node_modules/.bin/" + cmp.Or(c.Bin, path.Base(c.Name))}
		return c.Name == "" || strings.HasPrefix(c.Name, ".") ||
			slices.ContainsFunc(append(installed, packageFiles...), func(file string) bool { return n.IsFile(filepath.Join(n.Root, file)) })
	}
	return true
}

// NamesCode reports whether an entry would reach the repository's code through ${workspaceFolder}, wherever it ran.
func (n Nested) NamesCode(entry *config.Entry) bool {
	c := known.Parse(entry.Command, entry.Args)
	places := []string{entry.Command, c.Path, c.Name}
	if c.Kind != known.Image {
		places = append(places, c.Options...)
	}
	for name, value := range entry.Env {
		if config.LoadsCode(name) || config.CanonicalVariable(name) == "PATH" {
			places = append(places, value)
		}
	}
	if n.SuppliesCode(entry) {
		places = append(places, entry.Cwd)
	}
	isRunner := c.Launcher == "" && slices.Contains(runners, strings.ToLower(c.Name))
	return slices.ContainsFunc(places, workspace.MatchString) ||
		slices.ContainsFunc(entry.Args, func(arg string) bool { return workspace.MatchString(arg) && (isRunner || known.IsScript(arg)) })
}

// isRelative takes a path that starts with a reference for an absolute one.
func isRelative(file string) bool {
	return !filepath.IsAbs(file) && strings.IndexAny(file, "/~$") != 0
}
