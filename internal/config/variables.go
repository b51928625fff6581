package config

import (
	"time"

	"github.com/laneq/laneq/redisq"
)

// QueueEnv is for every program that opens the queue.
type QueueEnv struct {
	// RedisURL stays empty when unset, which is how `laneq dev` knows to embed a Redis.
	RedisURL  RedisURL `env:"LANEQ_REDIS_URL" help:"Redis, also with TLS, ACL users, Sentinel or Cluster (default redis://127.0.0.1:6379)"`
	Namespace string   `env:"LANEQ_NAMESPACE" envDefault:"laneq" help:"Prefix of keys and channels, so that queues can share a Redis"`
	Config    string   `env:"LANEQ_CONFIG" help:"Path of the JSON5 config file; an openclaw.json works"`
}

// Load reads the config file, if one is named, and sets the namespace.
func (e QueueEnv) Load() (File, error) {
	file, err := Load(e.Config)
	file.Queue.Namespace = e.Namespace
	return file, err
}

// TokenEnv holds the bearer tokens that an ingress accepts and a client sends.
type TokenEnv struct {
	Tokens      []string `env:"LANEQ_TOKEN" help:"Bearer tokens for gateways, comma-separated"`
	AdminTokens []string `env:"LANEQ_ADMIN_TOKEN" help:"Bearer tokens for operators, comma-separated"`
}

// IngressEnv is for a program that serves the HTTP API.
type IngressEnv struct {
	Listen     string `env:"LANEQ_LISTEN" envDefault:"127.0.0.1:8080" help:"Address of the HTTP API; beyond loopback it needs a token"`
	MaxReaders int    `env:"LANEQ_MAX_READERS" envDefault:"10000" help:"Most open event streams, and most WebSockets"`
	MaxWaiters int    `env:"LANEQ_MAX_WAITERS" envDefault:"10000" help:"Most requests held by ?wait"`
	TokenEnv
}

// ClientEnv is for a program that calls an ingress.
type ClientEnv struct {
	URL string `env:"LANEQ_URL" envDefault:"http://127.0.0.1:8080" help:"Where to find an ingress"`
	TokenEnv
}

// WorkerEnv is for a program that runs turns.
type WorkerEnv struct {
	Listen         string        `env:"LANEQ_LISTEN" help:"Address for health and metrics (default none)"`
	Runtime        string        `env:"LANEQ_RUNTIME" help:"echo, openai, codex, pi or http; required, except that dev defaults to echo"`
	Concurrency    int           `env:"LANEQ_CONCURRENCY" envDefault:"64" help:"Runs per lane in this worker"`
	Lanes          []string      `env:"LANEQ_LANES" help:"Lanes that this worker serves, comma-separated (default all)"`
	ShutdownGrace  time.Duration `env:"LANEQ_SHUTDOWN_GRACE" envDefault:"25s" help:"Time for runs to finish after SIGTERM"`
	EchoDelay      time.Duration `env:"LANEQ_ECHO_DELAY" envDefault:"150ms" help:"The echo runtime's pause per word"`
	OpenAIBaseURL  string        `env:"OPENAI_BASE_URL" help:"Chat server of the openai runtime (default OpenAI's)"`
	OpenAIKey      string        `env:"OPENAI_API_KEY" help:"Key for that server"`
	Model          string        `env:"LANEQ_MODEL" help:"Name of the model"`
	AgentURL       string        `env:"LANEQ_AGENT_URL" help:"Where the http runtime posts turns; overrides the config file"`
	CallbackListen string        `env:"LANEQ_CALLBACK_LISTEN" help:"Address on which that agent calls this worker (default 127.0.0.1:0)"`
	CallbackURL    string        `env:"LANEQ_CALLBACK_URL" help:"That address as the agent sees it (default the bound one)"`
}

// Apply adds this process's settings to those that the config file gives every worker.
func (e WorkerEnv) Apply(worker redisq.WorkerConfig) redisq.WorkerConfig {
	worker.Concurrency, worker.Lanes = e.Concurrency, e.Lanes
	worker.ShutdownGrace = max(e.ShutdownGrace, time.Nanosecond) // the queue reads 0 as its default
	return worker
}
