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
	// chunkFiles is how many files share one sync of the pack.
	chunkFiles = 2000

	// workSlice is how long the packer works before it rests for as long, so that
	// it never takes more than half a core, nor the disk for long.
	workSlice = 2 * time.Millisecond

	// retryInterval follows a failure, and a round that could pack nothing.
	retryInterval = time.Minute

	walkPollInterval = 100 * time.Millisecond
)

var errNoRoom = errors.New("the disk has too little room to copy files before removing them")

// packer is the state of the one goroutine that moves files to the pack.
type packer struct {
	wake    bell.Bell
	stop    context.CancelFunc
	running sync.WaitGroup
	// working lets one count or one pack run at a time.
	working sync.Mutex
	// copying is held for reading by each Walk, during which nothing is copied.
	copying sync.RWMutex

	// counting guards counted, which says that every file has been counted and covered since the start.
	counting sync.Mutex
	counted  bool

	nextRing int
	busy     atomic.Int32
	moved    atomic.Int64
	pacer    *pace.Pacer
}

// yield rests if the packer has used up its slice.
func (p *packer) yield(ctx context.Context) error {
	p.pacer.Step()
	return ctx.Err()
}

// Stats describes a store's tiers.
type Stats struct {
	// Loose counts files. It is low for a short while after a start, until they have been counted.
	Loose int64
	// Moved counts the files that have been packed since the start.
	Moved int64
	// Packing says that the packer is at work.
	Packing   bool
	PackBytes int64
}

// Stats reads counters only.
func (s *Store) Stats() Stats {
	return Stats{
		Loose: max(0, s.loose.Load()), Moved: s.packer.moved.Load(), Packing: s.packer.busy.Load() > 0,
		PackBytes: s.pack.diskBytes(),
	}
}

// overLimit reports whether there would be too many files even without some of them.
func (s *Store) overLimit(without int64) bool {
	return s.options.LooseLimit != NeverPack && s.loose.Load()-without > s.options.LooseLimit
}

// keepPacking counts the files, and then packs ring after ring whenever they are over the limit.
func (s *Store) keepPacking(ctx context.Context) {
	if err := s.countFiles(ctx); err != nil && ctx.Err() == nil {
		s.options.Logger.Error("the files cannot be counted", "cause", err)
	}
	for ctx.Err() == nil {
		moved := s.packer.moved.Load()
		err := s.packRings(ctx, func(taken int) bool { return s.overLimit(int64(taken)) })
		wake, retry := s.packer.wake, (<-chan time.Time)(nil)
		switch {
		case err != nil && ctx.Err() == nil:
			s.options.Logger.Error("packing failed, and will be tried again", "cause", err)
			wake, retry = nil, time.After(retryInterval)
		case s.overLimit(0) && s.packer.moved.Load() > moved:
			continue
		case s.overLimit(0): // only damaged files are left
			retry = time.After(retryInterval)
		}
		select {
		case <-ctx.Done():
		case <-wake:
		case <-retry:
		}
	}
}

// Pack moves every intact file to the pack, whatever the limit. Files that are
// written meanwhile may stay.
func (s *Store) Pack(ctx context.Context) error {
	return s.packRings(ctx, func(int) bool { return true })
}

// packRings goes round the rings once at most, for as long as more, which is told
// how many files are taken but not yet moved, asks for another.
func (s *Store) packRings(ctx context.Context, more func(taken int) bool) error {
	if !more(0) {
		return nil
	}
	s.packer.busy.Add(1)
	defer s.packer.busy.Add(-1)
	s.packer.working.Lock()
	defer s.packer.working.Unlock()

	// A chunk spans rings, since each sync of the pack leads to some rewriting of it.
	var chunk []string
	take := func(key string) error {
		if chunk = append(chunk, key); len(chunk) < chunkFiles {
			return nil
		}
		defer func() { chunk = chunk[:0] }()
		return s.packChunk(ctx, chunk)
	}
	for rings := 0; rings < ring.Count && more(len(chunk)); rings++ {
		number := s.packer.nextRing
		s.packer.nextRing = (number + 1) % ring.Count
		if err := s.surveyRing(ctx, number, take); err != nil {
			return fmt.Errorf("pack ring %02d: %w", number, err)
		}
	}
	if len(chunk) == 0 {
		return nil
	}
	return s.packChunk(ctx, chunk)
}

// countFiles counts the files, and covers each with an entry in the pack. It does so only once.
func (s *Store) countFiles(ctx context.Context) error {
	s.packer.counting.Lock()
	defer s.packer.counting.Unlock()
	if s.packer.counted {
		return nil
	}
	s.packer.working.Lock()
	defer s.packer.working.Unlock()
	for number := range ring.Count {
		if err := s.surveyRing(ctx, number, s.coverOldFile); err != nil {
			return err
		}
	}
	s.packer.counted = true
	return nil
}

// surveyRing hands a ring's files to take, corrects their count, and removes litter.
func (s *Store) surveyRing(ctx context.Context, number int, take func(key string) error) error {
	r := &s.rings[number]
	r.Lock()
	miscount := -r.files
	s.tree.hints[number].beginListing()
	r.Unlock()

	err := s.tree.ringEntries(number, func(key string) error {
		miscount++
		return errors.Join(take(key), s.packer.yield(ctx))
	}, func(dir string) {
		r.Lock()
		defer r.Unlock()
		s.tree.removeLitter(dir)
	})
	if err == nil {
		r.Lock()
		defer r.Unlock()
		s.tree.hints[number].endListing()
		r.files += miscount
		s.loose.Add(miscount)
	}
	return err
}

// packChunk can be killed at any point: at worst a key is in both tiers, with one value.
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
	return s.unlinkPacked(ctx, keys)
}

func (s *Store) copyToPack(ctx context.Context, keys []string) error {
	// Not Lock, which would hold up a second Walk for as long as the first lasts.
	for !s.packer.copying.TryLock() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(walkPollInterval):
		}
	}
	defer s.packer.copying.Unlock()
	// Under the key's lock, or a delete between the read and the write would be undone.
	return s.eachIntactFile(ctx, keys, func(key string, value []byte) (int64, error) {
		return 0, s.pack.put(key, value)
	})
}

// unlinkPacked removes each file whose value the pack has. One that changed since it was copied stays.
func (s *Store) unlinkPacked(ctx context.Context, keys []string) error {
	return s.eachIntactFile(ctx, keys, func(key string, value []byte) (int64, error) {
		packed, err := s.pack.get(key)
		if errors.Is(err, ErrAbsent) || err == nil && !bytes.Equal(packed, value) {
			return 0, nil
		}
		if err == nil {
			err = s.tree.delete(key)
		}
		if err == nil {
			s.packer.moved.Add(1)
		}
		return -1, err
	})
}

// eachIntactFile passes over a damaged file, which must go on hiding any older value in the pack.
func (s *Store) eachIntactFile(ctx context.Context, keys []string, do func(key string, value []byte) (files int64, err error)) error {
	for _, key := range keys {
		err := s.change(key, func(bool) (int64, error) {
			value, err := s.tree.get(key)
			if errors.Is(err, ErrAbsent) || errors.Is(err, ErrDamaged) {
				return 0, nil
			}
			if err != nil {
				return 0, err
			}
			return do(key, value)
		})
		if err := errors.Join(err, s.packer.yield(ctx)); err != nil {
			return err
		}
	}
	return nil
}
