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

// shortPages is a store whose lists act as if they ran out of time. A page ends after a fixed number of links, counting
// those that the filter leaves out.
type shortPages struct {
	wire.Records
	links int
}

func (h shortPages) List(ctx context.Context, query wire.Query) (wire.Page, error) {
	unfiltered := wire.Query{
		Filter: link.Filter{State: query.Filter.State}, After: query.After, Limit: h.links, Prefixes: ring.Alphabet,
	}
	page, err := h.Records.List(ctx, unfiltered)
	page.Records = slices.DeleteFunc(page.Records, func(listed wire.Listed) bool { return !query.Filter.Matches(listed.Record) })
	return page, err
}

func author(like Caller, id string) Caller {
	like.User = access.User{ID: id, Role: access.Author}
	return like
}

// importAtSameTime imports links that all have the same creation time, so that lists order them by key.
func importAtSameTime(t *testing.T, service *Service, caller Caller, keys ...string) {
	t.Helper()
	rows := make([]Row, len(keys))
	for i, key := range keys {
		rows[i].Link = api.LinkData{Key: key, LongURL: "https://example.com/", CreatedAt: time.Unix(1e9, 0)}
	}
	results, err := Importer{service}.Import(t.Context(), caller, rows, api.ImportMode{})
	testkit.Must(t, err)
	for _, result := range results.Results {
		testkit.Equal(t, "the error of a row", result.Error, nil)
	}
}

// pagers holds a function for each way of paging through links. Each returns the keys of one page, and the cursor for
// the next page.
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
		list := stagedList{kind: exporting, stages: []link.Filter{{Owner: caller.User.ID}}, pageSize: MaxPageSize}
		records, next, err := service.nextStagedPage(t.Context(), caller, list, cursor)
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
			service, admin := newTestService(t, shortPages{Records: shard, links: 1}, cluster.Open, cluster.Standby)
			ann := author(admin, "ann")
			importAtSameTime(t, service, admin, "msecret", "another")
			_, next := page(t, service, ann, "")

			// Ann imports one link that sorts before the secret key and one that sorts after it. She then uses the
			// cursor on another router.
			importAtSameTime(t, service, ann, "mt", "mr")
			otherRouter, _ := newTestService(t, shortPages{Records: shard, links: 10}, cluster.Open, cluster.Standby)
			keys, _ := page(t, otherRouter, ann, *next)
			testkit.Equal(t, "probes after the cursor", fmt.Sprint(keys), "[mt mr]")
		})
	}
}

func TestShortPagesListEachOfAnAuthorsLinksOnce(t *testing.T) {
	shard := shardtest.Start(t)
	service, admin := newTestService(t, shard, cluster.Open, cluster.Standby)
	ann := author(admin, "ann")
	own := []string{"promo-é1", "promo-22", "promo-2", "promo-10", "p", "b"}
	importAtSameTime(t, service, ann, own...)
	importAtSameTime(t, service, admin, "z", "promo-é2", "promo-é", "promo-3", "promo-222", "promo-21", "promo-1", "promo", "pr", "c", "a")
	for name, page := range pagers {
		for links := 1; links <= 5; links++ {
			service, _ := newTestService(t, shortPages{Records: shard, links: links}, cluster.Open, cluster.Standby)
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
