//go:build linux

package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpmux/mcpmux/internal/config"
	"github.com/mcpmux/mcpmux/internal/jsonrpc"
)

// The contenders that are reached over HTTP.
const (
	bridgeName    = "supergateway"
	listenerName  = "mcpmux, HTTP session"
	statelessName = "mcpmux, stateless HTTP"
)

func (b *bench) overHTTP() error {
	names := []string{directName, bridgeName, listenerName, statelessName}
	for _, r := range []race{
		{"Small call over HTTP", "µs", 1, names, timed(func(c *client) error { return c.fetch(smallBytes) }), addedToBridge},
		{"5 MiB result over HTTP", "µs", 1, names, timed(func(c *client) error { return c.fetch(5 * mebibyte) }), addedToBridge},
	} {
		if err := errors.Join(b.race(r), endDescendants()); err != nil {
			return err
		}
	}
	heading("Memory of an idle HTTP session (PSS), with its event stream and one more connection open")
	// The bridge starts two processes for each session.
	return errors.Join(b.idleOverHTTP(listenerName, 1000), b.idleOverHTTP(bridgeName, 100))
}

func addedToBridge(c contender, medians map[string]float64) string {
	if c.url == "" {
		return ""
	}
	added := medians[c.name] - medians[directName]
	share := added / (medians[bridgeName] - medians[directName])
	return fmt.Sprintf("adds %6.0f µs, %.2f x %s%s", added, share, bridgeName, atMost(0.5).verdictFor(c, share))
}

// idleOverHTTP weighs the process that listens, and leaves its servers out.
func (b *bench) idleOverHTTP(name string, count int) error {
	contenders, err := b.benchContenders(name)
	if err != nil {
		return err
	}
	c := contenders[0]
	var links []io.Closer
	defer func() {
		for _, link := range links {
			_ = link.Close()
		}
	}()
	weighWith := func(sessions int) (float64, error) {
		for range sessions {
			session, err := b.session(c)
			if err != nil {
				return 0, err
			}
			stream, err := session.input.(*httpLink).openStream()
			if err = errors.Join(err, session.fetch(smallBytes)); err != nil {
				return 0, err
			}
			links = append(links, session.input, stream)
		}
		time.Sleep(settleTime)
		return memory(c.pid)
	}
	before, err := weighWith(1)
	if err != nil {
		return err
	}
	after, err := weighWith(count)
	if err != nil {
		return err
	}
	each := (after - before) * 1024 / float64(count)
	row(name, "%6.1f KiB for each of %4d (%.1f to %.1f MiB)%s", each, count, before, after, atMost(100).verdictFor(c, each))
	return nil
}

// endpoint is where a contender listens.
type endpoint struct {
	url, token string
	pid        int
}

func (b *bench) startListener(c contender) (e endpoint, err error) {
	type listener struct {
		Listen string `json:"listen"`
	}
	content, err := json.Marshal(struct {
		Servers serverSet `json:"servers"`
		HTTP    listener  `json:"http"`
	}{c.entries, listener{"127.0.0.1:0"}})
	if err = errors.Join(err, os.WriteFile(c.layout().ConfigFile, content, 0o600)); err != nil {
		return e, err
	}
	mcpctl := func(args ...string) jsonrpc.Raw {
		printed, failure := b.command(c, serverEntry{Command: b.program("mcpctl"), Args: args}).Output()
		err = errors.Join(err, failure)
		return jsonrpc.Own(printed).OneLine()
	}
	created := mcpctl("token", "create", "bench", "--json")
	pid, _ := mcpctl("status", "--json").Get("daemon", "pid").Int()
	return endpoint{created.Get("url").Text(), created.Get("token").Text(), int(pid)}, err
}

