package compat_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

type bitlyPage struct {
	Links      []struct{ ID string }
	Pagination struct {
		Total      *int
		Prev, Next string
	}
}

func TestBitlyLinks(t *testing.T) {
	c := start(t)
	c.seedFour()
	const list = "/v4/groups/shortring/bitlinks?"
	c.checkLists(list, map[string]string{
		"": "d c b a", "size=3&page=2": "a", "query=jerry": "a", "tags[0]=red&tags[1]=blue": "b", "tags=red": "b a", "archived=on": "", "archived=both": "d c b a",
		fmt.Sprintf("created_after=%d&created_before=%d", march(2).Unix(), march(4).Unix()): "c b",
	})
	first := decode[bitlyPage](c, "GET "+list+"size=1&tags=red")
	second := decode[bitlyPage](c, "GET "+strings.TrimPrefix(first.Pagination.Next, "https://s.example.com"))
	testkit.Equal(t, "two pages", fmt.Sprint(*first.Pagination.Total, first.Links, second.Links), "2 [{s.example.com/b}] [{s.example.com/a}]")
	testkit.Equal(t, "the page after the last", second.Pagination.Next, "")
	testkit.Equal(t, "the page before it", second.Pagination.Prev, "https://s.example.com"+list+"page=1&size=1&tags=red")

	const create = `POST /v4/bitlinks {"long_url":"https://example.org/b",`
	c.run([]step{
		{create + `"domain":"bit.ly","group_guid":"Ba1bc23dE4F","deeplinks":[]}`, 200, `"id":"s.example.com/b"`},
		{create + `"force_new_link":true}`, 201, `"id":"s.example.com/a`},
		{create + `"domain":"go.example.org","keyword":"b","expiration_at":"2999-01-01T00:00:00-0130"}`, 201, `"id":"go.example.org/b"…"expiration_at":"2999-01-01T01:30:00+0000"`},
		{create + `"keyword":"a"}`, 409, `"errors":[{"field":"keyword","error_code":"already_exists"}]`},
		{create + `"domain":"unknown.example.net"}`, 400, "INVALID_ARG_DOMAIN"},
		{create + `"deeplinks":[{"app_id":"x"}]}`, 400, "INVALID_ARG_DEEPLINKS"},
		{`POST /v4/shorten {"long_url":"https://s.example.com/a"}`, 400, "ALREADY_A_BITLY_LINK"},
		{create + `"keyword":"qr"}`, 201, `"tags":[]`},
		{"GET /v4/bitlinks/bit.ly/qr", 200, `"id":"s.example.com/qr"`},
		{"GET /v4/bitlinks/bit.ly/qr/qr", 501, "NOT_IMPLEMENTED"},
		{create + `"keyword":"a/clicks"}`, 201, ""},
		{"GET /v4/bitlinks/bit.ly%2fa%2fclicks", 200, `"id":"s.example.com/a/clicks"`},
		{"GET /v4/bitlinks/bit.ly%2fa/clicks", 200, `"link_clicks"`},
		{create, 422, "UNPROCESSABLE_ENTITY"},
		{`POST /v4/shorten {}`, 400, `"INVALID_ARG_LONG_URL"…"errors":[{"field":"long_url","error_code":"invalid"}]`},
		{`POST /v4/expand {}`, 400, "INVALID_ARG_BITLINK_ID"},
		{`POST /v4/expand {"bitlink_id":"bit.ly/a"}`, 200, `{"id":"s.example.com/a","link":"https://s.example.com/a","long_url":"https://example.org/a","created_at":"2025-03-01T09:26:53+0000"}`},
		{`PATCH /v4/bitlinks/bit.ly/a {"archived":true}`, 400, "INVALID_ARG_ARCHIVED"},
		{`PATCH /v4/bitlinks/go.example.org%2Fd {"domain":"bit.ly","tags":["x"],"expiration_at":"2025-03-05T09:26:53+0000"}`, 200, `"id":"go.example.org/d"…"tags":["x"]`},
		{"GET /v4/bitlinks/bit.ly/d", 404, "NOT_FOUND"},
		{"GET /v4/bitlinks/unknown.example.net/a", 404, "NOT_FOUND"},
		{"DELETE /v4/bitlinks/bit.ly/gone", 404, "NOT_FOUND"},
		{"DELETE /v4/bitlinks/bit.ly/a/clicks", 405, "METHOD_NOT_ALLOWED"},
		{"GET /v4/groups/shortring", 200, `"bsds":["go.example.org"]`},
		{"GET /v4/groups?organization_guid=other", 200, `{"groups":[]}`},
		{"GET /v4/groups/Ba1bc23dE4F/bitlinks", 404, "only one group"},
		{"GET " + list + "campaign_guid=x", 400, "INVALID_ARG_CAMPAIGN_GUID"},
		{"GET " + list + "search_after=x", 400, "INVALID_ARG_SEARCH_AFTER"},
		{"GET /v4/campaigns", 404, "NOT_FOUND"},
	}...)
}

