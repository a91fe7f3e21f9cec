package links

import (
	"context"
	"net/http"

	"shortring/internal/api"
	"shortring/internal/link"
)

// refuseUnderBasePath puts a refusal in errs for each check whose key begins with the first segment of its domain's
// base path. Under the base path /s, a link "s/x" would capture the visits of the link "x" behind a proxy that passes
// the base path on. A key that is already taken is not refused, so that importing its link again still finds the link.
// Nor is a key in an admin's import, which is then served like a key that is older than the base path.
func (s *Service) refuseUnderBasePath(ctx context.Context, caller Caller, checks []captureCheck, errs []error) {
	for i, one := range checks {
		key, label := link.Split(one.key)
		base := caller.Site.BaseOf(caller.Site.domains.ByLabel(label))
		if errs[i] != nil || !base.Reserves(key) || one.field != "" && caller.isExempt(one) {
			continue
		}
		known := lookups{}
		known.read(ctx, s.store, []string{one.key})
		stored := known[one.key]
		switch {
		case one.exists:
			errs[i] = api.FieldErrorf(http.StatusBadRequest, one.field,
				"would take the visits of other links, because short links begin with the path %s", base.Path)
		case stored.err != nil || stored.record != nil:
			errs[i] = stored.err
		default:
			errs[i] = api.FieldErrorf(http.StatusBadRequest, one.field,
				"starts with %q, which is reserved, because short links begin with the path %s", base.Segments[0], base.Path)
		}
	}
}
