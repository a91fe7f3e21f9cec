package rest_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/testkit"
	"shortring/router"
)

const takesVisits = "a link that you may not edit"

// rowOf returns an import row for a key. If the key ends in "*", that is removed and the link forwards paths.
func rowOf(key, url string) api.LinkData {
	key, forwards := strings.CutSuffix(key, "*")
	return api.LinkData{Key: key, LongURL: url, ShownOptions: api.ShownOptions{ForwardPath: forwards}}
}

// newLinkOf returns the body of a create for the link that rowOf describes.
func newLinkOf(key, url string) string {
	row := rowOf(key, url)
	return toJSON(api.NewLink{URL: url, Alias: row.Key, LinkOptions: api.LinkOptions{ForwardPath: api.Some(row.ForwardPath)}})
}

// captures lists cases of an existing link, a new key, and a path that the new key would take from the link. Each # is
// replaced by text that is unique to the case.
var captures = []struct{ link, key, path string }{
	{"#sale", "#SALE", "#SALE"},
	{"#sale", "#sale.", "#sale."},
	{"#sale", "#Sale...", "#Sale..."},
	{"#sale", "#sale+", "#sale+"},
	{"#sale", "#SALE+.", "#SALE+."},
	{"#sale", "#sale/+", "#sale/+"},
	{"#sale", "#sale/...", "#sale/..."},
	{"#Sale", "#Sale+", "#Sale+"},
	{"#Sale", "#Sale.", "#Sale."},
	{"#inc.", "#Inc", "#Inc."},
	{"#wait...", "#Wait", "#Wait..."},
	{"#c+", "#c++", "#c++"},
	{"#c+.", "#C", "#C+."},
	{"#c++", "#C+", "#C++"},
	{"#été", "#ÉTÉ", "#ÉTÉ"},
	{"#docs*", "#docs/install", "#docs/install"},
	{"#docs*", "#DOCS/a/b/c", "#DOCS/a/b/c"},
	{"#Docs*", "#Docs/install", "#Docs/install"},
	{"#docs/a*", "#docs/A/b*", "#docs/A/b/c"},
	{"#docs*", "#Docs*", "#Docs/install"},
	{"#docs/install", "#Docs*", "#Docs/install"},
}

func TestNoWayOfMakingAKeyTakesAnothersVisits(t *testing.T) {
	admin := start(t)
	ann, bob := admin.newUser("ann", "author"), admin.newUser("bob", "author")
	for i, c := range captures {
		spell := strings.NewReplacer("#", fmt.Sprint("n", i)).Replace
		ann.create(newLinkOf(spell(c.link), somewhere))
		before := bob.visit(spell(c.path))
		testkit.Equal(t, c.path+" reaches "+c.link, strings.Contains(before.Header.Get("Location")+before.Body, somewhere), true)

		wanted := newLinkOf(spell(c.key), elsewhereURL)
		bob.call("POST /links", wanted).refused(http.StatusConflict, "alias", takesVisits)
		bob.bulk("bulk", bulkOf(wanted), []int{http.StatusConflict})
		for _, mode := range []api.ImportMode{plainly, updating, wholly} {
			bob.imports(mode, takesVisits, rowOf(spell(c.key), elsewhereURL))
		}
		after := bob.visit(spell(c.path))
		testkit.Equal(t, "visit to "+c.path, after.Header.Get("Location")+after.Body, before.Header.Get("Location")+before.Body)
	}
	sameList(t, "bob's links", bob.keys(""))
}

func TestWhoeverMayEditTheLinkGetsTheKey(t *testing.T) {
	admin := start(t)
	ann := admin.newUser("ann", "author")
	for n, maker := range []caller{ann, admin.newUser("ed", "editor"), admin} {
		for i, c := range captures {
			spell := strings.NewReplacer("#", fmt.Sprint("n", n, "-", i)).Replace
			ann.create(newLinkOf(spell(c.link), somewhere))
			maker.create(newLinkOf(spell(c.key), elsewhereURL))
			visit := maker.visit(spell(c.path))
			testkit.Equal(t, c.path+" reaches "+c.key, strings.Contains(visit.Header.Get("Location")+visit.Body, elsewhereURL), true)
		}
	}
}

func TestKeysThatTakeNoVisitsAreGiven(t *testing.T) {
	admin := start(t)
	ann, bob := admin.newUser("ann", "author"), admin.newUser("bob", "author")
	for i, c := range []struct{ link, key, path string }{
		{"#SALE", "#sale", "#SALE"},
		{"#c", "#c++", "#c+"},
		{"#c++", "#c+", "#C++"},
		{"#docs", "#docs/install", "#docs/"},
		{"#docs/install", "#docs*", "#Docs/Install"},
		{"#docs/Install", "#Docs*", "#docs/Install"},
		// Refusing these keys would reveal to bob that a key exists whose exact spelling he does not know.
		{"#aK3x9Qz", "#ak3x9qz", "#aK3x9Qz."},
		{"#aK3x9Qz", "#ak3x9qz.", "#aK3x9Qz."},
		{"#aK3x9Qz", "#ak3x9qz+", "#aK3x9Qz+"},
		{"#aK3x9Qz*", "#ak3x9qz/page", "#aK3x9Qz/page"},
		{"#aK3x9Qz*", "#ak3x9qz/page*", "#aK3x9Qz/page/2"},
	} {
		spell := strings.NewReplacer("#", fmt.Sprint("n", i)).Replace
		ann.create(newLinkOf(spell(c.link), somewhere))
		bob.create(newLinkOf(spell(c.key), elsewhereURL))
		visit := bob.visit(spell(c.path))
		testkit.Equal(t, c.path+" reaches "+c.link, strings.Contains(visit.Header.Get("Location")+visit.Body, somewhere), true)
	}
}

