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

// restoringFile is a folder's FORMAT until a restore is whole. One rename makes it a node's.
const restoringFile = "restoring"

// FillFolder gives a new or empty folder an identity with a new node id, once fill
// has put the data there. If anything fails, it removes all that it made.
func FillFolder(dir string, identity Identity, peers []Member, fill func(*Folder) error) (Identity, error) {
	if err := mustBeVacant(dir); err != nil {
		return Identity{}, err
	}
	made := missingDirs(dir)
	folder, err := OpenFolder(dir)
	if err != nil {
		return Identity{}, err
	}
	// Again under the lock, since all that is there afterwards is taken for ours.
	if err := mustBeVacant(dir); err != nil {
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
	format, _ := f.plainFile(formatFile)
	return errors.Join(format.writeCheck(identity), SyncDir(f.Path("..")))
}

// clear removes what marks the folder as unfinished last, in case it is cut short too.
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

func mustBeVacant(dir string) error {
	switch names, err := contents(dir); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case slices.Contains(names, restoringFile):
		return unfinishedRestore(dir)
	case len(names) > 0:
		return fmt.Errorf("the data folder %s is not empty (it has %s), and a restore overwrites nothing; choose another folder, or move this one away", dir, names[0])
	}
	return nil
}

func unfinishedRestore(dir string) error {
	return fmt.Errorf("the data folder %s holds a restore that has not finished; unless that is still running, empty the folder and restore again", dir)
}

// contents leaves out what even an empty folder may have.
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
