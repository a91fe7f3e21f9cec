package accounts

import (
	"errors"
	"slices"
	"strings"
	"time"

	"shortring/internal/access"
	"shortring/internal/audit"
	"shortring/internal/table"
)

// ErrLastAdmin refuses a change after which no admin would have a token that never expires and may administer.
// Only such an admin can be counted on to undo a mistake.
var ErrLastAdmin = errors.New("that would leave no admin with a token that never expires and may administer")

// Plan builds one change to the accounts from what a view shows, together with the change's audit events.
//
// The view may be out of date, so each method makes the change expect the rows that the method relies on. If the root
// finds one of them changed, the caller must plan again from a newer view. A method expects no other rows, so that
// the changes of one user cannot keep those of another from being made.
type Plan struct {
	View
	// By is who the audit log names for the steps that follow. The zero user stands for shortring itself.
	By access.User

	change table.Change
	// lostAdmins and lostTokens hold the ids of the local admins, and of their tokens, that the change takes away.
	lostAdmins, lostTokens []string
	// addsAdminToken says that the change gives a local admin a token that can administer for ever.
	addsAdminToken bool
}

// NewPlan returns a plan that changes nothing yet.
func NewPlan(view View, by access.User) *Plan {
	return &Plan{View: view, By: by}
}

// Change returns the change, or ErrLastAdmin.
func (p *Plan) Change() (table.Change, error) {
	if len(p.lostAdmins)+len(p.lostTokens) == 0 || p.addsAdminToken {
		return p.change, nil
	}
	for admin := range p.LocalAdmins() {
		if slices.Contains(p.lostAdmins, admin.ID) {
			continue
		}
		for _, token := range p.TokensOf(admin.ID) {
			if token.isPermanentAndUnrestricted() && !slices.Contains(p.lostTokens, token.ID) {
				// If two admins leave at once and each counts on the other, the second of the changes conflicts here.
				p.expect(table.Users.Key(admin.ID))
				p.expect(token.key())
				return p.change, nil
			}
		}
	}
	return table.Change{}, ErrLastAdmin
}

// expect makes the change depend on a mirrored row being as the view shows it, and returns that row.
func (p *Plan) expect(key string) table.Row {
	row := p.snapshot.Get(key)
	if !slices.ContainsFunc(p.change.Expect, func(expected table.Row) bool { return expected.Key == key }) {
		p.change.Expect = append(p.change.Expect, row)
	}
	return row
}

// write stores rows, or removes those that have no value.
func (p *Plan) write(rows ...table.Row) {
	p.change.Write = append(p.change.Write, rows...)
}

// writeFirstName stores the name of a new user or token. The table of names has every id that was ever given, so
// expecting the row to be absent keeps an id from being given twice.
func (p *Plan) writeFirstName(name table.Row) {
	p.change.Expect = append(p.change.Expect, table.Row{Key: name.Key})
	p.write(name)
}

func (p *Plan) record(kind, action, subject string, fields ...string) {
	act := p.By.Act(kind, action)
	act.Fields = strings.Join(fields, ",")
	p.change.Audit = append(p.change.Audit, audit.Event{Act: act, Subjects: []string{subject}})
}

// ExpectCaller makes the change depend on the token and the session that the caller came with, and reports whether the
// view has them. A router hears of a revocation a moment late. With this condition, a token that has been revoked or a
// session that has ended cannot use that moment to make a new token or session.
func (p *Plan) ExpectCaller() bool {
	if p.By.Via != "" && len(p.expect(Token{User: p.By.ID, ID: p.By.Via}.key()).Value) == 0 {
		return false
	}
	return p.By.Session == "" || len(p.expect(p.callersSessionKey()).Value) > 0
}

func (p *Plan) callersSessionKey() string {
	return Session{User: p.By.ID, Token: p.By.Via, ID: p.By.Session}.key()
}

