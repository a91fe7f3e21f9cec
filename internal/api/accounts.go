package api

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// MaxAccountsPerPage is the most users, tokens or sessions that one page of a list holds.
const MaxAccountsPerPage = 1000

// User is someone who owns links and tokens.
type User struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Role string `json:"role"`
	// Domains names the only domains that the user may use. If it is empty, they may use all.
	Domains   []string  `json:"domains"`
	CreatedAt time.Time `json:"created_at"`
	// Issuer and SignedInAt are set for a user who signs in by OpenID Connect.
	Issuer     string    `json:"issuer,omitempty"`
	SignedInAt time.Time `json:"signed_in_at,omitzero"`
	// PasswordSetAt is set for a user who has a password, and InvitedUntil for one who has an open invitation.
	PasswordSetAt time.Time `json:"password_set_at,omitzero"`
	InvitedUntil  time.Time `json:"invited_until,omitzero"`
	// InvitedBy is the name of the user whose invitation added this one, or their id if they have been removed.
	InvitedBy string `json:"invited_by,omitempty"`
}

// Me describes the caller: their user, their teams, and the token that they came with.
type Me struct {
	User
	Teams   []MyTeam `json:"teams"`
	TokenID string   `json:"token_id"`
	// Scopes holds the token's scopes. If it is empty, the token may do all that the user may.
	Scopes         []string  `json:"scopes"`
	TokenExpiresAt time.Time `json:"token_expires_at,omitzero"`
}

// MyTeam is one of the caller's teams, with the caller's role in it.
type MyTeam struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Role string `json:"role"`
}

// UserFields describes a new user, or what to change in one.
type UserFields struct {
	Name    string             `json:"name,omitempty"`
	Role    string             `json:"role,omitempty"`
	Domains Optional[[]string] `json:"domains,omitzero"`
}

