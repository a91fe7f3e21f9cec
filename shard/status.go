package shard

import (
	"context"
	"math"
	"time"

	"shortring/internal/wire"
	"shortring/shard/internal/volume"
)

// Status implements wire.Shard.
func (s *replica) Status(context.Context) (wire.Status, error) {
	now := time.Now()
	latest, oldest, err := s.volume.Read(now)
	// Whether packing is running is read before the count of files. Otherwise packing that ended in between would seem
	// to have left some files.
	packing := s.packing.running.Load()
	figures := s.state.Figures()
	health := s.state.Health()
	saved := s.state.Saved()
	members := s.Members()
	clock := s.timekeeper.clock.Read()
	totals := figures.Totals
	status := wire.Status{
		ReplicaState: s.replicaState(), Group: saved.Group, Whole: saved.Whole, Claim: string(saved.Claim),
		Voters: members.Voters, Others: members.NonVoters, Catalog: s.catalog.Version(),
		Copied: figures.Copied, ToCopy: figures.ToCopy, Migration: s.state.Migration(), JoinError: s.jobs.HandoverFailure(),

		Damaged: len(s.state.Repairs().DamagedKeys()), PackDamaged: health.PackDamaged,
		TalliesPartial: health.LacksTallies(), TalliesLostAt: figures.ClicksLostAt,
		TrustedTime: clock.Trusted, SafeTime: clock.Safe(), ClockDoubted: clock.Doubted(),

		Uncounted: !saved.Whole || health.IndexesLost, Links: totals.Links, Records: totals.Records,
		ImportedClicks: totals.ImportedClicks, LinksPerDay: totals.CreatedInDayTo(now), Loose: figures.Store.Loose, Packing: packing,
		Capacity: s.config.Capacity, OpenNextAt: s.config.OpenNextAt,
		Disk: latest.Disk, Inodes: latest.Inodes, BelowReserve: latest.Headroom < 1,
	}
	status.DaysUntilFull = daysUntilFull(status, latest, oldest)
	if !status.Uncounted {
		status.Rings = totals.Rings[:]
	}
	if at := s.currentAt(); !at.IsZero() {
		status.Lag = new(max(0, now.Sub(at)))
	}
	if trouble := s.supervisor.trouble(); trouble != nil {
		status.Trouble = trouble.Error()
	}
	if reason := s.packing.failure.Load(); reason != nil {
		status.PackError = *reason
	}
	return status, err
}

// daysUntilFull returns when the first of records, bytes and inodes will run out at its present rate, or nil if none
// is growing. The growth of the volume is measured, not worked out from links, since other programs may share it.
func daysUntilFull(status wire.Status, latest, oldest volume.Reading) *float64 {
	days := math.Inf(1)
	consider := func(left, perDay float64) {
		if perDay > 0 {
			days = min(days, max(0, left)/perDay)
		}
	}
	diskPerDay, inodesPerDay := volume.DailyGrowth(latest, oldest)
	consider(float64(status.Capacity-status.Records), float64(status.LinksPerDay))
	consider(1-latest.Disk, diskPerDay)
	consider(1-latest.Inodes, inodesPerDay)
	if math.IsInf(days, 1) {
		return nil
	}
	return &days
}
