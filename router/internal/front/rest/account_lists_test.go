package rest_test

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"shortring/internal/access"
	"shortring/internal/accounts"
	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/mirror"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/router"
)

func TestLongListsOfAccountsComeWholeOrInPages(t *testing.T) {
	t.Parallel()
	admin := start(t)
	var (
		users  []access.User
		tokens []accounts.Token
	)
	names, tokenNames := []string{"admin"}, []string{cluster.AdminTokenFile}
	began := link.Stamp(time.Now())
	for i := range 2*api.MaxAccountsPerPage + 1 {
		created := began.Add(time.Duration(i) * time.Microsecond)
		user := access.User{ID: cluster.NewID(), Name: fmt.Sprint("user ", i), Role: access.Author, Created: created}
		token := accounts.NewToken(user.ID, fmt.Sprint("token ", i), cluster.NewSecret(), created)
		if i%3 == 0 {
			token.Expires = began
		} else {
			tokenNames = append(tokenNames, token.Name)
		}
		users = append(users, user)
		tokens = append(tokens, token)
		names = append(names, user.Name)
	}
	admin.store(users, tokens)

	// These calls skip the check against the OpenAPI document, which is slow for so many items.
	namesIn := func(request string) (listed []string, next *string) {
		page := decode[api.AccountPage[api.Token]](admin.unchecked(request), http.StatusOK)
		for _, item := range page.Items {
			listed = append(listed, item.Name)
		}
		return listed, page.NextCursor
	}
	for path, want := range map[string][]string{"/users": names, "/tokens": tokenNames} {
		whole, next := namesIn("GET " + path)
		sameList(t, path+" with no limit", whole, want...)
		testkit.Equal(t, "its cursor", next, nil)

		var paged []string
		for cursor := new(""); cursor != nil; {
			var page []string
			page, cursor = namesIn("GET " + path + "?limit=700&cursor=" + *cursor)
			testkit.Equal(t, "the page keeps to its limit", len(page) <= 700, true)
			paged = append(paged, page...)
		}
		sameList(t, path+" in pages", paged, want...)
	}
	all, err := admin.node.Client.Users(t.Context())
	testkit.Must(t, err)
	testkit.Equal(t, "users that the client gets", len(all.Items), len(names))

	found, _ := namesIn("GET /users?user=USER+7")
	sameList(t, "one user", found, "user 7")
	found, _ = namesIn("GET /tokens?user=" + users[7].ID)
	sameList(t, "one user's tokens", found, "token 7")
	admin.call("GET /users?limit=1", "").is(http.StatusOK)
	admin.call("GET /users?limit=1001", "").refused(http.StatusBadRequest, "limit", "1 to 1000")
	admin.call("GET /tokens?cursor=c", "").refused(http.StatusBadRequest, "cursor", "")
}

func TestAUserSeesAndPagesOnlyTheirOwnSessions(t *testing.T) {
	t.Parallel()
	admin := start(t)
	ann := admin.newUser("ann", "viewer")
	admin.signIn()
	first, second := ann.signIn(), ann.signIn()
	testkit.Equal(t, "everyone's sessions", len(admin.sessions("")), 3)

	page := decode[api.AccountPage[api.Session]](ann.call("GET /sessions?limit=1", ""), http.StatusOK)
	got := page.Items[0]
	want := api.Session{
		ID: first, UserID: ann.me().ID, UserName: "ann", Method: api.TokenSignIn, TokenID: ann.tokens()[0].ID,
		CreatedAt: got.CreatedAt, ExpiresAt: got.CreatedAt.AddDate(0, 0, 7),
	}
	testkit.Equal(t, "her first session", toJSON(got), toJSON(want))
	rest := ann.sessions("cursor=" + *page.NextCursor)
	testkit.Equal(t, "the rest", fmt.Sprint(len(rest), rest[0].ID), fmt.Sprint(1, second))

	// Only an admin may learn which users exist.
	ann.call("GET /sessions?user=nobody", "").refused(http.StatusForbidden, "", "only an admin")
}

// mirrorlessShard gives a router no copy of the accounts until it is told to.
type mirrorlessShard struct {
	wire.Shard
	gives atomic.Bool
}

func (s *mirrorlessShard) Mirror(ctx context.Context, request wire.MirrorRequest) (mirror.Update, error) {
	if !s.gives.Load() {
		return mirror.Update{}, wire.ErrUnavailable
	}
	return s.Shard.Mirror(ctx, request)
}

func TestARouterThatHasNoAccountsYetCallsNoTokenUnknown(t *testing.T) {
	t.Parallel()
	shard := &mirrorlessShard{}
	admin := start(t, func(config *router.Config) {
		shard.Shard = config.Nodes.Local
		config.Nodes.Local = shard
	})
	admin.call("GET /me", "").refused(http.StatusServiceUnavailable, "", "has not fetched the users")
	admin.with("wrong").call("GET /me", "").is(http.StatusServiceUnavailable)
	shard.gives.Store(true)
	admin.call("GET /me", "").is(http.StatusOK)
	admin.with("wrong").call("GET /me", "").is(http.StatusUnauthorized)
}