// AddUser adds a user, provided that the id, the name and the login are all free.
func (p *Plan) AddUser(user access.User) {
	key := table.Users.Key(user.ID)
	p.change.Expect = append(p.change.Expect, table.Row{Key: key})
	p.write(newRow(key, user))
	p.moveClaims(user.ID, nil, claimKeysOf(user))
	p.writeFirstName(userNameRow(user))
	p.record(UserKind, "create", user.ID)
}

// EditUser replaces a user whom the view has, provided that a new name is free.
func (p *Plan) EditUser(user access.User) {
	row := p.expect(table.Users.Key(user.ID))
	before, _ := decode[access.User](row)
	p.write(rewrite(row, user))
	p.moveClaims(user.ID, claimKeysOf(before), claimKeysOf(user))
	if before.Name != user.Name {
		p.write(userNameRow(user))
	}
	if table.IsLocalAdmin(before) && !table.IsLocalAdmin(user) {
		p.lostAdmins = append(p.lostAdmins, user.ID)
	}
	changed := audit.Changed(before, user)
	if len(changed) > 0 {
		p.record(UserKind, "edit", user.ID, changed...)
	}
}

// moveClaims gives up the claims that a user needed only before the change, and takes those that are new.
func (p *Plan) moveClaims(userID string, before, after []string) {
	for _, key := range before {
		held, _ := decode[claim](p.snapshot.Get(key))
		if held.User == userID && !slices.Contains(after, key) {
			p.expect(key)
			p.write(table.Row{Key: key})
		}
	}
	for _, key := range after {
		if !slices.Contains(before, key) {
			p.change.Expect = append(p.change.Expect, table.Row{Key: key})
			p.write(newRow(key, claim{User: userID}))
		}
	}
}

// RemoveUser removes a user, with all their credentials and memberships. The table of names keeps their name.
func (p *Plan) RemoveUser(user access.User) {
	p.record(UserKind, "delete", user.ID)
	p.RevokeAll(user)
	p.change.Clear = append(p.change.Clear, table.Members.Under(user.ID))
	p.moveClaims(user.ID, claimKeysOf(user), nil)
	// The name is written again, because a root that was restored gets only the mirrored tables back from the routers.
	p.write(table.Row{Key: table.Users.Key(user.ID)}, userNameRow(user))
}

// EraseUser removes every row about the user with this id, including their names. The user may have been removed
// before.
func (p *Plan) EraseUser(id string) {
	user, exists := decode[access.User](p.expect(table.Users.Key(id)))
	if exists {
		p.record(UserKind, "delete", id)
		p.recordLossOfAll(user)
	}
	p.change.EraseUser = id
	p.record(UserKind, "erase", id)
}

// RevokeAll removes all tokens and sessions of a user, with their password and their invitation. It expects none of
// them, so it also removes those that are newer than the view, and a user who keeps making tokens cannot hold it up.
func (p *Plan) RevokeAll(user access.User) {
	p.expect(table.Users.Key(user.ID))
	p.change.Clear = append(p.change.Clear, table.Tokens.Under(user.ID), table.TokenUses.Under(user.ID), table.Sessions.Under(user.ID))
	p.write(table.Row{Key: table.Passwords.Key(user.ID)}, table.Row{Key: table.Invitations.Key(user.ID)})
	for _, token := range p.TokensOf(user.ID) {
		p.write(tokenNameRow(token))
	}
	p.recordLossOfAll(user)
}

// recordLossOfAll adds the audit events for the end of all tokens and sessions that the view shows for a user.
func (p *Plan) recordLossOfAll(user access.User) {
	if table.IsLocalAdmin(user) {
		p.lostAdmins = append(p.lostAdmins, user.ID)
	}
	for _, token := range p.TokensOf(user.ID) {
		p.record(TokenKind, "delete", token.ID)
	}
	for _, session := range p.SessionsOf(user.ID) {
		p.recordSession("delete", session)
	}
}

