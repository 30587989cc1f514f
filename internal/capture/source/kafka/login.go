package kafka

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/lakefeed/lakefeed/internal/base/fault"
	"github.com/lakefeed/lakefeed/internal/base/pemfile"
)

// These are the values of sasl=.
const (
	plainLogin    = "plain"
	scram256Login = "scram-sha-256"
	scram512Login = "scram-sha-512"
	oauthLogin    = "oauthbearer"
	iamLogin      = "aws-msk-iam"
)

var mechanisms = []string{plainLogin, scram256Login, scram512Login, oauthLogin, iamLogin}

// issuerTimeout limits the wait for a token, or for AWS credentials.
const issuerTimeout = 15 * time.Second

// loginError says that there is nothing to log in with, as when the issuer of tokens is down.
// It does not unwrap, since the client would take an issuer's network error for a broker's.
type loginError struct {
	cause error
	// final says that trying again does not help.
	final bool
}

func (e loginError) Error() string { return e.cause.Error() }

// mechanism returns the value of sasl=, which may also be written as in Java's settings: AWS_MSK_IAM.
func (a address) mechanism() string {
	return strings.ReplaceAll(strings.ToLower(a.settings["sasl"]), "_", "-")
}

// loginExpires reports whether the login is a token or a signature, which is renewed during a run.
func (a address) loginExpires() bool { return a.mechanism() == oauthLogin || a.mechanism() == iamLogin }

// login returns the SASL login, or nil if there is none. The client uses it for each new connection,
// and again on an open one before the broker ends its session.
func (a address) login(awsCredentials AWSCredentials) (sasl.Mechanism, error) {
	name := a.mechanism()
	hasUserSettings := a.settings["user"]+a.settings["password"]+a.settings["password-file"] != ""
	hasOAuthSettings := a.settings["token-url"]+a.settings["scope"]+a.settings["extensions"] != ""
	choose := "add sasl=NAME to --from, or set " + variable("sasl") + "; the names are " + strings.Join(mechanisms, ", ")
	switch {
	case hasOAuthSettings && name != oauthLogin:
		return nil, fault.New("Kafka's token-url, scope and extensions are for sasl="+oauthLogin, "set that, or leave them out")
	case name == "" && !hasUserSettings:
		return nil, nil
	case name == "":
		return nil, fault.New("the Kafka login has no mechanism", choose)
	case name == iamLogin && hasUserSettings:
		return nil, fault.New("sasl="+iamLogin+" takes no user or password", "leave them out: it uses the AWS credentials, such as AWS_PROFILE or the machine's role")
	case name == iamLogin:
		return newIAM(awsCredentials), nil
	case name == oauthLogin:
		return a.oauth()
	case name == plainLogin || name == scram256Login || name == scram512Login:
		return a.passwordLogin()
	}
	return nil, fault.New(fmt.Sprintf("unknown SASL mechanism %q", name), choose)
}

func (a address) passwordLogin() (sasl.Mechanism, error) {
	user, password, err := a.userAndPassword()
	if err != nil {
		return nil, err
	}
	if a.mechanism() == plainLogin {
		return plain.Plain(func(context.Context) (plain.Auth, error) { return plain.Auth{User: user, Pass: password()}, nil }), nil
	}
	auth := func(context.Context) (scram.Auth, error) { return scram.Auth{User: user, Pass: password()}, nil }
	if a.mechanism() == scram256Login {
		return scram.Sha256(auth), nil
	}
	return scram.Sha512(auth), nil
}

// userAndPassword returns the user, and a function that gives the password as it is now.
// The password's file may be rewritten during a run. While it is absent or empty, the last password holds.
func (a address) userAndPassword() (user string, password func() string, _ error) {
	user = a.settings["user"]
	if user == "" {
		return "", nil, fault.New("the Kafka login has no user", "add user=NAME to --from, or set "+variable("user")+a.namesInOAuth())
	}
	last, err := a.readPassword()
	if err != nil {
		return "", nil, err
	}
	var mu sync.Mutex
	return user, func() string {
		mu.Lock()
		defer mu.Unlock()
		// A pipe, such as the shell makes for <(command), can be read only once.
		if info, err := os.Stat(a.settings["password-file"]); err == nil && info.Mode().IsRegular() {
			latest, _ := a.readPassword()
			last = cmp.Or(latest, last)
		}
		return last
	}, nil
}

func (a address) readPassword() (string, error) {
	password := a.settings["password"]
	if a.settings["password-file"] != "" {
		text, err := pemfile.Read(a.settings["password-file"])
		if err != nil {
			return "", fault.Hint(fmt.Errorf("cannot read Kafka's password-file: %w", err), "check password-file= in --from, or "+variable("password-file"))
		}
		password = strings.TrimRight(string(text), "\r\n")
	}
	if password == "" {
		return "", fault.New("the Kafka login has no password", "set "+variable("password")+", or add password-file=FILE to --from"+a.namesInOAuth())
	}
	return password, nil
}

const oauthNames = "; the user is the OAuth client's id, and the password its secret"

func (a address) namesInOAuth() string {
	if a.mechanism() != oauthLogin {
		return ""
	}
	return oauthNames
}
