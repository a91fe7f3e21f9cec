package bitly

import (
	"net/http"
	"strings"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/router/internal/edge/reply"
	"shortring/router/internal/front/compat"
	"shortring/router/internal/policy/hosts"
	"shortring/router/internal/service/links"
)

// expanded holds the fields of a link that /expand returns.
type expanded struct {
	ID        string `json:"id"`
	Link      string `json:"link"`
	LongURL   string `json:"long_url"`
	CreatedAt string `json:"created_at"`
}

type bitlink struct {
	expanded
	Title          string   `json:"title,omitempty"`
	ExpirationAt   string   `json:"expiration_at,omitempty"`
	Archived       bool     `json:"archived"`
	Tags           []string `json:"tags"`
	CustomBitlinks []string `json:"custom_bitlinks"`
	Deeplinks      []string `json:"deeplinks"`
	References     struct {
		Group string `json:"group"`
	} `json:"references"`
}

// show converts a link to Bitly's form.
func show(caller links.Caller, one api.Link) bitlink {
	shown := bitlink{
		expanded: expanded{
			ID: compat.WithoutScheme(one.ShortURL), Link: one.ShortURL, LongURL: one.LongURL,
			CreatedAt: one.CreatedAt.Format(timeLayout),
		},
		Title: one.Title, Tags: one.Tags, CustomBitlinks: []string{}, Deeplinks: []string{},
	}
	shown.References.Group = groupURL(caller)
	if one.ExpiresAt != nil {
		shown.ExpirationAt = one.ExpiresAt.Format(timeLayout)
	}
	return shown
}

// ourDomain maps "bit.ly" to our default domain, because clients send that name even if the user chose no domain. It
// returns any other name unchanged.
func ourDomain(typed string) string {
	if strings.EqualFold(strings.TrimSpace(typed), "bit.ly") {
		return hosts.DefaultName
	}
	return typed
}

// create makes a link, or returns an existing one that matches. It ignores group_guid: there is only one group, so a
// script may keep sending the value that it used with Bitly.
func (s server) create(c compat.Call) error {
	request, err := compat.ReadBody[struct {
		LongURL      string   `json:"long_url"`
		Domain       string   `json:"domain"`
		Title        string   `json:"title"`
		Tags         []string `json:"tags"`
		Keyword      string   `json:"keyword"`
		ExpirationAt string   `json:"expiration_at"`
		ForceNewLink bool     `json:"force_new_link"`
	}](c, "group_guid")
	if err != nil {
		return err
	}
	made, reused, err := s.Links.Create(c.Ctx, c.Caller, api.NewLink{
		LongURL: request.LongURL, Domain: ourDomain(request.Domain), Title: compat.Title(request.Title), Tags: request.Tags,
		CustomAlias: request.Keyword, ExpiresAt: compat.RFC3339(request.ExpirationAt), Reuse: !request.ForceNewLink,
	}, "")
	if reused {
		return respond(c, http.StatusOK, show(c.Caller, made), err)
	}
	return respond(c, http.StatusCreated, show(c.Caller, made), err)
}

// respond sends the value as JSON if err is nil, and otherwise returns err.
func respond[T any](c compat.Call, status int, value T, err error) error {
	if err == nil {
		reply.JSON(c.HTTP, status, value)
	}
	return err
}

// find returns the link with a Bitly id ("domain/key"), and a copy of the caller that is set to the link's domain.
func (s server) find(c compat.Call, id string) (api.Link, links.Caller, error) {
	return s.findFor(c, access.ReadLink, id)
}

// findFor is find for a caller who wants to do another action to the link than to read it.
func (s server) findFor(c compat.Call, action access.Action, id string) (api.Link, links.Caller, error) {
	domain, key := compat.Split(c.Caller.Site, id)
	caller := c.Caller.On(ourDomain(domain))
	found, err := compat.GetFor(c.Ctx, s.Links, caller, action, key)
	return found, caller, err
}

func (s server) expand(c compat.Call) error {
	request, err := compat.ReadBody[struct {
		ID string `json:"bitlink_id"`
	}](c, "domain")
	if err != nil {
		return err
	}
	if request.ID == "" {
		return api.FieldErrorf(http.StatusBadRequest, "bitlink_id", "must be a domain, a slash and a key")
	}
	found, _, err := s.find(c, request.ID)
	return respond(c, http.StatusOK, show(c.Caller, found).expanded, err)
}

func (s server) get(c compat.Call) error {
	found, _, err := s.find(c, compat.Name(c.HTTP))
	return respond(c, http.StatusOK, show(c.Caller, found), err)
}

// edit changes a link. It ignores the read-only fields, so that a client can send back a complete link that it fetched.
func (s server) edit(c compat.Call) error {
	request, err := compat.ReadBody[struct {
		LongURL      api.Optional[string]   `json:"long_url"`
		Title        api.Optional[string]   `json:"title"`
		Tags         api.Optional[[]string] `json:"tags"`
		ExpirationAt api.Optional[string]   `json:"expiration_at"`
	}](c, "id", "link", "domain", "group_guid", "created_at", "modified_at", "created_by", "client_id", "references")
	if err != nil {
		return err
	}
	found, caller, err := s.find(c, compat.Name(c.HTTP))
	if err != nil {
		return err
	}
	// An unchanged expiry is left out of the edit, because setting an expiry in the past would be refused.
	if request.ExpirationAt.Value == show(caller, found).ExpirationAt {
		request.ExpirationAt.Given = false
	}
	request.ExpirationAt.Value = compat.RFC3339(request.ExpirationAt.Value)
	request.Title.Value = compat.Title(request.Title.Value)
	// Clients in Go send "" and null for these two fields when they have not set them. An empty list clears the tags.
	request.LongURL.Given = request.LongURL.Value != ""
	request.Tags.Given = request.Tags.Value != nil
	edited, err := s.Links.Edit(c.Ctx, caller, links.Target{Key: found.Key}, api.LinkEdit{
		LongURL: request.LongURL, Title: request.Title, Tags: request.Tags, ExpiresAt: request.ExpirationAt,
	})
	return respond(c, http.StatusOK, show(caller, edited), err)
}

func (s server) delete(c compat.Call) error {
	type deleted struct {
		ID string `json:"id"`
	}
	found, caller, err := s.find(c, compat.Name(c.HTTP))
	if err != nil {
		return err
	}
	return respond(c, http.StatusOK, struct {
		Links []deleted `json:"links_deleted"`
	}{[]deleted{{show(caller, found).ID}}}, s.Links.Delete(c.Ctx, caller, links.Target{Key: found.Key}))
}
