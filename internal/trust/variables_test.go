package trust

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/paths"
)

const withEnvFile = `{"servers":{"a":{"command":"${RUNNER}","envFile":".env"}}}`

func TestApprovalCoversAnEnvFilesNamesAndTheValuesThatPickCode(t *testing.T) {
	layout, dir := paths.Under(t.TempDir()), t.TempDir()
	save := func(text string) { check(t, os.WriteFile(filepath.Join(dir, ".env"), []byte(text), 0o600)) }
	file := fileIn(dir, withEnvFile)
	save("KEY=hunter2\nRUNNER=node\nNODE_OPTIONS=--hunter2")
	check(t, Approve(layout, file))
	for text, want := range map[string]string{
		"KEY=new\nRUNNER=node\nNODE_OPTIONS=--hunter2": "a:approved",
		"":                      "a:approved",
		"KEY=hunter2\nOTHER=1":  "a:changed",
		"RUNNER=sh":             "a:changed",
		"NODE_OPTIONS=-r ./own": "a:changed",
	} {
		if save(text); states(t, layout, file) != want {
			t.Errorf("%q: want %s", text, want)
		}
	}
	if store, _ := os.ReadFile(File(layout)); strings.Contains(string(store), "hunter2") {
		t.Errorf("the store holds a value: %s", store)
	}
}

func TestAValueThatNamesAPackageOrAScriptPicksCode(t *testing.T) {
	for line, want := range map[string]bool{
		"npx -y ${V}": true, "npx server@${env:V}": true, "uvx --from ${V} server": true, "node ${V}/index.js": true, "npx server --key ${V}": false,
	} {
		words := strings.Fields(line)
		if got := Variables(&config.Entry{Command: words[0], Args: words[1:]}, map[string]string{"V": "x"})[0].PicksCode; got != want {
			t.Errorf("%s: got %v", line, got)
		}
	}
}

func TestMigrationTakesOnNoCodeThatIsNewerThanTheApproval(t *testing.T) {
	for age, waiting := range map[time.Duration]int{-time.Hour: 0, time.Hour: 1} {
		layout, dir := paths.Under(t.TempDir()), t.TempDir()
		entry, envFile := &fileIn(dir, withEnvFile).Servers[0], filepath.Join(dir, ".env")
		check(t, os.WriteFile(envFile, nil, 0o600))
		check(t, os.Chtimes(envFile, time.Time{}, time.Now().Add(age)))
		check(t, update(layout, func(Approvals) Approvals {
			return Approvals{{Place: Locate(dir), Servers: map[string]string{"a": entry.Fingerprint}, ApprovedAt: time.Now()}}
		}))
		variables := Variables(entry, map[string]string{"KEY": "1", "NODE_OPTIONS": "-r x"})
		approvals, err := Migrate(layout, dir, entry, envFile, variables)
		check(t, err)
		if got := approvals.Unapproved(entry, variables); len(got) != waiting || approvals.NeedsMigration(entry) {
			t.Errorf("saved %v from the approval: %v wait", age, got)
		}
	}
}
