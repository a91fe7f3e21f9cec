package accounts

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"shortring/internal/access"
	"shortring/internal/accounts"
	"shortring/internal/api"
	"shortring/router/internal/policy/hosts"
	"shortring/router/internal/policy/permit"
	"shortring/router/internal/service/cursor"
)

// maxRowsPerPage bounds the rows that one page looks at, most of which may have expired. So a page can be short.
const maxRowsPerPage = 10 * api.MaxAccountsPerPage

// list describes how one kind of account is listed.
type list[Stored any, Shown api.User | api.Token | api.Session] struct {
	// action is what a caller must be allowed to do to the items.
	action access.Action
	// all yields everyone's items after a place, and ofUser returns those of one user. Both go from oldest to newest.
	all    func(after accounts.Place) iter.Seq[Stored]
	ofUser func(userID string) []Stored
	place  func(Stored) accounts.Place
	// show reports false for an item that has expired.
	show func(Stored) (Shown, bool)
}

// Users returns a page of users, oldest first.
func (s *Service) Users(ctx context.Context, caller access.User, query api.AccountQuery) (api.AccountPage[api.User], error) {
	domains := hosts.NewTable(s.Catalog.Current())
	return pageOf(ctx, s, caller, query, func(view accounts.View) list[access.User, api.User] {
		return list[access.User, api.User]{
			action: access.ManageUsers, all: view.Users, place: accounts.PlaceOf,
			ofUser: func(id string) []access.User {
				user, _ := view.User(id)
				return []access.User{user}
			},
			show: func(user access.User) (api.User, bool) { return s.showUser(view, domains, user), true },
		}
	})
}

// Tokens returns a page of the caller's tokens, or to an admin of everyone's, oldest first.
func (s *Service) Tokens(ctx context.Context, caller access.User, query api.AccountQuery) (api.AccountPage[api.Token], error) {
	now := s.Clock()
	lister := caller
	if !access.Unrestricted(caller.Scopes) {
		// Every token may list some of its own user's tokens, and mayManage says which.
		owner, err := findTokenOwner(s.view(), caller, cmp.Or(query.User, caller.ID))
		if err != nil {
			return api.AccountPage[api.Token]{}, err
		}
		query.User = owner.ID
		lister.Scopes = nil
	}
	return pageOf(ctx, s, lister, query, func(view accounts.View) list[accounts.Token, api.Token] {
		return list[accounts.Token, api.Token]{
			action: access.ManageTokens, all: view.Tokens, ofUser: view.TokensOf, place: accounts.Token.Place,
			show: func(token accounts.Token) (api.Token, bool) {
				owner, found := view.User(token.User)
				shown := s.showToken(view, token, owner)
				return shown, found && mayManage(view, caller, token) && !accounts.Passed(shown.ExpiresAt, now)
			},
		}
	})
}

// Sessions returns a page of the caller's sessions, oldest first. An admin gets everyone's.
func (s *Service) Sessions(ctx context.Context, caller access.User, query api.AccountQuery) (api.AccountPage[api.Session], error) {
	now := s.Clock()
	return pageOf(ctx, s, caller, query, func(view accounts.View) list[accounts.Session, api.Session] {
		return list[accounts.Session, api.Session]{
			action: access.ManageSessions, all: view.Sessions, ofUser: view.SessionsOf, place: accounts.Session.Place,
			show: func(session accounts.Session) (api.Session, bool) {
				owner, found := view.User(session.User)
				shown := showSession(view, session, owner)
				return shown, found && !accounts.Passed(shown.ExpiresAt, now)
			},
		}
	})
}

// pageOf returns the page that a query asks for, of the list that describe gives for the latest view.
func pageOf[Stored any, Shown api.User | api.Token | api.Session](
	ctx context.Context, s *Service, caller access.User, query api.AccountQuery, describe func(accounts.View) list[Stored, Shown],
) (page api.AccountPage[Shown], err error) {
	view := s.viewWithUser(ctx, query.User)
	items := describe(view)
	owner, err := ownerToList(view, caller, items.action, query.User)
	if err != nil {
		return page, err
	}
	cursors := cursor.Scope{Secret: s.Catalog.Current().HashKey, User: caller.ID, Kind: string(items.action)}
	last, err := openCursor(cursors, query.Cursor)
	if err != nil {
		return page, err
	}
	candidates := items.all(last)
	if owner != "" {
		isListed := func(item Stored) bool { return items.place(item).Compare(last) <= 0 }
		candidates = slices.Values(slices.DeleteFunc(items.ofUser(owner), isListed))
	}
	page.Items = []Shown{}
	limit := cmp.Or(query.Limit, api.MaxAccountsPerPage)
	rowsSeen := 0
	for item := range candidates {
		if len(page.Items) == limit || rowsSeen == maxRowsPerPage {
			page.NextCursor = new(cursors.Seal(cursor.Place{Numbers: cursor.Numbers{last.Created.UnixMicro()}, Key: last.ID}))
			break
		}
		rowsSeen++
		last = items.place(item)
		if shown, ok := items.show(item); ok {
			page.Items = append(page.Items, shown)
		}
	}
	return page, nil
}

// ownerToList returns the id of the user to whom a list is limited, or "" if it holds everyone's items.
func ownerToList(view accounts.View, caller access.User, action access.Action, named string) (string, error) {
	if named == "" {
		reach, err := access.ReachOf(caller, action)
		return reach.Owner, permit.Explain(err)
	}
	user, err := findUserFor(view, caller, action, named)
	return user.ID, err
}

func openCursor(cursors cursor.Scope, text string) (accounts.Place, error) {
	if text == "" {
		return accounts.Place{}, nil
	}
	place, err := cursors.Open(text)
	return accounts.Place{Created: time.UnixMicro(place.Numbers[0]), ID: place.Key}, err
}
