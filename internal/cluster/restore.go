package cluster

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"shortring/internal/format"
)

// restoringFile holds a folder's identity until a restore is complete. Renaming it to FORMAT then makes the folder
// usable in one step.
const restoringFile = "restoring"

// FillFolder calls fill to put data into a new or empty folder, and then gives the folder an identity with a new node
// id. If anything fails, it removes everything that it and fill have made.
func FillFolder(dir string, identity Identity, peers []Member, fill func(*Folder) error) (Identity, error) {
	if err := checkEmpty(dir); err != nil {
		return Identity{}, err
	}
	made := missingDirs(dir)
	folder, err := OpenFolder(dir)
	if err != nil {
		return Identity{}, err
	}
	// The check is repeated under the lock, because a failure removes everything that is in the folder.
	if err := checkEmpty(dir); err != nil {
		return Identity{}, errors.Join(err, folder.Close())
	}
	identity.Format = format.Latest
	identity.Node = NewID()
	folder.Identity = identity
	if err = folder.fill(peers, fill); err != nil {
		err = errors.Join(err, folder.clear(made))
	}
	return identity, errors.Join(err, folder.Close())
}

func (f *Folder) fill(peers []Member, fill func(*Folder) error) error {
	identity, err := json.Marshal(f.Identity)
	if err != nil {
		return err
	}
	identity = append(identity, '\n')
	if err := WriteFile(f.Path(restoringFile), identity); err != nil {
		return err
	}
	if err := fill(f); err != nil {
		return err
	}
	if len(peers) > 0 {
		if err := f.WriteJSON(PeersFile, peers); err != nil {
			return err
		}
	}
	if err := os.Rename(f.Path(restoringFile), f.Path(formatFile)); err != nil {
		return err
	}
	written, _ := f.plainFile(formatFile)
	return errors.Join(written.writeCheck(identity), SyncDir(f.Path("..")))
}

// clear empties the folder, and removes the directories that were made for it. The file that marks the restore as
// unfinished goes last, in case clear is cut short too.
func (f *Folder) clear(madeDirs []string) error {
	names, err := contents(f.dir)
	for _, name := range names {
		if name != restoringFile {
			err = errors.Join(err, os.RemoveAll(f.Path(name)))
		}
	}
	if err != nil {
		return err
	}
	err = errors.Join(os.RemoveAll(f.Path(restoringFile)), os.Remove(f.Path(lockFile)))
	for _, dir := range madeDirs {
		err = errors.Join(err, os.Remove(dir))
	}
	return err
}

// checkEmpty returns an error unless the folder is missing or empty.
func checkEmpty(dir string) error {
	names, err := contents(dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case slices.Contains(names, restoringFile):
		return unfinishedRestore(dir)
	case len(names) > 0:
		return fmt.Errorf("the data folder %s is not empty (it has %s), and a restore overwrites nothing; "+
			"choose another folder, or move this one away", dir, names[0])
	}
	return nil
}

func unfinishedRestore(dir string) error {
	return fmt.Errorf("the data folder %s holds a restore that has not finished; "+
		"unless that is still running, empty the folder and restore again", dir)
}

// contents returns the names in a folder, except lost+found and the lock file, which even an empty folder may have.
func contents(dir string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Name() != "lost+found" && entry.Name() != lockFile {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// missingDirs returns the folder and those above it that do not exist, deepest first.
func missingDirs(dir string) (missing []string) {
	for dir = filepath.Clean(dir); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		missing = append(missing, dir)
	}
	return missing
}
