//go:build unix

package incus

import "syscall"

func writable(path string) bool {
	const writeOK = 2
	return syscall.Access(path, writeOK) == nil
}
