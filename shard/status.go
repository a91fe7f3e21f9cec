package shard

import (
	"context"
	"math"
	"time"

	"shortring/fsstore"
	"shortring/internal/wire"
	"shortring/shard/internal/meta"
)

// Status implements wire.Shard.
func (s *replica) Status(context.Context) (wire.Status, error) {
	now := time.Now()
	latest, oldest, err := s.volume.read(now)
	packing := s.packing.running.Load() // before the count of files, or a pack that ends in between would seem to have left some
	totals, stats := s.figures()
	state, members := s.state(), s.members()
	status := wire.Status{
		ReplicaState: s.standing(), Group: state.Group, Whole: state.Whole, Claim: string(state.Claim), Voters: members.Voters, Others: members.Others,
		Copied: s.pulling.copied.Load(), ToCopy: s.pulling.toCopy.Load(), Catalog: s.catalog.Version(),
		Damaged: len(s.damage.all()), PackDamaged: s.damage.inPack.Load(), TalliesPartial: s.talliesPartial.Load() || s.talliesBroken.Load(),
		Links: totals.Links, Records: totals.Records, Capacity: s.config.Capacity, LinksPerDay: totals.CreatedInDayTo(now),
		Disk: latest.disk, Inodes: latest.inodes, BelowReserve: latest.headroom < 1, OpenNextAt: s.config.OpenNextAt,
		ImportedClicks: totals.ImportedClicks, Uncounted: !state.Whole || s.metaLost.Load(),
		Loose: stats.Loose, Packing: packing,
	}
	clock := s.clock.Read()
	status.TrustedTime, status.SafeTime, status.ClockDoubted = clock.Trusted, clock.Safe(), clock.Doubted()
	s.using.RLock()
	status.TalliesLostAt = s.lostAt()
	s.using.RUnlock()
	if !status.Uncounted {
		status.Rings = totals.Spread()
	}
	if at := s.currentAt(); !at.IsZero() {
		status.Lag = new(max(0, now.Sub(at)))
	}
	if trouble := s.whyStopped(); trouble != nil {
		status.Trouble = trouble.Error()
	}
	if reason := s.packing.failure.Load(); reason != nil {
		status.PackError = *reason
	}
	status.DaysUntilFull = daysUntilFull(status, latest, oldest)
	if reason := s.joinError.Load(); reason != nil {
		status.JoinError = *reason
	}
	return status, err
}

// figures reads counters only, also while the replica is pulling.
func (s *replica) figures() (meta.Totals, fsstore.Stats) {
	s.using.RLock()
	defer s.using.RUnlock()
	if s.store == nil {
		return meta.Totals{}, fsstore.Stats{}
	}
	return s.totals(), s.store.Stats()
}

// daysUntilFull says when the first term will reach 1 at its present rate. The
// volume's growth is observed, not worked out from links, since others may share it.
func daysUntilFull(status wire.Status, latest, oldest reading) *float64 {
	days := math.Inf(1)
	consider := func(left, perDay float64) {
		if perDay > 0 {
			days = min(days, max(0, left)/perDay)
		}
	}
	consider(float64(status.Capacity-status.Records), float64(status.LinksPerDay))
	if span := latest.at.Sub(oldest.at); span >= historyStep {
		spanInDays := float64(span) / float64(day)
		consider(1-latest.disk, (latest.disk-oldest.disk)/spanInDays)
		consider(1-latest.inodes, (latest.inodes-oldest.inodes)/spanInDays)
	}
	if math.IsInf(days, 1) {
		return nil
	}
	return &days
}
