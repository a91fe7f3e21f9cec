package link

import (
	"encoding/json"
	"errors"
	"strings"
)

// Options change what a visit to a link does. Most links have none.
type Options struct {
	Analytics Analytics `json:"analytics,omitempty"`
}

// Analytics is how much is kept of a visit.
type Analytics string

// The levels of analytics.
const (
	FullAnalytics Analytics = ""
	CountsOnly    Analytics = "counts"
	NoAnalytics   Analytics = "off"
)

// ParseAnalytics reads a level. None means full.
func ParseAnalytics(typed string) (Analytics, error) {
	switch level := Analytics(strings.ToLower(strings.TrimSpace(typed))); level {
	case "full":
		return FullAnalytics, nil
	case FullAnalytics, CountsOnly, NoAnalytics:
		return level, nil
	}
	return "", errors.New("must be off, counts or full")
}

func (a Analytics) String() string {
	if a == FullAnalytics {
		return "full"
	}
	return string(a)
}

// Text is the same for equal options, and for no others.
func (o Options) Text() string {
	text, _ := json.Marshal(o) // fails only for types that options do not have
	return string(text)
}
