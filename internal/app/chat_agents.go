package app

import (
	"cmp"
	"context"
	"errors"

	"github.com/laneq/laneq/redisq"
	httpruntime "github.com/laneq/laneq/runtimes/http"
	"github.com/laneq/laneq/runtimes/openai"
)

func buildOpenAI(ctx context.Context, setup runtimeSetup) (redisq.Handler, func(), error) {
	if setup.Env.Model == "" {
		return nil, nil, errors.New("the openai runtime needs LANEQ_MODEL")
	}
	if setup.Env.OpenAIBaseURL == "" && setup.Env.OpenAIKey == "" {
		return nil, nil, errors.New("the openai runtime needs OPENAI_API_KEY, or OPENAI_BASE_URL for a server without keys")
	}
	file := setup.File.OpenAI
	servers := map[string]openai.MCPServer{}
	for name, server := range file.MCPServers {
		servers[name] = openai.MCPServer(server)
	}
	runtime, err := openai.New(ctx, openai.Config{
		BaseURL: setup.Env.OpenAIBaseURL, APIKey: setup.Env.OpenAIKey, Model: setup.Env.Model,
		SystemPrompt: file.SystemPrompt, Params: file.Params, HistoryBytes: file.HistoryBytes,
		MaxToolRounds: file.MaxToolRounds, MCPServers: servers, Logger: setup.Logger,
	})
	if err != nil {
		return nil, nil, err
	}
	return runtime.Handle, runtime.Close, nil
}

func buildHTTP(_ context.Context, setup runtimeSetup) (redisq.Handler, func(), error) {
	url := cmp.Or(setup.Env.AgentURL, setup.File.HTTP.URL)
	if url == "" {
		return nil, nil, errors.New("the http runtime needs LANEQ_AGENT_URL, or laneq.runtimes.http.url in the config file")
	}
	runtime, err := httpruntime.New(httpruntime.Config{
		URL: url, Headers: setup.File.HTTP.Headers,
		CallbackListen: setup.Env.CallbackListen, CallbackURL: setup.Env.CallbackURL, Gate: setup.Gate, Logger: setup.Logger,
	})
	if err != nil {
		return nil, nil, err
	}
	return runtime.Handle, runtime.Close, nil
}
