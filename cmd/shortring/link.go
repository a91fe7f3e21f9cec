package main

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"reflect"
	"strconv"
	"strings"

	"shortring/internal/api"
	"shortring/internal/link"
)

type linkCommand struct {
	linkClientFlags

	Add     linkAdd     `cmd:"" help:"Shorten a URL, or a file of them, and print the short links."`
	Get     linkGet     `cmd:"" help:"Show a link."`
	List    linkList    `cmd:"" help:"List or search links, newest first."`
	Similar linkSimilar `cmd:"" help:"List the links that a mistyped key may mean."`
	Stats   linkStats   `cmd:"" help:"Show a link's clicks, with a chart."`
	QR      linkQR      `cmd:"" name:"qr" help:"Save a link's QR code as PNG or SVG."`
	Edit    linkEdit    `cmd:"" help:"Change, disable or enable a link."`
	Disable linkDisable `cmd:"" help:"Answer visits with 410: for one link, or all of an owner or to a host."`
	Enable  linkEnable  `cmd:"" help:"Undo a disable."`
	Tag     linkTag     `cmd:"" help:"Add, remove or replace tags on many links."`
	Delete  linkDelete  `cmd:"" help:"Delete links. They can be restored, and their keys stay taken."`
	Restore linkRestore `cmd:"" help:"Undo a delete."`
	Erase   linkErase   `cmd:"" help:"Remove a link's content for good. Its key stays taken."`
	History linkHistory `cmd:"" help:"Show who changed what in a link, newest first."`
	Revert  linkRevert  `cmd:"" help:"Make a link as it was at an earlier revision."`
	Reclaim linkReclaim `cmd:"" help:"Make a new link under an alias that was erased. Only for admins."`
}

type keyArgument struct {
	Key string `arg:"" help:"A key, or a whole short link. Put -- before a key that starts with a dash."`
}

// key returns the link's key, whether the argument is a key or a full short URL. The key of a short URL begins with
// the base path, if there is one. Only the server knows that path, so the server takes it off.
func (a keyArgument) key() string {
	if short, err := url.Parse(link.TrimKey(a.Key)); err == nil && short.Host != "" {
		return strings.TrimPrefix(short.Path, "/")
	}
	return strings.TrimPrefix(a.Key, "/")
}

// on returns a client for the link's domain. If the argument is a full short URL, its host selects the domain.
// Otherwise on returns client unchanged.
func (a keyArgument) on(client *api.Client) *api.Client {
	host := a.host()
	if host != "" {
		return client.On(api.AsVisited + host)
	}
	return client
}

// host returns the host of the argument if that is a full short URL, and otherwise "".
func (a keyArgument) host() string {
	if short, err := url.Parse(link.TrimKey(a.Key)); err == nil {
		return short.Host
	}
	return ""
}

type linkGet struct{ keyArgument }

func (c *linkGet) Run(ctx context.Context, client *api.Client, out *output) error {
	return out.link(c.on(client).Link(ctx, c.key()))
}

type linkEdit struct {
	keyArgument
	URL        *string  `help:"A new destination."`
	Expires    *string  `placeholder:"TIME" help:"A new expiry, or \"\" for none."`
	Title      *string  `help:"A new title, or \"\" for none."`
	Tag        []string `help:"The new tags, in place of the old, or \"\" for none."`
	Notes      *string  `placeholder:"TEXT" help:"New notes, or \"\" for none."`
	Owner      *string  `placeholder:"USER" help:"A new owner."`
	Team       *string  `placeholder:"TEAM" help:"A new team, or \"\" for none."`
	FurtherKey []string `placeholder:"KEY" help:"Another key that leads to the link. Repeat it for all that the link is to have, or give \"\" for none."`
	Disable    bool     `xor:"state" help:"Answer visits with 410, until the link is enabled."`
	Enable     bool     `xor:"state" help:"Undo --disable."`
	IfRevision uint64   `placeholder:"N" help:"Change the link only if it is still at this revision."`
	optionFlags
}

