package sandbox

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/mcpmux/mcpmux/daemon/internal/command"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/known"
)

var (
	refusal     = regexp.MustCompile(`(?i).*(\bEACCES\b|\bEPERM\b|permission denied|operation not permitted).*`)
	unreachable = regexp.MustCompile(`(?i)EAI_AGAIN|ENOTFOUND|fetch failed|name resolution|dns error|\b(connect|listen|socket|dial)\b`)
	pathInError = regexp.MustCompile("'(/[^']+)'|`(/[^`]+)`|(?:^|[\\s\"(=])(/[^\\s\"':,;)]+)")
	changing    = regexp.MustCompile(`\b(mkdir|mkdtemp|rmdir|unlink|rename|symlink|write)\b`)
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

// grantFor returns the least that would allow a path, or nothing if no grant would help or that one would end the confinement.
func grantFor(s *command.Sandbox, path string, changes bool) (key, granted string) {
	for _, granted = range append([]string{path}, above(path)...) {
		if exists(granted) && (!changes || granted != path) {
			break
		}
	}
	f, grants, target := newFinder(s), GrantsOf(s), config.RealPath(granted)
	switch {
	case holds("/proc", path):
		return "read", "/proc"
	case holds(target, f.home), anyHolds(grants.Write, target) && !isSocket(target),
		slices.ContainsFunc(f.own, func(own string) bool { return holds(own, target) || holds(target, own) }):
		return "", ""
	case granted != path || isSocket(target) || grants.readable(target):
		return "write", target
	}
	return "read", target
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
