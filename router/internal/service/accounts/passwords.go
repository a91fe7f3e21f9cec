package accounts

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"shortring/internal/access"
	"shortring/internal/accounts"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/policy/limits"
	"shortring/router/internal/policy/password"
	"shortring/router/internal/policy/permit"
	"shortring/router/internal/shards"
)

const (
	// MinPasswordLength is the least number of characters in a user's password.
	MinPasswordLength = 12

	// freshPasswordsWait bounds a sign-in's wait for passwords that other routers have set a moment ago.
	freshPasswordsWait = time.Second
)

var (
	// ErrWrongPassword is the same for a wrong password, for a user who has none, and for a name that nobody has.
	ErrWrongPassword = api.Errorf(http.StatusForbidden, "the name or the password is wrong")

	errWrongCurrentPassword = api.FieldErrorf(http.StatusForbidden, "current_password", "is wrong")
	errNoPassword           = api.Errorf(http.StatusConflict, "you have no password; an admin can make you a link at which you set one")
	errHasherBusy           = api.Errorf(http.StatusServiceUnavailable, "%v; try again in a moment", password.ErrBusy)
)

// Passwords holds the operations on the passwords with which users sign in.
type Passwords struct{ service *Service }

// Passwords returns the operations on passwords.
func (s *Service) Passwords() Passwords {
	return Passwords{service: s}
}

// Attempt is one try at signing in with a password.
type Attempt struct {
	Name, Password string
	From           limits.Who
	// Mark is the Proof.Mark that the browser has kept from an earlier sign-in, if any.
	Mark string
}

// Proof shows that someone knows a user's password. It counts only until that password is changed.
type Proof struct {
	User access.User
	hash string
}

// Mark returns a value by which a browser shows later that it has signed in with this password. It lets nobody sign in.
func (p Proof) Mark() string {
	return accounts.Hash("mark " + p.hash)
}

// Check returns a proof if the password is that of the user with the name, and otherwise ErrWrongPassword. It counts
// the attempt against the limits on guesses, and does the same work whether or not the name is anyone's.
func (p Passwords) Check(ctx context.Context, attempt Attempt) (Proof, error) {
	s := p.service
	if s.Catalog.Current() == nil {
		return Proof{}, shards.ErrNoCatalog
	}
	if !s.view().Loaded() {
		return Proof{}, errNotLoaded
	}
	name, err := link.ParseLine(attempt.Name, maxNameBytes)
	if err != nil || attempt.Password == "" || link.CheckPassword(attempt.Password) != nil {
		return Proof{}, ErrWrongPassword
	}
	isKnownBrowser := subtle.ConstantTimeCompare([]byte(attempt.Mark), []byte(proofFor(s.view(), name).Mark())) == 1
	try, err := s.Limiter.TrySignIn(attempt.From, link.Fold(name), isKnownBrowser)
	if err != nil {
		return Proof{}, err
	}
	soon, cancel := context.WithTimeout(ctx, freshPasswordsWait)
	defer cancel()
	_ = s.Shards.RefreshMirror(soon) // If the root is slow, the mirror must do as it is.

	proof := proofFor(s.view(), name)
	isRight, err := s.Hasher.MatchesSignIn(attempt.Password, proof.hash, try.Standing)
	switch {
	case err != nil:
		try.Refund()
		return Proof{}, explainHasher(err)
	case !isRight:
		return Proof{}, ErrWrongPassword
	}
	try.Refund()
	s.Limiter.TrustAddress(attempt.From, link.Fold(name))
	return proof, nil
}

// proofFor returns the proof that the right password for a name would give. If the name has no password, the proof has
// a hash that nothing matches. A user's id is not taken for their name, since it would double the guesses at them.
func proofFor(view accounts.View, name string) Proof {
	user, _ := view.FindUser(name)
	stored, found := view.PasswordOf(user.ID)
	if !found || link.Fold(user.Name) != link.Fold(name) {
		return Proof{hash: password.Decoy()}
	}
	return Proof{User: user, hash: stored.Hash}
}

