package fsstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"shortring/internal/bell"
	"shortring/internal/pace"
	"shortring/ring"
)

const (
	// chunkFiles is how many files are copied to the pack before it is synced and those files are removed.
	chunkFiles = 2000

	// workSlice is how long the packer works before it rests for the same time. The packer therefore never uses more
	// than half a core, and never occupies the disk for long.
	workSlice = 2 * time.Millisecond

	// retryInterval is how long the packer waits after a failure, or after a round in which it could pack nothing.
	retryInterval = time.Minute

	// walkPollInterval is how often the packer checks whether the walks that keep it from copying have ended.
	walkPollInterval = 100 * time.Millisecond
)

var errNoRoom = errors.New("the disk has too little room to copy files before removing them")

// packer is the state of the one goroutine that moves files to the pack.
type packer struct {
	wake bell.Bell
	// working is held while files are listed or packed, so that only one such pass runs at a time.
	working sync.Mutex
	// copying is locked for writing while files are copied to the pack. Walk and SalvagePack lock it for reading, so
	// that nothing is copied while they run.
	copying sync.RWMutex

	nextRing int
	busy     atomic.Int32
	moved    atomic.Int64
	pacer    *pace.Pacer
}

// yield sleeps if the packer is due for a rest, and returns the context's error.
func (p *packer) yield(ctx context.Context) error {
	p.pacer.Step()
	return ctx.Err()
}

// Stats describes a store's tiers.
type Stats struct {
	// Loose is the number of files. One that another program has added or removed counts once its ring is listed.
	Loose int64
	// Moved is the number of files that have been packed since Open.
	Moved int64
	// Packing is true while files are being packed.
	Packing   bool
	PackBytes int64
	// FilterBytes is the size of the filter of the pack's keys, or 0 while every key is looked up in the pack.
	FilterBytes int64
}

// Stats returns the store's counters and the size of the pack on disk. It reads no keys.
func (s *Store) Stats() Stats {
	return Stats{
		Loose:       max(0, s.loose.Load()),
		Moved:       s.packer.moved.Load(),
		Packing:     s.packer.busy.Load() > 0,
		PackBytes:   s.pack.diskBytes(),
		FilterBytes: s.pack.filter.bytesInUse(),
	}
}

// overLimit reports whether the store would still have more files than LooseLimit after removing the given number.
func (s *Store) overLimit(removed int64) bool {
	return s.options.LooseLimit != NeverPack && s.loose.Load()-removed > s.options.LooseLimit
}

// runPacker is the packer's goroutine. It lists the rings that have few files, and then packs one ring after another
// whenever there are more files than the limit allows.
func (s *Store) runPacker(ctx context.Context) {
	for _, number := range s.smallRings {
		if err := s.listOnce(ctx, number); err != nil && ctx.Err() == nil {
			s.options.Logger.Error("the files cannot be listed", "cause", err)
			break
		}
	}
	for ctx.Err() == nil {
		moved := s.packer.moved.Load()
		err := s.packRings(ctx, func(taken int) bool { return s.overLimit(int64(taken)) })
		wake := s.packer.wake
		var retry <-chan time.Time
		switch {
		case err != nil && ctx.Err() == nil:
			s.options.Logger.Error("packing failed, and will be tried again", "cause", err)
			wake = nil
			retry = time.After(retryInterval)
		case s.overLimit(0) && s.packer.moved.Load() > moved:
			continue
		case s.overLimit(0): // Only damaged files are left, and they cannot be packed.
			retry = time.After(retryInterval)
		}
		select {
		case <-ctx.Done():
		case <-wake:
		case <-retry:
		}
	}
}

// Pack moves every intact file to the pack, regardless of LooseLimit. Files that are written during the call may stay.
func (s *Store) Pack(ctx context.Context) error {
	return s.packRings(ctx, func(int) bool { return true })
}

