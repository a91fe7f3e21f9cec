package accounts

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"shortring/internal/access"
	"shortring/internal/accounts"
	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/internal/table"
	"shortring/router/internal/policy/hosts"
	"shortring/router/internal/policy/permit"
	"shortring/router/internal/service/revision"
)

var errTooManyUsers = api.Errorf(http.StatusConflict, "there are %d users, which is the limit", maxUsers)

// AddUser adds a user, who is an author unless another role is given.
func (s *Service) AddUser(ctx context.Context, caller access.User, fields api.UserFields) (api.User, error) {
	return s.AddUserOnce(ctx, caller, fields, "")
}

// AddUserOnce is AddUser for a request that may be repeated. If an earlier call with the same key added the user who
// has the name, it returns that user.
func (s *Service) AddUserOnce(ctx context.Context, caller access.User, fields api.UserFields, key OnceKey) (added api.User, err error) {
	if err := permit.Check(caller, access.ManageUsers, access.Shared); err != nil {
		return added, err
	}
	err = s.change(ctx, caller, func(plan *accounts.Plan) error {
		domains := hosts.NewTable(s.Catalog.Current())
		if earlier, found := plan.FindUser(strings.TrimSpace(fields.Name)); found && key.madeUser(earlier) {
			added = s.showUser(plan.View, domains, earlier)
			return errAlreadyDone
		}
		if plan.Count(table.Users) >= maxUsers {
			return errTooManyUsers
		}
		user, err := withFields(plan.View, domains, access.User{Role: access.Author}, fields)
		if err != nil {
			return err
		}
		user.Created = link.Stamp(s.Clock())
		user.ID = key.newID(user.Created)
		plan.AddUser(user)
		added = s.showUser(plan.View, domains, user)
		return nil
	})
	return added, err
}

// EditUser changes a user's name, role or domains. Their links, tokens and sessions stay theirs.
func (s *Service) EditUser(ctx context.Context, caller access.User, idOrName string, fields api.UserFields) (api.User, error) {
	return s.ReviseUser(ctx, caller, idOrName, revision.Setting[api.User](fields))
}

// ReviseUser is EditUser for an edit that depends on what is stored.
func (s *Service) ReviseUser(
	ctx context.Context, caller access.User, idOrName string, edit revision.Plan[api.User, api.UserFields],
) (edited api.User, err error) {
	if err := permit.Check(caller, access.ManageUsers, access.Shared); err != nil {
		return edited, err
	}
	err = s.change(ctx, caller, func(plan *accounts.Plan) error {
		user, err := findUser(plan.View, idOrName)
		if err != nil {
			return err
		}
		domains := hosts.NewTable(s.Catalog.Current())
		stored := s.showUser(plan.View, domains, user)
		fields, err := edit.Fields(stored)
		if err != nil {
			return err
		}
		user, err = withFields(plan.View, domains, user, fields)
		if err != nil {
			return err
		}
		plan.EditUser(user)
		edited = s.showUser(plan.View, domains, user)
		return edit.Check(stored, edited)
	})
	return edited, err
}

// RemoveUser removes a user, with their credentials, their memberships and the rate limits that are only for them.
// Their links go on working, and the audit log goes on showing their name.
func (s *Service) RemoveUser(ctx context.Context, caller access.User, idOrName string) error {
	if err := permit.Check(caller, access.ManageUsers, access.Shared); err != nil {
		return err
	}
	var removed access.User
	err := s.change(ctx, caller, func(plan *accounts.Plan) (err error) {
		removed, err = findUser(plan.View, idOrName)
		if err == nil {
			plan.RemoveUser(removed)
		}
		return err
	})
	if err != nil {
		return err
	}
	return s.removeLimitsOf(ctx, removed.ID)
}

// EraseUser is RemoveUser by id, but also erases the names of the user and of their tokens, which the audit log shows.
// The user may have been removed before. The caller must have erased their links.
func (s *Service) EraseUser(ctx context.Context, caller access.User, id string) error {
	if err := permit.Check(caller, access.ManageUsers, access.Shared); err != nil {
		return err
	}
	err := s.change(ctx, caller, func(plan *accounts.Plan) error {
		plan.EraseUser(id)
		return nil
	})
	if err != nil {
		return err
	}
	return s.removeLimitsOf(ctx, id)
}

