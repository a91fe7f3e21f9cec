package transfer

import (
	"fmt"
	"hash/maphash"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"shortring/internal/api"
	"shortring/internal/link"
)

const (
	// maxNginxWord is just under the longest word that nginx reads from its configuration.
	maxNginxWord = 4090
	// maxTwins bounds the keys that nginx has to try one by one.
	maxTwins = 10_000
	// foldedKeyBytes is what the hash of one key takes in its map.
	foldedKeyBytes = 16
)

const nginxHead = `# Short links, exported by shortring. Include this file in nginx's http block,
# before any other map, and put this in the server block of the short hosts:
#
#     location / {
#         if ($shortring_url = "") { return 404; }
#         return 302 $shortring_url;
#     }
#
# A comment below names each link that is left out or simplified.

map_hash_bucket_size 2048;
map_hash_max_size 262144;

# A map has no escape for this sign.
geo $shortring_dollar { default "$"; }

map $host $shortring_domain {
	default "";
%s}

# nginx compares these without regard to case. So each gives the spelling that it
# needs, or * for a key in lower case, which answers in any; and then its URL.
map $shortring_domain$uri $shortring_entry {
	default "";
`

const nginxTail = `}

map "$shortring_entry $uri" $shortring_spelled {
	default $shortring_lower;
	"~^\\* (?<shortring_any>[^ ]+) " $shortring_any;
	"~^([^ ]+) (?<shortring_exact>[^ ]+) \\1\\z" $shortring_exact;
}

# The last two have the keys that differ only in case from one above.
map $shortring_domain$uri $shortring_lower {
	default "";
%s}

map $shortring_domain$uri $shortring_url {
	default $shortring_spelled;
%s}
`

var nginxEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", "${shortring_dollar}")

// nginxWriter writes maps that give $shortring_url for a request. It keeps a hash of every key.
type nginxWriter struct {
	to   io.Writer
	now  time.Time
	host Host
	// roots has the root_url of each served domain by name, until its first link is written.
	roots map[string]string

	seed                       maphash.Seed
	folded                     map[uint64]struct{}
	lowerTwins, mixedTwins     strings.Builder
	twins, leftOut, simplified int
}

func newNginxWriter(to io.Writer, domains []api.Domain, now time.Time, host Host) (*nginxWriter, error) {
	w := &nginxWriter{to: to, now: now, host: host, roots: map[string]string{"": ""}, seed: maphash.MakeSeed(), folded: map[uint64]struct{}{}}
	var hosts strings.Builder
	for _, domain := range domains {
		if domain.Default {
			w.roots[""] = domain.RootURL
			continue
		}
		if !domain.Removed {
			w.roots[domain.Name] = domain.RootURL
		}
		// Those of a removed domain too, which would otherwise get the default domain's links.
		for _, host := range domain.Hosts {
			fmt.Fprintf(&hosts, "\t%s %s;\n", nginxWord(host), nginxWord(domain.Name))
		}
	}
	_, err := fmt.Fprintf(to, nginxHead, hosts.String())
	return w, err
}

func nginxWord(text string) string {
	return `"` + nginxEscapes.Replace(text) + `"`
}

func (w *nginxWriter) write(l api.LinkData) error {
	if root := w.roots[l.Domain]; root != "" {
		w.roots[l.Domain] = ""
		if _, err := w.entry(l.Domain, "/", link.Location(root)); err != nil {
			return err
		}
	}
	var err error
	why := w.whyLeftOut(l)
	if why == "" {
		location, _ := link.Record{URL: l.LongURL, Settings: link.Settings{Options: link.Options{UTM: l.UTM}}}.Plan()
		why, err = w.entry(l.Domain, "/"+l.Key, location)
	}
	switch lost := lostInNginx(l); {
	case err != nil:
	case why != "":
		w.leftOut++
		_, err = fmt.Fprintf(w.to, "\t# left out: %s/%s %s\n", l.Domain, l.Key, why)
	case lost != "":
		w.simplified++
		_, err = fmt.Fprintf(w.to, "\t# simplified: %s/%s is without its %s\n", l.Domain, l.Key, lost)
	}
	return err
}

