package link

import (
	"cmp"
	"strings"
)

// Position is a link's place in a list. Unless the list is sorted by clicks, a link's position never changes. So a
// cursor that holds a position stays valid whatever is made, edited or deleted meanwhile.
type Position struct {
	// Clicks is set, in place of Created, for a link that has clicks in a list that is sorted by clicks.
	Clicks int64 `json:"clicks,omitempty"`
	// Created is in microseconds since 1970.
	Created int64  `json:"created"`
	Key     string `json:"key"`
}

// Position returns the link's place in a list that has the newest first.
func (r Record) Position() Position {
	return Position{Created: r.Created.UnixMicro(), Key: r.Key}
}

// Compare orders positions as lists do: most clicks first, and then newest first.
func (p Position) Compare(other Position) int {
	return cmp.Or(cmp.Compare(other.Clicks, p.Clicks), cmp.Compare(other.Created, p.Created), strings.Compare(other.Key, p.Key))
}