// removeLimitsOf removes the rate limits of a user who has been removed. They are in the catalog, so this takes a write
// of its own. If that write fails, the limits stay and apply to nobody.
func (s *Service) removeLimitsOf(ctx context.Context, id string) error {
	isTheirs := func(limit cluster.Limit) bool { return limit.User == id }
	if !slices.ContainsFunc(slices.Collect(maps.Values(s.Catalog.Current().Limits)), isTheirs) {
		return nil
	}
	err := s.Shards.ChangeCatalog(ctx, func(catalog *cluster.Catalog) error {
		maps.DeleteFunc(catalog.Limits, func(_ string, limit cluster.Limit) bool { return isTheirs(limit) })
		return nil
	})
	if err != nil {
		return fmt.Errorf("the user is removed, but their rate limits are not: %w", err)
	}
	return nil
}

// Me describes the caller. It needs no scope, so that every token can learn what it may do.
func (s *Service) Me(caller access.User, domains *hosts.Table) api.Me {
	view := s.view()
	token, _ := view.Token(caller.Via)
	me := api.Me{
		User: s.showUser(view, domains, caller), Teams: []api.MyTeam{},
		TokenID: caller.Via, Scopes: showScopes(caller.Scopes), TokenExpiresAt: token.Expiry(caller),
	}
	for id, role := range caller.Teams {
		if team, found := view.Team(id); found {
			me.Teams = append(me.Teams, api.MyTeam{ID: id, Name: team.Name, Role: string(role)})
		}
	}
	slices.SortFunc(me.Teams, func(a, b api.MyTeam) int { return strings.Compare(link.Fold(a.Name), link.Fold(b.Name)) })
	return me
}

// showUser returns a user as the API shows one.
func (s *Service) showUser(view accounts.View, domains *hosts.Table, user access.User) api.User {
	password, _ := view.PasswordOf(user.ID)
	shown := api.User{
		ID: user.ID, Name: user.Name, Role: string(user.Role), Domains: domains.Names(user.Domains), CreatedAt: user.Created,
		Issuer: user.Login.Issuer, SignedInAt: user.SignedIn, PasswordSetAt: password.Created,
	}
	if user.InvitedBy != "" {
		inviter, _ := view.User(user.InvitedBy)
		shown.InvitedBy = cmp.Or(inviter.Name, user.InvitedBy)
	}
	if invitation, found := view.InvitationOf(user.ID); found && isOpen(view, invitation, s.Clock()) {
		shown.InvitedUntil = invitation.Expires
	}
	return shown
}

// withFields validates the fields that are given, and returns the user with those fields set.
func withFields(view accounts.View, domains *hosts.Table, user access.User, fields api.UserFields) (_ access.User, err error) {
	user.Role = cmp.Or(access.Role(strings.ToLower(strings.TrimSpace(fields.Role))), user.Role)
	if !slices.Contains(access.Roles, user.Role) {
		return user, api.FieldErrorf(http.StatusBadRequest, "role", "must be admin, editor, contributor, author or viewer")
	}
	if fields.Domains.Given {
		user.Domains, err = parseDomains(domains, fields.Domains.Value)
		if err != nil {
			return user, err
		}
	}
	if len(user.Domains) > 0 && access.May(user, access.ManageUsers, access.Shared) {
		return user, api.FieldErrorf(http.StatusBadRequest, "domains",
			"cannot limit an admin, who could lift that; make them an editor, or give them all")
	}
	user.Name, err = parseName(view, user, cmp.Or(fields.Name, user.Name))
	return user, err
}

// parseName validates a name for a user. The name must not be another user's name or id, nor that of the public.
func parseName(view accounts.View, user access.User, typed string) (string, error) {
	name, err := link.ParseLine(typed, maxNameBytes)
	switch {
	case err != nil:
		return "", api.Invalid("name", err)
	case name == "":
		return "", api.FieldErrorf(http.StatusBadRequest, "name", "is empty")
	case link.Fold(name) == link.Fold(user.Name):
		return name, nil
	case view.IsTaken(name, user.ID) || link.Fold(name) == access.Public.Name:
		return "", api.FieldErrorf(http.StatusConflict, "name", "%q is taken", name)
	}
	return name, nil
}

// parseDomains returns the sorted labels of some domains. An empty name means the default domain, as it does in a link.
func parseDomains(domains *hosts.Table, typed []string) (labels []string, err error) {
	for _, name := range typed {
		domain, err := domains.Named(name)
		if err != nil {
			return nil, api.FieldErrorf(http.StatusBadRequest, "domains",
				"has %.300q, which is neither a host of ours nor %q", name, hosts.DefaultName)
		}
		labels = append(labels, domain.Label)
	}
	slices.Sort(labels)
	return slices.Compact(labels), nil
}
