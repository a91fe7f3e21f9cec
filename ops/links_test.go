package ops

import (
	"testing"

	"shortring/internal/testkit"
)

func TestTheExamplesOfLinkOptions(t *testing.T) {
	t.Parallel()
	testkit.Program(t, "curl")
	r := newReader(t)
	r.typeCommands(manual(t, "links"))
	testkit.Equal(t, "the page leaves no node running", r.block.free(), true)
}
