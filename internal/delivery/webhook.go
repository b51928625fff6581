// Package delivery posts outbox entries to gateways as Standard Webhooks.
package delivery

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/laneq/laneq/internal/api"
	"github.com/laneq/laneq/internal/client"
	"github.com/laneq/laneq/internal/retryafter"
	"github.com/laneq/laneq/redisq"
)

const maxAnswerBytes, maxMemoBytes, minSecretBytes = 64 << 10, 512, 24

// Webhook is one destination.
type Webhook struct {
	url     string
	signers []*webhooks.Webhook
	http    *http.Client
}

// NewWebhook returns a webhook that signs each request with every secret.
func NewWebhook(target string, secrets []string) (*Webhook, error) {
	if len(secrets) == 0 {
		return nil, errors.New("secret: at least one is needed")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = transport.MaxIdleConns
	w := &Webhook{url: target, http: &http.Client{
		Transport: transport,
		// Replies go only where the config file says.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	for _, secret := range secrets {
		signer, err := newSigner(secret)
		if err != nil {
			return nil, fmt.Errorf(`secret: %w; make one with "whsec_$(openssl rand -base64 32)"`, err)
		}
		w.signers = append(w.signers, signer)
	}
	return w, nil
}

func newSigner(secret string) (*webhooks.Webhook, error) {
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	switch {
	case err != nil:
		return nil, errors.New("it is not base64")
	case len(key) < minSecretBytes:
		return nil, fmt.Errorf("it decodes to %d bytes, and Standard Webhooks asks for at least %d", len(key), minSecretBytes)
	}
	return webhooks.NewWebhookRaw(key)
}

// Close releases idle connections.
func (w *Webhook) Close() { w.http.CloseIdleConnections() }

// Post makes one attempt, for [redisq.Queue.Deliver], which owns order, timeout and backoff.
func (w *Webhook) Post(ctx context.Context, d redisq.Delivery) (memo string, err error) {
	req, err := w.signedRequest(ctx, d)
	if err != nil {
		return "", redisq.Reject(err)
	}
	resp, err := w.http.Do(req)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return "", failure.Err // without the URL, which may hold a credential: errors are listed and logged
	}
	defer resp.Body.Close()
	answer, _ := io.ReadAll(io.LimitReader(resp.Body, maxAnswerBytes)) // the status alone decides
	if resp.StatusCode/100 == 2 {
		return memoOf(answer), nil
	}

	err = fmt.Errorf("the destination answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	if resp.StatusCode == http.StatusGone {
		return "", redisq.Reject(err)
	}
	if after := retryafter.Read(resp.Header); after > 0 {
		return "", redisq.Postpone(err, after)
	}
	return "", err
}

func (w *Webhook) signedRequest(ctx context.Context, d redisq.Delivery) (*http.Request, error) {
	var body bytes.Buffer
	if err := client.Encode(&body, api.WireDelivery(d)); err != nil {
		return nil, err
	}
	now := time.Now()
	var signatures []string
	for _, signer := range w.signers {
		signature, err := signer.Sign(d.ID, now, body.Bytes())
		if err != nil {
			return nil, err
		}
		signatures = append(signatures, signature)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, &body)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set(webhooks.HeaderWebhookID, d.ID)
	req.Header.Set(webhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	req.Header.Set(webhooks.HeaderWebhookSignature, strings.Join(signatures, " "))
	return req, nil
}

// memoOf reads {"memo": ...}. Any other answer is a success without a memo.
func memoOf(answer []byte) string {
	var body struct {
		Memo client.ID `json:"memo"`
	}
	if json.Unmarshal(answer, &body) != nil || len(body.Memo) > maxMemoBytes {
		return ""
	}
	return string(body.Memo)
}
