package disk

import (
	"errors"
	"os"
)

// Reserve makes a file that takes up space, so that removing it later gives room.
func Reserve(path string, bytes int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, fileMode)
	if err != nil {
		return err
	}
	return errors.Join(allocate(file, bytes), file.Close())
}
