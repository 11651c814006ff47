package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/engine"
)

// All but the last two are libpq's.
var parameters = []string{
	"application_name", "channel_binding", "connect_timeout", "host", "options", "passfile", "port", "require_auth",
	"service", "sslcert", "sslcertmode", "sslkey", "sslmode", "sslnegotiation", "sslrootcert", "sslsni",
	"target_session_attrs", "password_file", "pool_mode",
}

// unheeded are the variables of psql that pgx does not read, though they say where or how safely to connect.
var unheeded = []struct {
	variable string
	harmless []string
	instead  string
}{
	{"PGHOSTADDR", nil, "give the address as the host"},
	{"PGGSSENCMODE", []string{"disable", "prefer"}, "encrypt with sslmode=verify-full"},
	{"PGREQUIRESSL", []string{"0"}, "set PGSSLMODE=require"},
	{"PGSSLMINPROTOCOLVERSION", []string{"TLSv1", "TLSv1.1", "TLSv1.2"}, "set ssl_min_protocol_version on the server"},
	{"PGSSLCRL", nil, "have sslrootcert name only certificates that you still trust"},
	{"PGSSLCRLDIR", nil, "have sslrootcert name only certificates that you still trust"},
	{"PGREQUIREPEER", nil, "protect the socket's folder"},
}

func checkVariables() error {
	for _, u := range unheeded {
		if set := os.Getenv(u.variable); set != "" && !slices.Contains(u.harmless, set) {
			return diag.Spec.Errorf("%s is set, and scd2c cannot honour it", u.variable).
				WithHint("unset it, and %s", u.instead)
		}
	}
	return nil
}

type address struct {
	config        *pgx.ConnConfig
	name          string // without any secret
	sessionPooler bool
}

// parseURL leaves what the URL does not say to the PG variables and the password file, as psql does.
func parseURL(text, fallbackPassword string) (a address, err error) {
	if err := checkVariables(); err != nil {
		return a, err
	}
	scheme, rest, _ := strings.Cut(text, "://")
	authority := rest[:strings.IndexAny(rest+"/", "/?")]
	// In user:password without a host, the password would pass for a port, which messages show.
	mayHavePassword := strings.Contains(authority, "%") || strings.Contains(authority, ":") && os.Getenv("PGUSER") == ""
	defaultUser := !strings.Contains(rest, "@") && !mayHavePassword
	if defaultUser {
		rest = "user@" + rest
	}
	u, query, err := engine.ParseURL(scheme+"://"+rest, "postgres://user:password@host:port/database", parameters)
	if err != nil {
		return a, err
	}
	password, err := engine.PasswordOf(u, fallbackPassword)
	if err != nil {
		return a, err
	}
	a.sessionPooler = query.Get("pool_mode") == "session"
	if query.Has("pool_mode") && !a.sessionPooler {
		const message = "scd2c needs one session for its lock and its work tables, so pool_mode can only be session"
		return a, diag.Spec.Errorf(message).WithHint("connect to the server itself")
	}
	query.Del("password_file")
	query.Del("pool_mode")
	u.User = url.User(u.User.Username())
	if defaultUser {
		u.User = nil
	}
	u.Path, u.RawQuery = cmp.Or(u.Path, "/"), strings.ReplaceAll(query.Encode(), "+", "%20")
	a.config, err = pgx.ParseConfig(u.String())
	if err != nil {
		return a, diag.Spec.Errorf("the database's URL or a PG variable is wrong: %s", withoutURL(err)).
			WithHint("docs/postgres.md lists the parameters")
	}
	c := a.config
	c.Password, c.ConnectTimeout = cmp.Or(password, c.Password), cmp.Or(c.ConnectTimeout, 10*time.Second)
	c.RuntimeParams["application_name"] = cmp.Or(c.RuntimeParams["application_name"], "scd2c")
	a.name = fmt.Sprintf("postgres://%s@%s/%s", c.User, net.JoinHostPort(c.Host, strconv.Itoa(int(c.Port))), c.Database)
	if strings.HasPrefix(c.Host, "/") {
		a.name = fmt.Sprintf("postgres://%s@/%s?host=%s&port=%d", c.User, c.Database, c.Host, c.Port)
	}
	if c.Database == "" {
		return a, diag.Spec.Errorf("%s names no database", a.name).
			WithHint("end the URL with /DATABASE, or set PGDATABASE")
	}
	return a, nil
}

// withoutURL is the cause of an error of pgx.ParseConfig, whose text quotes the address.
func withoutURL(err error) string {
	if cause := errors.Unwrap(err); cause != nil {
		return cause.Error()
	}
	text := err.Error()
	return strings.TrimPrefix(text[strings.LastIndex(text, "`")+1:], ": ")
}
