package activity

import (
	"context"

	"github.com/mcpmux/mcpmux/internal/usage"
)

// Memory measures a process with its descendants, in bytes. Where the system lists a process's children, it reads no other process.
func Memory(pid int) int64 {
	ctx, forest := context.Background(), usage.Forest{}
	for queue := []int{pid}; len(queue) > 0; queue = queue[1:] {
		below, err := children(queue[0])
		if err != nil && queue[0] == pid && usage.Running(ctx, int32(pid)) {
			forest = usage.Scan(ctx)
			break
		}
		for _, child := range below {
			forest[int32(queue[0])] = append(forest[int32(queue[0])], int32(child))
		}
		queue = append(queue, below...)
	}
	return forest.Tree(ctx, int32(pid)).Memory
}
