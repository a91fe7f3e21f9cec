package links

import (
	"errors"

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
	if link.Web(destination.URL) && caller.Site.contains(destination) {
		return "", ErrLoop
	}
	return destination.URL, s.screen.Admit(destination.Host)
}
