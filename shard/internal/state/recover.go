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
	// Others are the prefix's other replicas, which will not be in the new group.
	Others []string `json:"others"`
	// Index is the last entry of the group's log that it has. Of two survivors, recover the one with the higher.
	Index uint64 `json:"index"`
	// NewestLink is when the newest link in the replica's indexes was made, or zero if they cannot say.
	NewestLink time.Time `json:"newest_link,omitzero"`
	// DamagedEntries counts the entries of its log that cannot be read, whose writes are lost.
	DamagedEntries int `json:"damaged_entries"`
	// LogDamaged says that the log's files are damaged, so more entries may be lost than DamagedEntries counts.
	LogDamaged bool `json:"log_damaged"`
	// LogLost says that it has no log, and so lacks any write since its last checkpoint.
	LogLost bool `json:"log_lost"`
	// Behind says that the replica had missed many writes, and had not finished copying the records again.
	Behind bool `json:"behind"`
	// Replaced says that another raft group has taken over the prefix, and has writes that this replica lacks.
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
		// The indexes are marked for a rebuild, since not all damage to a log shows, and the records may hold writes
		// that are newer than what is left of the log.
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
