//go:build linux

package main

import (
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/prometheus/procfs"
)

func printMachine() error {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return err
	}
	cpus, err := proc.CPUInfo()
	if err != nil {
		return err
	}
	load, err := proc.LoadAvg()
	if err != nil {
		return err
	}
	fmt.Printf("%s, %d cores, %s %s/%s, load %.1f\n", cpus[0].ModelName, runtime.NumCPU(), runtime.Version(), runtime.GOOS, runtime.GOARCH, load.Load1)
	return nil
}

func heading(format string, args ...any) { fmt.Printf("\n"+format+"\n", args...) }

func row(label, format string, args ...any) {
	fmt.Printf("  %-34s %s\n", label, fmt.Sprintf(format, args...))
}

// target is a bound on one of mcpmux's figures.
type target struct {
	bound   float64
	atLeast bool
}

func atMost(bound float64) target  { return target{bound: bound} }
func atLeast(bound float64) target { return target{bound, true} }

func (t target) met(figure float64) bool {
	if t.atLeast {
		return figure >= t.bound
	}
	return figure <= t.bound
}

func (t target) verdict(figure float64) string {
	side := "most"
	if t.atLeast {
		side = "least"
	}
	return outcome(t.met(figure), fmt.Sprintf("at %s %.4g", side, t.bound))
}

func outcome(met bool, what string) string {
	if met {
		return "  target " + what + ": met"
	}
	return "  target " + what + ": MISSED"
}

// wanted is verdictFor for a target that is no bound.
func wanted(c contender, met bool, what string) string {
	if !c.isMux() {
		return ""
	}
	return outcome(met, what)
}

// verdictFor is empty for a contender that has no target.
func (t target) verdictFor(c contender, figure float64) string {
	if !c.isMux() {
		return ""
	}
	return t.verdict(figure)
}

func percentile(samples []float64, p int) float64 {
	return slices.Sorted(slices.Values(samples))[(len(samples)-1)*p/100]
}

func median(samples []float64) float64 { return percentile(samples, 50) }

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
