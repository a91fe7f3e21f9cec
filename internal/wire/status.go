package wire

import (
	"time"

	"shortring/internal/cluster"
)

// Status is what a replica says of itself.
type Status struct {
	ReplicaState
	// Group is empty until the replica has been given one, and Whole says that it has pulled the group's data.
	Group string `json:"group"`
	Whole bool   `json:"whole"`
	// Claim is "restored" or "recovered" while the replica has yet to take its prefix's place.
	Claim string `json:"claim,omitempty"`
	// Voters and Others are the group's members, as this replica's log has them.
	Voters []string `json:"voters"`
	Others []string `json:"others"`
	// Lag is how old the newest write that the replica may lack is. It is nil if that is not known.
	Lag *time.Duration `json:"lag"`
	// Copied counts the records of a pull that is under way, out of about ToCopy.
	Copied int64 `json:"copied"`
	ToCopy int64 `json:"to_copy"`
	// Damaged counts the records that are known to be damaged, and PackDamaged says that a block of the pack is.
	Damaged     int  `json:"damaged"`
	PackDamaged bool `json:"pack_damaged"`
	// TalliesPartial says that the replica has lost clicks, and that nobody has accepted that.
	TalliesPartial bool `json:"tallies_partial"`
	// TalliesLostAt is the time before which they may be missing, whether or not that was accepted.
	TalliesLostAt time.Time `json:"tallies_lost_at,omitzero"`
	// Migration is nil unless the replica is migrating its folder to the latest format.
	Migration *Migration `json:"migration,omitempty"`
	// Trouble is why the replica takes no part in its group.
	Trouble string          `json:"trouble,omitempty"`
	Catalog cluster.Version `json:"catalog"`

	// TrustedTime is a time that the replica knows to have come, and SafeTime the one by which it destroys what
	// is old. Both are zero if it knows none. ClockDoubted says that its system's clock is far from them.
	TrustedTime  time.Time `json:"trusted_time,omitzero"`
	SafeTime     time.Time `json:"safe_time,omitzero"`
	ClockDoubted bool      `json:"clock_doubted,omitempty"`

	// Uncounted says that the replica is copying links or rebuilding its indexes, and that its counts mean nothing yet.
	Uncounted bool  `json:"uncounted,omitempty"`
	Links     int64 `json:"links"`
	// Rings counts the Links by their ring. It is nil if that is not known.
	Rings []int64 `json:"rings,omitempty"`
	// ImportedClicks adds up those of the Links.
	ImportedClicks int64 `json:"imported_clicks,omitempty"`
	// Records counts tombstones too: it is what fills the prefix.
	Records  int64 `json:"records"`
	Capacity int64 `json:"capacity"`
	// Disk and Inodes are the shares of the volume that are used.
	Disk   float64 `json:"disk"`
	Inodes float64 `json:"inodes"`
	// BelowReserve says that the shard refuses new links for want of room.
	BelowReserve bool `json:"below_reserve"`
	// LinksPerDay is how many keys were taken in the last 24 hours.
	LinksPerDay int64 `json:"links_per_day"`
	// DaysUntilFull is nil if the shard is not filling.
	DaysUntilFull *float64 `json:"days_until_full"`
	// OpenNextAt is the fill ratio at which this node, as the root, opens the next prefix.
	OpenNextAt float64 `json:"open_next_at"`
	// Loose counts the records that are files.
	Loose int64 `json:"loose"`
	// Packing says that a pack which was asked for is under way, and PackError why the last one failed.
	Packing   bool   `json:"packing"`
	PackError string `json:"pack_error,omitempty"`
	// JoinError is why the last try to take over its parked keys failed.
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

// Term is one of the ways in which a shard fills.
type Term struct {
	Name  string
	Ratio float64
}

// Terms returns all the ways in which the shard fills.
func (s Status) Terms() []Term {
	return []Term{{"records", float64(s.Records) / float64(s.Capacity)}, {"disk", s.Disk}, {"inodes", s.Inodes}}
}

// Fill returns the largest term, whose ratio is the fill ratio.
func (s Status) Fill() Term {
	var largest Term
	for _, term := range s.Terms() {
		if largest.Name == "" || term.Ratio > largest.Ratio {
			largest = term
		}
	}
	return largest
}

// Full reports whether the next prefix should take this one's place.
func (s Status) Full(openNextAt float64) bool {
	return s.BelowReserve || s.Fill().Ratio >= openNextAt
}
