package rest_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"shortring/internal/api"
	"shortring/internal/table"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/router"
)

// unreadableShard can refuse to read rows.
type unreadableShard struct {
	wire.Shard
	refuses atomic.Bool
}

func (s *unreadableShard) ReadRows(ctx context.Context, query wire.RowQuery) ([]table.Row, error) {
	if s.refuses.Load() {
		return nil, wire.ErrUnreadable
	}
	return s.Shard.ReadRows(ctx, query)
}

// described returns the entries of the audit log as people read them, oldest first.
func (c caller) described(query string) (lines []string) {
	c.t.Helper()
	for _, e := range c.audit(query) {
		fields := strings.Join(e.Fields, ",")
		line := fmt.Sprintf("%s/%s %s %s %s %s", e.UserName, e.TokenName, e.Action, e.Kind, e.DescribeSubject(), fields)
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

func TestAuditKeepsNamesUntilTheirUserIsErased(t *testing.T) {
	t.Parallel()
	shard := &unreadableShard{}
	admin := start(t, func(config *router.Config) {
		shard.Shard = config.Nodes.Local
		config.Nodes.Local = shard
	})
	id := decode[api.User](admin.call("POST /users", `{"name": "maiden"}`), http.StatusCreated).ID
	laptop := decode[api.Token](admin.call("POST /tokens", `{"user": "maiden", "name": "laptop"}`), http.StatusCreated)
	phone := decode[api.Token](admin.call("POST /tokens", `{"user": "maiden", "name": "phone"}`), http.StatusCreated)
	admin.with(laptop.Secret).create(aliased("hers"))
	admin.with(phone.Secret).call("DELETE /tokens/"+laptop.ID, "").is(http.StatusNoContent)
	admin.call("PATCH /users/maiden", `{"name": "married"}`).is(http.StatusOK)
	admin.call("DELETE /users/married", "").is(http.StatusNoContent)

	withNames := []string{
		"admin/admin-token create user married",
		"admin/admin-token create token laptop of married",
		"admin/admin-token create token phone of married",
		"married/laptop create link hers",
		"married/phone delete token laptop of married",
		"admin/admin-token edit user married name",
		"admin/admin-token delete user married",
		"admin/admin-token delete token phone of married",
	}
	sameList(t, "the log", admin.described(""), withNames...)

	var withIDs []string
	for _, line := range withNames {
		withIDs = append(withIDs, strings.NewReplacer(
			"married/laptop", "/", "married/phone", "/", "laptop of married", laptop.ID, "phone of married", phone.ID, "married", id,
		).Replace(line))
	}
	shard.refuses.Store(true)
	sameList(t, "the log while the names cannot be read", admin.described(""), withIDs...)
	shard.refuses.Store(false)

	admin.inSteps("POST /users/"+id+"/erase", api.Takedown{})
	admin.inSteps("POST /users/"+id+"/erase", api.Takedown{})
	withIDs = append(withIDs, "admin/admin-token erase link hers", "admin/admin-token erase user "+id)
	sameList(t, "the log after the erasure", admin.described(""), withIDs...)
}

func TestErasingAUserWhoExistsLeavesNoName(t *testing.T) {
	t.Parallel()
	admin := start(t)
	leaver := admin.newUser("leaver", "author")
	leaver.call("POST /tokens", `{"name": "tablet"}`).is(http.StatusCreated)
	leaver.signIn()
	admin.call("PATCH /limits/theirs", `{"rate": "5/s", "user": "leaver"}`).is(http.StatusOK)
	admin.inSteps("POST /users/leaver/erase", api.Takedown{})
	for _, path := range []string{"/audit", "/users", "/tokens", "/sessions"} {
		admin.call("GET "+path, "").hides("leaver", "tablet").is(http.StatusOK)
	}
	admin.call("GET /limits", "").hides("theirs").is(http.StatusOK)
	admin.call("POST /users", `{"name": "leaver"}`).is(http.StatusCreated)
}

func TestAuditTellsAnAllowedHostFromABlockedOne(t *testing.T) {
	t.Parallel()
	admin := start(t)
	for _, step := range [][2]string{
		{"POST /blocks", `{"host": "a.example"}`},
		{"POST /blocks", `{"host": "a.example", "allow": true}`},
		{"DELETE /blocks/a.example"},
		{"POST /blocks", `{"host": "b.example", "allow": true}`},
		{"POST /blocks", `{"host": "b.example"}`},
		{"DELETE /blocks/b.example"},
	} {
		testkit.Equal(t, step[0]+" succeeded", admin.call(step[0], step[1]).Status < http.StatusBadRequest, true)
	}
	sameList(t, "the log", admin.described("kind=block"),
		"admin/admin-token create block a.example (blocked)",
		"admin/admin-token edit block a.example (allowed) allow,created",
		"admin/admin-token delete block a.example (allowed)",
		"admin/admin-token create block b.example (allowed)",
		"admin/admin-token edit block b.example (blocked) allow,created",
		"admin/admin-token delete block b.example (blocked)",
	)
}
