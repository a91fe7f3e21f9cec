package rest

import (
	"net/http"
	"strings"

	"shortring/router/internal/service/accounts"

	"shortring/internal/api"
	"shortring/router/internal/front"
	"shortring/router/internal/front/admission"
)

// credentialCalls serves the routes that give a user a new password or token in place of an old one.
type credentialCalls struct{ *front.Services }

func (a credentialCalls) invite(c call) error {
	request, err := readBody[api.NewInvitation](c)
	if err != nil {
		return err
	}
	invitation, err := a.Accounts.Invitations().Make(c.Ctx, c.Caller.User, request, c.Caller.Site.BaseURL(), "")
	return respond(c, http.StatusCreated, invitation, err)
}

func (a credentialCalls) changePassword(c call) error {
	request, err := readBody[api.PasswordChange](c)
	if err != nil {
		return err
	}
	_, err = a.Accounts.Passwords().Change(c.Ctx, c.Caller.User, request, a.Gate.Limiter.WhoSent(c.HTTP), "")
	admission.AnnounceWait(c.HTTP, err)
	return respondEmpty(c, err)
}

func (a credentialCalls) rotateToken(c call) (err error) {
	var request api.Rotation
	if len(c.body()) > 0 {
		request, err = readBody[api.Rotation](c)
		if err != nil {
			return err
		}
	}
	token, err := a.Accounts.RotateToken(c.Ctx, c.Caller.User, c.pathPart("id"), request, c.onceKey())
	return respond(c, http.StatusCreated, token, err)
}

// onceKey returns the key by which a repeat of the call is recognized, or "" if the call has no Idempotency-Key. It holds
// the caller's secret, so nobody else can work out the secret that is derived from it.
func (c call) onceKey() accounts.OnceKey {
	if c.header("Idempotency-Key") == "" {
		return ""
	}
	return accounts.OnceKey(strings.Join([]string{c.header("Authorization"), c.pathPart("id"), c.header("Idempotency-Key")}, "\n"))
}
