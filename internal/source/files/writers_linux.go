package files

import (
	"errors"
	"slices"
	"syscall"
)

// writersOf asks the kernel for a read lease, which it refuses while any
// process has the file open for writing. Only the file's owner or root may ask.
func writersOf(path string) writers {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return unknownWriters
	}
	defer func() { _ = syscall.Close(fd) }() // this also gives up the lease
	_, _, errno := syscall.Syscall(syscall.SYS_FCNTL, uintptr(fd), syscall.F_SETLEASE, syscall.F_RDLCK)
	switch {
	case onNetwork(fd):
	case errno == 0:
		return noWriter
	case errors.Is(errno, syscall.EAGAIN):
		return someWriter
	}
	return unknownWriters
}

// onNetwork reports whether the file is on NFS or SMB, which refuse leases on idle files too.
func onNetwork(fd int) bool {
	const nfs, cifs, smb2 = 0x6969, 0xff534d42, 0xfe534d42
	var system syscall.Statfs_t
	return syscall.Fstatfs(fd, &system) != nil || slices.Contains([]uint32{nfs, cifs, smb2}, uint32(system.Type))
}
