//go:build !linux

package usage

import (
	"context"

	"github.com/shirou/gopsutil/v4/process"
)

// Only Linux says cheaply which resident pages are backed by files.
func memory(ctx context.Context, p *process.Process) (resident, private int64, err error) {
	info, err := p.MemoryInfoWithContext(ctx)
	if err != nil {
		return 0, 0, err
	}
	return int64(info.RSS), int64(info.RSS), nil
}
