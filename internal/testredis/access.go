package testredis

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// Password belongs to the ACL user of a secured topology. It needs escaping in a URL.
	Password = "s3cret/@&pass"

	user          = "laneq"
	userRules     = "~laneq:* &laneq:* +@all -@dangerous +info" // as in docs/operations.md
	adminPassword = "admin-only"
)

// access is how nodes are reached: openly when zero, otherwise by mutual TLS and passwords.
type access struct {
	pemFile string // one self-signed certificate and its key: the authority, every server and every client
	tls     *tls.Config
}

func securedAccess(t testing.TB) access {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	succeed(t, err)
	template := &x509.Certificate{
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "laneq test"
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	succeed(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	succeed(t, err)

	both := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	both = append(both, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...)
	pair, err := tls.X509KeyPair(both, both)
	succeed(t, err)
	a := access{
		pemFile: filepath.Join(t.TempDir(), "tls.pem"),
		tls:     &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: x509.NewCertPool()},
	}
	a.tls.RootCAs.AddCert(pair.Leaf)
	succeed(t, os.WriteFile(a.pemFile, both, 0o600))
	return a
}

func (a access) secured() bool { return a.tls != nil }

func (a access) listen(port string) []string {
	if !a.secured() {
		return []string{"port " + port}
	}
	file := strconv.Quote(a.pemFile)
	return []string{
		"port 0", "tls-port " + port, "tls-replication yes", "tls-cluster yes",
		"tls-cert-file " + file, "tls-key-file " + file, "tls-ca-cert-file " + file,
		"requirepass " + adminPassword,
	}
}

// only returns the configuration lines if access is secured.
func (a access) only(lines ...string) []string {
	if !a.secured() {
		return nil
	}
	return lines
}

func (a access) admin(addr string) *redis.Options {
	options := &redis.Options{Addr: addr, TLSConfig: a.tls, DialerRetries: 1, ReadTimeout: 30 * time.Second}
	if a.secured() {
		options.Password = adminPassword
	}
	return options
}

func (a access) url(addr string, query url.Values) string {
	u := url.URL{Scheme: "redis", Host: addr}
	if a.secured() {
		u.Scheme, u.User = "rediss", url.UserPassword(user, Password)
		query.Set("tls_ca", a.pemFile)
		query.Set("tls_cert", a.pemFile)
		if query.Has("master_name") { // then the URL's own user is the sentinels'
			query.Set("username", user)
			query.Set("password", Password)
		}
	}
	u.RawQuery = query.Encode()
	return u.String()
}
