package main

import (
	"os"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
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
