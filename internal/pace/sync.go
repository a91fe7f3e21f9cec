package pace

import "syscall"

// File is an *os.File, or a type that embeds one.
type File interface {
	syscall.Conn
	Name() string
	Sync() error
}
