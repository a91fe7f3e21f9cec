package api

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"shortring/internal/access"
)

// Team is a set of users who share links.
type Team struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Role is the caller's role in the team, or empty if they are not in it.
	Role string `json:"role"`
	// Domains names the only domains on which the team gets links. If it is empty, any will do.
	Domains []string `json:"domains"`
	// Groups gives the role in the team that each group of the OpenID Connect provider brings. It is empty for a caller
	// who may not read the team's members.
	Groups    map[string]string `json:"groups"`
	CreatedAt time.Time         `json:"created_at"`
}

// TeamFields describes a new team, or what to change in one.
type TeamFields struct {
	Name    string                      `json:"name,omitempty"`
	Domains Optional[[]string]          `json:"domains,omitzero"`
	Groups  Optional[map[string]string] `json:"groups,omitzero"`
}

// Member is a user's place in a team.
type Member struct {
	UserID   string `json:"user_id"`
	UserName string `json:"user_name"`
	Role     string `json:"role"`
	// ByGroup says that a group of the user's provider brought them into the team, so each sign-in renews or ends that.
	ByGroup bool `json:"by_group"`
}

// MemberFields says what a user is to be in a team. If Role is empty, they are a member.
type MemberFields struct {
	Role string `json:"role,omitempty"`
}

// PassOn asks for one step of giving many links another owner or team. Each is a name or an id.
type PassOn struct {
	Owner  string `json:"owner,omitempty"`
	Team   string `json:"team,omitempty"`
	Cursor string `json:"cursor,omitempty"`
}

// ParseGroups reads groups that are each typed as GROUP=ROLE, or as GROUP alone for the role member. The name of a group
// may itself hold "=", so what follows the last one counts as the role only if it is one.
func ParseGroups(typed []string) map[string]string {
	groups := map[string]string{}
	for _, text := range typed {
		group, role := text, string(access.Member)
		at := strings.LastIndexByte(text, '=')
		last := strings.ToLower(strings.TrimSpace(text[at+1:]))
		// With a single "=" and no role after it, the role is more likely misspelt than part of a name.
		if at >= 0 && (slices.Contains(access.TeamRoles, access.TeamRole(last)) || strings.Count(text, "=") == 1) {
			group, role = text[:at], last
		}
		if strings.TrimSpace(text) != "" {
			groups[strings.TrimSpace(group)] = role
		}
	}
	return groups
}

// FormatGroups returns groups as ParseGroups reads them, sorted by name.
func FormatGroups(groups map[string]string) (texts []string) {
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		texts = append(texts, group+"="+groups[group])
	}
	return texts
}

func teamPath(team string) string {
	return "teams/" + url.PathEscape(team)
}

func memberPath(team, user string) string {
	return teamPath(team) + "/members/" + url.PathEscape(user)
}

// TeamClient makes the calls on teams and their members.
type TeamClient struct{ client *Client }

// Teams returns the client's calls on teams.
func (c *Client) Teams() TeamClient {
	return TeamClient{client: c}
}

// Add adds a team.
func (t TeamClient) Add(ctx context.Context, team TeamFields) (Team, error) {
	return call[Team](ctx, t.client, request{method: http.MethodPost, path: "teams", body: team})
}

// List returns the teams that the caller may see, sorted by name.
func (t TeamClient) List(ctx context.Context) (List[Team], error) {
	return call[List[Team]](ctx, t.client, request{method: http.MethodGet, path: "teams"})
}

// Get returns the team that has a name or an id.
func (t TeamClient) Get(ctx context.Context, team string) (Team, error) {
	return call[Team](ctx, t.client, request{method: http.MethodGet, path: teamPath(team)})
}

// Edit renames a team, or sets its domains or its groups.
func (t TeamClient) Edit(ctx context.Context, team string, edit TeamFields) (Team, error) {
	return call[Team](ctx, t.client, request{method: http.MethodPatch, path: teamPath(team), body: edit})
}

// Remove removes a team that has no links.
func (t TeamClient) Remove(ctx context.Context, team string) error {
	return t.client.do(ctx, request{method: http.MethodDelete, path: teamPath(team)}, nil)
}

// Members returns the members of a team, sorted by name.
func (t TeamClient) Members(ctx context.Context, team string) (List[Member], error) {
	return call[List[Member]](ctx, t.client, request{method: http.MethodGet, path: teamPath(team) + "/members"})
}

// SetMember puts a user in a team, or changes their role there.
func (t TeamClient) SetMember(ctx context.Context, team, user string, fields MemberFields) (Member, error) {
	return call[Member](ctx, t.client, request{method: http.MethodPut, path: memberPath(team, user), body: fields})
}

// RemoveMember takes a user out of a team.
func (t TeamClient) RemoveMember(ctx context.Context, team, user string) error {
	return t.client.do(ctx, request{method: http.MethodDelete, path: memberPath(team, user)}, nil)
}

// PassOnUsersLinks does one step of giving a user's links to another user or to a team.
func (c *Client) PassOnUsersLinks(ctx context.Context, user string, to PassOn) (Progress, error) {
	return call[Progress](ctx, c, request{method: http.MethodPost, path: "users/" + url.PathEscape(user) + "/pass-on", body: to})
}

// PassOnLinks does one step of moving a team's links to another team, or out of any team.
func (t TeamClient) PassOnLinks(ctx context.Context, team string, to PassOn) (Progress, error) {
	return call[Progress](ctx, t.client, request{method: http.MethodPost, path: teamPath(team) + "/pass-on", body: to})
}
