package links

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/service/accounts"
)

// holderRules decides which owner and which team a link may have.
type holderRules struct {
	accounts *accounts.Service
	names    *accounts.Names
}

// setHolder gives a stored link the owner and the team that an edit names. Naming those that it has changes nothing,
// and needs no permission.
func (h holderRules) setHolder(caller Caller, record *link.Record, owner, team api.Optional[string]) (err error) {
	changesOwner := owner.Given && !namesSame(owner.Value, record.Owner, h.names.OfUser(record.Owner))
	changesTeam := team.Given && !namesSame(team.Value, record.Team, h.names.OfTeam(record.Team))
	if !changesOwner && !changesTeam {
		return nil
	}
	if err := caller.check(access.PassLinkOn, record); err != nil {
		return err
	}
	if changesOwner {
		if record.Owner, err = h.accounts.FindNewOwner(caller.User, "owner", owner.Value); err != nil {
			return err
		}
	}
	oldTeam := record.Team
	if changesTeam {
		_, label := link.Split(record.Key)
		if record.Team, err = h.teamForLink(caller, team.Value, label); err != nil {
			return err
		}
	}
	return h.checkNewHolder(caller, record, oldTeam, changesOwner)
}

// checkNewHolder keeps a caller who may not pass everyone's links on from handing a link to someone outside its team,
// or to someone who may have no links of their own.
func (h holderRules) checkNewHolder(caller Caller, record *link.Record, oldTeam string, changesOwner bool) error {
	if caller.may(access.PassLinkOn, access.SomeoneElses) || record.Team != "" && !changesOwner {
		return nil
	}
	owner := h.accounts.AsCaller(record.Owner)
	team := cmp.Or(record.Team, oldTeam)
	switch {
	case team != "" && owner.Teams[team] == "":
		return api.FieldErrorf(http.StatusForbidden, "owner", "must be someone in the link's team")
	case record.Team == "" && !access.May(owner, access.CreateLink, access.OwnedBy(owner.ID)):
		return api.FieldErrorf(http.StatusForbidden, "owner", "must be someone who may have links outside a team, which a %s may not", owner.Role)
	}
	return nil
}

// namesSame reports whether typed text names the user or the team that has this id and this name.
func namesSame(typed, id, name string) bool {
	typed = strings.TrimSpace(typed)
	return typed == id || name != "" && link.Fold(typed) == link.Fold(name)
}

// teamForLink returns the id of the team in which the caller wants to put a link of a domain, or "" if they name none.
func (h holderRules) teamForLink(caller Caller, typed, label string) (string, error) {
	if strings.TrimSpace(typed) == "" {
		return "", nil
	}
	team, err := h.accounts.FindTeam(caller.User, access.CreateLink, "team", typed)
	if err != nil {
		return "", err
	}
	if len(team.Domains) > 0 && !slices.Contains(team.Domains, label) {
		names := strings.Join(link.DisplayHosts(caller.Site.domains.Names(team.Domains)), ", ")
		return "", api.FieldErrorf(http.StatusForbidden, "team", "%q has links only on its own domains: %s", team.Name, names)
	}
	return team.ID, nil
}

// placeNewLink returns the label of the domain and the id of the team that a new link gets, if the caller may make it
// there.
func (h holderRules) placeNewLink(caller Caller, domain, team string) (label, teamID string, err error) {
	label, err = caller.On(domain).labelForNew()
	if err != nil {
		return "", "", err
	}
	if !h.accounts.TeamsAllowOn(caller.User, access.CreateLink, label) {
		return "", "", api.FieldErrorf(http.StatusForbidden, "domain", "is not one on which you may make links")
	}
	teamID, err = h.teamForLink(caller, team, label)
	if err == nil && teamID == "" && !caller.may(access.CreateLink, access.OwnedBy(caller.User.ID)) {
		err = api.FieldErrorf(http.StatusForbidden, "team", "is needed, since a %s may make links only in their teams", caller.User.Role)
	}
	return label, teamID, err
}

// DomainAllows reports whether the caller may use the domain with this label, and the teams that have it leave the caller
// free to do the action there.
func (s *Service) DomainAllows(caller Caller, action access.Action, label string) bool {
	return caller.may(access.UseDomain, access.Domain(label)) && s.accounts.TeamsAllowOn(caller.User, action, label)
}
