package api

import (
	"fmt"
	"net/http"
)

// Problem is an error as RFC 9457 describes it.
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
	// Field names the field, parameter or header at fault, if there is one.
	Field string `json:"field,omitempty"`
}

func (p *Problem) Error() string {
	return p.Detail
}

// Errorf returns a problem that is not about a particular field.
func Errorf(status int, format string, args ...any) *Problem {
	return &Problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Detail: fmt.Sprintf(format, args...)}
}

// FieldErrorf returns a problem whose detail begins with the field's name.
func FieldErrorf(status int, field, format string, args ...any) *Problem {
	problem := Errorf(status, "%s %s", field, fmt.Sprintf(format, args...))
	problem.Field = field
	return problem
}

// Invalid returns the problem of a field that broke a rule, or nil if cause is nil.
func Invalid(field string, cause error) error {
	if cause == nil {
		return nil
	}
	return FieldErrorf(http.StatusBadRequest, field, "%v", cause)
}
