package child

import (
	"os"
	"strings"
)

// inherited lists what a program gets of the worker's environment. A list of what to withhold
// could never name every secret.
var inherited = []string{
	"PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "TZ", "LANG", "LC_ALL", "LC_CTYPE",
	"SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS",
}

// environment relies on os/exec letting the last value of a name win.
func environment(extra map[string]string) []string {
	env := []string{} // nil would inherit everything
	for _, name := range inherited {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	for name, value := range extra {
		env = append(env, name+"="+value)
	}
	return env
}

// masking puts a variable's name in place of a value that is long enough to be a key.
// A dying program may print its settings, and what it printed can end up in a chat.
func masking(env map[string]string) *strings.Replacer {
	const shortestKey = 12
	var pairs []string
	for name, value := range env {
		if len(value) >= shortestKey {
			pairs = append(pairs, value, "$"+name)
		}
	}
	return strings.NewReplacer(pairs...)
}
