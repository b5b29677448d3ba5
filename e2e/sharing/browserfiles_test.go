//go:build linux

package sharing

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestRelativePathsInASharedBrowserAreEachSessionsOwn(t *testing.T) {
	t.Parallel()
	b := newBrowsing(t)
	const code = `async page => {
		await page.context().storageState({path: "auth/state.json"});
		await page.screenshot({path: "shot.png"});
		await page.setContent('<input type=file><a href="/file">file</a>');
		const [download] = await Promise.all([page.waitForEvent("download"), page.click("a")]);
		await download.saveAs("saved.txt");
		await page.setInputFiles("input", "auth/state.json");
		return page.evaluate(() => document.querySelector("input").files[0].text());
	}`
	for _, user := range []string{"alice", "bob"} {
		dir := b.Project(user)
		c := b.session(options{Dir: dir})
		b.open(c, "/?login="+user)
		harness.Contains(t, "the upload", c.MustCall("browser_run_code_unsafe", obj{"code": code}), user)
		for _, name := range []string{"auth/state.json", "shot.png", "saved.txt"} {
			if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
				t.Error(err)
			}
		}
	}
	harness.Equal(t, "servers", len(b.servers()), 1)
	harness.Contains(t, "the status", b.MustCtl("status"), "1 server process", "the memory that a shared browser saves")
	harness.Contains(t, "its details", b.MustCtl("status", "web"), "2 of 2 contexts")
}
