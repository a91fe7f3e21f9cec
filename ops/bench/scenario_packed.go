//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// maxRoundParts bounds how many times --long-duration a round of packed creates may last, if no compaction comes.
const maxRoundParts = 6

// shareOfKeyAlone is the share of PostgreSQL's rate that packed creates should reach, when its table has no index but
// its key.
const shareOfKeyAlone = 0.8

// measurePackedCreates compares creates that go straight to the pack with PostgreSQL's inserts, into a table with a key
// alone and into one with shortring's indexes. Every side begins with --links rows.
func measurePackedCreates(ctx context.Context, b *bench) ([]figure, error) {
	b.Duration = b.LongDuration
	entrants, err := b.startFilled(ctx, filling{links: b.Links})
	if err != nil {
		return nil, err
	}
	rounds := &createRounds{bench: b}
	keyAlone, err := rounds.filledPostgres(ctx, "PostgreSQL, a key alone", nil)
	if err != nil {
		return nil, err
	}
	indexed, err := rounds.filledPostgres(ctx, "PostgreSQL, our indexes", linkIndexes)
	if err != nil {
		return nil, err
	}
	sides := b.contenders(ctx, entrants, func(e *entrant) (sample, error) { return rounds.packed(ctx, e.node) })
	if err := b.alternate(slices.Concat([]*contender{keyAlone, indexed}, sides)...); err != nil {
		return nil, err
	}
	const name = "packed creates"
	overall := func(peer *contender) figure {
		return compareSides(name+" a second, over all rounds", perSecond, (*contender).overallRate, []*contender{sides[0], peer}, nil)
	}
	fewestCompacted := func(c *contender) float64 {
		return float64(slices.MinFunc(c.samples, func(a, b sample) int { return a.compacted - b.compacted }).compacted)
	}
	return append(ratesAgainstAll(name+" a second", sides, indexed, ratioAtLeast(1.25)),
		compare(name+" a second", perSecond, sample.perSecond, sides[0], keyAlone, ratioAtLeast(shareOfKeyAlone)),
		overall(indexed), overall(keyAlone),
		againstBaseline(name+", CPU each", microseconds, sample.cpuMicros, sides, nil),
		againstBaseline(name+closedLoopP99, milliseconds, sample.p99Millis, sides, nil),
		compareSides("tables of the pack compacted in a round, fewest", plainCount, fewestCompacted, sides, atLeast(1)),
		offDutyFigure(name, entrants),
	), nil
}

// packed runs one round of creates. It repeats wrk until some of the pack's first tables are gone, which only a
// compaction removes. The round's p99 is that of its worst part.
func (r *createRounds) packed(ctx context.Context, n *node) (sample, error) {
	before, err := n.tables("pack")
	if err != nil {
		return sample{}, err
	}
	var parts contender
	var p99 time.Duration
	compacted := 0
	for compacted == 0 && len(parts.samples) < maxRoundParts {
		r.batch++
		part, err := r.create(ctx, n)
		after, afterErr := n.tables("pack")
		if err := errors.Join(err, afterErr); err != nil {
			return sample{}, err
		}
		parts.samples = append(parts.samples, part)
		p99 = max(p99, part.p99)
		compacted = len(slices.DeleteFunc(slices.Clone(before), func(table string) bool { return slices.Contains(after, table) }))
	}
	s := parts.total()
	s.p99 = p99
	s.compacted = compacted
	r.say(fmt.Sprintf("%s creates in %d × %v, and %d tables compacted", comma(s.requests), len(parts.samples), r.Duration, compacted))
	return s, nil
}

// filledPostgres starts a PostgreSQL whose table has --links rows and the given indexes. It is frozen except during its
// own rounds, so that its vacuum and checkpoints do not slow another's.
func (r *createRounds) filledPostgres(ctx context.Context, name string, indexes []string) (*contender, error) {
	r.say("filling " + name)
	database, err := r.startPostgres(ctx)
	if err != nil {
		return nil, err
	}
	if err := database.prepareInserts(ctx); err != nil {
		return nil, err
	}
	if err := database.fill(ctx, r.Links, indexes...); err != nil {
		return nil, err
	}
	return &contender{name: name, round: repeatIfStalled(func() (sample, error) {
		r.batch++
		if err := errors.Join(flush(r.Dir), database.thaw()); err != nil {
			return sample{}, err
		}
		s, err := database.insert(ctx, r.batch, len(r.machine.cores))
		return s, errors.Join(err, database.freeze())
	}, r.say)}, database.freeze()
}
