package accounts

import (
	"context"
	"hash/maphash"
	"sync/atomic"
	"time"

	"shortring/internal/access"
	"shortring/internal/accounts"
	"shortring/internal/cluster"
	"shortring/internal/mirror"
	"shortring/internal/wire"
)

const (
	// rememberedNames is how many names of users and teams a Names keeps at hand.
	rememberedNames = 1024
	// removedNamesTimeout bounds the wait for the root, so that links still show while the root is down.
	removedNamesTimeout = 500 * time.Millisecond
)

// Names gives the names of the users and the teams that exist, for showing them beside links. It remembers those that
// it has looked up, since a page names the same few again and again. It is safe for concurrent use.
type Names struct {
	service *Service
	recent  [rememberedNames]atomic.Pointer[knownName]
}

// knownName is what a user or a team was called in one version of the mirror.
type knownName struct {
	version        mirror.Version
	kind, id, name string
}

// NewNames returns the names of the service's users and teams.
func NewNames(service *Service) *Names {
	return &Names{service: service}
}

// OfUser returns the name of the user with this id, or "" if there is no such user.
func (n *Names) OfUser(id string) string {
	if id == access.Public.ID {
		return access.Public.Name
	}
	return n.of(accounts.UserKind, id)
}

// OfTeam returns the name of the team with this id, or "" if there is no such team.
func (n *Names) OfTeam(id string) string {
	return n.of(accounts.TeamKind, id)
}

func (n *Names) of(kind, id string) string {
	if id == "" {
		return ""
	}
	view := n.service.view()
	slot := &n.recent[maphash.String(recentSeed, id)%rememberedNames]
	known := slot.Load()
	if known == nil || known.id != id || known.kind != kind || known.version != view.Version() {
		found, _ := view.Name(kind, id)
		known = &knownName{version: view.Version(), kind: kind, id: id, name: found.Name}
		slot.Store(known)
	}
	return known.name
}

// DisplayNames returns the names of the users with these ids, including users who were removed. It leaves out a user
// who was erased, and one who was removed if the root does not answer in time.
func (s *Service) DisplayNames(ctx context.Context, ids []string) map[string]string {
	view := s.view()
	names := map[string]string{}
	seen := map[string]bool{"": true}
	var removed []string
	for _, id := range ids {
		if seen[id] {
			continue
		}
		seen[id] = true
		user, exists := view.User(id)
		switch {
		case id == access.Public.ID:
			names[id] = access.Public.Name
		case exists:
			names[id] = user.Name
		default:
			removed = append(removed, accounts.NameKey(accounts.UserKind, id))
		}
	}
	if len(removed) == 0 {
		return names
	}
	ctx, cancel := context.WithTimeout(ctx, removedNamesTimeout)
	defer cancel()
	rows, _ := s.Shards.ReadRows(ctx, wire.RowQuery{Prefix: cluster.Root, Keys: removed})
	for _, row := range rows {
		if kept, found := accounts.NameIn(row); found {
			names[kept.User] = kept.Name
		}
	}
	return names
}
