package mysql

import (
	"cmp"
	"fmt"
	"net"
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

func parseURL(address, password string) (config *mysql.Config, name string, err error) {
	u, query, err := engine.ParseURL(address, "mysql://user:password@host:port/database", parameters)
	if err != nil {
		return nil, "", err
	}
	config = mysql.NewConfig()
	config.Logger, config.Timeout = &mysql.NopLogger{}, 10*time.Second
	config.MaxAllowedPacket = 0 // ask the server
	config.User, config.DBName = u.User.Username(), strings.TrimPrefix(u.Path, "/")
	config.Net, config.Addr = "tcp", net.JoinHostPort(cmp.Or(u.Hostname(), "localhost"), cmp.Or(u.Port(), defaultPorts[u.Scheme]))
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
	return config, name, diag.Spec.Wrap(configureTLS(config, cmp.Or(u.Hostname(), "localhost"), query))
}
