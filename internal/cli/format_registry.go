package cli

import (
	"cmp"
	"crypto/tls"
	"net/url"
	"os"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/text/encoding"

	"github.com/lakefeed/lakefeed/internal/base/fault"
	"github.com/lakefeed/lakefeed/internal/base/pemfile"
	"github.com/lakefeed/lakefeed/internal/capture/decode/registry"
)

func registryFlags() []cli.Flag {
	return []cli.Flag{
		textFlag(groupInput, "schema-registry", "", "`URL` of the registry that has the schemas of Avro messages; credentials come from LAKEFEED_SCHEMA_REGISTRY_USER and _PASSWORD, or _TOKEN"),
		textFlag(groupInput, "schema-registry-ca", "", "PEM `FILE` of private authorities that the registry's certificate may be signed by"),
		textFlag(groupInput, "schema-registry-cert", "", "PEM `FILE` of a client certificate for the registry"),
		textFlag(groupInput, "schema-registry-key", "", "PEM `FILE` of that certificate's key, if it is not in the same file"),
		textFlag(groupInput, "schema-registry-ids", "", "the `KIND` of id that Apicurio's serializer writes, global or content, if its use-id is not the default"),
	}
}

// openRegistry returns the client of --schema-registry, or nil without that flag. It does not reach the registry.
func openRegistry(setup formatSetup) (*registry.Client, error) {
	s := setup.settings
	if s.text("schema-registry") == "" {
		for _, flag := range registryFlags()[1:] {
			if name := flag.Names()[0]; s.text(name) != "" {
				s.refuse(name, "needs --schema-registry", "add the registry's URL, or leave this out")
			}
		}
		return nil, s.err
	}
	if setup.encoding != encoding.Nop {
		s.refuse("encoding", "would damage Avro, which is binary and holds UTF-8", "leave it out when there is a --schema-registry")
	}
	config := registry.Config{
		User: os.Getenv(registry.UserVariable), Password: os.Getenv(registry.PasswordVariable),
		Token: strings.TrimSpace(os.Getenv(registry.TokenVariable)),
		IDs:   s.choice("schema-registry-ids", "global", "content"), TLS: registryTLS(s),
	}
	for text := range strings.SplitSeq(s.text("schema-registry"), ",") {
		server, err := url.Parse(strings.TrimSpace(text))
		// The URL is not shown, since a password may be the cause.
		if err != nil || server.Scheme != "http" && server.Scheme != "https" || server.Host == "" ||
			server.RawQuery != "" || server.Fragment != "" || strings.Contains(server.Path, "@") {
			return nil, fault.Hint(fault.Usagef("--schema-registry is no http:// or https:// URL"),
				"write it as https://registry.example.com:8081, and put a password into "+registry.PasswordVariable)
		}
		password, _ := server.User.Password()
		config.User = cmp.Or(server.User.Username(), config.User)
		config.Password = cmp.Or(password, config.Password)
		server.User = nil
		config.URLs = append(config.URLs, server)
	}
	if config.IDs != "" && registry.ApicurioVersion(config.URLs[0]) == "" {
		s.refuse("schema-registry-ids", "is for Apicurio's own API", "end --schema-registry with /apis/registry/v2 or /apis/registry/v3, or leave this out")
	}
	return registry.New(config), s.err
}

func registryTLS(s *settings) *tls.Config {
	config := new(tls.Config)
	var err error
	if path := s.text("schema-registry-ca"); path != "" {
		if config.RootCAs, err = pemfile.SystemAuthoritiesAnd(path); err != nil {
			s.refuse("schema-registry-ca", "is no readable file of PEM certificates", "name a file that has -----BEGIN CERTIFICATE----- in it")
		}
	}
	if certificate, key := s.text("schema-registry-cert"), s.text("schema-registry-key"); certificate != "" || key != "" {
		if config.Certificates, err = pemfile.ClientCertificate(certificate, key); err != nil {
			s.refuse("schema-registry-cert", "cannot be used: "+err.Error(), "name a PEM certificate, and its unencrypted key with --schema-registry-key")
		}
	}
	return config
}
