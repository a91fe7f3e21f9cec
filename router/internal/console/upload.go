package console

import (
	"bytes"
	"context"
	"mime/multipart"
	"net/http"
	"strings"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/internal/cluster"
	"shortring/router/internal/gate"
)

const (
	importPath   = "/admin/import"
	maxFileBytes = 16 << 20
	// maxFieldsBytes is the room for the rest of a form that holds a file.
	maxFieldsBytes = 64 << 10
)

var errFileTooLarge = api.Errorf(http.StatusRequestEntityTooLarge,
	"the file is over the %d MiB that the console takes; the command “shortring import FILE” takes any size", maxFileBytes>>20)

// LargeBody describes the upload of a file to import.
func (k *Console) LargeBody() gate.LargeBody {
	return gate.LargeBody{
		MaxBytes: maxFileBytes + maxFieldsBytes, TooLarge: errFileTooLarge, Refuse: k.refuse,
		Matches: func(header *fasthttp.RequestHeader) bool {
			path, _, _ := strings.Cut(string(header.RequestURI()), "?")
			return path == importPath
		},
		Identify: func(header *fasthttp.RequestHeader) func(context.Context) (cluster.User, error) {
			var request fasthttp.RequestCtx
			header.CopyTo(&request.Request.Header)
			current, _ := k.sessions.Get(&request)
			return k.Gate.Bearer(current.Secret)
		},
	}
}

// postedForm is empty for a body that is no form, which then has no guard either.
func postedForm(ctx *fasthttp.RequestCtx) *form {
	f := formOf(ctx.PostArgs())
	if boundary := ctx.Request.Header.MultipartFormBoundary(); len(boundary) > 0 {
		// Not ctx.MultipartForm, which would unpack a gzipped body to any size. With this much memory, nothing goes to disk.
		body := ctx.PostBody()
		if parts, err := multipart.NewReader(bytes.NewReader(body), string(boundary)).ReadForm(int64(len(body))); err == nil {
			if f.Values = parts.Value; len(parts.File["file"]) > 0 {
				f.file = parts.File["file"][0]
			}
		}
	}
	return f
}
