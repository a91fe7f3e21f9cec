package accounts

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"fmt"
	"strings"
	"time"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/cluster"
)

// OnceKey marks a request that may come more than once, to any router, and must make only one thing.
// It must be as hard to guess as a token's secret. The empty key marks nothing.
//
// No table of past requests is kept. A user's id and a token's secret are derived from the key and from the
// time of their creation, which is stored, so a repeat can recognise its own work. The time also sees to it
// that a repeat never brings back the secret of a revoked token, or the id of a removed user.
type OnceKey string

// errRepeated ends a change that an earlier call has made.
var errRepeated = errors.New("an earlier call did that")

func unlessRepeated(err error) error {
	if errors.Is(err, errRepeated) {
		return nil
	}
	return err
}

func (k OnceKey) derive(purpose string, created time.Time) string {
	mac := hmac.New(sha256.New, []byte(k))
	fmt.Fprint(mac, purpose, created.UnixMicro())
	return base32.StdEncoding.EncodeToString(mac.Sum(nil))
}

// secret has the form of cluster.NewSecret's.
func (k OnceKey) secret(created time.Time) string {
	if k == "" {
		return cluster.NewSecret()
	}
	return "sr_" + k.derive("secret", created)[:26]
}

// userID has the form of cluster.NewID's.
func (k OnceKey) userID(created time.Time) string {
	if k == "" {
		return cluster.NewID()
	}
	return strings.ToLower(k.derive("user", created)[:10])
}

// findToken returns the owner's token that was made with this key, and its secret.
func (k OnceKey) findToken(catalog *cluster.Catalog, owner string, now time.Time) (api.Token, bool) {
	if k == "" {
		return api.Token{}, false
	}
	for _, token := range tokensOf(catalog, owner, now) {
		token.Secret = k.secret(token.CreatedAt)
		bearer, works := catalog.Bearer(token.Secret, now)
		if works && bearer.Via == token.ID {
			return token, true
		}
	}
	return api.Token{}, false
}

// findUser returns the user who was added with this key.
func (k OnceKey) findUser(catalog *cluster.Catalog) (access.User, bool) {
	if k == "" {
		return access.User{}, false
	}
	for _, user := range catalog.Users {
		if user.ID == k.userID(user.Created) {
			return user, true
		}
	}
	return access.User{}, false
}
