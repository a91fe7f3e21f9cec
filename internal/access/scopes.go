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
	allows := func(scope Scope) bool { return scope == AdminScope || slices.Contains(scopesFor[action], scope) }
	if len(user.Scopes) == 0 || slices.ContainsFunc(user.Scopes, allows) {
		return nil
	}
	refusal := user.refusal(ScopeLacksAction, action)
	refusal.Needs = AdminScope
	if len(scopesFor[action]) > 0 {
		refusal.Needs = scopesFor[action][0]
	}
	return refusal
}
