package accounts

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"shortring/internal/access"
	"shortring/internal/accounts"
	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/table"
	"shortring/router/internal/policy/hosts"
	"shortring/router/internal/policy/permit"
)

const (
	// invitationLifetime is how long an invitation can be used.
	invitationLifetime = 7 * 24 * time.Hour

	// maxOpenInvitations keeps a program that runs wild with a manager's token from using up maxUsers.
	maxOpenInvitations = 500
)

var (
	// ErrInvitationGone is the same for every link that does not work, so that it tells a stranger nothing.
	ErrInvitationGone = api.Errorf(http.StatusGone,
		"this link has been used, has expired or has been replaced; sign in, or ask for a new link")

	errTokenTooWeakToInvite = api.Errorf(http.StatusForbidden,
		"a token that expires cannot invite anyone, since their password would outlast it; "+
			"use a token that never expires, or sign in to the console without a token")
	errProviderUser = api.FieldErrorf(http.StatusConflict, "user", "signs in by single sign-on, and so has no password")
)

// Invitations holds the operations on the one-time links at which users set their passwords.
//
// Whoever has such a link can become its user. So an invitation works only while its maker could still make it, and a
// manager can make one only for a user who has nothing but what that manager could give them.
type Invitations struct{ service *Service }

// Invitations returns the operations on invitations.
func (s *Service) Invitations() Invitations {
	return Invitations{service: s}
}

// Make makes an invitation in place of the user's last one, and adds the user if they are new. Its link begins with
// rootURL. If an earlier call with the same key made the user's invitation, Make returns that one.
func (i Invitations) Make(
	ctx context.Context, caller access.User, request api.NewInvitation, rootURL string, key OnceKey,
) (made api.Invitation, err error) {
	s := i.service
	request.User = strings.TrimSpace(request.User)
	err = s.change(ctx, caller, func(plan *accounts.Plan) error {
		now := link.Stamp(s.Clock())
		invitation := accounts.Invitation{Created: now, Expires: now.Add(invitationLifetime), Inviter: caller.ID, Token: caller.Via}
		inviter, wanted, err := i.checkInviter(plan, request)
		if err != nil {
			return err
		}
		if !access.May(inviter, access.ManageUsers, access.Shared) {
			invitation.Team = wanted.Team
		}
		if !isAtLeastAuthor(inviter) {
			return api.Errorf(http.StatusForbidden, "a %s cannot invite anyone, since an author may do more; ask an admin", inviter.Role)
		}
		user, exists := plan.FindUser(request.User)
		if earlier, found := plan.InvitationOf(user.ID); found && key.madeInvitation(earlier) && isOpen(plan.View, earlier, now) {
			made = showInvitation(earlier, user, rootURL, key.invitationSecret(earlier.Created))
			return errAlreadyDone
		}
		if exists {
			err = i.checkExistingUser(ctx, plan, invitation, user, request)
		} else {
			user, err = i.addUser(plan, invitation, inviter, request)
		}
		if err != nil {
			return err
		}
		wanted.User = user.ID
		if err := planMembership(plan, wanted, request.TeamRole != ""); err != nil {
			return err
		}
		secret := key.invitationSecret(now)
		invitation.User = user.ID
		invitation.Hash = accounts.Hash(secret)
		plan.ExpectInviter(invitation)
		plan.SetInvitation(invitation)
		made = showInvitation(invitation, user, rootURL, secret)
		made.NewUser = !exists
		return nil
	})
	return made, err
}

// checkInviter refuses a caller who may not make such an invitation, whomever it is for. It returns the caller as the
// plan's view has them, and the membership that they ask for, which has no user yet.
func (i Invitations) checkInviter(plan *accounts.Plan, request api.NewInvitation) (inviter access.User, wanted accounts.Membership, err error) {
	inviter, _ = plan.User(plan.By.ID)
	inviter = plan.AsCaller(inviter)
	inviter.Scopes = plan.By.Scopes
	if strings.TrimSpace(request.Team) == "" {
		err = permit.Check(inviter, access.ManageUsers, access.Shared)
		if err != nil && access.MayAny(inviter, access.ManageMembers) {
			err = api.FieldErrorf(http.StatusForbidden, "team", "must be a team that you manage, since only an admin may invite without one")
		}
	} else {
		var team access.Team
		team, err = findTeam(plan.View, inviter, access.ManageMembers, "team", request.Team)
		wanted.Team = team.ID
	}
	if err := cmp.Or(err, i.service.checkMayMakeCredential(plan, "link")); err != nil {
		return inviter, wanted, err
	}
	if token, found := plan.Token(plan.By.Via); found && !token.Expiry(inviter).IsZero() {
		return inviter, wanted, errTokenTooWeakToInvite
	}
	if request.TeamRole != "" && wanted.Team == "" {
		return inviter, wanted, api.FieldErrorf(http.StatusBadRequest, "team_role", "needs a team")
	}
	wanted.Role, err = parseTeamRole(request.TeamRole)
	if err != nil {
		return inviter, wanted, api.Invalid("team_role", err)
	}
	return inviter, wanted, nil
}