// startBridge uses the bridge's fastest way: it keeps a server for the session, and logs nothing.
func (b *bench) startBridge(c contender) (e endpoint, err error) {
	if !isolated() {
		return e, errors.New("it listens on every interface with no token, so it is not started with -network")
	}
	script := filepath.Join(b.catalogs, "..", "bridge", "node_modules", ".bin", bridgeName)
	if _, err := os.Stat(script); err != nil {
		return e, fmt.Errorf("%w; run make e2e/bench/bridge/node_modules", err)
	}
	node, err := exec.Command("node", "-p", "process.execPath").Output()
	if err != nil {
		return e, fmt.Errorf("finding Node.js: %w", err)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return e, err
	}
	address, server := free.Addr().String(), c.entries.only()
	_, port, _ := net.SplitHostPort(address)
	var words []string
	for _, word := range slices.Concat([]string{server.Command}, server.Args) {
		words = append(words, config.ShellWord(word))
	}
	bridge := b.command(c, serverEntry{Command: strings.TrimSpace(string(node)), Args: []string{
		script, "--stdio", strings.Join(words, " "), "--outputTransport", "streamableHttp", "--stateful", "--logLevel", "none", "--port", port,
	}})
	_, err = bridge.StdinPipe()
	if err = errors.Join(err, free.Close(), bridge.Start()); err != nil {
		return e, err
	}
	// It ends with its input, which this keeps from being collected.
	go func() { _ = bridge.Wait() }()
	return endpoint{url: "http://" + address + "/mcp", pid: bridge.Process.Pid}, await("the bridge", func() (bool, error) {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil, nil
	})
}

// httpLink is a client's input. It posts each line on one connection, and points the client's reader at the response.
type httpLink struct {
	net.Conn
	endpoint
	client           *client
	responses        *bufio.Reader
	session          string
	previousResponse io.Reader
	usedAt           time.Time
}

// ready dials at first, and again after a pause for which Node.js would close the connection.
func (l *httpLink) ready(address string) (err error) {
	defer func() { l.usedAt = time.Now() }()
	if time.Since(l.usedAt) < 4*time.Second {
		_, err = io.Copy(io.Discard, l.previousResponse)
		return err
	}
	if l.Conn != nil {
		_ = l.Close()
	}
	l.Conn, err = net.Dial("tcp", address)
	l.responses = bufio.NewReader(l.Conn)
	return err
}

func connectHTTP(c contender) (*client, error) {
	link := &httpLink{endpoint: c.endpoint}
	link.client = &client{cmd: &exec.Cmd{Path: c.name}, input: link, reader: bufio.NewReaderSize(nil, 64<<10), modern: c.name == statelessName}
	return link.client, link.client.open()
}

func (l *httpLink) send(method string, body []byte, header http.Header) (*http.Response, error) {
	request, err := http.NewRequest(method, l.url, bytes.NewReader(body))
	if err == nil {
		err = l.ready(request.Host)
	}
	if err != nil {
		return nil, err
	}
	request.Header = header
	header.Set("Accept", "application/json, text/event-stream")
	header.Set("Authorization", "Bearer "+l.token)
	if l.session != "" {
		header.Set("Mcp-Session-Id", l.session)
	}
	if err := errors.Join(l.SetDeadline(time.Now().Add(patience)), request.Write(l.Conn)); err != nil {
		return nil, err
	}
	response, err := http.ReadResponse(l.responses, request)
	if err != nil {
		return nil, err
	} else if response.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s %s: %s", method, l.url, response.Status)
	}
	l.session, l.previousResponse = cmp.Or(response.Header.Get("Mcp-Session-Id"), l.session), response.Body
	return response, nil
}

func (l *httpLink) Write(line []byte) (int, error) {
	header := http.Header{"Content-Type": {"application/json"}}
	if l.client.modern {
		header.Set("Mcp-Protocol-Version", "2026-07-28")
		header.Set("Mcp-Method", jsonrpc.Own(line).Get("method").Text())
		header.Set("Mcp-Name", jsonrpc.Own(line).Get("params", "name").Text())
	}
	response, err := l.send(http.MethodPost, line, header) //nolint:bodyclose // The next request reads it to its end.
	if err != nil {
		return 0, err
	}
	messages := l.client.reader
	if messages.Reset(response.Body); response.Header.Get("Content-Type") == "text/event-stream" {
		for field := ""; err == nil && !strings.HasSuffix(field, "data:"); {
			field, err = messages.ReadString(':')
		}
	}
	return len(line), err
}

// openStream opens the session's stream for notifications, on a connection of its own.
func (l *httpLink) openStream() (io.Closer, error) {
	stream := &httpLink{endpoint: l.endpoint, session: l.session}
	_, err := stream.send(http.MethodGet, nil, http.Header{}) //nolint:bodyclose // It ends with the connection.
	return stream, err
}
