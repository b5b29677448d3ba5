package http

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"
)

const (
	// longestWait is the longest Retry-After that a call waits out. During a longer one calls fail at once.
	longestWait = 30 * time.Second
	// longestHold bounds what one stray header can cost.
	longestHold = time.Hour
)

// holds maps an instance's identity to the time before which its server wants
// no request. It outlives a link, so that a restart does not cut the wait short.
var holds sync.Map

type holdKey struct{ identity, url string }

func (c *client) holdKey() holdKey { return holdKey{c.launch.Identity, c.launch.URL} }

// noteRetryAfter reports whether the response asks for a wait.
func (c *client) noteRetryAfter(response *http.Response) bool {
	if response.StatusCode != http.StatusTooManyRequests && response.StatusCode != http.StatusServiceUnavailable {
		return false
	}
	wait, ok := retryAfter(response.Header, time.Now())
	if ok {
		holds.Store(c.holdKey(), time.Now().Round(0).Add(min(wait, longestHold)))
	}
	return ok
}

// retryAfter counts a date from the server's own clock, where it tells the time.
func retryAfter(header http.Header, now time.Time) (time.Duration, bool) {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second, true
	}
	if date, err := http.ParseTime(header.Get("Date")); err == nil {
		now = date
	}
	date, err := http.ParseTime(value)
	return date.Sub(now), err == nil
}

func (c *client) awaitTurn(ctx context.Context) error {
	for {
		until, held := holds.Load(c.holdKey())
		if !held {
			return nil
		}
		wait := time.Until(until.(time.Time))
		if wait > longestWait {
			return &refusal{
				status: http.StatusTooManyRequests,
				text:   fmt.Sprintf("%s has asked for no requests for another %v (Retry-After); try again then", c.host(), wait.Round(time.Second)),
			}
		}
		if err := pause(ctx, wait); err != nil {
			return err
		}
		holds.CompareAndDelete(c.holdKey(), until)
	}
}
