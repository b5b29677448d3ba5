package process

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sys/windows"
)

const roleVariable = "PROCESS_TEST_ROLE"

// As a server, the test binary starts a child that shares its stdout, prints its arguments, and ignores stdin.
func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "":
		m.Run()
		return
	case "server":
		child := exec.Command(os.Args[0])
		child.Env, child.Stdout = append(os.Environ(), roleVariable+"=child"), os.Stdout
		if child.Start() == nil {
			_ = json.MarshalWrite(os.Stdout, os.Args[1:])
		}
	}
	time.Sleep(time.Minute)
}

func TestALauncherGetsItsArgumentsAndEndsWithItsTree(t *testing.T) {
	self, _ := os.Executable()
	// Not t.TempDir, whose removal fails under Wine.
	dir, err := os.MkdirTemp("", "Program Files")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	if err := os.WriteFile(filepath.Join(dir, "launcher.cmd"), []byte(`@"`+self+"\" %*\r\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	s, _ := NewSupervisor("")
	defer s.Close()
	args := []string{"-y", "two words", "", `C:\my dir\`, "a=1&b=2|c^d", `{"k":"a&b c"}`, `5" tall`, "x&y z", `"`}
	// Wine's cmd.exe expands what an expansion gave.
	if windows.NewLazySystemDLL("ntdll.dll").NewProc("wine_get_version").Find() != nil {
		args = append(args, "p%40ss%PATH%")
	}
	p, err := s.Start(t.Context(), Spec{Command: "launcher", Args: args, Env: append(os.Environ(), "Path="+dir, roleVariable+"=server")})
	if err != nil {
		t.Fatal(err)
	}
	defer p.Stdout.Close()
	_ = p.Stdout.SetReadDeadline(time.Now().Add(30 * time.Second))
	var got []string
	if err := json.UnmarshalDecode(jsontext.NewDecoder(p.Stdout), &got); err != nil || !slices.Equal(got, args) {
		t.Errorf("got %q, %v", got, err)
	}
	_ = p.Stdin.SetWriteDeadline(time.Now().Add(20 * time.Millisecond))
	if _, err := p.Stdin.Write(make([]byte, 4<<20)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a blocked write: %v", err)
	}
	p.Stop()
	if _, err := io.ReadAll(p.Stdout); err != nil {
		t.Errorf("something still holds stdout: %v", err)
	}
}
