package main

import (
	"log/slog"
	"time"

	"shortring/cmd/shortring/internal/daemon"
	"shortring/router"
)

// nodeFlags are those of every daemon.
type nodeFlags struct {
	Data          folderName    `default:"data" placeholder:"DIR" help:"The data folder (default: data)."`
	MetricsListen listenAddress `placeholder:"HOST:PORT" help:"Serve /metrics and the health checks here. Without it there is no such port."`
	LogLevel      logLevel      `default:"info" placeholder:"LEVEL" help:"debug, info (the default), warn or error."`
	LogFormat     string        `default:"text" enum:"text,json" help:"text or json."`
}

// foundingFlags are those of the commands that may found a cluster.
type foundingFlags struct {
	AdminToken secret `placeholder:"TOKEN" help:"The first admin token of a new cluster, in place of a random one."`
}

// edgeFlags are those of the daemons that have a router.
type edgeFlags struct {
	Listen      listenAddress `default:"127.0.0.1:8080" placeholder:"HOST:PORT" help:"Serve redirects and the API here (default: 127.0.0.1:8080)."`
	BaseURL     baseURL       `placeholder:"URL" help:"What short links begin with, such as https://go.example.com. By default the host that the caller used."`
	CacheSize   cacheSize     `default:"64MiB" placeholder:"SIZE" help:"Memory for cached links (default: 64MiB)."`
	ReadTimeout timeout       `default:"10s" help:"How long a client may take to send a request."`
	IdleTimeout timeout       `default:"75s" help:"How long a connection may wait between requests."`
}

func (f nodeFlags) config(out *output) daemon.Config {
	options := &slog.HandlerOptions{Level: slog.Level(f.LogLevel)}
	var handler slog.Handler = slog.NewTextHandler(out.stderr, options)
	if f.LogFormat == "json" {
		handler = slog.NewJSONHandler(out.stderr, options)
	}
	return daemon.Config{Data: string(f.Data), MetricsListen: string(f.MetricsListen), Logger: slog.New(handler)}
}

func (f edgeFlags) addTo(config *daemon.Config) {
	config.Listen = string(f.Listen)
	config.Router = router.Config{
		BaseURL: string(f.BaseURL), CacheBytes: int64(f.CacheSize),
		ReadTimeout: time.Duration(f.ReadTimeout), IdleTimeout: time.Duration(f.IdleTimeout),
	}
}
