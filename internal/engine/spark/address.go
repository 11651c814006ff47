package spark

import (
	"cmp"
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/engine"
)

const tokenVariable = "SPARK_CONNECT_AUTHENTICATE_TOKEN"

// address is a server, and the way to log in to it.
type address struct {
	name         string // without any secret
	server       url.URL
	tls          *tls.Config
	header       http.Header
	user, schema string
}

var (
	addressForm   = regexp.MustCompile(`^(?i:sc)://([\w.-]+|\[[\w:.]+\])(?::(\d+))?(?:/?|/;(.*))$`)
	parameterForm = regexp.MustCompile(`^[\w.-]+=[ -~]*$`)
)

// parseAddress never quotes the text in an error, since any of it may be the token.
func parseAddress(text, fallbackToken string) (a address, err error) {
	unreadable := diag.Spec.Errorf("the database's URL cannot be read").
		WithHint("give sc://host:port/;name=value;name=value, and percent-encode ; and %% in a value")
	parts := addressForm.FindStringSubmatch(text)
	if parts == nil {
		return a, unreadable
	}
	a.header = http.Header{}
	for parameter := range strings.FieldsFuncSeq(parts[3], func(r rune) bool { return r == ';' }) {
		decoded, err := url.PathUnescape(parameter)
		if err != nil || !parameterForm.MatchString(decoded) {
			return a, unreadable
		}
		name, setting, _ := strings.Cut(decoded, "=")
		a.header.Set(name, setting)
	}
	// What is not taken out here goes to the server with each call.
	take := func(name string) string {
		defer a.header.Del(name)
		return a.header.Get(name)
	}
	if take("session_id") != "" {
		return a, diag.Spec.Errorf("scd2c changes a session's settings, and so shares none").
			WithHint("leave out session_id")
	}
	take("grpc_max_message_size") // there is no limit
	a.user, a.schema = cmp.Or(take("user_id"), "scd2c"), take("schema")
	a.header.Set("User-Agent", cmp.Or(take("user_agent"), "scd2c"))
	a.server.Host = net.JoinHostPort(strings.Trim(parts[1], "[]"), cmp.Or(parts[2], "15002"))
	a.name = "sc://" + a.server.Host
	if a.schema != "" {
		a.name += "/;schema=" + a.schema
	}
	if token := cmp.Or(take("token"), fallbackToken); token != "" {
		a.header.Set("Authorization", "Bearer "+token)
	}
	err = a.secure(take("use_ssl"), take("tls_ca"))
	return a, err
}

// secure decides on TLS. Only a server on this machine gets a token without it.
func (a *address) secure(mode, authorities string) (err error) {
	ip, _ := netip.ParseAddr(a.server.Hostname()) // a name is no loopback address
	isLocal := ip.IsLoopback() || a.server.Hostname() == "localhost"
	needed := authorities != "" || a.header.Get("Authorization") != "" && !isLocal
	wanted, err := strconv.ParseBool(cmp.Or(mode, strconv.FormatBool(needed)))
	switch {
	case err != nil:
		return diag.Spec.Errorf("use_ssl in the database's URL must be true or false")
	case needed && !wanted:
		return diag.Spec.Errorf("tls_ca, and a token for another machine, go only with TLS").
			WithHint("leave out use_ssl=false; or leave those out, and unset %s", tokenVariable)
	case !wanted:
		a.server.Scheme = "http"
		return nil
	}
	a.server.Scheme, a.tls = "https", &tls.Config{MinVersion: tls.VersionTLS12}
	if authorities != "" {
		a.tls.RootCAs, err = engine.ReadAuthorities(authorities)
	}
	return err
}

// withoutLogin is for the message of a gateway, which may quote the request's headers.
func (a address) withoutLogin(text string) string {
	login := strings.Fields(a.header.Get("Authorization"))
	if len(login) == 0 {
		return text
	}
	return strings.ReplaceAll(text, login[len(login)-1], "***")
}
