package binlog

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	driver "github.com/go-sql-driver/mysql"

	"github.com/scd2c/scd2c/internal/source/capture/dblog"
)

const (
	heartbeat = time.Second
	silence   = time.Minute // after which the server counts as gone
	// patience keeps the server from hanging up on a reader that is busy with a batch.
	patience = "net_write_timeout = 31536000"
)

// errEnough ends a dump without a failure.
var errEnough = errors.New("enough of the log was read")

// dump gives each event after a position, on a connection of its own. Unless it follows, it ends where the log does.
// The library's own reader would queue events, and on closing kill a connection id that may be another's by then.
func (c *session) dump(ctx context.Context, from position, follows bool, each func([]byte) error) error {
	cipher, err := c.pairs(ctx, "SHOW SESSION STATUS LIKE 'Ssl_cipher'")
	if err != nil {
		return err
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		socket, err := (&net.Dialer{Timeout: c.config.Timeout}).DialContext(ctx, network, address)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = socket.Close() }) // nothing is left to send
		}
		return socket, err
	}
	conn, err := client.ConnectWithDialer(ctx, c.config.Net, c.config.Addr, c.config.User, c.config.Passwd, "", dial,
		func(conn *client.Conn) error {
			if !c.config.AllowFallbackToPlaintext || cipher["ssl_cipher"] != "" {
				conn.SetTLSConfig(c.config.TLS)
			}
			conn.ReadTimeout = silence
			return nil
		})
	if err == nil {
		err = c.request(conn, from, follows)
	}
	for err == nil {
		var packet []byte
		packet, err = conn.ReadPacket()
		switch {
		case err != nil:
		case packet[0] == mysql.ERR_HEADER:
			err = conn.HandleErrorPacket(packet)
		case packet[0] == mysql.EOF_HEADER && follows:
			err = errors.New("the server stopped sending its log")
		case packet[0] == mysql.EOF_HEADER:
			return nil
		default:
			if err := cmp.Or(ctx.Err(), each(packet[1:])); errors.Is(err, errEnough) {
				return nil
			} else if err != nil {
				return err
			}
		}
	}
	if answer, answered := errors.AsType[*mysql.MyError](err); answered && answer.Code == errLogIsGone {
		return dblog.Lost("%s cannot give its binlog after %s (%s)", c.Name(), from, answer.Message)
	} else if answered {
		err = &driver.MySQLError{Number: answer.Code, Message: answer.Message}
	}
	return c.explain(ctx, err)
}

// request asks for the log as a replica does. Its id is random, since MariaDB throws off a reader with the same.
func (c *session) request(conn *client.Conn, from position, follows bool) error {
	var gtids string
	if len(from) > 0 {
		gtids = from.String()
	}
	settings := fmt.Sprintf("SET %s, @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', "+
		"@master_heartbeat_period = %d, @source_heartbeat_period = %[2]d", patience, heartbeat)
	id, order := rand.Uint32()|1<<31, binary.LittleEndian
	var flags uint16
	if !follows {
		flags = replication.BINLOG_DUMP_NON_BLOCK
	}
	packet := make([]byte, 4) // for its header
	if c.isMariaDB {
		settings += ", @mariadb_slave_capability = 4, @slave_gtid_strict_mode = 1, @slave_connect_state = " +
			literal(gtids)
		packet = order.AppendUint32(append(packet, mysql.COM_BINLOG_DUMP), 4)
		packet = order.AppendUint32(order.AppendUint16(packet, flags), id)
	} else {
		set, err := mysql.ParseMysqlGTIDSet(gtids)
		if err != nil {
			return err
		}
		packet = order.AppendUint32(order.AppendUint16(append(packet, mysql.COM_BINLOG_DUMP_GTID), flags), id)
		packet = order.AppendUint64(order.AppendUint32(packet, 0), 4) // no file's name, and the start of a file
		encoded := set.Encode()
		packet = append(order.AppendUint32(packet, uint32(len(encoded))), encoded...)
	}
	if _, err := conn.Execute(settings); err != nil {
		return err
	}
	conn.ResetSequence()
	return conn.WritePacket(packet)
}
