package rest

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
)

var (
	// openAPISource is the OpenAPI document without the link options. Four of its schemas need each option, and have
	// a placeholder member instead, such as "$linkOptions": "request".
	//
	//go:embed openapi.json
	openAPISource []byte

	// linkOptionsSource describes each link option once, as a list of optionSchemas.
	//
	//go:embed openapi_options.json
	linkOptionsSource []byte
)

// optionSchemas holds the schemas of one link option.
type optionSchemas struct {
	Name string `json:"name"`
	// Request is the option's schema in NewLink and LinkEdit.
	Request json.RawMessage `json:"request"`
	// Reply is the option's schema in Link. It is left out for an option that is not among api.ShownOptions.
	Reply json.RawMessage `json:"reply"`
	// Data is the option's schema in LinkData, which imports and exports use. It is left out if it is the same as
	// Reply.
	Data json.RawMessage `json:"data"`
}

// openAPI returns the document that the API serves: openapi.json, with the link options in place of the placeholders.
var openAPI = sync.OnceValue(func() []byte {
	var options []optionSchemas
	if err := json.Unmarshal(linkOptionsSource, &options); err != nil {
		panic(fmt.Errorf("read openapi_options.json: %w", err))
	}
	properties := map[string][]string{}
	for _, option := range options {
		if option.Data == nil {
			option.Data = option.Reply
		}
		for use, schema := range map[string][]byte{"request": option.Request, "reply": option.Reply, "data": option.Data} {
			if schema != nil {
				properties[use] = append(properties[use], fmt.Sprintf("%q: %s", option.Name, schema))
			}
		}
	}
	document := openAPISource
	for use, lines := range properties {
		placeholder := fmt.Appendf(nil, `"$linkOptions": %q`, use)
		document = bytes.ReplaceAll(document, placeholder, []byte(strings.Join(lines, ",\n          ")))
	}
	return document
})
