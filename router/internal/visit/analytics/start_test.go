package analytics

import (
	"testing"

	"shortring/internal/clicks"
	"shortring/internal/testkit"
)

func TestEventsOfAReclaimedAliasHaveItsPlainKey(t *testing.T) {
	var key string
	r := start(t, &summingShard{}, func(events []clicks.Event) { key = events[0].Key })
	click(r, clicks.Start(7).Key("sale"), 1)
	r.Close()
	testkit.Equal(t, "the key of the event", key, "sale")
}
