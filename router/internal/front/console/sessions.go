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

// SessionTable returns the data for a table of sessions. If userID is not empty, ending a session leads back to that
// user's page.
func (f frame) SessionTable(sessions []api.Session, userID string) sessionTable {
	return sessionTable{frame: f, Sessions: sessions, Action: address("/admin/sessions/end", "id", userID)}
}

// sessionsOf returns all sessions of a user. One call is enough, because a user's sessions always fit on one page.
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
	// Another user's session also gives 404, so a 404 counts as success only if the session really is gone.
	if !k.Accounts.SessionExists(id) {
		err = ignoreNotFound(err)
	}
	switch {
	case err == nil && id == c.Caller.User.Session:
		k.sessions.Clear(c.HTTP)
		return redirect(c.HTTP, address(signInPath, "done", "out"))
	case c.query.Has("id"):
		return finish(c, err, userPath, "ended", k.showUser)
	}
	return finish(c, err, accountPath, "ended", k.showAccount)
}
