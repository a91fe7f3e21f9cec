package yourls

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/valyala/fasthttp"

	"shortring/internal/api"
	"shortring/router/internal/edge/reply"
	"shortring/router/internal/front/compat"
)

// callbackName is a function's, perhaps within objects. Anything else would be a script of the caller's on our host.
var callbackName = regexp.MustCompile(`^[A-Za-z_$][\w$]{0,127}(\.[A-Za-z_$][\w$]{0,127}){0,7}$`)

func (r request) format() string {
	return strings.ToLower(cmp.Or(r.Get("format"), "xml"))
}

func (r request) checkCallback() error {
	if r.format() == "jsonp" && !callbackName.MatchString(r.Get("callback")) {
		return api.FieldErrorf(http.StatusBadRequest, "callback", "must be the name of a function, such as done or app.done")
	}
	return nil
}

// respond answers in the request's format. simple is all that the format of that name gives.
func respond[T any](ctx *fasthttp.RequestCtx, status int, value T, simple string) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	switch given := requestOf(ctx); {
	case given.format() == "json" || given.checkCallback() != nil:
		reply.Bytes(ctx, status, "application/json", body)
	case given.format() == "jsonp":
		reply.Bytes(ctx, status, "application/javascript; charset=utf-8", fmt.Appendf(nil, "%s(%s)", given.Get("callback"), body))
	case given.format() == "xml":
		members, out := json.NewDecoder(bytes.NewReader(body)), bytes.NewBufferString(xml.Header)
		members.UseNumber()
		if err := writeElement(out, "root", members); err != nil {
			return err
		}
		reply.Bytes(ctx, status, "application/xml; charset=utf-8", out.Bytes())
	default:
		reply.Bytes(ctx, status, "text/plain; charset=utf-8", []byte(simple))
	}
	return nil
}

// writeElement turns the next JSON value into XML. Our replies hold no arrays, and no name of a user's.
func writeElement(out *bytes.Buffer, name string, members *json.Decoder) error {
	value, err := members.Token()
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "<%s>", name)
	defer fmt.Fprintf(out, "</%s>", name)
	if value != json.Delim('{') {
		return xml.EscapeText(out, fmt.Append(nil, value))
	}
	for {
		member, err := members.Token()
		if err != nil || member == json.Delim('}') {
			return err
		}
		if err := writeElement(out, fmt.Sprint(member), members); err != nil {
			return err
		}
	}
}

type failure struct {
	Status    string `json:"status,omitempty"`
	Code      string `json:"code,omitempty"`
	ErrorCode string `json:"errorCode"`
	// Callback is only in a refusal to sign in.
	Callback *string `json:"callback,omitempty"`
	outcome
}

func refuse(ctx *fasthttp.RequestCtx, problem *api.Problem) {
	problem = compat.Renamed(problem, map[string]string{"long_url": "url", "custom_alias": "keyword"})
	status, shown := problem.Status, failure{outcome: outcome{Message: problem.Detail}}
	simple := problem.Detail
	switch action := requestOf(ctx).Get("action"); {
	case status == http.StatusUnauthorized:
		status, shown.Callback = http.StatusForbidden, new(requestOf(ctx).Get("callback"))
		if problem.Field != "" {
			shown.Message, simple = "Please log in", "Please log in"
		}
	case action == "shorturl":
		shown.Status, simple = "fail", "" // scripts take any text for the short URL
		if shown.Code = codeOf(problem); status == http.StatusConflict {
			status = http.StatusBadRequest
		}
	case status == http.StatusNotFound && (action == "expand" || action == "url-stats"):
		shown.Message, simple = "Error: short URL not found", "not found"
	}
	shown.ErrorCode, shown.StatusCode = strconv.Itoa(status), strconv.Itoa(status)
	_ = respond(ctx, status, shown, simple) // strings always encode
}

func codeOf(problem *api.Problem) string {
	switch {
	case problem.Field == "keyword":
		return "error:keyword"
	case compat.IsLoop(problem):
		return "error:noloop"
	case problem.Field == "url":
		return "error:nourl"
	}
	return "error:refused"
}
