package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"shortring/internal/pace"
)

var errNotJSON = fmt.Errorf("%w, and cannot be decoded", ErrDamaged)

// ReadJSON decodes a small file that WriteJSON wrote into value. It fails with ErrDamaged if the file is damaged, and
// no check file tells what it held.
func (f *Folder) ReadJSON(name string, value any) error {
	_, err := f.readJSON(name, value)
	return err
}

// readJSON is ReadJSON, but also returns the content that it decoded.
func (f *Folder) readJSON(name string, value any) ([]byte, error) {
	var content []byte
	var err error
	if file, found := f.plainFile(name); found {
		content, err = file.read()
	} else {
		content, err = readChecksummed(f.Path(name))
	}
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(content, value); err != nil {
		return nil, fmt.Errorf("%s %w: %w", f.Path(name), errNotJSON, err)
	}
	return content, nil
}

// readChecksummed reads a JSON object that holds its own checksum, or that is too old to have one.
func readChecksummed(path string) ([]byte, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if checksumHolds(content) || predatesChecksums(content) && json.Valid(content) {
		return content, nil
	}
	return nil, fmt.Errorf("%s %w: it fails its checksum", path, ErrDamaged)
}

// WriteJSON replaces a small file with value as JSON, as WriteFile does. A plain file gets a check file. For any other
// file, value must be a struct, and the checksum is put into the JSON object.
func (f *Folder) WriteJSON(name string, value any) error {
	object, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("encode %s: %w", name, err)
	}
	if _, found := f.plainFile(name); found {
		return f.WriteLine(name, string(object))
	}
	return writeChecksummed(f.Path(name), object)
}

func writeChecksummed(path string, object []byte) error {
	content, err := addChecksum(object)
	if err != nil {
		return fmt.Errorf("encode %s: %w", path, err)
	}
	return WriteFile(path, content)
}

// WriteLine replaces a small file with one line, as WriteFile does. If the file is a plain file, WriteLine replaces
// its check file too.
func (f *Folder) WriteLine(name, line string) error {
	content := []byte(line + "\n")
	if file, found := f.plainFile(name); found {
		return file.write(content)
	}
	return WriteFile(f.Path(name), content)
}

// ReadLine reads a file that WriteLine wrote. If the file is damaged, it returns
// what the file held before, or else fails with ErrDamaged. It needs no lock.
func ReadLine(path string) (string, error) {
	content, err := plainFileAt(path).read()
	return strings.TrimSpace(string(content)), err
}

// WriteFile replaces a file atomically and durably. Only the file's owner may read it.
func WriteFile(path string, content []byte) error {
	dir, name := filepath.Split(path)
	scratch := filepath.Join(dir, "."+name+".new")
	file, err := os.OpenFile(scratch, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, pace.Sync(file), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(scratch, path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// removeFile removes a file durably, if it exists.
func removeFile(path string) error {
	err := os.Remove(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// SyncDir makes the names in a directory durable.
func SyncDir(name string) error {
	dir, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(pace.Sync(dir), dir.Close())
}
