// Command floor is the least that a gateway of two processes can do: it copies
// lines over a Unix socket and parses nothing.
//
//	floor SOCKET                  relays its standard input and output
//	floor SOCKET SERVER [ARG...]  listens, and gives each connection a server
//
// Sharing a server would take parsing, so each connection has its own. Servers
// are used again, so that a new connection finds one running as it does in a gateway.
package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"sync/atomic"
)

func main() {
	switch len(os.Args) {
	case 1:
		log.Fatal("usage: floor SOCKET [SERVER [ARG...]]")
	case 2:
		relay(os.Args[1])
	default:
		log.Fatal(listen(os.Args[1], os.Args[2:]))
	}
}

func relay(socket string) {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		copyLines(os.Stdout, conn)
		os.Exit(0)
	}()
	copyLines(conn, os.Stdin)
}

func listen(socket string, command []string) error {
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	fmt.Println("listening")
	spare := make(chan *server, 1024)
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		var s *server
		select {
		case s = <-spare:
		default:
			if s, err = start(command); err != nil {
				return err
			}
		}
		s.conn.Store(&conn)
		go func() {
			copyLines(s.input, conn)
			spare <- s
			_ = conn.Close()
		}()
	}
}

type server struct {
	input io.Writer
	conn  atomic.Pointer[net.Conn]
}

// start runs a server that ends when this process does, and its input closes.
func start(command []string) (*server, error) {
	cmd := exec.Command(command[0], command[1:]...)
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, cmd.Start()); err != nil {
		return nil, err
	}
	s := &server{input: input}
	go copyLines(s, output)
	return s, nil
}

func (s *server) Write(line []byte) (int, error) { return (*s.conn.Load()).Write(line) }

func copyLines(to io.Writer, from io.Reader) {
	reader := bufio.NewReaderSize(from, 64<<10)
	var line []byte
	for {
		part, err := reader.ReadSlice('\n')
		if line = append(line, part...); errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if err != nil {
			return
		}
		if _, err := to.Write(line); err != nil {
			return
		}
		line = line[:0]
	}
}
