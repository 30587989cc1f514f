package bucket

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"time"

	"github.com/lakefeed/lakefeed/internal/base/pemfile"
)

const defaultStall = 30 * time.Second

// NewTransport returns a transport that gives a request up when no byte has moved for stall, or for 30 seconds if that is 0.
// A limit on the whole request would not suit both a small object and a slow link.
// If caBundle names a PEM file, the authorities in it are trusted beside the system's.
func NewTransport(caBundle string, stall time.Duration) (http.RoundTripper, error) {
	stall = cmp.Or(stall, defaultStall)
	dialer := net.Dialer{Timeout: stall}
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		MaxIdleConnsPerHost: 128,
		IdleConnTimeout:     stall / 2,
		DisableCompression:  true,
		WriteBufferSize:     64 << 10,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return deadlineConn{conn, stall}, nil
		},
	}
	if caBundle != "" {
		roots, err := pemfile.SystemAuthoritiesAnd(caBundle)
		if err != nil {
			return nil, err
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	return transport, nil
}

// deadlineConn moves its deadline on with every read and write.
type deadlineConn struct {
	net.Conn
	stall time.Duration
}

func (c deadlineConn) Read(p []byte) (int, error) {
	c.extendDeadline()
	return c.Conn.Read(p)
}

func (c deadlineConn) Write(p []byte) (int, error) {
	c.extendDeadline()
	return c.Conn.Write(p)
}

func (c deadlineConn) extendDeadline() {
	_ = c.SetDeadline(time.Now().Add(c.stall)) // If this fails, so will the read or write.
}
