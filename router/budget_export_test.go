package router

import "shortring/router/internal/edge/budget"

// Budget returns the router's budget, so that a test can use up a user's share.
func (r *Router) Budget() *budget.Budget {
	return r.budget
}
