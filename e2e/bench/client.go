//go:build linux

package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

const (
	clientInfo = `{"name":"bench","version":"1"}`
	modernMeta = `{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{},` +
		`"io.modelcontextprotocol/clientInfo":` + clientInfo + `}`
)

// client is a session with one request in flight. It reuses its buffers and
// stops the clock before it parses, so that its own cost does not flatter a ratio.
type client struct {
	cmd     *exec.Cmd
	input   io.WriteCloser
	output  *os.File
	reader  *bufio.Reader
	modern  bool
	id      int64
	out, in []byte

	// When the last request was sent, and when its whole response had arrived.
	sent, answered time.Time
	// tools is the last list, and textTool the name in it of the benchmark server's first tool.
	tools    []jsonrpc.Raw
	textTool string
	resource jsonrpc.Raw
}

// connect starts a session and lists its tools.
func (b *bench) connect(cmd *exec.Cmd) (*client, error) {
	output, childOutput, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	cmd.Stdout = childOutput
	input, err := cmd.StdinPipe()
	if err = errors.Join(err, cmd.Start(), childOutput.Close()); err != nil {
		return nil, err
	}
	c := &client{cmd: cmd, input: input, output: output, reader: bufio.NewReaderSize(output, 64<<10), modern: b.modern}
	return c, c.open()
}

func (c *client) open() error {
	if !c.modern {
		if _, err := c.request("initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":`+clientInfo+`}`); err != nil {
			return err
		}
		if _, err := io.WriteString(c.input, `{"jsonrpc":"2.0","method":"notifications/initialized"}`+"\n"); err != nil {
			return err
		}
	}
	return c.list()
}

func (c *client) pid() int { return c.cmd.Process.Pid }

func (c *client) took() time.Duration { return c.answered.Sub(c.sent) }

// close ends the session as clients do: by its input, then by force.
func (c *client) close() {
	if _ = c.input.Close(); c.cmd.Process == nil {
		return
	}
	force := time.AfterFunc(2*time.Second, func() { _ = c.cmd.Process.Kill() })
	defer force.Stop()
	_ = c.cmd.Wait()
	_ = c.output.Close()
}

// request returns a result that is valid until the next request.
func (c *client) request(method string, params jsonrpc.Raw) (jsonrpc.Object, error) {
	if c.modern {
		params = params.Object().With("_meta", modernMeta).Raw()
	}
	c.id++
	c.out = fmt.Appendf(c.out[:0], `{"jsonrpc":"2.0","id":%d,"method":"%s","params":%s}`+"\n", c.id, method, params)
	_ = c.output.SetReadDeadline(time.Now().Add(patience))
	c.sent = time.Now()
	_, err := c.input.Write(c.out)
	for err == nil {
		if err = c.readLine(); err != nil {
			break
		}
		c.answered = time.Now()
		message, fault := jsonrpc.Parse(jsonrpc.Own(c.in))
		if fault == nil && !message.IsResponse() {
			continue
		}
		if id, _ := message.ID.Int(); fault == nil && id == c.id && message.Result.Exists() {
			return message.Result, nil
		}
		err = fmt.Errorf("got %.300q", c.in)
	}
	return jsonrpc.Object{}, fmt.Errorf("%s to %s: %w", method, c.cmd.Path, err)
}

func (c *client) readLine() error {
	c.in = c.in[:0]
	for {
		part, err := c.reader.ReadSlice('\n')
		if c.in = append(c.in, part...); !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
}

func (c *client) list() error {
	result, err := c.request("tools/list", jsonrpc.EmptyObject)
	c.tools = result.Get("tools").Clone().Elements()
	_, c.textTool = find([]*client{c}, firstTool)
	return err
}

// find returns the session that lists a tool, with or without a prefix, and its name there.
func find(sessions []*client, tool string) (*client, string) {
	for _, c := range sessions {
		for _, listed := range c.tools {
			if name := nameOf(listed); name == tool || strings.HasSuffix(name, "_"+tool) {
				return c, name
			}
		}
	}
	return nil, ""
}

// call checks that the result holds answer, which no gateway's error would.
func (c *client) call(tool, arguments, answer string) error {
	result, err := c.request("tools/call", jsonrpc.Raw(`{"name":"`+tool+`","arguments":`+arguments+`}`))
	if err == nil && !strings.Contains(string(result.Get("content")), answer) {
		return fmt.Errorf("%s gave %.300s", tool, result.Raw())
	}
	return err
}

// read asks for the benchmark server's resource, and checks that size bytes arrive.
func (c *client) read(size int) error {
	if c.resource == "" {
		list, err := c.request("resources/list", jsonrpc.EmptyObject)
		resources := list.Get("resources").Elements()
		if len(resources) != 1 {
			return errors.Join(err, fmt.Errorf("%s lists %d resources", c.cmd.Path, len(resources)))
		}
		c.resource = resources[0].Get("uri").Clone()
	}
	result, err := c.request("resources/read", `{"uri":`+c.resource+`}`)
	if got := len(result.Get("contents")); err == nil && got < size {
		return fmt.Errorf("%s gave %d bytes of %d", c.cmd.Path, got, size)
	}
	return err
}

// fetch asks the benchmark server for size bytes, and checks that they arrive.
func (c *client) fetch(size int) error {
	result, err := c.request("tools/call", jsonrpc.Raw(`{"name":"`+c.textTool+`","arguments":{"bytes":`+strconv.Itoa(size)+`}}`))
	if got := len(result.Get("content")); err == nil && (got < size || result.Get("isError") == jsonrpc.True) {
		return fmt.Errorf("%s gave %d bytes of %d", c.cmd.Path, got, size)
	}
	return err
}

// repeat makes small calls.
func (c *client) repeat(calls int) error {
	for range calls {
		if err := c.fetch(smallBytes); err != nil {
			return err
		}
	}
	return nil
}

func nameOf(tool jsonrpc.Raw) string { return tool.Get("name").Text() }

func pidsOf(clients []*client) []int {
	pids := make([]int, len(clients))
	for i, c := range clients {
		pids[i] = c.pid()
	}
	return pids
}

func closeAll(clients []*client) {
	for _, c := range clients {
		c.close()
	}
}
