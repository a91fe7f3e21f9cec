package rest_test

import (
	"net/http"
	"testing"
	"time"

	"shortring/internal/accounts"
	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/testkit"
	"shortring/router"
)

func TestRouterWithAWrongClockRemovesOnlyTheTokensThatHaveExpired(t *testing.T) {
	var config *router.Config
	admin := start(t, func(c *router.Config) { config = c })
	var tokens []accounts.Token
	for name, lifetime := range map[string]time.Duration{"expired": -time.Hour, "live": time.Hour} {
		token := accounts.NewToken(admin.me().ID, name, cluster.NewSecret(), time.Now())
		token.Expires = time.Now().Add(lifetime)
		tokens = append(tokens, token)
	}
	admin.store(nil, tokens)

	admin.node.SetClock(time.Now().AddDate(1, 0, 0))
	admin.newToken("")
	held := map[string]bool{}
	for _, token := range accounts.In(config.Nodes.Mirror.Current()).TokensOf(admin.me().ID) {
		held[token.Name] = true
	}
	testkit.Equal(t, "the live token is kept", held["live"], true)
	testkit.Equal(t, "the expired token is kept", held["expired"], false)
}

func TestBackupDatedByAWrongClockGivesWayToTheNext(t *testing.T) {
	admin := start(t)
	for _, now := range []time.Time{time.Now().AddDate(1, 0, 0), time.Now()} {
		admin.node.SetClock(now)
		admin.call("POST /backups", toJSON(api.Backup{Began: now})).is(http.StatusNoContent)
		last := decode[api.Status](admin.call("GET /status", ""), http.StatusOK).LastBackup
		testkit.Equal(t, "the last backup is the one just taken", last.Sub(now).Abs() < time.Minute, true)
	}
}
