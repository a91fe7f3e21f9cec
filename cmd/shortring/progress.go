package main

import (
	"fmt"
	"os"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"shortring/internal/api"
)

// progressBar returns a progress bar that is drawn only if stderr is a terminal. A total of -1 or 0 means that the
// total is unknown. The bar is redrawn at every change, so that it comes back at once after it has been cleared.
func (out *output) progressBar(description string, total int64, inBytes bool) *progressbar.ProgressBar {
	file, isFile := out.stderr.(*os.File)
	if total == 0 {
		total = -1
	}
	return progressbar.NewOptions64(total,
		progressbar.OptionSetVisibility(isFile && term.IsTerminal(int(file.Fd()))),
		progressbar.OptionSetWriter(out.stderr),
		progressbar.OptionSetDescription(description),
		progressbar.OptionShowBytes(inBytes),
		progressbar.OptionShowCount(),
		progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionClearOnFinish(),
	)
}

// progressLine shows how much of a search or a report is done. Most take no time, so it draws nothing until it is first
// told of progress.
type progressLine struct {
	out         *output
	description string
	bar         *progressbar.ProgressBar
}

func (out *output) progressLine(description string) *progressLine {
	return &progressLine{out: out, description: description}
}

// show draws a share from 0 to 1. Errors from drawing are ignored, because the result does not depend on it.
func (p *progressLine) show(done float64) {
	const percent = 100
	if p.bar == nil {
		p.bar = p.out.progressBar(p.description, percent, false)
	}
	// A bar that has been full is never drawn again, and the next page of a list may need it.
	_ = p.bar.Set(min(percent-1, int(done*percent)))
}

func (p *progressLine) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}

// inSteps runs a change that the API makes to many links in several calls. It calls step with the cursor that the
// previous call returned until no cursor is left, and then prints how many links were changed.
func inSteps(out *output, done string, step func(cursor string) (api.Progress, error)) error {
	all := api.Progress{NextCursor: new("")}
	bar := out.progressBar("Links "+done, -1, false)
	for all.NextCursor != nil {
		progress, err := step(*all.NextCursor)
		if err != nil {
			_ = bar.Clear()
			if all.Changed > 0 && !out.json {
				out.note("Links %s so far: %d. Run the command again for the rest.", done, all.Changed)
			}
			return err
		}
		all.Changed += progress.Changed
		all.NextCursor = progress.NextCursor
		_ = bar.Add(progress.Changed)
	}
	_ = bar.Clear()
	return show(out, all, row(fmt.Sprintf("links %s: %d", done, all.Changed)))
}
