package confine

import (
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

var architectures = map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}

// A program is a seccomp filter. It is assembled here because go-seccomp-bpf lets the calls of
// another architecture pass, and compares 64 bits where the kernel heeds 32.
type program []bpf.Instruction

var (
	allowed = bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	refused = bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.EACCES)}
	absent  = bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)}
)

// filter refuses what that version of Landlock does not.
func filter(abi int, network bool) program {
	const numberAt, architectureAt, firstOfX32 = 0, 4, 1 << 30
	p := program{
		bpf.LoadAbsolute{Off: architectureAt, Size: 4}, bpf.JumpIf{Val: architectures[runtime.GOARCH], SkipTrue: 1}, absent,
		bpf.LoadAbsolute{Off: numberAt, Size: 4}, bpf.JumpIf{Cond: bpf.JumpLessThan, Val: firstOfX32, SkipTrue: 1}, absent,
	}
	// A ring opens sockets with no call that a filter could see. The rest reach the kernel's keyrings and other processes.
	p.on(program{absent}, unix.SYS_IO_URING_SETUP, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY,
		unix.SYS_SHMAT, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN)
	self := uint32(os.Getpid())
	p.on(argumentIn(0, allowed, refused, 0, self), unix.SYS_PRLIMIT64)

	families := []uint32{unix.AF_NETLINK}
	if network {
		families = append(families, unix.AF_INET, unix.AF_INET6)
	}
	if abi >= socketsABI {
		families = append(families, unix.AF_UNIX)
	} else {
		// One of a pair of datagram sockets can send to any address. SOCK_RAW, which means the same, has this bit too.
		p.on(program{argument(1), bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: unix.SOCK_DGRAM, SkipTrue: 1}, allowed, refused}, unix.SYS_SOCKETPAIR)
	}
	p.on(argumentIn(0, allowed, refused, families...), unix.SYS_SOCKET)

	if abi < signalsABI {
		p.on(argumentIn(0, allowed, refused, self), unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO)
		p.on(program{refused}, unix.SYS_PIDFD_SEND_SIGNAL)
		// A file's owner is sent SIGIO.
		const fioSetOwn = 0x8901
		p.on(argumentIn(1, refused, allowed, unix.F_SETOWN, unix.F_SETOWN_EX), unix.SYS_FCNTL)
		p.on(argumentIn(1, refused, allowed, fioSetOwn, unix.SIOCSPGRP), unix.SYS_IOCTL)
	}
	return append(p, allowed)
}

// on has verdict decide those calls.
func (p *program) on(verdict program, calls ...uint32) {
	for _, call := range calls {
		*p = append(append(*p, bpf.JumpIf{Val: call, SkipFalse: uint8(len(verdict))}), verdict...)
	}
}

// argument loads the low half of one.
func argument(n uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: 16 + 8*n, Size: 4} }

func argumentIn(n uint32, then, otherwise bpf.RetConstant, values ...uint32) program {
	p := program{argument(n)}
	p.on(program{then}, values...)
	return append(p, otherwise)
}

func (p program) install() error {
	raw, err := bpf.Assemble(p)
	if err != nil {
		return err
	}
	code := unix.SockFprog{Len: uint16(len(raw)), Filter: (*unix.SockFilter)(unsafe.Pointer(&raw[0]))}
	// Without this flag, some kernels slow a filtered process down against an attack that it is no more open to than before.
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, uintptr(unsafe.Pointer(&code)))
	if errno != 0 {
		return errno
	}
	return nil
}
