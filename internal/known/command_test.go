package known

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func parseLine(line string) Command {
	e := entry(line)
	return Parse(e.Command, e.Args)
}

func TestParse(t *testing.T) {
	words := strings.Fields
	for line, want := range map[string]Command{
		"npx -y @a/b@1.2 x":              {Launcher: Npx, Options: words("-y"), Kind: NPM, Name: "@a/b", Version: "1.2", Args: words("x")},
		"npx --package=a@next b x":       {Launcher: Npx, Options: words("--package=a@next"), Kind: NPM, Name: "a", Version: "next", Bin: "b", Args: words("x")},
		"npm exec -y a -- -x":            {Launcher: NpmExec, Options: words("-y"), Kind: NPM, Name: "a", Args: words("-x")},
		"uvx --from A_b[c]==2 d x":       {Launcher: Uvx, Options: words("--from A_b[c]==2"), Kind: PyPI, Name: "a_b", Version: "2", Bin: "d", Args: words("x")},
		"uvx -q a>=2 x":                  {Launcher: Uvx, Options: words("-q"), Kind: PyPI, Name: "a", Version: ">=2", Args: words("x")},
		"docker run -i h:5000/a:1 x":     {Launcher: Docker, Options: words("-i"), Kind: Image, Name: "h:5000/a", Version: "1", Args: words("x")},
		"cmd /c npx|_|-y|_|a|_|x":        {Outer: "cmd", InScript: true, Launcher: Npx, Options: words("-y"), Kind: NPM, Name: "a", Args: words("x")},
		"bash -lc exec|_|A=1|_|/b/a|_|x": {Outer: "bash", InScript: true, Kind: Program, Name: "a", Path: "/b/a", Args: words("x")},
		"python -u /b/a.py x":            {Launcher: Python, Options: words("-u"), Kind: Script, Name: "a.py", Path: "/b/a.py", Args: words("x")},
	} {
		got := parseLine(line)
		got.outerWords = nil
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v\nwant %+v", line, got, want)
		}
	}
}

func TestSummaryAndDefaultNameHoldNoArgument(t *testing.T) {
	for line, want := range map[string][2]string{
		"npx -y @modelcontextprotocol/server-postgres postgres://me:SECRET@h": {"npx @modelcontextprotocol/server-postgres", "postgres"},
		"/usr/bin/db-mcp -p SECRET -u me:SECRET":                              {"db-mcp", "db"},
		`x --config {"key":"SECRET"}`:                                         {"x", "x"},
		"docker run -i -e K=SECRET ghcr.io/acme/wiki-mcp-server:1 SECRET":     {"docker run ghcr.io/acme/wiki-mcp-server", "wiki"},
		"npx --token SECRET @acme/mcp":                                        {"npx", "npx"},
		"npx @acme/mcp":                                                       {"npx @acme/mcp", "acme"},
		"uvx --from git+https://me:SECRET@h/a/notes.git@v1 notes":             {"uvx notes.git", "notes"},
		"npx https://h/a.tgz?token=SECRET":                                    {"npx a.tgz", "a-tgz"},
		"node /home/me/wiki/dist/index.js SECRET":                             {"node index.js", "wiki"},
		"node -e SECRET":                                                      {"node", "node"},
		"sh -c K=SECRET|_|a|_|&&|_|b":                                         {"sh", "server"},
		"env K=SECRET a":                                                      {"a", "a"},
		"K=a/SECRET|_|b":                                                      {"K", "k"},
		"a|_|b/SECRET":                                                        {"a", "a"},
		"/bin/a|_|--key|_|b/SECRET":                                           {"a", "a"},
		`C:\Program|_|Files\a.exe SECRET`:                                     {"a", "a"},
	} {
		c := parseLine(line)
		if got := [2]string{c.Summary(), c.DefaultName()}; got != want {
			t.Errorf("%s gives %q, want %q", line, got, want)
		}
	}
}

func TestAContainerReadsOnlyWhatIsHandedOn(t *testing.T) {
	got := parseLine("docker run -e A --env=B -e C=1 ghcr.io/github/github-mcp-server -e D").Variables()
	if want := []string{"DOCKER_*", "CONTAINER_*", "A", "B"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func FuzzAnyCommandLineHasAModeAndAName(f *testing.F) {
	for _, line := range []string{"", "npx", "npx\n-p", "npx\n", "python\n-m", "cmd\n/c", "sh\n-c\n", "uv\n--directory\na\nrun", "docker\nrun\n-", "uvx\n@", "env\nA=1"} {
		f.Add(line)
	}
	valid := regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,31}$`)
	f.Fuzz(func(t *testing.T, line string) {
		words := strings.Split(line, "\n")
		d := Decide(Entry{Command: words[0], Args: words[1:]})
		if name := d.Command.DefaultName(); d.Mode == "" || !valid.MatchString(name) {
			t.Errorf("%q has the mode %q and the name %q", words, d.Mode, name)
		}
	})
}
