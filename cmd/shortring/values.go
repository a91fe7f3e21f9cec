package main

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"shortring/fsstore"
	"shortring/internal/cluster"
	"shortring/internal/link"
)

// This file defines the types of flag values. Each type validates its value while the command line is parsed, so that a
// bad value is refused before a folder is made or a cluster is founded.

type folderName string

func (f *folderName) UnmarshalText(text []byte) error {
	*f = folderName(text)
	if *f == "" {
		return errors.New("is empty; name a folder")
	}
	return nil
}

// zoneName is the name of a zone. It is converted to lower case, so that names which differ only in case mean the same
// zone.
type zoneName string

var validZoneName = regexp.MustCompile(`^[a-z0-9._-]{0,63}$`)

func (z *zoneName) UnmarshalText(text []byte) error {
	*z = zoneName(strings.ToLower(strings.TrimSpace(string(text))))
	if !validZoneName.MatchString(string(*z)) {
		return errors.New(`must be at most 63 letters, digits, ".", "_" and "-", such as eu-west`)
	}
	return nil
}

type listenAddress string

func (a *listenAddress) UnmarshalText(text []byte) error {
	text = bytes.TrimSpace(text) // A list of addresses may have a space after each comma.
	*a = listenAddress(text)
	_, port, err := net.SplitHostPort(string(text))
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return fmt.Errorf("%q is not HOST:PORT, such as 127.0.0.1:9000, or :9000 for every interface", text)
	}
	return nil
}

type baseURL string

func (u *baseURL) UnmarshalText(text []byte) error {
	*u = baseURL(text)
	if *u == "" {
		return nil
	}
	_, err := link.ParseBaseURL(string(text))
	return err
}

// serverURL is the address of a router. HOST:PORT without a scheme means plain HTTP.
type serverURL struct{ url.URL }

func (s *serverURL) UnmarshalText(text []byte) error {
	address := string(text)
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" ||
		strings.ContainsAny(address, "?#") {
		return fmt.Errorf("%q is not a router's address, such as https://go.example.com or 127.0.0.1:9000", text)
	}
	s.URL = *parsed
	return nil
}

// secret is the value of a flag that holds a token. Error messages must never quote it.
type secret string

func (s *secret) UnmarshalText(text []byte) error {
	const minBytes = 8
	*s = secret(strings.TrimSpace(string(text))) // A token that comes from a file often ends in a line break.
	if len(*s) < minBytes || strings.ContainsFunc(string(*s), func(r rune) bool { return r <= ' ' || r > '~' }) {
		return fmt.Errorf("must be at least %d characters of ASCII, with no spaces", minBytes)
	}
	return nil
}

type cacheSize int64

func (s *cacheSize) UnmarshalText(text []byte) error {
	// A size below the minimum most likely means that the unit was forgotten. A cache far above the maximum could not
	// be indexed.
	const (
		minBytes = 64 << 10
		maxBytes = 256 << 30
	)
	size, err := humanize.ParseBytes(string(text))
	if err != nil || size < minBytes || size > maxBytes {
		return fmt.Errorf("%q is not a size from 64KiB to 256GiB, such as 64MiB or 1GB", text)
	}
	*s = cacheSize(size)
	return nil
}

type byteSize int64

func (s *byteSize) UnmarshalText(text []byte) error {
	size, err := humanize.ParseBytes(string(text))
	if err != nil || size == 0 || size > math.MaxInt64 {
		return fmt.Errorf("%q is not a size above zero, such as 500MiB or 2GB", text)
	}
	*s = byteSize(size)
	return nil
}

// count is a positive integer. Its digits may be grouped with underscores.
type count int64

func (c *count) UnmarshalText(text []byte) error {
	number, err := strconv.ParseInt(strings.ReplaceAll(string(text), "_", ""), 10, 64)
	if err != nil || number <= 0 {
		return fmt.Errorf("%q is not a whole number above zero, such as 5000000 or 5_000_000", text)
	}
	*c = count(number)
	return nil
}

// looseLimit is the value of --loose-limit: how many links may be stored as files. files is nil if the flag was left
// out.
type looseLimit struct{ files *int64 }

func (l *looseLimit) UnmarshalText(text []byte) error {
	var number count
	switch {
	case strings.EqualFold(string(text), "off"):
		number = fsstore.NeverPack
	case string(text) != "0" && number.UnmarshalText(text) != nil:
		return fmt.Errorf("%q is not a number of links, 0 or off", text)
	}
	l.files = new(int64(number))
	return nil
}

type ratio float64

func (r *ratio) UnmarshalText(text []byte) error {
	number, _ := strconv.ParseFloat(string(text), 64)
	*r = ratio(number)
	if number > 0 && number <= 1 {
		return nil
	}
	return fmt.Errorf("%q is not a ratio above 0 and up to 1, such as 0.8", text)
}

type prefixName string

func (p *prefixName) UnmarshalText(text []byte) error {
	*p = prefixName(text)
	_, err := cluster.ParsePrefix(string(text))
	return err
}

// timeout is a positive duration. Zero and less are refused, because they would let a silent client keep its connection
// for ever.
type timeout time.Duration

func (t *timeout) UnmarshalText(text []byte) error {
	duration, err := time.ParseDuration(string(text))
	if err != nil || duration <= 0 {
		return fmt.Errorf("%q is not a time above zero, such as 10s or 2m", text)
	}
	*t = timeout(duration)
	return nil
}

type logLevel slog.Level

func (l *logLevel) UnmarshalText(text []byte) error {
	if (*slog.Level)(l).UnmarshalText(text) != nil {
		return fmt.Errorf("%q is not debug, info, warn or error", text)
	}
	return nil
}
