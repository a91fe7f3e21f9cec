package links

import (
	"context"

	"shortring/internal/link"
)

// HoldsAny reports whether the caller owns any link that is in no team. Deleted links count too.
func (s *Service) HoldsAny(ctx context.Context, caller Caller) (bool, error) {
	id := caller.User.ID
	return s.anyLinkMatches(ctx, caller, link.Filter{Owner: id, Within: &link.Holders{User: id}})
}
