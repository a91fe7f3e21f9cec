package router

import "shortring/router/internal/edge/budget"

// Budget lets a test use up a user's share.
func (r *Router) Budget() *budget.Budget {
	return r.budget
}
