package console

import (
	"fmt"
	"strings"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

func TestTagsAreOfferedAndALongRenameGoesOnByItself(t *testing.T) {
	s := serve(t)
	// Each old tag takes at least one step, so these need more than one request.
	var old []string
	for i := range 30 {
		old = append(old, fmt.Sprint("old", i))
	}
	key := s.create(t, api.NewLink{LongURL: "https://example.com/", Tags: append([]string{"Paris, Texas"}, old...)}).Key
	b := newTab(t, s.url, "UTC")
	b.signIn(s.token)
	b.follow(`.top [href$="/tags"]`)
	b.fill("#tags", "old1, par")
	b.await(b.of("#tags") + `.list.options[0]?.value == 'old1, "Paris, Texas"'`)

	b.fill("#tags", strings.Join(old, ","))
	b.fill("#to", "new")
	b.enter()
	b.shows("h1", "Merge")
	b.click("[name=confirmed]")
	b.await(`document.querySelector(".notice")?.textContent == "Renamed."`)
	testkit.Equal(t, "tags", strings.Join(s.link(t, key).Tags, "|"), "Paris, Texas|new")
}
