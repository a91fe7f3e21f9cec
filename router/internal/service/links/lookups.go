package links

import (
	"context"
	"errors"
	"slices"

	"shortring/internal/link"
	"shortring/internal/wire"
)

// keysPerRead keeps one reply of the largest records as small as a write of them.
const keysPerRead = 2 * changesPerWrite

// lookup is what a read has said of a key. Its record is nil if the key has never existed, or if there is an error.
type lookup struct {
	record *link.Record
	err    error
}

// lookups holds what is known of some stored keys.
type lookups map[string]lookup

// read adds the keys that are not known yet. It keeps only what decides who answers a visit, and who may edit the link.
func (l lookups) read(ctx context.Context, store wire.Records, keys []string) {
	var unknown []string
	for _, key := range keys {
		if _, known := l[key]; !known {
			l[key] = lookup{}
			unknown = append(unknown, key)
		}
	}
	for part := range slices.Chunk(unknown, keysPerRead) {
		for i, answer := range wire.GetAll(ctx, store, part) {
			switch found := &answer.Record; {
			case answer.Err == nil:
				l[part[i]] = lookup{record: &link.Record{
					Key: found.Key, State: found.State, Owner: found.Owner, TakenDown: found.TakenDown,
					Settings: link.Settings{Options: link.Options{ForwardPath: found.Options.ForwardPath}},
				}}
			case !errors.Is(answer.Err, wire.ErrAbsent):
				l[part[i]] = lookup{err: answer.Err}
			}
		}
	}
}

// firstToAnswer goes through rivals as a visit does. A link in any state answers, if only with 410,
// and a key that could not be read ends the search.
func (l lookups) firstToAnswer(rivals []rival) (record link.Record, found bool, err error) {
	for _, one := range rivals {
		known := l[one.stored]
		if known.err != nil {
			return link.Record{}, false, known.err
		}
		if known.record != nil && (!one.parent || known.record.Options.ForwardPath) {
			return *known.record, true, nil
		}
	}
	return link.Record{}, false, nil
}
