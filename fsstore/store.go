// Package fsstore keeps bytes by key, one file a key, at the paths that package
// ring gives. It knows nothing of what the bytes mean.
//
// A file is replaced by rename and ends in a checksum, so a reader sees a whole
// value or an error. A damaged file is never reported as absent. Writes are not
// durable until Sync returns: callers keep a log of their own until then.
package fsstore

import (
	"errors"
	"fmt"
	"strings"
)

var (
	// ErrAbsent means that the store holds nothing under the key.
	ErrAbsent = errors.New("no such key")

	// ErrDamaged means that the key's stored bytes fail their check.
	ErrDamaged = errors.New("damaged record")

	// ErrBadKey means that the key cannot name a file.
	ErrBadKey = errors.New("key cannot be stored")
)

// maxNameBytes is the longest file name on every filesystem that we run on.
const maxNameBytes = 255

// Store is safe for concurrent use. Only one process may use a folder at a time.
type Store struct {
	tree *tree
}

// Open opens the store in an existing folder.
func Open(dir string) (*Store, error) {
	tree, err := openTree(dir)
	if err != nil {
		return nil, fmt.Errorf("open store %s: %w", dir, err)
	}
	return &Store{tree: tree}, nil
}

// Get returns the key's value, which the caller may keep.
func (s *Store) Get(key string) ([]byte, error) {
	if err := checkKey(key); err != nil {
		return nil, err
	}
	return s.tree.get(key)
}

// Put sets the key's value.
func (s *Store) Put(key string, value []byte) error {
	if err := checkKey(key); err != nil {
		return err
	}
	return s.tree.put(key, value)
}

// Delete removes the key. Removing an absent key is no error.
func (s *Store) Delete(key string) error {
	if err := checkKey(key); err != nil {
		return err
	}
	return s.tree.delete(key)
}

// Walk calls visit for each key of one prefix, in no promised order, and stops
// at the first error that visit returns. A key that cannot be read is visited
// with the reason in place of a value. Keys written meanwhile may be missed.
func (s *Store) Walk(prefix byte, visit func(key string, value []byte, err error) error) error {
	return s.tree.walk(prefix, visit)
}

// Sync makes every write that has returned durable.
func (s *Store) Sync() error {
	return s.tree.sync()
}

// Close releases the folder. No other call may be under way.
func (s *Store) Close() error {
	return s.tree.close()
}

func checkKey(key string) error {
	nameBytes := len(key) + (len("%2F")-1)*strings.Count(key, "/")
	if key == "" || key == "." || key == ".." || nameBytes > maxNameBytes || strings.ContainsAny(key, "%\n\x00") {
		return fmt.Errorf("%w: %q", ErrBadKey, key)
	}
	return nil
}
