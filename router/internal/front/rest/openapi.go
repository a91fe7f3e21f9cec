package rest

import (
	"bytes"
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"strings"
	"sync"
)

var (
	// openAPIParts holds the OpenAPI document in parts. base.json has all that is shared, and each other file has the
	// paths and the schemas of one area. Four schemas need every link option, and have a placeholder member instead,
	// such as "$linkOptions": "request".
	//
	//go:embed openapi/*.json
	openAPIParts embed.FS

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

// openAPI returns the document that the API serves: its parts, with the link options in place of the placeholders.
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
	document := joinParts()
	for use, lines := range properties {
		placeholder := fmt.Appendf(nil, `"$linkOptions": %q`, use)
		document = bytes.ReplaceAll(document, placeholder, []byte(strings.Join(lines, ",\n          ")))
	}
	return document
})

// openAPIDocument is the outline of the document, down to the members that its parts add.
type openAPIDocument struct {
	OpenAPI    string                     `json:"openapi"`
	Info       json.RawMessage            `json:"info"`
	Servers    json.RawMessage            `json:"servers"`
	Security   json.RawMessage            `json:"security"`
	Tags       json.RawMessage            `json:"tags"`
	Paths      map[string]json.RawMessage `json:"paths"`
	Components struct {
		SecuritySchemes json.RawMessage            `json:"securitySchemes"`
		Parameters      map[string]json.RawMessage `json:"parameters"`
		Headers         json.RawMessage            `json:"headers"`
		Responses       map[string]json.RawMessage `json:"responses"`
		Schemas         map[string]json.RawMessage `json:"schemas"`
	} `json:"components"`
}

// joinParts returns one document made of all parts. Decoding into a map keeps the members that it has already.
func joinParts() []byte {
	var document openAPIDocument
	names, _ := fs.Glob(openAPIParts, "openapi/*.json")
	for _, name := range names {
		part, _ := openAPIParts.ReadFile(name)
		if err := json.Unmarshal(part, &document); err != nil {
			panic(fmt.Errorf("read %s: %w", name, err))
		}
	}
	joined, _ := json.MarshalIndent(document, "", "  ") // All that it holds has just been decoded.
	return joined
}
