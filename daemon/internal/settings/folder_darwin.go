package settings

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// folderID includes the time of birth, since a new folder may be given the inode of the one just deleted.
func folderID(dir string) string {
	var stat unix.Stat_t
	if unix.Stat(dir, &stat) != nil {
		return ""
	}
	return fmt.Sprint(stat.Dev, stat.Ino, stat.Btim.Nano())
}
