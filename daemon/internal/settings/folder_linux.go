package settings

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// folderID includes the time of birth, since a new folder is often given the inode of the one just deleted.
// A file system that keeps no such time gives 0, but it cannot reuse the inode of a running server's folder.
func folderID(dir string) string {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, dir, 0, unix.STATX_INO|unix.STATX_BTIME, &stat) != nil {
		return ""
	}
	return fmt.Sprint(stat.Dev_major, stat.Dev_minor, stat.Ino, stat.Btime.Sec, stat.Btime.Nsec)
}
