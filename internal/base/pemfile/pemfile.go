// Package pemfile reads the files that set up TLS: the authorities to trust, and a client's certificate with its key.
package pemfile

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"github.com/lakefeed/lakefeed/internal/base/charset"
)

// Authorities returns those in a file, and no others.
func Authorities(path string) (*x509.CertPool, error) {
	return addAuthorities(x509.NewCertPool(), path)
}

// SystemAuthoritiesAnd returns the system's authorities, and those in a file.
func SystemAuthoritiesAnd(path string) (*x509.CertPool, error) {
	system, _ := x509.SystemCertPool() // A system without authorities still trusts the file's.
	return addAuthorities(cmp.Or(system, x509.NewCertPool()), path)
}

func addAuthorities(pool *x509.CertPool, path string) (*x509.CertPool, error) {
	text, err := Read(path)
	if err != nil {
		return nil, err
	}
	if !pool.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no certificate in PEM form", path)
	}
	return pool, nil
}

// ClientCertificate returns a certificate as [tls.Config] takes it. If keyPath is empty, the key is in the same file.
func ClientCertificate(path, keyPath string) ([]tls.Certificate, error) {
	if path == "" {
		return nil, errors.New("a key is named, but no certificate")
	}
	certificate, err := Read(path)
	if err != nil {
		return nil, err
	}
	key, err := Read(cmp.Or(keyPath, path))
	if err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return nil, fmt.Errorf("%s and its key: %w", path, err)
	}
	return []tls.Certificate{pair}, nil
}

// Read returns the text of a file that may hold a secret.
// It refuses a key that was pasted in place of the file's name, which the error of a missing file would print.
func Read(path string) ([]byte, error) {
	if strings.Contains(path, "-----BEGIN") {
		return nil, errors.New("the setting holds PEM text, and not the name of a file")
	}
	return charset.ReadFile(path)
}
