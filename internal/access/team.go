package access

import (
	"slices"
	"time"
)

// Team is a set of users who share links. A team's id never changes, and is never given to another team.
type Team struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	// Domains holds the labels of the only domains on which the team gets links. If it is empty, any will do.
	Domains []string `json:"domains,omitempty"`
	// Groups gives the role in the team that each group of the OpenID Connect provider brings.
	Groups map[string]TeamRole `json:"groups,omitempty"`
}

// TeamRole names what a user may do in a team. The table teamPermissions lists that.
type TeamRole string

// The roles that a user can have in a team.
const (
	Manager TeamRole = "manager" // A manager may do what a member may, and manages the members.
	Member  TeamRole = "member"  // A member may read, make and change the team's links.
	Reader  TeamRole = "reader"  // A reader may read the team's links.
)

// TeamRoles lists the roles in a team, from the most powerful to the least.
var TeamRoles = []TeamRole{Manager, Member, Reader}

// HigherInTeam returns the more powerful of two roles in a team. Either may be empty.
func HigherInTeam(a, b TeamRole) TeamRole {
	for _, role := range TeamRoles {
		if slices.Contains([]TeamRole{a, b}, role) {
			return role
		}
	}
	return ""
}
