package compat

import (
	"strings"

	"shortring/internal/api"
)

const (
	// linkBytes is the memory that a link takes besides its text, and partBytes is that of each of its tags and rules.
	linkBytes = 1 << 10
	partBytes = 96

	// replyCopies is how many copies of a reply are in memory while it is encoded and turned into XML.
	replyCopies = 5
	// escapeBytes is the most bytes that JSON or XML adds to a character by escaping it.
	escapeBytes = 5
)

// bytesOf estimates the memory that the links take.
func bytesOf(all ...api.Link) (bytes int) {
	for _, one := range all {
		text := len(one.LongURL) + len(one.BareURL) + len(one.ExpiredURL) + len(one.Title) + len(one.Notes)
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

// replyBytesOf estimates the memory needed to send the links in another product's list. Such lists do not show rules.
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
