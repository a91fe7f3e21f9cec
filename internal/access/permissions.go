package access

// Action is something that a user may or may not be allowed to do.
type Action string

// The actions on links.
const (
	ReadLink   Action = "read a link"
	CreateLink Action = "create a link"
	// EditLink covers every change to a link that exists, including deleting, restoring and erasing it.
	EditLink Action = "edit a link"
	// PassLinkOn is giving a link another owner, or moving it into or out of a team.
	PassLinkOn Action = "change a link's owner or team"
	ReadClicks Action = "read a link's clicks"
	// ExportPassword is reading the hash of a link's password. It is for those who could take the password off anyway.
	ExportPassword Action = "export a link's password hash"
	// TakeDownLink is disabling a link so that its owner cannot enable it, and also undoing that.
	TakeDownLink Action = "take a link down"
	// ReclaimKey is making a new link under an alias that was erased.
	ReclaimKey Action = "reclaim an erased alias"
	// ImportAsIs is importing links with their owners and editors, with erased keys, and with no check for capture.
	ImportAsIs Action = "import links as they were"
)

// The actions on teams.
const (
	// SeeTeam is knowing that a team exists, with its name and its domains.
	SeeTeam       Action = "see a team"
	ReadMembers   Action = "read a team's members"
	ManageMembers Action = "manage a team's members"
	// ManageTeams is adding, renaming and removing teams, and setting their domains and groups.
	ManageTeams Action = "manage teams"
)

// The actions on everything else.
const (
	UseDomain     Action = "use a domain"
	ManageDomains Action = "manage domains"
	// ReadUser is looking a user up. The names on a link are shown to whoever may read that link.
	ReadUser     Action = "read a user"
	ManageUsers  Action = "manage users"
	ManageTokens Action = "manage tokens"
	// ManageSessions is listing and ending sign-ins to the console.
	ManageSessions Action = "manage sessions"
	// SetPassword is changing the password with which a user signs in.
	SetPassword  Action = "set a password"
	ManageBlocks Action = "manage blocks"
	ManageLimits Action = "manage rate limits"
	ReadAuditLog Action = "read the audit log"
	// ManageCluster covers changing prefixes and replicas, and finding where a link is stored.
	ManageCluster Action = "manage the cluster"
	// TakeBackup covers reading the cluster's status and its dumps, and noting that a backup was taken.
	TakeBackup Action = "take a backup"
	// UseReserve is being served ahead of others by an overloaded router, so that the overload can be ended.
	UseReserve Action = "use a router's reserve"
)

// extent says whose things a role may do an action to.
type extent int

const (
	none extent = iota
	own
	all
)

// anonymous is the column of the user Public. No stored user has this role.
const anonymous Role = "anonymous"

// permissions gives the extent of each role for each action. A role that a row leaves out has none. So a user whose
// role was added by a newer release may do nothing here.
var permissions = map[Action]map[Role]extent{
	ReadLink:       {Admin: all, Editor: all, Contributor: all, Author: own, Viewer: all, anonymous: own},
	CreateLink:     {Admin: all, Editor: all, Contributor: own, Author: own, anonymous: own},
	EditLink:       {Admin: all, Editor: all, Contributor: own, Author: own},
	PassLinkOn:     {Admin: all, Editor: all, Contributor: own, Author: own},
	ReadClicks:     {Admin: all, Editor: all, Contributor: all, Author: own, Viewer: all},
	ExportPassword: {Admin: all, Editor: all, Contributor: own, Author: own},
	TakeDownLink:   {Admin: all},
	ReclaimKey:     {Admin: all},
	ImportAsIs:     {Admin: all},

	SeeTeam:       {Admin: all, Editor: all, Contributor: all, Author: own, Viewer: all},
	ReadMembers:   {Admin: all},
	ManageMembers: {Admin: all},
	ManageTeams:   {Admin: all},

	UseDomain:      {Admin: all, Editor: all, Contributor: all, Author: all, Viewer: all, anonymous: all},
	ManageDomains:  {Admin: all},
	ReadUser:       {Admin: all, Editor: own, Contributor: own, Author: own, Viewer: own},
	ManageUsers:    {Admin: all},
	ManageTokens:   {Admin: all, Editor: own, Contributor: own, Author: own, Viewer: own},
	ManageSessions: {Admin: all, Editor: own, Contributor: own, Author: own, Viewer: own},
	SetPassword:    {Admin: own, Editor: own, Contributor: own, Author: own, Viewer: own},
	ManageBlocks:   {Admin: all},
	ManageLimits:   {Admin: all},
	ReadAuditLog:   {Admin: all},
	ManageCluster:  {Admin: all},
	TakeBackup:     {Admin: all},
	UseReserve:     {Admin: all},
}

// teamPermissions gives the extent of each role in a team among the things of that team. It applies to a user whose own
// role does not already cover everyone's things.
var teamPermissions = map[Action]map[TeamRole]extent{
	ReadLink:       {Manager: all, Member: all, Reader: all},
	CreateLink:     {Manager: all, Member: all},
	EditLink:       {Manager: all, Member: all},
	PassLinkOn:     {Manager: all, Member: own},
	ReadClicks:     {Manager: all, Member: all, Reader: all},
	ExportPassword: {Manager: all, Member: all},

	SeeTeam:       {Manager: all, Member: all, Reader: all},
	ReadMembers:   {Manager: all, Member: all, Reader: all},
	ManageMembers: {Manager: all},
}
