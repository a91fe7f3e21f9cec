package main

import (
	"log/slog"
	"time"

	"github.com/dustin/go-humanize"

	"shortring/cmd/shortring/internal/daemon"
	"shortring/router"
)

// nodeFlags are those of every daemon.
type nodeFlags struct {
	Data          string     `default:"data" placeholder:"DIR" help:"The data folder (default: data)."`
	MetricsListen string     `placeholder:"HOST:PORT" help:"Serve /metrics and the health checks here. Without it there is no such port."`
	LogLevel      slog.Level `default:"info" placeholder:"LEVEL" help:"debug, info (the default), warn or error."`
	LogFormat     string     `default:"text" enum:"text,json" help:"text or json."`
}

// foundingFlags are those of the commands that may found a cluster.
type foundingFlags struct {
	AdminToken string `placeholder:"TOKEN" help:"The first admin token of a new cluster, in place of a random one."`
}

// edgeFlags are those of the daemons that have a router.
type edgeFlags struct {
	Listen      string        `default:"127.0.0.1:8080" placeholder:"HOST:PORT" help:"Serve redirects and the API here (default: 127.0.0.1:8080)."`
	BaseURL     string        `placeholder:"URL" help:"What short links begin with, such as https://go.example.com. By default the host that the caller used."`
	CacheSize   byteSize      `default:"64MiB" placeholder:"SIZE" help:"Memory for cached links (default: 64MiB)."`
	ReadTimeout time.Duration `default:"10s" help:"How long a client may take to send a request."`
	IdleTimeout time.Duration `default:"75s" help:"How long a connection may wait between requests."`
}

func (f nodeFlags) config(out *output) daemon.Config {
	options := &slog.HandlerOptions{Level: f.LogLevel}
	var handler slog.Handler = slog.NewTextHandler(out.stderr, options)
	if f.LogFormat == "json" {
		handler = slog.NewJSONHandler(out.stderr, options)
	}
	return daemon.Config{Data: f.Data, MetricsListen: f.MetricsListen, Logger: slog.New(handler)}
}

func (f edgeFlags) addTo(config *daemon.Config) {
	config.Listen = f.Listen
	config.Router = router.Config{BaseURL: f.BaseURL, CacheBytes: int64(f.CacheSize), ReadTimeout: f.ReadTimeout, IdleTimeout: f.IdleTimeout}
}

// byteSize is a flag such as 64MiB or 1GB.
type byteSize int64

func (s *byteSize) UnmarshalText(text []byte) error {
	bytes, err := humanize.ParseBytes(string(text))
	*s = byteSize(bytes)
	return err
}
