package link

import "shortring/internal/clicks"

// Lineage says how a record came about, where the rest of the record cannot. Nearly all links have none.
type Lineage struct {
	// ReclaimedAt is the edition at which the link was made, if an admin made it under the key of an erased link.
	// Editions go on counting across a reclaim, so a condition that was meant for the old link never fits the new one.
	ReclaimedAt uint64 `json:"reclaimed_at,omitempty"`
	// RevertedAt is the edition that the link's last revert made, and RevertedTo the edition that it went back to.
	RevertedAt uint64 `json:"reverted_at,omitempty"`
	RevertedTo uint64 `json:"reverted_to,omitempty"`
}

// FirstEdition returns the edition at which the link was made.
func (r Record) FirstEdition() uint64 {
	return max(1, r.Lineage.ReclaimedAt)
}

// ClickStart returns what tells the link's clicks from those of an erased link that had its key.
func (r Record) ClickStart() clicks.Start {
	if r.Lineage.ReclaimedAt == 0 {
		return 0
	}
	return clicks.Start(r.Created.UnixMicro())
}
