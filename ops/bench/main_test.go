//go:build linux

package main

import (
	"os"
	"testing"

	"github.com/alecthomas/kong"

	"shortring/internal/testkit"
)

func TestBothCommandsTakeTheirOwnDefaults(t *testing.T) {
	for _, parser := range []*kong.Kong{
		kong.Must(&options{}, longHelp, kong.Vars{"scenarios": "startup"}),
		kong.Must(&scaleOptions{}, longHelp, stepsHelp()),
	} {
		_, err := parser.Parse([]string{"--binary", os.Args[0]})
		testkit.Must(t, err)
	}
}
