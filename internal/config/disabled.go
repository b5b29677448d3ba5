package config

import (
	"path/filepath"
	"slices"
)

// DisabledInKey is the key of File.DisabledIn.
const DisabledInKey = "disabledIn"

func readDisabledIn(f field, c *File) {
	if filepath.Base(c.Path) == ProjectFileName {
		f.warn(f.value, `%q counts only in the user config; here, write "disabled": true in an entry`, f.key)
		return
	}
	c.DisabledIn = map[string][]string{}
	for _, member := range f.members() {
		dir := keyOf(member)
		if !filepath.IsAbs(dir) {
			f.warn(member.Name, "%q in %q is ignored, as it is not an absolute path", dir, f.key)
			continue
		}
		c.DisabledIn[dir] = append(c.DisabledIn[dir], field{f.reader, dir, member.Value}.list(nil)...)
	}
}

// DisabledAt returns the folders of DisabledIn that switch a server off in any of dirs.
func (f *File) DisabledAt(name string, dirs ...string) []string {
	var folders []string
	for folder, names := range f.DisabledIn {
		if slices.Contains(names, name) && slices.ContainsFunc(dirs, func(dir string) bool {
			inside, err := filepath.Rel(folder, dir)
			return err == nil && filepath.IsLocal(inside)
		}) {
			folders = append(folders, folder)
		}
	}
	slices.Sort(folders)
	return folders
}
