package usage

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestSharedPagesCountOnce(t *testing.T) {
	const size, copies = 16 << 20, 8
	file, err := os.Create(filepath.Join(t.TempDir(), "pages"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if err := file.Truncate(size); err != nil {
		t.Fatal(err)
	}
	before := Of(t.Context(), int32(os.Getpid()))
	for range copies {
		pages, err := syscall.Mmap(int(file.Fd()), 0, size, syscall.PROT_READ, syscall.MAP_SHARED|syscall.MAP_POPULATE)
		if err != nil {
			t.Fatal(err)
		}
		defer syscall.Munmap(pages) //nolint:errcheck // the test is over
	}
	after := Of(t.Context(), int32(os.Getpid()))
	if grown := after.Memory - before.Memory; grown < size/2 || grown > 2*size || after.Private-before.Private > size/2 {
		t.Errorf("%d mappings of the same %d bytes took memory from %+v to %+v", copies, size, before, after)
	}
}
