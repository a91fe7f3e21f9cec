package api

import (
	"fmt"

	"shortring/internal/wire"
)

// MaxWaitSeconds limits Patience.Wait, so that a call ends within the time that a router gives to any call.
const MaxWaitSeconds = 8

// MaxResumePause is the longest that a caller should wait before it goes on with unfinished work. It is well short of
// the time for which shards keep the work, since a report that has lost one of its passes might never end.
const MaxResumePause = wire.JobKeptFor / 2

// Patience lets a caller follow a long report, where it would otherwise wait in silence for the whole answer.
type Patience struct {
	// Wait, unless it is 0, is after how many seconds the call answers with Unfinished.
	Wait int
	// Resume is that of the last Unfinished, or empty in the first call.
	Resume string
}

// Unfinished is the reply, with the status 202, to a call whose Patience has run out. The same call with its Resume
// goes on with the work. In Go it is returned as an error, so that it cannot be taken for the answer.
type Unfinished struct {
	// Progress is the share of the work that is done, from 0 to 1.
	Progress float64 `json:"progress"`
	Resume   string  `json:"resume"`
}

func (u *Unfinished) Error() string {
	return fmt.Sprintf("the answer is only %.0f%% done", 100*u.Progress)
}
