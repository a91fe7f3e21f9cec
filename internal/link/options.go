package link

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// Options change what a visit to a link does. Most links have none.
type Options struct {
	Analytics Analytics `json:"analytics,omitempty"`
	// Unguessable says that the key is a long one, and so a secret.
	Unguessable bool `json:"unguessable,omitempty"`
	// Password is a hash.
	Password string `json:"password,omitempty"`
}

// Private reports whether the link is meant only for those who were given it.
func (o *Options) Private() bool {
	return o.Unguessable || o.Password != ""
}

const maxPasswordBytes = 1024

// CheckPassword refuses one that could not be typed into a form.
func CheckPassword(password string) error {
	if len(password) > maxPasswordBytes {
		return fmt.Errorf("is over the limit of %d bytes", maxPasswordBytes)
	}
	return checkText(password)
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
