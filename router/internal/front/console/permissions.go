package console

import "shortring/internal/access"

// The methods in this file tell templates which controls to show. They only hide what an operation would refuse.

// MayWrite reports whether the user may make links.
func (f frame) MayWrite() bool {
	return access.MayAny(f.User, access.CreateLink)
}

// SeesOthersLinks reports whether the user's lists can hold links of other users.
func (f frame) SeesOthersLinks() bool {
	return access.May(f.User, access.ReadLink, access.SomeoneElses) || len(f.User.Teams) > 0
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
	menu := []choice{{"links", "Links"}, {"overview", "Overview"}, {"tags", "Tags"}, {"import", "Import/export"}, {"account", "Account"}}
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