func TestLinksThatHaveEndedKeepTheirVisits(t *testing.T) {
	admin := start(t)
	ann, bob := admin.newUser("ann", "author"), admin.newUser("bob", "author")
	for key, end := range map[string]func(key string){
		"deleted":  ann.delete,
		"disabled": func(key string) { ann.edit(key, `{"disabled": true}`) },
		"erased": func(key string) {
			ann.call("POST /links/"+strings.ReplaceAll(key, "/", "!")+"/erase", "").is(http.StatusNoContent)
		},
		"expired": func(key string) {
			ann.edit(key, fmt.Sprintf(`{"expires_at": %q}`, admin.node.Now().Add(time.Minute).Format(time.RFC3339)))
			admin.node.SetClock(admin.node.Now().Add(time.Hour))
		},
	} {
		for _, made := range []string{key, "old" + key + "/page"} {
			end(ann.create(newLinkOf(made+"*", somewhere)).Key)
		}
		for _, wanted := range []string{strings.ToUpper(key), key + ".", key + "+", "Old" + key + "*"} {
			bob.call("POST /links", newLinkOf(wanted, elsewhereURL)).refused(http.StatusConflict, "alias", takesVisits)
		}
		bob.call("POST /links", aliased(key+"/page")).refused(http.StatusConflict, "alias", takesVisits)
		bob.visit(key + "/page").is(http.StatusGone)
	}
}

func TestOnlyAnAdminMayTakeTheVisitsOfALinkThatWasTakenDown(t *testing.T) {
	admin := start(t)
	ann, editor := admin.newUser("ann", "author"), admin.newUser("ed", "editor")
	ann.create(newLinkOf("prize*", somewhere))
	admin.edit("prize", `{"disabled": true}`)
	for _, key := range []string{"Prize", "prize/claim"} {
		ann.call("POST /links", aliased(key)).refused(http.StatusConflict, "alias", takesVisits)
		editor.call("POST /links", aliased(key)).refused(http.StatusConflict, "alias", takesVisits)
		admin.create(aliased(key))
	}
}

func TestOnlyAnAdminsImportMayTakeTheVisitsOfAnErasedLink(t *testing.T) {
	admin := start(t)
	admin.create(aliased("sale"))
	admin.call("POST /links/sale/erase", "").is(http.StatusNoContent)
	admin.call("POST /links", aliased("SALE")).refused(http.StatusConflict, "alias", takesVisits)
	admin.newUser("ed", "editor").imports(plainly, takesVisits, rowOf("SALE", somewhere))
	admin.imports(plainly, "created", rowOf("SALE", somewhere))
}

func TestThoseWithNoTokenCannotTakeEachOthersVisits(t *testing.T) {
	anyone := start(t, func(config *router.Config) { config.Public = true }).with("")
	anyone.create(aliased("sale"))
	anyone.call("POST /links", aliased("SALE")).refused(http.StatusConflict, "alias", takesVisits)
}

func TestTurningForwardPathOnCannotTakeAnothersVisits(t *testing.T) {
	admin := start(t)
	ann, bob := admin.newUser("ann", "author"), admin.newUser("bob", "author")
	for _, key := range []string{"docs/team", "Docs", "Help", "free"} {
		bob.create(newLinkOf(key, elsewhereURL))
	}
	for _, key := range []string{"docs*", "help/secret", "free/page"} {
		ann.create(newLinkOf(key, somewhere))
	}
	for _, key := range []string{"docs/team", "Docs", "Help"} {
		refusal := bob.call("PATCH /links/"+strings.ReplaceAll(key, "/", "!"), `{"forward_path": true}`)
		refusal.refused(http.StatusConflict, "forward_path", takesVisits)
		testkit.Equal(t, "the refusal names ann's key", strings.Contains(refusal.Body, "secret"), false)
		bob.imports(updating, takesVisits+", unchanged", rowOf(key+"*", elsewhereURL), rowOf("free", elsewhereURL))
		bob.edit(key, `{"title": "Other edits are allowed"}`)
	}
	bob.visit("docs/team/x").leadsTo(somewhere + "/team/x")
	bob.edit("free", `{"forward_path": true}`)
	bob.visit("free/page").leadsTo(somewhere)
}

func TestRetriesSucceedAfterTheLowerCaseKeyIsTaken(t *testing.T) {
	admin := start(t)
	ann, bob := admin.newUser("ann", "author"), admin.newUser("bob", "author")
	first := bob.create(aliased("SALE"), "Idempotency-Key", "once")
	rows := []api.LinkData{rowOf("Docs*", somewhere), rowOf("Docs/a", somewhere), rowOf("DOCS", somewhere)}
	bob.imports(plainly, "created, created, created", rows...)
	ann.create(aliased("sale"))
	ann.create(aliased("docs/b"))
	ann.create(newLinkOf("docs*", somewhere))

	testkit.Equal(t, "the retry's link", toJSON(bob.create(aliased("SALE"), "Idempotency-Key", "once")), toJSON(first))
	bob.imports(updating, "unchanged, unchanged, unchanged", rows...)
}

func TestOnlyLinksOfTheSameDomainStandInTheWay(t *testing.T) {
	admin := start(t)
	admin.addDomain(brand)
	ann, bob := admin.newUser("ann", "author"), admin.newUser("bob", "author")
	ann.createOn(brand, "sale")
	ann.createOn(brand, "docs/install")
	for _, key := range []string{"SALE", "Docs*"} {
		bob.call("POST /links?domain="+brand, newLinkOf(key, somewhere)).refused(http.StatusConflict, "alias", takesVisits)
		bob.create(newLinkOf(key, somewhere))
	}
}
