package confine

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// The test binary is the step, for a kernel of the version that it is told, and then the confined program.
func init() {
	switch {
	case len(os.Args) > 2 && os.Args[1] == "step":
		abi, _ := strconv.Atoi(os.Args[2])
		fmt.Print(become(os.Args[3:], abi))
	case len(os.Args) > 2 && os.Args[1] == "try":
		fmt.Print(reached(os.Args[2]))
	default:
		return
	}
	os.Exit(0)
}

func reached(dir string) (names []string) {
	note := func(name string, err error) {
		if err == nil {
			names = append(names, name)
		}
	}
	open := func(family, kind, protocol int) error {
		_, err := unix.Socket(family, kind, protocol)
		return err
	}
	_, err := os.ReadFile(dir + "/canary")
	note("read", err)
	note("truncate", os.Truncate(dir+"/canary", 0))
	_, err = net.Dial("unix", dir+"/stream")
	note("stream", err)
	_, err = net.Dial("unix", "@"+dir)
	note("abstract", err)
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
	if err == nil {
		note("datagram", unix.Sendto(pair[0], []byte("x"), 0, &unix.SockaddrUnix{Name: dir + "/datagram"}))
	}
	note("signal", unix.Kill(os.Getppid(), 0))
	note("limits", unix.Prlimit(os.Getppid(), unix.RLIMIT_CPU, nil, new(unix.Rlimit)))
	note("udp", open(unix.AF_INET6, unix.SOCK_DGRAM, 0))
	note("multipath", open(unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_MPTCP))
	_, err = unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	note("own-pair", err)
	note("own-signal", unix.Kill(os.Getpid(), 0))
	return names
}

func TestEachVersionOfLandlockRefusesTheSame(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "canary"), []byte("x"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, address := range []string{dir + "/stream", "@" + dir} {
		listener, err := net.Listen("unix", address)
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
	}
	datagrams, err := net.ListenPacket("unixgram", dir+"/datagram")
	if err != nil {
		t.Fatal(err)
	}
	defer datagrams.Close()
	self, _ := os.Executable()
	for abi := range kernelABI() + 1 {
		got, err := exec.Command(self, "step", strconv.Itoa(abi), "network=false", "read=/usr", "read=/lib", "read=/etc", "read=/proc", "read="+self, "--", self, self, "try", dir).CombinedOutput()
		want := "[own-pair own-signal]"
		if abi < truncationABI {
			want = "that takes Landlock 3"
		}
		if err != nil || !strings.Contains(string(got), want) {
			t.Errorf("version %d: got %s, %v; want %s", abi, got, err, want)
		}
	}
	free, _ := exec.Command(self, "try", dir).Output()
	if !strings.Contains(string(free), "read truncate stream abstract datagram signal limits") {
		t.Errorf("with no sandbox it reaches only %s", free)
	}
}
