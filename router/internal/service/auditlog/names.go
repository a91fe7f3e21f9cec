package auditlog

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"shortring/internal/access"
	"shortring/internal/accounts"
	"shortring/internal/api"
	"shortring/internal/audit"
	"shortring/internal/cluster"
	"shortring/internal/wire"
)

// namesTimeout bounds the wait for the root, so that the log of the other prefixes still shows while the root is down.
const namesTimeout = 2 * time.Second

// namedKinds lists the kinds of account that the table of names has.
var namedKinds = []string{accounts.UserKind, accounts.TeamKind, accounts.TokenKind}

// account identifies a user, a team, a token or a session by its kind and its id.
type account struct {
	kind, id string
}

// names holds the names that have been looked up for one page. An account whose name was not found has the zero value.
type names map[account]accounts.Name

// showWithNames returns entries as the API shows them, with the names of the users and the tokens that they mention.
func (s *Service) showWithNames(ctx context.Context, stored []audit.Entry) []api.AuditEntry {
	ctx, cancel := context.WithTimeout(ctx, namesTimeout)
	defer cancel()
	known := names{{accounts.UserKind, access.Public.ID}: {Name: access.Public.Name}}
	entries := make([]api.AuditEntry, len(stored))
	members := make([]account, len(stored))
	for i, entry := range stored {
		members[i].kind = accounts.UserKind
		members[i].id, entry.Fields = accounts.MemberIn(entry.Fields)
		if owner, found := accounts.SessionOwner(entry.Fields); found {
			known[account{accounts.SessionKind, entry.Subject}] = accounts.Name{User: owner}
			entry.Fields = ""
		}
		entries[i] = show(entry)
	}

	mentioned := slices.Clone(members)
	for _, entry := range entries {
		mentioned = append(mentioned,
			account{accounts.UserKind, entry.UserID}, account{accounts.TokenKind, entry.TokenID}, account{entry.Kind, entry.Subject})
	}
	s.lookUp(ctx, known, mentioned)

	// A token's user is known only once the token has been looked up.
	var owners []account
	for _, name := range known {
		owners = append(owners, account{accounts.UserKind, name.User})
	}
	s.lookUp(ctx, known, owners)

	for i := range entries {
		entry := &entries[i]
		subject := known[account{entry.Kind, entry.Subject}]
		entry.UserName = known[account{accounts.UserKind, entry.UserID}].Name
		entry.TokenName = known[account{accounts.TokenKind, entry.TokenID}].Name
		entry.SubjectName = subject.Name
		entry.SubjectUserName = cmp.Or(known[members[i]].Name, members[i].id)
		if entry.Kind == accounts.TokenKind || entry.Kind == accounts.SessionKind {
			entry.SubjectUserName = known[account{accounts.UserKind, subject.User}].Name
		}
	}
	return entries
}

// lookUp adds the names of some accounts to those that are known. It takes a user or a token that still exists from the
// mirror, and asks the root's table of names for the rest. If the root does not answer, the rest stay without names.
func (s *Service) lookUp(ctx context.Context, known names, wanted []account) {
	view := accounts.In(s.Shards.Mirror())
	removed := map[string]account{}
	for _, one := range wanted {
		_, isKnown := known[one]
		if isKnown || one.id == "" || !slices.Contains(namedKinds, one.kind) {
			continue
		}
		name, exists := view.Name(one.kind, one.id)
		known[one] = name
		if !exists {
			removed[accounts.NameKey(one.kind, one.id)] = one
		}
	}
	if len(removed) == 0 {
		return
	}
	rows, err := s.Shards.ReadRows(ctx, wire.RowQuery{Prefix: cluster.Root, Keys: slices.Collect(maps.Keys(removed))})
	if err != nil {
		return
	}
	for _, row := range rows {
		if name, ok := accounts.NameIn(row); ok {
			known[removed[row.Key]] = name
		}
	}
}
