package access

import (
	"fmt"
	"slices"
)

// Action is something that a user may or may not be allowed to do.
type Action string

// The actions on links.
const (
	ReadLink   Action = "read a link"
	CreateLink Action = "create a link"
	// EditLink covers every change to a link that exists, including deleting, restoring and erasing it.
	EditLink   Action = "edit a link"
	ReadClicks Action = "read a link's clicks"
	// ExportPassword is reading the hash of a link's password. It is for those who could take the password off anyway.
	ExportPassword Action = "export a link's password hash"
	// TakeDownLink is disabling a link so that its owner cannot enable it, and also undoing that.
	TakeDownLink Action = "take a link down"
	// ImportAsIs is importing links with their owners and editors, with erased keys, and with no check for capture.
	ImportAsIs Action = "import links as they were"
)

// The actions on everything else.
const (
	UseDomain     Action = "use a domain"
	ManageDomains Action = "manage domains"
	// ReadUser includes reading a user's name, which may be an e-mail address.
	ReadUser     Action = "read a user"
	ManageUsers  Action = "manage users"
	ManageTokens Action = "manage tokens"
	// ManageSessions is listing and ending sign-ins to the console.
	ManageSessions Action = "manage sessions"
	ManageBlocks   Action = "manage blocks"
	ManageLimits   Action = "manage rate limits"
	ReadAuditLog   Action = "read the audit log"
	// ManageCluster covers reading the cluster's status, changing prefixes and replicas, and taking backups.
	ManageCluster Action = "manage the cluster"
	// UseReserve is being served ahead of others by an overloaded router, so that the overload can be ended.
	UseReserve Action = "use a router's reserve"
)

// reach says whose things a role may do an action to.
type reach int

const (
	none reach = iota
	own
	all
)

// anonymous is the column of the user Public. No stored user has this role.
const anonymous Role = "anonymous"

// permissions gives the reach of each role for each action. A role that a row leaves out has none. So a user whose
// role was added by a newer release may do nothing here.
var permissions = map[Action]map[Role]reach{
	ReadLink:       {Admin: all, Editor: all, Author: own, Viewer: all, anonymous: own},
	CreateLink:     {Admin: own, Editor: own, Author: own, anonymous: own},
	EditLink:       {Admin: all, Editor: all, Author: own},
	ReadClicks:     {Admin: all, Editor: all, Author: own, Viewer: all},
	ExportPassword: {Admin: all, Editor: all, Author: own},
	TakeDownLink:   {Admin: all},
	ImportAsIs:     {Admin: all},

	UseDomain:      {Admin: all, Editor: all, Author: all, Viewer: all, anonymous: all},
	ManageDomains:  {Admin: all},
	ReadUser:       {Admin: all, Editor: own, Author: own, Viewer: own},
	ManageUsers:    {Admin: all},
	ManageTokens:   {Admin: all, Editor: own, Author: own, Viewer: own},
	ManageSessions: {Admin: all, Editor: own, Author: own, Viewer: own},
	ManageBlocks:   {Admin: all},
	ManageLimits:   {Admin: all},
	ReadAuditLog:   {Admin: all},
	ManageCluster:  {Admin: all},
	UseReserve:     {Admin: all},
}

// Can returns nil if the user may do the action to the thing, and otherwise a *Refusal.
func Can(user User, action Action, thing Thing) error {
	scope, err := ScopeOf(user, action)
	switch {
	case err != nil:
		return err
	case thing.onDomain && len(scope.Domains) > 0 && !slices.Contains(scope.Domains, thing.label):
		return &Refusal{Reason: OtherDomain, Action: action, Role: user.Role}
	case scope.Owner != "" && thing.owner != scope.Owner:
		return &Refusal{Reason: OtherOwner, Action: action, Role: user.Role}
	}
	return nil
}

// May reports whether Can allows the action. It is for callers that only choose, and refuse nothing.
func May(user User, action Action, thing Thing) bool {
	return Can(user, action, thing) == nil
}

// Scope describes all things that a user may do an action to. A list applies it as a filter.
type Scope struct {
	// Owner is the id of the user to whom a thing must belong. If it is empty, a thing may be anyone's.
	Owner string
	// Domains holds the labels of the domains on which a thing must be. If it is empty, any domain will do.
	Domains []string
}

// ScopeOf returns the things for which Can allows the action. If there are none, it returns a *Refusal.
func ScopeOf(user User, action Action) (Scope, error) {
	column := user.Role
	if user.ID == Public.ID {
		column = anonymous
	}
	granted := permissions[action][column]
	switch {
	case granted == all:
		return Scope{Domains: user.Domains}, nil
	case granted == own && user.ID != "": // An empty Owner would cover everyone's things.
		return Scope{Owner: user.ID, Domains: user.Domains}, nil
	}
	return Scope{}, &Refusal{Reason: RoleLacksAction, Action: action, Role: user.Role}
}

// CoversAll reports whether the user may do the action to the things of every owner, on every domain.
func CoversAll(user User, action Action) bool {
	scope, err := ScopeOf(user, action)
	return err == nil && scope.Owner == "" && len(scope.Domains) == 0
}

// Reason says why an action was refused.
type Reason string

// The reasons, in the order in which Can looks for them.
const (
	RoleLacksAction Reason = "the role does not allow it"
	OtherDomain     Reason = "the domain is not one of the user's"
	OtherOwner      Reason = "the thing is someone else's"
)

// Refusal is the error with which Can refuses. It holds what a caller needs to word an answer.
type Refusal struct {
	Reason Reason
	Action Action
	// Role is the role of the user who was refused.
	Role Role
}

func (r *Refusal) Error() string {
	return fmt.Sprintf("a user with the role %s may not %s: %s", r.Role, r.Action, r.Reason)
}
