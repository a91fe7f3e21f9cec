package main

import (
	"fmt"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

func TestGroupsShowTheirChangeAndNoControlCharacters(t *testing.T) {
	rows := groupRows(api.Stats{GroupBy: "utm_source", Previous: &api.PreviousStats{}, Groups: []api.Group{
		{Name: "a\x1b[2J\tb", Clicks: 6, Visitors: 2, PreviousClicks: new(int64(4))},
		{Name: "fallen", Clicks: 1, Visitors: 1, PreviousClicks: new(int64(4))},
	}})
	testkit.Equal(t, "the rows", fmt.Sprint(rows[1:]), "[[a\ufffd[2J\ufffdb 6 2 4 +50%] [fallen 1 1 4 -75%]]")
}

func TestATotalThatIsNotExactSaysOver(t *testing.T) {
	testkit.Equal(t, "the total", totalOf(api.LinkPage{Total: new(int64(10_000)), TotalOver: true}), "over 10,000")
}
