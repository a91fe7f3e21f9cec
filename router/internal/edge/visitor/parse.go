package visitor

import (
	"crypto/sha256"
	"slices"
	"strings"
	"sync"

	"github.com/medama-io/go-useragent"
)

var agentParser = sync.OnceValue(useragent.NewParser)

// parseAgent finds a user agent's browser, system and device, and applies the quick rules for bots. It leaves the slow,
// full bot check to the caller.
func parseAgent(text string) *Agent {
	parsed := agentParser().Parse(text)
	digest := sha256.Sum256([]byte(text))
	lower := strings.ToLower(text)
	agent := &Agent{
		Bot: !looksLikeBrowser(lower), Browser: string(parsed.Browser()), Device: deviceFromKeywords(lower),
		System: strings.Replace(string(parsed.OS()), "MacOS", "macOS", 1), Digest: [16]byte(digest[:]), text: text,
	}
	if agent.Device == "" && !parsed.IsBot() {
		agent.Device = strings.ToLower(string(parsed.Device()))
	}
	return agent
}

// looksLikeBrowser reports whether a user agent, in lower case, has the form that browsers use. This catches bots that
// are on no list yet. Browsers start with "mozilla/" or "opera/", except for those of feature phones and terminals.
// Browsers give no contact URL, and only a few old ones say "compatible".
func looksLikeBrowser(agent string) bool {
	if !strings.HasPrefix(agent, "mozilla/") && !strings.HasPrefix(agent, "opera/") {
		return containsAny(agent, "midp", "ucweb", "ucbrowser", "qqbrowser", "lynx/", "w3m/", "links (", "dillo/", "netsurf/")
	}
	if strings.HasPrefix(agent, "mozilla/5.0 (compatible;") && !containsAny(agent, "msie", "konqueror", "trident") {
		return false
	}
	return !strings.Contains(agent, "+http")
}

// deviceFromKeywords returns "tv" or "tablet" if keywords in the user agent show such a device, and otherwise "". It
// corrects the parser, which reports most Android devices as phones although only phones say "Mobile".
func deviceFromKeywords(agent string) string {
	switch {
	case containsAny(agent, "smarttv", "smart-tv", "hbbtv", "googletv", "android tv", " tv ", " tv;"):
		return "tv"
	case strings.Contains(agent, "android") && !containsAny(agent, "mobi", "opera mini"):
		return "tablet"
	}
	return ""
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