// addUser adds the new user whom an invitation is for. A manager's limit to some domains passes on to that user.
func (i Invitations) addUser(
	plan *accounts.Plan, invitation accounts.Invitation, inviter access.User, request api.NewInvitation,
) (access.User, error) {
	if plan.Count(table.Users) >= maxUsers {
		return access.User{}, errTooManyUsers
	}
	name, err := link.ParseLine(request.User, maxNameBytes)
	switch {
	case err != nil:
		return access.User{}, api.Invalid("user", err)
	case name == "":
		return access.User{}, api.FieldErrorf(http.StatusBadRequest, "user", "is empty")
	case link.Fold(name) == access.Public.Name:
		return access.User{}, errNameTaken(name)
	}
	user := access.User{ID: cluster.NewID(), Role: access.Author, Created: invitation.Created, Domains: inviter.Domains, InvitedBy: inviter.ID}
	user, err = withFields(plan.View, hosts.NewTable(i.service.Catalog.Current()), user, api.UserFields{Name: name, Role: request.Role})
	if err != nil {
		return user, err
	}
	if invitation.Team != "" {
		if !user.Role.IsGivenByManagers() {
			return user, errManagerGivesRole
		}
		if countUnexpired(plan.View, inviter.ID, invitation.Created) >= maxOpenInvitations {
			return user, api.Errorf(http.StatusConflict, "you have %d open invitations, which is the limit", maxOpenInvitations)
		}
	}
	plan.AddUser(user)
	return user, nil
}

var errManagerGivesRole = api.FieldErrorf(http.StatusForbidden, "role",
	"must be author, since only an admin may give another; the role in the team is team_role")

func errNameTaken(name string) error {
	return api.FieldErrorf(http.StatusConflict, "user",
		"%q is taken; if that is the person you mean, add them as a member, and ask an admin if they need a new password", name)
}

func countUnexpired(view accounts.View, inviterID string, now time.Time) (count int) {
	for invitation := range view.InvitationsBy(inviterID) {
		if !accounts.Passed(invitation.Expires, now) {
			count++
		}
	}
	return count
}

// checkExistingUser refuses an invitation for a user who exists, unless an admin makes it or a manager renews their own.
func (i Invitations) checkExistingUser(
	ctx context.Context, plan *accounts.Plan, invitation accounts.Invitation, user access.User, request api.NewInvitation,
) error {
	if invitation.Team != "" {
		invitation.User = user.ID
		earlier, _ := plan.InvitationOf(user.ID)
		if earlier.Inviter != invitation.Inviter || earlier.Team != invitation.Team || !hasGainedNothing(plan.View, invitation) {
			return errNameTaken(request.User)
		}
		if err := i.expectNoGains(ctx, plan, user, errNameTaken(request.User)); err != nil {
			return err
		}
	}
	role := strings.TrimSpace(request.Role)
	switch {
	case user.Login != (access.Login{}):
		return errProviderUser
	case role != "" && !user.Role.IsNamed(role):
		return api.FieldErrorf(http.StatusConflict, "role", "is only for a new user, and %q has the role %s", user.Name, user.Role)
	}
	return nil
}

// expectNoGains returns the refusal if someone has given links to a user whom a manager has invited. Otherwise it makes
// the plan depend on the user gaining no credential and no team meanwhile.
func (i Invitations) expectNoGains(ctx context.Context, plan *accounts.Plan, user access.User, refusal error) error {
	owns, err := i.service.OwnsLinks(ctx, user)
	switch {
	case err != nil:
		return fmt.Errorf("look for links of the invited user: %w", err)
	case owns:
		return refusal
	}
	plan.ExpectNoGains(user.ID)
	return nil
}