func (c *linkEdit) Run(ctx context.Context, client *api.Client, out *output) (err error) {
	client = c.on(client)
	var old api.Link
	if c.options(old.UTM).UTM.Given {
		// The API sets all five UTM parameters at once, so read the link to keep those that no flag changes.
		old, err = client.Link(ctx, c.key())
		if err != nil {
			return err
		}
	}
	edit := api.LinkEdit{
		LongURL:     optional(c.URL),
		ExpiresAt:   optional(c.Expires),
		Title:       optional(c.Title),
		Tags:        api.Optional[[]string]{Given: c.Tag != nil, Value: c.Tag},
		Notes:       optional(c.Notes),
		Owner:       optional(c.Owner),
		Team:        optional(c.Team),
		FurtherKeys: api.Optional[[]string]{Given: c.FurtherKey != nil, Value: c.FurtherKey},
		Disabled:    api.Optional[bool]{Given: c.Disable || c.Enable, Value: c.Disable},
		LinkOptions: c.options(old.UTM),
	}
	if reflect.ValueOf(edit).IsZero() {
		return errors.New("nothing to change: pass --url, --expires, --title, --tag, --notes, --owner, --team, " +
			"--disable, --enable or an option that --help lists")
	}
	return out.link(client.EditLink(ctx, c.key(), edit, cmp.Or(c.IfRevision, old.Revision)))
}

type linkRestore struct{ keyArgument }

func (c *linkRestore) Run(ctx context.Context, client *api.Client, out *output) error {
	return out.link(c.on(client).RestoreLink(ctx, c.key()))
}

type linkErase struct{ keyArgument }

func (c *linkErase) Run(ctx context.Context, client *api.Client, out *output) error {
	if err := c.on(client).EraseLink(ctx, c.key()); err != nil {
		return err
	}
	return out.done("erased", c.key())
}

// displayShortURL returns a link's short URL as a table for people shows it, with its host in Unicode.
func displayShortURL(of api.Link) string {
	return link.DisplayURL(of.ShortURL)
}

// link prints the link that an API call returned. If the call failed, it returns that error instead.
func (out *output) link(link api.Link, err error) error {
	if err != nil {
		return err
	}
	rows := [][]string{
		row("key", link.Key),
		row("short URL", displayShortURL(link)),
		row("long URL", link.LongURL),
		row("state", stateOf(link)),
	}
	if len(link.FurtherKeys) > 0 {
		rows = append(rows, row("further keys", strings.Join(link.FurtherKeys, ", ")))
	}
	if link.Title != "" {
		rows = append(rows, row("title", link.Title))
	}
	if link.Team != "" {
		rows = append(rows, row("team", link.Team))
	}
	if len(link.Tags) > 0 {
		rows = append(rows, row("tags", strings.Join(link.Tags, ", ")))
	}
	rows = append(rows, notesRows(link.Notes)...)
	if link.ExpiresAt != nil {
		rows = append(rows, row("expires", formatTime(*link.ExpiresAt)))
	}
	if link.LastClickAt == nil {
		rows = append(rows, row("clicks", clicksOf(link)))
	} else {
		rows = append(rows, row("clicks", clicksOf(link)+", the last at "+formatTime(*link.LastClickAt)))
	}
	rows = append(rows, optionRows(link)...)
	rows = append(rows,
		row("owner", cmp.Or(link.OwnerName, link.Owner)),
		row("created", formatTime(link.CreatedAt)),
		row("updated", formatTime(link.UpdatedAt)+" by "+cmp.Or(link.UpdatedByName, link.UpdatedBy)),
		row("revision", strconv.FormatUint(link.Revision, 10)),
	)
	return show(out, link, rows...)
}

// notesRows returns a row for each line of a link's notes. A tab would begin another column, so it becomes a space.
func notesRows(notes string) (rows [][]string) {
	label := "notes"
	for line := range strings.Lines(notes) {
		// An empty line is shown as a space, since a row with no second cell would end the alignment of the columns.
		text := cmp.Or(strings.TrimSuffix(line, "\n"), " ")
		rows = append(rows, row(label, strings.ReplaceAll(text, "\t", " ")))
		label = ""
	}
	return rows
}

// stateOf returns the state to print for a link. It is more specific than the stored state if the link has expired, has
// no clicks left or was taken down.
func stateOf(link api.Link) string {
	if link.State == "active" && link.Expired {
		return "expired"
	}
	if link.State == "active" && link.ClicksLeft != nil && *link.ClicksLeft == 0 {
		return "used-up"
	}
	if link.State == "disabled" && link.TakenDown {
		return "taken-down"
	}
	return link.State
}

func clicksOf(link api.Link) string {
	if link.Clicks == nil {
		return "?"
	}
	return strconv.FormatInt(*link.Clicks, 10)
}
