package rest_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/table"
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/internal/wire"
	"shortring/router"
	"shortring/router/internal/routertest"
)

// tokenFrom makes the token that a body asks for.
func (c caller) tokenFrom(body string) api.Token {
	c.t.Helper()
	return decode[api.Token](c.call("POST /tokens", body), http.StatusCreated)
}

func (c caller) rotate(id, body string) api.Token {
	c.t.Helper()
	return decode[api.Token](c.call("POST /tokens/"+id+"/rotate", body), http.StatusCreated)
}

func (c caller) tokenByID(id string) api.Token {
	c.t.Helper()
	for _, token := range c.tokens() {
		if token.ID == id {
			return token
		}
	}
	c.t.Errorf("the token %s is not listed", id)
	return api.Token{}
}

func TestATokenMakesNoneThatCanDoMore(t *testing.T) {
	t.Parallel()
	admin := start(t)
	admin.newUser("ann", "editor")
	for held, makes := range map[string]string{
		"read": "read", "create": "create", "write": "read create write", "stats": "stats", "backup": "backup",
		"admin": "read create write stats backup admin",
	} {
		scoped := admin.with(admin.tokenFrom(fmt.Sprintf(`{"scopes": [%q]}`, held)).Secret)
		for wanted := range strings.FieldsSeq("read create write stats backup admin") {
			reply := scoped.call("POST /tokens", fmt.Sprintf(`{"scopes": [%q]}`, wanted))
			if strings.Contains(makes, wanted) {
				reply.is(http.StatusCreated)
			} else {
				reply.refused(http.StatusForbidden, "scopes", "more than your own token")
			}
		}
		sameList(t, "the scopes that are passed on", scoped.tokenFrom("{}").Scopes, held)
		sameList(t, "the scopes in /me", decode[api.Me](scoped.call("GET /me", ""), http.StatusOK).Scopes, held)
		if held != "admin" {
			scoped.call("POST /tokens", `{"user": "ann"}`).refused(http.StatusForbidden, "", "scope admin")
			scoped.call("POST /invitations", `{"user": "admin"}`).refused(http.StatusForbidden, "", "scope admin")
		}
	}
	admin.call("POST /tokens", `{"scopes": ["everything"]}`).refused(http.StatusBadRequest, "scopes", "must be read")
	admin.call("POST /tokens", `{"scopes": []}`).refused(http.StatusBadRequest, "scopes", "is empty")
}

func TestATokenMakesNothingThatLastsLonger(t *testing.T) {
	t.Parallel()
	admin := start(t)
	admin.newUser("ann", "admin")
	token := admin.tokenFrom(`{"expires_at": "2090-06-01T12:00:00Z"}`)
	brief := admin.with(token.Secret)
	testkit.Equal(t, "the expiry that is passed on", brief.tokenFrom(`{"user": "ann"}`).ExpiresAt, token.ExpiresAt)
	testkit.Equal(t, "an earlier expiry", brief.tokenFrom(`{"expires_at": "2080-01-01T00:00:00Z"}`).ExpiresAt.Year(), 2080)
	brief.call("POST /tokens", `{"expires_at": "2090-06-02"}`).refused(http.StatusForbidden, "expires_at", "no later than 2090-06-01")
	brief.call("POST /tokens/"+token.ID+"/rotate", `{"expires_at": "2090-06-02"}`).refused(http.StatusForbidden, "expires_at", "no later")
	brief.call("POST /tokens/"+admin.tokens()[0].ID+"/rotate", "").refused(http.StatusForbidden, "expires_at", "no later")
	brief.call("POST /invitations", `{"user": "ann"}`).refused(http.StatusForbidden, "", "would outlast it")
	admin.call("POST /tokens", `{"expires_at": "2001-01-01"}`).refused(http.StatusBadRequest, "expires_at", "in the past")

	admin.node.SetClock(token.ExpiresAt)
	brief.call("GET /me", "").is(http.StatusUnauthorized)
}

