package shard

import (
	"context"
	"math"
	"time"

	"shortring/internal/wire"
)

// Status implements wire.Shard.
func (s *Shard) Status(context.Context) (wire.Status, error) {
	now := time.Now()
	latest, oldest, err := s.volume.read(now)
	totals := s.meta.Totals()
	_, notLeading := s.journal.Lead()
	status := wire.Status{
		Links: totals.Links, Records: totals.Records, Capacity: s.capacity, LinksPerDay: totals.CreatedInDayTo(now),
		Disk: latest.disk, Inodes: latest.inodes, BelowReserve: latest.headroom < 1,
		Writable: notLeading == nil, OpenNextAt: s.openNextAt,
	}
	stats := s.store.Stats()
	status.Loose, status.Packing = stats.Loose, s.packing.running.Load()
	if reason := s.packing.failure.Load(); reason != nil {
		status.PackError = *reason
	}
	status.DaysUntilFull = daysUntilFull(status, latest, oldest)
	if reason := s.joinError.Load(); reason != nil {
		status.JoinError = *reason
	}
	return status, err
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
