package shard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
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

// PackFolder packs the files of a shard that is not running, and returns how many
// are left. It needs no replay first: the log mends a record in either tier.
func PackFolder(ctx context.Context, folder *cluster.Folder, logger *slog.Logger, progress func(moved int64)) (left int64, err error) {
	disk := volume{dir: folder.Path(".")}
	store, err := openStore(folder, fsstore.Options{LooseLimit: fsstore.NeverPack, MustHavePack: true, HasRoom: disk.hasRoomToPack, Logger: logger})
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
func (s *replica) Pack(context.Context) error {
	ctx, release, err := s.useAtLength(s.running)
	if err != nil {
		return err
	}
	switch {
	case s.looseLimit == fsstore.NeverPack:
		err = wire.ErrNeverPacks
	case s.readOnly || !s.volume.hasRoomToPack():
		err = wire.ErrFull
	case s.packing.running.CompareAndSwap(false, true):
		s.packing.failure.Store(nil)
		s.duties.Go(func() {
			defer release()
			defer s.packing.running.Store(false)
			if err := s.store.Pack(ctx); err != nil {
				s.packing.failure.Store(new(err.Error()))
			}
		})
		return nil
	}
	release()
	return err
}

// Loose implements wire.Shard.
func (s *replica) Loose(_ context.Context, key string) (bool, error) {
	release, err := s.use()
	if err != nil {
		return false, err
	}
	defer release()
	return s.store.Loose(key)
}
