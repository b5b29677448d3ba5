package doctor

import (
	"testing"

	pb "github.com/mcpmux/mcpmux/proto/mcpmux/v1"
)

func TestOnlySteadyGrowthCounts(t *testing.T) {
	for name, c := range map[string]struct {
		megabytes []int64
		want      bool
	}{
		"a leak":             {[]int64{42, 130, 250, 370, 462}, true},
		"a leak with a dip":  {[]int64{42, 130, 120, 250, 370, 462}, true},
		"too few samples":    {[]int64{42, 250, 462}, false},
		"warming up":         {[]int64{42, 300, 400, 401, 402}, false},
		"one jump":           {[]int64{42, 42, 41, 42, 462}, false},
		"a sawtooth":         {[]int64{42, 400, 50, 410, 60, 420}, false},
		"too little to mind": {[]int64{10, 20, 30, 40, 50}, false},
	} {
		var samples []*pb.MemorySample
		for _, n := range c.megabytes {
			samples = append(samples, &pb.MemorySample{Bytes: n * 1e6})
		}
		if got := growsSteadily(samples); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
