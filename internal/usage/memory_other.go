//go:build !linux && !darwin

package usage

import (
	"context"

	"github.com/shirou/gopsutil/v4/process"
)

// Other systems do not say cheaply which resident pages are shared.
func memory(ctx context.Context, p *process.Process) (total, private int64, err error) {
	info, err := p.MemoryInfoWithContext(ctx)
	if err != nil {
		return 0, 0, err
	}
	return int64(info.RSS), int64(info.RSS), nil
}
