package shlink

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/edge/reply"
	"shortring/router/internal/front/compat"
	"shortring/router/internal/service/links"
)

const (
	timeLayout = "2006-01-02T15:04:05-07:00"

	// codeLength is the length of every generated key.
	codeLength = 7
)

type shortURL struct {
	ShortURL    string   `json:"shortUrl"`
	ShortCode   string   `json:"shortCode"`
	LongURL     string   `json:"longUrl"`
	DateCreated string   `json:"dateCreated"`
	Tags        []string `json:"tags"`
	Meta        struct {
		ValidSince *string `json:"validSince"`
		ValidUntil *string `json:"validUntil"`
		MaxVisits  *int64  `json:"maxVisits"`
	} `json:"meta"`
	Domain           *string `json:"domain"`
	Title            *string `json:"title"`
	Crawlable        bool    `json:"crawlable"`
	ForwardQuery     bool    `json:"forwardQuery"`
	VisitsSummary    *visits `json:"visitsSummary"`
	HasRedirectRules bool    `json:"hasRedirectRules"`
}

type visits struct {
	Total   int64 `json:"total"`
	NonBots int64 `json:"nonBots"`
	Bots    int64 `json:"bots"`
}

func visitsOf(clicks, bots int64) visits {
	return visits{Total: clicks + bots, NonBots: clicks, Bots: bots}
}

// show converts a link to Shlink's form. If the link's clicks could not be read, visitsSummary is null, so that a write
// that succeeded is still reported as a success.
func show(one api.Link) shortURL {
	shown := shortURL{
		ShortURL:         one.ShortURL,
		ShortCode:        one.Key,
		LongURL:          one.LongURL,
		DateCreated:      one.CreatedAt.Format(timeLayout),
		Tags:             one.Tags,
		Domain:           orNull(one.Domain),
		Title:            orNull(one.Title),
		ForwardQuery:     one.ForwardQuery,
		HasRedirectRules: len(one.Rules) > 0,
	}
	shown.Meta.MaxVisits = orNull(one.MaxClicks)
	if !one.StartsAt.IsZero() {
		shown.Meta.ValidSince = new(one.StartsAt.Format(timeLayout))
	}
	if one.ExpiresAt != nil {
		shown.Meta.ValidUntil = new(one.ExpiresAt.Format(timeLayout))
	}
	if one.Clicks != nil {
		shown.VisitsSummary = new(visitsOf(*one.Clicks, one.Bots))
	}
	return shown
}

// respond sends the link as JSON if err is nil, and otherwise returns err.
func respond(c compat.Call, one api.Link, err error) error {
	if err == nil {
		reply.JSON(c.HTTP, http.StatusOK, show(one))
	}
	return err
}

// editable holds the fields that a PATCH may change. A create accepts them too.
type editable struct {
	LongURL      api.Optional[string]   `json:"longUrl"`
	Title        api.Optional[string]   `json:"title"`
	Tags         api.Optional[[]string] `json:"tags"`
	ValidSince   api.Optional[string]   `json:"validSince"`
	ValidUntil   api.Optional[string]   `json:"validUntil"`
	MaxVisits    api.Optional[int64]    `json:"maxVisits"`
	ForwardQuery *bool                  `json:"forwardQuery"`
}

func (f editable) options() api.LinkOptions {
	options := api.LinkOptions{StartsAt: f.ValidSince, MaxClicks: f.MaxVisits}
	if f.ForwardQuery != nil {
		options.ForwardQuery = api.Some(*f.ForwardQuery)
	}
	return options
}

type creation struct {
	editable
	CustomSlug      string `json:"customSlug"`
	PathPrefix      string `json:"pathPrefix"`
	Domain          string `json:"domain"`
	FindIfExists    bool   `json:"findIfExists"`
	ShortCodeLength int    `json:"shortCodeLength"`
}

func (s server) create(c compat.Call) error {
	request, err := compat.ReadBody[creation](c)
	if err != nil {
		return err
	}
	made, err := s.add(c, request)
	return respond(c, made, err)
}