func explainHasher(err error) error {
	if errors.Is(err, password.ErrBusy) {
		return errHasherBusy
	}
	return err
}

// BeginSession signs in a user who has proved their password, and returns the secret of the new session.
func (p Passwords) BeginSession(ctx context.Context, proof Proof, browser string) (secret string, err error) {
	s := p.service
	secret = rand.Text()
	return secret, s.change(ctx, access.User{ID: proof.User.ID}, func(plan *accounts.Plan) error {
		if !proof.holds(plan) {
			return ErrWrongPassword
		}
		_, others := prune(plan, proof.User, s.pruningTime(ctx, plan.View, proof.User))
		addSession(plan, s.newSession(proof.User, secret, browser, TokenSessionLifetime), others)
		return nil
	})
}

// holds reports whether the password is still the one that was proved, and makes the plan depend on that. So an old
// password is of no use in the moment before a router hears of a reset.
func (p Proof) holds(plan *accounts.Plan) bool {
	plan.ExpectPassword(p.User.ID)
	stored, found := plan.PasswordOf(p.User.ID)
	return found && stored.Hash == p.hash
}

// Change changes the caller's password, and ends the other sessions that were begun with the old one. The caller must
// know the old password, so neither a token nor a copied cookie can gain one. Mark is as in Attempt.
func (p Passwords) Change(ctx context.Context, caller access.User, request api.PasswordChange, from limits.Who, mark string) (Proof, error) {
	s := p.service
	if err := permit.Check(caller, access.SetPassword, access.OwnedBy(caller.ID)); err != nil {
		return Proof{}, err
	}
	if _, found := s.view().PasswordOf(caller.ID); !found {
		if caller.Login != (access.Login{}) {
			return Proof{}, api.Errorf(http.StatusConflict, "you sign in by single sign-on, and so have no password")
		}
		return Proof{}, errNoPassword
	}
	old, err := p.Check(ctx, Attempt{Name: caller.Name, Password: request.Current, From: from, Mark: mark})
	if errors.Is(err, ErrWrongPassword) || err == nil && old.User.ID != caller.ID {
		err = errWrongCurrentPassword
	}
	if err != nil {
		return Proof{}, err
	}
	stored, err := p.hashNew(caller, "new_password", request.New)
	if err != nil {
		return Proof{}, err
	}
	err = s.change(ctx, caller, func(plan *accounts.Plan) error {
		present, _ := plan.PasswordOf(caller.ID)
		switch {
		case present.Hash == stored.Hash:
			return errAlreadyDone
		case !plan.ExpectCaller():
			return ErrUnknownToken
		case !old.holds(plan):
			return errWrongCurrentPassword
		}
		plan.SetPassword(stored)
		return nil
	})
	if err != nil {
		return Proof{}, err
	}
	return Proof{User: caller, hash: stored.Hash}, nil
}

// hashNew validates the password that a user has typed in a field, and returns it in the form in which it is stored.
func (p Passwords) hashNew(user access.User, field, typed string) (accounts.Password, error) {
	if err := link.CheckPassword(typed); err != nil {
		return accounts.Password{}, api.Invalid(field, err)
	}
	if utf8.RuneCountInString(typed) < MinPasswordLength {
		return accounts.Password{}, api.FieldErrorf(http.StatusBadRequest, field, "must have at least %d characters", MinPasswordLength)
	}
	if link.Fold(strings.TrimSpace(typed)) == link.Fold(user.Name) {
		return accounts.Password{}, api.FieldErrorf(http.StatusBadRequest, field, "must not be your name")
	}
	hash, err := p.service.Hasher.HashForSignIn(typed)
	return accounts.Password{User: user.ID, Created: link.Stamp(p.service.Clock()), Hash: hash}, explainHasher(err)
}
