// Package access says who a caller is, and decides what they may do. It does no I/O.
package access

import (
	"slices"
	"time"

	"shortring/internal/audit"
	"shortring/internal/link"
)

// Role says what a user may do.
type Role string

// The roles, from the most powerful down.
const (
	Admin  Role = "admin"  // everything
	Editor Role = "editor" // all links
	Author Role = "author" // their own links
	Viewer Role = "viewer" // reads all links
)

// Roles lists them in that order.
var Roles = []Role{Admin, Editor, Author, Viewer}

// Login is who someone is to an OpenID Connect provider.
type Login struct {
	Issuer  string `json:"issuer"`
	Subject string `json:"subject"`
}

// User owns links and tokens. The id is permanent and never given again.
type User struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	Role    Role      `json:"role"`
	Created time.Time `json:"created"`
	// Domains are the labels of the only ones that they have. With none, they have all.
	Domains []string `json:"domains,omitempty"`
	// Login is set for one who signs in through a provider, and SignedIn is when they last did.
	Login    Login     `json:"login,omitzero"`
	SignedIn time.Time `json:"signed_in,omitzero"`
	// Via is the id of the token that a caller came with. It is not stored.
	Via string `json:"-"`
}

// Public owns the links that are made without a token. It is in no catalog, and has an author's role.
var Public = User{ID: "public", Name: "public", Role: Author, Domains: []string{link.DefaultDomain}}

// Act returns the start of an entry in the audit log for something that the user does.
func (u User) Act(kind, action string) audit.Act {
	return audit.Act{User: u.ID, Token: u.Via, Kind: kind, Action: action}
}

// MayUse reports whether the user has the domain with this label.
func (u User) MayUse(label string) bool {
	return len(u.Domains) == 0 || slices.Contains(u.Domains, label)
}
