package console_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

func TestTheTagsPageCountsAndLeadsOn(t *testing.T) {
	t.Parallel()
	s := startCampaigns(t)
	b := s.signedIn(s.Token)
	page := b.get("/admin/tags").is(http.StatusOK)
	testkit.Equal(t, "all tags", page.rows("all-tags"), "all 2 6; Paris, Texas 1 5")
	page = b.search(page.formWith("prefix").with("prefix", "pa"))
	testkit.Equal(t, "tags with a prefix", page.rows("all-tags"), "Paris, Texas 1 5")
	testkit.Equal(t, "the tag's links", b.get(page.href("1")).listed(), "tea")
	testkit.Equal(t, "the tag's clicks", textOf(b.get(page.href("5")).byID("clicks")), "5")
	testkit.Equal(t, "CSV", b.follow(page, "csv").Body, "name,links,clicks\n\"Paris, Texas\",1,5\n")
	b.get("/admin/tags?prefix=x").says("No tag matches")

	testkit.Equal(t, "an author's tags", s.signedIn(s.tokenFor("ann").Secret).get("/admin/tags").rows("all-tags"), "all 1 5; Paris, Texas 1 5")
	viewer := s.signedIn(s.member("vic", "viewer").Secret)
	testkit.Equal(t, "a viewer's fields for a rename", len(viewer.get("/admin/tags").values("to")), 0)
	viewer.post("/admin/tags/rename", "tags=all&to=none").is(http.StatusForbidden)
}

func numberedTags(count int) (tags []string) {
	for i := range count {
		tags = append(tags, fmt.Sprintf("t%02d", i))
	}
	return tags
}

func TestTheTagsPageHasPages(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.create(s.Token, api.NewLink{LongURL: original, Tags: append(numberedTags(52), "unwanted")})
	b := s.signedIn(s.Token)
	first := b.get("/admin/tags?prefix=t")
	second := b.get(first.href("Next page"))
	testkit.Equal(t, "the second page", second.rows("all-tags"), "t50 1 0; t51 1 0")
	testkit.Equal(t, "the first page", b.get(second.href("First page")).rows("all-tags"), first.rows("all-tags"))
}

func TestTagsAreCompleted(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	s.create(s.Token, api.NewLink{LongURL: original, Tags: []string{"print", "Paris, Texas", `5" disks`}})
	b := s.signedIn(s.Token)
	for _, row := range []struct{ parameter, typed, want string }{
		{"tag", "p", "Paris, Texas|print"},
		{"tag", "paris, t", "Paris, Texas"},
		{"tag", "x", ""},
		{"tags", "p", `"Paris, Texas"|print`},
		{"tags", "a,pr", "a,print"},
		{"tags", `"a, b",  PR`, `"a, b",  print`},
		{"tags", `a, "Paris, T`, `a, "Paris, Texas"`},
		{"tags", `5" disks, pr`, `5" disks, print`},
		{"tags", `5"`, `"5"" disks"`},
		{"tags", "a, ", `a, "5"" disks"|a, "Paris, Texas"|a, print`},
	} {
		var texts []string
		reply := b.get("/admin/tags/complete?" + row.parameter + "=" + url.QueryEscape(row.typed)).is(http.StatusOK)
		testkit.Must(t, json.Unmarshal([]byte(reply.Body), &texts))
		testkit.Equal(t, row.parameter+" "+row.typed, strings.Join(texts, "|"), row.want)
	}
}

func TestSuggestionsDoNotCountAsReports(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	b := s.signedIn(s.Token)
	_, err := s.Client.SetLimit(t.Context(), "reports", api.LimitFields{Route: "stats", By: "token", Rate: "1/h", Burst: 1})
	testkit.Must(t, err)
	testkit.Eventually(t, "the limit on reports is used up", func() bool {
		return b.get("/admin/tags").Status == http.StatusTooManyRequests
	})
	b.get("/admin/tags/complete?tag=t").is(http.StatusOK)
}

