package pemfile

import (
	"strings"
	"testing"
)

func TestPastedKeyIsNotPrinted(t *testing.T) {
	const pasted = "-----BEGIN PRIVATE KEY-----\nsecret"
	_, asAuthorities := Authorities(pasted)
	_, asKey := ClientCertificate("pemfile.go", pasted)
	for _, err := range []error{asAuthorities, asKey} {
		if err == nil || !strings.Contains(err.Error(), "holds PEM text") || strings.Contains(err.Error(), "secret") {
			t.Errorf("the error is %v", err)
		}
	}
}
