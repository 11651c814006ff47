package trino

import (
	"cmp"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/engine"
)

const form = "trino://user@host:port/catalog/schema"

var parameters = []string{"password_file", "tls", "tls_ca", "token_file"}

// address is a cluster, and the way to log in to it.
type address struct {
	name            string // without any secret
	server          url.URL
	catalog, schema string
	authorization   string
	roots           *x509.CertPool
}

func parseURL(text, fallbackPassword string) (a address, err error) {
	u, query, err := engine.ParseURL(text, form, parameters)
	if err != nil {
		return a, err
	}
	user := u.User.Username()
	a.catalog, a.schema, _ = strings.Cut(strings.ToLower(strings.Trim(u.Path, "/")), "/")
	if a.schema == "" || strings.Contains(a.schema, "/") {
		return a, diag.Spec.Errorf("the database's URL must name a catalog and a schema").WithHint("give %s", form)
	}
	a.authorization, err = authorization(u, fallbackPassword)
	if err != nil {
		return a, err
	}
	mode, ca := query.Get("tls"), query.Get("tls_ca")
	isTLSPort := u.Port() == "443" || u.Port() == "8443"
	secure := a.authorization != "" || ca != "" || mode == "true" || mode == "" && isTLSPort
	switch {
	case mode != "" && mode != "true" && mode != "false":
		return a, diag.Spec.Errorf("the database's URL has an unknown tls mode").
			WithHint("the modes are true and false")
	case mode == "false" && secure:
		return a, diag.Spec.Errorf("a password, a token and tls_ca go only with TLS").
			WithHint("leave out tls=false; or leave those out, and unset SCD2C_DB_PASSWORD")
	case secure:
		a.server = url.URL{Scheme: "https", Host: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "443"))}
	default:
		host := cmp.Or(u.Hostname(), "localhost")
		a.server = url.URL{Scheme: "http", Host: net.JoinHostPort(host, cmp.Or(u.Port(), "8080"))}
	}
	a.server.User, a.name = url.User(user), fmt.Sprintf("trino://%s@%s/%s/%s", user, a.server.Host, a.catalog, a.schema)
	if ca != "" {
		a.roots, err = engine.ReadAuthorities(ca)
	}
	return a, err
}

// authorization is the value of the header of that name, or "" without a password or a token.
func authorization(u *url.URL, fallbackPassword string) (string, error) {
	if file := u.Query().Get("token_file"); file != "" {
		token, err := os.ReadFile(file)
		if err != nil {
			return "", diag.Spec.Errorf("cannot read token_file: %w", err)
		}
		return "Bearer " + strings.TrimSpace(string(token)), nil
	}
	password, err := engine.PasswordOf(u, fallbackPassword)
	if password == "" {
		return "", err
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password)), nil
}

// login adds the secret to each request.
// The server names the URL of every page of a result, and none may lead it elsewhere.
type login struct {
	address
	*http.Transport
}

func (l login) RoundTrip(request *http.Request) (*http.Response, error) {
	if l.authorization == "" {
		return l.Transport.RoundTrip(request)
	}
	if to := request.URL; to.Scheme != "https" || !strings.EqualFold(to.Hostname(), l.server.Hostname()) {
		return nil, diag.Connection.Errorf("the server leads on to %s://%s, where the login must not go",
			to.Scheme, to.Host).
			WithHint("behind a proxy, set http-server.process-forwarded=true on the coordinator")
	}
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", l.authorization)
	return l.Transport.RoundTrip(request)
}
