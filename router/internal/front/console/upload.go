package console

import (
	"bytes"
	"context"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"strings"

	"github.com/valyala/fasthttp"

	"shortring/internal/access"
	"shortring/internal/api"
	"shortring/router/internal/front/admission"
	"shortring/router/internal/shards"
)

const (
	importPath   = "/admin/import"
	maxFileBytes = 16 << 20
	// maxFieldsBytes is the room for the rest of a form that holds a file.
	maxFieldsBytes = 64 << 10
	// maxFormBytes and maxParts bound the fields of any form. That is far more than they may hold,
	// so that a form can be shown again with its error beside the field that is too long.
	maxFormBytes = 512 << 10
	maxParts     = 1000
)

var errFormTooLarge = api.Errorf(http.StatusRequestEntityTooLarge, "the form holds over %d KiB of text, far more than any of its fields takes", maxFormBytes>>10)

var errFileTooLarge = api.Errorf(http.StatusRequestEntityTooLarge,
	"the file is over the %d MiB that the console takes; the command “shortring import FILE” takes any size", maxFileBytes>>20)

// LargeBodies describes the upload of a file to import, and any other form that is over the usual limit.
func (k *Console) LargeBodies() []admission.LargeBody {
	upload := admission.LargeBody{
		MaxBytes: maxFileBytes + maxFieldsBytes, TooLarge: errFileTooLarge, Refuse: k.refuse, Identify: k.identify,
		Matches: func(header *fasthttp.RequestHeader) bool {
			path, _, _ := strings.Cut(string(header.RequestURI()), "?")
			return path == importPath
		},
	}
	longForm := admission.LargeBody{
		MaxBytes: maxFormBytes, TooLarge: errFormTooLarge, Refuse: k.refuse, Identify: k.identify,
		Matches: func(header *fasthttp.RequestHeader) bool {
			return header.ContentLength() > admission.UsualBodyBytes && strings.HasPrefix(string(header.RequestURI()), "/admin/")
		},
	}
	return []admission.LargeBody{upload, longForm}
}

func (k *Console) identify(request *fasthttp.RequestCtx) func(context.Context) (access.User, error) {
	if k.Accounts.Catalog.Current() == nil { // without its key, a good cookie would be taken for a bad one, and cleared
		return func(context.Context) (access.User, error) { return access.User{}, shards.ErrNoCatalog }
	}
	current, _ := k.sessions.Get(request)
	return k.Gate.Session(current.Secret)
}

// upload is a file that came with a form.
type upload struct {
	name    string
	content []byte
}

// postedForm is empty for a body that is no form, which then has no guard either.
func postedForm(ctx *fasthttp.RequestCtx) *form {
	body, boundary := ctx.PostBody(), ctx.Request.Header.MultipartFormBoundary()
	if len(boundary) > 0 {
		// Not ctx.MultipartForm, which would unpack a gzipped body to any size.
		if f, err := readParts(body, string(boundary)); err == nil {
			return f
		}
	} else if len(body) <= maxFormBytes {
		return formOf(ctx.PostArgs())
	}
	return &form{Values: url.Values{}}
}

// readParts copies the parts into one buffer of the body's size. Package multipart would take up to three times that.
func readParts(body []byte, boundary string) (*form, error) {
	f := &form{Values: url.Values{}}
	parts := multipart.NewReader(bytes.NewReader(body), boundary)
	copied := bytes.NewBuffer(make([]byte, 0, len(body)+bytes.MinRead))
	fieldBytes := 0
	for range maxParts {
		part, err := parts.NextPart()
		if err == io.EOF { // a wrapped EOF means that the body was cut short
			return f, nil
		}
		if err != nil {
			return nil, err
		}
		start := copied.Len()
		if _, err := copied.ReadFrom(part); err != nil {
			return nil, err
		}
		content := copied.Bytes()[start:]
		if part.FileName() != "" {
			if part.FormName() == "file" && f.file == nil {
				f.file = &upload{name: part.FileName(), content: content}
			}
			continue
		}
		fieldBytes += len(part.FormName()) + len(content)
		if fieldBytes > maxFormBytes {
			return nil, multipart.ErrMessageTooLarge
		}
		f.Add(part.FormName(), string(content))
	}
	return nil, multipart.ErrMessageTooLarge
}
