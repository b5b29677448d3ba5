package usage

import (
	"context"

	"github.com/shirou/gopsutil/v4/process"
)

func memory(ctx context.Context, p *process.Process) (resident, private int64, err error) {
	info, err := p.MemoryInfoExWithContext(ctx)
	if err != nil {
		return 0, 0, err
	}
	return int64(info.RSS), int64(info.RSS - info.Shared), nil
}
