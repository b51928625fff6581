package api

import (
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"github.com/laneq/laneq/internal/client"
)

func (s *server) humaConfig() huma.Config {
	cfg := huma.DefaultConfig("laneq", s.Version)
	cfg.DocsPath, cfg.SchemasPath, cfg.CreateHooks = "", "", nil // the docs page would load outside scripts
	cfg.RejectUnknownQueryParameters = true
	format := huma.Format{Marshal: s.encode, Unmarshal: decode}
	cfg.Formats = map[string]huma.Format{"application/json": format, "json": format}
	cfg.Security = []map[string][]string{{"token": {}}}
	cfg.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	cfg.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[client.ID](), reflect.TypeFor[idSchema]())
	cfg.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[client.Selector](), reflect.TypeFor[idSchema]())
	cfg.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[client.Receipt](), reflect.TypeFor[receiptSchema]())

	// huma has no tag for an object that may be null.
	session := cfg.Components.Schemas.Schema(reflect.TypeFor[client.Session](), false, "").Properties
	session["active_run"] = &huma.Schema{OneOf: []*huma.Schema{session["active_run"], {Type: "null"}}}
	return cfg
}

type idSchema struct{}

func (idSchema) Schema(huma.Registry) *huma.Schema {
	return &huma.Schema{OneOf: []*huma.Schema{{Type: huma.TypeString}, {Type: huma.TypeNumber}}}
}

type receiptSchema struct{}

func (receiptSchema) Schema(r huma.Registry) *huma.Schema {
	return &huma.Schema{OneOf: []*huma.Schema{schemaOf[client.Message](r), schemaOf[client.Answer](r)}}
}

func schemaOf[T any](r huma.Registry) *huma.Schema { return r.Schema(reflect.TypeFor[T](), true, "") }

// response describes an answer that a handler's type does not show.
func response[T any](s *server, mediaType, description string) *huma.Response {
	schema := schemaOf[T](s.api.OpenAPI().Components.Schemas)
	return &huma.Response{Description: description, Content: map[string]*huma.MediaType{mediaType: {Schema: schema}}}
}
