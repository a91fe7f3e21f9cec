package access

import "slices"

// Scope names a part of its user's permissions that a token may use. A token with no scopes may use them all.
type Scope string

// The scopes that a token can have.
const (
	ReadScope   Scope = "read"
	CreateScope Scope = "create"
	WriteScope  Scope = "write"
	StatsScope  Scope = "stats"
	BackupScope Scope = "backup"
	AdminScope  Scope = "admin"
)

// Scopes lists every scope.
var Scopes = []Scope{ReadScope, CreateScope, WriteScope, StatsScope, BackupScope, AdminScope}

// scopesFor gives the scopes of which a token needs one for an action, with the narrowest first. AdminScope allows
// every action, and is the only scope that allows those which are left out here.
var scopesFor = map[Action][]Scope{
	ReadLink:       {ReadScope, WriteScope},
	CreateLink:     {CreateScope, WriteScope},
	EditLink:       {WriteScope},
	PassLinkOn:     {WriteScope},
	ExportPassword: {WriteScope},
	ReadClicks:     {StatsScope},
	TakeBackup:     {BackupScope},
	ReadMembers:    {ReadScope, WriteScope},
	SeeTeam:        {ReadScope, CreateScope, WriteScope, StatsScope},
	UseDomain:      {ReadScope, CreateScope, WriteScope, StatsScope},
}

// checkScopes returns a *Refusal if the caller came with a token whose scopes do not allow the action.
func checkScopes(user User, action Action) error {
	if scopesAllow(user.Scopes, action) {
		return nil
	}
	refusal := user.refusal(ScopeLacksAction, action)
	refusal.Needs = AdminScope
	if len(scopesFor[action]) > 0 {
		refusal.Needs = scopesFor[action][0]
	}
	return refusal
}

func scopesAllow(scopes []Scope, action Action) bool {
	return Unrestricted(scopes) || slices.ContainsFunc(scopes, func(scope Scope) bool { return slices.Contains(scopesFor[action], scope) })
}

// Unrestricted reports whether a token with these scopes may do all that its user may.
func Unrestricted(scopes []Scope) bool {
	return len(scopes) == 0 || slices.Contains(scopes, AdminScope)
}

// ScopesCover reports whether a token with the held scopes may do all that one with the wanted scopes may.
func ScopesCover(held, wanted []Scope) bool {
	if Unrestricted(wanted) {
		return Unrestricted(held)
	}
	for action := range scopesFor {
		if scopesAllow(wanted, action) && !scopesAllow(held, action) {
			return false
		}
	}
	return true
}

// CanManageTokensOf is Can for the tokens of the user with this id. A user's own tokens need no scope, so that every
// token can replace itself. The operation must keep a token away from those that are stronger than itself.
func CanManageTokensOf(user User, ownerID string) error {
	if ownerID == user.ID {
		user.Scopes = nil
	}
	return Can(user, ManageTokens, OwnedBy(ownerID))
}
