package api

import (
	"context"
	"net/http"
	"time"
)

// InvitationPath is the path of the console's page at which an invitation is used. Its parameter "code" has the secret.
const InvitationPath = "/admin/invitation"

// NewInvitation asks for a link at which a user sets their password.
type NewInvitation struct {
	// User is the name or id of a user, or the name of one to add.
	User string `json:"user"`
	// Role is the role of a user who is added. If it is empty, they are an author.
	Role string `json:"role,omitempty"`
	// Team is the name or id of a team to put the user in, and TeamRole is their role there.
	Team     string `json:"team,omitempty"`
	TeamRole string `json:"team_role,omitempty"`
}

// Invitation is a link that works once. It can never be seen again.
type Invitation struct {
	URL      string `json:"url"`
	UserID   string `json:"user_id"`
	UserName string `json:"user_name"`
	// NewUser says that the user was added for this invitation.
	NewUser   bool      `json:"new_user"`
	ExpiresAt time.Time `json:"expires_at"`
}

// PasswordChange asks to change the caller's password.
type PasswordChange struct {
	Current string `json:"current_password"`
	New     string `json:"new_password"`
}

// Invite makes a link at which a user sets their password, and adds the user if they are new.
func (c *Client) Invite(ctx context.Context, invitation NewInvitation) (Invitation, error) {
	return call[Invitation](ctx, c, request{method: http.MethodPost, path: "invitations", body: invitation})
}

// ChangePassword changes the caller's password.
func (c *Client) ChangePassword(ctx context.Context, change PasswordChange) error {
	return c.do(ctx, request{method: http.MethodPost, path: "me/password", body: change}, nil)
}
