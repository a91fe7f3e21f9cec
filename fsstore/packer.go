package fsstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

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
	wake    chan struct{}
	stop    context.CancelFunc
	running sync.WaitGroup
	// working lets one ring be counted or packed at a time.
	working sync.Mutex
	// copying is held for reading by each Walk, during which nothing is copied.
	copying sync.RWMutex

	nextRing int
	busy     atomic.Int32
	moved    atomic.Int64
	rested   time.Time
}

func (p *packer) nudge() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// yield rests if the packer has used up its slice.
func (p *packer) yield(ctx context.Context) error {
	if time.Since(p.rested) > workSlice {
		time.Sleep(workSlice)
		p.rested = time.Now()
	}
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

func (s *Store) overLimit() bool {
	return s.options.LooseLimit != NeverPack && s.loose.Load() > s.options.LooseLimit
}

// keepPacking counts the files, and then packs ring after ring whenever they are over the limit.
func (s *Store) keepPacking(ctx context.Context) {
	for number := range ring.Count {
		if err := s.surveyRing(ctx, number, nil); err != nil && ctx.Err() == nil {
			s.options.Logger.Error("the files cannot be counted", "cause", err)
		}
	}
	for ctx.Err() == nil {
		moved, err := s.packer.moved.Load(), error(nil)
		for rings := 0; rings < ring.Count && s.overLimit() && err == nil; rings++ {
			err = s.packRing(ctx, s.packer.nextRing)
			s.packer.nextRing = (s.packer.nextRing + 1) % ring.Count
		}
		wake, retry := s.packer.wake, (<-chan time.Time)(nil)
		switch {
		case err != nil && ctx.Err() == nil:
			s.options.Logger.Error("packing failed, and will be tried again", "cause", err)
			wake, retry = nil, time.After(retryInterval)
		case s.overLimit() && s.packer.moved.Load() > moved:
			continue
		case s.overLimit(): // only damaged files are left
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
	s.packer.busy.Add(1)
	defer s.packer.busy.Add(-1)
	for number := range ring.Count {
		if err := s.packRing(ctx, number); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) packRing(ctx context.Context, number int) error {
	s.packer.busy.Add(1)
	defer s.packer.busy.Add(-1)
	if err := s.surveyRing(ctx, number, s.packChunk); err != nil {
		return fmt.Errorf("pack ring %02d: %w", number, err)
	}
	return nil
}

// surveyRing counts a ring's files, and hands them to take in chunks, if there is a take.
func (s *Store) surveyRing(ctx context.Context, number int, take func(context.Context, []string) error) error {
	s.packer.working.Lock()
	defer s.packer.working.Unlock()
	r := &s.rings[number]
	r.Lock()
	believed := r.files
	r.Unlock()

	var (
		found int64
		chunk []string
	)
	err := s.tree.ringEntries(number, func(key string) error {
		if found++; take == nil {
			return s.packer.yield(ctx)
		}
		if chunk = append(chunk, key); len(chunk) < chunkFiles {
			return s.packer.yield(ctx)
		}
		defer func() { chunk = chunk[:0] }()
		return take(ctx, chunk)
	}, func(dir string) {
		if take != nil {
			r.Lock()
			defer r.Unlock()
			s.tree.removeLitter(dir)
		}
	})
	if err == nil && len(chunk) > 0 {
		err = take(ctx, chunk)
	}
	if err == nil {
		r.Lock()
		defer r.Unlock()
		r.files += found - believed
		s.loose.Add(found - believed)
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