// finishRename presses “Go on” until a rename has ended, and returns the page that says so.
func (b *browser) finishRename(page screen) screen {
	b.t.Helper()
	for page.Status == http.StatusOK {
		page = b.submit(page.formWith("changed"))
	}
	return b.get(page.is(http.StatusSeeOther).Header.Get("Location"))
}

func TestARenameAsksFirstAndSaysWhenItMerges(t *testing.T) {
	t.Parallel()
	for _, row := range []struct{ tags, to, question, done, want string }{
		{"one", "new", "Rename this tag?", "Renamed.", "new two"},
		{"one", "ONE", "Rename this tag?", "Renamed.", "ONE two"},
		{"one", "two", "Merge these tags?", "Renamed.", "two"},
		{"one", `"a,b"`, "“one” will become “a,b”", "Renamed.", "a,b two"},
		{"one", `"two"`, "Merge these tags?", "Renamed.", "two"},
		{"one", "new", "even a deleted one, has “new” already, the two tags are merged", "Renamed.", "new two"},
		{"one, two", "new", "Merge these tags?", "Renamed.", "new"},
		{"typo", "new", "Rename this tag?", "nothing has changed", "one two"},
	} {
		t.Run(row.tags+" to "+row.to, func(t *testing.T) {
			s := startSite(t)
			key := s.create(s.Token, api.NewLink{LongURL: original, Tags: []string{"one", "two"}}).Key
			b := s.signedIn(s.Token)
			asked := b.submit(b.get("/admin/tags").formWith("to").with("tags", row.tags, "to", row.to)).is(http.StatusOK)
			asked.says(row.question)
			cancelled := b.submit(asked.formWith("confirmed").with("confirmed", "", "cancelled", "yes")).is(http.StatusOK)
			testkit.Equal(t, "what was typed, after Cancel", cancelled.formWith("to").Get("tags"), row.tags)
			testkit.Equal(t, "tags before the answer", strings.Join(s.link(key).Tags, " "), "one two")
			b.finishRename(b.submit(asked.formWith("confirmed"))).says(row.done)
			testkit.Equal(t, "tags after it", strings.Join(s.link(key).Tags, " "), row.want)
		})
	}
}

func TestAMistakeInARenameIsShownAtItsField(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	b := s.signedIn(s.Token)
	long := strings.Repeat("x", 300)
	for fields, name := range map[string]string{
		"tags=,&to=a": "tags", "tags=a&to=+": "to", "tags=a&to=b,c": "to", "to=a&tags=" + long: "tags", "tags=a&to=" + long: "to",
	} {
		testkit.Equal(t, fields, attribute(b.post("/admin/tags/rename", fields).is(http.StatusBadRequest).focus(), "name"), name)
	}
}

func TestALongRenameGoesOnInStepsAndAfterAFailure(t *testing.T) {
	t.Parallel()
	s, _, shard := startPair(t)
	// Each old tag takes at least one step.
	old := numberedTags(30)
	for _, tag := range old {
		s.create(s.Token, api.NewLink{LongURL: original, Tags: []string{tag}})
	}
	b := s.signedIn(s.Token)
	page := b.post("/admin/tags/rename", "confirmed=yes&to=new&tags="+strings.Join(old, ",")).is(http.StatusOK)
	testkit.Equal(t, "the script sends the form", has(page.byID("changed").Parent.Parent, "data-goes-on"), true)

	shard.beforePut.Store(new(func() error { return api.Errorf(http.StatusInsufficientStorage, "the disk is full") }))
	for page.Status == http.StatusOK {
		page = b.submit(page.formWith("changed"))
	}
	page.focus()
	testkit.Equal(t, "the script sends the form after a failure", has(page.byID("changed").Parent.Parent, "data-goes-on"), false)
	testkit.Equal(t, "the tags", b.finishRename(b.submit(page.formWith("changed"))).rows("all-tags"), "new 30 0")
}
