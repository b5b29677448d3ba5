package browser

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/mcpmux/mcpmux/daemon/internal/plan"
	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/known"
)

// A key is equal for two launches that would open the same profile.
type key struct {
	// named is the folder that the user chose. If it is empty, the other fields say which default is meant.
	named                        string
	server, home, browser, scope string
}

// profileKey returns false for a launch that opens no profile of the user's, or whose config file cannot be understood.
func profileKey(launch *plan.Launch, args []string, server *known.Server) (key, bool) {
	profile := server.Profile
	o := options{args: args, env: config.Variables(launch.Env)}
	if file := o.configFile(profile); file != "" {
		// A file that is missing is either a default that the user has no need of, or the server's to complain about.
		content, _ := config.ReadFile(plan.Within(launch.Dir, file))
		if o.file = bytes.TrimPrefix(content, []byte("\uFEFF")); len(o.file) > 0 && !gjson.ValidBytes(o.file) {
			return key{}, false
		}
	}
	if slices.ContainsFunc(profile.Without, o.isOn) {
		return key{}, false
	}
	if named := o.value(profile.Dir); named != "" {
		return key{named: plan.Within(launch.Dir, named)}, true
	}
	k := key{server: server.Name, home: plan.Home(o.env), browser: o.value(profile.Browser)}
	if profile.PerFolder {
		// The server goes by the client's first root, which is not known yet, and may be any folder of the project.
		k.scope = cmp.Or(launch.Root, launch.Dir)
	}
	return k, true
}

// options are the three places where a server's option may be set, the strongest first.
type options struct {
	args []string
	env  map[string]string
	file []byte
}

func (o options) configFile(profile *known.Profile) string {
	if file := o.value(profile.Config); file != "" || profile.DefaultConfig == "" {
		return file
	}
	return filepath.Join(cmp.Or(o.env["XDG_CONFIG_HOME"], filepath.Join(plan.Home(o.env), ".config")), profile.DefaultConfig)
}

func (o options) value(option known.Option) string {
	if value, start, _ := findFlag(o.args, option.Flags); start >= 0 {
		return value
	}
	return cmp.Or(o.env[option.Variable], gjson.GetBytes(o.file, option.Key).String())
}

func (o options) isOn(option known.Option) bool {
	return !slices.Contains([]string{"", "false", "0"}, o.value(option))
}

// findFlag returns the last value of a flag, "true" if it has none, and the arguments that spell it. start is -1 if it is absent.
func findFlag(args, spellings []string) (value string, start, end int) {
	for i, arg := range slices.Backward(args) {
		switch flag, value, joined := strings.Cut(arg, "="); {
		case !slices.Contains(spellings, flag):
		case joined:
			return value, i, i + 1
		case i+1 < len(args) && !strings.HasPrefix(args[i+1], "-"):
			return args[i+1], i, i + 2
		default:
			return "true", i, i + 1
		}
	}
	return "", -1, -1
}

func withoutFlag(args, spellings []string) []string {
	_, start, end := findFlag(args, spellings)
	if start < 0 {
		return args
	}
	return slices.Concat(withoutFlag(args[:start], spellings), args[end:])
}
