package config_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/laneq/laneq/internal/config"
)

func client(t *testing.T, address string) redis.UniversalClient {
	t.Helper()
	rdb, err := config.RedisURL(address).Client()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { rdb.Close() })
	return rdb
}

func TestTheURLChoosesTheTopology(t *testing.T) {
	single := client(t, "").(*redis.Client).Options()
	wantEqual(t, []any{single.Addr, single.ContextTimeoutEnabled, single.ReadTimeout}, []any{"127.0.0.1:6379", true, 3 * time.Second})

	sentinel := client(t, "redis://127.0.0.1:1/2?master_name=m&addr=127.0.0.1:2&username=u&password=p@ss&read_timeout=9s").(*redis.Client).Options()
	wantEqual(t, []any{sentinel.Addr, sentinel.DB, sentinel.Username, sentinel.Password, sentinel.ContextTimeoutEnabled, sentinel.ReadTimeout},
		[]any{"FailoverClient", 2, "u", "p@ss", true, 9 * time.Second})

	for address, nodes := range map[string]int{"redis://127.0.0.1:1?cluster=true": 1, "redis://127.0.0.1:1?addr=127.0.0.1:2": 2} {
		cluster := client(t, address).(*redis.ClusterClient).Options()
		wantEqual(t, []any{len(cluster.Addrs), cluster.ContextTimeoutEnabled}, []any{nodes, true})
	}
}

// selfSigned makes a certificate for 127.0.0.1 that serves as authority, server and client.
func selfSigned(t *testing.T) (certPEM, keyPEM []byte) {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})
}

func TestMutualTLSWithAPrivateAuthorityAndAUser(t *testing.T) {
	cert, key := selfSigned(t)
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		t.Fatal(err)
	}
	authority := x509.NewCertPool()
	authority.AddCert(pair.Leaf)
	server, err := miniredis.RunTLS(&tls.Config{Certificates: []tls.Certificate{pair}, ClientCAs: authority, ClientAuth: tls.RequireAndVerifyClientCert})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	server.RequireUserAuth("queue", "p/ss")

	dir := files{"cert.pem": string(cert), "key.pem": string(key)}.write(t)
	option := func(name, file string) string { return "&" + name + "=" + url.QueryEscape(filepath.Join(dir, file)) }
	ca, identity := option("tls_ca", "cert.pem"), option("tls_cert", "cert.pem")+option("tls_key", "key.pem")
	for options, works := range map[string]bool{
		ca + identity:                           true,
		ca + identity + "&cluster=true":         true,
		identity + "&skip_verify=true":          true,
		ca:                                      false,
		identity:                                false,
		ca + identity + "&tls_server_name=else": false,
	} {
		rdb := client(t, "rediss://queue:p%2Fss@"+server.Addr()+"?dialer_retries=1&max_retries=-1"+options)
		if err := rdb.Set(t.Context(), "key", "value", 0).Err(); (err == nil) != works {
			t.Errorf("%s: %v", options, err)
		}
	}
}

func TestABadURLNamesItsCause(t *testing.T) {
	for address, cause := range map[string]string{
		"127.0.0.1:6379":                        "redis://user:password@host",
		"http://127.0.0.1":                      "redis://user:password@host",
		"redis://127.0.0.1/zero":                "database number",
		"redis://127.0.0.1?cluster=maybe":       "cluster",
		"redis://127.0.0.1/2?cluster=true":      "database 0",
		"redis://127.0.0.1?pool=3":              "pool",
		"redis://127.0.0.1?tls_ca=ca.pem":       "rediss://",
		"rediss://127.0.0.1?tls_ca=absent.pem":  "absent.pem",
		"rediss://127.0.0.1?tls_ca=doc.go":      "no PEM certificate",
		"rediss://127.0.0.1?tls_key=absent.pem": "tls_cert",
		"redis://127.0.0.1?read_only=true":      "only from masters",
	} {
		_, err := config.RedisURL(address).Client()
		wantError(t, err, "LANEQ_REDIS_URL", cause)
	}
}

func TestNoPieceOfAPasswordIsShown(t *testing.T) {
	const start, end = "4711", "hunter2" // digits can pass for a port
	withoutTime := &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey {
			return slog.Attr{}
		}
		return a
	}}
	for _, layout := range []string{
		"redis://user:%s@127.0.0.1:1", "redis://%s@127.0.0.1:1", "user:%s@127.0.0.1:1", "redis://:%s@127.0.0.1:port",
		"redis://:%s@127.0.0.1:1?cluster=true", "redis://:%s@127.0.0.1:1?master_name=m", "redis://:%s@127.0.0.1:1?addr=127.0.0.1:2&master_name=m",
		"redis://127.0.0.1:1?master_name=m&password=%s", "redis://127.0.0.1:1?password=%s", "unix:///run/none?password=%s",
	} {
		for _, middle := range strings.Split("|@|:|/|?|#|%|&|;|=| |?x=|/1?|%40", "|") {
			address := config.RedisURL(fmt.Sprintf(layout, start+middle+end))
			rdb, err := address.Client()
			var shown strings.Builder
			fmt.Fprintf(&shown, "%v %+v %v", address, config.QueueEnv{RedisURL: address}, err)
			slog.New(slog.NewJSONHandler(&shown, withoutTime)).Info("", "url", address)
			if err == nil {
				if single, ok := rdb.(*redis.Client); ok {
					shown.WriteString(single.Options().Addr) // connection errors quote it
				}
				rdb.Close()
			}
			if strings.Contains(shown.String(), start) || strings.Contains(shown.String(), end) {
				t.Errorf("%s shows %s", string(address), &shown)
			}
		}
	}
	wantEqual(t, config.RedisURL("rediss://u:p@h:1/2?master_name=m&password=p&addr=i:1").String(), "rediss://h:1/2?addr=i:1&master_name=m")
}
