package format1

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"shortring/internal/access"
	"shortring/internal/accounts"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/mirror"
	"shortring/internal/table"
	"shortring/internal/testkit"
)

// oldAccounts is part of a catalog as a release of format 1 writes it. Its last two users have names that differ only
// in letter case, which that release allowed if one of the names was its user's own id.
var oldAccounts = `"users":{` +
	`"aaaaaaaaaa":{"id":"aaaaaaaaaa","name":"admin","role":"admin","created":"2030-01-01T00:00:00Z"},` +
	`"bbbbbbbbbb":{"id":"bbbbbbbbbb","name":"Zoë \u003cQA\u003e","role":"editor","created":"2030-01-02T00:00:00Z","domains":[""],` +
	`"login":{"issuer":"https://id.example.com","subject":"7"},"signed_in":"2030-02-01T00:00:00Z"},` +
	`"cccccccccc":{"id":"cccccccccc","name":"cccccccccc","role":"viewer","created":"2030-01-04T00:00:00Z"},` +
	`"dddddddddd":{"id":"dddddddddd","name":"CCCCCCCCCC","role":"viewer","created":"2030-01-03T00:00:00Z"}},` +
	`"tokens":{` +
	oldToken("lasting", `"id":"tttttttttt","user":"aaaaaaaaaa","name":"admin-token"`) + "," +
	oldToken("program", `"id":"uuuuuuuuuu","user":"bbbbbbbbbb"`) + "," +
	oldToken("sign-in", `"id":"vvvvvvvvvv","user":"bbbbbbbbbb","name":"sign-in","expires":"2030-02-01T12:00:00Z"`) + "}"

func oldToken(secret, members string) string {
	return fmt.Sprintf(`%q:{%s,"created":"2030-02-01T00:00:00Z"}`, accounts.Hash(secret), members)
}

func oldCatalog(t *testing.T) *cluster.Catalog {
	t.Helper()
	content := `{"epoch":0,"revision":9,"hash_key":"a2V5","prefixes":{},` + oldAccounts + "}"
	catalog, err := cluster.CatalogIn(link.Record{Key: cluster.CatalogKey, Content: []byte(content)})
	testkit.Must(t, err)
	return catalog
}

func TestRowsHoldEveryAccountOfAnOldCatalog(t *testing.T) {
	rows, err := Rows(oldCatalog(t))
	testkit.Must(t, err)
	keys := map[string]bool{}
	for _, row := range rows {
		testkit.Must(t, table.Validate(row))
		testkit.Equal(t, "a key comes twice", keys[row.Key], false)
		keys[row.Key] = true
	}
	for range 10 {
		again, _ := Rows(oldCatalog(t))
		testkit.Equal(t, "the rows are the same each time", reflect.DeepEqual(again, rows), true)
	}
	var held mirror.Copy
	held.Apply(mirror.Update{Full: true, To: mirror.Version{Revision: 1}, Rows: rows})
	view := accounts.In(held.Current())

	testkit.Equal(t, "users", view.Count(table.Users), 4)
	byName, _ := view.FindUser("ZOË <qa>")
	byLogin, _ := view.UserOf(access.Login{Issuer: "https://id.example.com", Subject: "7"})
	testkit.Equal(t, "a user by name and by login", byName.ID+" "+byLogin.ID, "bbbbbbbbbb bbbbbbbbbb")
	testkit.Equal(t, "her role and domains", fmt.Sprintf("%s %q", byName.Role, byName.Domains), `editor [""]`)
	older, _ := view.FindUser("CCCCCCCCCC")
	testkit.Equal(t, "the user who has a shared name", older.ID, "dddddddddd")
	for secret, want := range map[string]string{
		"lasting": "aaaaaaaaaa tttttttttt 0001-01-01 00:00:00",
		"program": "bbbbbbbbbb uuuuuuuuuu 2030-03-03 00:00:00",
		"sign-in": "bbbbbbbbbb vvvvvvvvvv 2030-02-01 12:00:00",
	} {
		caller, expiry, _ := view.Bearer(accounts.Hash(secret))
		testkit.Equal(t, "the token "+secret, caller.ID+" "+caller.Via+" "+expiry.Format(time.DateTime), want)
		testkit.Equal(t, "its name is kept", keys[accounts.NameKey(accounts.TokenKind, caller.Via)], true)
	}
}

func TestAccountsPassThroughAChangeUntouchedUntilTheCatalogIsRaised(t *testing.T) {
	catalog, err := oldCatalog(t).Clone()
	testkit.Must(t, err)
	catalog.Allowlist = true
	encodings := func() []string {
		record, err := catalog.Record()
		testkit.Must(t, err)
		savedAndGossiped, err := json.Marshal(catalog)
		testkit.Must(t, err)
		return []string{string(record.Content), string(savedAndGossiped)}
	}
	for _, encoded := range encodings() {
		testkit.Equal(t, "the accounts are in "+encoded, strings.Contains(encoded, oldAccounts), true)
	}
	Raise(catalog)
	for _, encoded := range encodings() {
		testkit.Equal(t, "accounts are in "+encoded, strings.Contains(encoded, "users") || strings.Contains(encoded, "tokens"), false)
	}
}
