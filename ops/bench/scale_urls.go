//go:build linux

package main

import (
	"bytes"
	"compress/flate"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
)

const (
	meanURLBytes   = 100
	urlSpreadBytes = 30
	idAlphabet     = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz-_"
)

var (
	// plainURL matches the URLs that need no escaping in JSON, and that a node stores unchanged.
	plainURL = regexp.MustCompile(`^(https?://((?:[a-z0-9]+(?:-[a-z0-9]+)*\.)+[a-z]{2,}))((?:/[\w~+-][\w.~+-]*)*)/?(?:\?([\w.=&+-]*))?$`)
	// queryNames matches the names of the parameters in a query.
	queryNames = regexp.MustCompile(`(\w+)=`)
)

// urlMaker builds URLs by extending real ones with real path segments and random ids, as sites do. Its seed is fixed,
// so that every run stores the same text. It is not safe for concurrent use.
type urlMaker struct {
	stems, segments, names, tails []string
	commonHost                    string
	random                        *rand.Rand
	made, bytes                   int
}

// madeUpURLs returns a urlMaker that works from a few built-in URLs, and needs no file.
func madeUpURLs() *urlMaker {
	return &urlMaker{
		stems:    []string{"https://www.example.com/articles", "https://shop.example.org/products", "https://docs.example.net"},
		segments: strings.Fields("how a long address gets short 2024 2025 spring sale guide reference news en de view item"),
		names:    []string{"id", "ref", "utm_source"},
		random:   rand.New(rand.NewPCG(1, 1)),
	}
}

func readURLs(path string) (*urlMaker, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("--urls must name a file of real URLs, one a line: %w", err)
	}
	m := &urlMaker{random: rand.New(rand.NewPCG(1, 1)), names: []string{"id"}}
	hosts := map[string]int{}
	for line := range strings.FieldsSeq(string(text)) {
		parts := plainURL.FindStringSubmatch(line)
		if parts == nil {
			continue
		}
		origin, host, path, query := parts[1], parts[2], parts[3], parts[4]
		m.stems = append(m.stems, origin+path)
		m.tails = append(m.tails, line[len(origin):])
		m.segments = append(m.segments, strings.Split(path, "/")[1:]...)
		for _, name := range queryNames.FindAllStringSubmatch(query, -1) {
			m.names = append(m.names, name[1])
		}
		hosts[host]++
		if hosts[host] > hosts[m.commonHost] {
			m.commonHost = host
		}
	}
	if len(m.segments) == 0 {
		return nil, fmt.Errorf("%s has no http or https URL with a path", path)
	}
	return m, nil
}

func (m *urlMaker) pick(from []string) string { return from[m.random.IntN(len(from))] }

func (m *urlMaker) appendURL(to []byte) []byte {
	stem := m.pick(m.stems)
	// The last term corrects for earlier URLs that were too long or too short, which keeps the mean at meanURLBytes.
	length := meanURLBytes - urlSpreadBytes + m.random.IntN(2*urlSpreadBytes+1) + (m.made*meanURLBytes-m.bytes)/16
	start := len(to)
	to = m.appendTail(append(to, stem...), length-len(stem))
	m.made++
	m.bytes += len(to) - start
	return to
}

// appendTail appends a path and a query of about length bytes. The id in the path has 60 random bits, so in practice no
// two paths are the same.
func (m *urlMaker) appendTail(to []byte, length int) []byte {
	const pathID, queryID = 10, 6
	name := m.pick(m.names)
	end := len(to) + length - pathID - queryID - len(name) - len("/?=")
	for len(to) < end {
		to = append(append(to, '/'), m.pick(m.segments)...)
	}
	to = m.appendID(append(to, '/'), pathID)
	return m.appendID(append(append(append(to, '?'), name...), '='), queryID)
}

func (m *urlMaker) appendID(to []byte, length int) []byte {
	bits := m.random.Uint64()
	for range length {
		to = append(to, idAlphabet[bits%64])
		bits /= 64
	}
	return to
}

// deflated returns the compression ratios of the real paths and queries and of the generated ones. They show whether
// the generated text is as hard to compress as real text.
func (m *urlMaker) deflated() (genuine, made float64) {
	var genuineText, madeText []byte
	for _, i := range m.random.Perm(len(m.tails)) {
		genuineText = append(genuineText, m.tails[i]...)
		madeText = m.appendTail(madeText, meanURLBytes-len(m.stems[i]))
	}
	return deflatedShare(genuineText), deflatedShare(madeText)
}

func deflatedShare(text []byte) float64 {
	var small bytes.Buffer
	writer, _ := flate.NewWriter(&small, flate.DefaultCompression) // This fails only for an invalid level.
	_, _ = writer.Write(text)                                      // Writing to a buffer cannot fail.
	_ = writer.Close()
	return float64(small.Len()) / float64(len(text))
}
