package links

import (
	"errors"
	"slices"
	"strings"

	"shortring/internal/link"
)

// ErrLoop is the error for a destination that points back at this shortener.
var ErrLoop = errors.New("points at this shortener itself")

// ParseDestination validates a URL that visitors will be sent to, and returns it in the form to store. It refuses a URL
// that points back at this shortener or at a blocked host. Every URL in a link must pass through this function.
func (s *Service) ParseDestination(caller Caller, typed string) (string, error) {
	destination, err := link.ParseURLOf(typed, s.schemes)
	if err != nil {
		return "", err
	}
	// A URL for an app or a mailbox may have no host to check.
	if destination.Host == "" && !link.Web(destination.URL) {
		return destination.URL, nil
	}
	if link.Web(destination.URL) && (caller.Site.contains(destination) || caller.Site.mayContainFilled(destination)) {
		return "", ErrLoop
	}
	return destination.URL, s.screen.Admit(destination.Host)
}

// mayContainFilled reports whether a visitor could fill a destination's placeholders so that it points at this
// shortener. That is so on a host that we share with a site, if the path before the first placeholder is the start of
// our base path. It is checked whether or not the link has template, since an edit may turn that on.
func (s Site) mayContainFilled(destination link.Destination) bool {
	if !strings.Contains(destination.URL, "{") {
		return false
	}
	origin, start, found := link.FixedStart(destination.URL)
	if !found {
		return false
	}
	start = link.Destination{URL: origin + start}.Path()
	bases := []string{s.basePath.Path}
	if domain := s.domains.ByHost(link.SameHost(destination.Host)); domain != nil {
		bases = append(bases, domain.Base.Path)
	}
	return slices.ContainsFunc(bases, func(base string) bool {
		filled := destination
		filled.URL = origin + base
		return strings.HasPrefix(base, start) && s.contains(filled)
	})
}
