package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/term"

	"shortring/internal/api"
)

type userInvite struct {
	User     string `arg:"" help:"The user's name or id, or a name for a new user."`
	Role     string `help:"The role of a new user: admin, editor, contributor, author (the default) or viewer."`
	Team     string `help:"A team to put them in, by name or id. A manager must name a team that they manage."`
	TeamRole string `help:"Their role in that team: manager, member (the default) or reader."`
}

func (c *userInvite) Run(ctx context.Context, client *api.Client, out *output) error {
	invitation, err := client.Invite(ctx, api.NewInvitation{User: c.User, Role: c.Role, Team: c.Team, TeamRole: c.TeamRole})
	if err != nil {
		return err
	}
	if !out.json {
		if invitation.NewUser {
			out.note("Added the user %s.", invitation.UserName)
		} else {
			out.note("The user %s exists already, and keeps their tokens.", invitation.UserName)
		}
		out.note("Send this link to %s in private: whoever opens it can set their password. It works once, until %s.",
			invitation.UserName, formatTime(invitation.ExpiresAt))
	}
	return show(out, invitation, row(invitation.URL))
}

type userPassword struct{}

func (userPassword) Run(ctx context.Context, client *api.Client, out *output) error {
	read := readPasswordLines
	if isTerminal(os.Stdin) {
		read = func() (api.PasswordChange, error) { return askForPasswords(out) }
		// An interrupt may come while the terminal hides what is typed.
		if state, err := term.GetState(int(os.Stdin.Fd())); err == nil {
			defer func() { _ = term.Restore(int(os.Stdin.Fd()), state) }()
		}
	}
	var change api.PasswordChange
	done := make(chan error, 1)
	go func() {
		var err error
		change, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil {
			return err
		}
	case <-ctx.Done():
		return errors.New("nothing was changed")
	}
	if err := client.ChangePassword(ctx, change); err != nil {
		return err
	}
	return out.done("changed", "password")
}

// readPasswordLines reads the current password and the new one from standard input. No flag takes them, since other
// users of the machine can see a command's flags.
func readPasswordLines() (change api.PasswordChange, err error) {
	lines := bufio.NewScanner(os.Stdin)
	for _, password := range []*string{&change.Current, &change.New} {
		if !lines.Scan() {
			return change, errors.New("standard input must have two lines: the current password, and the new one")
		}
		*password = lines.Text()
	}
	return change, nil
}

// askForPasswords asks at the terminal, which does not show what is typed.
func askForPasswords(out *output) (api.PasswordChange, error) {
	var answers []string
	for _, question := range []string{"Current password: ", "New password: ", "New password again: "} {
		fmt.Fprint(out.stderr, question)
		answer, err := term.ReadPassword(int(os.Stdin.Fd()))
		fmt.Fprintln(out.stderr)
		if err != nil {
			return api.PasswordChange{}, fmt.Errorf("read a password: %w", err)
		}
		answers = append(answers, string(answer))
	}
	if answers[1] != answers[2] {
		return api.PasswordChange{}, errors.New("the two new passwords differ, so nothing was changed")
	}
	return api.PasswordChange{Current: answers[0], New: answers[1]}, nil
}
