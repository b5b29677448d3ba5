package known

import (
	"slices"
	"strings"
)

// Launcher is a program that finds or interprets a server. Each has one name here, however it is spelt.
type Launcher string

// The launchers.
const (
	Npx      Launcher = "npx"
	NpmExec  Launcher = "npm exec"
	PnpmDlx  Launcher = "pnpm dlx"
	PnpmExec Launcher = "pnpm exec"
	YarnDlx  Launcher = "yarn dlx"
	Bunx     Launcher = "bunx"
	Uvx      Launcher = "uvx"
	UvRun    Launcher = "uv run"
	Pipx     Launcher = "pipx run"
	Docker   Launcher = "docker run"
	Podman   Launcher = "podman run"
	Node     Launcher = "node"
	Bun      Launcher = "bun"
	Python   Launcher = "python"
)

// A grammar says how a launcher reads its options. Each list of options is separated by spaces.
type grammar struct {
	// kind is that of the first word after the options.
	kind Kind
	// switches take no value, and valued take one.
	switches, valued string
	// othersValued says that an option in neither list takes a value.
	othersValued bool
	// from names the package, which makes the first word its program.
	from string
	// module names a Python module, and inline gives code. Both end the options.
	module, inline string
}

const uvValued = `--with -w --with-editable --with-requirements --python -p --index --default-index --index-url -i --extra-index-url
	--find-links -f --index-strategy --keyring-provider --constraints -c --overrides --env-file --directory --project --cache-dir
	--config-file --prerelease --resolution --exclude-newer --refresh-package --reinstall-package --upgrade-package -P --link-mode
	--python-preference --color --allow-insecure-host --extra --group --package`

const uvSwitches = `-q --quiet -v --verbose -n --no-cache --isolated --offline --refresh --reinstall -U --upgrade --native-tls
	--no-progress --no-config --no-env-file --frozen --locked --no-sync --no-project --no-dev --active --script`

var (
	npmGrammar = grammar{
		kind: NPM, from: "-p --package", inline: "-c --call",
		switches: `-y --yes --no --no-install -q --quiet -s --silent --offline --prefer-offline --prefer-online --ignore-scripts --bun`,
		valued:   `--registry --cache --prefix --loglevel --userconfig --globalconfig --node-options --script-shell --shell -w --workspace`,
	}
	uvxGrammar       = grammar{kind: PyPI, from: "--from", switches: uvSwitches, valued: uvValued}
	containerGrammar = grammar{
		kind: Image, othersValued: true,
		switches: `-i -t -d -q -P --interactive --tty --detach --quiet --rm --init --privileged --read-only --publish-all --sig-proxy
			--no-healthcheck --oom-kill-disable --disable-content-trust --use-api-socket --replace --rmi --env-host --no-hosts --tls-verify`,
	}
	nodeGrammar = grammar{
		kind: Script, inline: "-e --eval -p --print",
		switches: `--no-warnings --no-deprecation --enable-source-maps --experimental-strip-types --bun`,
		valued:   `-r --require --import --loader --experimental-loader --env-file -C --conditions --cwd`,
	}
)

type launcher struct {
	name      Launcher
	spellings []string
	grammar
}

// The first spelling that fits is taken.
var launchers = []launcher{
	{Npx, []string{"npx"}, npmGrammar},
	{NpmExec, []string{"npm exec", "npm x"}, npmGrammar},
	{PnpmDlx, []string{"pnpm dlx", "pnpm --silent dlx", "pnpm -s dlx", "pnpx"}, npmGrammar},
	{PnpmExec, []string{"pnpm exec"}, grammar{kind: Program}},
	{YarnDlx, []string{"yarn dlx"}, npmGrammar},
	{Bunx, []string{"bunx", "bun x"}, npmGrammar},
	{Uvx, []string{"uvx", "uv tool run"}, uvxGrammar},
	{UvRun, []string{"uv run"}, grammar{kind: Program, module: "-m --module", switches: uvSwitches, valued: uvValued}},
	{Pipx, []string{"pipx run"}, grammar{kind: PyPI, from: "--spec", switches: "-q --quiet --no-cache", valued: "--python --index-url -i --pip-args"}},
	{Docker, []string{"docker run", "docker container run"}, containerGrammar},
	{Podman, []string{"podman run", "podman container run"}, containerGrammar},
	{Node, []string{"node", "nodejs"}, nodeGrammar},
	{Bun, []string{"bun run", "bun"}, nodeGrammar},
	{Python, []string{"python"}, grammar{kind: Script, module: "-m", inline: "-c", switches: "-u -B -E -I -O -P -s -S -3", valued: "-W -X"}},
}

func listed(list, option string) bool { return slices.Contains(strings.Fields(list), option) }

func (l launcher) parse(args []string) Command {
	c := Command{Launcher: l.name, Kind: l.kind}
	var from string
	at := 0
	for ; at < len(args) && strings.HasPrefix(args[at], "-") && args[at] != "--"; at++ {
		c.Options = args[:at:at]
		option, value, joined := strings.Cut(args[at], "=")
		takesValue, sure := l.takesValue(option)
		if takesValue && !joined && at+1 < len(args) {
			at++
			value = args[at]
		}
		c.Guessed = c.Guessed || !sure && !joined
		switch {
		case listed(l.inline, option):
			return c
		case listed(l.module, option):
			c.Kind, c.Name, c.Args = Module, value, args[at+1:]
			return c
		case listed(l.from, option) && from == "":
			from = value
		}
	}
	c.Options, args = args[:at:at], withoutDashes(args[at:])
	if len(args) == 0 {
		return c
	}
	c.Args = args[1:]
	if l.name == NpmExec {
		c.Args = withoutDashes(c.Args)
	}
	if from == "" {
		c.setName(l.kind, args[0])
	} else {
		c.setName(l.kind, from)
		c.Bin = args[0]
	}
	return c
}

func (g grammar) takesValue(option string) (takes, sure bool) {
	switch {
	case listed(g.switches, option):
		return false, true
	case slices.ContainsFunc([]string{g.valued, g.from, g.module, g.inline}, func(list string) bool { return listed(list, option) }):
		return true, true
	case len(option) > 2 && option[1] != '-':
		// Letters are joined, as in -it, or a value follows its letter, as in -eNAME.
		return false, g.othersValued
	}
	return g.othersValued, g.othersValued
}

func withoutDashes(args []string) []string {
	if len(args) > 0 && args[0] == "--" {
		return args[1:]
	}
	return args
}

// OptionValues returns the values that the launcher is given for an option, under any of its spellings.
func (c Command) OptionValues(spellings ...string) []string {
	var values []string
	for i, word := range c.Options {
		switch option, value, joined := strings.Cut(word, "="); {
		case !slices.Contains(spellings, option):
		case joined:
			values = append(values, value)
		case i+1 < len(c.Options):
			values = append(values, c.Options[i+1])
		}
	}
	return values
}
