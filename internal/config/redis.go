package config

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// RedisURL describes a whole connection, in go-redis's URL syntax. It is Sentinel with the option
// master_name, and Cluster with cluster=true or further addr options. A rediss:// URL also takes
// the files tls_ca, tls_cert and tls_key. Empty means the local default.
//
// It prints and logs without its credentials.
type RedisURL string

const defaultRedisURL = "redis://127.0.0.1:6379"

// defaultOptions give up on a silent connection while there is time to renew a 10 s lease on a new one.
var defaultOptions = map[string]string{"dial_timeout": "2s", "read_timeout": "3s", "write_timeout": "3s"}

// credentialOptions are the only place after the host where an @ belongs.
var credentialOptions = regexp.MustCompile(`(^|&)(username|password)=[^&]*`)

// errMalformed stands in for errors that would quote the URL, or a piece of a password that broke it.
var errMalformed = errors.New("not a URL like redis://user:password@host:6379; in a password, percent-encode @ : / ? # % & + and ;")

// String is the address, without user, password or options that could hold one.
func (r RedisURL) String() string {
	u, query, err := r.parse()
	if err != nil {
		return "(invalid Redis URL)"
	}
	shown := url.Values{"master_name": query["master_name"], "cluster": query["cluster"], "addr": query["addr"]}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawQuery: strings.ReplaceAll(shown.Encode(), "%3A", ":")}).String()
}

// LogValue is String, for handlers that would otherwise log the underlying text.
func (r RedisURL) LogValue() slog.Value { return slog.StringValue(r.String()) }

// Client builds a client, which connects on first use. The caller closes it.
func (r RedisURL) Client() (redis.UniversalClient, error) {
	client, err := r.client()
	if err != nil {
		return nil, fmt.Errorf("LANEQ_REDIS_URL: %w", err)
	}
	return client, nil
}

func (r RedisURL) parse() (*url.URL, url.Values, error) {
	u, err := url.Parse(cmp.Or(string(r), defaultRedisURL))
	if err != nil || u.Scheme != "redis" && u.Scheme != "rediss" && u.Scheme != "unix" {
		return nil, nil, errMalformed
	}
	query, err := url.ParseQuery(u.RawQuery)
	// An unencoded / ? or # ends the host early, and leaves the rest of the password further on.
	cutShort := strings.Contains(u.Path+credentialOptions.ReplaceAllString(u.RawQuery, ""), "@")
	if err != nil || cutShort || u.Opaque != "" || u.Fragment != "" {
		return nil, nil, errMalformed
	}
	return u, query, nil
}

func (r RedisURL) client() (redis.UniversalClient, error) {
	u, query, err := r.parse()
	if err != nil {
		return nil, err
	}
	for _, name := range []string{"read_only", "replica_only", "route_by_latency", "route_randomly"} {
		if query.Has(name) {
			return nil, fmt.Errorf("remove the option %s: the queue reads only from masters", name)
		}
	}
	for name, value := range defaultOptions {
		query.Set(name, cmp.Or(query.Get(name), value))
	}
	query.Set("context_timeout_enabled", "true")
	cluster := takeFlag(query, "cluster") || query.Has("addr")
	secure, err := takeTLS(u, query)
	if err != nil {
		return nil, err
	}
	u.RawQuery = query.Encode()

	switch {
	case query.Has("master_name"):
		options, err := redis.ParseFailoverURL(u.String())
		if err != nil && query.Has("password") && strings.Contains(err.Error(), "unexpected option") {
			return nil, errors.New("an option is unknown, or the password has an & that is not written as %26")
		} else if err != nil {
			return nil, err
		}
		options.TLSConfig = secure
		return redis.NewFailoverClient(options), nil
	case query.Has("password"):
		return nil, errors.New("the password option is for Sentinel; otherwise write redis://user:password@host")
	case cluster && strings.Trim(u.Path, "/0") != "":
		return nil, errors.New("a Cluster has only database 0: separate queues with LANEQ_NAMESPACE")
	case cluster:
		options, err := redis.ParseClusterURL(u.String())
		if err != nil {
			return nil, err
		}
		options.TLSConfig = secure
		options.ClusterStateReloadInterval = 2 * time.Second // a dead master sends no redirect
		return redis.NewClusterClient(options), nil
	default:
		options, err := redis.ParseURL(u.String())
		if err != nil {
			return nil, err
		}
		options.TLSConfig = secure
		return redis.NewClient(options), nil
	}
}

// takeTLS removes the TLS options from query and builds their configuration: nil without rediss://.
// With no tls_server_name, each node's certificate must match the address that it is reached at.
func takeTLS(u *url.URL, query url.Values) (*tls.Config, error) {
	ca, cert, key := take(query, "tls_ca"), take(query, "tls_cert"), take(query, "tls_key")
	config := &tls.Config{ServerName: take(query, "tls_server_name"), InsecureSkipVerify: takeFlag(query, "skip_verify")}
	if u.Scheme != "rediss" {
		if ca+cert+key+config.ServerName != "" {
			return nil, errors.New("the tls_ options need the scheme rediss://")
		}
		return nil, nil
	}
	if ca != "" {
		pem, err := os.ReadFile(ca)
		if err != nil {
			return nil, fmt.Errorf("tls_ca: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("tls_ca: %s holds no PEM certificate", ca)
		}
	}
	if cert+key != "" {
		pair, err := tls.LoadX509KeyPair(cert, cmp.Or(key, cert))
		if err != nil {
			return nil, fmt.Errorf("tls_cert and tls_key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func take(query url.Values, name string) string {
	defer query.Del(name)
	return query.Get(name)
}

// takeFlag leaves a value that is not a boolean in query, where go-redis refuses it by name.
func takeFlag(query url.Values, name string) bool {
	on, err := strconv.ParseBool(query.Get(name))
	if err == nil {
		query.Del(name)
	}
	return on
}
