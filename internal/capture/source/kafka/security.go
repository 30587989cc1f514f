package kafka

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"log/slog"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lakefeed/lakefeed/internal/base/fault"
	"github.com/lakefeed/lakefeed/internal/base/pemfile"
)

// security returns the client's options for TLS and SASL.
func (a address) security(awsCredentials AWSCredentials) (options []kgo.Opt, err error) {
	config, err := a.tlsConfig()
	if err != nil {
		return nil, err
	}
	if config != nil {
		options = append(options, kgo.DialTLSConfig(config))
	}
	login, err := a.login(awsCredentials)
	if err != nil || login == nil {
		return options, err
	}
	if config == nil && (a.mechanism() == plainLogin || a.loginExpires()) {
		slog.Warn("sasl=" + a.mechanism() + " without tls=true sends the login to Kafka unencrypted")
	}
	if hook, ok := login.(kgo.HookBrokerConnect); ok {
		options = append(options, kgo.WithHooks(hook))
	}
	return append(options, kgo.SASL(login)), nil
}

// tlsConfig returns nil if TLS is off. Naming any of its files turns it on, and so does a login with a token.
func (a address) tlsConfig() (*tls.Config, error) {
	hasFiles := a.settings["ca"]+a.settings["cert"]+a.settings["key"] != ""
	on, err := strconv.ParseBool(cmp.Or(a.settings["tls"], strconv.FormatBool(hasFiles || a.loginExpires())))
	switch {
	case err != nil:
		return nil, fault.New(fmt.Sprintf("Kafka's tls is %q", a.settings["tls"]), "write tls=true or tls=false")
	case !on && hasFiles:
		return nil, fault.New("Kafka's tls is false, but ca, cert or key is set", "leave out one or the other")
	case !on:
		return nil, nil
	}
	return a.loadTLSFiles()
}

const pemOnly = "it must be PEM, and a key unencrypted; `openssl pkcs12 -nodes` converts a PKCS #12 store"

func (a address) loadTLSFiles() (_ *tls.Config, err error) {
	config := new(tls.Config)
	if path := a.settings["ca"]; path != "" {
		if config.RootCAs, err = pemfile.Authorities(path); err != nil {
			return nil, fault.Hint(fmt.Errorf("cannot read Kafka's ca: %w", err), "check ca= in --from, or "+variable("ca")+"; "+pemOnly)
		}
	}
	if certificate, key := a.settings["cert"], a.settings["key"]; certificate != "" || key != "" {
		if config.Certificates, err = pemfile.ClientCertificate(certificate, key); err != nil {
			return nil, fault.Hint(fmt.Errorf("cannot read Kafka's cert or key: %w", err), "check cert= in --from, and name the key with key=FILE; "+pemOnly)
		}
	}
	return config, nil
}
