package shlink

import (
	"cmp"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"shortring/internal/api"
	"shortring/internal/link"
	"shortring/router/internal/edge/reply"
	"shortring/router/internal/front/compat"
	"shortring/router/internal/service/links"
)

const (
	defaultPageSize = 10
	// allItems is the page size that asks for the entire list on one page.
	allItems = -1
)

var listParameters = strings.Fields(`page itemsPerPage searchTerm tags[] tagsMode excludeTags[] excludeTagsMode
	startDate endDate domain orderBy excludeMaxVisitsReached excludePastValidUntil`)

type page[T any] struct {
	Data       []T `json:"data"`
	Pagination struct {
		CurrentPage        int   `json:"currentPage"`
		PagesCount         int64 `json:"pagesCount"`
		ItemsPerPage       int   `json:"itemsPerPage"`
		ItemsInCurrentPage int   `json:"itemsInCurrentPage"`
		TotalItems         int64 `json:"totalItems"`
	} `json:"pagination"`
}

// pageRequest is the number and the size of the page that a client asked for.
type pageRequest struct{ number, size int }

func readPageRequest(query compat.Parameters, defaultSize int) (pageRequest, error) {
	number, numberErr := query.Number("page", 1, 1, math.MaxInt32)
	size, sizeErr := query.Number("itemsPerPage", defaultSize, allItems, math.MaxInt32)
	if size == 0 {
		sizeErr = api.FieldErrorf(http.StatusBadRequest, "itemsPerPage", "must be at least 1, or -1 for all")
	}
	return pageRequest{number, size}, cmp.Or(numberErr, sizeErr)
}

func pageOf[From, T any](paging pageRequest, items []From, total int64, show func(From) T) (p page[T]) {
	p.Data = make([]T, len(items))
	for i, item := range items {
		p.Data[i] = show(item)
	}
	if paging.size == allItems {
		paging = pageRequest{number: 1, size: max(1, len(items))}
	}
	p.Pagination.CurrentPage = paging.number
	p.Pagination.PagesCount = max(1, (total+int64(paging.size)-1)/int64(paging.size))
	p.Pagination.ItemsPerPage = paging.size
	p.Pagination.ItemsInCurrentPage = len(items)
	p.Pagination.TotalItems = total
	return p
}

// readOrder returns the comparison that a value of "orderBy" names. The value is a key of orders, optionally followed
// by -ASC or -DESC.
func readOrder[T any](typed string, orders map[string]func(a, b T) int) (func(a, b T) int, error) {
	name, direction, _ := strings.Cut(typed, "-")
	compare := orders[name]
	switch {
	case compare != nil && (direction == "" || direction == "ASC"):
		return compare, nil
	case compare != nil && direction == "DESC":
		return func(a, b T) int { return compare(b, a) }, nil
	}
	return nil, api.FieldErrorf(http.StatusBadRequest, "orderBy",
		"must be one of %s, and then -ASC or -DESC", strings.Join(slices.Sorted(maps.Keys(orders)), ", "))
}

var linkOrders = map[string]func(a, b api.Link) int{
	"dateCreated":  func(a, b api.Link) int { return a.CreatedAt.Compare(b.CreatedAt) },
	"shortCode":    func(a, b api.Link) int { return cmp.Compare(a.Key, b.Key) },
	"longUrl":      func(a, b api.Link) int { return cmp.Compare(a.LongURL, b.LongURL) },
	"title":        func(a, b api.Link) int { return cmp.Compare(link.Fold(a.Title), link.Fold(b.Title)) },
	"visits":       func(a, b api.Link) int { return cmp.Compare(*a.Clicks+a.Bots, *b.Clicks+b.Bots) },
	"nonBotVisits": compat.ByClicks,
}

func (s server) list(c compat.Call) error {
	paging, pageErr := readPageRequest(c.Query, defaultPageSize)
	search, err := readSearch(c.Query)
	if err = cmp.Or(pageErr, err); err != nil {
		return err
	}
	search.Skip = (paging.number - 1) * paging.size
	search.Take = paging.size
	if paging.size == allItems {
		search.Skip = 0
		search.Take = compat.MaxDepth
	}
	found, err := compat.Find(c.Ctx, s.Services, c.Caller.On(c.Query.Get("domain")), search)
	switch {
	case err != nil:
		return err
	case found.Total == nil:
		return links.ErrTooMany
	case found.More && paging.size == allItems:
		return compat.ErrTooDeep
	}
	reply.JSON(c.HTTP, http.StatusOK, struct {
		ShortURLs page[shortURL] `json:"shortUrls"`
	}{pageOf(paging, found.Links, *found.Total, show)})
	return nil
}