func (s server) add(c compat.Call, request creation) (api.Link, error) {
	slug := strings.TrimSpace(request.CustomSlug)
	switch {
	case slug == "" && request.PathPrefix != "":
		return api.Link{}, api.FieldErrorf(http.StatusBadRequest, "pathPrefix",
			"needs a customSlug, since a generated key begins with the name of its node")
	case slug == "" && request.ShortCodeLength != 0 && request.ShortCodeLength != codeLength:
		return api.Link{}, api.FieldErrorf(http.StatusBadRequest, "shortCodeLength",
			"must be %d, as every generated key is", codeLength)
	}
	slug = strings.ReplaceAll(request.PathPrefix+slug, " ", "-")
	c.HTTP.SetUserValue(slugKey{}, slug)
	if request.ForwardQuery == nil {
		request.ForwardQuery = new(true) // This is Shlink's default.
		// A link that was imported from Shlink's CSV does not forward the query. findIfExists must still find it, so
		// the request takes the existing link's setting instead of the default.
		if request.FindIfExists && slug != "" {
			if found, err := compat.Get(c.Ctx, s.Links, c.Caller.On(request.Domain), slug); err == nil {
				request.ForwardQuery = &found.ForwardQuery
			}
		}
	}
	made, _, err := s.Links.Create(c.Ctx, c.Caller, api.NewLink{
		LongURL: request.LongURL.Value, CustomAlias: slug, Domain: request.Domain,
		Title: request.Title.Value, Tags: request.Tags.Value,
		ExpiresAt: request.ValidUntil.Value, Reuse: request.FindIfExists, LinkOptions: request.options(),
	}, "")
	return made, err
}

func (s server) shorten(c compat.Call) error {
	format, err := c.Query.Choice("format", "json", "txt")
	if err != nil {
		return err
	}
	made, err := s.add(c, creation{
		editable: editable{LongURL: api.Some(c.Query.Get("longUrl"))}, Domain: c.Query.Get("domain"),
	})
	wantsText := c.Query.Get("format") == "" &&
		strings.HasPrefix(string(c.HTTP.Request.Header.Peek("Accept")), "text/plain")
	if err != nil || format == "json" && !wantsText {
		return respond(c, made, err)
	}
	reply.Bytes(c.HTTP, http.StatusOK, "text/plain; charset=utf-8", []byte(made.ShortURL))
	return nil
}

func (s server) find(c compat.Call) (api.Link, error) {
	return compat.Get(c.Ctx, s.Links, c.Caller.On(c.Query.Get("domain")), compat.Name(c.HTTP))
}

func (s server) get(c compat.Call) error {
	found, err := s.find(c)
	return respond(c, found, cmp.Or(err, links.ClicksKnown(found)))
}

func (s server) edit(c compat.Call) error {
	fields, bodyErr := compat.ReadBody[editable](c)
	found, err := s.find(c)
	if err = cmp.Or(bodyErr, err); err != nil {
		return err
	}
	// Shlink's web client sends back every field. An unchanged expiry is left out of the edit, because setting an
	// expiry in the past would be refused.
	until, err := link.ParseTime(fields.ValidUntil.Value, link.EndOfDay)
	if err == nil && found.ExpiresAt != nil && until.Equal(found.ExpiresAt.Truncate(time.Second)) {
		fields.ValidUntil.Given = false
	}
	edited, err := s.Links.Edit(c.Ctx, c.Caller.On(c.Query.Get("domain")), links.Target{Key: found.Key}, api.LinkEdit{
		LongURL: fields.LongURL, Title: fields.Title, Tags: fields.Tags,
		ExpiresAt: fields.ValidUntil, LinkOptions: fields.options(),
	})
	return respond(c, edited, err)
}

func (s server) delete(c compat.Call) error {
	found, err := s.find(c)
	if err != nil {
		return err
	}
	c.HTTP.SetStatusCode(http.StatusNoContent)
	return s.Links.Delete(c.Ctx, c.Caller.On(c.Query.Get("domain")), links.Target{Key: found.Key})
}
