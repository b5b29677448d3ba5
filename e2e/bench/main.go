//go:build linux

// Command bench measures the built binaries, beside direct stdio and beside the
// floor. It owns the benchmarks' client, their cases and their targets. It
// needs Linux, where it can count shared memory fairly and cut off the network.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// bench holds the options of a run.
type bench struct {
	bin, catalogs string
	npmCache      string
	other         []string
	otherCall     string
	modern        bool
	duration      time.Duration
	idleTime      time.Duration
	sessionCount  int
	starts        int
	soakCalls     int
	soakSessions  int
	// scratch holds the home of everything that is started.
	scratch string
	// stderr gathers what the processes of a case say, to explain a failure.
	stderr *os.File
}

var cases = map[string]func(*bench) error{
	"import":     (*bench).imported,
	"first":      (*bench).firstResult,
	"cold":       (*bench).coldStart,
	"unknown":    (*bench).unknown,
	"call":       (*bench).smallCall,
	"throughput": (*bench).throughput,
	"cpu":        (*bench).callCPU,
	"large":      (*bench).largeResult,
	"request":    (*bench).largeRequest,
	"read":       (*bench).largeResource,
	"links":      (*bench).manyLinks,
	"http":       (*bench).overHTTP,
	"shell":      (*bench).fromShell,
	"sandbox":    (*bench).sandbox,
	"start":      (*bench).shimStart,
	"shim":       (*bench).shimMemory,
	"idle":       (*bench).idle,
	"burst":      (*bench).burst,
	"growth":     (*bench).growth,
	"browser":    (*bench).browsers,
	"crowd":      (*bench).crowd,
	"beside":     (*bench).besideLarge,
	"shims":      (*bench).manyShims,
	"search":     (*bench).search,
	"soak":       (*bench).soak,
}

const usualCases = "import,unknown,first,cold,call,throughput,cpu,large,request,read,links,http,shell,sandbox,start,shim,idle,burst,growth,browser,crowd,beside,shims"

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	var b bench
	flag.StringVar(&b.bin, "bin", "bin", "the `folder` of the built binaries")
	flag.StringVar(&b.catalogs, "catalogs", "e2e/bench/catalogs", "the `folder` in which the real servers are installed")
	flag.BoolVar(&b.modern, "modern", false, "speak the 2026-07-28 protocol, with no handshake")
	flag.DurationVar(&b.duration, "time", time.Second, "how long each contender runs in a timed case")
	flag.DurationVar(&b.idleTime, "idle", time.Minute, "how long idleness is watched")
	flag.IntVar(&b.sessionCount, "sessions", 12, "the sessions in import, throughput and idle, and a tenth of the shims in shim")
	flag.IntVar(&b.starts, "starts", 5, "how often each contender is timed in first and cold")
	flag.StringVar(&b.npmCache, "npm-cache", ".tools/npm-cache", "the `folder` in which npx keeps the real servers; it is filled once, from the network")
	flag.IntVar(&b.soakCalls, "soak-calls", 1_000_000, "the calls in a soak")
	flag.IntVar(&b.soakSessions, "soak-sessions", 10_000, "the sessions in a soak")
	selected := flag.String("cases", usualCases, "the cases to run; also search and soak")
	other := flag.String("other", "", "another gateway's stdio `command`, split at spaces. It runs in a folder with a .mcp-mux.json;\n"+
		"{config} stands for that file, and {client-config} for the same servers under mcpServers")
	flag.StringVar(&b.otherCall, "other-call", "", "another `command` that calls read_graph of the server \"memory\" in {client-config}, for the case shell")
	network := flag.Bool("network", false, "leave the network in reach, where user namespaces are forbidden")
	flag.Parse()
	b.other = strings.Fields(*other)
	names := strings.Split(*selected, ",")
	if i := slices.IndexFunc(names, func(name string) bool { return cases[name] == nil }); i >= 0 {
		return fmt.Errorf("no case is named %q; see -help", names[i])
	}
	if b.sessionCount < 1 || b.starts < 1 {
		return errors.New("-sessions and -starts must be at least 1")
	}
	if b.npmCache, err = filepath.Abs(b.npmCache); err != nil {
		return err
	}
	if !isolated() && slices.ContainsFunc(names, func(name string) bool {
		return name == "import" || name == "unknown" || name == "shell" || name == "first" || name == "cold" || name == "browser"
	}) {
		if err := b.fillNpmCache(importedServers); err != nil {
			return err
		}
	}
	if !*network && !isolated() {
		return rerunIsolated()
	}
	if err := b.prepare(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, endDescendants(), os.RemoveAll(b.scratch)) }()

	interrupted, done := make(chan os.Signal, 1), make(chan error, 1)
	signal.Notify(interrupted, os.Interrupt, syscall.SIGTERM)
	go func() { done <- b.runCases(names) }()
	select {
	case err := <-done:
		return err
	case <-interrupted:
		return errors.New("interrupted")
	}
}

func (b *bench) prepare() (err error) {
	if b.bin, err = filepath.Abs(b.bin); err != nil {
		return err
	}
	if b.catalogs, err = filepath.Abs(b.catalogs); err != nil {
		return err
	}
	if isolated() {
		if err := raiseLoopback(); err != nil {
			return fmt.Errorf("bringing loopback up: %w", err)
		}
	}
	if err := adoptOrphans(); err != nil {
		return err
	}
	if err := printMachine(); err != nil {
		return err
	}
	b.scratch, err = os.MkdirTemp("", "mcpmux-bench-")
	return err
}

// runCases goes on after a failure, and gives each case a machine to itself.
func (b *bench) runCases(names []string) error {
	var failures []error
	for _, name := range names {
		if err := b.runCase(name); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", name, err))
		}
	}
	return errors.Join(failures...)
}

func (b *bench) runCase(name string) (err error) {
	const shownBytes = 1000
	if b.stderr, err = os.CreateTemp(b.scratch, "stderr"); err != nil {
		return err
	}
	err = errors.Join(cases[name](b), endDescendants(), b.stderr.Close())
	said, _ := os.ReadFile(b.stderr.Name())
	if bytes.Contains(said, []byte("mcpmux: running ")) {
		err = errors.Join(err, errors.New("a shim ran its server without the daemon, so the figures above are void"))
	}
	if err != nil && len(said) > 0 {
		return fmt.Errorf("%w; stderr ended with %q", err, said[max(0, len(said)-shownBytes):])
	}
	return err
}
