package shard

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/wire"
	"shortring/shard/internal/journal"
)

// Survivor describes a replica that is about to become a group of its own.
type Survivor struct {
	Prefix string `json:"prefix"`
	// Others are the replicas that it leaves behind.
	Others []string `json:"others"`
	// Index is the last entry of the group's log that it has. Of two survivors, recover the one with the higher.
	Index uint64 `json:"index"`
	// NewestLink is when the newest link that it is sure of was made, or zero.
	NewestLink time.Time `json:"newest_link,omitzero"`
	// DamagedEntries counts the entries of its log that cannot be read, whose writes are lost.
	DamagedEntries int `json:"damaged_entries"`
	// LogDamaged says that its log's file is, so that more entries may be lost than are counted.
	LogDamaged bool `json:"log_damaged"`
	// LogLost says that it has no log, and so lacks any write since its last checkpoint.
	LogLost bool `json:"log_lost"`
	// Behind says that it was copying the records again, having missed many writes.
	Behind bool `json:"behind"`
	// Replaced says that another group has taken its own one's place, with writes that it lacks.
	Replaced bool `json:"replaced"`
}

// Recover makes a stopped replica the only member of a new group, which takes the
// old one's place when it starts. It does so only if agree returns nil.
func Recover(ctx context.Context, folder *cluster.Folder, logger *slog.Logger, agree func(Survivor) error) error {
	return whileStoppedAndDamaged(folder, logger, true, func(s *replica, logDamage error) error {
		state := s.state()
		s.loadCatalog()
		switch {
		case s.readOnly:
			return wire.ErrFull
		case state.Group == "" && (!s.entry().Has(s.node) || !s.hasRecords(ctx)), state.Group != "" && !state.Whole && state.Index == 0:
			return errors.New("this node has no whole copy of its prefix; recover another replica, or restore a backup")
		}
		if err := s.replay(ctx); err != nil && !errors.Is(err, journal.ErrDamaged) {
			return err
		}
		tail := s.atRest.Load()
		others := slices.Compact(slices.Sorted(slices.Values(append(tail.Members.All(), s.others()...))))
		survivor := Survivor{
			Prefix: string(s.prefix), Others: slices.DeleteFunc(others, func(node string) bool { return node == s.node }),
			Index: tail.Last, DamagedEntries: len(tail.Damaged), LogLost: state.Group == "", Behind: state.Group != "" && !state.Whole,
			LogDamaged: logDamage != nil,
			Replaced:   s.entry().Group != "" && !s.entry().Has(s.node) && s.entry().Group != state.Group && state.Claim == "",
		}
		if !s.metaLost.Load() {
			_ = s.meta.Scan(link.Filter{}, nil, func(newest link.Position) bool { // it only informs
				survivor.NewestLink = time.UnixMicro(newest.Created).UTC()
				return false
			})
		}
		if err := agree(survivor); err != nil {
			return err
		}
		// Not all damage to a log shows, and the records may be ahead of what is left of it.
		if logDamage != nil || len(survivor.Others) == 0 {
			s.metaLost.Store(true)
		}
		return s.standAlone(ctx, cluster.NewID(), journal.Recovered)
	})
}

// hasRecords tells a replica that has lost its log from one that never began to copy.
func (s *replica) hasRecords(ctx context.Context) bool {
	errFound := errors.New("found one")
	return s.totals().Index > 0 || s.walk(ctx, cluster.AllPrefixes, func(string, []byte) error { return errFound }) != nil
}
