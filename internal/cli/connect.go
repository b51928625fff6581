package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/internal/config"
	"github.com/laneq/laneq/internal/web"
)

// connect returns a client for the ingress that the environment names, with the strongest token that it holds.
func connect() (*client.Client, error) {
	var env config.ClientEnv
	if err := config.ParseEnv(&env); err != nil {
		return nil, err
	}
	if !strings.Contains(env.URL, "://") {
		env.URL = "http://" + env.URL // as LANEQ_LISTEN is written
	}
	if !web.IsURL(env.URL) {
		return nil, fmt.Errorf("LANEQ_URL must look like %s", defaultURL)
	}
	return client.New(env.URL, slices.Concat(env.AdminTokens, env.Tokens, []string{""})[0]), nil
}

const (
	defaultURL       = "http://127.0.0.1:8080"
	variablesHeading = "\n\nEnvironment:\n"
)

// variables is the end of a command's help.
func variables(groups ...any) string { return variablesHeading + config.EnvHelp(groups...) }
