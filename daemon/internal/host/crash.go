package host

import (
	"os"

	"github.com/mcpmux/mcpmux/internal/paths"
	"github.com/mcpmux/mcpmux/internal/statefile"
)

// A run is on file for as long as a daemon has not ended in good order.
type run struct {
	PID int `json:"pid"`
}

// noteRun returns the run of a predecessor that crashed or was killed, or nil. Call ended last of all.
func noteRun(layout paths.Layout) (crashed *run, ended func()) {
	const format = 1
	path := layout.State("run.json")
	if earlier, err := statefile.Load[run](path, format); err == nil {
		crashed = &earlier
	}
	_ = statefile.Save(path, format, run{os.Getpid()}) // Without it a crash only goes unmentioned.
	return crashed, func() { _ = os.Remove(path) }
}
