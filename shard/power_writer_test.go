package shard

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"shortring/internal/clicks"
	"shortring/internal/link"
	"shortring/internal/pace"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/ring"
)

const (
	// enoughKeys is how many keys a writer makes unless it is told to create, so that comparing stays quick.
	enoughKeys = 12

	// writerRest leaves the cores to the work that a cut is waiting for.
	writerRest = 3 * time.Millisecond
)

// cutWriter writes keys of its own, a few at a time, and keeps the list of what was acknowledged.
type cutWriter struct {
	random       *rand.Rand
	keys         []string
	acknowledged map[string]link.Record
	// underWay was not acknowledged before the cut, and may or may not have been stored.
	underWay []wire.Write

	sender clicks.Sender
	// batches were acknowledged, and had one click each.
	batches int64
}

// clickedKey has no record, so that no erase takes its clicks.
func (w *cutWriter) clickedKey() string {
	return fmt.Sprint("a-clicked", w.sender)
}

// batch is the same until it is acknowledged.
func (w *cutWriter) batch() clicks.Batch {
	return newBatch(w.sender, w.batches+1, w.clickedKey(), thisHour, 1)
}

// run writes until the context ends or the leader's power goes. It tries each of the replicas in turn.
func (w *cutWriter) run(ctx context.Context, replicas []*replica, work phase, powerOn func() bool) error {
	for try := 0; powerOn() && pace.Wait(ctx, writerRest); {
		if w.underWay == nil {
			w.underWay = w.draw(work)
		}
		if w.random.IntN(3) == 0 && tally(ctx, replicas[try%len(replicas)], w.batch()) == nil && powerOn() {
			w.batches++
		}
		var err error
		for _, answer := range wire.PutAll(ctx, replicas[try%len(replicas)], w.underWay) {
			err = errors.Join(err, answer.Err)
		}
		switch {
		case !powerOn():
		case err == nil:
			w.acknowledge(w.underWay...)
			w.underWay = nil
		case errors.Is(err, wire.ErrConflict), errors.Is(err, wire.ErrAbsent), errors.Is(err, wire.ErrUnreadable):
			return fmt.Errorf("write %+v: %w", w.underWay, err)
		default:
			try++
		}
	}
	return nil
}

func (w *cutWriter) acknowledge(writes ...wire.Write) {
	for _, write := range writes {
		if write.Revision == 1 {
			w.keys = append(w.keys, write.Key)
		}
		w.acknowledged[write.Key] = write.Record
	}
}

func (w *cutWriter) draw(work phase) (writes []wire.Write) {
	bulk := w.random.IntN(6) == 0
	for range 1 + w.random.IntN(3) {
		// Even with enough keys some are new, since only a create that is counted twice always shows.
		creates := work == inCreate || work != inEdit && (len(w.keys) < enoughKeys && w.random.IntN(2) == 0 || w.random.IntN(40) == 0)
		record := newRecord(w.newKey(), 1)
		if !creates && len(w.keys) > 0 {
			key := w.keys[w.random.IntN(len(w.keys))]
			record = newRecord(key, w.acknowledged[key].Revision+1)
			record.State = []link.State{link.Active, link.Active, link.Disabled, link.Deleted, link.Erased}[w.random.IntN(5)]
		}
		record.Tags = []string{fmt.Sprint("tag", w.random.IntN(2))}
		write := withEvent(record)
		write.Bulk = bulk
		if !slices.ContainsFunc(writes, func(other wire.Write) bool { return other.Key == write.Key }) {
			writes = append(writes, write)
		}
	}
	return writes
}

// newKey returns a generated key, which lies deep in the tree, or an alias.
func (w *cutWriter) newKey() string {
	key := []byte([]string{"a", "k-", "s-"}[w.random.IntN(3)])
	for range 6 {
		key = append(key, ring.Alphabet[w.random.IntN(len(ring.Alphabet))])
	}
	return string(key)
}

// settle finds out what became of the writes that were under way. They shared an entry, so all or none are there.
func (w *cutWriter) settle(t *testing.T, leader *replica) {
	t.Helper()
	if w.underWay == nil {
		return
	}
	first := w.underWay[0]
	results, err := leader.Peek(t.Context(), []string{first.Key})
	testkit.Must(t, err)
	if stored, err := link.Decode(first.Key, results[0].Data); err == nil && stored.Revision == first.Revision {
		w.acknowledge(w.underWay...)
	}
	w.underWay = nil
}
