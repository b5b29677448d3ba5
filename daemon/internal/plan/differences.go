package plan

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/internal/config"
)

// Differences says why two instances of one name are apart, and how they could
// share. It gives names and never values. It returns "" if they are one.
func Differences(a, b *Launch) string {
	if a.Identity == b.Identity {
		return ""
	}
	switch {
	case a.Mode != b.Mode:
		return `they differ in mode; give both entries the same "mode"`
	case a.Mode == config.PerSession:
		return `mode is per-session; set "mode" to "per-project" or "shared" to share`
	}

	var what, remedies []string
	note := func(differs bool, name, remedy string) {
		if !differs {
			return
		}
		what = append(what, name)
		if !slices.Contains(remedies, remedy) {
			remedies = append(remedies, remedy)
		}
	}
	const alike = "make the entries, and the variables that they use, the same"
	note(a.Wrapped != b.Wrapped, "that only one is wrapped", "keep the server either in the client's config or in mcpmux's")
	note(a.FollowsRoots != b.FollowsRoots && a.Wrapped == b.Wrapped, "roots", `give both entries the same "mode"`)
	note(a.Command != b.Command, "command", alike)
	note(!slices.Equal(a.Args, b.Args), "args", alike)
	note(a.KeepNpx != b.KeepNpx, "keepNpx", alike)
	note(a.umask() != b.umask(), "umask", "start their clients with the same umask")
	note(a.URL != b.URL, "url", alike)
	note(a.SSE != b.SSE, "type", alike)
	note(!reflect.DeepEqual(a.OAuth, b.OAuth), "oauth", alike)
	headers := differing(a.Headers, b.Headers)
	note(len(headers) > 0, "headers ("+some(headers)+")", alike)

	onePlace := `keep it as a "shared" server of the user config, if it does not depend on its folder`
	if a.Wrapped {
		onePlace = `give it full paths and the mode "shared", if it does not depend on its folder`
	}
	note(a.Dir != b.Dir, "cwd", onePlace)
	note(a.Root != b.Root, "project", onePlace)

	variables := differing(config.Variables(a.comparedEnv()), config.Variables(b.comparedEnv()))
	inherited := slices.DeleteFunc(slices.Clone(variables), func(name string) bool {
		return slices.Contains(a.declared, name) || slices.Contains(b.declared, name)
	})
	remedy := alike
	if len(inherited) > 0 {
		remedy = fmt.Sprintf(`add %s to "ignoreEnv" in %s, if the server does not need to tell them apart`, some(inherited), cmp.Or(a.File, "the user config"))
	}
	if slices.Contains(inherited, "PATH") {
		remedy += " (it then gets your login shell's PATH)"
	}
	note(len(variables) > 0, "environment ("+some(variables)+")", remedy)
	if len(what) == 0 {
		return "their folder was deleted and made anew between their starts; the older one ends with its sessions"
	}
	return fmt.Sprintf("they differ in %s; to share, %s", strings.Join(what, ", "), strings.Join(remedies, ", and "))
}

// differing returns the sorted names that one map lacks, or whose values differ.
func differing(a, b map[string]string) []string {
	names := maps.Clone(a)
	if names == nil {
		return slices.Sorted(maps.Keys(b))
	}
	for name, value := range b {
		if other, both := a[name]; both && other == value {
			delete(names, name)
		} else {
			names[name] = value
		}
	}
	return slices.Sorted(maps.Keys(names))
}

func some(names []string) string {
	const most = 8
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
