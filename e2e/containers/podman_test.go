//go:build linux && podman

package containers

import (
	"path/filepath"
	"testing"

	"github.com/mcpmux/mcpmux/e2e/harness"
)

func init() { engines["podman"] = podman }

// podman has storage of its own, and an image that holds the fake server alone.
func podman(t *testing.T, h *harness.Home) engine {
	fake := h.Fake("a", "-stubborn")
	e := engine{Home: h, env: harness.Obj{}, client: []string{
		harness.Need(t, "podman"), "--root", h.Path("storage"), "--runroot", h.Path("run"), "--tmpdir", h.Path("tmp"),
		"--storage-driver", "vfs", "--runtime", harness.Need(t, "runc"),
	}}
	// podman's default limits are higher than a sandbox may allow.
	e.rest = []string{"--network=none", "--ulimit=nofile=1024", "--ulimit=nproc=1024", "--pull=never", "localhost/fake", "/fake", "-stubborn"}
	h.Env = append(h.Env, "PATH=/usr/bin:/bin:/usr/sbin")
	image := h.Path("image.tar")
	if tar := h.Run(h.Command("tar", "-cf", image, "-C", filepath.Dir(fake.Path), "fake")); tar.Code != 0 {
		t.Fatal(tar.Output())
	}
	if imported := e.do("import", image, "localhost/fake"); imported.Wait() != 0 {
		t.Fatal(imported.Stderr())
	}
	t.Cleanup(func() {
		h.Ctl("stop")
		h.Run(h.Command(e.client[0], append(e.client[1:], "rm", "--all", "--force", "--time=0")...))
	})
	return e
}
