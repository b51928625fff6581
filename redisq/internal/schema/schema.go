// Package schema has the values that the queue stores in Redis, as Protocol Buffers.
// Every field is optional, and one that a process does not know survives its rewrite.
package schema

//go:generate protoc --go_out=. --go_opt=paths=source_relative schema.proto
