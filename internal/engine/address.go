package engine

import (
	"crypto/x509"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/scd2c/scd2c/internal/core/diag"
)

// ParseURL reads a server's URL, which may have only the given parameters. Form shows a right one.
// An error never quotes the address: where it cannot be parsed, anything in it may be the password.
func ParseURL(address, form string, parameters []string) (*url.URL, url.Values, error) {
	u, err := url.Parse(address)
	if err != nil || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") || u.Fragment != "" {
		return nil, nil, diag.Spec.Errorf("the database's URL cannot be read").
			WithHint("give %s; percent-encode @ : / ? # and %% in a password, or set SCD2C_DB_PASSWORD", form)
	}
	// Without its @, or with its colon encoded, a login would pass for a host or a user, which messages show.
	if user := u.User.Username(); user == "" || strings.Contains(user, ":") {
		return nil, nil, diag.Spec.Errorf("the database's URL names no user").WithHint("give %s", form)
	}
	query, err := url.ParseQuery(u.RawQuery)
	isUnknown := func(key string) bool { return !slices.Contains(parameters, key) }
	if err != nil || slices.ContainsFunc(slices.Collect(maps.Keys(query)), isUnknown) {
		return nil, nil, diag.Spec.Errorf("the database's URL has an unknown parameter").
			WithHint("the parameters are %s", strings.Join(parameters, ", "))
	}
	return u, query, nil
}

// PasswordOf is the URL's own password, or that in its password_file, or else the fallback.
func PasswordOf(u *url.URL, fallback string) (string, error) {
	if given, has := u.User.Password(); has {
		return given, nil
	}
	if file := u.Query().Get("password_file"); file != "" {
		return readPassword(file)
	}
	return fallback, nil
}

// WithEnvironment adds the password from SCD2C_DB_PASSWORD or SCD2C_DB_PASSWORD_FILE.
func WithEnvironment(options Options) (_ Options, err error) {
	options.Password, options.UsesEnvironment = os.Getenv("SCD2C_DB_PASSWORD"), true
	if file := os.Getenv("SCD2C_DB_PASSWORD_FILE"); file != "" && options.Password == "" {
		options.Password, err = readPassword(file)
	}
	return options, err
}

func readPassword(path string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", diag.Spec.Errorf("cannot read the password file: %w", err)
	}
	return strings.TrimRight(string(text), "\r\n"), nil
}

// ReadAuthorities reads the file that a URL's tls_ca names.
func ReadAuthorities(path string) (*x509.CertPool, error) {
	pem, err := os.ReadFile(path)
	if err != nil {
		return nil, diag.Spec.Errorf("cannot read tls_ca: %w", err)
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, diag.Spec.Errorf("tls_ca %s holds no certificate", path).WithHint("it must be a PEM file")
	}
	return roots, nil
}
