package main

import (
	"cmp"
	"context"
	"errors"
	"log"
	"maps"
	"slices"
	"time"
)

// A cost adds up the timed parts of a trial.
type cost struct {
	messages                     int
	elapsed, redisCPU, clientCPU time.Duration
	commands                     commandStats
}

// measure adds what some work on so many messages costs. Redis is asked only before and after.
func (c *cost) measure(ctx context.Context, redis masters, messages int, work func() error) error {
	if err := redis.do(ctx, "config", "resetstat"); err != nil {
		return err
	}
	before, err := redis.usage(ctx)
	if err != nil {
		return err
	}
	elapsed, err := timed(work)
	if err != nil {
		return err
	}
	after, err := redis.usage(ctx)
	c.messages += messages
	c.elapsed += elapsed
	c.redisCPU += after.cpu - before.cpu
	if c.commands == nil {
		c.commands = commandStats{}
	}
	return errors.Join(err, redis.addCommandStats(ctx, c.commands))
}

func (c *cost) rate() float64 { return float64(c.messages) / c.elapsed.Seconds() }

func (c *cost) redisMicros() float64 { return microsEach(c.redisCPU, c.messages) }

// logCommands serves -commandstats, with the dearest command first.
func (b *bench) logCommands(c *cost) {
	if !b.commandStats {
		return
	}
	log.Printf("    %-20s %18s %15s", "command", "calls per message", "µs per message")
	byTime := func(a, b string) int { return cmp.Compare(c.commands[b].time, c.commands[a].time) }
	for _, name := range slices.SortedFunc(maps.Keys(c.commands), byTime) {
		command := c.commands[name]
		log.Printf("    %-20s %18.4f %15.3f", name, float64(command.calls)/float64(c.messages), microsEach(command.time, c.messages))
	}
}

func microsEach(total time.Duration, n int) float64 { return 1000 * millis(total) / float64(n) }
