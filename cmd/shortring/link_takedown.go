package main

import (
	"context"
	"errors"
	"fmt"

	"shortring/internal/api"
)

// takedownScope is one link, or for an admin many.
type takedownScope struct {
	Key   string `arg:"" optional:"" help:"A key, or a whole short link."`
	Owner string `placeholder:"USER" help:"All links of this user, or of \"public\". For admins."`
	Host  string `help:"All links to exactly this host. For admins."`
}

func (s *takedownScope) Validate() error {
	if (s.Key == "") == (s.Owner == "" && s.Host == "") {
		return errors.New("give either a <key>, or --owner or --host")
	}
	return nil
}

func (s *takedownScope) set(ctx context.Context, client *api.Client, out *output, done string, disabled bool) error {
	if s.Key != "" {
		one := keyArgument{Key: s.Key}
		return out.link(one.on(client).EditLink(ctx, one.key(), api.LinkEdit{Disabled: api.Some(disabled)}, 0))
	}
	return inSteps(out, done, func(cursor string) (api.Progress, error) {
		return client.TakeDown(ctx, api.Takedown{Owner: s.Owner, Host: s.Host, Lift: !disabled, Cursor: cursor})
	})
}

// inSteps sees a change to any number of links through.
func inSteps(out *output, done string, step func(cursor string) (api.Progress, error)) error {
	all := api.Progress{NextCursor: new("")}
	for all.NextCursor != nil {
		progress, err := step(*all.NextCursor)
		if err != nil {
			if all.Changed > 0 && !out.json {
				out.note("Links %s so far: %d. Run the command again for the rest.", done, all.Changed)
			}
			return err
		}
		all.Changed, all.NextCursor = all.Changed+progress.Changed, progress.NextCursor
	}
	return show(out, all, row(fmt.Sprintf("links %s: %d", done, all.Changed)))
}

type linkDisable struct{ takedownScope }

func (c *linkDisable) Run(ctx context.Context, client *api.Client, out *output) error {
	return c.set(ctx, client, out, "disabled", true)
}

type linkEnable struct{ takedownScope }

func (c *linkEnable) Run(ctx context.Context, client *api.Client, out *output) error {
	return c.set(ctx, client, out, "enabled", false)
}
