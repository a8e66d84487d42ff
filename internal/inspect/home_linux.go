package inspect

import "golang.org/x/sys/unix"

// fileSystem names the file system that holds dir, if it is one to warn of.
func fileSystem(dir string) string {
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) != nil {
		return ""
	}
	return map[uint32]string{
		unix.TMPFS_MAGIC: "tmpfs", unix.RAMFS_MAGIC: "ramfs", unix.NFS_SUPER_MAGIC: "nfs", unix.V9FS_MAGIC: "9p",
		unix.CIFS_SUPER_MAGIC: "smbfs", unix.SMB2_SUPER_MAGIC: "smbfs",
	}[uint32(stat.Type)]
}
