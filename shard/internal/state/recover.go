package state

import (
	"context"
	"errors"
	"slices"
	"time"

	"shortring/internal/cluster"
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
// old group's place when it starts. It does so only if agree returns nil.
func Recover(ctx context.Context, config Config, agree func(Survivor) error) error {
	return whileStoppedAndDamaged(config, true, func(s *State, logDamage error) error {
		saved := s.Saved()
		s.loadCatalog()
		neverJoined := saved.Group == "" && (!s.ownEntry().Has(s.node) || !s.hasRecords(ctx))
		neverCopied := saved.Group != "" && !saved.Whole && saved.Index == 0
		switch {
		case s.readOnly.Load():
			return wire.ErrFull
		case neverJoined || neverCopied:
			return errors.New("this node has no whole copy of its prefix; recover another replica, or restore a backup")
		}
		if err := s.replay(ctx); ignore(journal.ErrDamaged, err) != nil {
			return err
		}
		survivor := describeSurvivor(s)
		survivor.LogDamaged = logDamage != nil
		if err := agree(survivor); err != nil {
			return err
		}
		// Not all damage to a log shows, and the records may be ahead of what is left of it.
		if logDamage != nil || len(survivor.Others) == 0 {
			s.indexesLost.Store(true)
		}
		return s.StandAlone(ctx, cluster.NewID(), journal.Recovered)
	})
}

func describeSurvivor(s *State) Survivor {
	saved, tail, entry := s.Saved(), s.Tail(), s.ownEntry()
	others := slices.Concat(tail.Members.All(), s.otherReplicas())
	others = slices.DeleteFunc(others, func(node string) bool { return node == s.node })
	slices.Sort(others)
	return Survivor{
		Prefix:         string(s.prefix),
		Others:         slices.Compact(others),
		Index:          tail.Last,
		NewestLink:     s.newestLinkTime(),
		DamagedEntries: len(tail.Damaged),
		LogLost:        saved.Group == "",
		Behind:         saved.Group != "" && !saved.Whole,
		Replaced:       entry.Group != "" && !entry.Has(s.node) && entry.Group != saved.Group && saved.Claim == "",
	}
}
