package trust

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/known"
	"github.com/mcpmux/mcpmux/internal/paths"
)

// Variable is one that an entry's envFile sets.
type Variable struct {
	Name string
	// PicksCode says that the value chooses what runs, and so is approved with the name. Any other value may change, as a key does.
	PicksCode bool
	// Value is empty unless it picks code.
	Value string
}

var reference = regexp.MustCompile(`\$\{?(?i:env:)?(\w+)`)

// inCode returns the variables that name an entry's program, or its launcher's package or script.
func inCode(entry *config.Entry) (names []string) {
	c := known.Parse(entry.Command, entry.Args)
	for _, m := range reference.FindAllStringSubmatch(strings.Join([]string{entry.Command, c.Path, c.Name, c.Version, c.Bin}, " "), -1) {
		names = append(names, config.CanonicalVariable(m[1]))
	}
	return names
}

// Variables returns what an approval covers of the values in an entry's envFile, by name.
func Variables(entry *config.Entry, values map[string]string) []Variable {
	inCommand := inCode(entry)
	var variables []Variable
	for _, name := range slices.Sorted(maps.Keys(values)) {
		v := Variable{Name: name, PicksCode: config.LoadsCode(name) || name == "PATH" || slices.Contains(inCommand, name)}
		if v.PicksCode {
			v.Value = values[name]
		}
		variables = append(variables, v)
	}
	return variables
}

// stored holds no value, since a registry's address may have a password.
func (v Variable) stored() string {
	if !v.PicksCode {
		return v.Name
	}
	sum := sha256.Sum256([]byte(v.Value))
	return v.Name + "=" + hex.EncodeToString(sum[:])
}

// Unapproved returns those of an envFile's variables that no approval of the entry covers. Call it on the result of For.
func (a Approvals) Unapproved(entry *config.Entry, variables []Variable) []Variable {
	approved := map[string]bool{}
	for _, record := range a {
		if record.Servers[entry.Name] == entry.Fingerprint {
			for _, stored := range record.Variables[entry.Name] {
				approved[stored] = true
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(variables), func(v Variable) bool { return approved[v.stored()] })
}

// approveVariables keeps those approved before, since each worktree has an envFile of its own.
func (r *Record) approveVariables(server string, variables []Variable) {
	stored := append([]string{}, r.Variables[server]...)
	for _, v := range variables {
		stored = append(stored, v.stored())
	}
	slices.Sort(stored)
	if r.Variables == nil {
		r.Variables = map[string][]string{}
	}
	r.Variables[server] = slices.Compact(stored)
}

// lacksVariables recognises an approval from before they were recorded.
func (r Record) lacksVariables(entry *config.Entry) bool {
	_, recorded := r.Variables[entry.Name]
	return entry.EnvFile != "" && r.Servers[entry.Name] == entry.Fingerprint && !recorded
}

// NeedsMigration reports whether an approval of the entry has no record of its envFile. Call it on the result of For.
func (a Approvals) NeedsMigration(entry *config.Entry) bool {
	return slices.ContainsFunc(a, func(r Record) bool { return r.lacksVariables(entry) })
}

// migrated returns a copy in which such approvals cover the variables as they are now.
// One that picks code is left out if the envFile was saved after the approval.
func (a Approvals) migrated(place Place, entry *config.Entry, envFile string, variables []Variable) Approvals {
	info, err := os.Stat(envFile)
	a = slices.Clone(a)
	for i := range a {
		if record := &a[i]; record.covers(place) && record.lacksVariables(entry) {
			newer := err != nil || info.ModTime().Unix() > record.ApprovedAt.Unix()
			record.Variables = maps.Clone(record.Variables)
			record.approveVariables(entry.Name, slices.DeleteFunc(slices.Clone(variables), func(v Variable) bool { return v.PicksCode && newer }))
		}
	}
	return a
}

// Migrate records an envFile's variables in the approvals that need it, and returns those that apply to the project's folder.
func Migrate(layout paths.Layout, dir string, entry *config.Entry, envFile string, variables []Variable) (Approvals, error) {
	var migrated Approvals
	place := Locate(dir)
	err := update(layout, func(all Approvals) Approvals {
		migrated = all.migrated(place, entry, envFile, variables)
		return migrated
	})
	return migrated.at(place), err
}
