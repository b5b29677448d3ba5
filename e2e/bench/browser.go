//go:build linux

package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/mcpmux/mcpmux/e2e/bench/pinned"
)

// browsers gives each agent a folder and a page. The contenders cannot take turns, since they would not fit in memory together.
func (b *bench) browsers() error {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		return err
	}
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, "<title>Orders</title><table>", strings.Repeat(`<tr><td><a href="/order">An order</a><td><button>Ship</button>`, 50))
	}))
	defer site.Close()
	servers, err := b.npxEntries([]pinned.Server{pinned.Playwright})
	if err != nil {
		return err
	}
	entry := servers.only()
	entry.Args = append(entry.Args, "--headless", "--isolated", "--no-sandbox", "--executable-path", chromium)
	entry.Mode, entry.Lazy = "per-session", true
	contenders, err := b.contenders(serverSet{"web": entry}, directName, otherName, wrappedName)
	if err != nil {
		return err
	}
	heading("%d agents with a page open in Chromium (PSS of all processes), and a further agent's first page (median)", b.sessionCount)
	var leastMemory, leastTime float64
	for i, c := range contenders {
		if c.isMux() {
			err = os.WriteFile(c.layout().ConfigFile, []byte(`{"servers":{"web":{"shareBrowser":true}}}`), 0o600)
		}
		total, ms, browseErr := b.browse(c, site.URL)
		if err := errors.Join(err, browseErr, endDescendants()); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		if i == 0 {
			leastMemory, leastTime = total, ms
		} else if !c.isMux() {
			leastMemory, leastTime = min(leastMemory, total), min(leastTime, ms)
		}
		row(c.name, "%6.0f MiB%s %6.0f ms%s", total, atMost(leastMemory/2).verdictFor(c, total), ms, atMost(leastTime/2).verdictFor(c, ms))
	}
	return nil
}

// browse times each agent but the first, from its client's start to its page.
func (b *bench) browse(c contender, url string) (total, ms float64, err error) {
	var times []float64
	for n := range b.sessionCount {
		dir := filepath.Join(c.home, fmt.Sprint("project", n))
		if err := os.MkdirAll(filepath.Join(dir, ".git"), 0o700); err != nil {
			return 0, 0, err
		}
		start := time.Now()
		sessions, err := b.connectAll(c, []string{"browser_navigate"}, func(cmd *exec.Cmd) {
			if c.name != otherName { // It finds its config, and its broker, by the folder.
				cmd.Dir = dir
			}
		})
		if err != nil {
			return 0, 0, err
		}
		defer closeAll(sessions)
		session, tool := find(sessions, "browser_navigate")
		if err := session.call(tool, fmt.Sprintf(`{"url":%q}`, url), "Orders"); err != nil {
			return 0, 0, err
		}
		times = append(times, milliseconds(session.answered.Sub(start)))
	}
	time.Sleep(settleTime)
	pids, err := descendants()
	for _, pid := range pids {
		// Chromium ends helpers by itself at any time.
		one, _ := memory(pid)
		total += one
	}
	return total, median(times[min(1, len(times)-1):]), err
}
