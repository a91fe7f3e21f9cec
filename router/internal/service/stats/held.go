package stats

import (
	"context"
	"strings"

	"shortring/internal/api"
	"shortring/router/internal/edge/budget"
)

const (
	// linkBytes is what a link takes besides its text, and partBytes what each of its tags and rules does.
	linkBytes = 1 << 10
	partBytes = 96

	// chargeBytes is how much is charged at a time. The first of them is covered by what the call was charged at its start.
	chargeBytes = 1 << 20

	// replyCopies is how often a reply is in memory while it is encoded, and turned into XML.
	replyCopies = 5
	// escapeBytes is what JSON or XML may add to a character that it escapes.
	escapeBytes = 5
)

// held charges a call with what it keeps of a walk, which may be thousands of large links.
type held struct {
	bytes, charged int
	// err is the budget's refusal, if there has been one.
	err error
}

// add reports whether there is room for so many more bytes.
func (h *held) add(ctx context.Context, bytes int) bool {
	h.bytes += bytes
	for h.err == nil && h.bytes > h.charged+chargeBytes {
		h.err = budget.Grow(ctx, chargeBytes)
		h.charged += chargeBytes
	}
	return h.err == nil
}

// bytesOf returns about what links take as they are held.
func bytesOf(all ...api.Link) (bytes int) {
	for _, one := range all {
		text := len(one.LongURL) + len(one.ExpiredURL) + len(one.Title)
		for _, tag := range one.Tags {
			text += len(tag)
		}
		for _, rule := range one.Rules {
			text += len(rule.URL) + len(rule.Name) + len(rule.Country) + len(rule.Language)
		}
		bytes += linkBytes + partBytes*(len(one.Tags)+len(one.Rules)) + text
	}
	return bytes
}

// replyBytesOf returns about what it takes to send links in another product's list, which shows no rules.
func replyBytesOf(all []api.Link) (bytes int) {
	for _, one := range all {
		bytes += escapedBytes(one.LongURL) + escapedBytes(one.Title) + escapedBytes(strings.Join(one.Tags, ""))
	}
	return replyCopies * bytes
}

func escapedBytes(text string) int {
	bytes := len(text)
	for _, r := range text {
		if strings.ContainsRune("&<>'\"\\\u2028\u2029", r) {
			bytes += escapeBytes
		}
	}
	return bytes
}
