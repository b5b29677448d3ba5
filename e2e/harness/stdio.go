package harness

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
)

// Client speaks lines of JSON-RPC to a process, and records all that it hears.
// Other goroutines than the test's may use the methods that return an error.
type Client struct {
	*Process
	// Opening is the reply to initialize or server/discover.
	Opening Message

	options       Options
	stdin, stdout *os.File
	lastID        atomic.Int64
	writing       sync.Mutex

	mu      sync.Mutex
	heard   []*heard
	replies map[string][]*heard
	changed chan struct{} // closed and replaced at each change
	resumed chan struct{} // nil unless paused
	ended   bool
}

type heard struct {
	Message
	method string
	taken  bool
}

// Stdio starts any command as a server, without a handshake. The test fails
// if the command prints anything but JSON.
func (h *Home) Stdio(cmd *exec.Cmd, options Options) *Client {
	h.tb.Helper()
	theirIn, stdin, err := os.Pipe()
	h.check(err)
	defer theirIn.Close()
	stdout, theirOut, err := os.Pipe()
	h.check(err)
	defer theirOut.Close()
	cmd.Stdin, cmd.Stdout = theirIn, theirOut
	cmd.Dir, cmd.Env = cmp.Or(options.Dir, cmd.Dir), append(cmd.Env, options.Env...)
	c := &Client{options: options, stdin: stdin, stdout: stdout, replies: map[string][]*heard{}, changed: make(chan struct{})}
	done := make(chan struct{})
	go func() {
		defer close(done)
		c.read(h)
	}()
	h.tb.Cleanup(func() {
		_ = stdout.Close()
		<-done
	})
	c.Process = h.Start(cmd)
	h.tb.Cleanup(func() {
		c.Resume()
		c.CloseStdin()
	})
	return c
}

func (c *Client) read(h *Home) {
	defer c.change(func() { c.ended = true })
	lines := bufio.NewReaderSize(c.stdout, 64<<10)
	for {
		c.mu.Lock()
		resumed := c.resumed
		c.mu.Unlock()
		if resumed != nil {
			<-resumed
		}
		line, err := lines.ReadString('\n')
		if err != nil {
			return
		}
		message := Message{strings.TrimSuffix(line, "\n")}
		if !gjson.Valid(message.Raw) {
			h.tb.Errorf("stdout has a line that is not JSON: %s", message)
			continue
		}
		entry, id := &heard{Message: message, method: message.Method()}, message.ID()
		c.change(func() {
			c.heard = append(c.heard, entry)
			if entry.method == "" {
				c.replies[id] = append(c.replies[id], entry)
			}
		})
	}
}

func (c *Client) change(apply func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	apply()
	close(c.changed)
	c.changed = make(chan struct{})
}

// Pause stops reading after the next line, as a stalled client does.
func (c *Client) Pause() { c.change(func() { c.resumed = make(chan struct{}) }) }

// Resume undoes Pause.
func (c *Client) Resume() {
	c.change(func() {
		if c.resumed != nil {
			close(c.resumed)
			c.resumed = nil
		}
	})
}

// CloseStdin sends the end of input.
func (c *Client) CloseStdin() { _ = c.stdin.Close() }

// CloseStdout stops reading for good, as a client that has died does.
func (c *Client) CloseStdout() { _ = c.stdout.Close() }

// Close ends the session as a polite client does, and waits for the exit.
func (c *Client) Close() {
	c.home.tb.Helper()
	c.CloseStdin()
	c.Wait()
}

// Send writes one line.
func (c *Client) Send(line string) {
	c.home.tb.Helper()
	c.home.check(c.TrySend(line))
}

// TrySend is Send with an error.
func (c *Client) TrySend(line string) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	_ = c.stdin.SetWriteDeadline(time.Now().Add(Patience)) // Not every system has one.
	_, err := c.stdin.WriteString(line + "\n")
	return err
}

// Messages returns all that has arrived so far, in order.
func (c *Client) Messages() []Message {
	c.mu.Lock()
	defer c.mu.Unlock()
	messages := make([]Message, len(c.heard))
	for i, entry := range c.heard {
		messages[i] = entry.Message
	}
	return messages
}

// Unclaimed returns the messages that no wait has taken.
func (c *Client) Unclaimed() []Message {
	c.mu.Lock()
	defer c.mu.Unlock()
	var messages []Message
	for _, entry := range c.heard {
		if !entry.taken {
			messages = append(messages, entry.Message)
		}
	}
	return messages
}

// Received returns the notifications or questions of a method so far.
func (c *Client) Received(method string) []Message {
	return slices.DeleteFunc(c.Messages(), func(m Message) bool { return m.Method() != method })
}

// Replies returns the responses so far to an id, given as JSON.
func (c *Client) Replies(id string) []Message {
	c.mu.Lock()
	defer c.mu.Unlock()
	var messages []Message
	for _, entry := range c.replies[id] {
		messages = append(messages, entry.Message)
	}
	return messages
}

// Reply waits for a response to an id, given as JSON. Like Next and WaitFor it
// takes the message, so that the next wait is for another.
func (c *Client) Reply(id string) Message {
	c.home.tb.Helper()
	return c.must(c.TryReply(id))
}

// TryReply is Reply with an error.
func (c *Client) TryReply(id string) (Message, error) {
	return c.take("the reply to "+id, func() []*heard { return c.replies[id] }, func(*heard) bool { return true })
}

// Next waits for a notification or a question of a method.
func (c *Client) Next(method string) Message {
	c.home.tb.Helper()
	return c.must(c.take(method, c.all, func(entry *heard) bool { return entry.method == method }))
}

// WaitFor waits for any message that matches.
func (c *Client) WaitFor(what string, matches func(Message) bool) Message {
	c.home.tb.Helper()
	return c.must(c.take(what, c.all, func(entry *heard) bool { return matches(entry.Message) }))
}

func (c *Client) all() []*heard { return c.heard }

// ErrEnded means that the process closed its stdout.
var ErrEnded = errors.New("stdout has ended")

func (c *Client) take(what string, among func() []*heard, matches func(*heard) bool) (Message, error) {
	timeout := time.NewTimer(Patience)
	defer timeout.Stop()
	for {
		c.mu.Lock()
		for _, entry := range among() {
			if !entry.taken && matches(entry) {
				entry.taken = true
				c.mu.Unlock()
				return entry.Message, nil
			}
		}
		changed, ended := c.changed, c.ended
		c.mu.Unlock()
		if ended {
			return Message{}, fmt.Errorf("waiting for %s: %w", what, ErrEnded)
		}
		select {
		case <-changed:
		case <-timeout.C:
			return Message{}, fmt.Errorf("waited %v for %s", Patience, what)
		}
	}
}

func (c *Client) must(message Message, err error) Message {
	c.home.tb.Helper()
	if err != nil {
		messages := c.Messages()
		c.home.tb.Fatalf("%v; the last messages: %v", err, messages[max(0, len(messages)-4):])
	}
	return message
}
