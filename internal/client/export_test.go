package client

import "net/http"

// Through returns a client whose requests go through another, such as that of an in-memory server.
func Through(h *http.Client) *Client { return &Client{base: "http://localhost", http: h} }
