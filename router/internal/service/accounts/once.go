package accounts

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"strings"
	"time"

	"shortring/internal/access"
	"shortring/internal/accounts"
	"shortring/internal/cluster"
)

// OnceKey marks a request of a session that may come more than once, to any router, and must make only one thing.
// It must be as hard to guess as a token's secret. The empty key marks nothing.
//
// No table of past requests is kept. A user's id and a token's secret are derived from the key and from the time of
// their creation, which is stored, so a repeat can recognize what the first request made. Since the time is part of the
// derivation, a repeat never brings back the secret of a revoked token, or the id of a removed user.
type OnceKey string

func (k OnceKey) derive(purpose string, created time.Time) string {
	mac := hmac.New(sha256.New, []byte(k))
	fmt.Fprint(mac, purpose, created.UnixMicro())
	return base32.StdEncoding.EncodeToString(mac.Sum(nil))
}

// secret returns the secret for a token that is created at this time, in the form of cluster.NewSecret.
func (k OnceKey) secret(created time.Time) string {
	if k == "" {
		return cluster.NewSecret()
	}
	return "sr_" + k.derive("secret", created)[:26]
}

// invitationSecret returns the secret for an invitation that is created at this time.
func (k OnceKey) invitationSecret(created time.Time) string {
	if k == "" {
		return rand.Text()
	}
	return k.derive("invitation", created)[:26]
}

// madeInvitation reports whether an invitation was made with this key.
func (k OnceKey) madeInvitation(invitation accounts.Invitation) bool {
	return k != "" && invitation.Hash == accounts.Hash(k.invitationSecret(invitation.Created))
}

// newID returns the id for a user or a team that is created at this time, in the form of cluster.NewID.
func (k OnceKey) newID(created time.Time) string {
	if k == "" {
		return cluster.NewID()
	}
	return strings.ToLower(k.derive("user", created)[:10])
}

// madeToken reports whether a token was made with this key.
func (k OnceKey) madeToken(token accounts.Token) bool {
	return k != "" && token.Hash == accounts.Hash(k.secret(token.Created))
}

// madeUser reports whether a user was added with this key.
func (k OnceKey) madeUser(user access.User) bool {
	return k != "" && user.ID == k.newID(user.Created)
}
