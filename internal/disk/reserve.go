package disk

import (
	"errors"
	"os"
)

// Reserve creates a file that occupies the given number of bytes, so that removing it later frees that much space.
func Reserve(path string, bytes int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, fileMode)
	if err != nil {
		return err
	}
	return errors.Join(allocate(file, bytes), file.Close())
}
