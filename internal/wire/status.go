package wire

import (
	"time"

	"shortring/internal/cluster"
)

// Status is a replica's report on itself.
type Status struct {
	ReplicaState
	// Group is the id of the replica's raft group, and is empty until it has one. Whole says that the replica has a
	// complete copy of that group's data.
	Group string `json:"group"`
	Whole bool   `json:"whole"`
	// Claim is "restored" or "recovered" while a replica that was made in that way has yet to take over its prefix from
	// the nodes that held the prefix before.
	Claim string `json:"claim,omitempty"`
	// Voters and Others are the group's members with and without a vote, as this replica's log has them.
	Voters []string `json:"voters"`
	Others []string `json:"others"`
	// Lag is how long ago the replica last knew that it had every write. It is nil if that is not known.
	Lag *time.Duration `json:"lag"`
	// Copied counts the records received so far while the replica copies its data from another node. ToCopy is an
	// estimate of the total.
	Copied int64 `json:"copied"`
	ToCopy int64 `json:"to_copy"`
	// Damaged counts the records that are known to be damaged. PackDamaged says that a block of the pack is damaged.
	Damaged     int  `json:"damaged"`
	PackDamaged bool `json:"pack_damaged"`
	// TalliesPartial says that the replica has lost clicks, and that no admin has accepted the loss.
	TalliesPartial bool `json:"tallies_partial"`
	// TalliesLostAt is the time before which clicks may be missing, whether or not the loss was accepted.
	TalliesLostAt time.Time `json:"tallies_lost_at,omitzero"`
	// Migration is nil unless the replica is migrating its folder to the latest format.
	Migration *Migration `json:"migration,omitempty"`
	// Trouble is why the replica takes no part in its group.
	Trouble string          `json:"trouble,omitempty"`
	Catalog cluster.Version `json:"catalog"`

	// TrustedTime is a time that the replica knows has already passed, and SafeTime is the time that it uses to decide
	// which data is old enough to delete. Both are zero if it knows no such time. ClockDoubted says that the system
	// clock is far from these times.
	TrustedTime  time.Time `json:"trusted_time,omitzero"`
	SafeTime     time.Time `json:"safe_time,omitzero"`
	ClockDoubted bool      `json:"clock_doubted,omitempty"`

	// Uncounted says that the replica is copying links or rebuilding its indexes, and that its counts mean nothing yet.
	Uncounted bool  `json:"uncounted,omitempty"`
	Links     int64 `json:"links"`
	// Rings counts the links in each ring. It is nil if that is not known.
	Rings []int64 `json:"rings,omitempty"`
	// ImportedClicks is the sum of the click counts that the links were imported with.
	ImportedClicks int64 `json:"imported_clicks,omitempty"`
	// Records counts links and tombstones, since both use up the prefix's capacity.
	Records  int64 `json:"records"`
	Capacity int64 `json:"capacity"`
	// Disk and Inodes are the shares of the volume that are used.
	Disk   float64 `json:"disk"`
	Inodes float64 `json:"inodes"`
	// BelowReserve says that the shard refuses new links, because its free disk space is down to the reserve.
	BelowReserve bool `json:"below_reserve"`
	// LinksPerDay is how many keys were taken in the last 24 hours.
	LinksPerDay int64 `json:"links_per_day"`
	// DaysUntilFull is nil if the shard is not filling.
	DaysUntilFull *float64 `json:"days_until_full"`
	// OpenNextAt is how full a prefix must be, as a ratio, before this node opens the next prefix for generated keys.
	// It applies when the node holds the root.
	OpenNextAt float64 `json:"open_next_at"`
	// Loose counts the records that are stored as individual files, and not in the pack (the Pebble store).
	Loose int64 `json:"loose"`
	// Packing says that files are being moved to the pack at an operator's request. PackError is why the last such
	// request failed.
	Packing   bool   `json:"packing"`
	PackError string `json:"pack_error,omitempty"`
	// JoinError is why the last step of a handover failed.
	JoinError string `json:"join_error,omitempty"`
}

// Migration says how far a replica has come with migrating its folder. It serves as usual meanwhile.
type Migration struct {
	// Step says in words what is being done. Done is how much of that step is, out of about Total.
	Step  string `json:"step"`
	Done  int64  `json:"done"`
	Total int64  `json:"total"`
}

// Percent returns how much of the step is done. It stays below 100, since Total is an estimate.
func (m Migration) Percent() int {
	return int(min(99, 100*m.Done/max(1, m.Total)))
}

// Term is one of the resources that a shard uses up, and the share of it that is used.
type Term struct {
	Name  string
	Ratio float64
}

// Terms returns a term for each of the shard's resources: records, bytes and inodes.
func (s Status) Terms() []Term {
	return []Term{{"records", float64(s.Records) / float64(s.Capacity)}, {"disk", s.Disk}, {"inodes", s.Inodes}}
}

// Fill returns the resource of which the shard has used the largest share. That share is the prefix's fill ratio.
func (s Status) Fill() Term {
	var largest Term
	for _, term := range s.Terms() {
		if largest.Name == "" || term.Ratio > largest.Ratio {
			largest = term
		}
	}
	return largest
}

// Full reports whether the prefix is so full that new keys should go to the next prefix: its disk is down to the
// reserve, or its fill ratio has reached openNextAt.
func (s Status) Full(openNextAt float64) bool {
	return s.BelowReserve || s.Fill().Ratio >= openNextAt
}
