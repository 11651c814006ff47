package rig

import (
	"encoding/binary"
	"io"
	"net"
	"sync/atomic"
)

// Cut is what a proxy does with a statement.
type Cut int

// The cuts.
const (
	Pass      Cut = iota
	CutBefore     // the server never gets the statement
	CutAfter      // the server carries it out, and the client never hears
)

const queryCommand = 3

// Listen serves each connection to a new loopback port, whose address it returns.
func Listen(t T, serve func(net.Conn)) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer func() { _ = conn.Close() }()
				serve(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

// ReadPacket reads one packet of MySQL's protocol, with its header of four bytes.
func ReadPacket(from io.Reader) ([]byte, error) {
	packet := make([]byte, 4)
	if _, err := io.ReadFull(from, packet); err != nil {
		return nil, err
	}
	packet = append(packet, make([]byte, int(packet[0])|int(packet[1])<<8|int(packet[2])<<16)...)
	_, err := io.ReadFull(from, packet[4:])
	return packet, err
}

// Statement returns the SQL in a client's packet, if it has any.
func Statement(packet []byte) string {
	if len(packet) > 4 && packet[3] == 0 && packet[4] == queryCommand {
		return string(packet[5:])
	}
	return ""
}

// Proxy returns another address of a database on a server, at which decide may cut the connection at any statement.
func (d Database) Proxy(t T, decide func(sql string) Cut) string {
	t.Helper()
	u := d.URL(t)
	host := u.Host
	if d.Engine != Postgres {
		u.RawQuery = "tls=false" // so that the proxy can read along
	}
	u.Host = Listen(t, func(client net.Conn) {
		if server, err := net.Dial("tcp", host); err == nil {
			defer func() { _ = server.Close() }()
			relay(client, server, d.reader(client), decide)
		}
	})
	return u.String()
}

// reader returns a function that gives a client's next message, and the SQL in it if it has any.
func (d Database) reader(client io.Reader) func() ([]byte, string, error) {
	if d.Engine == Postgres {
		return func() ([]byte, string, error) { return readPostgresMessage(client) }
	}
	return func() ([]byte, string, error) {
		packet, err := ReadPacket(client)
		return packet, Statement(packet), err
	}
}

// readPostgresMessage reads a letter, a length and a body.
// The messages that open a connection lack the letter, and so start with 0.
func readPostgresMessage(from io.Reader) (message []byte, sql string, err error) {
	message = make([]byte, 5)
	if _, err := io.ReadFull(from, message); err != nil {
		return nil, "", err
	}
	left := binary.BigEndian.Uint32(message[1:]) - 4
	if message[0] == 0 {
		left = binary.BigEndian.Uint32(message) - 5
	}
	message = append(message, make([]byte, left)...)
	_, err = io.ReadFull(from, message[5:])
	if message[0] == 'Q' {
		sql = string(message[5 : len(message)-1])
	}
	return message, sql, err
}

func relay(client, server net.Conn, next func() ([]byte, string, error), decide func(sql string) Cut) {
	var muted atomic.Bool
	answered := make(chan struct{})
	go func() {
		defer close(answered)
		defer func() { _ = client.Close() }()
		for answer := make([]byte, 32<<10); ; {
			n, err := server.Read(answer)
			if err != nil || muted.Load() {
				return
			}
			if _, err := client.Write(answer[:n]); err != nil {
				return
			}
		}
	}()
	for {
		packet, sql, err := next()
		if err != nil {
			return
		}
		cut := decide(sql)
		if cut == CutBefore {
			return
		}
		muted.Store(cut == CutAfter)
		if _, err := server.Write(packet); err != nil || cut == CutAfter {
			<-answered
			return
		}
	}
}
