package link

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"time"
)

// Options change what a visit to a link does. Most links have none.
//
// Besides the code that acts on it, a new option is added in six places, with the same JSON name in each.
// TestEverySettingReachesEverySurface in cmd/shortring fails until all six have it.
//
//  1. A field at the end of this struct. It must be left out of the JSON when it is zero, so that the stored bytes and
//     the fingerprints of other links stay the same.
//  2. A field in api.LinkOptions, whose label and hint tags give it a control in the console.
//  3. A field in api.ShownOptions.
//  4. A line in setOptions, in router/internal/service/links/options.go, which names the function that validates it.
//  5. A field in optionFlags, in cmd/shortring/link_options.go.
//  6. An entry in router/internal/front/rest/openapi_options.json.
type Options struct {
	Analytics Analytics `json:"analytics,omitempty"`
	// Unguessable says that the key is long and random, and must be kept secret.
	Unguessable bool `json:"unguessable,omitempty"`
	// Password is the hash of the link's password.
	Password string `json:"password,omitempty"`
	// RedirectCode is the status of the redirect, or 0 for the default, 302.
	RedirectCode int       `json:"redirect_code,omitempty"`
	CacheSeconds int       `json:"cache_seconds,omitempty"`
	ForwardQuery bool      `json:"forward_query,omitempty"`
	ForwardPath  bool      `json:"forward_path,omitempty"`
	UTM          UTM       `json:"utm,omitzero"`
	Starts       time.Time `json:"starts_at,omitzero"`
	ExpiredURL   string    `json:"expired_url,omitempty"`
	MaxClicks    int64     `json:"max_clicks,omitempty"`
	// Rules is nil if there are none.
	Rules []Rule `json:"rules,omitempty"`
	// Confirm says that a visitor must press a button on a page before the redirect.
	Confirm bool `json:"confirm,omitempty"`
	// Template says that the link's destinations have placeholders, which each visit fills in.
	Template bool `json:"template,omitempty"`
	// BareURL replaces the main destination of a link that takes paths, for a visit that has no path.
	BareURL string `json:"bare_url,omitempty"`
}

// TakesPaths reports whether the link also answers the paths under its key.
func (o *Options) TakesPaths() bool {
	return o.ForwardPath || o.Template
}

// IsZero reports whether no option is set.
func (o *Options) IsZero() bool {
	return reflect.ValueOf(o).Elem().IsZero()
}

// Destinations returns the URLs to which options can send a visit. The link's main destination is not among them.
func (o *Options) Destinations() (urls []string) {
	for _, rule := range o.Rules {
		urls = append(urls, rule.URL)
	}
	for _, url := range []string{o.BareURL, o.ExpiredURL} {
		if url != "" {
			urls = append(urls, url)
		}
	}
	return urls
}

// ParseRedirectCode validates the status of a redirect. It returns 0 for 302, which is the default.
func ParseRedirectCode(code int) (int, error) {
	switch code {
	case 0, http.StatusFound:
		return 0, nil
	case http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return code, nil
	}
	return 0, errors.New("must be 301, 302, 307 or 308")
}

// Private reports whether the link is only for those who were given its key or its password.
func (o *Options) Private() bool {
	return o.Unguessable || o.Password != ""
}

// maxPasswordBytes limits the text that is hashed when a password is set or tried.
const maxPasswordBytes = 1024

// CheckPassword refuses a password that is too long, or that could not be typed into a form.
func CheckPassword(password string) error {
	if len(password) > maxPasswordBytes {
		return fmt.Errorf("is over the limit of %d bytes", maxPasswordBytes)
	}
	return checkText(password)
}

// Analytics says how much is recorded about each visit to a link.
type Analytics string

// The levels of analytics.
const (
	FullAnalytics Analytics = ""
	CountsOnly    Analytics = "counts"
	NoAnalytics   Analytics = "off"
)

// ParseAnalytics reads a level of analytics. Empty text means the full level.
func ParseAnalytics(typed string) (Analytics, error) {
	level := Analytics(strings.ToLower(strings.TrimSpace(typed)))
	switch level {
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

// text returns a string that is the same for equal options, and for no others.
func (o Options) text() string {
	text, _ := json.Marshal(o) // It fails only for types that no option has.
	return string(text)
}
