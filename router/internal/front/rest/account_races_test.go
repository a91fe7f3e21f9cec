package rest_test

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/table"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/router"
)

// racingShard lets a test make a rival change after a router has planned its own change, and before the root receives
// the router's change.
type racingShard struct {
	wire.Shard
	// rival runs before each change that is made with the token whose id is in victim.
	victim atomic.Pointer[string]
	rival  func()
}

func (s *racingShard) ChangeRows(ctx context.Context, change wire.RowChange) error {
	victim := s.victim.Load()
	if victim != nil && len(change.Audit) > 0 && change.Audit[len(change.Audit)-1].Token == *victim {
		s.rival()
	}
	return s.Shard.ChangeRows(ctx, change)
}

// always makes rival run before every change that is made with the token, however often that change is planned again.
func (s *racingShard) always(token api.Token, rival func()) {
	s.rival = rival
	s.victim.Store(&token.ID)
}

// once makes rival run before the next change that is made with the token.
func (s *racingShard) once(token api.Token, rival func()) {
	s.always(token, sync.OnceFunc(rival))
}

// startRacing returns the admin of a new node, with the token that the admin calls with.
func startRacing(t *testing.T) (caller, api.Token, *racingShard) {
	t.Helper()
	shard := &racingShard{}
	admin := start(t, func(config *router.Config) {
		shard.Shard = config.Nodes.Local
		config.Nodes.Local = shard
	})
	return admin, admin.tokens()[0], shard
}

// storedRows returns how many rows of a user the root has in a table.
func (c caller) storedRows(of *table.Table, userID string) int {
	c.t.Helper()
	query := wire.RowQuery{Prefix: cluster.Root, Start: of.Under(userID), Limit: wire.MaxRowsPerRead}
	rows, err := c.root.ReadRows(c.t.Context(), query)
	testkit.Must(c.t, err)
	return len(rows)
}

func TestAViewerWhoAlwaysGetsInFirstIsRemovedWithEveryToken(t *testing.T) {
	t.Parallel()
	admin, adminToken, shard := startRacing(t)
	viewer := admin.newUser("vic", "viewer")
	id := viewer.me().ID
	var made []api.Token
	shard.always(adminToken, func() {
		made = append(made, viewer.newToken(""))
		viewer.signIn()
	})
	admin.call("DELETE /users/vic", "").is(http.StatusNoContent)
	testkit.Equal(t, "tries that the removal took", len(made), 1)
	testkit.Equal(t, "tokens left", admin.storedRows(table.Tokens, id), 0)
	testkit.Equal(t, "sessions left", admin.storedRows(table.Sessions, id), 0)
	admin.with(made[0].Secret).call("GET /me", "").is(http.StatusUnauthorized)
}

func TestAViewerWhoMakesTokensInALoopIsRemovedWithEveryToken(t *testing.T) {
	t.Parallel()
	admin := start(t)
	admin.call("PATCH /limits/logins", `{"off": true}`).is(http.StatusOK)
	id := admin.newUser("vic", "viewer").me().ID
	var (
		loops sync.WaitGroup
		made  atomic.Int64
	)
	for range 8 {
		viewer := api.NewClient(admin.node.URL, admin.newToken("vic").Secret)
		t.Cleanup(viewer.Close)
		loops.Go(func() {
			for {
				token, err := viewer.CreateToken(t.Context(), api.NewToken{})
				if err != nil || viewer.RevokeToken(t.Context(), token.ID) != nil {
					return
				}
				made.Add(1)
			}
		})
	}
	testkit.Eventually(t, "the loops run", func() bool { return made.Load() > 50 })
	admin.call("DELETE /users/vic", "").is(http.StatusNoContent)
	if !t.Failed() {
		loops.Wait()
	}
	testkit.Equal(t, "tokens left", admin.storedRows(table.Tokens, id), 0)
}

