package accounts

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"shortring/internal/access"
	"shortring/internal/accounts"
	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/policy/permit"
)

// One token is stronger than another if it can do more, or lasts longer. This file keeps a token, and each session that
// was begun with it, from making a stronger one.

// parseScopes validates the scopes of a new token, and returns each once, in the order of access.Scopes.
func parseScopes(typed []string) ([]access.Scope, error) {
	if len(typed) == 0 {
		// A program that worked out an empty list must not get a token that may do everything.
		return nil, api.FieldErrorf(http.StatusBadRequest, "scopes", "is empty; leave it out for all the scopes that you have")
	}
	named := map[access.Scope]bool{}
	for _, text := range typed {
		scope := access.Scope(strings.ToLower(strings.TrimSpace(text)))
		if !slices.Contains(access.Scopes, scope) {
			return nil, api.FieldErrorf(http.StatusBadRequest, "scopes",
				"has %.40q, and each must be read, create, write, stats, backup or admin", text)
		}
		named[scope] = true
	}
	return slices.DeleteFunc(slices.Clone(access.Scopes), func(scope access.Scope) bool { return !named[scope] }), nil
}

func showScopes(scopes []access.Scope) []string {
	names := make([]string, len(scopes))
	for i, scope := range scopes {
		names[i] = string(scope)
	}
	return names
}

// parseExpiry validates the expiry of a new token. It returns the zero time if none is given.
func parseExpiry(typed string, now time.Time) (time.Time, error) {
	if strings.TrimSpace(typed) == "" {
		return time.Time{}, nil
	}
	expiry, err := link.ParseExpiry(typed, now)
	if err != nil {
		return time.Time{}, api.Invalid("expires_at", err)
	}
	return expiry, nil
}

// latestExpiry returns the latest fixed expiry that the caller may give a token of an owner, or the zero time if any
// will do. The tokens of a user with a login all lapse at the same time anyway, so that lapse becomes a fixed expiry
// only if the token is for another user.
func latestExpiry(view accounts.View, caller, owner access.User) time.Time {
	own, found := view.Token(caller.Via)
	switch {
	case !found:
		return time.Time{}
	case owner.ID != caller.ID:
		return own.Expiry(caller)
	}
	return own.Expires
}

// checkNoStronger refuses a token of an owner that is stronger than the one that the caller has come with.
func checkNoStronger(view accounts.View, caller, owner access.User, token accounts.Token) error {
	if !access.ScopesCover(caller.Scopes, token.Scopes) {
		return api.FieldErrorf(http.StatusForbidden, "scopes",
			"would allow more than your own token does, which has %s", strings.Join(showScopes(caller.Scopes), ", "))
	}
	latest := latestExpiry(view, caller, owner)
	if !accounts.Earlier(token.Expires, latest).Equal(token.Expires) {
		return api.FieldErrorf(http.StatusForbidden, "expires_at",
			"must be no later than %s, when your own token expires", latest.UTC().Format(time.RFC3339))
	}
	return nil
}

// mayManage reports whether the caller may list, revoke and rotate a token. A caller whose scopes restrict them reaches
// only those of their own tokens that are no stronger than the one that they have come with.
func mayManage(view accounts.View, caller access.User, token accounts.Token) bool {
	if access.CanManageTokensOf(caller, token.User) != nil {
		return false
	}
	return access.Unrestricted(caller.Scopes) || checkNoStronger(view, caller, caller, token) == nil
}

// findTokenOwner returns a user whose tokens the caller may manage.
// A refusal takes precedence over a 404, so that the answer does not tell who exists.
func findTokenOwner(view accounts.View, caller access.User, idOrName string) (access.User, error) {
	user, err := findUser(view, idOrName)
	return user, cmp.Or(permit.Explain(access.CanManageTokensOf(caller, user.ID)), err)
}
