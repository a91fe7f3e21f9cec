// Package problems turns the error of an operation into the answer that a caller gets.
package problems

import (
	"errors"
	"net/http"

	"shortring/internal/api"
	"shortring/internal/wire"
)

// Of returns the *api.Problem that err wraps. Any other error is taken for a shard's failure, and becomes a 507 if the
// disk is full, and otherwise a 503.
func Of(err error) *api.Problem {
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return problem
	}
	if errors.Is(err, wire.ErrFull) {
		return api.Errorf(http.StatusInsufficientStorage, "%v", err)
	}
	return api.Errorf(http.StatusServiceUnavailable, "%v", err)
}
