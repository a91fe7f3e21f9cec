package accounts

import "strings"

// ownerMark begins the field of a session's audit event that holds the id of the session's user. The stored form of an
// event has no other place for that id, and nothing else remembers a session that has ended.
const ownerMark = "owner="

// recordSession adds the audit event for an action on a session.
func (p *Plan) recordSession(action string, session Session) {
	p.record(SessionKind, action, session.ID, ownerMark+session.User)
}

// SessionOwner returns the id of the user whose session an audit event is about, given the event's stored fields.
// It reports false for an event about anything else.
func SessionOwner(fields string) (userID string, found bool) {
	return strings.CutPrefix(fields, ownerMark)
}
