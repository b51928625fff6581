package openai

import (
	"maps"
	"reflect"
	"slices"
)

type schema = map[string]any

// parameters fits a tool's input schema to providers, which refuse a whole request over one tool.
// The result may allow more than the original did. The tool's server still checks each call.
func parameters(inputSchema any) schema {
	fitted, properties := schema{}, schema{}
	maps.Copy(fitted, asSchema(withItems(inputSchema)))
	// The top must be a plain object, so the properties of its variants move up.
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		variants, _ := fitted[keyword].([]any)
		for _, variant := range variants {
			addVariant(properties, asSchema(asSchema(variant)["properties"]))
		}
		delete(fitted, keyword)
	}
	maps.Copy(properties, asSchema(fitted["properties"]))
	delete(fitted, "enum")
	delete(fitted, "not")
	if fitted["required"] == nil {
		delete(fitted, "required")
	}
	fitted["type"], fitted["properties"] = "object", properties
	return fitted
}

// addVariant lets a property that several variants have take the form of any of them.
func addVariant(properties, variant schema) {
	for name, form := range variant {
		if other, taken := properties[name]; taken && !reflect.DeepEqual(other, form) {
			form = schema{"anyOf": []any{other, form}}
		}
		properties[name] = form
	}
}

// withItems copies a schema, or a list of them, and gives every array in it the items that OpenAI demands.
func withItems(value any) any {
	switch value := value.(type) {
	case []any:
		copied := make([]any, len(value))
		for i, element := range value {
			copied[i] = withItems(element)
		}
		return copied
	case schema:
		copied := maps.Clone(value)
		for keyword, inner := range value {
			switch keyword {
			case "items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf", "not":
				copied[keyword] = withItems(inner)
			case "properties", "patternProperties", "$defs", "definitions":
				fitted := schema{}
				for name, one := range asSchema(inner) {
					fitted[name] = withItems(one)
				}
				copied[keyword] = fitted
			}
		}
		types, _ := value["type"].([]any)
		if (value["type"] == "array" || slices.Contains(types, "array")) && value["items"] == nil {
			copied["items"] = schema{}
		}
		return copied
	}
	return value
}

// asSchema returns nil for a value that is not an object.
func asSchema(value any) schema {
	object, _ := value.(schema)
	return object
}
