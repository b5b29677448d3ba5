//go:build unix

package control

import (
	"flag"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

type options = harness.Options

func TestMain(m *testing.M) {
	// Most tests wait for the product's timers, not for a core. The command line still wins.
	_ = flag.Set("test.parallel", "8")
	m.Run()
}
