package openclaw

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"strconv"
	"strings"
	"time"

	"github.com/laneq/laneq/internal/api"
)

const (
	protocolVersion   = 4
	connectMethod     = "connect"
	handshakeTimeout  = 15 * time.Second
	maxHandshakeBytes = 64 << 10
)

type connectParams struct {
	MinProtocol int `json:"minProtocol"`
	MaxProtocol int `json:"maxProtocol"`
	Client      struct {
		ID           string `json:"id"`
		Mode         string `json:"mode"`
		Platform     string `json:"platform"`
		DeviceFamily string `json:"deviceFamily"`
	} `json:"client"`
	Role   string   `json:"role"`
	Scopes []string `json:"scopes"`
	Auth   struct {
		Token    string `json:"token"`
		Password string `json:"password"`
	} `json:"auth"`
	Device *struct {
		ID        string `json:"id"`
		PublicKey string `json:"publicKey"`
		Signature string `json:"signature"`
		SignedAt  int64  `json:"signedAt"`
	} `json:"device"`
}

func (c *connection) handshake(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	c.socket.SetReadLimit(maxHandshakeBytes)
	nonce := rand.Text()
	c.write(ctx, object{"type": "event", "event": "connect.challenge", "payload": object{"nonce": nonce, "ts": time.Now().UnixMilli()}})

	req, err := c.read(ctx)
	if err != nil {
		return err
	}
	err = c.admit(req, nonce)
	c.respond(ctx, req, c.hello(), err)
	c.socket.SetReadLimit(api.MaxRequestBytes(c.Queue))
	return err
}

// admit sets the client's role, by its token alone, and the owner of its messages.
func (c *connection) admit(req request, nonce string) error {
	var p connectParams
	if req.Method != connectMethod {
		return invalidf("the first request must be connect")
	}
	if err := req.decode(&p); err != nil {
		return err
	}
	c.role = c.Access.Role(cmp.Or(p.Auth.Token, p.Auth.Password))
	switch {
	case p.MinProtocol > protocolVersion || p.MaxProtocol < protocolVersion:
		return invalidf("protocol mismatch: laneq speaks version %d", protocolVersion)
	case c.role < api.RoleGateway:
		return invalidf("unauthorized: the token is missing or wrong")
	case p.Device == nil:
		c.owner = "connection:" + c.id
	case p.provesDevice(nonce):
		c.owner = "device:" + p.Device.ID
	default:
		return invalidf("device signature invalid")
	}
	return nil
}

// provesDevice reports whether the key that the device id names has signed this connection's nonce.
func (p connectParams) provesDevice(nonce string) bool {
	key, _ := base64.RawURLEncoding.DecodeString(p.Device.PublicKey)
	signature, _ := base64.RawURLEncoding.DecodeString(p.Device.Signature)
	if fingerprint := sha256.Sum256(key); len(key) != ed25519.PublicKeySize || hex.EncodeToString(fingerprint[:]) != p.Device.ID {
		return false
	}
	claims := strings.Join([]string{
		p.Device.ID, p.Client.ID, p.Client.Mode, cmp.Or(p.Role, "operator"), strings.Join(p.Scopes, ","),
		strconv.FormatInt(p.Device.SignedAt, 10), p.Auth.Token, nonce,
	}, "|")
	platform := strings.ToLower(strings.TrimSpace(p.Client.Platform) + "|" + strings.TrimSpace(p.Client.DeviceFamily))
	return ed25519.Verify(key, []byte("v3|"+claims+"|"+platform), signature) || ed25519.Verify(key, []byte("v2|"+claims), signature)
}

func (c *connection) hello() object {
	scopes := []string{"operator.read", "operator.write"}
	if c.role == api.RoleAdmin {
		scopes = append(scopes, "operator.admin")
	}
	maxBytes := api.MaxRequestBytes(c.Queue)
	return object{
		"type":     "hello-ok",
		"protocol": protocolVersion,
		"server":   object{"version": "laneq/" + c.Version, "connId": c.id},
		"features": object{"methods": methodNames(), "events": []string{"connect.challenge", "chat", "tick"}},
		"snapshot": object{
			"presence": []any{}, "health": object{}, "stateVersion": object{"presence": 0, "health": 0},
			"uptimeMs": time.Since(c.started).Milliseconds(),
		},
		"auth":   object{"role": "operator", "scopes": scopes},
		"policy": object{"maxPayload": maxBytes, "maxBufferedBytes": maxBytes, "tickIntervalMs": tickInterval.Milliseconds()},
	}
}
