package mysql

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/url"

	"github.com/go-sql-driver/mysql"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/engine"
)

func configureTLS(config *mysql.Config, host string, query url.Values) error {
	mode, ca, certificate := query.Get("tls"), query.Get("tls_ca"), query.Get("tls_cert")
	if mode == "" {
		switch {
		case ca != "" || certificate != "":
			mode = "true"
		case config.Net == "unix":
			mode = "false"
		default:
			mode = "preferred"
		}
	}
	switch {
	case ca != "" && mode != "true" && mode != "verify-ca", certificate != "" && mode == "false":
		return diag.Connection.Errorf("the URL's tls mode would leave its certificates unused").
			WithHint("leave tls out, or set it to true or verify-ca")
	case certificate == "" && query.Has("tls_key"):
		return diag.Connection.Errorf("the URL has tls_key without tls_cert").
			WithHint("name the client's certificate too")
	case ca == "" && mode == "verify-ca":
		return diag.Connection.Errorf("tls=verify-ca does not check the host, so it needs an authority of your own").
			WithHint("name it in tls_ca")
	}
	secure := &tls.Config{ServerName: host, MinVersion: tls.VersionTLS12}
	switch mode {
	case "false":
		return nil
	case "true":
	case "verify-ca":
		secure.InsecureSkipVerify = true // of the host's name; the chain is checked below
		secure.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state.PeerCertificates, secure.RootCAs) }
	case "preferred", "skip-verify":
		secure.InsecureSkipVerify, config.AllowFallbackToPlaintext = true, mode == "preferred"
	default:
		return diag.Connection.Errorf("the database's URL has an unknown tls mode").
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
			return fmt.Errorf("cannot read tls_cert and tls_key: %w", err)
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
