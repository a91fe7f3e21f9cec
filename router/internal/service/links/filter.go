package links

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/policy/permit"
	"shortring/router/internal/service/moments"
)

// Filter is FilterAt for a request whose dates are in UTC, at the present time.
func (s *Service) Filter(caller Caller, action access.Action, request api.LinkFilter) (link.Filter, error) {
	return s.FilterAt(caller, action, request, s.clock().UTC())
}

// FilterAt returns the filter that selects the links which a request asks for, limited to those to which the caller
// may do the action. now says which links are expired, and its zone is that of the request's dates.
func (s *Service) FilterAt(caller Caller, action access.Action, request api.LinkFilter, now time.Time) (link.Filter, error) {
	filter := link.Filter{
		Text: strings.TrimSpace(request.Text),
		UTM: link.UTM{
			Source: request.UTMSource, Medium: request.UTMMedium, Campaign: request.UTMCampaign,
			Term: request.UTMTerm, Content: request.UTMContent,
		}.Trimmed(),
	}
	for _, tag := range request.Tags {
		if strings.TrimSpace(tag) != "" {
			filter.Tags = append(filter.Tags, strings.TrimSpace(tag))
		}
	}
	if len(filter.Tags) > link.MaxTags {
		return filter, api.FieldErrorf(http.StatusBadRequest, "tag", "is given more than %d times, and no link has more tags", link.MaxTags)
	}
	if err := filterByState(&filter, request.State, now); err != nil {
		return filter, err
	}
	if err := filterByDates(&filter, request, now.Location()); err != nil {
		return filter, err
	}
	if err := filterByHost(&filter, request.Host); err != nil {
		return filter, err
	}
	err := s.limitToReach(&filter, caller, action, request)
	return filter, err
}

func filterByState(filter *link.Filter, typed string, now time.Time) error {
	filter.State = link.State(strings.ToLower(strings.TrimSpace(typed)))
	switch filter.State {
	case "", link.Disabled, link.Deleted:
	case link.Active:
		filter.UnexpiredAt = now.UTC()
	case "expired":
		filter.State = link.Active
		filter.ExpiredAt = now.UTC()
	default:
		return api.FieldErrorf(http.StatusBadRequest, "state", "must be active, expired, disabled or deleted")
	}
	return nil
}

func filterByDates(filter *link.Filter, request api.LinkFilter, zone *time.Location) error {
	if strings.TrimSpace(request.CreatedFrom) != "" {
		from, err := moments.Parse(request.CreatedFrom, zone, 0)
		if err != nil {
			return api.Invalid("created_from", err)
		}
		filter.CreatedFrom = link.Stamp(from)
	}
	if strings.TrimSpace(request.CreatedTo) == "" {
		return nil
	}
	to, err := moments.Parse(request.CreatedTo, zone, 1)
	if err != nil {
		return api.Invalid("created_to", err)
	}
	filter.CreatedBefore = link.Stamp(to)
	if !filter.CreatedFrom.Before(to) {
		return api.FieldErrorf(http.StatusBadRequest, "created_from", "must be before created_to")
	}
	return nil
}

func filterByHost(filter *link.Filter, typed string) error {
	host := strings.TrimSpace(typed)
	if host == "" {
		return nil
	}
	if !strings.Contains(host, "://") {
		host = "http://" + host
	}
	destination, err := link.ParseURL(host)
	if err != nil {
		return api.Invalid("host", err)
	}
	filter.Host = link.SameHost(destination.Host)
	if filter.Host == "" { // A filter with an empty host would match every link.
		return api.FieldErrorf(http.StatusBadRequest, "host", "must be a host name, such as example.com")
	}
	return nil
}

// noOwner is an id that no user can have.
const noOwner = "?"

// limitToReach sets the filter's domains, owner, team and holders, from those that the request names and those to
// whose links the caller may do the action.
func (s *Service) limitToReach(filter *link.Filter, caller Caller, action access.Action, request api.LinkFilter) error {
	reach, err := access.ReachOf(caller.User, action)
	if err != nil {
		return permit.Explain(err)
	}
	filter.Domains = reach.Domains
	if caller.Domain != "" {
		domain, err := caller.domain()
		if err != nil {
			return err
		}
		filter.Domains = []string{domain.Label}
	}
	if strings.TrimSpace(request.Team) != "" {
		if filter.Team, err = s.accounts.TeamID(caller.User, action, "team", request.Team); err != nil {
			return err
		}
	}
	var ownerErr error
	if strings.TrimSpace(request.Owner) != "" {
		filter.Owner, ownerErr = s.accounts.OwnerID("owner", request.Owner)
	}
	if reach.Everyones {
		return ownerErr
	}
	if !slices.Contains(reach.Teams, filter.Team) {
		filter.Within = &link.Holders{User: reach.Owner, Teams: reach.Teams}
	}
	// A caller who does not see everyone's links must not learn which user names exist. So an unknown name gets the
	// same answer as the name of a stranger.
	if ownerErr != nil {
		filter.Owner = noOwner
	}
	if len(reach.Teams) > 0 {
		return nil
	}
	if filter.Owner != "" && filter.Owner != reach.Owner {
		return api.FieldErrorf(http.StatusForbidden, "owner", "must be yourself, since an author has only their own links")
	}
	filter.Owner = reach.Owner // A shard of format 1 knows no holders.
	return nil
}
