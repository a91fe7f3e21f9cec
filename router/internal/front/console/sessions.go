package console

import (
	"shortring/internal/api"
)

// sessionTable is what the template "sessions" shows.
type sessionTable struct {
	frame
	Sessions []api.Session
	// Action is the address to which the table's buttons are sent.
	Action string
}

// SessionTable returns the table of some sessions. If a user's id is given, ending one leads back to that user's page.
func (f frame) SessionTable(sessions []api.Session, userID string) sessionTable {
	return sessionTable{frame: f, Sessions: sessions, Action: address("/admin/sessions/end", "id", userID)}
}

// sessionsOf returns all sessions of a user, who never has more than fit one page.
func (k *Console) sessionsOf(c *call, userID string) ([]api.Session, error) {
	page, err := k.Accounts.Sessions(c.Ctx, c.Caller.User, api.AccountQuery{User: userID})
	return page.Items, err
}

// endSession ends the session that the form names, or with "others" all of the caller's other sessions.
func (k *Console) endSession(c *call) error {
	if c.form.checked("others") {
		return finish(c, k.Accounts.EndOtherSessions(c.Ctx, c.Caller.User), accountPath, "ended-others", k.showAccount)
	}
	id := c.form.Get("session")
	err := k.Accounts.EndSession(c.Ctx, c.Caller.User, id)
	if !k.Accounts.SessionExists(id) { // Someone else's session gets 404 too, and must not be said to have ended.
		err = unlessGone(err)
	}
	switch {
	case err == nil && id == c.Caller.User.Session:
		k.sessions.Clear(c.HTTP)
		return goTo(c.HTTP, address(signInPath, "done", "out"))
	case c.query.Has("id"):
		return finish(c, err, userPath, "ended", k.showUser)
	}
	return finish(c, err, accountPath, "ended", k.showAccount)
}
