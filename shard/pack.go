package shard

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"shortring/fsstore"
	"shortring/internal/cluster"
	"shortring/internal/wire"
)

const (
	mostLooseByDefault = 100_000

	// What a link costs as a file on ext4, with its directories.
	looseBytes  = 20_000
	looseInodes = 5

	// looseShare is the part of a small volume that files may take.
	looseShare = 10

	progressInterval = 200 * time.Millisecond

	// packedMark is made after the pack, and says that the folder has one.
	packedMark = "has-pack"
)

// looseLimit returns the limit that was asked for, or the one that suits the volume.
func looseLimit(config Config) (int64, error) {
	switch folds := config.Folder.FoldsCase(); {
	case folds && config.LooseLimit != nil && *config.LooseLimit != 0:
		return 0, fmt.Errorf("%s is on a filesystem that ignores letter case, where two keys would share a file; leave out --loose-limit", config.Folder.Path("."))
	case folds:
		return 0, nil
	case config.LooseLimit != nil:
		return *config.LooseLimit, nil
	}
	var stat unix.Statfs_t
	if err := unix.Statfs(config.Folder.Path("."), &stat); err != nil {
		return 0, fmt.Errorf("measure the volume of %s: %w", config.Folder.Path("."), err)
	}
	return looseLimitFor(&stat), nil
}

func looseLimitFor(stat *unix.Statfs_t) int64 {
	limit := min(mostLooseByDefault, stat.Blocks*uint64(stat.Bsize)/looseShare/looseBytes)
	if stat.Files > 0 {
		limit = min(limit, stat.Files/looseShare/looseInodes)
	}
	return int64(limit)
}

// openStore refuses a folder that has lost its pack. A new, empty one would call
// every packed link absent, and give its key away.
func openStore(folder *cluster.Folder, options fsstore.Options) (*fsstore.Store, error) {
	_, err := os.Stat(folder.Path(packedMark))
	unmarked := errors.Is(err, fs.ErrNotExist)
	options.MustHavePack = !unmarked
	store, err := fsstore.Open(folder.Path("."), options)
	if err == nil && unmarked {
		if err := folder.WriteLine(packedMark, "Links are in the folder \"pack\". Never remove it."); err != nil {
			return nil, errors.Join(err, store.Close())
		}
	}
	return store, err
}

// PackFolder packs the files of a shard that is not running, and returns how many
// are left. It needs no replay first: the log mends a record in either tier.
func PackFolder(ctx context.Context, folder *cluster.Folder, logger *slog.Logger, progress func(moved int64)) (left int64, err error) {
	disk := volume{dir: folder.Path(".")}
	store, err := openStore(folder, fsstore.Options{LooseLimit: fsstore.NeverPack, HasRoom: disk.hasRoomToPack, Logger: logger})
	if err != nil {
		return 0, err
	}
	done := make(chan error, 1)
	go func() { done <- store.Pack(ctx) }()
	for {
		select {
		case err := <-done:
			left := store.Stats().Loose
			return left, errors.Join(err, store.Close())
		case <-time.After(progressInterval):
			progress(store.Stats().Moved)
		}
	}
}

// packing is the state of a pack that an operator asked for.
type packing struct {
	running atomic.Bool
	failure atomic.Pointer[string]
}

// Pack implements wire.Shard.
func (s *Shard) Pack(context.Context) error {
	if s.looseLimit == fsstore.NeverPack {
		return wire.ErrNeverPacks
	}
	if !s.volume.hasRoomToPack() {
		return wire.ErrFull
	}
	if s.packing.running.CompareAndSwap(false, true) {
		s.packing.failure.Store(nil)
		s.duties.Go(func() {
			defer s.packing.running.Store(false)
			if err := s.store.Pack(s.running); err != nil {
				s.packing.failure.Store(new(err.Error()))
			}
		})
	}
	return nil
}

// Loose implements wire.Shard.
func (s *Shard) Loose(_ context.Context, key string) (bool, error) {
	return s.store.Loose(key)
}
