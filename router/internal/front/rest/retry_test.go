package rest_test

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/router"
)

const idempotencyKey = "Idempotency-Key"

func TestIdempotencyKeyMakesOneLink(t *testing.T) {
	for name, body := range map[string]string{
		"drawn key": aliased(""),
		"alias":     aliased("Once"),
		"reuse":     toJSON(api.NewLink{URL: somewhere, Reuse: true}),
	} {
		t.Run(name, func(t *testing.T) {
			admin := start(t)
			tries := together(12, func(int) api.Link { return admin.create(body, idempotencyKey, "order-1") })
			for _, try := range append(tries, admin.create(body, idempotencyKey, "order-1")) {
				testkit.Equal(t, "a retry's link", toJSON(try), toJSON(tries[0]))
			}
			sameList(t, "links", admin.keys(""), tries[0].Key)

			// A late retry must not undo what happened since.
			admin.edit(tries[0].Key, `{"url": "example.org"}`)
			admin.delete(tries[0].Key)
			late := admin.create(body, idempotencyKey, "order-1")
			testkit.Equal(t, "a late retry's link", toJSON(late), toJSON(admin.get(tries[0].Key)))
			sameList(t, "links", admin.keys(""))
		})
	}
}

func TestIdempotencyKeyRefusesOtherFields(t *testing.T) {
	admin := start(t)
	for _, alias := range []string{"", "named"} {
		admin.create(aliased(alias), idempotencyKey, "for:"+alias)
		for _, other := range []api.NewLink{
			{URL: somewhere + "/else"}, {URL: somewhere, Title: "t"}, {URL: somewhere, Tags: []string{"t"}}, {URL: somewhere, ExpiresAt: "2091-01-01"},
		} {
			other.Alias = alias
			admin.call("POST /links", toJSON(other), idempotencyKey, "for:"+alias).refused(http.StatusUnprocessableEntity, idempotencyKey, "other fields")
		}
	}
	testkit.Equal(t, "links", len(admin.keys("")), 2)
}

func TestIdempotencyKeyIsOneUsersOwn(t *testing.T) {
	admin := start(t)
	ann := admin.newUser("ann", "author")
	first := admin.create(aliased(""), idempotencyKey, "1")
	testkit.Equal(t, "the link of another token of the user", admin.with(admin.newToken("").Secret).create(aliased(""), idempotencyKey, "1").Key, first.Key)
	testkit.Equal(t, "the owner of another user's link", ann.create(aliased(""), idempotencyKey, "1").Owner, ann.me().ID)
	admin.create(aliased(""), idempotencyKey, "2")
	testkit.Equal(t, "links", len(admin.keys("")), 3)

	admin.create(aliased("mine"), idempotencyKey, "3")
	ann.call("POST /links", aliased("mine"), idempotencyKey, "3").refused(http.StatusConflict, "alias", "taken")
}

// forgetfulShard stores a write and, when told to, loses the answer.
type forgetfulShard struct {
	wire.Shard
	loseNext atomic.Bool
}

func (s *forgetfulShard) Put(ctx context.Context, writes []wire.Write) ([]wire.Result, error) {
	results, err := s.Shard.Put(ctx, writes)
	if s.loseNext.Swap(false) {
		return nil, wire.ErrUnavailable
	}
	return results, err
}

func (s *forgetfulShard) ChangeRows(ctx context.Context, change wire.RowChange) error {
	err := s.Shard.ChangeRows(ctx, change)
	if s.loseNext.Swap(false) {
		return wire.ErrUnavailable
	}
	return err
}

func TestRetryAfterAnUnknownOutcome(t *testing.T) {
	var shard forgetfulShard
	admin := start(t, func(config *router.Config) { shard.Shard, config.Nodes.Local = config.Nodes.Local, &shard })

	shard.loseNext.Store(true)
	admin.call("POST /links", aliased(""), idempotencyKey, "1").refused(http.StatusServiceUnavailable, "", "unavailable")
	key := admin.create(aliased(""), idempotencyKey, "1").Key
	sameList(t, "links", admin.keys(""), key)
	admin.visit(key).leadsTo(somewhere)

	shard.loseNext.Store(true)
	admin.call("DELETE /links/"+key, "").is(http.StatusServiceUnavailable)
	admin.delete(key)
	admin.visit(key).gone("deleted")

	// The retry finds nothing left to change, and must still make this router refuse the token.
	admin.newUser("ann", "author")
	for _, revoke := range []func(api.Token) string{
		func(token api.Token) string { return "DELETE /tokens/" + token.ID },
		func(token api.Token) string { return "DELETE /users/" + token.UserID },
	} {
		token := admin.newToken("ann")
		shard.loseNext.Store(true)
		admin.call(revoke(token), "").is(http.StatusServiceUnavailable)
		admin.call(revoke(token), "").is(http.StatusNotFound)
		admin.with(token.Secret).call("GET /me", "").is(http.StatusUnauthorized)
	}
}

