// Package problems turns the error of an operation into the answer that a caller gets.
package problems

import (
	"errors"
	"net/http"

	"shortring/internal/api"
	"shortring/internal/wire"
)

// Of returns the problem that an error holds. Any other error is a shard's failure: 507 for a full disk, and else 503.
func Of(err error) *api.Problem {
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return problem
	}
	if errors.Is(err, wire.ErrFull) {
		return api.Errorf(http.StatusInsufficientStorage, "%v", err)
	}
	return api.Errorf(http.StatusServiceUnavailable, "%v", err)
}
