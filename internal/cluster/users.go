package cluster

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"shortring/internal/access"
	"shortring/internal/link"
)

// vouchedFor is how long the tokens of a user with a login work after the provider was last asked about them.
const vouchedFor = 30 * 24 * time.Hour

// Token lets its bearer act as a user. The secret itself is never stored.
type Token struct {
	ID      string    `json:"id"`
	User    string    `json:"user"`
	Name    string    `json:"name,omitempty"`
	Created time.Time `json:"created"`
	// Expires is set in the token of one session. Ask Catalog.Expiry when a token ends.
	Expires time.Time `json:"expires,omitzero"`
}

// NewSecret returns the secret of a new token. The fixed start lets scanners
// find one that has leaked.
func NewSecret() string {
	return "sr_" + rand.Text()
}

// A secret has too many bits to guess, so a fast hash is enough.
func hashSecret(secret string) string {
	hash := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(hash[:])
}

// Bearer returns the user whose token has this secret, unless it has expired.
func (c *Catalog) Bearer(secret string, now time.Time) (access.User, bool) {
	token := c.Tokens[hashSecret(secret)]
	user, found := c.Users[token.User]
	if !found || c.Expired(token, now) {
		return access.User{}, false
	}
	user.Via = token.ID
	return user, true
}

// Expiry returns when a token ends, or the zero time for never. No token of a user
// with a login lasts for ever, since nothing tells us when the provider drops them.
func (c *Catalog) Expiry(token Token) time.Time {
	if user := c.Users[token.User]; token.Expires.IsZero() && user.Login != (access.Login{}) {
		return user.SignedIn.Add(vouchedFor)
	}
	return token.Expires
}

// Expired reports whether a token has ended.
func (c *Catalog) Expired(token Token, now time.Time) bool {
	expiry := c.Expiry(token)
	return !expiry.IsZero() && !now.Before(expiry)
}

// UserOf returns the user who has this login.
func (c *Catalog) UserOf(login access.Login) (access.User, bool) {
	for _, user := range c.Users {
		if user.Login == login && login != (access.Login{}) {
			return user, true
		}
	}
	return access.User{}, false
}

// FindUser returns the user with this id, or else with this name in any letter case.
func (c *Catalog) FindUser(idOrName string) (access.User, bool) {
	if user, found := c.Users[idOrName]; found {
		return user, true
	}
	name := link.Fold(idOrName)
	for _, user := range c.Users {
		if link.Fold(user.Name) == name {
			return user, true
		}
	}
	return access.User{}, false
}

// AddUser adds a user under a new id.
func (c *Catalog) AddUser(name string, role access.Role, now time.Time) access.User {
	user := access.User{ID: NewID(), Name: name, Role: role, Created: link.Stamp(now)}
	c.Users[user.ID] = user
	return user
}

// AddToken gives the user a token with this secret.
func (c *Catalog) AddToken(user access.User, name, secret string, now time.Time) Token {
	return c.AddExpiringToken(user, name, secret, now, time.Time{})
}

// AddExpiringToken gives the user a token that ends by itself.
func (c *Catalog) AddExpiringToken(user access.User, name, secret string, now, expires time.Time) Token {
	token := Token{ID: NewID(), User: user.ID, Name: name, Created: link.Stamp(now), Expires: expires}
	c.Tokens[hashSecret(secret)] = token
	return token
}

// Administrable reports whether some admin has a token that never expires.
func (c *Catalog) Administrable() bool {
	for _, token := range c.Tokens {
		if c.Users[token.User].Role == access.Admin && c.Expiry(token).IsZero() {
			return true
		}
	}
	return false
}
