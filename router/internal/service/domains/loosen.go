package domains

import (
	"context"
	"time"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/router/internal/policy/permit"
	"shortring/router/internal/service/links"
)

// looseningTime is how long a change that turns loose aliases on goes on giving the older aliases their loose forms.
const looseningTime = 4 * time.Second

// Loosen does one step of giving a domain's older aliases their loose forms, and returns the cursor for the next step.
func (s *Service) Loosen(ctx context.Context, caller links.Caller, name, cursor string) (api.Progress, error) {
	if err := permit.Check(caller.User, access.ManageDomains, access.Shared); err != nil {
		return api.Progress{}, err
	}
	if _, err := find(caller, caller.Site.Domains(), name); err != nil {
		return api.Progress{}, err
	}
	return links.Stepper{Service: s.Links}.Loosen(ctx, caller.On(name), cursor)
}

// beginLoosening does the first steps of Loosen, which for most domains are all of them. It returns the cursor of the
// next step, or nil if there is none. The change to the domain stands if a step fails, so that step is left to the caller.
func (s *Service) beginLoosening(ctx context.Context, caller links.Caller, name string) (next *string) {
	next = new("")
	for deadline := time.Now().Add(looseningTime); next != nil && time.Now().Before(deadline); {
		progress, err := s.Loosen(ctx, caller, name, *next)
		if err != nil {
			break
		}
		next = progress.NextCursor
	}
	return next
}
