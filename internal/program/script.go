package program

import (
	"bytes"
	"os"
	"os/exec"
	"runtime"
)

// UseShellForBareScript has sh run a text file without a #! line, as the C library does for a client.
func UseShellForBareScript(cmd *exec.Cmd) {
	file, err := os.Open(cmd.Path)
	if err != nil {
		return
	}
	defer func() { _ = file.Close() }()
	start := make([]byte, 128)
	n, _ := file.Read(start)
	if runtime.GOOS != "windows" && n > 0 && !bytes.HasPrefix(start, []byte("#!")) && bytes.IndexByte(start[:n], 0) < 0 {
		cmd.Path, cmd.Args = "/bin/sh", append([]string{"/bin/sh", cmd.Path}, cmd.Args[1:]...)
	}
}
