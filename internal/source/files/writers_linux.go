package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

// writerCheck tells whether files are open for writing. It serves one look at a folder.
type writerCheck struct {
	listed  bool
	written []fs.FileInfo
}

func (c *writerCheck) isOpen(path string, info fs.FileInfo) bool {
	if open, known := askByLease(path); known {
		return open
	}
	if !c.listed {
		c.listed, c.written = true, filesBeingWritten()
	}
	return slices.ContainsFunc(c.written, func(other fs.FileInfo) bool { return os.SameFile(info, other) })
}

// askByLease relies on the kernel's refusing a read lease while any process, of
// any user or container, has the file open for writing. Only its owner or root may ask.
func askByLease(path string) (open, known bool) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return false, false
	}
	defer func() { _ = syscall.Close(fd) }() // which also gives up the lease
	if onNetwork(fd) {
		return false, false
	}
	_, _, errno := syscall.Syscall(syscall.SYS_FCNTL, uintptr(fd), syscall.F_SETLEASE, syscall.F_RDLCK)
	open = errors.Is(errno, syscall.EAGAIN)
	return open, open || errno == 0
}

// onNetwork reports a file system that also refuses leases on idle files.
func onNetwork(fd int) bool {
	const nfs, cifs, smb2 = 0x6969, 0xff534d42, 0xfe534d42
	var system syscall.Statfs_t
	return syscall.Fstatfs(fd, &system) != nil || slices.Contains([]uint32{nfs, cifs, smb2}, uint32(system.Type))
}

// filesBeingWritten lists the files open for writing in the processes that this user may inspect.
func filesBeingWritten() (files []fs.FileInfo) {
	links, _ := filepath.Glob("/proc/[0-9]*/fd/*") // the pattern is valid
	for _, link := range links {
		// The link's own permissions are those with which the file was opened.
		if mode, err := os.Lstat(link); err != nil || mode.Mode()&0o200 == 0 {
			continue
		}
		if target, err := os.Readlink(link); err != nil || !strings.HasPrefix(target, "/") {
			continue
		}
		if info, err := os.Stat(link); err == nil && info.Mode().IsRegular() {
			files = append(files, info)
		}
	}
	return files
}
