package visitor

import (
	"crypto/sha256"
	"slices"
	"strings"
)

// parseAgent finds a user agent's browser, system and device, and applies the quick rules for bots. It leaves the slow
// search of the list of known bots to the caller, and returns the text to search. That text is empty if the quick rules
// have decided.
func parseAgent(text string) (agent *Agent, undecided string) {
	digest := sha256.Sum256([]byte(text))
	lower := strings.ToLower(text)
	sender := natureOf(lower)
	agent = &Agent{
		Bot: sender == program, Browser: browserOf(lower), Device: deviceOf(lower),
		System: systemOf(lower), Digest: [16]byte(digest[:]), text: text,
	}
	if sender == browser {
		undecided = withoutModel(lower)
	}
	return agent, undecided
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
