package table

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"time"

	"shortring/internal/access"
	"shortring/internal/format"
)

// These tables hold the accounts. Each value is a JSON object, and the package accounts has their Go types.
var (
	// Users holds a row for each user, under the user's id.
	Users = Declare(Table{
		ID: 'U', Name: "the users", Format: format.Tables, Mirrored: true,
		Validate: validateAccountRow(1), User: firstPart, Terms: termsOfUser,
	})

	// Tokens holds a row for each token, under its user's id and its own id.
	Tokens = Declare(Table{
		ID: 'T', Name: "the tokens", Format: format.Tables, Mirrored: true,
		Validate: validateAccountRow(2), User: firstPart, Terms: termsOfCredential,
	})

	// TokenUses holds when each token was last used, under the same parts as the token. The time has a row of its own,
	// so that writing it never conflicts with a change that relies on the token's row.
	TokenUses = Declare(Table{
		ID: 'W', Name: "the last uses of tokens", Format: format.Tables, Mirrored: true,
		Validate: validateAccountRow(2), User: firstPart,
	})

	// Passwords holds the hash of each password with which a user signs in, under the user's id.
	Passwords = Declare(Table{
		ID: 'P', Name: "the users' passwords", Format: format.Tables, Mirrored: true,
		Validate: validateAccountRow(1), User: firstPart,
	})

	// Invitations holds each user's latest invitation until it is used, under the user's id.
	Invitations = Declare(Table{
		ID: 'I', Name: "the invitations", Format: format.Tables, Mirrored: true,
		Validate: validateAccountRow(1), User: firstPart, Terms: termsOfInvitation,
	})

	// Sessions holds a row for each sign-in to the console. The key has the user's id, the id of the token that the
	// session was begun with, and the session's own id. The token's id is empty for any other kind of sign-in.
	// So the sessions of one user, and those of one token, can each be removed as a range.
	Sessions = Declare(Table{
		ID: 'S', Name: "the sessions", Format: format.Tables, Mirrored: true,
		Validate: validateAccountRow(3), User: firstPart, Terms: termsOfCredential,
	})

	// Claims keeps user names and provider logins unique. Each row (a claim) says which user has a name or a login,
	// under a hash of that name or login. A change that adds a claim expects its row to be absent, so no two users can
	// get the same name or login.
	Claims = Declare(Table{
		ID: 'C', Name: "the claims on names and logins", Format: format.Tables, Mirrored: true,
		Validate: validateAccountRow(1), User: userInValue,
	})

	// Names keeps the last name of every user, team and token that there has ever been, for the audit log to show.
	// The key has the kind, "user", "team" or "token", and the id. Only the erasure of a user removes a row.
	Names = Declare(Table{
		ID: 'N', Name: "the names of users, teams and tokens", Format: format.Tables,
		Validate: validateAccountRow(2), User: userInValue,
	})
)

// A router looks up accounts by extra names (see Table.Terms). Each name begins with one of these letters, which says
// what kind of lookup it is for.
const (
	// ByHash is followed by the hash of the secret of a token, a session or an invitation.
	ByHash = "h"
	// ByID is followed by the id of a token or a session.
	ByID = "i"
	// ByAge is followed by the AgeOrder of a user, a token or a session.
	ByAge = "c"
	// LocalAdminsByAge is followed by the AgeOrder of a user for whom IsLocalAdmin is true.
	LocalAdminsByAge = "a"
	// byInviter is followed by the id of the user who made an invitation, and that of the user whom it is for.
	byInviter = "b"
)

// InvitationsBy returns the start of the terms of the invitations that the user with this id has made.
func InvitationsBy(userID string) string {
	return byInviter + userID + separator
}

// AgeOrder returns a text that sorts things from the oldest to the newest, and those of the same age by their ids.
func AgeOrder(created time.Time, id string) string {
	const signBit = 1 << 63
	return string(binary.BigEndian.AppendUint64(nil, uint64(created.UnixMicro())^signBit)) + id
}

// IsLocalAdmin reports whether a user may manage users, and does not depend on a provider to sign in.
// Only such a user can have an admin's token that never expires.
func IsLocalAdmin(user access.User) bool {
	return user.Login == (access.Login{}) && access.May(user, access.ManageUsers, access.Shared)
}

// accountFields are the fields of an account's value that the tables themselves read.
type accountFields struct {
	ID, User, Hash string
	Inviter        string
	Role           access.Role
	Login          access.Login
	Created        time.Time
}

// accountFieldsOf decodes a row that has passed validation, and so cannot fail.
func accountFieldsOf(row Row) (fields accountFields) {
	_ = json.Unmarshal(row.Value, &fields)
	return fields
}

// validateAccountRow returns the check for a table whose keys have so many parts.
func validateAccountRow(keyParts int) func(Row) error {
	return func(row Row) error {
		if len(Parts(row.Key)) != keyParts {
			return errors.New("a key has the wrong number of parts")
		}
		return json.Unmarshal(row.Value, new(accountFields))
	}
}

func firstPart(row Row) string {
	return Parts(row.Key)[0]
}

func userInValue(row Row) string {
	return accountFieldsOf(row).User
}

func termsOfUser(row Row) []string {
	user := accountFieldsOf(row)
	age := AgeOrder(user.Created, user.ID)
	if IsLocalAdmin(access.User{ID: user.ID, Role: user.Role, Login: user.Login}) {
		return []string{ByAge + age, LocalAdminsByAge + age}
	}
	return []string{ByAge + age}
}

// termsOfCredential returns the names by which a router looks up a token or a session: by hash, by id and by age.
func termsOfCredential(row Row) []string {
	credential := accountFieldsOf(row)
	return []string{ByHash + credential.Hash, ByID + credential.ID, ByAge + AgeOrder(credential.Created, credential.ID)}
}

func termsOfInvitation(row Row) []string {
	invitation := accountFieldsOf(row)
	return []string{ByHash + invitation.Hash, InvitationsBy(invitation.Inviter) + invitation.User}
}
