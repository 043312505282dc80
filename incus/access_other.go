//go:build !unix

package incus

func writable(path string) bool { return exists(path) }
