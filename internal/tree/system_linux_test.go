package tree

import (
	"os"
	"os/exec"
	"slices"
	"testing"
)

func TestAYoungTreeIsFoundWithoutReadingOlderProcesses(t *testing.T) {
	before, child := countForks(), exec.Command("sleep", "1000")
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = child.Process.Kill(), child.Wait() })
	pid := child.Process.Pid
	for _, unknown := range []int{0, before - 100_000} {
		if _, few := listFewSince(pid, unknown); few {
			t.Errorf("with %d of %d forks before it, the ids may have gone round", unknown, before)
		}
	}
	entries, few := listFewSince(pid, before)
	if !few {
		t.Skip("the system does not tell its last id, or has just started very many processes")
	}
	has := func(pid int) bool { return slices.ContainsFunc(entries, func(e entry) bool { return e.pid == pid }) }
	if !has(pid) || has(os.Getpid()) {
		t.Errorf("it lists the child: %t, and its parent: %t", has(pid), has(os.Getpid()))
	}
}
