package spark

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"
	"github.com/google/uuid"
	"google.golang.org/protobuf/types/known/emptypb"
)

// connector makes sessions for package sql.
type connector struct {
	address
	client *http.Client
}

func newConnector(a address) *connector {
	transport := &http.Transport{TLSClientConfig: a.tls, Protocols: new(http.Protocols), TLSHandshakeTimeout: patience}
	transport.Protocols.SetHTTP2(a.tls != nil)
	transport.Protocols.SetUnencryptedHTTP2(a.tls == nil)
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse } // the token goes nowhere else
	return &connector{a, &http.Client{Transport: transport, CheckRedirect: stay}}
}

// patience is for what a server does at once.
const patience = 10 * time.Second

func (c *connector) Driver() driver.Driver { return nil }

func (c *connector) Close() error {
	c.client.CloseIdleConnections()
	return nil
}

// Connect need send nothing, since the server starts a session when it first hears of it.
func (c *connector) Connect(ctx context.Context) (driver.Conn, error) {
	s := &session{connector: c, id: uuid.NewString()}
	if c.schema == "" {
		return s, nil
	}
	quoted := strings.NewReplacer("`", "``", ".", "`.`").Replace(c.schema)
	if _, err := s.ExecContext(ctx, "USE `"+quoted+"`", nil); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// session is one of the server's, with its own settings.
type session struct {
	*connector
	id string
	// The server's own name for it. Without that, one that has restarted would go on with none of the settings.
	serverID message
	isSetUp  bool
	settings []string // the statements that have made them
}

var (
	isSetting = regexp.MustCompile("^(SET spark[.]|USE `)").MatchString
	// beginsRead matches what each read of a user's table or query begins with.
	beginsRead = regexp.MustCompile(`^(EXECUTE IMMEDIATE ')?DESCRIBE QUERY `).MatchString
)

// renew goes on in a new session. One keeps its list of a Parquet or a Hive table's files for good, and so would not
// see another writer's rows. REFRESH TABLE would not reach the tables of a query.
func (s *session) renew(ctx context.Context) error {
	settings, err := s.settings, s.Close()
	s.id, s.serverID, s.settings = uuid.NewString(), nil, nil
	for i := 0; i < len(settings) && err == nil; i++ {
		_, err = s.ExecContext(ctx, settings[i], nil)
	}
	if err != nil { // it lacks a setting, and must not be used again
		return errors.Join(err, driver.ErrBadConn)
	}
	return nil
}

// envelope is a message without known fields, which so carries any as they are.
type envelope = emptypb.Empty

type replies = connect.ServerStreamForClient[envelope]

// call starts a call of any method, since gRPC sends one reply as it sends many.
func (s *session) call(ctx context.Context, method string, fields ...message) (*replies, error) {
	request := connect.NewRequest(&envelope{})
	fields = append(fields, field(1, s.id), field(2, field(1, s.user)))
	request.Msg.ProtoReflect().SetUnknown([]byte(slices.Concat(fields...)))
	maps.Copy(request.Header(), s.header)
	url := s.server.JoinPath("spark.connect.SparkConnectService", method).String()
	client := connect.NewClient[envelope, envelope](s.client, url, connect.WithGRPC())
	return client.CallServerStream(ctx, request)
}

// release has the server let go of something. If that fails, it does so by itself after a while.
func (s *session) release(method string, fields ...message) {
	ctx, stop := context.WithTimeout(context.Background(), patience)
	defer stop()
	if stream, err := s.call(ctx, method, fields...); err == nil {
		stream.Receive()
		_ = stream.Close()
	}
}

func (s *session) Close() error {
	if s.serverID != nil {
		s.release("ReleaseSession")
	}
	return nil
}

func (s *session) Prepare(string) (driver.Stmt, error) { return nil, errors.ErrUnsupported }
func (s *session) Begin() (driver.Tx, error)           { return nil, errors.ErrUnsupported }

func (s *session) QueryContext(ctx context.Context, sql string, _ []driver.NamedValue) (driver.Rows, error) {
	return s.query(ctx, sql)
}

// ExecContext gives -1 for the rows of a statement that does not count them.
func (s *session) ExecContext(ctx context.Context, sql string, _ []driver.NamedValue) (driver.Result, error) {
	r, err := s.query(ctx, sql)
	if err != nil {
		return nil, err
	}
	defer r.end()
	written := int64(-1)
	row, counts := make([]driver.Value, len(r.names)), slices.Index(r.names, "num_affected_rows")
	for err = r.Next(row); err == nil; err = r.Next(row) {
		if counts >= 0 {
			written, _ = row[counts].(int64)
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	if isSetting(sql) && !slices.Contains(s.settings, sql) {
		s.settings = append(s.settings, sql)
	}
	return driver.RowsAffected(written), nil
}

// operation is a statement that runs. The server ends a call every two minutes, and the next one takes up its
// replies. So no gateway sees a long call, and the session does not expire under a long statement.
type operation struct {
	*session
	ctx        context.Context
	id         string
	stream     *replies
	lastReply  message
	isComplete bool
}

func (s *session) start(ctx context.Context, relation message) (o *operation, err error) {
	o = &operation{session: s, ctx: ctx, id: uuid.NewString()}
	plan, reattachable := field(3, field(1, relation)), field(5, field(1, flag(1)))
	fields := []message{plan, reattachable, field(6, o.id)}
	if s.serverID != nil {
		fields = append(fields, field(8, s.serverID))
	}
	o.stream, err = s.call(ctx, "ExecutePlan", fields...)
	return o, err
}

// nextBatch is the next Arrow stream of the result, or nil after the last.
func (o *operation) nextBatch() ([]byte, error) {
	for !o.isComplete {
		if !o.stream.Receive() {
			if err := o.reattach(); err != nil {
				return nil, err
			}
			continue
		}
		reply := message(o.stream.Msg().ProtoReflect().GetUnknown())
		o.lastReply, o.isComplete, o.serverID = reply.get(13), reply.get(14) != nil, reply.get(15)
		if batch := reply.get(2); batch != nil {
			return batch.get(2), nil
		}
	}
	return nil, nil
}

func (o *operation) reattach() error {
	if err := o.stream.Err(); err != nil {
		return err
	}
	fields := []message{field(3, o.id)}
	if o.lastReply != nil {
		fields = append(fields, field(5, o.lastReply))
	}
	stream, err := o.call(o.ctx, "ReattachExecute", fields...)
	if err == nil {
		_ = o.stream.Close() // it has ended
		o.stream = stream
	}
	return err
}

// end also interrupts a statement that still runs, which cancelling its call does not.
func (o *operation) end() {
	o.release("ReleaseExecute", field(3, o.id), field(5, ""))
	_ = o.stream.Close() // its replies no longer matter
}
