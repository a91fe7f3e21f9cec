package qr

import (
	"runtime"
	"testing"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/internal/testkit"
)

func TestTheLargestCodeTakesLittleMemory(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	testkit.Must(t, Send(&fasthttp.RequestCtx{}, api.Link{Key: "k", ShortURL: "https://example.com/k"}, "png", "2048"))
	runtime.ReadMemStats(&after)
	testkit.Equal(t, "under 2 MiB were allocated", after.TotalAlloc-before.TotalAlloc < 2<<20, true)
}
