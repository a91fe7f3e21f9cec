package main

import (
	"context"
	"errors"

	"shortring/internal/api"
)

// takedownScope selects the links that "link disable" or "link enable" changes: a single link, or for an admin, all
// links of an owner or to a host.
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

// set disables or enables the selected links. done is the past participle that describes the change in the output.
func (s *takedownScope) set(ctx context.Context, client *api.Client, out *output, done string, disabled bool) error {
	if s.Key != "" {
		one := keyArgument{Key: s.Key}
		return out.link(one.on(client).EditLink(ctx, one.key(), api.LinkEdit{Disabled: api.Some(disabled)}, 0))
	}
	return inSteps(out, done, func(cursor string) (api.Progress, error) {
		return client.TakeDown(ctx, api.Takedown{Owner: s.Owner, Host: s.Host, Lift: !disabled, Cursor: cursor})
	})
}

type linkDisable struct{ takedownScope }

func (c *linkDisable) Run(ctx context.Context, client *api.Client, out *output) error {
	return c.set(ctx, client, out, "disabled", true)
}

type linkEnable struct{ takedownScope }

func (c *linkEnable) Run(ctx context.Context, client *api.Client, out *output) error {
	return c.set(ctx, client, out, "enabled", false)
}
