package visitor

import (
	"crypto/sha256"
	"slices"
	"strings"
	"sync"

	"github.com/medama-io/go-useragent"
)

var agentParser = sync.OnceValue(useragent.NewParser)

// parseAgent applies the rules that are quick.
func parseAgent(text string) *Agent {
	parsed, digest, lower := agentParser().Parse(text), sha256.Sum256([]byte(text)), strings.ToLower(text)
	agent := &Agent{
		Bot: !shapedLikeBrowser(lower), Browser: string(parsed.Browser()), Device: deviceInWords(lower),
		System: strings.Replace(string(parsed.OS()), "MacOS", "macOS", 1), Digest: [16]byte(digest[:]), text: text,
	}
	if agent.Device == "" && !parsed.IsBot() {
		agent.Device = strings.ToLower(string(parsed.Device()))
	}
	return agent
}

// shapedLikeBrowser finds the bots that no list has yet. Browsers begin with one of two names, but for
// those of feature phones and terminals. They give no address for complaints, and few still say "compatible".
func shapedLikeBrowser(agent string) bool {
	if !strings.HasPrefix(agent, "mozilla/") && !strings.HasPrefix(agent, "opera/") {
		return containsAny(agent, "midp", "ucweb", "ucbrowser", "qqbrowser", "lynx/", "w3m/", "links (", "dillo/", "netsurf/")
	}
	if strings.HasPrefix(agent, "mozilla/5.0 (compatible;") && !containsAny(agent, "msie", "konqueror", "trident") {
		return false
	}
	return !strings.Contains(agent, "+http")
}

// deviceInWords corrects the parser, which takes most of Android for phones. There, a phone says "Mobile".
func deviceInWords(agent string) string {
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
