package console

import (
	"cmp"
	"context"
	"io"
	"mime"
	"net/http"

	"shortring/internal/api"
	"shortring/internal/transfer"
	"shortring/router/internal/edge/budget"
	"shortring/router/internal/front/admission"
	"shortring/router/internal/front/stream"
	"shortring/router/internal/service/links"
	"shortring/router/internal/service/problems"
)

// transferPage is the data of the page for import and export.
type transferPage struct {
	Domains []choice
	// Fields are the link fields to which a column of the file can be mapped.
	Fields   []string
	MaxBytes int
	MaxMiB   int
	// Result is nil until a file has been sent.
	Result *importResult
}

func (k *Console) showTransfer(c *call) error {
	return k.renderTransfer(c, nil)
}

func (k *Console) renderTransfer(c *call, result *importResult) error {
	page := transferPage{Fields: transfer.Fields(), MaxBytes: maxFileBytes, MaxMiB: maxFileBytes >> 20, Result: result}
	page.Domains, _ = k.domainChoices(c)
	return render(c, "import", "import", "Import and export", page)
}

var exportFiles = map[transfer.Format]struct{ name, contentType string }{
	transfer.CSV:       {"links.csv", "text/csv; charset=utf-8"},
	transfer.JSONLines: {"links.jsonl", "application/jsonl"},
	transfer.Nginx:     {"links.conf", "text/plain; charset=utf-8"},
}

func (k *Console) sendExport(c *call) error {
	format := transfer.Format(cmp.Or(c.query.Get("format"), "csv"))
	query := api.ExportQuery{Tag: c.query.Get("tag"), Owner: c.query.Get("owner")}
	file, known := exportFiles[format]
	if !known {
		c.query.fail(api.FieldErrorf(http.StatusBadRequest, "format", "must be csv, jsonl or nginx"))
		return k.showTransfer(c)
	}
	source := k.storeFor(c)
	source.domain = c.query.Get("domain")
	// A trial call finds the errors that would occur at once, so that they appear on the page and not as a failed
	// download.
	if _, err := k.Links.Export(c.Ctx, c.Caller.On(source.domain), query); c.query.fail(err) {
		return k.showTransfer(c)
	}
	body, err := stream.Begin(c.Call, func(ctx context.Context, to io.Writer) error {
		_, err := transfer.Export(ctx, source, to, format, query)
		if err != nil && ctx.Err() == nil {
			k.Logger.Warn("an export broke off", "cause", err)
		}
		return err
	})
	if c.query.fail(err) {
		return k.showTransfer(c)
	}
	body.Send(file.contentType)
	c.HTTP.Response.Header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": file.name}))
	return nil
}

// store is what package transfer imports to and exports from. It does the job of the API's client, but calls the
// router's services directly.
type store struct {
	console     *Console
	ticket      *admission.Ticket
	budgetShare *budgetShare
	// domain limits an export to one domain, unless it is empty.
	domain string
}

var _ transfer.Host = store{}

func (k *Console) storeFor(c *call) store {
	return store{
		console: k, ticket: k.Gate.Ticket(c.HTTP, k.Gate.Session(c.session.Secret)),
		budgetShare: &budgetShare{lease: budget.LeaseOf(c.Ctx)},
	}
}

// step has one call of an import or export admitted, and runs it. It converts any error, such as a shard's failure, to
// a problem with an HTTP status, from which package transfer decides whether to retry.
func step[T any](ctx context.Context, s store, request admission.Request, run func(admission.Call) (T, error)) (T, error) {
	result, err := admission.Step(ctx, s.ticket, request, run)
	if err != nil {
		return result, problems.Of(err)
	}
	return result, nil
}

func (s store) Import(ctx context.Context, all []api.LinkData, mode api.ImportMode) (api.ImportResults, error) {
	return step(ctx, s, admission.Request{Work: admission.Creating, Bulk: true}, func(c admission.Call) (api.ImportResults, error) {
		if err := c.Charge(len(all)); err != nil {
			return api.ImportResults{}, err
		}
		rows := make([]links.Row, len(all))
		for i := range all {
			rows[i].Link = all[i]
		}
		return s.console.Imports.Import(c.Ctx, c.Caller, rows, mode)
	})
}

func (s store) Export(ctx context.Context, query api.ExportQuery) (api.ExportPage, error) {
	return step(ctx, s, admission.Request{Work: admission.Reading}, func(c admission.Call) (api.ExportPage, error) {
		return s.console.Links.Export(c.Ctx, c.Caller.On(s.domain), query)
	})
}

func (s store) Domains(ctx context.Context) (api.List[api.Domain], error) {
	request := admission.Request{Work: admission.Reading, Cost: admission.Light}
	return step(ctx, s, request, func(c admission.Call) (api.List[api.Domain], error) {
		return s.console.Domains.List(c.Caller), nil
	})
}

func (s store) EditDomain(ctx context.Context, name string, fields api.DomainFields) (api.Domain, error) {
	return step(ctx, s, admission.Request{Work: admission.Writing}, func(c admission.Call) (api.Domain, error) {
		return s.console.Domains.Edit(c.Ctx, c.Caller, name, fields)
	})
}
