package links

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
)

// This file finds the link that an earlier import made from another reading of the same row, which the row gives in
// its field Earlier. The release of format 1 read fewer columns, and gave one link to all the rows with no key that had
// the same content.
//
// The upper half of an imported link's request id is a mark that derives from the seed of its row. A link of format 1
// has the shared mark. The first row that finds such a link takes it over by giving it the row's owned mark, so that
// every other row gets a link of its own.

var errLinkChanged = fmt.Errorf("%w: the row's link was changed at the same moment", wire.ErrUnavailable)

func sharedMark(seed []byte) link.RequestID {
	return link.RequestID(binary.BigEndian.Uint32(seed)) << 32
}

func ownedMark(seed []byte) link.RequestID {
	return sharedMark(seed[4:])
}

// hasMark reports whether a stored link has the given mark, and belongs to the creation's owner.
func (c creation) hasMark(stored link.Record, mark link.RequestID) bool {
	return stored.Owner == c.record.Owner && sameIdempotencyKey(stored.Request, mark)
}

// wasMadeFromRow reports whether a stored link is that of the creation's row, which has no key.
func (c creation) wasMadeFromRow(stored link.Record) bool {
	return c.hasMark(stored, ownedMark(c.draws.seed)) || c.hasMark(stored, sharedMark(c.draws.seed))
}

// parseEarlier validates a row's Earlier. It returns nil if there is none, or if it is invalid, in which case no import
// can have stored it.
func (s Importer) parseEarlier(caller Caller, row *api.LinkData, now time.Time) *importRow {
	// A password is refused here because it would get around the limit on the passwords that one call may hash.
	if row.Earlier == nil || row.Earlier.Password != "" || (row.Earlier.Key == "") != (row.Key == "") {
		return nil
	}
	earlier := &importRow{row: row.Earlier}
	if s.parseRow(&earlier.creation, caller, earlier.row, now) != nil {
		return nil
	}
	return earlier
}

// onlyEarlierEquals reports whether a stored link differs from the row but equals the row's Earlier. It is false if the
// row would close the link, since a link that is wrongly open must not pass as unchanged.
func (a *importRow) onlyEarlierEquals(stored link.Record, mode api.ImportMode) bool {
	if a.earlier == nil {
		return false
	}
	next, changed := a.applyTo(stored, mode.Whole)
	_, changedByEarlier := a.earlier.applyTo(stored, mode.Whole)
	closes := stored.State == link.Active && (next.State != link.Active || !next.Expires.Equal(stored.Expires) ||
		next.Options.Password != stored.Options.Password || next.Options.MaxClicks != stored.Options.MaxClicks)
	return len(changed) > 0 && len(changedByEarlier) == 0 && !closes
}

// wasReadInPart reports whether the link of a row with no key was made from the row's Earlier, has never been edited,
// and lacks something that the row has. Such a row is compared with its link as if it had the link's key.
func (a *importRow) wasReadInPart(stored link.Record, mode api.ImportMode) bool {
	if a.earlier == nil || stored.Edition() > 1 {
		return false
	}
	_, changed := a.applyTo(stored, mode.Whole)
	return len(changed) > 0
}

// findEarlierImports looks for the link of each row's Earlier, and makes that the row's link.
func (s Importer) findEarlierImports(ctx context.Context, all []importRow, mode api.ImportMode) {
	var (
		rekeyed []*importRow
		probes  []probe
	)
	catalog := s.catalog.Current()
	for i := range all {
		a := &all[i]
		switch {
		case a.earlier == nil:
		case a.aliasField == "":
			for _, prefix := range catalog.Owners() {
				probes = append(probes, probe{row: a, prefix: prefix})
			}
		case a.earlier.record.Key != a.record.Key:
			rekeyed = append(rekeyed, a)
		}
	}
	s.keepEarlierKeys(ctx, rekeyed)
	takers := s.runProbes(ctx, catalog, probes)
	if !mode.DryRun && len(takers) > 0 {
		s.takeOver(ctx, takers)
	}
}

// keepEarlierKeys gives each row the key of its Earlier, if a link has that key. Visits to that key reach that link,
// so a new link under the row's own key would not get them.
func (s Importer) keepEarlierKeys(ctx context.Context, rows []*importRow) {
	if len(rows) == 0 {
		return
	}
	keys := make([]string, len(rows))
	for i, a := range rows {
		keys[i] = a.earlier.record.Key
	}
	for i, answer := range wire.GetAll(ctx, s.store, keys) {
		if answer.Err == nil {
			rows[i].record.Key = keys[i]
		} else if !errors.Is(answer.Err, wire.ErrAbsent) {
			rows[i].finish(link.Record{}, answer.Err)
		}
	}
}

// probe is the search in one prefix for the link of a row's Earlier, which has no key.
type probe struct {
	row    *importRow
	prefix byte
}

// key returns the stored key that the first release made from the nth draw of the row's Earlier. That release had no
// defaults for a domain's keys.
func (p probe) key(n int) string {
	earlier := p.row.earlier
	return link.Stored(earlier.draws.nth(n).key(p.prefix, earlier.shapeUnder(link.DefaultKeyShape)), earlier.label)
}

// runProbes reads the keys that each Earlier draws, in order, until it finds the link or a free key. It finishes each
// row whose link it finds, and returns those of them that have yet to take their link over.
func (s Importer) runProbes(ctx context.Context, catalog *cluster.Catalog, probes []probe) (takers []*importRow) {
	taken := map[string]bool{}
	for draw := 0; draw < deterministicDraws && len(probes) > 0; draw++ {
		keys := make([]string, len(probes))
		for i, p := range probes {
			keys[i] = p.key(draw)
		}
		distinct := slices.Compact(slices.Sorted(slices.Values(keys)))
		answers := wire.GetAll(ctx, s.store, distinct)
		var unfinished []probe
		for i, p := range probes {
			at, _ := slices.BinarySearch(distinct, keys[i])
			stored := answers[at].Record
			err := answers[at].Err
			switch {
			case p.row.outcome != nil, errors.Is(err, wire.ErrAbsent):
			case err != nil:
				// As in findEarlierAttempt, a standby prefix that does not answer fails nothing.
				if catalog.Prefix(p.prefix).State != cluster.Standby {
					p.row.finish(link.Record{}, err)
				}
			case p.row.wasMadeFromRow(stored):
				p.row.finish(stored, nil)
			case !taken[stored.Key] && p.row.hasMark(stored, sharedMark(p.row.earlier.draws.seed)):
				taken[stored.Key] = true
				p.row.finish(stored, nil)
				takers = append(takers, p.row)
			default:
				unfinished = append(unfinished, p)
			}
		}
		probes = unfinished
	}
	return takers
}

// takeOver gives the link of each row that row's mark. Users see no change, so the link keeps its edition, and the
// audit log gets no event.
func (s Importer) takeOver(ctx context.Context, rows []*importRow) {
	writes := make([]wire.Write, len(rows))
	for i, a := range rows {
		record := a.outcome.Record
		record.Request = a.record.Request
		record.Revision++
		record.Spends++
		writes[i] = wire.Write{Record: record, Bulk: true}
	}
	for i, answer := range wire.PutAll(ctx, s.store, writes) {
		if errors.Is(answer.Err, wire.ErrConflict) {
			answer.Err = errLinkChanged
		}
		rows[i].finish(answer.Record, answer.Err)
	}
}
