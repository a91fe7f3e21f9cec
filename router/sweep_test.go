package router_test

import (
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/internal/wire"
	"shortring/router/internal/routertest"
	"shortring/shard"
)

func TestSweepChangesNothingForVisitors(t *testing.T) {
	root := shardtest.Start(t, func(config *shard.Config) { config.KeepExpired = time.Hour })
	states := map[string]link.State{"expired": link.Active, "disabled": link.Disabled}
	fetchedSwept := map[string]*atomic.Bool{"expired": {}, "disabled": {}}
	isSwept := func(key string) bool {
		record, _ := wire.Get(t.Context(), root, key)
		return record.Swept
	}
	node := routertest.Start(t, tappedShard{Shard: root, beforeGet: func(keys []string) error {
		for key, fetched := range fetchedSwept {
			if slices.Contains(keys, key) && isSwept(key) {
				fetched.Store(true)
			}
		}
		return nil
	}})
	answers := func(key string) (all string) {
		for _, reply := range []routertest.Reply{
			node.Visit("/" + key), node.Do(http.MethodHead, "/"+key, ""), node.Do(http.MethodGet, "/"+key, "", "Accept", "text/html"),
			node.Visit("/" + key + "+"), node.Visit("/" + key + "/more"),
		} {
			reply.Header.Del("Date")
			all += fmt.Sprintln(reply)
		}
		return all
	}
	before, past := map[string]string{}, link.Stamp(time.Now().Add(-2*time.Hour))
	for key, state := range states {
		_, err := wire.Put(t.Context(), root, link.Record{
			Key: key, URL: "https://example.com/", Revision: 1, State: state, Created: past, Settings: link.Settings{Expires: past},
		})
		testkit.Must(t, err)
		testkit.Equal(t, "status", node.Visit("/"+key).Status, http.StatusGone)
		before[key] = answers(key)
	}
	root.BeginDuties()
	for key := range states {
		testkit.Eventually(t, "the router has read the swept record", func() bool {
			node.Visit("/" + key)
			return fetchedSwept[key].Load()
		})
		testkit.Equal(t, "the answers for "+key, answers(key), before[key])
	}
}
