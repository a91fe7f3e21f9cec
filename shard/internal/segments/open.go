package segments

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// defaultSegmentBytes is the size past which a segment is closed. Each segment takes a file descriptor, so the longest
// log that a replica keeps takes about 500.
const defaultSegmentBytes = 16 << 20

// Mode says how a log is opened.
type Mode int

const (
	// ReadWrite creates the log if there is none.
	ReadWrite Mode = iota
	// ReadOnly needs no free disk space. It opens a missing log as an empty one.
	ReadOnly
	// Salvage is like ReadOnly, but also opens a log whose segments are missing or cut short. Their entries are
	// read as damaged.
	Salvage
)

// Open opens the log in dir. It fails if the manifest cannot be read, or if a segment is missing or cut short. Damage
// within a segment shows only when the entries are read.
func Open(files vfs.FS, dir string, mode Mode) (*Store, error) {
	s := &Store{fs: files, dir: dir, readOnly: mode != ReadWrite, segmentBytes: defaultSegmentBytes, segments: map[uint64]*segment{}}
	err := s.load(mode)
	if err == nil && mode == ReadWrite {
		err = s.prepareToWrite()
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Store) load(mode Mode) error {
	names, err := s.fs.List(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	found, err := s.readManifest()
	if err != nil {
		return err
	}
	// The mark and the segments are created only once the manifest is durable.
	if !found && (slices.Contains(names, markName) || slices.ContainsFunc(names, isSegment)) {
		return fmt.Errorf("its manifest: %w", ErrDamaged)
	}
	open := s.manifest.openSpan()
	if open != nil {
		mark, err := s.readFile(markName)
		if err != nil && mode != Salvage {
			return err
		}
		open.advanceToMark(mark)
	}
	for i := range s.manifest.Spans {
		held := &s.manifest.Spans[i]
		if slices.Contains(names, held.name()) {
			err = s.openSegment(held)
		} else {
			err = fmt.Errorf("its file %s is missing", held.name())
		}
		if err != nil && mode != Salvage {
			return err
		}
	}
	s.manifest.Spans = slices.DeleteFunc(s.manifest.Spans, span.empty)
	// The bytes after the last entry may be left from a torn append, so nothing is ever written over them.
	s.manifest.Open = false
	return nil
}

// openSegment opens a segment's file. If it is the open segment, it also finds out where that ends.
func (s *Store) openSegment(held *span) error {
	file, err := s.openFile(held.name())
	if err != nil {
		return err
	}
	opened := &segment{file: file, tag: held.Tag, base: held.Base}
	s.segments[held.Number] = opened
	if held == s.manifest.openSpan() {
		syncedBytes := held.Bytes
		err = opened.findEnd(held)
		if err == nil && !s.readOnly {
			// A kill or a failed sync may have left entries that are not on the disk, and raft will count on them.
			err = opened.rewrite(syncedBytes, held.Bytes)
		}
		if err != nil {
			return err
		}
	}
	info, err := file.Stat()
	if err == nil && info.Size() < held.Bytes {
		return fmt.Errorf("its file %s is cut short", held.name())
	}
	return err
}

// prepareToWrite saves the manifest, which closes the open segment and mends a damaged copy, and removes the segments
// that a crash has left unlisted.
func (s *Store) prepareToWrite() error {
	err := s.fs.MkdirAll(s.dir, 0o750)
	if err == nil {
		err = syncDir(s.fs, s.fs.PathDir(s.dir))
	}
	if err != nil {
		return err
	}
	// A process that was killed may have left the newest copy unsynced, and the other is about to be overwritten.
	_, err = s.manifestFile(s.copies.intact)
	if err == nil {
		err = s.save(s.manifest)
	}
	if err != nil {
		return err
	}
	s.mark, err = s.openFile(markName)
	if err != nil {
		return err
	}
	err = s.removeUnlisted()
	if err != nil {
		return err
	}
	names, err := s.fs.List(s.dir)
	for _, name := range names {
		if isSegment(name) && !slices.ContainsFunc(s.manifest.Spans, func(held span) bool { return held.name() == name }) {
			err = errors.Join(err, s.fs.Remove(s.path(name)))
		}
	}
	return errors.Join(err, syncDir(s.fs, s.dir))
}

func isSegment(name string) bool {
	return strings.HasPrefix(name, segmentPrefix)
}

func (s *Store) path(name string) string {
	return s.fs.PathJoin(s.dir, name)
}

// openFile opens a file of the log. Unless the log is read-only, it creates the file if that is missing.
func (s *Store) openFile(name string) (vfs.File, error) {
	if s.readOnly {
		return s.fs.Open(s.path(name))
	}
	return s.fs.OpenReadWrite(s.path(name), vfs.WriteCategoryUnspecified)
}

// readFile returns the content of a small file, or nothing if the file is missing.
func (s *Store) readFile(name string) ([]byte, error) {
	file, err := s.fs.Open(s.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(file)
	return content, errors.Join(err, file.Close())
}

func syncDir(files vfs.FS, path string) error {
	dir, err := files.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
