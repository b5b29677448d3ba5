//go:build unix

package process

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func TestNpxHeedsTheContext(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	stalled := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	}))
	defer stalled.Close() // Waits for npm's connection to end.
	spec := Spec{Command: "npx", Args: []string{"-y", "sample"}, Dir: t.TempDir(), Env: []string{
		"PATH=" + filepath.Dir(harness.Node(t)) + ":/usr/bin:/bin", "HOME=" + t.TempDir(), "npm_config_registry=" + stalled.URL,
	}}
	if _, err := supervisor(t, "").Start(ctx, spec); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
