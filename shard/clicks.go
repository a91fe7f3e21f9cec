package shard

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"shortring/internal/audit"
	"shortring/internal/clicks"
	"shortring/internal/wire"
	"shortring/ring"
	"shortring/shard/internal/state"
	"shortring/shard/internal/tallies"
)

// maxTallyVisits limits the clicks, and the bots' visits, in one tally of a batch. It is far more than one router can
// answer in an hour.
const maxTallyVisits = 1 << 36

// Tally implements wire.Shard.
func (s *replica) Tally(ctx context.Context, batches []clicks.Batch) ([]wire.Result, error) {
	if !s.holds(s.catalog.Current(), s.prefix) {
		return slices.Repeat([]wire.Result{{Err: wire.ErrMoved}}, len(batches)), nil
	}
	if !s.InCatalogGroup() {
		return nil, s.beforeRead().err
	}
	if s.state.Health().SalvageFailed {
		// The log no longer keeps clicks for the tallies, so the routers must.
		return nil, state.ErrNoTallies
	}
	results := make([]wire.Result, len(batches))
	for i := range batches {
		results[i].Err = checkBatch(&batches[i])
	}
	return results, s.Commit(ctx, nil, func(state.View) (commands state.Commands, _ error) {
		catalog := s.catalog.Current()
		headroom := s.volume.Headroom()
		for i, batch := range batches {
			results[i].Err = cmp.Or(results[i].Err, s.mayWrite(catalog, batch.Prefix))
			switch {
			case results[i].Err != nil:
			case headroom < 1:
				results[i].Err = s.whyFull()
			default:
				commands = commands.Count(batch)
			}
		}
		return commands, nil
	})
}

// checkBatch refuses a batch that no replica could apply, so that it never gets into the log.
func checkBatch(batch *clicks.Batch) error {
	var (
		scratch  clicks.Tally
		lastKey  []byte
		lastHour clicks.Hour
	)
	err := batch.Each(func(key []byte, hour clicks.Hour, tally []byte) error {
		inOrder := cmp.Or(bytes.Compare(key, lastKey), cmp.Compare(hour, lastHour)) > 0
		lastKey = key
		lastHour = hour
		if !inOrder || ring.Prefix(string(key[:1])) != batch.Prefix || bytes.IndexByte(key, 0) >= 0 {
			return clicks.ErrDamaged
		}
		scratch.Reset()
		summary, err := scratch.Merge(tally)
		// An empty tally would be stored with no summary before it, and a huge one would overflow its sums.
		if most := max(summary.Clicks, summary.Bots); most == 0 || most > maxTallyVisits {
			return clicks.ErrDamaged
		}
		return err
	})
	if err != nil {
		return wire.ErrUnreadable
	}
	return nil
}

// Summaries implements wire.Shard.
func (s *replica) Summaries(_ context.Context, keys []string) ([]wire.Result, error) {
	before := s.catalog.Current()
	view, err := s.state.View()
	if err != nil {
		return nil, err
	}
	defer view.Close()
	results := make([]wire.Result, len(keys))
	return results, view.Tallies(func(reader *tallies.Reader) error {
		for i, key := range keys {
			summary, err := reader.Summary(key)
			if err != nil {
				return err
			}
			results[i].Data = summary.AppendTo(nil)
			if !s.heldSince(before, ring.Prefix(key)) {
				results[i] = wire.Result{Err: wire.ErrMoved}
			}
		}
		return nil
	})
}

// Stats implements wire.Shard.
func (s *replica) Stats(ctx context.Context, query wire.StatsQuery) (report wire.StatsReport, err error) {
	if len(query.Edges) < 2 || !slices.IsSorted(query.Edges) {
		return report, fmt.Errorf("%w: the periods are out of order", wire.ErrUnavailable)
	}
	before := s.catalog.Current()
	ctx, view, err := s.state.LongView(ctx)
	if err == nil {
		defer view.Close()
		report, err = view.Stats(ctx, query)
	}
	if !s.heldAllSince(before, query.Prefixes) {
		return wire.StatsReport{}, wire.ErrMoved
	}
	return report, err
}

// NoteLoss implements wire.Shard.
func (s *replica) NoteLoss(ctx context.Context, note wire.LossNote) error {
	view, err := s.state.View()
	if err != nil {
		return err
	}
	err = view.NoteLoss(note)
	view.Close()
	if err != nil || note.Audit == nil {
		return err
	}
	var events eventList
	events.add(s.prefix, []audit.Event{{Act: *note.Audit, Subjects: []string{string(s.prefix)}}})
	return s.Commit(ctx, nil, func(state.View) (state.Commands, error) { return s.events.appendTo(nil, events), nil })
}