// packRings packs the rings in turn, each at most once, starting where the last call stopped. Before each ring it calls
// more, and stops if that returns false. more gets the number of files that have been listed but not yet moved.
func (s *Store) packRings(ctx context.Context, more func(taken int) bool) error {
	if !more(0) {
		return nil
	}
	s.packer.busy.Add(1)
	defer s.packer.busy.Add(-1)
	s.packer.working.Lock()
	defer s.packer.working.Unlock()

	// A chunk may hold files of several rings. That keeps syncs few, and each sync makes Pebble rewrite part of the
	// pack.
	var chunk []string
	for rings := 0; rings < ring.Count && more(len(chunk)); rings++ {
		number := s.packer.nextRing
		s.packer.nextRing = (number + 1) % ring.Count
		keys, err := s.listRing(number, func() error { return s.packer.yield(ctx) })
		for chunk = append(chunk, keys...); err == nil && len(chunk) >= chunkFiles; chunk = chunk[chunkFiles:] {
			err = s.packChunk(ctx, chunk[:chunkFiles])
		}
		if err != nil {
			return fmt.Errorf("pack ring %02d: %w", number, err)
		}
	}
	if len(chunk) == 0 {
		return nil
	}
	return s.packChunk(ctx, chunk)
}

// packChunk moves the files of the given keys to the pack. A crash at any point is safe: at worst a key is left in both
// tiers, with the same value.
func (s *Store) packChunk(ctx context.Context, keys []string) error {
	if s.options.HasRoom != nil && !s.options.HasRoom() {
		return errNoRoom
	}
	if err := s.copyToPack(ctx, keys); err != nil {
		return err
	}
	// Until the pack is synced, the files are the only durable copy.
	if err := s.pack.sync(); err != nil {
		return err
	}
	// A mark may go only once no power cut can bring its file back.
	err := s.unlinkPacked(ctx, keys)
	if err := s.tree.sync(); err != nil {
		return err
	}
	for _, key := range keys {
		if err := s.settleMark(key); err != nil {
			return err
		}
	}
	return err
}

// copyToPack writes the value of each key's file to the pack, and marks the file as moving. It first waits until no
// walk is running.
func (s *Store) copyToPack(ctx context.Context, keys []string) error {
	// Poll with TryLock. A waiting Lock would block every new Walk for as long as the current Walk lasts.
	for !s.packer.copying.TryLock() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(walkPollInterval):
		}
	}
	defer s.packer.copying.Unlock()
	// Each file is read and copied under its ring's lock. Otherwise a delete between the read and the write would be
	// undone.
	return s.eachIntactFile(ctx, keys, func(key string, value []byte) error {
		return errors.Join(s.pack.put(key, value), s.replaceMark(key, s.readMark(key), movingMark))
	})
}

// unlinkPacked removes each file whose value the pack also holds. A file that has changed since it was copied stays.
func (s *Store) unlinkPacked(ctx context.Context, keys []string) error {
	return s.eachIntactFile(ctx, keys, func(key string, value []byte) error {
		packed, err := s.pack.get(key)
		if errors.Is(err, ErrAbsent) || err == nil && !bytes.Equal(packed, value) {
			return nil
		}
		if err == nil {
			err = s.tree.delete(key)
		}
		if err == nil {
			s.packer.moved.Add(1)
		}
		return err
	})
}

// eachIntactFile calls do, under the ring's lock, with the value of each key's file. It skips keys that have no file.
// It also skips damaged files, which must stay so that reads do not fall back to an older value in the pack.
func (s *Store) eachIntactFile(ctx context.Context, keys []string, do func(key string, value []byte) error) error {
	for _, key := range keys {
		err := s.withKeyLocked(key, func(bool) error {
			value, err := s.tree.get(key)
			if errors.Is(err, ErrAbsent) || errors.Is(err, ErrDamaged) {
				return nil
			}
			if err != nil {
				return err
			}
			return do(key, value)
		})
		if err := errors.Join(err, s.packer.yield(ctx)); err != nil {
			return err
		}
	}
	return nil
}
