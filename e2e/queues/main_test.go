//go:build unix

// Package queues tests how calls and replies wait: in what order, within what limits, and for how long.
package queues

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

type (
	obj     = harness.Obj
	options = harness.Options
)

const mib = 1 << 20

func TestMain(m *testing.M) {
	harness.PlainBinaries = true
	m.Run()
}

// noJournal spares the disk a copy of each large call.
const noJournal = "-journal="

// oneServer configures the fake server as "a", with no limit on time.
func oneServer(h *harness.Home, flags ...string) *harness.Fake {
	fake := h.Fake("a", flags...)
	h.Servers(obj{"a": fake.Entry(obj{"requestTimeoutMs": 0, "startTimeoutMs": 600_000})})
	return fake
}

// scaled picks the smaller size under the race detector, where each byte costs the test many times more.
func scaled(plain, race int) int {
	if harness.Race() {
		return race
	}
	return plain
}

// pipeline sends calls with the ids "0", "1" and so on, and returns once the daemon has them all.
func pipeline(c *harness.Client, count int, params func(n int) string) (ids []string) {
	var lines []string
	for n, size := 0, 0; n < count; n++ {
		ids = append(ids, fmt.Sprintf(`"%d"`, n))
		line := c.Line(ids[n], "tools/call", params(n))
		if lines, size = append(lines, line), size+len(line); size > mib || n == count-1 {
			c.Send(strings.Join(lines, "\n"))
			lines, size = nil, 0
		}
	}
	c.MustRequest("ping", nil)
	return ids
}

// echo makes calls that return their number, and carry that many bytes besides.
func echo(padding int) func(n int) string {
	filler := strings.Repeat("x", padding)
	return func(n int) string {
		return harness.CallParams("a__echo", `{"text":"`+strconv.Itoa(n)+`","padding":"`+filler+`"}`)
	}
}

// countAnswered waits for the replies to echo calls. Those that failed must say why.
func countAnswered(t *testing.T, c *harness.Client, ids []string, why string) (answered int) {
	t.Helper()
	for n, id := range ids {
		switch reply := c.Reply(id); {
		case reply.Text() == strconv.Itoa(n):
			answered++
		case !reply.Failed() || !strings.Contains(reply.Text(), why):
			t.Errorf("call %d got %s", n, reply)
		}
	}
	for _, id := range ids {
		if replies := c.Replies(id); len(replies) != 1 {
			t.Errorf("call %s got %v", id, replies)
		}
	}
	return answered
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// wantPeakBelow checks the most that a process has had resident, where the system tells.
func wantPeakBelow(t *testing.T, what string, pid, limitMiB int) {
	t.Helper()
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	match := highWaterMark.FindSubmatch(status)
	if match == nil {
		return
	}
	kib, _ := strconv.Atoi(string(match[1]))
	if t.Logf("%s had at most %d MiB resident", what, kib>>10); kib>>10 >= limitMiB {
		t.Errorf("that is not below %d MiB", limitMiB)
	}
}
