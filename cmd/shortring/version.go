package main

import (
	"cmp"
	"runtime"
)

// version is set by the linker; see the Makefile.
var version string

type versionCommand struct{}

type versionInfo struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func buildVersion() versionInfo {
	return versionInfo{
		Version:  cmp.Or(version, "devel"),
		Go:       runtime.Version(),
		Platform: runtime.GOOS + "/" + runtime.GOARCH,
	}
}

func (versionCommand) Run(out *output) error {
	info := buildVersion()
	return show(out, info, row("shortring "+info.Version+" ("+info.Go+", "+info.Platform+")"))
}