// Token describes a token. Secret is set only in the reply that creates it.
type Token struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	UserID    string    `json:"user_id"`
	UserName  string    `json:"user_name"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// Scopes limits what the token may do. If it is empty, the token may do all that its user may.
	Scopes     []string  `json:"scopes"`
	LastUsedAt time.Time `json:"last_used_at,omitzero"`
	// ReplacedBy is the id of the token that a rotation has made in place of this one.
	ReplacedBy string `json:"replaced_by,omitempty"`
	Secret     string `json:"token,omitempty"`
}

// NewToken asks for a token. User is a name or an id; empty means the caller.
type NewToken struct {
	User string `json:"user,omitempty"`
	Name string `json:"name,omitempty"`
	// Scopes and ExpiresAt are those of the caller's own token if they are left out.
	Scopes    []string `json:"scopes,omitempty"`
	ExpiresAt string   `json:"expires_at,omitempty"`
}

// Rotation asks for a token in place of another.
type Rotation struct {
	// OverlapSeconds is how long the old token goes on working. If it is nil, that is a day.
	OverlapSeconds *int64 `json:"overlap_seconds,omitempty"`
	// ExpiresAt is that of the old token if it is left out.
	ExpiresAt string `json:"expires_at,omitempty"`
}

// The ways in which a session can begin.
const (
	TokenSignIn    = "token"
	ProviderSignIn = "oidc"
	PasswordSignIn = "password"
)

// Session describes one browser's sign-in to the console.
type Session struct {
	ID       string `json:"id"`
	UserID   string `json:"user_id"`
	UserName string `json:"user_name"`
	// Method is TokenSignIn, PasswordSignIn or ProviderSignIn. TokenID and TokenName are set only for TokenSignIn.
	Method    string `json:"method"`
	TokenID   string `json:"token_id"`
	TokenName string `json:"token_name"`
	// Browser is a short name, such as "Firefox on Linux", or empty if the browser was not recognized.
	Browser   string    `json:"browser"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`
}

// AccountQuery asks for a page of users, tokens or sessions. Its fields are sent as query parameters.
type AccountQuery struct {
	// User is a name or an id. If it is set, the page holds only that user, or only what is theirs.
	User   string
	Limit  int
	Cursor string
}

// AccountPage is part of a list of users, tokens or sessions, oldest first. A page may be short or empty before the
// list has ended, which it has when NextCursor is nil.
type AccountPage[T User | Token | Session] struct {
	Items      []T     `json:"items"`
	NextCursor *string `json:"next_cursor"`
}

// Me describes the caller.
func (c *Client) Me(ctx context.Context) (Me, error) {
	return call[Me](ctx, c, request{method: http.MethodGet, path: "me"})
}

// AddUser adds a user.
func (c *Client) AddUser(ctx context.Context, user UserFields) (User, error) {
	return call[User](ctx, c, request{method: http.MethodPost, path: "users", body: user})
}

// Users returns all users, oldest first.
func (c *Client) Users(ctx context.Context) (List[User], error) {
	return listAccounts[User](ctx, c, "users", "")
}

// User returns the user who has a name or an id.
func (c *Client) User(ctx context.Context, idOrName string) (User, error) {
	found, err := listAccounts[User](ctx, c, "users", idOrName)
	if err != nil {
		return User{}, err
	}
	if len(found.Items) != 1 {
		return User{}, FieldErrorf(http.StatusNotFound, "user", "%.200q does not exist", idOrName)
	}
	return found.Items[0], nil
}

// EditUser renames a user, or gives them another role.
func (c *Client) EditUser(ctx context.Context, user string, edit UserFields) (User, error) {
	return call[User](ctx, c, request{method: http.MethodPatch, path: "users/" + url.PathEscape(user), body: edit})
}

// RemoveUser removes a user, with their tokens and sessions. Their links stay.
func (c *Client) RemoveUser(ctx context.Context, user string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: "users/" + url.PathEscape(user)}, nil)
}

// CreateToken makes a token.
func (c *Client) CreateToken(ctx context.Context, token NewToken) (Token, error) {
	return call[Token](ctx, c, request{method: http.MethodPost, path: "tokens", body: token})
}

// RotateToken makes a token in place of the one with this id, which ends after the overlap. With an idempotency
// key, the same call can be repeated.
func (c *Client) RotateToken(ctx context.Context, id string, rotation Rotation, idempotencyKey string) (Token, error) {
	path := "tokens/" + url.PathEscape(id) + "/rotate"
	return call[Token](ctx, c, request{method: http.MethodPost, path: path, header: idempotent(idempotencyKey), body: rotation})
}

// Tokens returns the tokens that the caller may see, oldest first.
func (c *Client) Tokens(ctx context.Context) (List[Token], error) {
	return c.TokensOf(ctx, "")
}

// TokensOf is Tokens for the user who has a name or an id. If that is empty, it is the same as Tokens.
func (c *Client) TokensOf(ctx context.Context, user string) (List[Token], error) {
	return listAccounts[Token](ctx, c, "tokens", user)
}

// RevokeToken ends a token, and the sessions that were begun with it.
func (c *Client) RevokeToken(ctx context.Context, id string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: "tokens/" + url.PathEscape(id)}, nil)
}

// Sessions returns the sessions that the caller may see, oldest first. If user is not empty, it returns only those of
// the user who has that name or id.
func (c *Client) Sessions(ctx context.Context, user string) (List[Session], error) {
	return listAccounts[Session](ctx, c, "sessions", user)
}

// EndSession signs a browser out of the console.
func (c *Client) EndSession(ctx context.Context, id string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: "sessions/" + url.PathEscape(id)}, nil)
}

// listAccounts reads a list to its end. It asks for a page at a time, since a whole list may not fit one reply.
func listAccounts[T User | Token | Session](ctx context.Context, c *Client, path, user string) (List[T], error) {
	all := List[T]{Items: []T{}}
	for cursor := new(""); cursor != nil; {
		query := url.Values{"user": {user}, "limit": {positive(MaxAccountsPerPage)}, "cursor": {*cursor}}
		page, err := call[AccountPage[T]](ctx, c, request{method: http.MethodGet, path: withQuery(path, query)})
		if err != nil {
			return List[T]{}, err
		}
		all.Items = append(all.Items, page.Items...)
		cursor = page.NextCursor
	}
	return all, nil
}
