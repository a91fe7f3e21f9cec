package transfer

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"shortring/internal/api"
	"shortring/internal/link"
)

const (
	// maxHops limits how many links of the file a relative destination is followed through.
	maxHops = 8
	// maxRelatives limits the links of a file that relative destinations may lead to, all of which are held in memory.
	maxRelatives = 100_000
	// relativeBytes is the memory that such a link takes besides its text.
	relativeBytes = 200
)

// relatives resolves relative destinations, such as /other. A link here cannot lead to another short link, so one that
// leads to another link of the file is given that link's destination. Any other is a page of the user's site.
//
// The first pass notes which links are wanted. If there are any, one more pass collects them.
type relatives struct {
	// site is Options.Site, or nil.
	site *url.URL
	host Host
	// wanted maps the name of each link that a destination may mean to that link. It is nil until the link is found.
	wanted map[string]*relative
}

// relative is a link of the file that a relative destination leads to.
type relative struct {
	url         string
	forwardPath bool
	// isPlain is false if the link does not simply redirect every visitor, as when it is disabled or has a password.
	isPlain bool
}

// reference is a relative destination, split into the name of the link that it may mean, and the path, the query and
// the fragment that follow.
type reference struct {
	name, path, query, fragment string
}

// referenceOf splits a destination, and reports whether it may be relative. At golink, a destination with no scheme is
// relative too, and so is one on the host "go".
func referenceOf(destination, domain string, from *product) (ref reference, mayBeRelative bool) {
	if from == golink {
		for _, own := range []string{"http://go/", "https://go/", "go/"} {
			if rest, found := strings.CutPrefix(destination, own); found {
				destination = "/" + rest
			}
		}
	}
	isPath := strings.HasPrefix(destination, "/") && !strings.HasPrefix(destination, "//")
	if !isPath && (from != golink || destination == "" || strings.Contains(destination, "//") || hasScheme.MatchString(destination)) {
		return ref, false
	}
	destination, ref.fragment, _ = strings.Cut(destination, "#")
	key, query, _ := strings.Cut(strings.TrimPrefix(destination, "/"), "?")
	ref.query = query
	if from == golink {
		key, ref.path, _ = strings.Cut(key, "/")
	}
	ref.name = relativeName(parseKey(key), domain, from)
	return ref, true
}

// relativeName returns a link's key and domain in the form in which its product compares them.
func relativeName(key, domain string, from *product) string {
	if from == golink {
		key = strings.ReplaceAll(key, "-", "")
	}
	if from == golink || from.ignoresCase {
		key = lowerKey(key)
	}
	return key + "=" + domain
}

// observe notes, during the first pass, which link a destination may mean.
func (s *relatives) observe(o Outcome, from *product) error {
	ref, mayBeRelative := referenceOf(o.Link.LongURL, o.Link.Domain, from)
	if _, seen := s.wanted[ref.name]; !mayBeRelative || seen || len(ref.name) > 2*link.MaxStoredBytes+maxHostCellBytes {
		return nil
	}
	if len(s.wanted) >= maxRelatives {
		return fmt.Errorf("line %d: the file has over %d different relative destinations; write them in full", o.Line, maxRelatives)
	}
	s.wanted[ref.name] = nil
	return s.host.Reserve(relativeBytes + len(ref.name))
}

// collect keeps a link if it is wanted. Of several links with one name, the first counts.
func (s *relatives) collect(o Outcome, from *product) error {
	name := relativeName(o.Link.Key, o.Link.Domain, from)
	if found, isWanted := s.wanted[name]; !isWanted || found != nil || len(o.Link.LongURL) > link.MaxURLBytes {
		return nil
	}
	l := &o.Link
	isPlain := o.Outcome == "" && (l.State == "" || l.State == string(link.Active)) && !l.PasswordProtected &&
		l.ExpiresAt.IsZero() && l.StartsAt.Before(time.Now()) && l.MaxClicks == 0 && l.Rules == nil && !l.Template
	s.wanted[name] = &relative{url: link.WithQuery(l.LongURL, l.UTM.Query()), forwardPath: l.ForwardPath, isPlain: isPlain}
	return s.host.Reserve(len(l.LongURL))
}

// resolve makes a link's relative destination absolute, or rejects the link. It reports whether the destination was
// taken from another link of the file.
func (s *relatives) resolve(o *Outcome, from *product) (followed bool) {
	typed := o.Link.LongURL
	if strings.HasPrefix(typed, "//") {
		o.Link.LongURL = "https:" + typed
	}
	if _, mayBeRelative := referenceOf(typed, o.Link.Domain, from); !mayBeRelative || o.Outcome != "" {
		return false
	}
	destination, followed := s.follow(typed, o.Link.Domain, from)
	_, invalid := link.ParseURL(destination)
	switch {
	case invalid == nil:
	case from == golink:
		o.reject(fmt.Sprintf("the destination %.100q is another golink, and the file has no plain link of that name that leads on", typed))
		return false
	case s.site == nil:
		o.reject(fmt.Sprintf("the destination %.100q is a page of a site that the file does not name; --site names it", typed))
		return false
	default:
		// A path from the root replaces any path that the site's URL has, as it does in a browser.
		destination = s.site.Scheme + "://" + s.site.Host + destination
	}
	if destination != typed {
		o.rememberEarlier()
		o.Link.LongURL = destination
	}
	return followed
}

// follow returns where a destination ends when it is followed through the links of the file, and reports whether it led
// through any. It returns the destination itself if no plain link has its name, or if the links lead in a circle.
func (s *relatives) follow(destination, domain string, from *product) (end string, followed bool) {
	end = destination
	for range maxHops {
		ref, mayBeRelative := referenceOf(end, domain, from)
		next := s.wanted[ref.name]
		if !mayBeRelative || next == nil || !next.isPlain {
			return end, followed
		}
		end = next.url
		if ref.path != "" && next.forwardPath {
			var err error
			if end, err = link.WithPath(end, ref.path); err != nil {
				break
			}
		}
		end = link.WithQuery(end, ref.query)
		if ref.fragment != "" && !strings.Contains(end, "#") {
			end += "#" + ref.fragment
		}
		followed = true
	}
	return destination, false
}

// parseSite validates Options.Site. It returns nil for an empty one.
func parseSite(typed string) (*url.URL, error) {
	if strings.TrimSpace(typed) == "" {
		return nil, nil
	}
	base, err := link.ParseBaseURL(typed)
	if err != nil {
		return nil, api.Invalid("site", err)
	}
	site, err := url.Parse(base.URL)
	return site, api.Invalid("site", err)
}
