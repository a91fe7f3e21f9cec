package accounts

import (
	"time"

	"shortring/internal/access"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/table"
)

// Founding returns the change that gives a new cluster its first admin, with a token that has this secret.
// The change removes all other accounts, so a founding that was cut short can be repeated. It must never be made once
// the cluster has a catalog.
func Founding(adminSecret string, now time.Time) table.Change {
	admin := access.User{ID: cluster.NewID(), Name: "admin", Role: access.Admin, Created: link.Stamp(now)}
	return table.Change{
		Clear: []string{table.Users.Key(), table.Tokens.Key(), table.Claims.Key(), table.Names.Key()},
		Write: Rows([]access.User{admin}, []Token{NewToken(admin.ID, cluster.AdminTokenFile, adminSecret, now)}),
	}
}

// NewToken returns a token with a new id, which has no fixed expiry.
func NewToken(userID, name, secret string, now time.Time) Token {
	return Token{ID: cluster.NewID(), User: userID, Name: name, Created: link.Stamp(now), Hash: Hash(secret)}
}
