package access

import "shortring/internal/link"

// Thing is what an action is done to. It holds only what permissions depend on: whose it is, and where it is.
type Thing struct {
	// owner is a user's id, or empty for a thing that is not the caller's, whoever the caller is.
	owner string
	// team is the id of the team that the thing belongs to, or empty.
	team string
	// label is that of the thing's domain. It counts only if onDomain is set, since the default domain's is empty.
	label    string
	onDomain bool
}

var (
	// Shared stands for the things that belong to no user, such as the blocks, the rate limits and the cluster.
	Shared = Thing{}
	// SomeoneElses stands for a thing of any other user, on a domain that the caller may use.
	SomeoneElses = Thing{}
)

// OwnedBy returns a thing of the user with this id, such as their account, their token or a link that they will make.
func OwnedBy(userID string) Thing {
	return Thing{owner: userID}
}

// OfTeam returns a thing of the team with this id, such as the team itself or a link that it will get.
func OfTeam(teamID string) Thing {
	return Thing{team: teamID}
}

// Domain returns the domain with this label.
func Domain(label string) Thing {
	return Thing{label: label, onDomain: true}
}

// Link returns the link that a record describes.
func Link(record *link.Record) Thing {
	_, label := link.Split(record.Key)
	return Thing{owner: record.Owner, team: record.Team, label: label, onDomain: true}
}
