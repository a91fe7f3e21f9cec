package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"strconv"
	"strings"

	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/internal/plaintext"
)

type domainCommand struct {
	clientFlags
	Add    domainAdd    `cmd:"" help:"Add a domain, with keys of its own. Then point its host at the routers."`
	Edit   domainEdit   `cmd:"" help:"Change a domain's hosts, its random keys, or where its visits end. The default domain is named default."`
	List   domainList   `cmd:"" help:"List the domains."`
	Remove domainRemove `cmd:"" help:"Stop serving a domain. Its links and pages are kept, and come back if it is added again."`
}

// domainFlags holds the flags that "domain add" and "domain edit" share. A flag that is given as "" clears its setting.
type domainFlags struct {
	AddHost      []string `placeholder:"HOST" help:"Another host that serves the same links. Repeat it for more."`
	RootURL      *string  `placeholder:"URL" help:"Where a visit with no key leads."`
	NotFoundURL  *string  `placeholder:"URL" help:"Where a visit to an unknown key leads."`
	NotFoundPage *string  `placeholder:"FILE" help:"An HTML page for an unknown key, sent with 404."`
	ExpiredURL   *string  `placeholder:"URL" help:"Where a visit to an expired link leads."`
	ExpiredPage  *string  `placeholder:"FILE" help:"An HTML page for an expired link, sent with 410."`
	KeyLength    *int     `placeholder:"N" help:"The length of the domain's random keys, from 5 to 22. At first it is 7."`
	Readable     *bool    `negatable:"" help:"Draw keys that are easy to type from print: lower case, and no 0, 1, i, l or o."`
	LooseAliases *bool    `negatable:"" help:"Ignore letter case, hyphens and underscores in aliases, so that On-Call is oncall."`
}

func (f domainFlags) fields() (api.DomainFields, error) {
	notFound, notFoundErr := readPage(f.NotFoundPage)
	expired, expiredErr := readPage(f.ExpiredPage)
	return api.DomainFields{
		AddHosts:     f.AddHost,
		RootURL:      optional(f.RootURL),
		NotFoundURL:  optional(f.NotFoundURL),
		ExpiredURL:   optional(f.ExpiredURL),
		NotFoundPage: notFound,
		ExpiredPage:  expired,
		KeyLength:    optional(f.KeyLength),
		Readable:     optional(f.Readable),
		LooseAliases: optional(f.LooseAliases),
	}, cmp.Or(notFoundErr, expiredErr)
}

// readPage returns the content of the HTML file that a flag names. A nil path leaves the page unchanged, and an empty
// path clears it.
func readPage(path *string) (api.Optional[string], error) {
	if path == nil || *path == "" {
		return optional(path), nil
	}
	file, err := os.Open(*path)
	if err != nil {
		return api.Optional[string]{}, err
	}
	defer file.Close() //nolint:errcheck // The file is only read.
	page, err := plaintext.Read(file, api.MaxPageBytes+1)
	switch {
	case errors.Is(err, plaintext.ErrNotUTF8):
		err = fmt.Errorf("%s is not in UTF-8; save it as that", *path)
	case err != nil:
	case len(page) > api.MaxPageBytes:
		err = fmt.Errorf("%s is over a page's limit of %d KiB; link to its images and styles",
			*path, api.MaxPageBytes>>10)
	case strings.TrimSpace(page) == "":
		err = fmt.Errorf(`%s is empty; to take a page off, give "" as its file`, *path)
	}
	return api.Some(page), err
}

type domainAdd struct {
	Host string `arg:"" help:"The host in its short links, such as go.example.com; or a URL, if they are not https or have a port."`
	domainFlags
}

func (c *domainAdd) Run(ctx context.Context, client *api.Client, out *output) error {
	fields, err := c.fields()
	if err != nil {
		return err
	}
	added, err := client.AddDomain(ctx, api.NewDomain{Host: c.Host, DomainFields: fields})
	if err != nil {
		return err
	}
	return showChangedDomain(ctx, client, out, added)
}

type domainArgument struct {
	Domain string `arg:"" help:"Any of the domain's hosts, or default."`
}

// name returns the host that the argument names. The argument may be a URL, but only its host goes into the request's
// path, because some proxies would not pass on the slashes.
func (a domainArgument) name() (string, error) {
	host, err := link.ParseHost(a.Domain)
	if err != nil {
		return "", fmt.Errorf("<domain> %w", err)
	}
	return host, nil
}

type domainEdit struct {
	domainArgument
	domainFlags
	RemoveHost []string `placeholder:"HOST" help:"A host that serves these links no more. It then answers 410, until it is added to a domain again."`
	BaseURL    string   `placeholder:"URL" help:"What its short links begin with."`
}

func (c *domainEdit) Run(ctx context.Context, client *api.Client, out *output) error {
	name, nameErr := c.name()
	fields, err := c.fields()
	if err := cmp.Or(nameErr, err); err != nil {
		return err
	}
	fields.RemoveHosts = c.RemoveHost
	fields.BaseURL = c.BaseURL
	if reflect.ValueOf(fields).IsZero() {
		return errors.New("nothing to change: pass one of the flags that --help lists")
	}
	edited, err := client.EditDomain(ctx, name, fields)
	if err != nil {
		return err
	}
	return showChangedDomain(ctx, client, out, edited)
}

type domainList struct{}

func (domainList) Run(ctx context.Context, client *api.Client, out *output) error {
	all, err := client.Domains(ctx)
	if err != nil {
		return err
	}
	return show(out, all, domainRows(all.Items...)...)
}

type domainRemove struct{ domainArgument }

func (c *domainRemove) Run(ctx context.Context, client *api.Client, out *output) error {
	name, err := c.name()
	if err == nil {
		err = client.RemoveDomain(ctx, name)
	}
	if err != nil {
		return err
	}
	return out.done("removed", name)
}

// showChangedDomain prints a domain once all its older aliases have their loose forms, if the change has left any without.
func showChangedDomain(ctx context.Context, client *api.Client, out *output, domain api.Domain) error {
	for domain.LoosenCursor != nil {
		progress, err := client.Loosen(ctx, domain.Name, *domain.LoosenCursor)
		if err != nil {
			return fmt.Errorf("some older aliases work only as they are spelt, until you turn loose aliases off and on again: %w", err)
		}
		domain.LoosenCursor = progress.NextCursor
	}
	return show(out, domain, domainRows(domain)...)
}

func domainRows(domains ...api.Domain) [][]string {
	answer := func(url, page string) string {
		if page != "" {
			return "(page)"
		}
		return cmp.Or(url, "-")
	}
	rows := [][]string{row("NAME", "SHORT LINKS", "HOSTS", "ROOT", "NOT FOUND", "EXPIRED", "KEYS")}
	for _, d := range domains {
		if d.Removed {
			d.BaseURL = "(removed)"
		}
		// A router of the first release reports no length.
		keys := strconv.Itoa(cmp.Or(d.KeyLength, link.DefaultKeyLength))
		if d.Readable {
			keys += ",readable"
		}
		if d.LooseAliases {
			keys += ",loose"
		}
		hosts := cmp.Or(strings.Join(link.DisplayHosts(d.Hosts), ","), "-")
		rows = append(rows, row(link.DisplayHost(d.Name), link.DisplayURL(d.BaseURL), hosts,
			answer(d.RootURL, ""), answer(d.NotFoundURL, d.NotFoundPage), answer(d.ExpiredURL, d.ExpiredPage), keys))
	}
	return rows
}