func TestAScopedTokenReachesNoStrongerToken(t *testing.T) {
	t.Parallel()
	admin := start(t)
	admin.newUser("ann", "author")
	own := admin.tokenFrom(`{"scopes": ["write"], "expires_at": "2090-01-01"}`)
	scoped := admin.with(own.Secret)
	weaker := scoped.tokenFrom(`{"scopes": ["read"]}`)
	var listed []string
	for _, stronger := range []api.Token{
		admin.tokens()[0], admin.tokenFrom(`{"scopes": ["write"]}`), admin.tokenFrom(`{"scopes": ["stats"], "expires_at": "2080-01-01"}`),
		admin.tokenFrom(`{"user": "ann", "scopes": ["read"], "expires_at": "2080-01-01"}`),
	} {
		scoped.call("DELETE /tokens/"+stronger.ID, "").is(http.StatusNotFound)
		scoped.call("POST /tokens/"+stronger.ID+"/rotate", "").is(http.StatusNotFound)
	}
	for _, token := range scoped.tokens() {
		listed = append(listed, token.ID)
	}
	sameList(t, "the tokens that it lists", listed, own.ID, weaker.ID)
	scoped.call("GET /tokens?user=ann", "").is(http.StatusForbidden)
	scoped.call("GET /sessions", "").is(http.StatusForbidden)
	scoped.call("DELETE /tokens/"+weaker.ID, "").is(http.StatusNoContent)
}

func TestTheScopeBackupManagesNothing(t *testing.T) {
	t.Parallel()
	admin := start(t)
	backup := admin.with(admin.tokenFrom(`{"scopes": ["backup"]}`).Secret)
	backup.call("GET /status", "").is(http.StatusOK)
	backup.call("POST /backups", `{"began": "2020-01-01T00:00:00Z"}`).is(http.StatusNoContent)
	for _, request := range []string{"GET /prefixes", "POST /prefixes/a/seal", "GET /links", "GET /users", "GET /audit"} {
		backup.call(request, "").is(http.StatusForbidden)
	}
	admin.with(admin.tokenFrom(`{"scopes": ["write", "stats"]}`).Secret).call("GET /prefixes/a/dump", "").is(http.StatusForbidden)
	admin.newUser("ann", "editor")
	admin.with(admin.tokenFrom(`{"user": "ann", "scopes": ["backup"]}`).Secret).call("GET /prefixes/a/dump", "").is(http.StatusForbidden)
}

func TestARotatedTokenEndsAfterTheOverlap(t *testing.T) {
	t.Parallel()
	admin := start(t)
	old := admin.tokenFrom(`{"name": "deploy", "scopes": ["create"], "expires_at": "2090-01-01"}`)
	program := admin.with(old.Secret)
	program.call("POST /tokens/"+old.ID+"/rotate", `{"overlap_seconds": -1}`).refused(http.StatusBadRequest, "overlap_seconds", "30 days")
	next := program.rotate(old.ID, `{"overlap_seconds": 3600}`)
	testkit.Equal(t, "the new token", fmt.Sprint(next.Name, next.Scopes, next.ExpiresAt), fmt.Sprint(old.Name, old.Scopes, old.ExpiresAt))
	testkit.Equal(t, "the old token's successor", admin.tokenByID(old.ID).ReplacedBy, next.ID)
	program.call("POST /tokens/"+old.ID+"/rotate", "").refused(http.StatusConflict, "id", "already replaced")
	program.call("DELETE /tokens/"+next.ID, "").is(http.StatusNotFound)

	admin.node.SetClock(next.CreatedAt.Add(time.Hour - time.Minute))
	program.call("GET /me", "").is(http.StatusOK)
	admin.node.SetClock(next.CreatedAt.Add(time.Hour))
	program.call("GET /me", "").is(http.StatusUnauthorized)
	admin.with(next.Secret).call("GET /me", "").is(http.StatusOK)
}

func TestOnlyATokenThatAdministersForEverCountsAsTheLast(t *testing.T) {
	t.Parallel()
	admin := start(t)
	first := admin.tokens()[0]
	admin.tokenFrom(`{"scopes": ["write", "backup"]}`)
	admin.tokenFrom(`{"expires_at": "2090-01-01"}`)
	admin.call("DELETE /tokens/"+first.ID, "").refused(http.StatusConflict, "", "no admin")
	admin.call("POST /tokens/"+first.ID+"/rotate", `{"expires_at": "2090-01-01"}`).refused(http.StatusConflict, "", "no admin")

	second := admin.rotate(first.ID, "")
	admin.call("DELETE /tokens/"+second.ID, "").refused(http.StatusConflict, "", "no admin")
	admin = admin.with(second.Secret)
	admin.tokenFrom(`{"scopes": ["admin"]}`)
	admin.call("DELETE /tokens/"+second.ID, "").is(http.StatusNoContent)
}

// useWatcher counts the writes of tokens' last uses that reach the root.
type useWatcher struct {
	wire.Shard

	mu     sync.Mutex
	writes int
	// before, if set, runs once before the next such write.
	before func()
}

func (w *useWatcher) ChangeRows(ctx context.Context, change wire.RowChange) error {
	if len(change.Write) == 0 || table.Of(change.Write[0].Key) != table.TokenUses {
		return w.Shard.ChangeRows(ctx, change)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.before != nil {
		w.before()
		w.before = nil
	}
	w.writes++
	return w.Shard.ChangeRows(ctx, change)
}

func (w *useWatcher) count() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.writes
}

