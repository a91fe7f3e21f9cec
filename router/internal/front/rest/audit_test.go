package rest_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// audit reads every page of the audit log, and returns the entries oldest first.
func (c caller) audit(query string) (entries []api.AuditEntry) {
	c.t.Helper()
	for cursor := new(""); cursor != nil; {
		page := decode[api.AuditPage](c.call("GET /audit?"+query+strings.TrimSuffix("&cursor="+*cursor, "&cursor="), ""), http.StatusOK)
		entries, cursor = append(entries, page.Items...), page.NextCursor
	}
	slices.Reverse(entries)
	return entries
}

func (c caller) events(query string) (lines []string) {
	c.t.Helper()
	for _, e := range c.audit(query) {
		lines = append(lines, strings.TrimSpace(fmt.Sprintln(e.UserName, e.Action, e.Kind, e.Subject, strings.Join(e.Fields, ","))))
	}
	return lines
}

func TestAuditNamesWhoDidWhatAndNoContent(t *testing.T) {
	admin := start(t, public)
	began := "from=" + time.Now().UTC().Format(time.RFC3339Nano)
	id := decode[api.User](admin.call("POST /users", `{"name": "ann"}`), http.StatusCreated).ID
	token := admin.newToken("ann")
	ann := admin.with(token.Secret)
	ann.create(`{"url": "https://example.com/secret", "alias": "é", "title": "secret", "tags": ["secret"]}`)
	ann.edit("é", `{"url": "https://example.com/secret2", "expires_at": "2999-01-01", "password": "secret"}`)
	ann.edit("é", `{"title": "secret"}`) // This edit changes nothing.
	ann.call("POST /links", aliased("é")).is(http.StatusConflict)
	ann.edit("é", `{"disabled": true}`)
	admin.inSteps("POST /takedowns", api.Takedown{Owner: "ann"})
	admin.edit("é", `{"disabled": false}`)
	ann.call("POST /links/bulk-edit", `{"keys": ["é"], "add_tags": ["secret2"]}`).is(http.StatusOK)
	ann.delete("é")
	for _, request := range []string{"POST /links/%C3%A9/restore", "POST /links/%C3%A9/erase", "DELETE /tokens/" + token.ID} {
		testkit.Equal(t, request+" succeeded", ann.call(request, "").Status < http.StatusBadRequest, true)
	}
	admin.with("").create(aliased("open"))
	for _, step := range [][2]string{
		{"POST /blocks", `{"host": "bad.example", "allow": true, "reason": "secret"}`}, {"PATCH /blocks", `{"mode": "allowlist"}`}, {"DELETE /blocks/bad.example"},
		{"PATCH /limits/rule", `{"route": "stats", "by": "address", "rate": "5/s"}`}, {"PATCH /limits/rule", `{"off": true}`}, {"DELETE /limits/rule"},
		{"PATCH /users/ann", `{"role": "viewer"}`},
	} {
		testkit.Equal(t, step[0]+" succeeded", admin.call(step[0], step[1]).Status < http.StatusBadRequest, true)
	}
	all := []string{
		"admin create user " + id, "admin create token " + token.ID,
		"ann create link é", "ann edit link é long_url,expires_at,password", "ann disable link é", "admin disable link é taken_down", "admin enable link é taken_down",
		"ann edit link é tags", "ann delete link é", "ann restore link é", "ann erase link é", "ann delete token " + token.ID, "public create link open",
		"admin create block bad.example", "admin edit block mode", "admin delete block bad.example",
		"admin create limit rule", "admin edit limit rule off", "admin delete limit rule", "admin edit user " + id + " role",
	}
	for query, part := range map[string]string{
		"limit=3": "", "to=9999-12-31": "", "user=ANN": "ann ", "user=public": "public ", "kind=limit": " limit ", "action=delete": " delete ",
		"subject=e%CC%81": " é", "kind=user&subject=ann": id, "kind=block&subject=Bad.Example.": "bad.example", "user=admin&action=disable": "admin disable", "subject=none": "none",
	} {
		sameList(t, query, admin.events(began+"&"+query), slices.DeleteFunc(slices.Clone(all), func(line string) bool { return !strings.Contains(line, part) })...)
	}
	entries := admin.audit(began)
	testkit.Equal(t, "token", entries[2].TokenID, token.ID)
	sameList(t, "between two times", admin.events("from="+entries[2].Time.Format(time.RFC3339Nano)+"&to="+entries[4].Time.Format(time.RFC3339Nano)), all[2:5]...)
	admin.call("GET /audit", "").hides("secret", token.Secret, admin.token, "127.0.0.1").is(http.StatusOK)

	admin.call("DELETE /users/ann", "").is(http.StatusNoContent)
	sameList(t, "a removed user's", admin.events("action=erase&user="+id), "ann erase link é")
	admin.call("GET /audit?user=ann", "").refused(http.StatusNotFound, "user", "by their id")
	for _, query := range []string{"kind=links", "action=drop", "from=yesterday", "to=2030", "to=2020-01-01&from=2021-01-01", "cursor=1-2x", "limit=1001"} {
		field, _, _ := strings.Cut(query, "=")
		admin.call("GET /audit?"+query, "").refused(http.StatusBadRequest, field, "")
	}
}

func TestAuditPagesThroughABulkCreate(t *testing.T) {
	admin := start(t)
	items := numbered(40)
	// These aliases have other prefixes than the generated keys, so they go into other audit events.
	for _, alias := range []string{"b1", "яблоко", "b2"} {
		items = append(items, aliased(alias))
	}
	keys := keysOf(decode[api.BulkResults](admin.call("POST /links/bulk", bulkOf(items...)), http.StatusOK).Results)
	for _, limit := range []int{1, 7, len(keys), 1000} {
		var subjects []string
		for _, entry := range admin.audit(fmt.Sprint("kind=link&limit=", limit)) {
			subjects = append(subjects, entry.Subject)
		}
		sameSet(t, fmt.Sprint("subjects by ", limit), subjects, keys)
	}
}