// AddToken adds a token, provided that its user still exists.
func (p *Plan) AddToken(token Token) {
	if p.administersForEver(token) {
		p.addsAdminToken = true
	}
	p.write(newRow(token.key(), token))
	p.writeFirstName(tokenNameRow(token))
	p.record(TokenKind, "create", token.ID)
	if p.By.Session == "" {
		return
	}
	row := p.expect(p.callersSessionKey())
	if session, found := decode[Session](row); found {
		session.LastToken = token.ID
		p.write(rewrite(row, session))
	}
}

// administersForEver reports whether a token is one of those that the cluster must keep one of. It makes the change
// depend on the token's user.
func (p *Plan) administersForEver(token Token) bool {
	owner, _ := decode[access.User](p.expect(table.Users.Key(token.User)))
	return table.IsLocalAdmin(owner) && token.isPermanentAndUnrestricted()
}

// RetireToken notes that a token has a successor, and makes it end at a time unless it ends sooner anyway.
func (p *Plan) RetireToken(token Token, successorID string, ends time.Time) {
	if p.administersForEver(token) {
		p.lostTokens = append(p.lostTokens, token.ID)
	}
	retired := token
	retired.Successor = successorID
	retired.Expires = Earlier(token.Expires, ends)
	p.write(rewrite(p.expect(token.key()), retired))
	p.record(TokenKind, "edit", token.ID, audit.Changed(token, retired)...)
}

// RemoveToken removes a token, and all sessions that were begun with it. The table of names keeps the token's name.
func (p *Plan) RemoveToken(token Token) {
	if p.administersForEver(token) {
		p.lostTokens = append(p.lostTokens, token.ID)
	}
	p.expect(token.key())
	p.write(table.Row{Key: token.key()}, table.Row{Key: token.useKey()}, tokenNameRow(token))
	p.record(TokenKind, "delete", token.ID)

	itsSessions := table.Sessions.Under(token.User, token.ID)
	p.change.Clear = append(p.change.Clear, itsSessions)
	for session := range decodeAll[Session](p.snapshot.Rows(itsSessions)) {
		p.recordSession("delete", session)
	}
}

// LimitTokens makes the change depend on a user having at most so many tokens before it.
func (p *Plan) LimitTokens(userID string, most int) {
	p.change.AtMost = append(p.change.AtMost, table.Count{Start: table.Tokens.Under(userID), Rows: most})
}

// AddSession adds a session, provided that its user still exists or is added by this plan.
func (p *Plan) AddSession(session Session) {
	p.expect(table.Users.Key(session.User))
	p.write(newRow(session.key(), session))
	p.recordSession("create", session)
}

// RemoveSession removes a session. It expects nothing, so whoever holds the session cannot hold the change up.
func (p *Plan) RemoveSession(session Session) {
	p.write(table.Row{Key: session.key()})
	p.recordSession("delete", session)
}

// RemoveOtherSessions removes all sessions of the caller but the one that the caller came with, including those that
// are newer than the view.
func (p *Plan) RemoveOtherSessions() {
	p.change.Clear = append(p.change.Clear, table.Sessions.Under(p.By.ID))
	p.write(p.expect(p.callersSessionKey())) // A row that is written is spared when its range is cleared.
	for _, session := range p.SessionsOf(p.By.ID) {
		if session.ID != p.By.Session {
			p.recordSession("delete", session)
		}
	}
}

// LimitSessions makes the change depend on a user having at most so many sessions besides those that the plan removes.
// Kept holds the user's sessions in the view that the plan does not remove. The others are expected to be there still,
// or two sign-ins could both count the room that one of them left.
func (p *Plan) LimitSessions(userID string, kept []Session, most int) {
	for _, session := range p.SessionsOf(userID) {
		if !slices.ContainsFunc(kept, func(other Session) bool { return other.ID == session.ID }) {
			p.expect(session.key())
			most++
		}
	}
	p.change.AtMost = append(p.change.AtMost, table.Count{Start: table.Sessions.Under(userID), Rows: most})
}
