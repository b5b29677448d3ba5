package record

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mcpmux/mcpmux/daemon/internal/logs"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/redact"
)

// start stands for a daemon's run on the state folder dir.
func start(tb testing.TB, dir string) (r *Record, stop func()) {
	files := logs.NewFiles(paths.Under(dir))
	r = Open(filepath.Join(dir, "calls"), files, slog.New(slog.DiscardHandler))
	stop = func() { r.Flush(); files.Close() }
	tb.Cleanup(stop)
	return r, stop
}

func ended(tool string) Ended {
	return Ended{Call: Call{
		Arrived: time.Now().Truncate(time.Millisecond), Session: "1", Client: "claude-code", Project: "/home/me/src/shop",
		Server: "db", Method: "tools/call", Tool: tool, Outcome: OK, RequestBytes: 120, ResponseBytes: 4000,
	}}
}

func wantTools(t *testing.T, r *Record, f Filter, want string) {
	t.Helper()
	page, err := r.List(t.Context(), f, 100)
	var got []string
	for _, c := range page.Calls {
		got = append(got, fmt.Sprint(c.ID, c.Tool))
	}
	if err != nil || strings.Join(got, " ") != want {
		t.Errorf("%+v gave %q, %v; want %q", f, got, err, want)
	}
}

func TestAnyTextComesBackAndFiltersSelect(t *testing.T) {
	r, _ := start(t, t.TempDir())
	odd := ended("a\tb\n\\n\xff")
	odd.Server, odd.Project, odd.Queued, odd.Running = "x\ty", `C:\new\tab`, time.Millisecond, time.Hour
	old := ended("old")
	old.Arrived, old.Outcome, old.Reply = old.Arrived.Add(-time.Hour), Failed, `{"code":1,"message":"No Such Table"}`
	r.Add(odd)
	r.Add(old)
	r.Add(ended("new"))
	odd.ID = 1
	if got, err := r.Get(t.Context(), 1); err != nil || got.Call != odd.Call {
		t.Errorf("got %+v, %v", got, err)
	}
	wantTools(t, r, Filter{Server: "x\ty", Project: odd.Project}, "1"+odd.Tool)
	wantTools(t, r, Filter{Outcome: Failed}, "2old")
	wantTools(t, r, Filter{Text: "such tABLE"}, "2old")
	wantTools(t, r, Filter{Server: "db", Since: time.Now().Add(-time.Minute)}, "3new")
	wantTools(t, r, Filter{After: 1, Before: 3}, "2old")
	for _, id := range []int64{-1, 0, 4, math.MaxInt64} {
		if _, err := r.Get(t.Context(), id); !errors.Is(err, ErrNoCall) {
			t.Errorf("call %d: %v", id, err)
		}
	}
}

func TestATornTailLosesOnlyItsRecord(t *testing.T) {
	for lost := 2; lost < 90; lost += 7 {
		dir := t.TempDir()
		r, stop := start(t, dir)
		r.Add(ended("kept"))
		r.Add(ended("torn"))
		stop()
		content, _ := os.ReadFile(r.calls.path)
		if err := os.WriteFile(r.calls.path, content[:len(content)-lost], 0o600); err != nil {
			t.Fatal(err)
		}
		r, _ = start(t, dir)
		r.Add(ended("next"))
		wantTools(t, r, Filter{}, "2next 1kept")
		wantTools(t, r, Filter{Session: "1"}, "2next")
	}
}

