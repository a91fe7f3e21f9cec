package links

import (
	"context"

	"shortring/internal/api"
	"shortring/router/internal/service/accounts"
)

// teamName returns the name of the team with this id, or "" if the caller may not know of it.
func (s *Service) teamName(caller Caller, id string) string {
	if id == "" || !accounts.SeesTeam(caller.User, id) {
		return ""
	}
	return s.names.OfTeam(id)
}

// addRemovedNames gives links the names of owners and editors who have been removed, which only the root knows.
func (s *Service) addRemovedNames(ctx context.Context, shown ...*api.Link) {
	var nameless []string
	for _, one := range shown {
		if one.OwnerName == "" || one.UpdatedByName == "" && one.UpdatedBy != "" {
			nameless = append(nameless, one.Owner, one.UpdatedBy)
		}
	}
	if len(nameless) == 0 {
		return
	}
	names := s.accounts.DisplayNames(ctx, nameless)
	for _, one := range shown {
		if one.OwnerName == "" {
			one.OwnerName = names[one.Owner]
		}
		if one.UpdatedByName == "" {
			one.UpdatedByName = names[one.UpdatedBy]
		}
	}
}
