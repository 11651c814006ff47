package mysql

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/engine"
)

var (
	defaultPorts = map[string]string{"mysql": "3306", "mariadb": "3306", "tidb": "4000"}
	parameters   = []string{"password_file", "socket", "tls", "tls_ca", "tls_cert", "tls_key"}
)

// ParseURL gives the way to a server, and its address without any secret.
func ParseURL(address, password string) (config *mysql.Config, name string, err error) {
	u, query, err := engine.ParseURL(address, "mysql://user:password@host:port/database", parameters)
	if err != nil {
		return nil, "", err
	}
	config = mysql.NewConfig()
	config.Logger, config.Timeout = &mysql.NopLogger{}, 10*time.Second
	config.MaxAllowedPacket = 0 // ask the server
	config.User, config.DBName = u.User.Username(), strings.TrimPrefix(u.Path, "/")
	host := cmp.Or(u.Hostname(), "localhost")
	config.Net, config.Addr = "tcp", net.JoinHostPort(host, cmp.Or(u.Port(), defaultPorts[u.Scheme]))
	name = fmt.Sprintf("%s://%s@%s/%s", u.Scheme, config.User, config.Addr, config.DBName)
	if socket := query.Get("socket"); socket != "" {
		config.Net, config.Addr = "unix", socket
		name = fmt.Sprintf("%s://%s@/%s?socket=%s", u.Scheme, config.User, config.DBName, socket)
	}
	if config.DBName == "" {
		return nil, "", diag.Spec.Errorf("%s names no database", name).WithHint("end the URL with /DATABASE")
	}
	config.Passwd, err = engine.PasswordOf(u, password)
	if err != nil {
		return nil, "", err
	}
	return config, name, configureTLS(config, host, query)
}

func configureTLS(config *mysql.Config, host string, query url.Values) error {
	mode, ca, certificate := query.Get("tls"), query.Get("tls_ca"), query.Get("tls_cert")
	switch {
	case mode != "":
	case ca != "" || certificate != "":
		mode = "true"
	case config.Net == "unix":
		mode = "false"
	default:
		mode = "preferred"
	}
	switch {
	case ca != "" && mode != "true" && mode != "verify-ca", certificate != "" && mode == "false":
		return diag.Spec.Errorf("the URL's tls mode would leave its certificates unused").
			WithHint("leave tls out, or set it to true or verify-ca")
	case certificate == "" && query.Has("tls_key"):
		return diag.Spec.Errorf("the URL has tls_key without tls_cert").
			WithHint("name the client's certificate too")
	case ca == "" && mode == "verify-ca":
		return diag.Spec.Errorf("tls=verify-ca does not check the host, so it needs an authority of your own").
			WithHint("name it in tls_ca")
	}
	secure := &tls.Config{ServerName: host, MinVersion: tls.VersionTLS12}
	switch mode {
	case "false":
		return nil
	case "true":
	case "verify-ca":
		secure.InsecureSkipVerify = true // of the host's name; the chain is checked below
		secure.VerifyConnection = func(state tls.ConnectionState) error {
			return verifyChain(state.PeerCertificates, secure.RootCAs)
		}
	case "preferred", "skip-verify":
		secure.InsecureSkipVerify, config.AllowFallbackToPlaintext = true, mode == "preferred"
	default:
		return diag.Spec.Errorf("the database's URL has an unknown tls mode").
			WithHint("the modes are true, verify-ca, skip-verify, preferred and false")
	}
	if ca != "" {
		roots, err := engine.ReadAuthorities(ca)
		if err != nil {
			return err
		}
		secure.RootCAs = roots
	}
	if certificate != "" {
		pair, err := tls.LoadX509KeyPair(certificate, cmp.Or(query.Get("tls_key"), certificate))
		if err != nil {
			return diag.Spec.Errorf("cannot read tls_cert and tls_key: %w", err)
		}
		secure.Certificates = []tls.Certificate{pair}
	}
	config.TLS = secure
	return nil
}

func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}
