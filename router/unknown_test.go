package router_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/internal/wire"
	"shortring/router/internal/routertest"
)

// newerMembers are JSON members that a newer release may have added to a record: at its top level, among its options
// and in a rule.
var newerMembers = []string{`"team":"t1"`, `"newer_option":[1]`, `"hours":"9-17"`}

// putNewer stores the link "k" as a newer release would have written it, with more members at its top.
func putNewer(t *testing.T, root wire.Records, owner, more string) {
	t.Helper()
	rules := `"rules":[{"device":"tv","url":"https://example.com/tv",` + newerMembers[2] + `}]`
	options := `"options":{"max_clicks":5,` + rules + `,` + newerMembers[1] + `}`
	fields := `{"rev":1,"state":"active","owner":"` + owner + `",` + more + options + `,` + newerMembers[0] + `}`
	record, err := link.Decode("k", []byte("https://example.com/\n"+fields))
	testkit.Must(t, err)
	_, err = wire.Put(t.Context(), root, record)
	testkit.Must(t, err)
}

// wantNewerMembers checks that the stored link "k" is at a revision, and has all of the newer members or none.
func wantNewerMembers(t *testing.T, root wire.Records, after string, revision uint64, kept bool) {
	t.Helper()
	results, err := root.Get(t.Context(), []string{"k"})
	testkit.Must(t, err)
	record, err := link.Decode("k", results[0].Data)
	testkit.Must(t, err)
	testkit.Equal(t, "the revision after "+after, record.Revision, revision)
	for _, member := range newerMembers {
		testkit.Equal(t, member+" is stored after "+after, strings.Contains(string(results[0].Data), member), kept)
	}
}

func TestUnknownMembersLastUntilAnErasure(t *testing.T) {
	root := shardtest.Start(t)
	node := routertest.Start(t, root)
	putNewer(t, root, "u1", "")

	_, err := node.Client.EditLink(t.Context(), "k", api.LinkEdit{Title: api.Some("Edited")}, 0)
	testkit.Must(t, err)
	wantNewerMembers(t, root, "an edit", 2, true)

	const firefox = "Mozilla/5.0 (Windows NT 10.0; Win64; x64; rv:140.0) Gecko/20100101 Firefox/140.0"
	visit := node.Do(http.MethodGet, "/k", "", "User-Agent", firefox, "Accept-Language", "en")
	testkit.Equal(t, "the status of a visit", visit.Status, http.StatusFound)
	wantNewerMembers(t, root, "a consumed click", 3, true)

	row := api.LinkData{Key: "k", LongURL: "https://example.com/imported"}
	_, err = node.Client.Import(t.Context(), []api.LinkData{row}, api.ImportMode{Update: true})
	testkit.Must(t, err)
	wantNewerMembers(t, root, "an import", 4, true)

	testkit.Must(t, node.Client.DeleteLink(t.Context(), "k"))
	wantNewerMembers(t, root, "a delete", 5, true)

	_, err = node.Client.RestoreLink(t.Context(), "k")
	testkit.Must(t, err)
	wantNewerMembers(t, root, "a restore", 6, true)

	testkit.Must(t, node.Client.EraseLink(t.Context(), "k"))
	wantNewerMembers(t, root, "an erasure", 7, false)
}

func TestASweepKeepsUnknownMembers(t *testing.T) {
	root, _ := startSwept(t, "k", func(root wire.Records) {
		putNewer(t, root, "u1", `"expires":"`+time.Now().AddDate(-1, 0, 0).Format(time.RFC3339)+`",`)
	})
	wantNewerMembers(t, root, "a sweep", 2, true)
}

func TestALinkWithUnknownMembersIsNotReused(t *testing.T) {
	root := shardtest.Start(t)
	node := routertest.Start(t, root)
	admin, err := node.Client.CreateLink(t.Context(), api.NewLink{URL: "https://example.com/other"}, "")
	testkit.Must(t, err)
	putNewer(t, root, admin.Owner, "")
	made, err := node.Client.CreateLink(t.Context(), api.NewLink{URL: "https://example.com/", Reuse: true, LinkOptions: api.LinkOptions{
		MaxClicks: api.Some[int64](5), Rules: api.Some([]api.Rule{{Device: "tv", URL: "https://example.com/tv"}}),
	}}, "")
	testkit.Must(t, err)
	testkit.Equal(t, "it is reused", made.Key == "k", false)
}
