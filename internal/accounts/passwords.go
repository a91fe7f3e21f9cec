package accounts

import (
	"iter"
	"time"

	"shortring/internal/table"
)

// Password is what is kept of the password with which a user signs in.
type Password struct {
	User    string    `json:"user"`
	Created time.Time `json:"created"`
	// Hash is a salted argon2id hash.
	Hash string `json:"hash"`
}

// Invitation lets whoever has its secret set a user's password, once.
type Invitation struct {
	User    string    `json:"user"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires"`
	// Hash is the Hash of the invitation's secret.
	Hash string `json:"hash"`
	// Inviter is the id of the user who made the invitation, and Token is that of the token that they came with, if any.
	Inviter string `json:"inviter"`
	Token   string `json:"token,omitempty"`
	// Team is set if the inviter was no admin, to the id of the team as whose manager they acted.
	Team string `json:"team,omitempty"`
}

// PasswordOf returns the password of the user with this id.
func (v View) PasswordOf(userID string) (Password, bool) {
	return decode[Password](v.snapshot.Get(table.Passwords.Key(userID)))
}

// InvitationOf returns the unused invitation of the user with this id.
func (v View) InvitationOf(userID string) (Invitation, bool) {
	return decode[Invitation](v.snapshot.Get(table.Invitations.Key(userID)))
}

// InvitationWith returns the unused invitation that has this secret.
func (v View) InvitationWith(secret string) (Invitation, bool) {
	return find[Invitation](v, table.Invitations, table.ByHash+Hash(secret))
}

// InvitationsBy yields the unused invitations that the user with this id has made.
func (v View) InvitationsBy(userID string) iter.Seq[Invitation] {
	start := table.InvitationsBy(userID)
	return decodeAll[Invitation](v.snapshot.ByTerm(table.Invitations, start, start))
}

// ExpectPassword makes the change depend on a user's password, or their lack of one, being as the view shows it.
func (p *Plan) ExpectPassword(userID string) {
	p.expect(table.Passwords.Key(userID))
}

// ExpectInviter makes the change depend on all that gave an invitation's maker the right to make it.
func (p *Plan) ExpectInviter(invitation Invitation) {
	p.expect(table.Users.Key(invitation.Inviter))
	if invitation.Token != "" {
		p.expect(Token{User: invitation.Inviter, ID: invitation.Token}.key())
	}
	if invitation.Team != "" {
		p.ExpectMembership(invitation.Inviter, invitation.Team)
	}
}

// ExpectNoGains makes the change depend on a user having no password, token or team that the view does not show.
func (p *Plan) ExpectNoGains(userID string) {
	p.ExpectPassword(userID)
	p.LimitTokens(userID, len(p.TokensOf(userID)))
	memberships := p.MembershipsOf(userID)
	for _, membership := range memberships {
		p.expect(membership.key())
	}
	p.change.AtMost = append(p.change.AtMost, table.Count{Start: table.Members.Under(userID), Rows: len(memberships)})
}

// SetInvitation stores an invitation in place of its user's last one, provided that the user still exists or is added
// by this plan.
func (p *Plan) SetInvitation(invitation Invitation) {
	p.expect(table.Users.Key(invitation.User))
	key := table.Invitations.Key(invitation.User)
	p.expect(key)
	p.write(newRow(key, invitation))
	p.record(UserKind, "edit", invitation.User, "invitation")
}

// SetPassword stores a user's password, and removes their invitation. It ends the sessions that were begun with the old
// password, including those that are newer than the view, but not the session that the caller came with.
func (p *Plan) SetPassword(password Password) {
	p.expect(table.Users.Key(password.User))
	p.ExpectPassword(password.User)
	// Since the invitation is expected, only one of two changes that use it can be made.
	invitation := p.expect(table.Invitations.Key(password.User))
	p.write(newRow(table.Passwords.Key(password.User), password), table.Row{Key: invitation.Key})
	p.record(UserKind, "edit", password.User, "password")

	passwordSessions := table.Sessions.Under(password.User, "")
	p.change.Clear = append(p.change.Clear, passwordSessions)
	for session := range decodeAll[Session](p.snapshot.Rows(passwordSessions)) {
		if session.ID == p.By.Session {
			p.write(p.expect(session.key())) // A row that is written is spared when its range is cleared.
		} else {
			p.recordSession("delete", session)
		}
	}
}
