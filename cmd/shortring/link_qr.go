package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"shortring/internal/api"
)

type linkQR struct {
	keyArgument
	File   fileName `arg:"" help:"Where to save it: a name that ends in .png or .svg, or - for standard output."`
	Format string   `placeholder:"NAME" help:"png or svg, if the file's name does not say."`
	Size   int      `placeholder:"PIXELS" help:"The most pixels a side, from 128 to 2048; by default 1024."`
}

func (c *linkQR) Run(ctx context.Context, client *api.Client, out *output) error {
	format := strings.ToLower(cmp.Or(c.Format, strings.TrimPrefix(filepath.Ext(string(c.File)), "."), "png"))
	if format != "png" && format != "svg" {
		return fmt.Errorf("a QR code is drawn as png or svg, and not as %q", format)
	}
	if file, ok := out.stdout.(*os.File); ok && c.File == "-" && format == "png" && isTerminal(file) {
		return errors.New("a PNG is not for a terminal; name a file")
	}
	image, err := c.on(client).QR(ctx, c.key(), format, c.Size)
	if err != nil {
		return err
	}
	if c.File == "-" {
		_, err = out.stdout.Write(image)
		return err
	}
	if err := os.WriteFile(string(c.File), image, 0o666); err != nil {
		return err
	}
	return out.done("saved", string(c.File))
}
