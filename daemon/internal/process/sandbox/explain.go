package sandbox

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/mcpmux/mcpmux/daemon/internal/process/command"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/known"
)

var (
	refusal     = regexp.MustCompile(`(?i).*(\bEACCES\b|\bEPERM\b|permission denied|operation not permitted).*`)
	unreachable = regexp.MustCompile(`(?i)EAI_AGAIN|only-if-cached|ENOTFOUND|fetch failed|name resolution|dns error|\b(connect|listen|socket|dial)\b`)
	pathInError = regexp.MustCompile("'(/.+?)'\\B|`(/[^`]+)`|(?:^|[\\s\"(=])(/[^\\s\"':,;)]+)")
	changing    = regexp.MustCompile(`\b(mkdir|mkdtemp|rmdir|unlink|rename|symlink|write)\b`)
	// private matches what is hidden, a device or a service, or named as credentials are.
	private = regexp.MustCompile(`(?i)/\.|^/(dev|run|(private/)?var/run)\b|/id_|\.(pem|key|p12|pfx|jks|kdbx|env|gpg|tfstate)$|credential|secret|token|passw|keyring|wallet`)
)

// Explain says what to do about an error that the sandbox may have caused. It returns "" for any other.
func Explain(s *command.Sandbox, failure string) string {
	line := refusal.FindString(failure)
	const confined = "it is confined"
	if found := pathInError.FindStringSubmatch(line); found != nil {
		key, path := grantFor(s, filepath.Clean(strings.Join(found[1:], "")), changing.MatchString(line))
		if key == "" {
			return confined
		}
		item := []byte(config.Literal(path))
		if strings.ContainsAny(path, ",{ ") {
			item, _ = json.Marshal([]string{string(item)})
		}
		return confined + "; if it should " + key + " there, " + remedy(s, fmt.Sprintf("sandbox.%s+=%s", key, item))
	}
	if !s.Network && unreachable.MatchString(failure) {
		return confined + "; if it should use the network, " + remedy(s, "sandbox.network=true")
	}
	if line != "" {
		return confined
	}
	return ""
}

// grantFor returns the least that would allow a path. The server chooses that path and an agent may run
// the remedy, so it returns nothing for what may hold a credential or end the confinement.
func grantFor(s *command.Sandbox, path string, changes bool) (key, granted string) {
	for _, granted = range append([]string{path}, above(path)...) {
		if exists(granted) && (!changes || granted != path) {
			break
		}
	}
	f, grants, target := newFinder(s), GrantsOf(s), config.RealPath(granted)
	overlaps := func(folders []string) bool {
		return slices.ContainsFunc(folders, func(folder string) bool { return holds(folder, target) || holds(target, folder) })
	}
	isPrivate := func(path string) bool { return private.MatchString(strings.TrimPrefix(path, f.home)) }
	switch {
	case holds("/proc", path):
		return "read", "/proc"
	case holds(target, f.home), anyHolds(grants.Write, target), isSocket(target), isPrivate(path), isPrivate(target), overlaps(f.own), overlaps(f.settings()):
		return "", ""
	case granted == path && !grants.readable(target):
		return "read", target
	case overlaps(existing(slices.Concat(systemFolders, filepath.SplitList(s.Written.Getenv("PATH"))))):
		return "", ""
	}
	return "write", target
}

// settings returns where programs keep their settings and logins in the home folder. Those may be links.
func (f *finder) settings() (paths []string) {
	entries, _ := os.ReadDir(f.home)
	for _, entry := range entries {
		if name := entry.Name(); name[0] == '.' || name == "Library" || name == "snap" {
			paths = append(paths, filepath.Join(f.home, name))
		}
	}
	return existing(paths)
}

func remedy(s *command.Sandbox, change string) string {
	if s.Set == "" {
		return "give its entry " + config.ShellWord(change)
	}
	return "run " + s.Set + " " + config.ShellWord(change)
}

// Describe lists all that the server may reach, a line for each kind.
func Describe(s *command.Sandbox) []string {
	grants := GrantsOf(s)
	words := func(list []string) string {
		for i, item := range list {
			list[i] = config.ShellWord(item)
		}
		return strings.Join(list, " ")
	}
	network := "network: no"
	if s.Network {
		network = "network: yes"
	}
	own := "a temp folder"
	if row := known.Parse(s.Written.Program, s.Written.Args).Server(); row != nil && row.DataFile != nil {
		own += " and a data folder"
	}
	return []string{
		"reads: " + words(grants.Read), "writes: " + words(grants.Write) + ", with " + own + " of its own", network,
		"variables: " + words(slices.Sorted(maps.Keys(config.Variables(s.Written.Env)))),
	}
}
