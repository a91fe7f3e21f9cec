package wire

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"shortring/internal/testkit"
)

// scriptedShard answers the calls that these tests make.
type scriptedShard struct {
	Shard
	gets    atomic.Int32
	release chan struct{}
}

func (s *scriptedShard) Get(_ context.Context, keys []string) ([]Result, error) {
	s.gets.Add(1)
	<-s.release
	results := make([]Result, len(keys))
	for i, key := range keys {
		results[i].Data = []byte("of " + key)
	}
	return results, nil
}

func (*scriptedShard) Dump(_ context.Context, _ DumpRequest, to io.Writer) error {
	dump := NewDumpWriter(to)
	return errors.Join(dump.Begin(DumpHeader{}), dump.Add("one", []byte("1")), dump.Add("two", []byte("2")), dump.End(0))
}

// testNetwork is plain HTTP on loopback. It passes on only the first keep bytes of an answer.
type testNetwork struct {
	url  string
	keep int64
}

func (n testNetwork) Call(ctx context.Context, _, path string, message []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, n.url+path, bytes.NewReader(message))
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, n.keep))
	return io.NopCloser(bytes.NewReader(answer)), err
}

func serve(t *testing.T, shard Shard) testNetwork {
	t.Helper()
	mux := http.NewServeMux()
	Serve(t.Context(), mux, shard)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return testNetwork{url: server.URL, keep: 1 << 20}
}

func TestWaitingCallsTravelTogetherAndGetTheirOwnAnswers(t *testing.T) {
	const callers = 100
	shard := &scriptedShard{release: make(chan struct{})}
	client := NewClient(serve(t, shard), "n1")
	client.gets.limits.timeout = time.Minute
	var taken atomic.Int32
	send := client.gets.send
	client.gets.send = func(ctx context.Context, keys []string) ([]Result, error) {
		taken.Add(int32(len(keys) / 2))
		return send(ctx, keys)
	}
	var group sync.WaitGroup
	for i := range callers {
		group.Go(func() {
			results, err := client.Get(t.Context(), []string{fmt.Sprint("x", i), fmt.Sprint("y", i)})
			testkit.Equal(t, "answer", fmt.Sprintf("%s %v", results, err), fmt.Sprintf("%s <nil>", []Result{
				{Data: fmt.Append(nil, "of x", i)}, {Data: fmt.Append(nil, "of y", i)},
			}))
		})
	}
	testkit.Eventually(t, "all are sent or waiting", func() bool {
		client.gets.mu.Lock()
		defer client.gets.mu.Unlock()
		return int(taken.Load())+len(client.gets.waiting) == callers
	})
	close(shard.release)
	group.Wait()
	if calls := int(shard.gets.Load()); calls > getLimits.inFlight+1 {
		t.Errorf("%d callers made %d calls", callers, calls)
	}
}

func TestAnswerThatIsCutShortIsNeverTakenForComplete(t *testing.T) {
	network := serve(t, &scriptedShard{})
	answer, err := network.Call(t.Context(), "", dumpPath, []byte("{}"))
	testkit.Must(t, err)
	completeBytes, err := io.Copy(io.Discard, answer)
	testkit.Must(t, err)
	for network.keep = 0; network.keep <= completeBytes; network.keep++ {
		err := NewClient(network, "n1").Dump(t.Context(), DumpRequest{}, io.Discard)
		complete := network.keep == completeBytes
		if complete && err != nil || !complete && !errors.Is(err, ErrUnavailable) {
			t.Errorf("with %d bytes: %v", network.keep, err)
		}
	}
}

func TestErrorsKeepTheirKindAndText(t *testing.T) {
	for _, kind := range errorCodes[1:] {
		for _, sent := range []error{kind, fmt.Errorf("while testing: %w", kind)} {
			results, err := decodeResults(encodeResults([]Result{{Err: sent}}))
			testkit.Must(t, err)
			if got := results[0].Err; !errors.Is(got, kind) || got.Error() != sent.Error() || Refused(got) != Refused(kind) {
				t.Errorf("%v came back as %v", sent, got)
			}
		}
	}
	for _, field := range [][]byte{{0}, {200}, appendError(nil, errors.New("unforeseen"))[1:]} {
		if got := errorIn(field); !errors.Is(got, ErrUnavailable) {
			t.Errorf("%q came back as %v, want ErrUnavailable", field, got)
		}
	}
}
