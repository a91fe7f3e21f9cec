package accounts

import (
	"context"
	"crypto/rand"
	"time"

	"shortring/internal/access"
	"shortring/internal/accounts"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/table"
)

// signInPrecision is how exact the time of a user's last sign-in is. A sign-in that comes sooner after the last one
// leaves the user's row as it is. Otherwise a user who signs in again and again could keep an admin's change to that
// row from being made.
const signInPrecision = time.Minute

// Person is someone for whom a provider has vouched.
type Person struct {
	// Login is all that the person is known by. Name is only for a user who is new, and never finds one who is not.
	Login access.Login
	Name  string
	Role  access.Role
	// Groups holds the provider's groups that the person is in.
	Groups []string
}

// CallerFor returns the user as whom a person's sign-in is admitted. The id is empty if the person is not a user yet.
func (s *Service) CallerFor(person Person) access.User {
	user, _ := s.view().UserOf(person.Login)
	return access.User{ID: user.ID, Login: person.Login, Role: person.Role}
}

// SignIn gives a person their role and their teams, adds them as a user if they are new, and returns the secret of a
// new session. It writes only rows of that user.
func (s *Service) SignIn(ctx context.Context, person Person, browser string) (secret string, err error) {
	secret = rand.Text()
	return secret, s.change(ctx, access.User{Login: person.Login}, func(plan *accounts.Plan) error {
		now := link.Stamp(s.Clock())
		user, found := plan.UserOf(person.Login)
		if !found {
			if plan.Count(table.Users) >= maxUsers {
				return errTooManyUsers
			}
			user = access.User{ID: cluster.NewID(), Created: now, Login: person.Login}
			user.Name = freeName(plan.View, person.Name, user.ID)
		}
		plan.By = access.User{ID: user.ID}

		// Tokens that have lapsed must go now, or the sign-in would make them work again. This router's clock can be
		// trusted for that, because a clock that is far ahead would have found the provider's answer expired.
		_, others := prune(plan, user, now)

		user.Role = person.Role
		if now.Sub(user.SignedIn).Abs() >= signInPrecision {
			user.SignedIn = now
		}
		if access.May(user, access.ManageUsers, access.Shared) {
			user.Domains = nil // An admin could lift the limit themselves.
		}
		if found {
			plan.EditUser(user)
		} else {
			plan.AddUser(user)
		}
		followGroups(plan, user.ID, person.Groups)
		addSession(plan, s.newSession(user, secret, browser, ProviderSessionLifetime), others)
		return nil
	})
}

// Dismiss ends all tokens and sessions of someone to whom the provider's answer gives no role any more.
func (s *Service) Dismiss(ctx context.Context, login access.Login) error {
	// The caller has no id, so the audit log names nobody.
	return s.revokeAll(ctx, access.User{Login: login}, func(view accounts.View) (access.User, bool) { return view.UserOf(login) })
}

// freeName returns the name for a new user with this id: the wanted name, or that name with the id after it if the name
// is taken, or else the id alone.
func freeName(view accounts.View, wanted, id string) string {
	if wanted == "" {
		return id
	}
	for _, candidate := range []string{wanted, wanted + " (" + id + ")"} {
		if name, err := parseName(view, access.User{ID: id}, candidate); err == nil {
			return name
		}
	}
	return id
}
