package rest_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// nextCursor gets the first page of a list, and returns the cursor of the next page.
func (c caller) nextCursor(path string) string {
	c.t.Helper()
	return c.call("GET "+path, "").cursor()
}

func (a answer) cursor() string {
	a.t.Helper()
	next := decode[api.Progress](a, http.StatusOK).NextCursor
	if next == nil {
		a.t.Errorf("%s: no cursor", a.asked)
		return ""
	}
	return *next
}

func TestCursorTellsNothingOfItsKey(t *testing.T) {
	admin := start(t)
	keys := []string{"oldest", strings.Repeat("k", 200), "short"}
	for _, key := range keys {
		admin.create(aliased(key))
	}
	afterShort, afterLong := admin.nextCursor("/links?limit=1"), admin.nextCursor("/links?limit=2")
	testkit.Equal(t, "length of a cursor", len(afterShort), len(afterLong))
	for skipped := range 4 {
		// The error is ignored, because the bytes that were decoded before it are enough.
		decoded, _ := base64.RawURLEncoding.DecodeString(afterShort[skipped:])
		testkit.Equal(t, "the cursor holds the key", strings.Contains(string(decoded), "short"), false)
	}
	testkit.Equal(t, "the link after the longest key", admin.page("cursor=" + afterLong).Items[0].Key, "oldest")
}

func TestCursorIsBoundToItsUserAndItsKind(t *testing.T) {
	admin := start(t)
	sameAdmin, otherAdmin := admin.with(admin.newToken("admin").Secret), admin.newUser("other", "admin")
	admin.newUser("ann", "author")
	admin.newUser("bob", "author")
	admin.create(aliased("one"))
	admin.create(aliased("two"))

	get := func(path string) func(caller, string) answer {
		return func(c caller, cursor string) answer {
			return c.call("GET "+path+strings.TrimSuffix("&cursor="+cursor, "&cursor="), "")
		}
	}
	takeDown := func(owner string, lift bool) func(caller, string) answer {
		return func(c caller, cursor string) answer {
			return c.call("POST /takedowns", toJSON(api.Takedown{Owner: owner, Lift: lift, Cursor: cursor}))
		}
	}
	erase := func(name string) func(caller, string) answer {
		id := admin.newUser(name, "author").me().ID
		return func(c caller, cursor string) answer {
			return c.call("POST /users/"+id+"/erase", toJSON(api.Step{Cursor: cursor}))
		}
	}
	calls := []func(caller, string) answer{
		get("/links?limit=1"), get("/links?limit=1&sort=clicks"), get("/export?tombstones=true"), get("/audit?limit=1"),
		takeDown("ann", false), takeDown("ann", true), takeDown("bob", false), erase("cy"), erase("di"),
	}
	unsealed := base64.RawURLEncoding.EncodeToString([]byte("1700000000000000 one"))
	for i, call := range calls {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			admin := admin.in(t)
			cursor := call(admin, "").cursor()
			call(otherAdmin.in(t), cursor).refused(http.StatusBadRequest, "cursor", "begin again")
			for j, otherCall := range calls {
				if j != i {
					otherCall(admin, cursor).refused(http.StatusBadRequest, "cursor", "begin again")
				}
			}
			for _, forged := range []string{unsealed, "." + unsealed, "deleted.", "1-0", cursor + "AAAA", cursor[:len(cursor)/2]} {
				call(admin, forged).refused(http.StatusBadRequest, "cursor", "begin again")
			}
			call(sameAdmin.in(t), cursor).is(http.StatusOK)
		})
	}
}
