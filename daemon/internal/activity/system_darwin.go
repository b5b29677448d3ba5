package activity

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// The functions of libproc. The flavours and layouts below are those of sys/proc_info.h and sys/resource.h.
var (
	pidInfo      func(pid, flavour int32, arg uint64, into unsafe.Pointer, size int32) int32
	fileInfo     func(pid, fd, flavour int32, into unsafe.Pointer, size int32) int32
	pidUsage     func(pid, flavour int32, into unsafe.Pointer) int32
	listChildren func(pid int32, into unsafe.Pointer, size int32) int32
)

func init() {
	for name, function := range map[string]any{"proc_pidinfo": &pidInfo, "proc_pidfdinfo": &fileInfo, "proc_pid_rusage": &pidUsage, "proc_listchildpids": &listChildren} {
		purego.RegisterLibFunc(function, purego.RTLD_DEFAULT, name)
	}
}

// inspect cannot see a watch through FSEvents, which has no open file, and shows only by the wake-ups that it causes.
func inspect(pid, _ int) (s sample, err error) {
	const listFiles, usageV4, vnodePath = 1, 4, 2
	const userTime, systemTime, diskWrites, logicalWrites = 2, 3, 19, 29
	const vnode, socket, pathAt = 1, 2, 176
	var usage [37]uint64
	var files [256]struct{ fd, kind int32 }
	size := pidInfo(int32(pid), listFiles, 0, unsafe.Pointer(&files), int32(unsafe.Sizeof(files)))
	if size <= 0 || size == int32(unsafe.Sizeof(files)) || pidUsage(int32(pid), usageV4, unsafe.Pointer(&usage)) != 0 {
		return s, errors.ErrUnsupported
	}
	for _, file := range files[:size/8] {
		var info [pathAt + unix.PathMax]byte
		switch {
		case file.fd <= 2:
		case file.kind == socket:
			s.busy = cmp.Or(s.busy, holdsSocket)
		case file.kind == vnode:
			// Locks, and watches of single files, are open files here.
			fileInfo(int32(pid), file.fd, vnodePath, unsafe.Pointer(&info), int32(len(info)))
			if !slices.Contains(inertFiles, unix.ByteSliceToString(info[pathAt:])) {
				s.busy = cmp.Or(s.busy, holdsFile)
			}
		}
	}
	if usage[diskWrites]+usage[logicalWrites] > 0 {
		s.busy = cmp.Or(s.busy, wroteFile)
	}
	s.runs = fmt.Sprint(pid, usage[userTime], usage[systemTime])
	return s, nil
}

func children(pid int) (pids []int, _ error) {
	var found [4096]int32
	count := listChildren(int32(pid), unsafe.Pointer(&found), int32(unsafe.Sizeof(found)))
	for _, child := range found[:max(count, 0)] {
		pids = append(pids, int(child))
	}
	return pids, nil
}

func sessionOf(pid int) int {
	session, _ := unix.Getsid(pid)
	return session
}

func countsWrites(string) bool { return true }