func TestTheLastUseOfATokenIsWrittenAboutHourly(t *testing.T) {
	t.Parallel()
	root := &useWatcher{}
	var first router.Config
	admin := start(t, func(config *router.Config) {
		root.Shard = config.Nodes.Local
		config.Nodes.Local = root
		config.TokenUseDelay = time.Millisecond
		first = *config
	})
	other := admin
	other.node = routertest.Start(t, shardtest.Start(t), func(config *router.Config) {
		config.Nodes.Local = root.Shard
		config.Catalog = first.Catalog
		config.TokenUseDelay = time.Hour
	})
	admin.newUser("ann", "author")
	token := admin.newToken("ann")
	marker := admin.newToken("ann")
	revoked := admin.newToken("ann")
	other.call("GET /users?user=nobody", "") // This brings its accounts up to date.
	testkit.Equal(t, "a token that was never used has a time", !admin.tokenByID(token.ID).LastUsedAt.IsZero(), false)
	events := admin.call("GET /audit", "").Body
	useAndAwait := func(token api.Token) {
		since := admin.node.Now().Truncate(time.Second)
		admin.with(token.Secret).me()
		testkit.Equal(t, "the router shows the use at once", admin.tokenByID(token.ID).LastUsedAt.Before(since), false)
		testkit.Eventually(t, "the other router shows the use", func() bool { return !other.tokenByID(token.ID).LastUsedAt.Before(since) })
	}
	useAndAwait(token)

	writes := root.count()
	admin.node.SetClock(time.Now().Add(50 * time.Minute))
	for range 100 {
		admin.with(token.Secret).me()
	}
	useAndAwait(marker)
	testkit.Equal(t, "writes since, of which one is for the marker", root.count()-writes, 1)
	admin.node.SetClock(time.Now().Add(61 * time.Minute))
	useAndAwait(token)
	testkit.Equal(t, "the audit log", admin.call("GET /audit", "").Body, events)

	// A token is revoked while its use is on the way to the root.
	root.mu.Lock()
	writes = root.writes
	root.before = func() { other.call("DELETE /tokens/"+revoked.ID, "").is(http.StatusNoContent) }
	root.mu.Unlock()
	admin.with(revoked.Secret).call("GET /me", "")
	testkit.Eventually(t, "the use is sent", func() bool { return root.count() > writes })
	testkit.Equal(t, "the uses that are stored", admin.storedRows(table.TokenUses, token.UserID), 2)
	admin.call("DELETE /users/ann", "").is(http.StatusNoContent)
	testkit.Equal(t, "the uses that are stored after the removal", admin.storedRows(table.TokenUses, token.UserID), 0)
}

func TestARotationCanBeRepeated(t *testing.T) {
	t.Parallel()
	admin := start(t)
	request := "POST /tokens/" + admin.newToken("").ID + "/rotate"
	first := decode[api.Token](admin.call(request, "", "Idempotency-Key", "k"), http.StatusCreated)
	again := decode[api.Token](admin.call(request, "", "Idempotency-Key", "k"), http.StatusCreated)
	testkit.Equal(t, "the token of the repeat", again.ID+again.Secret, first.ID+first.Secret)
	testkit.Equal(t, "the tokens", len(admin.tokens()), 3)
}

func TestAScopedTokenLeavesRoomForStrongerOnes(t *testing.T) {
	t.Parallel()
	admin := start(t)
	scoped := admin.with(admin.tokenFrom(`{"scopes": ["read"]}`).Secret)
	for range 98 {
		scoped.tokenFrom(`{"scopes": ["read"]}`)
	}
	scoped.call("POST /tokens", `{"scopes": ["read"]}`).refused(http.StatusConflict, "", "revoke one first")
	admin.newToken("")
}

func TestAScopedTokensSignInsEndItsOwnSessionsFirst(t *testing.T) {
	t.Parallel()
	admin := start(t)
	oldest := admin.signIn()
	secret := admin.tokenFrom(`{"scopes": ["read"]}`).Secret
	for range 10 {
		reply := admin.node.Do(http.MethodPost, "/admin/sign-in", "token="+secret, "Content-Type", formType)
		testkit.Equal(t, "the status of a sign-in", reply.Status, http.StatusSeeOther)
	}
	sessions := admin.sessions("")
	testkit.Equal(t, "the sessions", len(sessions), 10)
	testkit.Equal(t, "the oldest session", sessions[0].ID, oldest)
}
