package analytics

import (
	"time"

	"shortring/internal/pace"
)

// newPacer returns the pacer for one long job, such as counting a chunk of visits. The job rests for as long as it
// works, which leaves half of a busy processor to redirects. Its total rest is limited, because a click must show in
// the statistics within seconds.
func newPacer() *pace.Pacer {
	return pace.New(pace.Schedule{
		Work:         500 * time.Microsecond,
		Rest:         500 * time.Microsecond,
		MaxRest:      2 * time.Millisecond,
		MaxTotalRest: 250 * time.Millisecond,
	})
}
