package usage

import (
	"context"

	"github.com/shirou/gopsutil/v4/process"
)

// The footprint leaves out the pages of files, which processes share.
func memory(ctx context.Context, p *process.Process) (total, private int64, err error) {
	info, err := p.MemoryInfoExWithContext(ctx)
	if err != nil {
		return 0, 0, err
	}
	return int64(info.PhysFootprint), int64(info.PhysFootprint), nil
}
