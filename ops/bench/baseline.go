//go:build linux

package main

import (
	"cmp"
	"debug/buildinfo"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"

	"shortring/internal/testkit/release"
)

const (
	noBaseline = "none"

	// shareOfBaselineRate is the share of the baseline's rate that creates and counted clicks should keep.
	shareOfBaselineRate = 0.95

	// releaseProfile is the profile with which a commit's Makefile builds its releases.
	releaseProfile = "ops/packaging/cpu.pgo"
)

// build is a shortring binary that takes part in a comparison. Its bench starts nodes of that binary.
type build struct {
	*bench
	name string
	// filler is the binary or the commit that fills its data folders.
	filler string
}

// builds returns the measured binary, and then the baseline if there is one.
func (b *bench) builds() ([]build, error) {
	builds := []build{b.buildOf("shortring", b.Binary, cmp.Or(b.FillWith, b.Binary))}
	if b.Baseline == noBaseline {
		return builds, nil
	}
	path, err := b.binaryOf(b.Baseline)
	return append(builds, b.buildOf(filepath.Base(b.Baseline), path, b.Baseline)), err
}

func (b *bench) buildOf(name, binary, filler string) build {
	own := *b
	own.Binary = binary
	own.cleanups = nil
	b.cleanups = append(b.cleanups, own.cleanUp)
	return build{&own, name, filler}
}

// binaryOf returns the file with a name, or else a build of the commit with that name. A profile guides that build if
// one guided the measured binary's, because otherwise the profile's gain would count as the code's.
func (b *bench) binaryOf(name string) (string, error) {
	if _, err := os.Stat(name); err == nil {
		return filepath.Abs(name)
	}
	profile := release.NoProfile
	info, err := buildinfo.ReadFile(b.Binary)
	if err == nil && slices.ContainsFunc(info.Settings, func(s debug.BuildSetting) bool { return s.Key == "-pgo" }) {
		profile = releaseProfile
	}
	b.say("finding " + name + ", which is compiled the first time, with -pgo=" + profile)
	return release.Binary(".", name, profile)
}

// againstBaseline returns a figure that compares the first of the entrants' contenders with the second, if there is
// one.
func againstBaseline(name string, u unit, of func(sample) float64, sides []*contender, t target) figure {
	return compareSides(name, u, func(c *contender) float64 { return c.median(of) }, sides, t)
}

// compareSides is like againstBaseline, for a value that need not be a median.
func compareSides(name string, u unit, of func(*contender) float64, sides []*contender, t target) figure {
	f := figure{name: name, unit: u, ours: of(sides[0]), target: t}
	if len(sides) > 1 {
		f.peer = sides[1].name
		f.theirs = of(sides[1])
	}
	return f
}
