package compat_test

import (
	"strings"
	"testing"
	"time"

	"shortring/internal/testkit"
	"shortring/router/internal/front/compat"
)

// FuzzRFC3339 checks that a time means the same moment however its offset is spelled: with or without a colon, and with
// a "+" or with the space that a query turns it into.
func FuzzRFC3339(f *testing.F) {
	for _, seed := range []string{"", "2025-03-14", "2025-03-14T09:26:53Z", "2025-03-14T09:26:53+05:30", "2025-03-14T09:26:53.25-11:00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		moment, err := time.Parse(time.RFC3339, compat.RFC3339(typed))
		if err != nil {
			return
		}
		for _, layout := range []string{time.RFC3339Nano, "2006-01-02T15:04:05.999999999-0700"} {
			for _, plus := range []string{"+", " "} {
				spelled := strings.Replace(moment.Format(layout), "+", plus, 1)
				again, err := time.Parse(time.RFC3339, compat.RFC3339(spelled))
				// Go parses the offset +24:60 and formats it as +25:00, which it cannot parse.
				_, offset := moment.Zone()
				if max(offset, -offset) >= 25*3600 {
					return
				}
				testkit.Must(t, err)
				testkit.Equal(t, spelled, again.UTC(), moment.UTC())
			}
		}
	})
}
