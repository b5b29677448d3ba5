// Package launcher takes npx, pnpm dlx and uvx out of a server's command line:
// it asks them what they would run, remembers that, and keeps it up to date.
// Running anything is left to its caller.
package launcher

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/process/command"
	"github.com/mcpmux/mcpmux/internal/known"
)

// A launcher installs a package and runs its program. It is asked in such a way that the program never runs.
type launcher interface {
	// assess says how far the command is understood. It starts nothing.
	assess(*request) handling
	// resolve finds an installation, or what the command says if that is empty. It returns errUnresolved for no usable answer.
	resolve(context.Context, *request, installation, reach) (resolution, error)
	// newest says what the command means in the registry now. It runs none of that release's code.
	newest(context.Context, *request) (Release, error)
	// ownMinAge is the user's own setting for the age of releases. Unless that is known, ours might overrule a stricter one.
	ownMinAge(context.Context, *request) (age time.Duration, known bool)
	// advance installs the latest step toward newest that is old enough, and changes no file of another version.
	advance(context.Context, *request, step) (resolution, error)
}

var launchers = map[known.Launcher]launcher{known.Npx: npx{}, known.PnpmDlx: pnpm{}, known.Uvx: uvx{}}

var errUnresolved = errors.New("the launcher named no program")

type handling int

const (
	runAsWritten handling = iota
	// askEachStart is for a command whose meaning may change in ways that cannot be checked.
	askEachStart
	exactVersion
	followRegistry
)

// reach says how far a launcher may go for its answer.
type reach int

const (
	// offline finds what is installed.
	offline reach = iota
	// online installs what is missing.
	online
)

// Runner runs a command to its end, and returns its stdout.
type Runner func(ctx context.Context, c command.Command, stderr io.Writer) string

// A request is one command that names a launcher.
type request struct {
	command.Command
	launcher launcher
	parsed   known.Command
	// subcommand and options are the launcher's words before the package or program.
	subcommand, options []string
	// spec is the package as written, with its version.
	spec string
	// key names the record of the package.
	key string

	// The rest is set by a Resolver. Program is then a full path.
	handling handling
	run      Runner
	stderr   io.Writer
	stateDir string
	data     *dataFile
	// isCutOff says that the server is confined and has no network.
	isCutOff bool
	// record is as it was when resolving began.
	record record
}

// sourceVariable matches the variables that say where packages come from, and where they go.
var sourceVariable = regexp.MustCompile(`(?i)^(HOME|p?npm_config_(tag|[^=]*(registry|cache|userconfig)\w*)|UV_\w*(INDEX|FIND_LINKS|CACHE_DIR)\w*)=`)

// parse returns nil for a command that has no launcher, or whose words are not sure.
func parse(c command.Command) *request {
	parsed := known.Parse(c.Program, c.Args)
	r := &request{Command: c, launcher: launchers[parsed.Launcher], parsed: parsed, options: parsed.Options}
	if r.launcher == nil || parsed.Outer != "" || parsed.Guessed || parsed.Name == "" || runtime.GOOS == "windows" {
		return nil
	}
	front := c.Args[:len(c.Args)-len(parsed.Args)]
	r.subcommand, r.spec = front[:len(front)-1], front[len(front)-1]
	if n := len(r.subcommand); n > 0 && r.subcommand[n-1] == "--" {
		r.subcommand = r.subcommand[:n-1]
	}
	r.subcommand = r.subcommand[:len(r.subcommand)-len(r.options)]
	if parsed.Bin != "" {
		r.spec = r.packageOptions()[0]
	}
	r.Dir, _ = filepath.Abs(c.Dir)
	r.key = digest([]string{string(parsed.Launcher)}, front, matching(c.Env, sourceVariable), r.projectSays())
	return r
}

// packageOptions returns the packages that are named by an option, beside a program.
func (r *request) packageOptions() []string {
	if r.parsed.Kind == known.PyPI {
		return r.parsed.OptionValues("--from")
	}
	return r.parsed.OptionValues("-p", "--package")
}

// hasOption reports whether pattern matches one of the launcher's options.
func (r *request) hasOption(pattern *regexp.Regexp) bool {
	return slices.ContainsFunc(r.options, pattern.MatchString)
}

// optionsWithout leaves out the options that pattern names, with their values.
func (r *request) optionsWithout(pattern *regexp.Regexp) (kept []string) {
	for at := 0; at < len(r.options); at++ {
		if name, _, joined := strings.Cut(r.options[at], "="); !pattern.MatchString(name) {
			kept = append(kept, r.options[at])
		} else if !joined {
			at++
		}
	}
	return kept
}

// respecified puts another spec in the place of the one that an option, or else the last word, names.
func (r *request) respecified(words []string, spec string) []string {
	at := len(words) - 1
	if r.parsed.Bin != "" {
		at = slices.IndexFunc(words, func(word string) bool { return word == r.spec || strings.HasSuffix(word, "="+r.spec) })
	}
	return slices.Concat(words[:at], []string{strings.TrimSuffix(words[at], r.spec) + spec}, words[at+1:])
}

// matching returns the variables that pattern matches, sorted.
func matching(env []string, pattern *regexp.Regexp) []string {
	found := slices.DeleteFunc(slices.Clone(env), func(entry string) bool { return !pattern.MatchString(entry) })
	slices.SortStableFunc(found, func(a, b string) int { return strings.Compare(variableName(a), variableName(b)) })
	return found
}

func variableName(entry string) string {
	name, _, _ := strings.Cut(entry, "=")
	return name
}
