package links

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"shortring/internal/link"
	"shortring/internal/wire"
)

const (
	spendTimeout = 5 * time.Second
	// maxSpenders bounds the visits that wait for one link.
	maxSpenders = 10_000
	// keptSpenders is how many writes may follow one whose answer was lost, before it can no longer be told from one that failed.
	keptSpenders = 16
	respendPause = 20 * time.Millisecond
)

// ErrUsedUp means that a link has no clicks left, or has ended meanwhile.
var ErrUsedUp = errors.New("the link has no clicks left")

// spenders holds the visits that wait for each link. A link is there while a write for it is under way.
type spenders struct {
	mu      sync.Mutex
	waiting map[string][]chan<- error
}

// Spend takes one of a link's max_clicks, durably. Visits that wait together share one write.
// After any error but ErrUsedUp the click may be gone, but none is ever given twice.
func (s *Service) Spend(stored string) error {
	answer := make(chan error, 1)
	s.spenders.mu.Lock()
	queue, running := s.spenders.waiting[stored]
	if len(queue) < maxSpenders {
		s.spenders.waiting[stored] = append(queue, answer)
	} else {
		answer <- wire.ErrBusy
	}
	s.spenders.mu.Unlock()
	if !running {
		go s.serveSpenders(stored)
	}
	return <-answer
}

func (s *Service) serveSpenders(stored string) {
	for {
		s.spenders.mu.Lock()
		queue := s.spenders.waiting[stored]
		if s.spenders.waiting[stored] = nil; len(queue) == 0 {
			delete(s.spenders.waiting, stored)
			s.spenders.mu.Unlock()
			return
		}
		s.spenders.mu.Unlock()
		granted, err := s.spend(stored, int64(len(queue)))
		for i, answer := range queue {
			if err == nil && int64(i) == granted {
				err = ErrUsedUp
			}
			answer <- err
		}
	}
}

func (s *Service) spend(stored string, wanted int64) (granted int64, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), spendTimeout)
	defer cancel()
	record, err := wire.Get(ctx, s.store, stored)
	for err == nil || errors.Is(err, wire.ErrConflict) {
		if ctx.Err() != nil {
			return 0, ctx.Err()
		}
		if !record.Live(s.clock()) {
			s.cache.Void(stored, record.Revision)
			return 0, nil
		}
		if record.Options.MaxClicks == 0 {
			return wanted, nil
		}
		granted = min(wanted, record.Options.MaxClicks-record.Spent)
		// A shard takes the very same record for a retry, so two routers' must differ.
		own := link.RequestID(rand.Uint64())
		record.Spenders = append(record.Spenders[max(0, len(record.Spenders)+1-keptSpenders):], own)
		record.Revision, record.Spends, record.Spent = record.Revision+1, record.Spends+1, record.Spent+granted
		if record, err = s.putUntilKnown(ctx, record); err == nil || errors.Is(err, wire.ErrConflict) && slices.Contains(record.Spenders, own) {
			return granted, nil
		}
	}
	return 0, err
}

// putUntilKnown repeats a write whose answer was lost, or a link's only click could go to nobody.
func (s *Service) putUntilKnown(ctx context.Context, record link.Record) (link.Record, error) {
	for lost := false; ; lost = true {
		answer := s.putAll(ctx, []wire.Write{{Record: record, Bulk: true}})[0]
		if answer.Err == nil || errors.Is(answer.Err, wire.ErrConflict) || !lost && wire.Refused(answer.Err) {
			return answer.Record, answer.Err
		}
		select {
		case <-ctx.Done():
			return link.Record{}, answer.Err
		case <-time.After(respendPause):
		}
	}
}
