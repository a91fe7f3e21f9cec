package links

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/internal/wire"
	"shortring/ring"
)

// hurried is a store whose lists run out of time after a few links, whoever's they are.
type hurried struct {
	wire.Records
	links int
}

func (h hurried) List(ctx context.Context, query wire.Query) (wire.Page, error) {
	everyones := wire.Query{Filter: link.Filter{State: query.Filter.State}, After: query.After, Limit: h.links, Prefixes: ring.Alphabet}
	page, err := h.Records.List(ctx, everyones)
	page.Records = slices.DeleteFunc(page.Records, func(listed wire.Listed) bool { return !query.Filter.Matches(listed.Record) })
	return page, err
}

func author(like Caller, id string) Caller {
	like.User = access.User{ID: id, Role: access.Author}
	return like
}

// importTied imports links that were all made at one moment, so that lists order them by key.
func importTied(t *testing.T, service *Service, caller Caller, keys ...string) {
	t.Helper()
	rows := make([]Row, len(keys))
	for i, key := range keys {
		rows[i].Link = api.LinkData{Key: key, LongURL: "https://example.com/", CreatedAt: time.Unix(1e9, 0)}
	}
	results, err := service.Import(t.Context(), caller, rows, api.ImportMode{})
	testkit.Must(t, err)
	for _, result := range results.Results {
		testkit.Equal(t, "the error of a row", result.Error, nil)
	}
}

// pagers return the keys of one page, and the cursor after it.
var pagers = map[string]func(t *testing.T, service *Service, caller Caller, cursor string) ([]string, *string){
	"list": func(t *testing.T, service *Service, caller Caller, cursor string) (keys []string, next *string) {
		t.Helper()
		page, err := service.List(t.Context(), caller, api.LinkQuery{Cursor: cursor})
		testkit.Must(t, err)
		for _, item := range page.Items {
			keys = append(keys, item.Key)
		}
		return keys, page.NextCursor
	},
	"stages": func(t *testing.T, service *Service, caller Caller, cursor string) (keys []string, next *string) {
		t.Helper()
		list := stages{kind: exporting, filter: link.Filter{Owner: caller.User.ID}, states: []link.State{""}, pageSize: MaxPageSize}
		records, next, err := service.walk(t.Context(), caller, list, cursor)
		testkit.Must(t, err)
		for _, record := range records {
			keys = append(keys, record.Key)
		}
		return keys, next
	},
}

func TestOwnLinksCannotProbeWhereACursorStopped(t *testing.T) {
	for name, page := range pagers {
		t.Run(name, func(t *testing.T) {
			shard := shardtest.Start(t)
			service, admin := serviceUnder(t, hurried{Records: shard, links: 1}, cluster.Open, cluster.Standby)
			ann := author(admin, "ann")
			importTied(t, service, admin, "msecret", "another")
			_, next := page(t, service, ann, "")

			// One probe sorts before the secret key and one after it. Another router takes the cursor.
			importTied(t, service, ann, "mt", "mr")
			otherRouter, _ := serviceUnder(t, hurried{Records: shard, links: 10}, cluster.Open, cluster.Standby)
			keys, _ := page(t, otherRouter, ann, *next)
			testkit.Equal(t, "probes after the cursor", fmt.Sprint(keys), "[mt mr]")
		})
	}
}

func TestHurriedListGivesEachOfAnAuthorsLinksOnce(t *testing.T) {
	shard := shardtest.Start(t)
	service, admin := serviceUnder(t, shard, cluster.Open, cluster.Standby)
	ann := author(admin, "ann")
	own := []string{"promo-é1", "promo-22", "promo-2", "promo-10", "p", "b"}
	importTied(t, service, ann, own...)
	importTied(t, service, admin, "z", "promo-é2", "promo-é", "promo-3", "promo-222", "promo-21", "promo-1", "promo", "pr", "c", "a")
	for name, page := range pagers {
		for links := 1; links <= 5; links++ {
			service, _ := serviceUnder(t, hurried{Records: shard, links: links}, cluster.Open, cluster.Standby)
			var all []string
			next := new("")
			for pages := 0; next != nil && pages < 200; pages++ {
				var keys []string
				keys, next = page(t, service, ann, *next)
				all = append(all, keys...)
			}
			testkit.Equal(t, "the list has ended", next == nil, true)
			testkit.Equal(t, fmt.Sprint(name, " with ", links, " links a page"), fmt.Sprint(all), fmt.Sprint(own))
		}
	}
}
