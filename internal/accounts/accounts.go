// Package accounts holds users, teams and the users' credentials as rows of tables. It does no I/O.
//
// A View looks accounts up in a snapshot of the mirrored tables, and no lookup scans a whole table. A Plan builds the
// change that the root makes to those tables. No secret and no password is ever stored, only its hash.
package accounts

import (
	"crypto/sha256"
	"encoding/hex"
	"time"

	"shortring/internal/access"
)

// vouchedFor is how long the tokens of a user with a login work after that user's last sign-in. A provider does not
// tell shortring when it drops a user, so no token of such a user may last for ever.
const vouchedFor = 30 * 24 * time.Hour

// Token lets its bearer act as a user.
type Token struct {
	ID      string    `json:"id"`
	User    string    `json:"user"`
	Name    string    `json:"name,omitempty"`
	Created time.Time `json:"created"`
	// Expires is set if the token ends at a fixed time. A token may also end for another reason, so ask Expiry.
	Expires time.Time `json:"expires,omitzero"`
	// Hash is the Hash of the token's secret.
	Hash string `json:"hash"`
	// Scopes limits what the token may do. If it is empty, the token may do all that its user may.
	Scopes []access.Scope `json:"scopes,omitempty"`
	// Successor is the id of the token that a rotation has replaced this one with.
	Successor string `json:"successor,omitempty"`
}

// isPermanentAndUnrestricted reports whether the token itself sets no limit on what its bearer may do, or until when.
func (t Token) isPermanentAndUnrestricted() bool {
	return t.Expires.IsZero() && access.Unrestricted(t.Scopes)
}

// Expiry returns when the token ends, given its user, or the zero time if it never does.
func (t Token) Expiry(owner access.User) time.Time {
	if owner.Login == (access.Login{}) {
		return t.Expires
	}
	return Earlier(t.Expires, owner.SignedIn.Add(vouchedFor))
}

// Session is one browser's sign-in to the console.
type Session struct {
	ID   string `json:"id"`
	User string `json:"user"`
	// Token is the id of the token that the session was begun with. It is empty for a sign-in through a provider,
	// and for one with a password. No user can have both of those kinds.
	Token string `json:"token,omitempty"`
	// Browser is a short name, such as "Firefox on Linux", or empty if the browser was not recognized.
	Browser string    `json:"browser,omitempty"`
	Created time.Time `json:"created"`
	// Expires is the latest time at which the session ends. It also ends with its token, so ask View.SessionExpiry.
	Expires time.Time `json:"expires"`
	// Hash is the Hash of the session's secret.
	Hash string `json:"hash"`
	// LastToken is the id of the last token that was made in this session. Since each new token changes the session's
	// row, the two requests of a double click conflict, and the second one then finds the token of the first.
	LastToken string `json:"last_token,omitempty"`
}

// Hash returns the form in which a secret is stored. A secret has too many bits to guess, so a fast hash is enough.
func Hash(secret string) string {
	hash := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(hash[:])
}

// Earlier returns the earlier of two expiries. The zero time stands for never.
func Earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Passed reports whether an expiry has come. The zero time stands for never.
func Passed(expiry, now time.Time) bool {
	return !expiry.IsZero() && !now.Before(expiry)
}