func readSearch(query compat.Parameters) (compat.Search, error) {
	tagsMode, tagsErr := query.Choice("tagsMode", "any", "all")
	excludeMode, excludeErr := query.Choice("excludeTagsMode", "any", "all")
	noUsedUp, usedUpErr := query.Bool("excludeMaxVisitsReached")
	noExpired, expiredErr := query.Bool("excludePastValidUntil")
	from, fromErr := timeOf(query, "startDate", link.StartOfDay)
	to, toErr := timeOf(query, "endDate", link.EndOfDay)
	search := compat.Search{Text: query.Get("searchTerm"), From: from}
	if !to.IsZero() {
		// Clients see times only to the second, so the range includes all of its last second.
		search.Before = to.Truncate(time.Second).Add(time.Second)
	}

	var orderErr error
	order := query.Get("orderBy")
	switch order {
	case "", "dateCreated-DESC":
	case "nonBotVisits-DESC":
		search.MostClicked = true
	default:
		search.Compare, orderErr = readOrder(order, linkOrders)
	}

	wanted := query["tags"]
	unwanted := query["excludeTags"]
	if tagsMode == "all" || len(wanted) == 1 {
		search.Tags = wanted
		wanted = nil
	}
	if len(wanted)+len(unwanted) > 0 || noUsedUp || noExpired {
		search.Keep = func(one api.Link) bool {
			return (len(wanted) == 0 || hasTags(one, wanted, "any")) &&
				(len(unwanted) == 0 || !hasTags(one, unwanted, excludeMode)) &&
				(!noUsedUp || one.ClicksLeft == nil || *one.ClicksLeft > 0) &&
				(!noExpired || !one.Expired)
		}
	}
	return search, cmp.Or(tagsErr, excludeErr, usedUpErr, expiredErr, fromErr, toErr, orderErr)
}

// hasTags reports whether a link has all of the tags or, if mode is "any", at least one of them.
func hasTags(one api.Link, tags []string, mode string) bool {
	lacking := len(link.WithoutTags(tags, one.Tags))
	return lacking == 0 || mode == "any" && lacking < len(tags)
}

var tagOrders = map[string]func(a, b api.Tag) int{
	"tag":            func(a, b api.Tag) int { return cmp.Compare(link.FoldTag(a.Name), link.FoldTag(b.Name)) },
	"shortUrlsCount": func(a, b api.Tag) int { return cmp.Compare(a.Links, b.Links) },
	"visits":         func(a, b api.Tag) int { return cmp.Compare(a.Clicks+a.Bots, b.Clicks+b.Bots) },
	"nonBotVisits":   func(a, b api.Tag) int { return cmp.Compare(a.Clicks, b.Clicks) },
}

func listTags[T any](s server, c compat.Call, show func(api.Tag) T) error {
	paging, pageErr := readPageRequest(c.Query, allItems)
	order, orderErr := readOrder(cmp.Or(c.Query.Get("orderBy"), "tag"), tagOrders)
	if err := cmp.Or(pageErr, orderErr); err != nil {
		return err
	}
	tags, err := s.Stats.Tags(c.Ctx, c.Caller)
	if err != nil {
		return err
	}
	term := link.FoldTag(c.Query.Get("searchTerm"))
	tags = slices.DeleteFunc(tags, func(tag api.Tag) bool { return !strings.Contains(link.FoldTag(tag.Name), term) })
	slices.SortStableFunc(tags, order)
	total := len(tags)
	if paging.size != allItems {
		tags = tags[min(total, (paging.number-1)*paging.size):min(total, paging.number*paging.size)]
	}
	reply.JSON(c.HTTP, http.StatusOK, struct {
		Tags page[T] `json:"tags"`
	}{pageOf(paging, tags, int64(total), show)})
	return nil
}

func (s server) tags(c compat.Call) error {
	return listTags(s, c, func(tag api.Tag) string { return tag.Name })
}

func (s server) tagStats(c compat.Call) error {
	type shown struct {
		Tag    string `json:"tag"`
		Links  int64  `json:"shortUrlsCount"`
		Visits visits `json:"visitsSummary"`
	}
	return listTags(s, c, func(tag api.Tag) shown {
		return shown{tag.Name, tag.Links, visitsOf(tag.Clicks, tag.Bots)}
	})
}

// visits replies with the total visits to the caller's links. Orphan visits, which is Shlink's term for visits that
// find no link, are always zero because shortring does not record them.
func (s server) visits(c compat.Call) error {
	var shown struct {
		Visits struct {
			NonOrphan visits `json:"nonOrphanVisits"`
			Orphan    visits `json:"orphanVisits"`
		} `json:"visits"`
	}
	totals, err := s.Stats.Totals(c.Ctx, c.Caller)
	shown.Visits.NonOrphan = visitsOf(totals.Clicks, totals.Bots)
	if err == nil {
		reply.JSON(c.HTTP, http.StatusOK, shown)
	}
	return err
}

func (s server) domains(c compat.Call) error {
	type redirects struct {
		BaseURL         *string `json:"baseUrlRedirect"`
		Regular404      *string `json:"regular404Redirect"`
		InvalidShortURL *string `json:"invalidShortUrlRedirect"`
	}
	type domain struct {
		Domain    string    `json:"domain"`
		IsDefault bool      `json:"isDefault"`
		Redirects redirects `json:"redirects"`
	}
	var shown struct {
		Domains struct {
			Data []domain `json:"data"`
			// Defaults is always empty, because no domain falls back on the redirects of another.
			Defaults redirects `json:"defaultRedirects"`
		} `json:"domains"`
	}
	shown.Domains.Data = []domain{}
	for _, one := range s.Domains.List(c.Caller).Items {
		if one.Default {
			one.Name, _, _ = strings.Cut(compat.WithoutScheme(one.BaseURL), "/")
		}
		if !one.Removed {
			targets := redirects{orNull(one.RootURL), orNull(one.NotFoundURL), orNull(one.NotFoundURL)}
			shown.Domains.Data = append(shown.Domains.Data, domain{one.Name, one.Default, targets})
		}
	}
	reply.JSON(c.HTTP, http.StatusOK, shown)
	return nil
}

// timeOf returns a parameter as a time, which is in UTC unless it has an offset.
func timeOf(query compat.Parameters, name string, ofDay link.TimeOfDay) (time.Time, error) {
	return compat.Parameters{name: {rfc3339(query.Get(name))}}.Time(name, ofDay)
}
