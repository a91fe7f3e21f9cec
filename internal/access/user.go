// Package access says who a caller is, and decides what they may do. It does no I/O.
//
// Can makes every such decision from the tables in permissions.go, and ReachOf reads the same tables for lists. No code
// outside this package compares roles, and a test checks that. So a new role is a new column in a table, and a new kind
// of limit on a caller is a new step in CanAny.
package access

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"shortring/internal/audit"
	"shortring/internal/link"
)

// Role names a set of permissions. The table in permissions.go lists them.
type Role string

// The roles that a user can have.
const (
	Admin       Role = "admin"       // An admin may do everything.
	Editor      Role = "editor"      // An editor may read and change all links.
	Contributor Role = "contributor" // A contributor may read all links, and change their own.
	Author      Role = "author"      // An author may read and change only their own links.
	Viewer      Role = "viewer"      // A viewer may read all links, and change none.
)

// Roles lists the roles, from the most powerful to the least.
var Roles = []Role{Admin, Editor, Contributor, Author, Viewer}

// Highest returns the most powerful of some roles, or "" if there are none.
func Highest(roles []Role) Role {
	for _, role := range Roles {
		if slices.Contains(roles, role) {
			return role
		}
	}
	return ""
}

// Outranks reports whether the role is more powerful than another. Every role outranks the empty one.
func (r Role) Outranks(other Role) bool {
	return Highest([]Role{r, other}) != other
}

// IsNamed reports whether a text is the role's name, in any letter case.
func (r Role) IsNamed(text string) bool {
	return strings.EqualFold(string(r), text)
}

// IsGivenByManagers reports whether the role is the one that a team's manager gives to the people whom they invite.
func (r Role) IsGivenByManagers() bool {
	return r == Author
}

// Login identifies a person at an OpenID Connect provider.
type Login struct {
	Issuer  string `json:"issuer"`
	Subject string `json:"subject"`
}

// User is someone who owns links and tokens. A user's id never changes, and is never given to another user.
type User struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	Role    Role      `json:"role"`
	Created time.Time `json:"created"`
	// Domains holds the labels of the only domains that the user may use. If it is empty, they may use all.
	Domains []string `json:"domains,omitempty"`
	// Login is set for a user who signs in through a provider, and SignedIn is when they last did so.
	Login    Login     `json:"login,omitzero"`
	SignedIn time.Time `json:"signed_in,omitzero"`
	// InvitedBy is the id of the user whose invitation added this one, if any did.
	InvitedBy string `json:"invited_by,omitempty"`

	// Via is the id of the token that a caller came with, or that their session was begun with. It is not stored.
	Via string `json:"-"`
	// Session is the id of the console session that a caller came with. It is not stored.
	Session string `json:"-"`
	// Scopes holds the scopes of the token that Via names. It is not stored with the user.
	Scopes []Scope `json:"-"`
	// Teams gives a caller's role in each of their teams, by the team's id. It is not stored with the user.
	Teams map[string]TeamRole `json:"-"`
}

// Public stands for all callers who have no token, and owns the links that they make. It is stored nowhere.
// It is shown as an author, but has a column of its own in the table of permissions.
var Public = User{ID: "public", Name: "public", Role: Author, Domains: []string{link.DefaultDomain}}

// Act returns the part of an audit event that says who did what to which kind of thing.
// A session that was begun with a password or through a provider has no token, so the session's own id takes the
// token's place.
func (u User) Act(kind, action string) audit.Act {
	return audit.Act{User: u.ID, Token: cmp.Or(u.Via, u.Session), Kind: kind, Action: action}
}
