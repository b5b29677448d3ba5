package stdio

import "golang.org/x/sys/unix"

// Unread implements transport.Piped. Other systems do not tell the writer of a pipe how full it is.
func (p *pipes) Unread() bool {
	unread := 0
	if raw, err := p.process.Stdin.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { unread, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) })
	}
	return unread > 0
}
