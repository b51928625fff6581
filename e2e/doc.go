// Package e2e tests laneq as its users run it: as real processes, over HTTP.
package e2e
