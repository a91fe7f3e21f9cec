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
	"shortring/internal/table"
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

	// rows holds the acknowledged rows, and changes counts the changes that made them.
	rows    map[string]string
	changes uint64
	// changeUnderWay is like underWay. The writer never has both, so that the order of a change and an erasure is known.
	changeUnderWay *table.Change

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
		switch {
		case w.underWay != nil || w.changeUnderWay != nil:
		case w.random.IntN(3) == 0:
			w.changeUnderWay = w.drawChange()
		default:
			w.underWay = w.draw(work)
		}
		target := replicas[try%len(replicas)]
		if w.random.IntN(3) == 0 && tally(ctx, target, w.batch()) == nil && powerOn() {
			w.batches++
		}
		err := w.send(ctx, target)
		switch {
		case !powerOn():
		case err == nil:
			w.acknowledge()
		case errors.Is(err, wire.ErrConflict), errors.Is(err, wire.ErrAbsent), errors.Is(err, wire.ErrUnreadable):
			return fmt.Errorf("write %+v %+v: %w", w.underWay, w.changeUnderWay, err)
		default:
			try++
		}
	}
	return nil
}

// send makes the writes or the change that is under way.
func (w *cutWriter) send(ctx context.Context, to *replica) (err error) {
	if w.changeUnderWay != nil {
		return to.ChangeRows(ctx, wire.RowChange{Change: *w.changeUnderWay})
	}
	for _, answer := range wire.PutAll(ctx, to, w.underWay) {
		err = errors.Join(err, answer.Err)
	}
	return err
}

// acknowledge records that what was under way has been stored.
func (w *cutWriter) acknowledge() {
	for _, write := range w.underWay {
		if write.Revision == 1 {
			w.keys = append(w.keys, write.Key)
		}
		if write.State == link.Erased {
			forgetRows(w.rows, comments.Under(write.Key))
		}
		w.acknowledged[write.Key] = write.Record
	}
	if w.changeUnderWay != nil {
		rememberRows(w.rows, w.changeUnderWay.Write)
		w.changes++
	}
	w.underWay = nil
	w.changeUnderWay = nil
}

// name is the writer's part of the keys of its rows, and the subject of the audit events of its changes.
func (w *cutWriter) name() string {
	return fmt.Sprint("writer", w.sender)
}

// drawChange returns a change that gives one row a new value and removes another, in a table of any placement.
func (w *cutWriter) drawChange() *table.Change {
	keyMakers := []func(slot string) string{
		func(slot string) string { return deliveries.Key(farFuture, w.name(), slot, "k") },
		func(slot string) string { return profiles.Key(w.name(), slot) },
		func(slot string) string { return badges.Key(w.name(), slot) },
	}
	if len(w.keys) > 0 {
		owner := w.keys[w.random.IntN(len(w.keys))]
		if w.acknowledged[owner].State != link.Erased {
			keyMakers = append(keyMakers, func(slot string) string { return comments.Key(owner, slot) })
		}
	}
	keyOf := keyMakers[w.random.IntN(len(keyMakers))]
	slots := w.random.Perm(4)
	return &table.Change{
		Write: []table.Row{row(keyOf(fmt.Sprint(slots[0])), fmt.Sprint("change ", w.changes)), {Key: keyOf(fmt.Sprint(slots[1]))}},
		Audit: eventAbout(w.name()),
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

// learnOutcome finds out what became of the writes or the change that was under way. Its parts shared a log entry,
// so it looks only at the first, and the comparison that follows fails unless the others had the same outcome.
func (w *cutWriter) learnOutcome(t *testing.T, leader *replica) {
	t.Helper()
	stored := false
	switch {
	case w.changeUnderWay != nil:
		first := w.changeUnderWay.Write[0]
		stored = storedRows(t, leader)[first.Key] == string(first.Value)
	case w.underWay != nil:
		record, err := peek(t, leader, w.underWay[0].Key)
		stored = err == nil && record.Revision == w.underWay[0].Revision
	}
	if stored {
		w.acknowledge()
	}
	w.underWay = nil
	w.changeUnderWay = nil
}
