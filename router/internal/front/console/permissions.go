package console

import (
	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
)

// The methods in this file tell templates which controls to show. They only hide what an operation would refuse.

// MayWrite reports whether the user may make links.
func (f frame) MayWrite() bool {
	return access.MayAny(f.User, access.CreateLink)
}

// MayEditAny reports whether there can be a link that the user may change.
func (f frame) MayEditAny() bool {
	return access.MayAny(f.User, access.EditLink)
}

// MayEdit reports whether the user may change a link.
func (f frame) MayEdit(shown api.Link) bool {
	return access.May(f.User, access.EditLink, access.Link(&link.Record{Key: shown.Stored, Owner: shown.Owner, Team: shown.TeamID}))
}

// SeesOthersLinks reports whether the user's lists can hold links of other users.
func (f frame) SeesOthersLinks() bool {
	return access.May(f.User, access.ReadLink, access.SomeoneElses) || len(f.User.Teams) > 0
}

// ManagesUsers reports whether the user may add, change and remove users, and pass their links on.
func (f frame) ManagesUsers() bool {
	return access.May(f.User, access.ManageUsers, access.Shared)
}

// ManagesTeams reports whether the user may add, change and remove teams.
func (f frame) ManagesTeams() bool {
	return access.May(f.User, access.ManageTeams, access.Shared)
}

// MayImportForOthers reports whether the user may give imported links to another user.
func (f frame) MayImportForOthers() bool {
	return access.May(f.User, access.ImportAsIs, access.SomeoneElses)
}

// ManagesOthersTokens reports whether the user may make a token for another user.
func (f frame) ManagesOthersTokens() bool {
	return access.May(f.User, access.ManageTokens, access.SomeoneElses)
}

// restrictedSections are the menu entries that only some users see, each with the permission that it needs.
var restrictedSections = []struct {
	entry choice
	needs access.Action
}{
	{choice{"users", "Users"}, access.ManageUsers},
	{choice{"domains", "Domains"}, access.ManageDomains},
	{choice{"blocks", "Blocks"}, access.ManageBlocks},
	{choice{"audit", "Audit"}, access.ReadAuditLog},
	{choice{"cluster", "Cluster"}, access.ManageCluster},
}

// Menu returns the sections that the user may open.
func (f frame) Menu() []choice {
	menu := []choice{{"links", "Links"}}
	if access.MayAny(f.User, access.ReadClicks) {
		menu = append(menu, choice{"overview", "Overview"})
	}
	menu = append(menu, choice{"tags", "Tags"}, choice{"import", "Import/export"}, choice{"account", "Account"})
	if len(f.User.Teams) > 0 || f.ManagesTeams() {
		menu = append(menu, choice{"teams", "Teams"})
	}
	for _, section := range restrictedSections {
		if access.May(f.User, section.needs, access.Shared) {
			menu = append(menu, section.entry)
		}
	}
	return menu
}