func TestBitlyClicks(t *testing.T) {
	c := start(t)
	// These two consecutive days are in different weeks and in different months.
	sunday := time.Date(2099, time.May, 31, 22, 10, 0, 0, time.UTC)
	monday := time.Date(2099, time.June, 1, 10, 10, 0, 0, time.UTC)
	c.node.SetClock(sunday)
	c.seed(api.LinkData{Key: "k", Clicks: 40, CreatedAt: sunday.AddDate(0, 0, -1)})
	c.visit("k", 2, 1)
	c.node.SetClock(monday)
	c.visit("k", 3, 0)

	type reply struct {
		Buckets []struct {
			Date   string
			Clicks int
		} `json:"link_clicks"`
		Total int `json:"total_clicks"`
	}
	for _, row := range []struct {
		query, buckets string
		total          int
	}{
		{"", "[{2099-06-01T00:00:00+0000 3} {2099-05-31T00:00:00+0000 2} {2099-05-30T00:00:00+0000 0}]", 45},
		{"size=1", "[{2099-06-01T00:00:00+0000 3}]", 45},
		{"unit=hour&units=2", "[{2099-06-01T10:00:00+0000 3} {2099-06-01T09:00:00+0000 0}]", 3},
		{"unit=week", "[{2099-06-01T00:00:00+0000 3} {2099-05-25T00:00:00+0000 2}]", 45},
		{"unit=month&units=2", "[{2099-06-01T00:00:00+0000 3} {2099-05-01T00:00:00+0000 2}]", 5},
		{"units=1&unit_reference=2099-05-31T23:00:00%2B0000", "[{2099-05-31T00:00:00+0000 2}]", 2},
		{"units=1&unit_reference=2099-06-01T20:00:00+0200", "[{2099-06-01T00:00:00+0200 5}]", 5},
		{"units=1&unit_reference=2099-05-31T23:00:00-1100", "[{2099-05-31T00:00:00-1100 5}]", 5},
	} {
		testkit.Equal(t, "clicks of "+row.query, fmt.Sprint(decode[reply](c, "GET /v4/bitlinks/bit.ly/k/clicks?"+row.query).Buckets), row.buckets)
		testkit.Equal(t, "summary of "+row.query, decode[reply](c, "GET /v4/bitlinks/bit.ly%2Fk/clicks/summary?"+row.query).Total, row.total)
	}
	c.run([]step{
		{"GET /v4/bitlinks/bit.ly/k/clicks?unit=hour&units=1000", 400, "INVALID_ARG_UNIT…kept by the day"},
		{"GET /v4/bitlinks/bit.ly/k/clicks?units=0", 400, "INVALID_ARG_UNITS"},
		{"GET /v4/bitlinks/bit.ly/k/clicks?unit_reference=today", 400, "INVALID_ARG_UNIT_REFERENCE"},
		{"GET /v4/bitlinks/bit.ly/k/clicks/summary?unit_reference=2001-01-01T00:00:00Z", 200, `"total_clicks":0`},
		{"GET /v4/bitlinks/bit.ly/none/clicks", 404, "NOT_FOUND"},
	}...)
}
