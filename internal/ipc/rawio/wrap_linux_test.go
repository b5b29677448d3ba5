package rawio_test

import (
	"io"
	"runtime"
	"syscall"
	"testing"

	"github.com/mcpmux/mcpmux/internal/ipc/rawio"
)

// A read that blocked unknown to the scheduler would keep the only P from the writer for ever.
func TestADescriptorThatTurnsBlockingHoldsNothingUp(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	r, w := pipe(t)
	reader := rawio.Wrap(r)
	if err := syscall.SetNonblock(int(r.Fd()), false); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer w.Close()
		_, _ = w.WriteString("late")
	}()
	if got, err := io.ReadAll(reader); err != nil || string(got) != "late" {
		t.Errorf("read %q: %v", got, err)
	}
}
