package main

import (
	"os"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progressBar returns a bar that is drawn only on a terminal. A total of -1 is unknown.
// Every change is drawn, so that a bar which was cleared comes back at once.
func (out *output) progressBar(doing string, total int64, inBytes bool) *progressbar.ProgressBar {
	file, isFile := out.stderr.(*os.File)
	if total == 0 {
		total = -1
	}
	return progressbar.NewOptions64(total,
		progressbar.OptionSetVisibility(isFile && term.IsTerminal(int(file.Fd()))),
		progressbar.OptionSetWriter(out.stderr),
		progressbar.OptionSetDescription(doing),
		progressbar.OptionShowBytes(inBytes),
		progressbar.OptionShowCount(),
		progressbar.OptionSetRenderBlankState(true),
		progressbar.OptionSetSpinnerChangeInterval(0),
		progressbar.OptionClearOnFinish(),
	)
}
