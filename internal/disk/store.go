package disk

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs/atomicfs"
)

// burstGap is the time without a failure after which earlier ones are forgotten.
const burstGap = time.Minute

// StoreOptions says where and how a Pebble store is opened.
type StoreOptions struct {
	Disk       Disk
	CacheBytes int64
	// ReadOnly needs no room on the disk.
	ReadOnly bool
	Logger   *slog.Logger
	// GuardManifest is for a store that nothing could replace. If its manifest is damaged, Open
	// fails with ErrManifest, where Pebble might open it without its newest tables and delete them.
	GuardManifest bool
	// Halted, if set, is told once that the store cannot be written to any more. It must not block.
	Halted func(error)
}

// Store is a Pebble database that halts when its writes keep failing. A halted store
// can still be read and closed, but nothing more is made durable.
type Store struct {
	*pebble.DB
	files *haltingFS
	// guard is nil unless it was asked for.
	guard  *manifestGuard
	logger *slog.Logger

	mu sync.Mutex
	// failures counts the flushes and compactions that have failed since the last quiet spell.
	failures    int
	lastFailure time.Time
}

// Open opens the store in dir, or makes it. part names it in the log.
func (o StoreOptions) Open(dir, part string) (*Store, error) {
	return o.OpenWith(dir, part, func(*pebble.Options) {})
}

// OpenWith is Open for a store that adjusts the shared settings. A store that exists
// but cannot be written to is opened all the same, and is halted from the start.
func (o StoreOptions) OpenWith(dir, part string, adjust func(*pebble.Options)) (*Store, error) {
	logger := o.Logger.With("part", part)
	settings := PebbleOptions(o.Disk, o.CacheBytes, logger)
	settings.ReadOnly = o.ReadOnly
	adjust(settings)
	s := &Store{logger: logger}
	if o.GuardManifest {
		s.guard = &manifestGuard{FS: settings.FS, dir: dir, syncedBytes: map[string]int64{}}
		settings.FS = s.guard
	}
	s.files = newHaltingFS(settings.FS, part, o.Halted)
	settings.FS = s.files
	settings.EventListener.BackgroundError = s.noteFailure

	err := s.open(dir, settings)
	if Refused(err) {
		s.files.halt(err) // so that nobody takes it for damage, and replaces the store
	}
	if err != nil {
		return nil, err
	}
	if s.Err() != nil {
		manifest, _ := atomicfs.ReadMarker(s.files.FS, dir, manifestMarker) // it is empty after an error too
		if manifest == "" {
			return nil, errors.Join(s.Err(), s.Close()) // it was made in memory alone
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
		return fmt.Errorf("%w: %w", s.guard.blame(settings), err)
	}
	if err == nil && !settings.ReadOnly {
		s.guard.note(s.files)
	}
	return err
}

// noteFailure hears of each flush or compaction that has failed. Pebble tries
// it again as soon as this returns, so this is where the pause belongs.
func (s *Store) noteFailure(err error) {
	switch {
	case errors.Is(err, errHalted):
		return // the filesystem has paused
	case pebble.IsCorruptionError(err):
		s.logger.Error("a compaction has met damage", "cause", err.Error())
		return // Pebble leaves that range alone for a while
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.lastFailure) > burstGap {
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

// Err returns why the store has halted, or nil. Callers must stop writing once it has.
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
		s.guard.note(s.files)
	}
	return errors.Join(err, s.Err())
}

// Purge rewrites the store's tables over some spans, as the function of that name does.
func (s *Store) Purge(ctx context.Context, spans []Span) error {
	return errors.Join(Purge(ctx, s.DB, spans), s.Err())
}

// Close closes the store. No other call may be under way.
func (s *Store) Close() error {
	close(s.files.closing)
	err := s.DB.Close()
	if s.guard != nil {
		s.guard.note(s.files) // compactions may have followed the last flush
		err = errors.Join(err, s.guard.close())
	}
	return err
}
