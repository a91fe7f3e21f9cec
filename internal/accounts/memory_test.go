package accounts

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"shortring/internal/access"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/mirror"
	"shortring/internal/table"
	"shortring/internal/testkit"
)

// BenchmarkLoadMirror times how long a router's start takes to load its saved accounts, and reports the memory that
// they then hold. The larger case has as many users, tokens and sessions as a cluster may have.
func BenchmarkLoadMirror(b *testing.B) {
	for _, size := range []struct{ users, tokensEach, sessionsEach int }{{100_000, 1, 0}, {250_000, 2, 1}} {
		b.Run(fmt.Sprintf("%+v", size), func(b *testing.B) {
			path := filepath.Join(testkit.Dir(b), cluster.MirrorFile)
			rows := mirroredRows(size.users, size.tokensEach, size.sessionsEach)
			mirror.OpenCopy(path, testkit.Logger(b)).Apply(mirror.Update{Full: true, To: mirror.Version{Revision: 1}, Rows: rows})
			before := testkit.LiveBytes()
			var loaded View
			for b.Loop() {
				loaded = In(mirror.OpenCopy(path, testkit.Logger(b)).Current())
			}
			b.ReportMetric((testkit.LiveBytes()-before)/(1<<20), "MiB")
			testkit.Equal(b, "users", loaded.Count(table.Users), size.users)
		})
	}
}

func mirroredRows(users, tokensEach, sessionsEach int) (rows []table.Row) {
	for i := range users {
		now := link.Stamp(time.Now())
		user := access.User{ID: cluster.NewID(), Name: fmt.Sprintf("person-%d@example.com", i), Role: access.Author, Created: now}
		var tokens []Token
		for range tokensEach {
			tokens = append(tokens, NewToken(user.ID, "laptop", cluster.NewSecret(), now))
		}
		for _, row := range Rows([]access.User{user}, tokens) {
			if table.Of(row.Key).Mirrored {
				rows = append(rows, row)
			}
		}
		for range sessionsEach {
			session := Session{
				ID: cluster.NewID(), User: user.ID, Token: tokens[0].ID, Hash: Hash(cluster.NewSecret()),
				Browser: "Firefox on Linux", Created: now, Expires: now,
			}
			rows = append(rows, newRow(session.key(), session))
		}
	}
	return rows
}
