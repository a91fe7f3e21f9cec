package links

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/policy/permit"
)

// PassOnUsersLinks does one step of giving all links of a user, who may have been removed, to another user or to a
// team. A link that is in a team already stays in it. It returns the cursor for the next step.
func (s Stepper) PassOnUsersLinks(ctx context.Context, caller Caller, idOrName string, to api.PassOn) (api.Progress, error) {
	if err := permit.Check(caller.User, access.ManageUsers, access.Shared); err != nil {
		return api.Progress{}, err
	}
	id, err := s.accounts.OwnerID("user", idOrName)
	if err != nil {
		return api.Progress{}, err
	}
	if strings.TrimSpace(to.Owner+to.Team) == "" {
		return api.Progress{}, api.Errorf(http.StatusBadRequest, "give an owner or a team for the links, or both")
	}
	if to.Cursor == "" && id != access.Public.ID {
		if err := s.checkWasUser(ctx, caller, id); err != nil {
			return api.Progress{}, err
		}
	}
	return s.passOn(ctx, caller, link.Filter{Owner: id}, to, func(record *link.Record) bool { return record.Team == "" && to.Team != "" })
}

// PassOnTeamsLinks does one step of moving all links of a team to another team, or else out of any team. It returns
// the cursor for the next step.
func (s Stepper) PassOnTeamsLinks(ctx context.Context, caller Caller, idOrName string, to api.PassOn) (api.Progress, error) {
	if err := permit.Check(caller.User, access.ManageTeams, access.Shared); err != nil {
		return api.Progress{}, err
	}
	id, err := s.accounts.TeamID(caller.User, access.ManageTeams, "team", idOrName)
	if err != nil {
		return api.Progress{}, err
	}
	return s.passOn(ctx, caller, link.Filter{Team: id}, to, func(*link.Record) bool { return true })
}

// passOn does one step of passing on the links that match a filter. changesTeam says which of them get the new team.
func (s Stepper) passOn(
	ctx context.Context, caller Caller, from link.Filter, to api.PassOn, changesTeam func(*link.Record) bool,
) (progress api.Progress, err error) {
	// The names are looked up first, so that a wrong one is refused even if this step has no link.
	owner := api.Optional[string]{Given: strings.TrimSpace(to.Owner) != ""}
	if owner.Given {
		if owner.Value, err = s.accounts.FindNewOwner(caller.User, "owner", to.Owner); err != nil {
			return progress, err
		}
	}
	if owner.Given && owner.Value == from.Owner {
		return progress, api.FieldErrorf(http.StatusBadRequest, "owner", "is the user whose links are to be passed on")
	}
	var team access.Team
	if strings.TrimSpace(to.Team) != "" {
		if team, err = s.accounts.FindTeam(caller.User, access.CreateLink, "team", to.Team); err != nil {
			return progress, err
		}
	}
	kind := fmt.Sprintf("%s %q %q %q %q", passingOn, from.Owner, from.Team, owner.Value, team.ID)
	return s.changeMatching(ctx, caller, kind, []link.Filter{from}, to.Cursor, func(record *link.Record) error {
		return s.holders.setHolder(caller, record, owner, api.Optional[string]{Given: changesTeam(record), Value: team.ID})
	})
}

// RemoveTeam removes a team that has no links, not even deleted ones. Its members would lose those.
func (s Stepper) RemoveTeam(ctx context.Context, caller Caller, idOrName string) error {
	if err := permit.Check(caller.User, access.ManageTeams, access.Shared); err != nil {
		return err
	}
	team, err := s.accounts.FindTeam(caller.User, access.ManageTeams, "team", idOrName)
	if err != nil {
		return err
	}
	hasLinks, err := s.anyLinkMatches(ctx, caller, link.Filter{Team: team.ID})
	if err != nil {
		return err
	}
	if hasLinks {
		return api.FieldErrorf(http.StatusConflict, "team", "%q still has links, perhaps deleted ones; pass them on first", team.Name)
	}
	return s.accounts.RemoveTeam(ctx, caller.User, team.ID)
}
