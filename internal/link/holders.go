package link

import "slices"

// Holders names those who hold some links. A link is held by its team, or by its owner if it has no team.
type Holders struct {
	// User is the id of a user, or empty.
	User string `json:"user,omitempty"`
	// Teams holds the ids of teams, in sorted order.
	Teams []string `json:"teams,omitempty"`
}

// Hold reports whether one of the holders holds the link.
func (h *Holders) Hold(r *Record) bool {
	if r.Team != "" {
		return h.hasTeam(r.Team)
	}
	return h.User != "" && r.Owner == h.User
}

func (h *Holders) hasTeam(id string) bool {
	_, found := slices.BinarySearch(h.Teams, id)
	return found
}

// AreOnly reports whether the holders are one given user and no team. It is false for nil holders.
func (h *Holders) AreOnly(userID string) bool {
	return h != nil && h.User == userID && len(h.Teams) == 0
}
