package accounts

import (
	"iter"
	"slices"
	"strings"
	"time"

	"shortring/internal/access"
	"shortring/internal/mirror"
	"shortring/internal/table"
)

// View looks accounts up in one snapshot of the mirrored tables. It is safe for concurrent use.
// Its lookups and lists include the tokens and sessions that have expired, unless their comments say otherwise.
type View struct {
	snapshot *mirror.Snapshot
}

// In returns the view of a snapshot.
func In(snapshot *mirror.Snapshot) View {
	return View{snapshot: snapshot}
}

// Version returns the version of the snapshot.
func (v View) Version() mirror.Version {
	return v.snapshot.Version
}

// Loaded reports whether the snapshot holds a cluster's accounts. If it does not, finding nothing proves nothing.
func (v View) Loaded() bool {
	return v.snapshot.Version != mirror.Version{}
}

// Count returns how many rows one of the mirrored tables has.
func (v View) Count(of *table.Table) int {
	return v.snapshot.Count(of)
}

// User returns the user with this id.
func (v View) User(id string) (access.User, bool) {
	return decode[access.User](v.snapshot.Get(table.Users.Key(id)))
}

// FindUser returns the user with this id, or else the user with this name in any letter case.
func (v View) FindUser(idOrName string) (access.User, bool) {
	if user, found := v.User(idOrName); found {
		return user, true
	}
	return v.holderOf(nameClaimKey(idOrName))
}

// IsTaken reports whether a name is the id or the name of any user but the one with the given id.
func (v View) IsTaken(name, exceptUserID string) bool {
	_, isID := v.User(name)
	holder, isName := v.holderOf(nameClaimKey(name))
	return isID && name != exceptUserID || isName && holder.ID != exceptUserID
}

// UserOf returns the user who has this login.
func (v View) UserOf(login access.Login) (access.User, bool) {
	return v.holderOf(loginClaimKey(login))
}

func (v View) holderOf(claimKey string) (access.User, bool) {
	held, found := decode[claim](v.snapshot.Get(claimKey))
	if !found {
		return access.User{}, false
	}
	return v.User(held.User)
}

// Token returns the token with this id.
func (v View) Token(id string) (Token, bool) {
	return find[Token](v, table.Tokens, table.ByID+id)
}

// Name returns what the table of names keeps of a user, a team or a token, if that still exists.
func (v View) Name(kind, id string) (Name, bool) {
	if kind == UserKind {
		user, found := v.User(id)
		return Name{User: user.ID, Name: user.Name}, found
	}
	if kind == TeamKind {
		team, found := v.Team(id)
		return Name{Name: team.Name}, found
	}
	token, found := v.Token(id)
	return Name{User: token.User, Name: token.Name}, found
}

// Session returns the session with this id.
func (v View) Session(id string) (Session, bool) {
	return find[Session](v, table.Sessions, table.ByID+id)
}

// SessionWith returns the session that has this secret.
func (v View) SessionWith(secret string) (Session, bool) {
	return find[Session](v, table.Sessions, table.ByHash+Hash(secret))
}

func find[T value](v View, in *table.Table, term string) (T, bool) {
	row, _ := v.snapshot.Find(in, term) // A row that is not found has no value, which decode reports.
	return decode[T](row)
}

// Bearer returns the user whose token has a secret with this hash, with Via and Scopes set, and when that token
// expires.
func (v View) Bearer(hash string) (caller access.User, expiry time.Time, found bool) {
	token, found := find[Token](v, table.Tokens, table.ByHash+hash)
	if !found {
		return access.User{}, time.Time{}, false
	}
	caller, found = v.User(token.User)
	caller.Via = token.ID
	caller.Scopes = token.Scopes
	return v.AsCaller(caller), token.Expiry(caller), found
}

// TokenWorks reports whether a token has this secret, and has not expired.
func (v View) TokenWorks(secret string, now time.Time) bool {
	_, expiry, found := v.Bearer(Hash(secret))
	return found && !Passed(expiry, now)
}

// SessionExpiry returns when a session of this user ends: at its own expiry, or else when its token does.
func (v View) SessionExpiry(session Session, owner access.User) time.Time {
	if session.Token == "" {
		return session.Expires
	}
	token, found := v.Token(session.Token)
	if !found {
		// A revocation removes the token's sessions too, so only the salvage of a damaged store can lead here.
		return session.Created
	}
	return Earlier(session.Expires, token.Expiry(owner))
}

// Place is a position in a list that goes from the oldest to the newest. The zero place is before the first item.
type Place struct {
	Created time.Time
	ID      string
}

// Compare orders places from the oldest to the newest.
func (p Place) Compare(other Place) int {
	return strings.Compare(p.order(), other.order())
}

func (p Place) order() string {
	if p.ID == "" {
		return ""
	}
	return table.AgeOrder(p.Created, p.ID)
}

// Place returns the token's position in a list.
func (t Token) Place() Place {
	return Place{Created: t.Created, ID: t.ID}
}

// Place returns the session's position in a list.
func (s Session) Place() Place {
	return Place{Created: s.Created, ID: s.ID}
}

// PlaceOf returns a user's position in a list.
func PlaceOf(user access.User) Place {
	return Place{Created: user.Created, ID: user.ID}
}

// Users yields the users who come after a place, oldest first.
func (v View) Users(after Place) iter.Seq[access.User] {
	return byAge[access.User](v, table.Users, after)
}

// Tokens yields the tokens of all users that come after a place, oldest first.
func (v View) Tokens(after Place) iter.Seq[Token] {
	return byAge[Token](v, table.Tokens, after)
}

// Sessions yields the sessions of all users that come after a place, oldest first.
func (v View) Sessions(after Place) iter.Seq[Session] {
	return byAge[Session](v, table.Sessions, after)
}

func byAge[T value](v View, in *table.Table, after Place) iter.Seq[T] {
	return decodeAll[T](v.snapshot.ByTerm(in, table.ByAge, table.ByAge+after.order()))
}

// LocalAdmins yields the admins who do not depend on a provider to sign in, oldest first.
func (v View) LocalAdmins() iter.Seq[access.User] {
	return decodeAll[access.User](v.snapshot.ByTerm(table.Users, table.LocalAdminsByAge, ""))
}

// TokensOf returns the tokens of one user, oldest first.
func (v View) TokensOf(userID string) []Token {
	tokens := decodeAll[Token](v.snapshot.Rows(table.Tokens.Under(userID)))
	return slices.SortedFunc(tokens, func(a, b Token) int { return a.Place().Compare(b.Place()) })
}

// SessionsOf returns the sessions of one user, oldest first.
func (v View) SessionsOf(userID string) []Session {
	sessions := decodeAll[Session](v.snapshot.Rows(table.Sessions.Under(userID)))
	return slices.SortedFunc(sessions, func(a, b Session) int { return a.Place().Compare(b.Place()) })
}
