// Command standin plays docker, for the commands that mcpmux uses. As with the real one, a container is no
// descendant of the client that runs it: it is a child of "standin serve", which the test starts.
package main

import (
	"crypto/rand"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
)

func main() {
	log.SetFlags(0)
	socket := strings.TrimPrefix(os.Getenv("DOCKER_HOST"), "unix://")
	if os.Args[1] == "serve" {
		serve(socket)
		return
	}
	conn, err := net.Dial("unix", socket)
	if err != nil {
		log.Fatal("Cannot connect to the Docker daemon")
	}
	request, _ := json.Marshal(os.Args[1:])
	_, _ = conn.Write(append(request, '\n'))
	if refusal := readLine(conn); refusal != "" {
		log.Fatal(refusal)
	}
	go func() {
		_, _ = io.Copy(conn, os.Stdin)
		_ = conn.(*net.UnixConn).CloseWrite()
	}()
	_, _ = io.Copy(os.Stdout, conn)
}

// readLine leaves all that follows the line unread.
func readLine(from io.Reader) string {
	var line []byte
	for b := make([]byte, 1); ; line = append(line, b[0]) {
		if _, err := from.Read(b); err != nil || b[0] == '\n' {
			return string(line)
		}
	}
}

type container struct {
	id, name string
	labels   []string
	process  *exec.Cmd
	exited   bool
}

type engine struct {
	mu         sync.Mutex
	containers []*container
}

// serve ends with its stdin, and takes its containers along.
func serve(socket string) {
	listener, err := net.Listen("unix", socket)
	if err != nil {
		log.Fatal(err)
	}
	var e engine
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go e.answer(conn.(*net.UnixConn))
		}
	}()
	_, _ = io.Copy(io.Discard, os.Stdin)
	e.mu.Lock()
	for _, c := range e.containers {
		_, _ = c.process.Process.Kill(), c.process.Wait()
	}
}

func (e *engine) answer(conn *net.UnixConn) {
	defer conn.Close()
	var args []string
	_ = json.Unmarshal([]byte(readLine(conn)), &args)
	e.mu.Lock()
	defer e.mu.Unlock()
	if args[0] == "run" {
		e.run(conn, args[1:])
		return
	}
	fmt.Fprintln(conn)
	e.containers = slices.DeleteFunc(e.containers, func(c *container) bool {
		if args[0] == "ps" && c.passes(args) {
			fmt.Fprintln(conn, c.id)
		}
		if args[0] == "rename" && args[1] == c.id {
			c.name = args[2]
		}
		if args[0] != "rm" && args[0] != "kill" || !slices.Contains(args, c.id) {
			return false
		}
		_, _, c.exited = c.process.Process.Kill(), c.process.Wait(), true
		return args[0] == "rm"
	})
}

func (c *container) passes(filters []string) bool {
	return !slices.ContainsFunc(filters, func(filter string) bool {
		label, isLabel := strings.CutPrefix(filter, "label=")
		return isLabel && !slices.Contains(c.labels, label) || filter == "status=exited" && !c.exited
	})
}

// run takes no notice of the image, and runs the command after it.
func (e *engine) run(conn *net.UnixConn, args []string) {
	c := &container{id: rand.Text()}
	for ; strings.HasPrefix(args[0], "-"); args = args[1:] {
		switch args[0] {
		case "--label":
			c.labels, args = append(c.labels, args[1]), args[1:]
		case "--name":
			c.name, args = args[1], args[1:]
		}
	}
	if c.name != "" && slices.ContainsFunc(e.containers, func(other *container) bool { return other.name == c.name }) {
		fmt.Fprintf(conn, "Conflict. The container name %q is already in use\n", c.name)
		return
	}
	fmt.Fprintln(conn)
	stream, _ := conn.File()
	defer stream.Close()
	c.process = exec.Command(args[1], args[2:]...)
	c.process.Stdin, c.process.Stdout = stream, stream
	if err := c.process.Start(); err != nil {
		log.Print(err)
		return
	}
	e.containers = append(e.containers, c)
}
