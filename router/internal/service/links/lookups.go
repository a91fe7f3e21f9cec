package links

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"shortring/internal/link"
	"shortring/internal/wire"
)

// keysPerRead limits how many keys one read asks for. With this many, a reply of the largest records is no larger than
// a write of changesPerWrite links, which counts two records for each link.
const keysPerRead = 2 * changesPerWrite

// lookup is the result of reading one key. Its record is nil if the key has never existed, or if the read failed.
type lookup struct {
	record *link.Record
	err    error
}

// lookups holds the results of the reads that a capture check has made, by stored key.
type lookups map[string]lookup

// read fetches the keys that are not in the map yet, and adds them. A pointer's record is that of the link which it
// leads to, under the pointer's own key.
func (l lookups) read(ctx context.Context, store wire.Records, keys []string) {
	pointers := l.readAsStored(ctx, store, keys)
	targets := make([]string, len(pointers))
	for i, pointer := range pointers {
		targets[i] = pointer.Target()
	}
	l.readAsStored(ctx, store, targets)
	for _, pointer := range pointers {
		target := l[pointer.Target()]
		if target.record == nil {
			l[pointer.Key] = target
			continue
		}
		seen := *target.record
		if !seen.AnswersTo(pointer.Key, false) {
			// A key that was taken off its link is like an erased one: nobody may take its visits.
			seen = link.Record{State: link.Erased}
		}
		seen.Key = pointer.Key
		l[pointer.Key] = lookup{record: &seen}
	}
}

// readAsStored is read without following pointers, and returns those that it has met. Of each record it keeps only the
// fields that decide whether the link answers a visit, and who may edit the link.
func (l lookups) readAsStored(ctx context.Context, store wire.Records, keys []string) (pointers []link.Record) {
	var unknown []string
	for _, key := range keys {
		if _, known := l[key]; !known {
			l[key] = lookup{}
			unknown = append(unknown, key)
		}
	}
	for part := range slices.Chunk(unknown, keysPerRead) {
		for i, answer := range wire.GetAll(ctx, store, part) {
			found := &answer.Record
			switch {
			case answer.Err == nil && found.State == link.Pointer:
				pointers = append(pointers, *found)
			case answer.Err == nil:
				l[part[i]] = lookup{record: &link.Record{
					Key: found.Key, State: found.State, Owner: found.Owner, Team: found.Team, TakenDown: found.TakenDown,
					FurtherKeys: found.FurtherKeys,
					Settings:    link.Settings{Options: link.Options{ForwardPath: found.Options.TakesPaths()}},
				}}
			case !errors.Is(answer.Err, wire.ErrAbsent):
				l[part[i]] = lookup{err: answer.Err}
			}
		}
	}
	return pointers
}

// firstToAnswer returns the link of the first candidate that would answer a visit. A link in any state answers, even if
// only with 410. A key that could not be read ends the search with its error.
func (l lookups) firstToAnswer(candidates []candidate) (record link.Record, found bool, err error) {
	for _, one := range candidates {
		known := l[one.stored]
		if known.err != nil {
			return link.Record{}, false, known.err
		}
		if known.record != nil && (!one.parent || known.record.Options.TakesPaths()) {
			return *known.record, true, nil
		}
	}
	return link.Record{}, false, nil
}

// inParallel calls look for each item, at most parallelLookups at a time, and waits for all the calls.
func inParallel[T any](items []T, look func(T)) {
	var calls errgroup.Group
	calls.SetLimit(parallelLookups)
	for _, item := range items {
		calls.Go(func() error {
			look(item)
			return nil
		})
	}
	_ = calls.Wait() // No call returns an error.
}
