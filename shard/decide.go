package shard

import (
	"bytes"
	"errors"
	"fmt"

	"shortring/internal/audit"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/table"
	"shortring/internal/wire"
	"shortring/ring"
	"shortring/shard/internal/state"
)

var errCatalogBehind = fmt.Errorf("%w: the root is catching up with a newer catalog", wire.ErrUnavailable)

// encodedWrite is what the leader needs of a wire.Write. Its bytes go unchanged into the log and the stores.
type encodedWrite struct {
	key      string
	revision uint64
	edition  uint64
	erases   bool
	// data is the record's stored form. If the record has none, err says why.
	data   []byte
	err    error
	bulk   bool
	events []audit.Event
}

func encodeWrite(write *wire.Write) encodedWrite {
	data, err := write.Encode()
	return encodedWrite{
		key: write.Key, revision: write.Revision, edition: write.Edition(), erases: write.State == link.Erased,
		data: data, err: err, bulk: write.Bulk, events: write.Audit,
	}
}

// decision gathers what the leader accepts of one batch.
type decision struct {
	catalog  *cluster.Catalog
	headroom float64
	// accepted holds the latest record of each key. A call may name a key twice, and its second write then follows the
	// first.
	accepted map[string][]byte
	commands state.Commands
	events   eventList
}

// decide sets the results of each call of a batch, and returns the commands for the writes that it accepts.
func (s *replica) decide(view state.View, batch []*putCall) state.Commands {
	keys := make([]string, 0, len(batch))
	size := 0
	for _, call := range batch {
		size += call.bytes
		for i := range call.writes {
			keys = append(keys, call.writes[i].key)
		}
	}
	// Each result begins as what is stored under its key, and is then replaced by the answer to the write.
	results := view.ReadAll(keys)
	d := decision{
		catalog: s.catalog.Current(), headroom: s.volume.Headroom(),
		accepted: make(map[string][]byte, len(keys)),
		// The extra half is room for the keys and the audit events.
		commands: make(state.Commands, 0, size+size/2),
	}
	for _, call := range batch {
		count := len(call.writes)
		call.results = results[:count:count]
		results = results[count:]
		for i := range call.writes {
			call.results[i] = s.decideWrite(&d, &call.writes[i], call.results[i])
		}
	}
	return s.events.appendTo(d.commands, d.events)
}

// decideWrite answers a write, given what is stored under its key. If it accepts the write, it adds it to the decision.
func (s *replica) decideWrite(d *decision, write *encodedWrite, stored wire.Result) wire.Result {
	earlier := d.accepted[write.key]
	if earlier != nil {
		stored = wire.Result{Data: earlier}
	}
	prefix := ring.Prefix(write.key)
	if err := s.mayWrite(d.catalog, prefix); err != nil {
		return wire.Result{Err: err}
	}
	replaced, err := checkFollows(stored, write)
	switch {
	case errors.Is(err, wire.ErrConflict):
		return wire.Result{Data: stored.Data, Err: err}
	case err != nil:
		return wire.Result{Err: err}
	case bytes.Equal(write.data, stored.Data):
		// The write is a repeat, and has been made already.
		return wire.Result{}
	case write.key == cluster.CatalogKey && d.catalog != nil && write.revision <= d.catalog.Revision:
		// Another node has a catalog of that revision, so storing this one would give the cluster two.
		return wire.Result{Err: errCatalogBehind}
	case !fits(write, d.headroom):
		return wire.Result{Err: s.whyFull()}
	}
	d.accepted[write.key] = write.data
	d.commands = d.commands.Write(write.key, stored.Data, write.data, write.bulk)
	if replaced != 0 && d.keepsHistory(write, replaced) {
		d.commands = d.commands.KeepReplaced(write.key)
	}
	d.events.add(prefix, write.events)
	return wire.Result{}
}

// keepsHistory reports whether the edition that a write replaces goes into the link's history. A write that only
// consumes clicks makes no new edition, and a replica of format 1 could not store the row.
func (d *decision) keepsHistory(write *encodedWrite, replaced uint64) bool {
	if write.edition == replaced || write.erases || link.System(write.key) {
		return false
	}
	// A founder has no catalog yet, and begins with the latest format.
	return d.catalog == nil || d.catalog.ClusterFormat() >= table.History.Format
}

// mayWrite returns why the replica takes no writes for a prefix, or nil.
func (s *replica) mayWrite(catalog *cluster.Catalog, prefix byte) error {
	switch {
	case !s.holds(catalog, prefix):
		return wire.ErrMoved
	case catalog.Prefix(prefix).State == cluster.Joining:
		return wire.ErrFrozen
	}
	return nil
}

// fits reports whether there is room for a write. Edits may use half of the reserve, so that a bad link can still be
// taken down. System records may use all of it, so that the next prefix can still be opened.
func fits(write *encodedWrite, headroom float64) bool {
	return headroom >= 1 || headroom >= 0.5 && write.revision > 1 || link.System(write.key)
}

// checkFollows fails unless a write's record is the next revision of the stored one, or repeats it. It returns the
// edition that the write replaces, or 0 if it repeats a write or the key holds no link.
func checkFollows(stored wire.Result, write *encodedWrite) (replaced uint64, err error) {
	if stored.Err != nil && !errors.Is(stored.Err, wire.ErrAbsent) {
		return 0, stored.Err
	}
	if write.err != nil || bytes.Equal(write.data, stored.Data) {
		return 0, write.err
	}
	before, err := state.DecodeRecord(write.key, stored.Data)
	switch {
	case err != nil:
		return 0, fmt.Errorf("%w: %w", wire.ErrUnreadable, err)
	case write.revision == before.Revision+1 && before.State == link.Erased:
		return 0, nil
	case write.revision == before.Revision+1:
		return before.Edition(), nil
	case stored.Data == nil:
		return 0, wire.ErrAbsent
	default:
		return 0, wire.ErrConflict
	}
}
