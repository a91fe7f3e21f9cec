package state

import (
	"context"
	"fmt"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/shard/internal/meta"
)

var (
	errIncomplete = fmt.Errorf("%w: this replica has no whole copy", wire.ErrNoLeader)
	errNoIndexes  = fmt.Errorf("%w: its indexes are being rebuilt", wire.ErrUnavailable)
)

// View reads the stores, and keeps them open until it is closed. It is no snapshot: it sees later writes.
// A goroutine that holds a short view must not open another, since closing the stores would then wait for ever.
type View struct {
	state *State
	// endLong cancels the context of a view from LongView. It is nil for a short view, which comes from State.View.
	endLong func()
}

// View returns a view for work that takes a moment. It fails while the replica has no complete copy of its prefix.
func (s *State) View() (View, error) {
	s.shortViews.RLock()
	if s.records == nil || !s.Saved().Whole {
		s.shortViews.RUnlock()
		return View{}, errIncomplete
	}
	return View{state: s}, nil
}

// LongView returns a view for work that may take long. That work must end with the
// returned context, which is cancelled when the stores have to be closed.
func (s *State) LongView(ctx context.Context) (context.Context, View, error) {
	s.longViews.RLock()
	if s.records == nil || !s.Saved().Whole {
		s.longViews.RUnlock()
		return nil, View{}, errIncomplete
	}
	ctx, cancel := context.WithCancel(ctx)
	stopWatching := context.AfterFunc(s.closing.Load(), cancel)
	end := func() {
		stopWatching()
		cancel()
	}
	return ctx, View{state: s, endLong: end}, nil
}

// Close ends the view.
func (v View) Close() {
	if v.endLong == nil {
		v.state.shortViews.RUnlock()
		return
	}
	v.endLong()
	v.state.longViews.RUnlock()
}

// Read returns a key's stored bytes, or wire.ErrAbsent or wire.ErrUnreadable.
func (v View) Read(key string) ([]byte, error) {
	return v.state.read(key)
}

// ReadAll is Read for many keys, and much quicker than a loop.
func (v View) ReadAll(keys []string) []wire.Result {
	results := make([]wire.Result, len(keys))
	v.state.records.GetAll(keys, func(i int, data []byte, err error) {
		results[i].Data, results[i].Err = v.state.classifyRead(keys[i], data, err)
	})
	return results
}

// Loose reports whether a key's record is a file.
func (v View) Loose(key string) (bool, error) {
	return v.state.records.Loose(key)
}

// Catalog returns the catalog in this replica's own record, which only the root has.
func (v View) Catalog() (*cluster.Catalog, error) {
	return v.state.storedCatalog()
}

// Records visits every record of one prefix as the store has it, even if it is damaged.
func (v View) Records(prefix byte, visit func(key string, data []byte) error) error {
	return v.state.records.Walk(prefix, func(key string, data []byte, _ error) error { return visit(key, data) })
}

// Expired returns up to limit links that expired, and were last changed, before a time. It goes on after the given
// entry of the index. It returns the entry to go on after next time, or nil at the end.
func (v View) Expired(before time.Time, after meta.Entry, limit int) (records []link.Record, last meta.Entry, err error) {
	if v.state.indexesLost.Load() {
		return nil, nil, errNoIndexes
	}
	entries, err := v.state.indexes.Expired(before, after, limit)
	for _, entry := range entries {
		// A record that cannot be read is being repaired, and a later call comes to it.
		record, err := v.state.readRecord(entry.Key())
		if err == nil && entry.Of(record) {
			records = append(records, record)
		}
	}
	if len(entries) == limit {
		last = entries[len(entries)-1]
	}
	return records, last, err
}

// NewestTime returns the time of the newest audit event or, with none, of the newest link. It is zero if there is
// neither. A store that cannot be read only makes the time earlier, which is safe for deleting by age.
func (v View) NewestTime() time.Time {
	return v.state.newestTime()
}
