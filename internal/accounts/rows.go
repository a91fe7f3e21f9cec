package accounts

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"iter"

	"shortring/internal/access"
	"shortring/internal/jsonrest"
	"shortring/internal/link"
	"shortring/internal/table"
)

// The kinds of account, as the audit log and the table of names spell them.
const (
	UserKind    = "user"
	TokenKind   = "token"
	SessionKind = "session"
)

// claim is the value of a row of the claims.
type claim struct {
	// Either User or Team is set, to the id of the claim's holder.
	User string `json:"user,omitempty"`
	Team string `json:"team,omitempty"`
}

// Name is what the table of names keeps of a user or a token.
type Name struct {
	// User is the id of the user, or of the token's user.
	User string `json:"user"`
	Name string `json:"name,omitempty"`
}

// value lists the types that the tables of accounts store.
type value interface {
	access.User | Token | Session | claim | Name | access.Team | Membership | tokenUse | Password | Invitation
}

// decode returns a row's value, and reports false if the row is absent or cannot be read.
func decode[T value](row table.Row) (decoded T, ok bool) {
	ok = len(row.Value) > 0 && json.Unmarshal(row.Value, &decoded) == nil
	return decoded, ok
}

// decodeAll yields the values of some rows.
func decodeAll[T value](rows iter.Seq[table.Row]) iter.Seq[T] {
	return func(yield func(T) bool) {
		for row := range rows {
			if decoded, ok := decode[T](row); ok && !yield(decoded) {
				return
			}
		}
	}
}

// rewrite returns a row with a new value. It keeps the JSON members of the old value that this release does not know.
func rewrite[T value](old table.Row, next T) table.Row {
	var unknown jsonrest.Unknown
	if len(old.Value) > 0 {
		unknown, _ = jsonrest.Unmarshal(old.Value, new(T)) // A value that cannot be read has no members to keep.
	}
	encoded, err := jsonrest.Marshal(&next, unknown)
	if err != nil {
		// Only a time past the year 9999 cannot be encoded, and these times come from a clock or from decoded JSON.
		panic(fmt.Errorf("encode an account: %w", err))
	}
	return table.Row{Key: old.Key, Value: encoded}
}

func newRow[T value](key string, content T) table.Row {
	return rewrite(table.Row{Key: key}, content)
}

func (t Token) key() string {
	return table.Tokens.Key(t.User, t.ID)
}

func (s Session) key() string {
	return table.Sessions.Key(s.User, s.Token, s.ID)
}

// claimKey returns the key of the claim on a text. The key is a hash, because the stores keep some keys in their
// indexes long after the rows have been purged, and a name may be an e-mail address.
func claimKey(text string) string {
	const hashBytes = 16
	hash := sha256.Sum256([]byte(text))
	return table.Claims.Key(fmt.Sprintf("%x", hash[:hashBytes]))
}

func nameClaimKey(name string) string {
	return claimKey("name " + link.Fold(name))
}

func loginClaimKey(login access.Login) string {
	return claimKey(fmt.Sprintf("login %q %q", login.Issuer, login.Subject))
}

// claimKeysOf returns the keys of the claims that a user needs. The zero user needs none.
func claimKeysOf(user access.User) (keys []string) {
	if user.Name != "" {
		keys = append(keys, nameClaimKey(user.Name))
	}
	if user.Login != (access.Login{}) {
		keys = append(keys, loginClaimKey(user.Login))
	}
	return keys
}

// NameKey returns the key under which the table of names has a user or a token.
func NameKey(kind, id string) string {
	return table.Names.Key(kind, id)
}

// NameIn decodes a row of the table of names.
func NameIn(row table.Row) (Name, bool) {
	return decode[Name](row)
}

func userNameRow(user access.User) table.Row {
	return newRow(NameKey(UserKind, user.ID), Name{User: user.ID, Name: user.Name})
}

func tokenNameRow(token Token) table.Row {
	return newRow(NameKey(TokenKind, token.ID), Name{User: token.User, Name: token.Name})
}

// Rows returns all the rows that store some users and tokens, for tables that are empty.
// If two users have the same name or login, the earlier one in the list gets the claim on it.
func Rows(users []access.User, tokens []Token) (rows []table.Row) {
	claimed := map[string]bool{}
	for _, user := range users {
		rows = append(rows, newRow(table.Users.Key(user.ID), user), userNameRow(user))
		for _, key := range claimKeysOf(user) {
			if !claimed[key] {
				rows = append(rows, newRow(key, claim{User: user.ID}))
			}
			claimed[key] = true
		}
	}
	for _, token := range tokens {
		rows = append(rows, newRow(token.key(), token), tokenNameRow(token))
	}
	return rows
}
