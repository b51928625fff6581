// Package config reads what an operator tells laneq's programs: the environment, the Redis URL
// and the JSON5 config file.
package config
