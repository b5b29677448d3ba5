package main

import (
	"os/exec"
	"strings"
	"testing"
)

// Each of these would cost every shim memory and start time, by its initializers alone.
func TestTheShimImportsNothingHeavy(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", ".").CombinedOutput()
	if err != nil {
		t.Fatal(err, string(out))
	}
	for name := range strings.FieldsSeq(string(out)) {
		for _, heavy := range []string{
			"google.golang.org/grpc", "google.golang.org/protobuf/reflect", "github.com/mark3labs", "github.com/spf13",
			"github.com/mcpmux/mcpmux/internal/config", "encoding/json", "log/slog", "regexp", "runtime/metrics", "text/template",
		} {
			if strings.HasPrefix(name, heavy) {
				t.Errorf("it imports %s", name)
			}
		}
	}
}