func reusing(request api.NewLink) string {
	request.URL, request.Reuse = somewhere, true
	return toJSON(request)
}

func TestReuseFindsTheLinkThatHasWhatWasAsked(t *testing.T) {
	admin := start(t)
	admin.create(toJSON(api.NewLink{URL: somewhere, Alias: "older", Title: "Old", Tags: []string{"red", "big"}}))
	admin.create(toJSON(api.NewLink{URL: somewhere, Alias: "newer", Tags: []string{"blue"}}))
	admin.create(toJSON(api.NewLink{URL: somewhere, Alias: "ending", ExpiresAt: "2091-01-01"}))
	for body, key := range map[string]string{
		reusing(api.NewLink{}):                             "newer",
		reusing(api.NewLink{Tags: []string{"BIG", "red"}}): "older",
		reusing(api.NewLink{Title: "Old"}):                 "older",
		reusing(api.NewLink{Alias: "older"}):               "older",
		reusing(api.NewLink{ExpiresAt: "2091-01-01"}):      "ending",
	} {
		testkit.Equal(t, "key for "+body, admin.call("POST /links", body).link(http.StatusOK).Key, key)
	}
	testkit.Equal(t, "links", len(admin.keys("")), 3)

	for _, unmet := range []api.NewLink{{Tags: []string{"red"}}, {Title: "New"}, {Alias: "third"}, {ExpiresAt: "2092-01-01"}} {
		admin.create(reusing(unmet))
	}
	admin.call("POST /links", reusing(api.NewLink{Alias: "older", Title: "New"})).refused(http.StatusConflict, "alias", "taken")

	editor := admin.newUser("eve", "editor")
	testkit.Equal(t, "owner", editor.create(reusing(api.NewLink{})).Owner, editor.me().ID)
	editor.call("POST /links", reusing(api.NewLink{Alias: "older"})).refused(http.StatusConflict, "alias", "taken")
}

func TestReusePassesOverALinkThatNoLongerServes(t *testing.T) {
	admin := start(t)
	spoilers := map[string]func(key string){
		"delete":  func(key string) { admin.delete(key) },
		"erase":   func(key string) { admin.call("POST /links/"+key+"/erase", "").is(http.StatusNoContent) },
		"edit":    func(key string) { admin.edit(key, `{"url": "example.org"}`) },
		"disable": func(key string) { admin.edit(key, `{"disabled": true}`) },
		"expiry": func(key string) {
			admin.edit(key, `{"expires_at": "2091-01-01"}`)
			admin.node.SetClock(time.Date(2091, time.February, 1, 0, 0, 0, 0, time.UTC))
		},
	}
	for name, spoil := range spoilers {
		answers := together(12, func(int) answer { return admin.call("POST /links", reusing(api.NewLink{})) })
		testkit.Equal(t, "links made before the "+name, countStatus(answers, http.StatusCreated), 1)
		testkit.Equal(t, "links reused before the "+name, countStatus(answers, http.StatusOK), len(answers)-1)
		key := answers[0].link(answers[0].Status).Key
		for _, a := range answers {
			testkit.Equal(t, "key", a.link(a.Status).Key, key)
		}
		admin.visit(key).leadsTo(somewhere)
		spoil(key)
	}
	admin.visit(admin.create(reusing(api.NewLink{})).Key).leadsTo(somewhere)
}

// Reuse tries a fixed sequence of keys for a URL, and each deleted link occupies one of those keys for ever.
func TestReuseOutlastsManyDeletes(t *testing.T) {
	admin := start(t)
	for range 100 {
		admin.delete(admin.create(reusing(api.NewLink{})).Key)
	}
	key := admin.create(reusing(api.NewLink{})).Key
	testkit.Equal(t, "key", admin.call("POST /links", reusing(api.NewLink{})).link(http.StatusOK).Key, key)
}
