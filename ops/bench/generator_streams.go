//go:build linux

package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"

	"shortring/internal/api"
)

const (
	// visitors is the number of the generator's connections for visits. When all are busy, requests that fall due wait
	// for one, and the wait counts in their latency.
	visitors = 256

	// browserVariants is how many different sets of headers the visits have.
	browserVariants = 2000
)

// browserAgents are those of scripts/browse.lua. Each takes one of 40 version numbers.
var browserAgents = []string{
	"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/1%d.0.0.0 Safari/537.36",
	"Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/1%d.0.0.0 Mobile Safari/537.36",
	"Mozilla/5.0 (iPhone; CPU iPhone OS 18_5 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.%d " +
		"Mobile/15E148 Safari/604.1",
	"Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/1%d.0",
}

// picker returns the index of the next key to visit, among count keys.
type picker func(count int) int

func inTurn() picker {
	last := -1
	return func(count int) int {
		last = (last + 1) % count
		return last
	}
}

// byZipf picks the nth key about 1/n as often as the first.
func byZipf(count int) int {
	return min(int(math.Pow(float64(count+1), rand.Float64())), count) - 1
}

// joinKeys returns the links' keys, concatenated.
func joinKeys(links []api.Link) (keys []byte) {
	for _, link := range links {
		keys = append(keys, link.Key...)
	}
	return keys
}

// browserHeaders returns different ends of a request. Each has the headers of one of 160 browsers, and a referrer from
// one of 50 sites.
var browserHeaders = sync.OnceValue(func() []string {
	random := rand.New(rand.NewPCG(1, 1))
	headers := make([]string, browserVariants)
	for i := range headers {
		agent := fmt.Sprintf(browserAgents[random.IntN(len(browserAgents))], 10+random.IntN(40))
		headers[i] = fmt.Sprintf("User-Agent: %s\r\nReferer: https://www.site-%d.example/posts/%d\r\n"+
			"Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8\r\n"+
			"Accept-Language: en-US,en;q=0.9\r\nAccept-Encoding: gzip, deflate, br\r\n\r\n",
			agent, 1+random.IntN(50), random.IntN(1e6))
	}
	return headers
})

// browserVisits returns a stream that visits concatenated keys with a browser's headers.
func browserVisits(host string, keys []byte, pick picker) stream {
	headers := browserHeaders()
	version := " HTTP/1.1\r\nHost: " + host + "\r\n"
	return stream{status: http.StatusFound, connections: visitors, oneIn: 1, next: func(to []byte) []byte {
		to = append(to, "GET /"...)
		to = append(to, keys[pick(len(keys)/keyBytes)*keyBytes:][:keyBytes]...)
		to = append(to, version...)
		return append(to, headers[rand.IntN(len(headers))]...)
	}}
}

// creates returns a stream that creates links on a node. Each batch number gives different URLs.
func (n *node) creates(batch, oneIn int) stream {
	const firstSerial = 10_000_000 // All serial numbers have as many digits, so all bodies have the same length.
	start := `{"long_url": "` + urlStem(batch)
	head := fmt.Sprintf("POST /api/v1/links HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n"+
		"Content-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
		n.address(), n.token, len(start+strconv.Itoa(firstSerial)+`"}`), start)
	serial := int64(firstSerial)
	return stream{status: http.StatusCreated, connections: clients, oneIn: oneIn, next: func(to []byte) []byte {
		serial++
		to = strconv.AppendInt(append(to, head...), serial, 10)
		return append(to, `"}`...)
	}}
}

// offer runs one round of the generator against a server. It returns the sample of the first stream, with the server's
// CPU time, and with the figures of a second stream if there is one.
func (b *bench) offer(ctx context.Context, target *webServer, rate int, cores []int, streams ...stream) (sample, error) {
	before, err := target.cpuTime()
	if err != nil {
		return sample{}, err
	}
	samples, err := generate(ctx, target.address(), offer{rate: rate, length: b.Duration, cores: cores, streams: streams})
	if err != nil {
		return sample{}, fmt.Errorf("%w\n%s", err, target.logTail())
	}
	s := samples[0]
	if len(samples) > 1 {
		s.beside = &samples[1]
	}
	after, err := target.cpuTime()
	s.cpu = after - before
	return s, err
}
