package main

import "shortring/internal/api"

// optionFlags are those that adding and editing a link share. One that is left out is nil.
type optionFlags struct {
	Analytics *string `placeholder:"LEVEL" help:"What is kept of this link's visits: off, counts or full."`
	Password  *string `placeholder:"TEXT" help:"Ask visitors for this password first, or with \"\" no longer."`
}

func (f optionFlags) options() api.LinkOptions {
	return api.LinkOptions{Analytics: optional(f.Analytics), Password: optional(f.Password)}
}

func optional[T any](flag *T) api.Optional[T] {
	if flag == nil {
		return api.Optional[T]{}
	}
	return api.Some(*flag)
}

// optionRows shows the options that are not the usual.
func optionRows(link api.Link) (rows [][]string) {
	if link.Analytics != "full" {
		rows = append(rows, row("analytics", link.Analytics))
	}
	if link.PasswordProtected {
		rows = append(rows, row("password", "set"))
	}
	return rows
}
