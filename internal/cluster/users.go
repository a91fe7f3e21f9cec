package cluster

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"time"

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

// User owns links and tokens. The id is permanent and never given again.
type User struct {
	ID      string    `json:"id"`
	Name    string    `json:"name"`
	Role    Role      `json:"role"`
	Created time.Time `json:"created"`
	// Domains are the labels of the only ones that they have. With none, they have all.
	Domains []string `json:"domains,omitempty"`
	// Via is the id of the token that a caller came with. It is not stored.
	Via string `json:"-"`
}

// Public owns the links that are made without a token. It is in no catalog, and has an author's role.
var Public = User{ID: "public", Name: "public", Role: Author, Domains: []string{link.DefaultDomain}}

// Token lets its bearer act as a user. The secret itself is never stored.
type Token struct {
	ID      string    `json:"id"`
	User    string    `json:"user"`
	Name    string    `json:"name,omitempty"`
	Created time.Time `json:"created"`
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

// Bearer returns the user whose token has this secret.
func (c *Catalog) Bearer(secret string) (User, bool) {
	token := c.Tokens[hashSecret(secret)]
	user, found := c.Users[token.User]
	user.Via = token.ID
	return user, found
}

// FindUser returns the user with this id, or else with this name in any letter case.
func (c *Catalog) FindUser(idOrName string) (User, bool) {
	if user, found := c.Users[idOrName]; found {
		return user, true
	}
	name := link.Fold(idOrName)
	for _, user := range c.Users {
		if link.Fold(user.Name) == name {
			return user, true
		}
	}
	return User{}, false
}

// AddUser adds a user under a new id.
func (c *Catalog) AddUser(name string, role Role, now time.Time) User {
	user := User{ID: NewID(), Name: name, Role: role, Created: link.Stamp(now)}
	c.Users[user.ID] = user
	return user
}

// AddToken gives the user a token with this secret.
func (c *Catalog) AddToken(user User, name, secret string, now time.Time) Token {
	token := Token{ID: NewID(), User: user.ID, Name: name, Created: link.Stamp(now)}
	c.Tokens[hashSecret(secret)] = token
	return token
}

// Administrable reports whether some admin has a token.
func (c *Catalog) Administrable() bool {
	for _, token := range c.Tokens {
		if c.Users[token.User].Role == Admin {
			return true
		}
	}
	return false
}
