package doctor

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/mcpmux/mcpmux/ctl/internal/ui"
	"github.com/mcpmux/mcpmux/internal/kept"
)

// checkContainers only lists them, since they may hold data.
func (e *examination) checkContainers(ctx context.Context) {
	for _, engine := range kept.Engines(e.layout.StateDir) {
		listing := []string{filepath.Base(engine.Program)}
		for _, arg := range engine.Listing() {
			listing = append(listing, ui.ShellWord(arg))
		}
		if count := engine.Count(ctx); count > 0 {
			e.warn("containers", fmt.Sprintf("%s left by servers that run without --rm; remove those whose data you do not need",
				ui.Count(count, "stopped container")), strings.Join(listing, " "))
		}
	}
}
