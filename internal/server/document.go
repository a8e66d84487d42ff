package server

import (
	"encoding/json"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"github.com/millrun/millrun"
)

// serveDocument describes a second copy of the routes, since huma validates
// requests against the very schemas that are loosened here.
func (s *Server) serveDocument() http.HandlerFunc {
	encoded := sync.OnceValues(func() ([]byte, error) {
		document := s.registerAPI(http.NewServeMux())
		describeStreams(document)
		allowNulls(document.Components.Schemas)
		allowNewFields(document)
		return json.Marshal(document)
	})
	return func(w http.ResponseWriter, _ *http.Request) {
		if body, err := encoded(); err != nil {
			refuse(w, err)
		} else {
			writeJSON(w, http.StatusOK, json.RawMessage(body))
		}
	}
}

// describeStreams says what huma cannot tell from the handlers' types.
func describeStreams(document *huma.OpenAPI) {
	describe := func(route, mediaType, description string, schema *huma.Schema) {
		document.Paths["/runs/{id}/"+route].Get.Responses["200"] = &huma.Response{Description: description, Content: map[string]*huma.MediaType{mediaType: {Schema: schema}}}
	}
	describe("patch", "text/x-diff", "The unified diff.", &huma.Schema{Type: huma.TypeString})
	describe("report", "text/markdown", "The report.", &huma.Schema{Type: huma.TypeString})
	describe("events", "text/event-stream", "Messages whose data is an Event, then one named stopped with a Summary, or failed with a Failure.",
		document.Components.Schemas.Schema(reflect.TypeFor[[]millrun.Event](), true, ""))
}

// allowNulls says that a pointer to a struct that is never left out may be null.
func allowNulls(schemas huma.Registry) {
	for name, schema := range schemas.Map() {
		for _, field := range reflect.VisibleFields(schemas.TypeFromRef(schemaPrefix + name)) {
			key := field.Tag.Get("json")
			if property := schema.Properties[key]; property != nil && property.Ref != "" && field.Type.Kind() == reflect.Pointer && field.Tag.Get("nullable") != "false" {
				schema.Properties[key] = &huma.Schema{AnyOf: []*huma.Schema{property, {Type: "null"}}}
			}
		}
	}
}

// allowNewFields opens every object that a response can hold, so that a client
// generated today accepts the fields of a later release.
func allowNewFields(document *huma.OpenAPI) {
	seen := map[*huma.Schema]bool{nil: true}
	var open func(*huma.Schema)
	open = func(schema *huma.Schema) {
		if seen[schema] {
			return
		}
		seen[schema] = true
		if schema.Ref != "" {
			open(document.Components.Schemas.SchemaFromRef(schema.Ref))
		}
		if values, isMap := schema.AdditionalProperties.(*huma.Schema); isMap {
			open(values)
		} else {
			schema.AdditionalProperties = nil
		}
		open(schema.Items)
		for _, inner := range slices.AppendSeq(slices.Clone(schema.AnyOf), maps.Values(schema.Properties)) {
			open(inner)
		}
	}
	for _, item := range document.Paths {
		for _, operation := range []*huma.Operation{item.Get, item.Post, item.Put} {
			if operation == nil {
				continue
			}
			for _, response := range operation.Responses {
				for _, content := range response.Content {
					open(content.Schema)
				}
			}
		}
	}
}
