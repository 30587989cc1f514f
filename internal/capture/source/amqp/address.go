package amqp

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/lakefeed/lakefeed/internal/base/fault"
	"github.com/lakefeed/lakefeed/internal/base/pemfile"
)

var errInvalidURL = fault.New("--from is not a valid AMQP URL",
	"write amqp://USER:PASSWORD@HOST:PORT/QUEUE, with %40 for @, %2F for /, %23 for #, %3F for ? and %25 for % in a password or a name")

var urlOptions = []string{"ca", "cert", "delivery-limit", "key", "vhost"}

// address is where a queue is, and how to log in there.
type address struct {
	host, hostPort string
	user, password string
	vhost          string
	// path is the queue as the user wrote it, without the first slash.
	path string
	// tls is nil for amqp://.
	tls *tls.Config
	// deliveryLimit is the limit that the user says a policy gives a quorum queue, or nil.
	deliveryLimit *int64
}

// parseAddress reads the URL of --from, and takes from the jms.* properties what the URL leaves out.
// Its errors quote nothing that may be a password.
func parseAddress(from string, jms map[string]string) (*address, error) {
	u, options, err := parseURL(from)
	if err != nil {
		return nil, err
	}
	password, _ := u.User.Password()
	a := &address{
		host:     u.Hostname(),
		user:     cmp.Or(u.User.Username(), jms["jms.user"]),
		password: cmp.Or(password, jms["jms.password"]),
		vhost:    options.Get("vhost"),
		path:     cmp.Or(strings.TrimPrefix(u.Path, "/"), jms["jms.destination"]),
	}
	if a.queue() == "" {
		return nil, fault.New("--from names no queue", "add it as the path, as in amqp://HOST/orders, or set jms.destination in --properties")
	}
	if options.Has("delivery-limit") {
		limit, err := strconv.ParseInt(options.Get("delivery-limit"), 10, 64)
		if err != nil {
			return nil, fault.New("delivery-limit in --from is not a number", "give the limit that the queue's policy sets, or -1 for none")
		}
		a.deliveryLimit = &limit
	}
	port := "5672"
	if u.Scheme == "amqps" {
		port = "5671"
		a.tls, err = tlsConfig(a.host, options)
	} else if options.Has("ca") || options.Has("cert") || options.Has("key") {
		err = fault.New("--from names a certificate, but amqp:// has no TLS", "write amqps://")
	}
	a.hostPort = net.JoinHostPort(a.host, cmp.Or(u.Port(), port))
	return a, err
}

func parseURL(from string) (*url.URL, url.Values, error) {
	u, err := url.Parse(from)
	if err != nil || u.Hostname() == "" || hasUnescapedPassword(from) {
		return nil, nil, errInvalidURL
	}
	options, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, nil, errInvalidURL
	}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if !slices.Contains(urlOptions, name) {
			return nil, nil, fault.New(fmt.Sprintf("--from has the unknown option %q", name), "an AMQP URL takes "+strings.Join(urlOptions, ", "))
		}
	}
	return u, options, nil
}

// hasUnescapedPassword reports whether a #, / or ? in the password seems to have ended the URL's host early.
// The @ that follows the password then stands in the path or among the options.
func hasUnescapedPassword(from string) bool {
	_, rest, _ := strings.Cut(from, "://")
	hostEnd := strings.IndexAny(rest+"/", "/?")
	return strings.Contains(from, "#") || strings.Contains(rest[hostEnd:], "@")
}

func tlsConfig(host string, options url.Values) (*tls.Config, error) {
	config := &tls.Config{ServerName: host, MinVersion: tls.VersionTLS12}
	var err error
	if path := options.Get("ca"); path != "" {
		if config.RootCAs, err = pemfile.Authorities(path); err != nil {
			return nil, fault.Hint(fmt.Errorf("ca in --from: %w", err), "name a PEM file of certificates")
		}
	}
	if options.Has("cert") || options.Has("key") {
		if config.Certificates, err = pemfile.ClientCertificate(options.Get("cert"), options.Get("key")); err != nil {
			return nil, fault.Hint(fmt.Errorf("cert and key in --from: %w", err), "name the PEM files of a certificate and of its unencrypted key")
		}
	}
	return config, nil
}

// queue returns the queue's own name, without what RabbitMQ puts before it.
func (a *address) queue() string {
	return strings.TrimPrefix(strings.TrimPrefix(a.path, "/"), "queues/")
}

// source returns what a broker calls the queue. RabbitMQ is never given a bare name, since it would create a queue of that name.
func (a *address) source(product string) string {
	if product == rabbitMQ {
		return "/queues/" + strings.ReplaceAll(url.QueryEscape(a.queue()), "+", "%20")
	}
	return a.path
}

// String returns the stream's name, which stays the same under another login or spelling.
func (a *address) String() string {
	name := "amqp://" + strings.ToLower(a.hostPort) + "/" + a.queue()
	if a.vhost != "" && a.vhost != "/" {
		name += "?vhost=" + a.vhost
	}
	return name
}
