package engine

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/scd2c/scd2c/internal/fault"
)

const addressForms = "give a DuckDB file's path, or mysql://user:password@host:port/database, or the same with mariadb:// or tidb://"

// looksLikeDSN keeps a mistyped URL, with its password, from becoming the name of a file.
var looksLikeDSN = regexp.MustCompile(`^[^/\\]*:.*@|^[^/\\]*@(tcp|unix)\(|^(?i:mysql|mariadb|tidb)(:|//)|:[^/\\]*@|(?i:password|pwd)=`)

var (
	defaultPorts = map[string]string{"mysql": "3306", "mariadb": "3306", "tidb": "4000"}
	parameters   = []string{"password_file", "socket", "tls", "tls_ca", "tls_cert", "tls_key"}
)

// parseURL never quotes the address: where it cannot be parsed, any part may be the password.
func parseURL(scheme, address, password string) (config *mysql.Config, name string, err error) {
	u, err := url.Parse(address)
	if _, known := defaultPorts[scheme]; !known {
		return nil, "", fault.Usagef("the database's URL is of a kind that scd2c does not know\nhint: %s", addressForms)
	}
	if err != nil || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") || u.Fragment != "" {
		return nil, "", fault.Usagef("the database's URL cannot be read\nhint: %s; percent-encode @ : / ? # and %% in a password, or set SCD2C_DB_PASSWORD", addressForms)
	}
	// Without its @, or with its colon encoded, a login would pass for a host or a user, which messages show.
	if user := u.User.Username(); user == "" || strings.Contains(user, ":") {
		return nil, "", fault.Usagef("the database's URL names no user\nhint: %s", addressForms)
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil || slices.ContainsFunc(slices.Collect(maps.Keys(query)), func(key string) bool { return !slices.Contains(parameters, key) }) {
		return nil, "", fault.Usagef("the database's URL has an unknown parameter\nhint: the parameters are %s", strings.Join(parameters, ", "))
	}

	config = mysql.NewConfig()
	config.Logger, config.Timeout = &mysql.NopLogger{}, 10*time.Second
	config.MaxAllowedPacket = 0 // ask the server
	config.User, config.DBName = u.User.Username(), strings.TrimPrefix(u.Path, "/")
	config.Net, config.Addr = "tcp", net.JoinHostPort(cmp.Or(u.Hostname(), "localhost"), cmp.Or(u.Port(), defaultPorts[scheme]))
	name = fmt.Sprintf("%s://%s@%s/%s", scheme, config.User, config.Addr, config.DBName)
	if socket := query.Get("socket"); socket != "" {
		config.Net, config.Addr = "unix", socket
		name = fmt.Sprintf("%s://%s@/%s?socket=%s", scheme, config.User, config.DBName, socket)
	}
	if config.DBName == "" {
		return nil, "", fault.Usagef("%s names no database\nhint: end the URL with /DATABASE", name)
	}
	if given, has := u.User.Password(); has {
		password = given
	} else if file := query.Get("password_file"); file != "" {
		if password, err = ReadPassword(file); err != nil {
			return nil, "", err
		}
	}
	config.Passwd = password
	return config, name, fault.Usage(configureTLS(config, cmp.Or(u.Hostname(), "localhost"), query))
}

// ReadPassword reads a file that holds a password, with or without a line break after it.
func ReadPassword(path string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", fault.Usagef("cannot read the password file: %w", err)
	}
	return strings.TrimRight(string(text), "\r\n"), nil
}
