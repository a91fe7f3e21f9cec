package transfer

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

// flakyStore fails its first call, and later fails one row once. It also refuses large batches, and always rejects the
// URL "bad".
type flakyStore struct {
	acceptingStore
	lock       sync.Mutex
	stored     map[string]string
	failedCall bool
	failedRow  bool
}

func (s *flakyStore) Import(_ context.Context, links []api.LinkData, _ api.ImportMode) (answer api.ImportResults, _ error) {
	s.lock.Lock()
	defer s.lock.Unlock()
	switch {
	case !s.failedCall:
		s.failedCall = true
		return answer, &api.Problem{Status: http.StatusServiceUnavailable}
	case len(links) > 300:
		return answer, &api.Problem{Status: http.StatusRequestEntityTooLarge}
	}
	for _, l := range links {
		result := api.ImportResult{Outcome: api.ImportCreated}
		switch {
		case l.LongURL == "bad":
			result.Error = &api.Problem{Status: http.StatusBadRequest, Detail: "is bad"}
		case l.Key == "k7" && !s.failedRow:
			s.failedRow = true
			result.Error = &api.Problem{Status: http.StatusServiceUnavailable}
		default:
			s.stored[l.Key] += l.LongURL
		}
		answer.Results = append(answer.Results, result)
	}
	return answer, nil
}

func TestEachRowIsStoredOnceAndAnsweredInOrder(t *testing.T) {
	t.Parallel()
	const rows = 3*batchLinks + 1
	var file strings.Builder
	file.WriteString("key,url\ncorrected,bad\n")
	for i := range rows {
		fmt.Fprintf(&file, "k%d,first\n", i)
	}
	file.WriteString("k7,second\ncorrected,first\n")
	store := &flakyStore{stored: map[string]string{}}
	outcomes, summary, err := importInto(t, store, file.String(), Options{})
	testkit.Must(t, err)
	testkit.Equal(t, "created", summary.Created, rows+1)
	testkit.Equal(t, "rejected", summary.Rejected, 2)
	testkit.Equal(t, "stored", len(store.stored), rows+1)
	for i, o := range outcomes {
		testkit.Equal(t, "the line", o.Line, i+2)
	}
	for key, urls := range store.stored {
		testkit.Equal(t, key, urls, "first")
	}
}
