package rest_test

import (
	"net/http"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/testkit"
	"shortring/internal/wire"
	"shortring/router"
)

func TestRouterWithAWrongClockRemovesOnlyTheTokensThatHaveExpired(t *testing.T) {
	var config *router.Config
	admin := start(t, func(c *router.Config) { config = c })
	changed, err := wire.ChangeCatalog(t.Context(), config.Nodes.Local, func(catalog *cluster.Catalog) error {
		user, _ := catalog.FindUser("admin")
		catalog.AddExpiringToken(user, "expired", "first", time.Now(), time.Now().Add(-time.Hour))
		catalog.AddExpiringToken(user, "live", "second", time.Now(), time.Now().Add(time.Hour))
		return nil
	})
	testkit.Must(t, err)
	config.Catalog.Adopt(changed)

	admin.node.SetClock(time.Now().AddDate(1, 0, 0))
	admin.call("POST /users", `{"name": "ann"}`).is(http.StatusCreated)
	held := map[string]bool{}
	for _, token := range config.Catalog.Current().Tokens {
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
