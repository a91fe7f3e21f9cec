package accounts

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/internal/link"
	"shortring/router/internal/policy/hosts"
	"shortring/router/internal/policy/permit"
	"shortring/router/internal/service/revision"
)

// AddUser adds a user, who is an author unless another role is given.
func (s *Service) AddUser(ctx context.Context, caller access.User, fields api.UserFields) (api.User, error) {
	return s.AddUserOnce(ctx, caller, fields, "")
}

// AddUserOnce is AddUser, but returns the user whom an earlier call with the same key added, if they still exist.
func (s *Service) AddUserOnce(ctx context.Context, caller access.User, fields api.UserFields, key OnceKey) (added api.User, err error) {
	if err := permit.Check(caller, access.ManageUsers, access.Shared); err != nil {
		return added, err
	}
	err = s.change(ctx, func(catalog *cluster.Catalog) error {
		earlier, repeated := key.findUser(catalog)
		if repeated {
			added = ShowUser(hosts.NewTable(catalog), earlier)
			return errRepeated
		}
		if len(catalog.Users) >= maxUsers {
			return errTooManyUsers
		}
		user, err := withFields(catalog, access.User{Role: access.Author}, fields)
		if err != nil {
			return err
		}
		user.Created = link.Stamp(s.Clock())
		user.ID = key.userID(user.Created)
		catalog.Users[user.ID] = user
		added = ShowUser(hosts.NewTable(catalog), user)
		return nil
	})
	return added, unlessRepeated(err)
}

// EditUser changes a user's name, role or domains. Their links and tokens stay theirs.
func (s *Service) EditUser(ctx context.Context, caller access.User, idOrName string, fields api.UserFields) (api.User, error) {
	return s.ReviseUser(ctx, caller, idOrName, revision.Setting[api.User](fields))
}

// ReviseUser edits a user by a plan.
func (s *Service) ReviseUser(ctx context.Context, caller access.User, idOrName string, plan revision.Plan[api.User, api.UserFields]) (edited api.User, err error) {
	if err := permit.Check(caller, access.ManageUsers, access.Shared); err != nil {
		return edited, err
	}
	err = s.change(ctx, func(catalog *cluster.Catalog) error {
		user, err := findUser(catalog, idOrName)
		if err != nil {
			return err
		}
		domains := hosts.NewTable(catalog)
		stored := ShowUser(domains, user)
		fields, err := plan.Fields(stored)
		if err != nil {
			return err
		}
		user, err = withFields(catalog, user, fields)
		if err != nil {
			return err
		}
		catalog.Users[user.ID] = user
		edited = ShowUser(domains, user)
		return plan.Check(stored, edited)
	})
	return edited, err
}

// RemoveUser removes a user and revokes their tokens. Their links go on working.
func (s *Service) RemoveUser(ctx context.Context, caller access.User, idOrName string) error {
	if err := permit.Check(caller, access.ManageUsers, access.Shared); err != nil {
		return err
	}
	return s.change(ctx, func(catalog *cluster.Catalog) error {
		user, err := findUser(catalog, idOrName)
		if err == nil {
			delete(catalog.Users, user.ID)
			revokeAll(catalog, user.ID)
			maps.DeleteFunc(catalog.Limits, func(_ string, limit cluster.Limit) bool { return limit.User == user.ID })
		}
		return err
	})
}

var userID = regexp.MustCompile(`^[a-z2-7]{10}$`)

// OwnerID returns the id that a field means: a user's, the public's, or what may be that of a user who was removed.
func OwnerID(catalog *cluster.Catalog, field, idOrName string) (string, error) {
	idOrName = strings.TrimSpace(idOrName)
	switch user, found := catalog.FindUser(idOrName); {
	case found:
		return user.ID, nil
	case link.Fold(idOrName) == access.Public.Name:
		return access.Public.ID, nil
	case userID.MatchString(idOrName):
		return idOrName, nil
	}
	return "", api.FieldErrorf(http.StatusNotFound, field, "%.200q does not exist; name one who was removed by their id", idOrName)
}

// Users returns all users, oldest first.
func (s *Service) Users(caller access.User) (api.List[api.User], error) {
	var users []api.User
	if err := permit.Check(caller, access.ManageUsers, access.Shared); err != nil {
		return api.List[api.User]{}, err
	}
	catalog := s.Catalog.Current()
	domains := hosts.NewTable(catalog)
	for _, user := range catalog.Users {
		users = append(users, ShowUser(domains, user))
	}
	slices.SortFunc(users, func(a, b api.User) int { return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID)) })
	return api.List[api.User]{Items: users}, nil
}

// ShowUser returns a user as the API shows one.
func ShowUser(domains *hosts.Table, user access.User) api.User {
	return api.User{
		ID: user.ID, Name: user.Name, Role: string(user.Role), Domains: domains.Names(user.Domains), CreatedAt: user.Created,
		Issuer: user.Login.Issuer, SignedInAt: user.SignedIn,
	}
}

// withFields checks the fields that are given, and sets them in the user.
func withFields(catalog *cluster.Catalog, user access.User, fields api.UserFields) (_ access.User, err error) {
	user.Role = cmp.Or(access.Role(strings.ToLower(strings.TrimSpace(fields.Role))), user.Role)
	if !slices.Contains(access.Roles, user.Role) {
		return user, api.FieldErrorf(http.StatusBadRequest, "role", "must be admin, editor, author or viewer")
	}
	if fields.Domains.Given {
		if user.Domains, err = parseDomains(hosts.NewTable(catalog), fields.Domains.Value); err != nil {
			return user, err
		}
	}
	if len(user.Domains) > 0 && access.May(user, access.ManageUsers, access.Shared) {
		return user, api.FieldErrorf(http.StatusBadRequest, "domains", "cannot limit an admin, who could lift that; make them an editor, or give them all")
	}
	if user.Name, err = link.ParseLine(cmp.Or(fields.Name, user.Name), maxNameBytes); err != nil {
		return user, api.Invalid("name", err)
	}
	if user.Name == "" {
		return user, api.FieldErrorf(http.StatusBadRequest, "name", "is empty")
	}
	if other, taken := catalog.FindUser(user.Name); taken && other.ID != user.ID || link.Fold(user.Name) == access.Public.Name {
		return user, api.FieldErrorf(http.StatusConflict, "name", "%q is taken", user.Name)
	}
	return user, nil
}

// parseDomains reads an empty name as the default domain, which is how a link shows it.
func parseDomains(table *hosts.Table, typed []string) (labels []string, err error) {
	for _, name := range typed {
		domain, err := table.Named(name)
		if err != nil {
			return nil, api.FieldErrorf(http.StatusBadRequest, "domains", "has %.300q, which is neither a host of ours nor %q", name, hosts.DefaultName)
		}
		labels = append(labels, domain.Label)
	}
	slices.Sort(labels)
	return slices.Compact(labels), nil
}
