package state

import (
	"context"
	"time"

	"shortring/fsstore"
	"shortring/internal/disk"
	"shortring/internal/wire"
	"shortring/shard/internal/meta"
	"shortring/shard/internal/volume"
)

// Figures is what status and metrics say of the stores.
type Figures struct {
	// Totals is zero while the indexes are lost.
	Totals meta.Totals
	Store  fsstore.Stats
	// LooseLimit is how many links may be files.
	LooseLimit int64
	// ClicksLostAt is the time before which clicks may be missing, or zero.
	ClicksLostAt time.Time
	// DamageFound counts all findings of damage since the start.
	DamageFound int64
	// Copied counts the records that have been copied so far from another replica, out of about ToCopy.
	Copied, ToCopy int64
}

// Figures returns the stores' current figures. It reads only counters, so unlike a view it also works while the replica
// is copying another replica's data.
func (s *State) Figures() Figures {
	figures := Figures{
		LooseLimit: s.looseLimit, DamageFound: s.damage.total.Load(), Copied: s.pulled.copied.Load(), ToCopy: s.pulled.toCopy.Load(),
	}
	s.shortViews.RLock()
	defer s.shortViews.RUnlock()
	figures.ClicksLostAt = s.clicks.lostAt()
	if s.records != nil {
		figures.Totals = s.totals()
		figures.Store = s.records.Stats()
	}
	return figures
}

// DiskBytes returns the space that each part of the folder takes. That of the tree is an estimate, for ext4.
func (s *State) DiskBytes() map[string]int64 {
	stats := s.Figures().Store
	parts := map[string]int64{"tree": stats.Loose * volume.BytesPerFile, packDir: stats.PackBytes}
	for _, dir := range []string{metaDir, clicksDir, logDir} {
		parts[dir] = disk.DirBytes(s.disk.Pebble(), s.folder.Path(dir))
	}
	return parts
}

// CanPack returns why the files cannot be moved to the pack now, or nil.
func (v View) CanPack() error {
	switch {
	case v.state.looseLimit == fsstore.NeverPack:
		return wire.ErrNeverPacks
	case v.state.readOnly.Load() || !v.state.config.Volume.HasRoomToPack():
		return wire.ErrFull
	}
	return nil
}

// Pack moves all files to the pack.
func (v View) Pack(ctx context.Context) error {
	return v.state.records.Pack(ctx)
}
