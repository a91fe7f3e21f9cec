//go:build !linux

package pace

// Sync syncs a file. Only on Linux does it give up the processor meanwhile.
func Sync(file File) error {
	return file.Sync()
}

// SyncData is the same as Sync.
func SyncData(file File) error {
	return file.Sync()
}
