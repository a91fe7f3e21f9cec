package shards

import (
	"context"

	"shortring/internal/access"
	"shortring/internal/audit"
	"shortring/internal/wire"
)

// Audit merges the audit logs of all shards. It names the prefixes that did not answer, and fails only if none does.
func (s *Set) Audit(ctx context.Context, query audit.Query) (page audit.Page, missing []string, err error) {
	pages, missing, err := gather(ctx, s, "", func(g *group, prefixes string) (audit.Page, error) {
		ctx, cancel := context.WithTimeout(ctx, listTimeout)
		defer cancel()
		query := query
		query.Prefixes = prefixes
		return askBest(g, g.listSeconds, func(remote wire.Shard) (audit.Page, error) { return remote.Audit(ctx, query) })
	})
	return audit.Merge(pages, query.Limit), missing, err
}

type actorKey struct{}

// ActingAs returns a context in which the audit log attributes changes to the catalog to this user.
func ActingAs(ctx context.Context, user access.User) context.Context {
	return context.WithValue(ctx, actorKey{}, user)
}

func actorIn(ctx context.Context) access.User {
	user, _ := ctx.Value(actorKey{}).(access.User)
	return user
}
