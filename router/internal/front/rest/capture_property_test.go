package rest_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// ownedURL finds the destination in a redirect or a preview. Its host names the owner and the link.
var ownedURL = regexp.MustCompile(`https://[a-z]+-\d+\.example`)

// crossed returns every combination of a start and an ending.
func crossed(starts, endings []string) (all []string) {
	for _, start := range starts {
		for _, ending := range endings {
			all = append(all, start+ending)
		}
	}
	return all
}

// casesOf spells a key with its letters k and b in either case.
func casesOf(key string) []string {
	capitalB := strings.Replace(key, "b", "B", 1)
	return []string{key, capitalB, "K" + key[1:], "K" + capitalB[1:]}
}

// reached visits each path, and returns the destination of the link that answers it, or "".
func (c caller) reached(paths []string) map[string]string {
	c.t.Helper()
	destinations := map[string]string{}
	for _, path := range paths {
		reply := c.node.Visit("/" + path)
		destinations[path] = ownedURL.FindString(reply.Header.Get("Location") + reply.Body)
		if destinations[path] == "" && reply.Status != http.StatusNotFound {
			c.t.Errorf("/%s: status %d", path, reply.Status)
		}
	}
	return destinations
}

// takenFromOthers returns the paths that reached another user's link before a write, and do not reach it afterwards.
func takenFromOthers(user string, before, after map[string]string) (paths []string) {
	for path, destination := range before {
		if destination != "" && destination != after[path] && !strings.HasPrefix(destination, "https://"+user+"-") {
			paths = append(paths, path)
		}
	}
	return paths
}

// Two authors make keys that are much alike, and real visits show what each write has changed. A write that is accepted
// must take no path from the other author's links. A write that is refused must take such a path when an admin makes it
// instead.
func TestWritesAreRefusedExactlyWhenTheyWouldTakeAnothersVisits(t *testing.T) {
	const families, keysPerFamily, writesPerFamily = 100, 4, 5
	admin := start(t)
	admin.call("PATCH /limits/guessing", `{"off": true}`).is(http.StatusOK)
	names := []string{"ann", "bob"}
	authors := map[string]caller{"ann": admin.newUser("ann", "author"), "bob": admin.newUser("bob", "author")}
	refusals := 0
	for family := range families {
		random := rand.New(rand.NewPCG(1, uint64(family)))
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		var keys, spellings []string
		for range keysPerFamily {
			key := fmt.Sprint("k", family, pick("", "", "/b", "/b", "/b/c"), pick("", "", "", "", ".", "+", "+", "++"))
			spellings = append(spellings, casesOf(key)...)
			keys = append(keys, pick(key, pick(casesOf(key)...)))
		}
		slices.Sort(spellings)
		paths := crossed(slices.Compact(spellings), []string{"", ".", "+", "/z", pick("/", ").", "+!", "%2B", "/+")})
		owners := map[string]string{}
		before := map[string]string{}
		var history []string
		for write := range writesPerFamily {
			key, user := keys[write%keysPerFamily], pick(names...)
			row := rowOf(key+pick("", "*"), fmt.Sprintf("https://%s-%d.example", user, write))
			if owner, taken := owners[key]; taken {
				user = owner
				row = rowOf(key+"*", admin.get(key).LongURL)
			}
			owners[key] = user
			row.Owner = user
			history = append(history, fmt.Sprint(user, " ", key, " forwarding ", row.ForwardPath))

			refusal := authors[user].sendRows(updating, row)[0].Error
			if refusal != nil {
				refusals++
				testkit.Equal(t, "status of "+refusal.Detail, refusal.Status, http.StatusConflict)
				testkit.Equal(t, "the admin's error", admin.sendRows(updating, row)[0].Error, (*api.Problem)(nil))
			}
			after := admin.reached(paths)
			if taken := takenFromOthers(user, before, after); (refusal != nil) != (len(taken) > 0) {
				t.Fatalf("family %d: the last of %q takes %q, and its error is %v", family, history, taken, refusal)
			}
			before = after
		}
	}
	testkit.Equal(t, fmt.Sprint("enough of each verdict, with ", refusals, " refusals"), refusals > families/4 && refusals < families*writesPerFamily/2, true)
}
