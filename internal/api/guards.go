package api

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"time"

	"shortring/internal/link"
)

// Limit is a rule of the rate limits.
type Limit struct {
	Name  string `json:"name"`
	Route string `json:"route"`
	By    string `json:"by"`
	Rate  string `json:"rate"`
	Burst int64  `json:"burst"`
	// User is the id of the only user to whom the rule applies. It is empty if the rule applies to everyone.
	User string `json:"user"`
	Off  bool   `json:"off"`
	// Default says that the rule is as shortring ships it.
	Default bool `json:"default"`
}

// LimitFields describes a new rule, or what to change in one. A rule is on unless Off is set.
type LimitFields struct {
	Route string           `json:"route,omitempty"`
	By    string           `json:"by,omitempty"`
	Rate  string           `json:"rate,omitempty"`
	Burst int64            `json:"burst,omitempty"`
	User  Optional[string] `json:"user,omitzero"`
	Off   bool             `json:"off,omitempty"`
}

// AuditQuery asks for a page of the audit log. Its fields are sent as query parameters.
type AuditQuery struct {
	User, Kind, Action, Subject string
	From, To                    string
	Limit                       int
	Cursor                      string
}

// AuditEntry is one thing that someone did.
type AuditEntry struct {
	Time time.Time `json:"time"`
	// UserID is empty for what shortring did by itself. UserName is empty then too, and for a user who was erased.
	UserID   string `json:"user_id"`
	UserName string `json:"user_name"`
	// TokenID is the id of the token that the user came with. For a sign-in through a provider, it is the session's id.
	TokenID   string `json:"token_id"`
	TokenName string `json:"token_name,omitempty"`
	Action    string `json:"action"`
	Kind      string `json:"kind"`
	// Subject is what was acted on: the stored key of a link, the id of a user, a token or a session, a host, or the
	// name of a rule or a prefix. A stored key ends in "=" and a label, unless it is on the default domain.
	Subject string `json:"subject"`
	// SubjectName is the last name of a subject that is a user, a team or a token. SubjectUserName is that of the
	// user whom a token or a session belongs to, or who joined or left a team.
	SubjectName     string `json:"subject_name,omitempty"`
	SubjectUserName string `json:"subject_user_name,omitempty"`
	// Allow says whether a host's entry allows the host or blocks it. It is nil for any other subject, and for an entry
	// that a release of format 1 recorded.
	Allow  *bool    `json:"allow,omitempty"`
	Fields []string `json:"fields"`
}

// DescribeSubject returns the subject for people to read: a user or a token by its name, and a host with whether it is
// allowed or blocked. If nothing more is known of the subject, it returns Subject.
func (e AuditEntry) DescribeSubject() string {
	name := cmp.Or(e.SubjectName, e.displaySubject())
	switch {
	case e.SubjectUserName != "" && e.Kind == "team":
		return name + ": " + e.SubjectUserName
	case e.SubjectUserName != "":
		return name + " of " + e.SubjectUserName
	case e.Allow == nil:
		return name
	case *e.Allow:
		return name + " (allowed)"
	}
	return name + " (blocked)"
}

// displaySubject returns the subject, with an international domain in Unicode.
func (e AuditEntry) displaySubject() string {
	switch e.Kind {
	case "domain":
		return link.DisplayHost(e.Subject)
	case "block":
		return link.DescribeHost(e.Subject)
	case "link":
		key, label := link.Split(e.Subject)
		return link.Stored(key, link.DisplayHost(label))
	}
	return e.Subject
}

// AuditPage is part of the audit log, newest first. The log has ended when NextCursor is nil.
type AuditPage struct {
	Items           []AuditEntry `json:"items"`
	NextCursor      *string      `json:"next_cursor"`
	MissingPrefixes []string     `json:"missing_prefixes,omitempty"`
	// EntriesLostAt is set if a shard has lost its entries from before this time, and the query reaches back that far.
	EntriesLostAt time.Time `json:"entries_lost_at,omitzero"`
}

// Step is the request for the next part of a change to many links, which takes several calls. Cursor comes from the
// previous call's Progress.
type Step struct {
	Cursor string `json:"cursor,omitempty"`
}

// Limits returns all rules of the rate limits.
func (c *Client) Limits(ctx context.Context) (List[Limit], error) {
	return call[List[Limit]](ctx, c, request{method: http.MethodGet, path: "limits"})
}

// SetLimit adds or changes a rule of the rate limits.
func (c *Client) SetLimit(ctx context.Context, name string, fields LimitFields) (Limit, error) {
	return call[Limit](ctx, c, request{method: http.MethodPatch, path: "limits/" + url.PathEscape(name), body: fields})
}

// RemoveLimit removes a rule of the rate limits.
func (c *Client) RemoveLimit(ctx context.Context, name string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: "limits/" + url.PathEscape(name)}, nil)
}

// Audit returns a page of the audit log.
func (c *Client) Audit(ctx context.Context, query AuditQuery) (AuditPage, error) {
	return call[AuditPage](ctx, c, request{method: http.MethodGet, path: withQuery("audit", url.Values{
		"user": {query.User}, "kind": {query.Kind}, "action": {query.Action}, "subject": {query.Subject},
		"from": {query.From}, "to": {query.To}, "limit": {positive(query.Limit)}, "cursor": {query.Cursor},
	})})
}

// EraseUser does one step of erasing a user's links. The last step removes the user.
func (c *Client) EraseUser(ctx context.Context, user, cursor string) (Progress, error) {
	path := "users/" + url.PathEscape(user) + "/erase"
	return call[Progress](ctx, c, request{method: http.MethodPost, path: path, body: Step{Cursor: cursor}})
}
