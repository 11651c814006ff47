package files

import (
	"errors"
	"slices"
	"syscall"
)

// isOpenForWriting asks the kernel for a read lease, which it refuses while any
// process has the file open for writing. Only the file's owner or root may ask;
// for anyone else the answer is false.
func isOpenForWriting(path string) bool {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer func() { _ = syscall.Close(fd) }() // this also gives up the lease
	_, _, errno := syscall.Syscall(syscall.SYS_FCNTL, uintptr(fd), syscall.F_SETLEASE, syscall.F_RDLCK)
	return errors.Is(errno, syscall.EAGAIN) && !onNetwork(fd)
}

// onNetwork reports whether the file is on NFS or SMB, which refuse leases on idle files too.
func onNetwork(fd int) bool {
	const nfs, cifs, smb2 = 0x6969, 0xff534d42, 0xfe534d42
	var system syscall.Statfs_t
	return syscall.Fstatfs(fd, &system) != nil || slices.Contains([]uint32{nfs, cifs, smb2}, uint32(system.Type))
}
