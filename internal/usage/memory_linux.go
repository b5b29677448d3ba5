package usage

import (
	"context"

	"github.com/shirou/gopsutil/v4/process"
)

func memory(ctx context.Context, p *process.Process) (total, private int64, err error) {
	if sums, err := p.MemoryMapsWithContext(ctx, true); err == nil {
		sum := (*sums)[0]
		return int64(sum.Pss << 10), int64(min(sum.Anonymous, sum.Pss) << 10), nil
	}
	// A sandboxed process, such as a browser's, hides its maps. Its unshared pages are the nearest figure.
	info, err := p.MemoryInfoExWithContext(ctx)
	if err != nil {
		return 0, 0, err
	}
	return int64(info.RSS - info.Shared), int64(info.RSS - info.Shared), nil
}
