package cache

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	"shortring/internal/link"
	"shortring/internal/testkit"
)

func TestOnlyActiveLinksWithNoExpiryOrOptionsSkipDecoding(t *testing.T) {
	const url = `https://example.com/?"expires"`
	now := time.Now()
	for name, c := range map[string]struct {
		record link.Record
		plain  bool
	}{
		"bare":           {link.Record{Revision: 1, State: link.Active}, true},
		"full":           {link.Record{Revision: 120, State: link.Active, Owner: "o", Created: now, Title: `"expires"`, Tags: []string{"t"}}, true},
		"expiring":       {link.Record{Revision: 1, State: link.Active, Created: now, Expires: now}, false},
		"with options":   {link.Record{Revision: 1, State: link.Active, Options: link.Options{Analytics: link.NoAnalytics}}, false},
		"disabled":       {link.Record{Revision: 2, State: link.Disabled, Title: `,"state":"active"`}, false},
		"deleted":        {link.Record{Revision: 2, State: link.Deleted, StateBefore: link.Active}, false},
		"erased":         {link.Record{Revision: 3, State: link.Erased}, false},
		"no revision":    {link.Record{State: link.Active}, false},
		"a longer state": {link.Record{Revision: 1, State: "active-later"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			c.record.URL = url
			data, err := c.record.Encode()
			testkit.Must(t, err)
			got, plain := plainURL(data)
			if testkit.Equal(t, "plain", plain, c.plain); plain {
				testkit.Equal(t, "URL", string(got), url)
			}
		})
	}
	for _, broken := range []string{"", url, url + "\n", url + "\n" + `{"rev":`, url + "\n" + `{"rev":,"state":"active"}`} {
		_, plain := plainURL([]byte(broken))
		testkit.Equal(t, broken, plain, false)
	}
}

// A field that changes what a visit gets would be passed over without a word.
func TestPlainURLKnowsEveryFieldOfARecord(t *testing.T) {
	var names []string
	for field := range reflect.TypeFor[link.Record]().Fields() {
		names = append(names, field.Name)
	}
	testkit.Equal(t, "fields that plainURL has been checked against", fmt.Sprint(names),
		"[Key URL Revision State StateBefore TakenDown Swept Owner Editor Request Created Updated Expires Title Tags Options Clicks Spent Spends Spenders Content Unknown]")
}