func TestRecordingGoesOnAfterTheDiskHasFailed(t *testing.T) {
	dir := t.TempDir()
	obstacle := filepath.Join(dir, "calls")
	if err := os.WriteFile(obstacle, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	r, _ := start(t, dir)
	r.Add(ended("lost"))
	wantTools(t, r, Filter{}, "")
	_ = os.Remove(obstacle)
	r.Add(ended("kept"))
	wantTools(t, r, Filter{}, "2kept")
}

func TestContentsAreKeptOnRequestAndMasked(t *testing.T) {
	r, _ := start(t, t.TempDir())
	long := `"` + strings.Repeat("long ", chunkBytes) + `"`
	for i, c := range []struct {
		recorded                 bool
		given, arguments, result string
		masked                   bool
	}{
		{false, `{"a":1}`, "", "", false},
		{true, `{"n": 9007199254740993, "a":"\u00e9\n"}`, `{"n": 9007199254740993, "a":"\u00e9\n"}`, `{"n": 9007199254740993, "a":"\u00e9\n"}`, false},
		{true, `{"a": ["x", "\u0068unter2-x"], "pin" : 12345678}`, `{"a": ["x", "***"], "pin" : "***"}`, `{"a": ["x", "***"], "pin" : "***"}`, true},
		{true, long, long, long, false},
		{true, `"` + strings.Repeat("x", maxResultBytes) + `"`, "", "", false},
	} {
		e := ended("query")
		e.Recorded, e.Arguments, e.Reply, e.Secrets = c.recorded, jsonrpc.Raw(c.given), jsonrpc.Raw(c.given), redact.New([]string{"hunter2-x", "12345678"})
		r.Add(e)
		got, err := r.Get(t.Context(), int64(i+1))
		if err != nil || string(got.Arguments) != c.arguments || string(got.Result) != c.result || got.ArgumentsMasked != c.masked {
			t.Errorf("%.60s came back as %.60s and %.60s (masked: %v): %v", c.given, got.Arguments, got.Result, got.ArgumentsMasked, err)
		}
	}
}

func TestACutErrorShowsNoPartOfASecret(t *testing.T) {
	text := strings.Repeat("x ", 497) + "hunter2-secret and more"
	got := errorText(`{"isError":true,"content":[{"type":"image"},{"text":`+jsonrpc.String(text)+`}]}`, redact.New([]string{"hunter2-secret"}))
	if !strings.HasSuffix(got, "x *** an…") {
		t.Errorf("got %q", got)
	}
}

func TestOldFilesExpireAndPagesCrossTheRest(t *testing.T) {
	dir := t.TempDir()
	for _, age := range []time.Duration{48 * time.Hour, maxAge + time.Hour, 48 * time.Hour, 0} {
		r, stop := start(t, dir)
		r.Add(ended("t"))
		stop()
		if err := os.Chtimes(r.calls.path, time.Time{}, time.Now().Add(-age)); err != nil {
			t.Fatal(err)
		}
	}
	r, _ := start(t, dir)
	wantTools(t, r, Filter{}, "3t 2t 1t")
	for range 3000 {
		r.Add(ended("t"))
	}
	next := int64(3003)
	for page := (Page{More: true}); page.More; {
		page, _ = r.List(t.Context(), Filter{Before: next + 1}, 1000)
		for _, c := range page.Calls {
			if next--; c.ID != next+1 {
				t.Fatalf("got call %d, want %d", c.ID, next+1)
			}
		}
	}
	if next != 0 {
		t.Errorf("the oldest %d calls are missing", next)
	}
}

func TestStats(t *testing.T) {
	r, _ := start(t, t.TempDir())
	for i := range 100 {
		e := ended("query")
		if e.Queued, e.Running = time.Millisecond, time.Duration(i*37%100)*time.Millisecond; i < 7 {
			e.Outcome = Failed
		}
		r.Add(e)
	}
	r.Add(ended(""))
	stats, err := r.Stats(t.Context(), Filter{})
	if err != nil || len(stats.Tools) != 1 || len(stats.Clients) != 1 || len(stats.Projects) != 1 {
		t.Fatalf("got %v, %v", stats, err)
	}
	if s := stats.Tools[0]; fmt.Sprint(s.Server, " ", s.Tool, " ", s.Calls, s.Errors, s.Median, s.P95) != "db query 100 7 50ms 95ms" || s.Since.IsZero() {
		t.Errorf("got %v", s)
	}
}

func BenchmarkAddAndWrite(b *testing.B) {
	r, _ := start(b, b.TempDir())
	e := ended("query")
	for i := 0; b.Loop(); i++ {
		if r.Add(e); i%1000 == 0 {
			r.Flush()
		}
	}
}

func BenchmarkAMillionCalls(b *testing.B) {
	r, _ := start(b, b.TempDir())
	for i := range 1_000_000 {
		e := ended(fmt.Sprint("tool", i%50))
		e.Running = time.Duration(i*7919%100_000) * time.Microsecond
		if r.Add(e); i%1000 == 0 {
			r.Flush()
		}
	}
	for name, f := range map[string]Filter{"failed": {Outcome: Failed}, "text": {Text: "absent"}, "oldest": {Before: 100}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, _ = r.List(b.Context(), f, 100)
			}
		})
	}
	b.Run("stats", func(b *testing.B) {
		for b.Loop() {
			if stats, _ := r.Stats(b.Context(), Filter{}); len(stats.Tools) != 50 || stats.Tools[0].Calls != 20_000 {
				b.Fatal("calls are missing")
			}
		}
	})
}
