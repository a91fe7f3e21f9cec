package compat

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/service/links"
)

// Get returns a link. The other products' APIs have no tombstones, so Get reports a deleted link as not found. It does
// the same for a link on an unknown domain.
func Get(ctx context.Context, operations *links.Service, caller links.Caller, key string) (api.Link, error) {
	return GetFor(ctx, operations, caller, access.ReadLink, key)
}

// GetFor is Get for a caller who wants to do another action to the link than to read it.
func GetFor(ctx context.Context, operations *links.Service, caller links.Caller, action access.Action, key string) (api.Link, error) {
	found, err := operations.GetFor(ctx, caller, action, key)
	problem, _ := errors.AsType[*api.Problem](err)
	switch {
	case problem != nil && (problem.Status == http.StatusGone || problem.Status == http.StatusBadRequest):
		return found, api.Errorf(http.StatusNotFound, "%s", problem.Detail)
	case err == nil && found.State == string(link.Deleted):
		return found, api.Errorf(http.StatusNotFound, "the link %q is deleted", found.Key)
	}
	return found, err
}

// IsLoop reports whether a destination was refused because it is one of our own short links.
func IsLoop(problem *api.Problem) bool {
	return problem.Status == http.StatusBadRequest && strings.HasSuffix(problem.Detail, links.ErrLoop.Error())
}

// WithoutScheme returns a URL without its scheme and "://".
func WithoutScheme(address string) string {
	if _, rest, cut := strings.Cut(address, "://"); cut {
		return rest
	}
	return address
}

// Split returns the domain and the key of a short URL, which may lack its scheme.
func Split(site links.Site, address string) (domain, key string) {
	domain, key, _ = strings.Cut(WithoutScheme(link.TrimKey(address)), "/")
	// No key contains a "%", so unescaping cannot change a valid key.
	if unescaped, err := url.PathUnescape(key); err == nil {
		key = unescaped
	}
	if ours, err := site.Domain(domain); err == nil {
		key = site.BaseOf(ours).KeyIn(key)
	}
	return domain, key
}