func TestATokenThatIsOnItsWayIsNotMadeForARemovedUser(t *testing.T) {
	t.Parallel()
	admin, adminToken, shard := startRacing(t)
	other := admin.newUser("other", "admin")
	id := admin.newUser("vic", "viewer").me().ID
	shard.once(adminToken, func() { other.call("DELETE /users/vic", "").is(http.StatusNoContent) })
	admin.call("POST /tokens", `{"user": "vic"}`).refused(http.StatusNotFound, "user", "does not exist")
	testkit.Equal(t, "tokens left", admin.storedRows(table.Tokens, id), 0)
}

func TestATokenThatIsBeingRevokedCannotMakeAnother(t *testing.T) {
	t.Parallel()
	admin, _, shard := startRacing(t)
	admin.newUser("ann", "author")
	stolen := admin.newToken("ann")
	shard.once(stolen, func() { admin.call("DELETE /tokens/"+stolen.ID, "").is(http.StatusNoContent) })
	admin.with(stolen.Secret).call("POST /tokens", "{}").is(http.StatusUnauthorized)
	testkit.Equal(t, "her tokens", admin.storedRows(table.Tokens, stolen.UserID), 1)
}

func TestOfTwoWhoWantOneNameTheSecondIsRefused(t *testing.T) {
	t.Parallel()
	admin, adminToken, shard := startRacing(t)
	other := admin.newUser("other", "admin")
	for name, request := range map[string]string{"twin": "POST /users", "namesake": "PATCH /users/admin"} {
		body := toJSON(api.UserFields{Name: name})
		shard.once(adminToken, func() { other.call("POST /users", body).is(http.StatusCreated) })
		admin.call(request, body).refused(http.StatusConflict, "name", "is taken")
	}
	sameSet(t, "users", admin.userNames(), []string{"admin", "other", "twin", "namesake"})

	// A name is free again once its user has been renamed.
	admin.call("PATCH /users/twin", `{"name": "single"}`).is(http.StatusOK)
	admin.call("POST /users", `{"name": "TWIN"}`).is(http.StatusCreated)
}

func TestOfTwoAdminsWhoLeaveAtOnceTheSecondIsRefused(t *testing.T) {
	t.Parallel()
	waysToLeave := map[string]func(caller, api.Token) answer{
		"revoke": func(c caller, own api.Token) answer { return c.call("DELETE /tokens/"+own.ID, "") },
		"remove": func(c caller, own api.Token) answer { return c.call("DELETE /users/"+own.UserID, "") },
		"demote": func(c caller, own api.Token) answer { return c.call("PATCH /users/"+own.UserID, `{"role": "editor"}`) },
	}
	for firstWay, first := range waysToLeave {
		for secondWay, second := range waysToLeave {
			t.Run(firstWay+", then "+secondWay, func(t *testing.T) {
				admin, adminToken, shard := startRacing(t)
				heir := admin.newUser("heir", "admin")
				heirsToken := admin.tokens()[1]
				shard.once(adminToken, func() {
					testkit.Equal(t, "the first succeeds", first(heir, heirsToken).Status < http.StatusBadRequest, true)
				})
				second(admin, adminToken).refused(http.StatusConflict, "", "no admin with a token")
			})
		}
	}
}

func TestTheBoundOnAUsersTokensHoldsInARace(t *testing.T) {
	t.Parallel()
	admin, adminToken, shard := startRacing(t)
	ann := admin.newUser("ann", "author")
	for i := range 198 {
		ann.call("POST /tokens", fmt.Sprintf(`{"name": "%d"}`, i)).is(http.StatusCreated)
	}
	shard.once(adminToken, func() { ann.newToken("") })
	admin.call("POST /tokens", `{"user": "ann"}`).refused(http.StatusConflict, "", "200 tokens")
}

func TestTheBoundOnAUsersSessionsHoldsInARace(t *testing.T) {
	t.Parallel()
	admin, adminToken, shard := startRacing(t)
	sameUser := admin.with(admin.newToken("").Secret)
	for range 9 {
		admin.signIn()
	}
	// In the first race, both sign-ins see room for one more session. In the second, both want to end the oldest
	// session.
	for range 2 {
		shard.once(adminToken, func() { sameUser.signIn() })
		admin.signIn()
		testkit.Equal(t, "sessions", admin.storedRows(table.Sessions, adminToken.UserID), 10)
	}
}