// entry writes a redirect, or says why nginx cannot have it.
func (w *nginxWriter) entry(domain, path, location string) (why string, err error) {
	lower := strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' { // as far as nginx knows case
			return r + 'a' - 'A'
		}
		return r
	}, path)
	spelling, hash := path, maphash.String(w.seed, domain+lower)
	if path == lower {
		spelling = "*"
	}
	value := nginxWord(spelling + " " + location)
	switch _, isTwin := w.folded[hash]; {
	case len(value) > maxNginxWord:
		return "has a URL that is too long for nginx", nil
	case !isTwin:
		if len(w.folded)%keysPerReserve == 0 {
			if err := w.host.Reserve(keysPerReserve * foldedKeyBytes); err != nil {
				return "", err
			}
		}
		w.folded[hash] = struct{}{}
		_, err = fmt.Fprintf(w.to, "\t%s %s;\n", nginxWord(domain+path), value)
		return "", err
	case w.twins >= maxTwins:
		return "is one of too many keys that differ only in case", nil
	case path == lower:
		fmt.Fprintf(&w.lowerTwins, "\t%s %s;\n", nginxWord(domain+path), nginxWord(location))
	default:
		fmt.Fprintf(&w.mixedTwins, "\t%s %s;\n", nginxWord("~^"+regexp.QuoteMeta(domain+path)+`\z`), nginxWord(location))
	}
	w.twins++
	return "", w.host.Reserve(2 * (len(path) + len(value))) // a builder may be half empty
}

// whyLeftOut keeps nginx from opening a link that we would not, or would not for everyone.
func (w *nginxWriter) whyLeftOut(l api.LinkData) string {
	switch _, served := w.roots[l.Domain]; {
	case l.PasswordProtected || l.PasswordHash != "":
		return "has a password"
	case l.State != string(link.Active):
		return "is " + l.State
	case l.Blocked:
		return "is blocked"
	case !served:
		return "is on a domain that is not served"
	case !l.ExpiresAt.IsZero() && !l.ExpiresAt.After(w.now):
		return "has expired"
	case l.StartsAt.After(w.now):
		return "has not started"
	case l.MaxClicks > 0:
		return "has a limit of clicks"
	}
	for _, name := range optionsSet(&l.ShownOptions) {
		if !slices.Contains(harmlessInNginx, name) && !slices.Contains(droppedInNginx, name) {
			return "has " + name
		}
	}
	return ""
}

// A link with an option that is in neither of these lists is left out, because that option may restrict who can open
// the link.
var (
	// harmlessInNginx lists the options that the map honours, or that do nothing while a link is open.
	harmlessInNginx = []string{"utm", "starts_at", "expired_url"}
	// droppedInNginx lists the options without which a link still works as a plain redirect.
	droppedInNginx = []string{"rules", "redirect_code", "cache_seconds", "forward_path", "forward_query"}
)

// optionsSet returns the names of the options that a link has.
func optionsSet(shown *api.ShownOptions) (names []string) {
	for _, option := range api.Options {
		if option.In(shown) != nil {
			names = append(names, option.Name)
		}
	}
	return names
}

// lostInNginx names the settings of a link that its redirect in nginx lacks.
func lostInNginx(l api.LinkData) string {
	var lost []string
	if !l.ExpiresAt.IsZero() {
		lost = append(lost, "expiry")
	}
	set := optionsSet(&l.ShownOptions)
	for _, name := range droppedInNginx {
		if slices.Contains(set, name) {
			lost = append(lost, name)
		}
	}
	return strings.Join(lost, ", ")
}

func (w *nginxWriter) end(summary *Exported) error {
	summary.Links -= w.leftOut
	summary.note(w.leftOut, `Links that nginx could not guard or hold were left out (%d). Each has a comment "left out" in the file.`)
	summary.note(w.simplified, `Links with options became plain redirects (%d). Each has a comment "simplified" in the file.`)
	_, err := fmt.Fprintf(w.to, nginxTail, w.lowerTwins.String(), w.mixedTwins.String())
	return err
}
