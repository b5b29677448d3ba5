package ui

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
)

// Count gives "1 tool" or "2 tools".
func Count[N int | int32 | int64](n N, noun string) string {
	return fmt.Sprint(n, " ", english.PluralWord(int(n), noun, ""))
}

// Bytes gives a size in decimal units.
func Bytes(n int64) string {
	if n < 1000 {
		return fmt.Sprintf("%d B", n)
	}
	value, units := float64(n)/1000, []string{"kB", "MB", "GB", "TB"}
	for ; value >= 999.5 && len(units) > 1; units = units[1:] {
		value /= 1000
	}
	if value < 9.95 {
		return fmt.Sprintf("%.1f %s", value, units[0])
	}
	return fmt.Sprintf("%.0f %s", value, units[0])
}

// Age gives how long something has lasted, in at most two units.
func Age(d time.Duration) string {
	seconds := max(0, int64(d/time.Second))
	switch minutes, hours := seconds/60, seconds/3600; {
	case minutes == 0:
		return fmt.Sprintf("%ds", seconds)
	case hours == 0:
		return fmt.Sprintf("%dm%02ds", minutes, seconds%60)
	case hours < 24:
		return fmt.Sprintf("%dh%02dm", hours, minutes%60)
	default:
		return fmt.Sprintf("%dd%02dh", hours/24, hours%24)
	}
}

// Latency gives how long a call took.
func Latency(d time.Duration) string {
	switch {
	case d < 10*time.Millisecond:
		return fmt.Sprintf("%.1fms", d.Seconds()*1000)
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return Age(d)
}

// Path writes the home folder as ~.
func Path(path string) string {
	home, err := os.UserHomeDir()
	if rest, inside := strings.CutPrefix(path, home); err == nil && inside && (rest == "" || rest[0] == filepath.Separator) {
		return "~" + rest
	}
	return path
}
