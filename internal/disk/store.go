package disk

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/atomicfs"
)

// failureResetGap is the time without a failed flush or compaction after which earlier failures no longer count.
const failureResetGap = time.Minute

// StoreOptions says where and how a Pebble store is opened.
type StoreOptions struct {
	Disk       Disk
	CacheBytes int64
	// ReadOnly opens the store for reading only, which needs no free disk space.
	ReadOnly bool
	Logger   *slog.Logger
	// GuardManifest makes Open fail with ErrManifest if the manifest is damaged. Without it, Pebble might open the
	// store without its newest tables, and delete them. Set it for a store that cannot be rebuilt.
	GuardManifest bool
	// SpareManifest, with GuardManifest, keeps a copy of the manifest for Salvage.
	SpareManifest bool
	// Damaged, if set, is called whenever a compaction or other work in the background meets damage. It must not block.
	Damaged func(error)
	// Halted, if set, is called once when the store halts and can no longer be written to. It must not block.
	Halted func(error)
}

// Store is a Pebble database that halts when its writes keep failing. A halted store can still be read and closed, but
// it makes nothing more durable.
type Store struct {
	*pebble.DB
	dir   string
	files *haltingFS
	// sideFiles is the filesystem in a form that neither waits for room nor halts the store.
	sideFiles vfs.FS
	// guard is nil unless StoreOptions.GuardManifest was set.
	guard   *manifestGuard
	logger  *slog.Logger
	damaged func(error)

	mu sync.Mutex
	// failures counts the flushes and compactions that have failed since the last gap of failureResetGap.
	failures    int
	lastFailure time.Time
}

// Open opens the store in dir, and creates it if it is missing. part is the store's name in logs and errors.
func (o StoreOptions) Open(dir, part string) (*Store, error) {
	return o.OpenWith(dir, part, func(*pebble.Options) {})
}

// OpenWith is like Open, but lets adjust change the shared Pebble settings first. If the store exists but cannot be
// written to, it is still opened, and is halted from the start.
func (o StoreOptions) OpenWith(dir, part string, adjust func(*pebble.Options)) (*Store, error) {
	logger := o.Logger.With("part", part)
	settings := PebbleOptions(o.Disk, o.CacheBytes, logger)
	settings.ReadOnly = o.ReadOnly
	adjust(settings)
	s := &Store{dir: dir, sideFiles: withoutWaiting(o.Disk), logger: logger, damaged: o.Damaged}
	if o.GuardManifest {
		s.guard = &manifestGuard{FS: settings.FS, dir: dir, keepSpare: o.SpareManifest, syncedBytes: map[string]int64{}}
		settings.FS = s.guard
	}
	s.files = newHaltingFS(settings.FS, part, o.Halted)
	settings.FS = s.files
	settings.EventListener.BackgroundError = s.noteFailure

	err := s.open(dir, settings)
	if Refused(err) {
		s.files.halt(err) // Report a halt, so that the caller does not take this for damage and replace the store.
	}
	if err != nil {
		return nil, err
	}
	if s.Err() != nil {
		manifest, _ := atomicfs.ReadMarker(s.files.FS, dir, manifestMarker) // An error also leaves it empty.
		if manifest == "" {
			return nil, errors.Join(s.Err(), s.Close()) // The store did not exist, and was created only in memory.
		}
	}
	return s, nil
}

func (s *Store) open(dir string, settings *pebble.Options) (err error) {
	if s.guard == nil {
		s.DB, err = pebble.Open(dir, settings)
		return err
	}
	isDamage := func(err error) bool {
		return err != nil && !Refused(err) && !Full(err) && !errors.Is(err, pebble.ErrDBDoesNotExist)
	}
	err = s.guard.verify(settings)
	if isDamage(err) {
		return fmt.Errorf("%w: %w", ErrManifest, err)
	}
	if err != nil {
		return err
	}
	s.DB, err = pebble.Open(dir, settings)
	if isDamage(err) {
		return fmt.Errorf("%w: %w", s.guard.classifyDamage(settings), err)
	}
	if err == nil && !settings.ReadOnly {
		s.guard.recordLength(s.files)
	}
	return err
}

// noteFailure is called for each flush or compaction that fails, and halts the store if failures persist. Pebble
// retries as soon as this function returns, so the pause between tries is made here.
func (s *Store) noteFailure(err error) {
	switch {
	case errors.Is(err, errHalted):
		return // haltingFS.createTable has already paused.
	case pebble.IsCorruptionError(err):
		s.logger.Error("a compaction has met damage", "cause", err.Error())
		if s.damaged != nil {
			s.damaged(err)
		}
		return // Pebble itself waits a while before it compacts that range again.
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.lastFailure) > failureResetGap {
		s.failures = 0
		s.logger.Warn("a flush or a compaction has failed, and is tried again", "cause", err.Error())
	}
	s.failures++
	s.lastFailure = time.Now()
	if s.failures >= maxWriteTries {
		s.files.halt(err)
	}
	time.Sleep(writeRetryInterval)
}

// Err returns the reason why the store has halted, or nil. Callers must stop writing once it has halted.
func (s *Store) Err() error {
	return s.files.err()
}

// Flush makes all writes durable, or returns why the store has halted.
func (s *Store) Flush() error {
	if err := s.Err(); err != nil {
		return err
	}
	err := s.DB.Flush()
	if err == nil && s.guard != nil {
		s.guard.recordLength(s.files)
	}
	return errors.Join(err, s.Err())
}

// Purge runs the package's Purge function on this store. It also fails if the store has halted.
func (s *Store) Purge(ctx context.Context, spans []Span) error {
	return errors.Join(Purge(ctx, s.DB, spans), s.Err())
}

// Close closes the store. No other call may be under way.
func (s *Store) Close() error {
	close(s.files.closing)
	err := s.DB.Close()
	if s.guard != nil {
		s.guard.recordLength(s.files) // Compactions may have added to the manifest since the last flush.
		err = errors.Join(err, s.guard.close())
	}
	return err
}
