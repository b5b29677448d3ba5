package main

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
)

// call is one running tool call.
type call struct {
	*server
	request
	args      gjson.Result
	cancelled <-chan struct{}
	// respondWith, if a tool sets it, takes the place of the usual text result.
	respondWith func()
}

// tools return their result's text.
var tools = map[string]func(*call) string{
	"echo":      func(c *call) string { return c.text("text") + c.tally() },
	"params":    func(c *call) string { return c.params.Raw },
	"hold":      func(*call) string { return "released" },
	"sleep":     func(c *call) string { c.pause(); return "slept" },
	"big":       (*call).filler,
	"whoami":    (*call).whoami,
	"raw":       (*call).raw,
	"read_file": (*call).readFile,
	"progress":  (*call).progress,
	"log":       (*call).log,
	"ask":       (*call).ask,
	"stderr":    (*call).stderr,
	"update":    func(c *call) string { return strconv.Itoa(c.update(c.text("uri"))) },
	"add":       func(c *call) string { return c.change(true) },
	"remove":    func(c *call) string { return c.change(false) },
	"stdout":    (*call).stdout,
	"notify": func(c *call) string {
		notify := func() {
			pass(c.text("after"), nil)
			for range c.count() {
				c.notify(c.text("method"), cmp.Or(c.args.Get("params").Raw, "{}"))
			}
		}
		if c.text("after") == "" {
			notify()
		} else {
			go notify()
		}
		return "notified"
	},
	"crash": func(c *call) string {
		c.stderr()
		os.Exit(cmp.Or(int(c.args.Get("code").Int()), 1))
		return ""
	},
	"close_stdout": func(*call) string { check(os.Stdout.Close()); return "" },
	"stop_reading": func(*call) string { return "stopped" },
}

func (s *server) call(r request, cancelled <-chan struct{}) {
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.running, r.id)
	}()
	c := &call{server: s, request: r, args: r.params.Get("arguments")}
	if !c.args.Get("stubborn").Bool() {
		c.cancelled = cancelled
	}
	tool, ok := tools[r.params.Get("name").Str]
	if !ok {
		tool = (*call).whoami
	}
	leak(int(c.args.Get("leak").Int()))
	if !pass(c.text("gate"), c.cancelled) {
		return
	}
	time.Sleep(time.Duration(c.args.Get("delay").Int()) * time.Millisecond)
	text := tool(c)
	switch {
	case !pass(c.text("then"), c.cancelled):
	case c.respondWith != nil:
		c.respondWith()
	default:
		c.textResult(text)
	}
}

var tallied atomic.Int64

// tally counts the calls that have asked for it.
func (c *call) tally() string {
	if !c.args.Get("tally").Bool() {
		return ""
	}
	return fmt.Sprint(" #", tallied.Add(1))
}

var leaked sync.Map

func leak(mib int) {
	if mib > 0 {
		leaked.Store(new(strings.Repeat("x", mib<<20)), true)
	}
}

func (c *call) textResult(text string) {
	c.result(c.request, `"content":[{"type":"text","text":`+quote(text)+`}]`)
}

func (c *call) text(argument string) string { return c.args.Get(argument).Str }
func (c *call) count() int                  { return cmp.Or(int(c.args.Get("count").Int()), 1) }
func (c *call) filler() string              { return strings.Repeat("x", int(c.args.Get("bytes").Int())) }
func (c *call) pause()                      { time.Sleep(time.Duration(c.args.Get("ms").Int()) * time.Millisecond) }

func (c *call) whoami() string {
	env := map[string]string{}
	for _, variable := range os.Environ() {
		key, value, _ := strings.Cut(variable, "=")
		env[key] = value
	}
	dir, err := os.Getwd()
	check(err)
	c.mu.Lock()
	defer c.mu.Unlock()
	text, err := json.Marshal(map[string]any{
		"name": *name, "tool": c.params.Get("name").Str, "pid": os.Getpid(), "cwd": dir, "args": flag.Args(), "env": env,
		"initialize": json.RawMessage(cmp.Or(c.initialize, "null")),
	})
	check(err)
	return string(text)
}

func (c *call) stdout() string {
	if c.text("after") == "" {
		c.write(c.text("text"))
		return "printed"
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	fmt.Print(c.text("text"))
	event("half")
	pass(c.text("after"), nil)
	fmt.Println(c.text("rest"))
	return "printed"
}

func (c *call) raw() string {
	member := "result"
	if c.args.Get("error").Exists() {
		member = "error"
	}
	value := c.args.Get(member).Raw
	if c.args.Get("broken").Bool() {
		value = `{"score":NaN}`
	}
	c.respondWith = func() { c.respond(c.request, member, value) }
	return ""
}

func (c *call) readFile() string {
	content, err := os.ReadFile(c.text("path"))
	if err != nil {
		c.respondWith = func() { c.fail(c.request, -32603, err.Error()) }
	}
	return string(content)
}

func (c *call) progress() string {
	token := c.meta("progressToken").Raw
	if token == "" {
		return "no token"
	}
	report := func(step int) {
		c.notify("notifications/progress", fmt.Sprintf(`{"progressToken":%s,"progress":%d,"total":%d,"message":%s}`,
			token, step, c.count(), quote(c.text("text")+c.filler())))
	}
	for step := range c.count() {
		c.pause()
		report(step + 1)
	}
	if c.args.Get("late").Bool() {
		c.respondWith = func() {
			c.textResult("done")
			report(c.count() + 1)
		}
	}
	return "done"
}

func (c *call) log() string {
	if c.modern && !c.meta(metaPrefix+"logLevel").Exists() {
		return "no level"
	}
	for range c.count() {
		c.notify("notifications/message", object(`"level":`+quote(cmp.Or(c.text("level"), "info")), `"data":`+quote(c.text("text")+c.filler())))
	}
	return "logged"
}

func (c *call) ask() string {
	question := `"method":` + quote(cmp.Or(c.text("method"), "elicitation/create")) + `,"params":` +
		cmp.Or(c.args.Get("params").Raw, `{"message":"Who?","requestedSchema":{"type":"object","properties":{"who":{"type":"string"}}}}`)
	if c.modern {
		if !c.params.Get("inputResponses").Exists() {
			c.respondWith = func() {
				c.respond(c.request, "result", `{"resultType":"input_required","inputRequests":{"q":{`+question+`}},"requestState":"fake-state"}`)
			}
		}
		return c.params.Raw
	}
	answer := make(chan string, 1)
	c.mu.Lock()
	c.asked++
	id := strconv.Itoa(c.asked)
	c.questions[id] = answer
	c.mu.Unlock()
	c.write(`{"jsonrpc":"2.0","id":` + id + `,` + question + `}`)
	select {
	case response := <-answer:
		return response
	case <-c.cancelled:
		c.respondWith = func() { c.notify("notifications/cancelled", `{"requestId":`+id+`}`) }
		return ""
	}
}

func (c *call) change(keep bool) string {
	c.edit(cmp.Or(c.text("kind"), "tools"), c.text("name"), keep, c.args.Get("silent").Bool())
	return "changed"
}

func (c *call) stderr() string {
	const lineBytes = 1024
	lines := strings.Repeat(strings.Repeat("x", lineBytes-1)+"\n", int(c.args.Get("bytes").Int())/lineBytes)
	fmt.Fprintln(os.Stderr, lines+c.text("text"))
	return "printed"
}
