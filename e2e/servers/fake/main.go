// Command fake is a stdio MCP server that misbehaves on request. It writes its
// JSON itself, so that tests control every byte. Run it with -help for the flags.
//
// Its tools, with their arguments:
//
//	echo          text, tally           returns text; with tally, followed by " #" and the count of such calls
//	params                              returns the call's params as they arrived
//	whoami                              returns name, tool, pid, cwd, args, env and the params of initialize
//	raw           result | error | broken  responds with exactly that JSON, or with a NaN in it
//	hold          gate                  returns "released"
//	sleep         ms                    returns "slept"
//	big           bytes                 returns that many letters
//	read_file     path                  returns the file's text
//	progress      count, ms, bytes, late  reports progress, ms apart; with late, once more after the result
//	log           count, level, text, bytes  sends log messages
//	notify        method, params, count sends any notification; with after, once that gate opens and the call has been answered
//	ask           method, params        asks the client, and returns its whole response (legacy) or the retry's params (modern)
//	update        uri                   announces a change to subscribers, and returns how many there are
//	add           kind, name, silent    adds to tools, prompts or resources, and announces it
//	remove        kind, name, silent    the reverse
//	stdout        text, after, rest     prints a line; with after, its rest follows once that gate opens
//	stderr        text, bytes           prints a line, or that many bytes of lines
//	crash         text, code            prints text on stderr and exits
//	close_stdout                        closes stdout and lives on
//	stop_reading  until                 reads no more input until that gate opens
//
// Any other listed tool acts as whoami. Every tool takes delay (in ms) and gate,
// for which it waits before it acts, and then, a gate before its response. A gate
// is open once a file of that name exists in the folder given with -gates.
// With leak, it first takes that many MiB of memory for good.
// A cancellation ends the wait without a response, unless stubborn is true.
//
// It offers the prompt greet (argument who), the resource file:///hello.txt and
// the template file:///{name}. Reading any URI returns its name and that URI,
// but one that ends in "missing" is not found.
package main

import (
	"bufio"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

var (
	name         = flag.String("name", "fake", "the name that it gives itself")
	era          = flag.String("era", "legacy", "legacy, modern or both")
	revision     = flag.String("revision", "", "the legacy revision to answer with; by default the client's")
	journalFile  = flag.String("journal", "", "a file to which it appends its pid and each message received")
	gates        = flag.String("gates", ".", "the folder of the gates")
	instructions = flag.String("instructions", "", "its instructions")
	capabilities = flag.String("capabilities", allCapabilities, "its capabilities as JSON; it refuses the methods of any other")

	toolNames = flag.String("tools", "", "comma-separated names to list in place of the usual tools")
	listsFile = flag.String("lists", "", "a JSON file whose tools, prompts, resources and resourceTemplates replace the usual; read at each listing")
	pageSize  = flag.Int("page", 0, "the number of items in a page; 0 is all")
	loop      = flag.Bool("loop-cursor", false, "return the same cursor for ever")
	counting  = flag.Bool("counting", false, "announce a change after each list of tools, in which one tool's description counts the lists")

	onDiscover = flag.String("on-discover", "error", "what a legacy server does on server/discover: error, exit or silence")
	ignore     = flag.String("ignore", "", "a method to leave unanswered, such as ping")
	refuse     = flag.String("refuse", "", "a method to answer with an error")
	refuseFrom = flag.String("refuse-from", "", "a gate that must be open for -refuse to apply")
	stall      = flag.String("stall", "", "a message that holds this text waits, with all after it, for the gate named stall")
	serial     = flag.Bool("serial", false, "read nothing while a tool runs")
	exitAfter  = flag.String("exit-after", "", "a method after which to exit with status 1, such as notifications/initialized")
	startGate  = flag.String("start-gate", "", "read nothing until this gate opens")
	failUntil  = flag.String("fail-until", "", "exit with status 1 at the start unless this gate is open")
	noise      = flag.String("stderr", "", "a line to print on stderr at the start")
	banner     = flag.String("banner", "", "a line to print on stdout at the start")
	dribble    = flag.Bool("dribble", false, "write a byte at a time")
	stubborn   = flag.Bool("stubborn", false, "ignore the end of input and TERM")
	withChild  = flag.Bool("child", false, "start a child that ignores TERM and holds stdout and stderr open")
	asChild    = flag.Bool("as-child", false, "be that child")
)

const allCapabilities = `{"tools":{"listChanged":true},"prompts":{"listChanged":true},` +
	`"resources":{"listChanged":true,"subscribe":true},"logging":{},"completions":{}}`

// longestLife ends a process that a broken test run has left.
const longestLife = 15 * time.Minute

func main() {
	flag.Parse()
	time.AfterFunc(longestLife, func() { os.Exit(1) })
	if *stubborn || *asChild {
		ignoreTerm()
	}
	if *asChild {
		event("child")
		select {}
	}
	event("start")
	if *withChild {
		startChild()
	}
	if *noise != "" {
		fmt.Fprintln(os.Stderr, *noise)
	}
	if *failUntil != "" && !isOpen(*failUntil) {
		os.Exit(1)
	}
	s := newServer()
	if *banner != "" {
		s.write(*banner)
	}
	pass(*startGate, nil)
	input := bufio.NewReaderSize(os.Stdin, 64<<10)
	for {
		line, err := input.ReadString('\n')
		if err != nil {
			break
		}
		record(line)
		if *stall != "" && strings.Contains(line, *stall) {
			pass("stall", nil)
		}
		s.receive(line)
		if *serial {
			s.calls.Wait()
		}
	}
	event("eof")
	if *stubborn {
		select {}
	}
}

func ignoreTerm() {
	signal.Ignore(syscall.SIGPIPE, syscall.SIGHUP, os.Interrupt)
	terms := make(chan os.Signal, 1)
	signal.Notify(terms, syscall.SIGTERM)
	go func() {
		for range terms {
			event("term")
		}
	}()
}

func startChild() {
	self, err := os.Executable()
	check(err)
	child := exec.Command(self, "-journal", *journalFile, "-as-child")
	child.Stdout, child.Stderr = os.Stdout, os.Stderr
	check(child.Start())
}

func event(what string) { record(`{"method":"fake/` + what + "\"}\n") }

func record(line string) {
	if *journalFile == "" {
		return
	}
	file, err := os.OpenFile(*journalFile, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	check(err)
	_, err = fmt.Fprint(file, os.Getpid(), " ", line)
	check(err)
	check(file.Close())
}

func isOpen(gate string) bool {
	_, err := os.Stat(filepath.Join(*gates, gate))
	return err == nil
}

// pass waits at a gate, and reports false if it was cancelled first.
func pass(gate string, cancelled <-chan struct{}) bool {
	for gate != "" && !isOpen(gate) {
		select {
		case <-cancelled:
			return false
		case <-time.After(10 * time.Millisecond):
		}
	}
	return true
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
