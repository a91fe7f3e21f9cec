package rest_test

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"shortring/internal/api"
	"shortring/internal/clicks"
	"shortring/internal/testkit"
	"shortring/internal/testkit/shardtest"
	"shortring/internal/wire"
	"shortring/router/internal/routertest"
)

const (
	// benchTeams is how many teams have links. One author is in a tenth of them, and another in 100 that have none.
	benchTeams = 1000
	// benchLinks is how many links the teams have together. As many again are in no team.
	benchLinks = 100_000
)

// timedCall is a GET that a benchmark repeats, with the token that it is sent with.
type timedCall struct{ token, path string }

// BenchmarkTeams compares calls on teams with the calls that they should be as fast as. Each team's links also share a
// tag. The two calls of a pair take turns, and each figure is the median of five rounds.
func BenchmarkTeams(b *testing.B) {
	root := shardtest.Start(b)
	node := routertest.Start(b, root)
	alone, inTeams, inIdleTeams := addBenchAuthor(b, node, "alone"), addBenchAuthor(b, node, "in-teams"), addBenchAuthor(b, node, "in-idle")
	for i := range benchTeams + 100 {
		team, err := node.Client.Teams().Add(b.Context(), api.TeamFields{Name: fmt.Sprint("t", i)})
		testkit.Must(b, err)
		switch {
		case i >= benchTeams:
			_, err = node.Client.Teams().SetMember(b.Context(), team.ID, "in-idle", api.MemberFields{})
		case i%10 == 0:
			_, err = node.Client.Teams().SetMember(b.Context(), team.ID, "in-teams", api.MemberFields{})
		}
		testkit.Must(b, err)
	}
	addBenchLinks(b, node, root)
	for _, pair := range []struct {
		name       string
		ours, peer timedCall
	}{
		{"first page in 100 teams", timedCall{inTeams, "/links"}, timedCall{alone, "/links"}},
		{"first page in 100 teams without links", timedCall{inIdleTeams, "/links"}, timedCall{alone, "/links"}},
		{"list by team", timedCall{node.Token, "/links?team=t7"}, timedCall{node.Token, "/links?tag=t7"}},
		{"report on a team", timedCall{node.Token, "/stats?team=t7"}, timedCall{node.Token, "/stats?tag=t7"}},
		{"report by team", timedCall{node.Token, "/stats?group_by=team"}, timedCall{node.Token, "/stats?group_by=tag"}},
	} {
		b.Run(pair.name, func(b *testing.B) {
			var ours, peer, ratios []float64
			for round := range 5 {
				ours = append(ours, millisecondsOf(b, node, pair.ours))
				peer = append(peer, millisecondsOf(b, node, pair.peer))
				ratios = append(ratios, ours[round]/peer[round])
			}
			for unit, figures := range map[string][]float64{"ms": ours, "peer-ms": peer, "ratio": ratios} {
				b.ReportMetric(slices.Sorted(slices.Values(figures))[2], unit)
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

func addBenchAuthor(b *testing.B, node *routertest.Node, name string) (token string) {
	b.Helper()
	_, err := node.Client.AddUser(b.Context(), api.UserFields{Name: name})
	testkit.Must(b, err)
	made, err := node.Client.CreateToken(b.Context(), api.NewToken{User: name})
	testkit.Must(b, err)
	return made.Secret
}

// addBenchLinks makes links for the teams and for single authors in turn, each with one click.
func addBenchLinks(b *testing.B, node *routertest.Node, root wire.Shard) {
	b.Helper()
	now := time.Now()
	var click clicks.Tally
	click.Add(&clicks.Event{Time: now, Visitor: 1})
	for first := 0; first < 2*benchLinks; first += api.MaxBulkItems {
		rows := make([]api.LinkData, api.MaxBulkItems)
		for i := range rows {
			rows[i] = api.LinkData{LongURL: fmt.Sprint("https://www.example.com/articles/", first+i), Owner: []string{"alone", "in-idle"}[i/2%2]}
			if i%2 == 0 {
				rows[i].Owner = "admin"
				rows[i].Team = fmt.Sprint("t", (first+i)/2%benchTeams)
				rows[i].Tags = []string{rows[i].Team}
			}
		}
		answer, err := node.Client.Import(b.Context(), rows, plainly)
		testkit.Must(b, err)
		batch := clicks.Batch{Prefix: 'a', Sequence: int64(first + 1), Made: clicks.HourOf(now)}
		slices.SortFunc(answer.Results, func(a, b api.ImportResult) int { return strings.Compare(a.ShortURL, b.ShortURL) })
		for _, result := range answer.Results {
			batch.Add(path.Base(result.ShortURL), clicks.HourOf(now), click.AppendTo(nil))
		}
		results, err := root.Tally(b.Context(), []clicks.Batch{batch})
		testkit.Must(b, err)
		testkit.Must(b, results[0].Err)
	}
	stats, err := node.Client.Stats(b.Context(), api.StatsQuery{})
	testkit.Must(b, err)
	testkit.Equal(b, "clicks", stats.Clicks, 2*benchLinks)
}

// millisecondsOf repeats a call for a second, and returns the mean time that it took.
func millisecondsOf(b *testing.B, node *routertest.Node, call timedCall) float64 {
	b.Helper()
	began, calls := time.Now(), 0
	for ; time.Since(began) < time.Second; calls++ {
		reply := node.Do(http.MethodGet, "/api/v1"+call.path, "", "Authorization", "Bearer "+call.token)
		testkit.Equal(b, "status", reply.Status, http.StatusOK)
	}
	return time.Since(began).Seconds() * 1000 / float64(calls)
}
