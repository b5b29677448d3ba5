//go:build unix

package usage

import (
	"bufio"
	"os/exec"
	"testing"
	"time"
)

func TestTreeAndRunning(t *testing.T) {
	ctx := t.Context()
	parent := exec.CommandContext(ctx, "sh", "-c", `sh -c 'echo up; read line'; true`)
	stdin, _ := parent.StdinPipe()
	stdout, _ := parent.StdoutPipe()
	if err := parent.Start(); err != nil {
		t.Fatal(err)
	}
	defer parent.Wait() //nolint:errcheck // it is only collected
	defer stdin.Close()
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	pid := int32(parent.Process.Pid)

	one, tree := Of(ctx, pid), Scan(ctx).Tree(ctx, pid)
	if !Running(ctx, pid) || tree.Processes != 2 || one.Memory == 0 || tree.Memory <= one.Memory || tree.Private > tree.Memory {
		t.Errorf("the parent has %+v, and its tree %+v", one, tree)
	}
	if none := Scan(ctx).Tree(ctx, 0); none != (Usage{}) {
		t.Errorf("no process has %+v", none)
	}

	stdin.Close()
	for deadline := time.Now().Add(30 * time.Second); Running(ctx, pid); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("a process that has ended, but is not collected, still counts as running")
		}
	}
}