// planMembership puts an invited user in a team, if one is wanted. A member keeps their role unless another is given.
func planMembership(plan *accounts.Plan, wanted accounts.Membership, roleIsGiven bool) error {
	present, isMember := plan.Membership(wanted.User, wanted.Team)
	if wanted.Team == "" || isMember && (!roleIsGiven || present == wanted) {
		return nil
	}
	if !isMember {
		if err := checkRoomForMember(plan.View, wanted); err != nil {
			return err
		}
	}
	plan.SetMembership(wanted)
	return nil
}

// hasGainedNothing reports whether the user of a manager's invitation has only what that manager could give a new user.
func hasGainedNothing(view accounts.View, invitation accounts.Invitation) bool {
	user, _ := view.User(invitation.User)
	manager, _ := view.User(invitation.Inviter)
	_, hasPassword := view.PasswordOf(user.ID)
	isOtherTeam := func(membership accounts.Membership) bool { return membership.Team != invitation.Team }
	return user.Role.IsGivenByManagers() && slices.Equal(user.Domains, manager.Domains) && !hasPassword &&
		len(view.TokensOf(user.ID)) == 0 && !slices.ContainsFunc(view.MembershipsOf(user.ID), isOtherTeam)
}

// isOpen reports whether an invitation has not expired, and its maker could still make it with the same token.
func isOpen(view accounts.View, invitation accounts.Invitation, now time.Time) bool {
	inviter, found := view.User(invitation.Inviter)
	if !found || accounts.Passed(invitation.Expires, now) {
		return false
	}
	if token, found := view.Token(invitation.Token); invitation.Token != "" && (!found || accounts.Passed(token.Expiry(inviter), now)) {
		return false
	}
	if invitation.Team == "" {
		return access.May(inviter, access.ManageUsers, access.Shared)
	}
	_, isMember := view.Membership(invitation.User, invitation.Team)
	return isMember && access.May(view.AsCaller(inviter), access.ManageMembers, access.OfTeam(invitation.Team)) &&
		isAtLeastAuthor(inviter) && hasGainedNothing(view, invitation)
}

// isAtLeastAuthor reports whether a user may do all that the author whom they invite may. That matters because they
// could use the link themselves.
func isAtLeastAuthor(inviter access.User) bool {
	return access.May(inviter, access.CreateLink, access.OwnedBy(inviter.ID))
}

func showInvitation(invitation accounts.Invitation, user access.User, rootURL, secret string) api.Invitation {
	return api.Invitation{
		URL:    strings.TrimSuffix(rootURL, "/") + api.InvitationPath + "?code=" + secret,
		UserID: user.ID, UserName: user.Name, ExpiresAt: invitation.Expires,
	}
}

// Invitee returns the user for whom an invitation has this secret, or ErrInvitationGone. It changes nothing.
func (i Invitations) Invitee(ctx context.Context, secret string) (access.User, error) {
	return i.service.identify(ctx, true, ErrInvitationGone, func(view accounts.View) (access.User, bool) {
		invitation, found := view.InvitationWith(secret)
		if !found || !isOpen(view, invitation, i.service.Clock()) {
			return access.User{}, false
		}
		return view.User(invitation.User)
	})
}

// Accept uses an invitation up: it sets the password of its user, and ends the sessions begun with their old password.
func (i Invitations) Accept(ctx context.Context, secret, password string) (Proof, error) {
	s := i.service
	invitee, err := i.Invitee(ctx, secret)
	if err != nil {
		return Proof{}, err
	}
	stored, err := s.Passwords().hashNew(invitee, "password", password)
	if err != nil {
		return Proof{}, err
	}
	err = s.change(ctx, access.User{ID: invitee.ID}, func(plan *accounts.Plan) error {
		if present, _ := plan.PasswordOf(invitee.ID); present.Hash == stored.Hash {
			return errAlreadyDone
		}
		invitation, found := plan.InvitationWith(secret)
		if !found || !isOpen(plan.View, invitation, s.Clock()) {
			return ErrInvitationGone
		}
		if invitation.Team != "" {
			if err := i.expectNoGains(ctx, plan, invitee, ErrInvitationGone); err != nil {
				return err
			}
		}
		plan.ExpectInviter(invitation)
		plan.SetPassword(stored)
		return nil
	})
	if err != nil {
		return Proof{}, err
	}
	return Proof{User: invitee, hash: stored.Hash}, nil
}
