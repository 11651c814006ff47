package capture

import (
	"context"
	"crypto/rand"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/core/flow"
	"github.com/scd2c/scd2c/internal/source/capture/binlog"
	"github.com/scd2c/scd2c/internal/source/capture/dblog"
)

// TestBinlog has one server of each kind, since making one takes longer than most of its checks.
func TestBinlog(t *testing.T) {
	rig.Slow(t)
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		t.Parallel()
		server := rig.StartBinlog(t, engine)
		t.Run("together", func(t *testing.T) {
			for _, check := range []func(*mysqlSource){
				copyAndLogSpellAlike, noTypeOpensAVersion, aBinaryKeyCanBeAUUID, changesBecomeVersions, savepointsUndo,
				copyMeetsTheLogUnderWrites, aCopyTakesChangesAroundItsSnapshot, aLargeTransactionIsWhole,
				killsLoseNothing, tablesShareAConnection, aHistoryBesideItsTableHasAllFeatures,
				columnsFollowTheUsualRules, statementsAreJudged, detoursAreRefused, aRefusalLastsUntilANewCopy,
				aMissingPrimaryKeyIsNoticed, unfitTablesAreRefused, eachPrivilegeIsNeeded, eachWayToConnectWorks,
			} {
				runOn(t, server, check, true)
			}
		})
		for _, check := range []func(*mysqlSource){
			settingsAreChecked, otherGTIDsResume, lostLogsAreRefused, restartsAndAFailoverLoseNothing, xaIsRefused,
			aPartialLogIsRefused,
		} {
			runOn(t, server, check, false)
		}
	}, rig.MySQL, rig.MariaDB)
}

func runOn(t *testing.T, server *rig.Instance, check func(*mysqlSource), parallel bool) {
	name := runtime.FuncForPC(reflect.ValueOf(check).Pointer()).Name()
	t.Run(name[strings.LastIndexByte(name, '.')+1:], func(t *testing.T) {
		if parallel {
			t.Parallel()
		}
		check(newMySQLSource(t, server))
	})
}

// mysqlSource is a database, and an account that has no more than capturing from it needs.
type mysqlSource struct {
	rig.Database // as its administrator
	t            *testing.T
	server       *rig.Instance
	name         string // of both
	account      string // the URL
	host         atomic.Pointer[string]
}

func newMySQLSource(t *testing.T, server *rig.Instance) *mysqlSource {
	s := &mysqlSource{t: t, server: server, name: "app_" + strings.ToLower(rand.Text()[:8])}
	server.Exec(t, "CREATE DATABASE "+s.name, "CREATE USER "+s.user()+" IDENTIFIED BY 'secret'",
		"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO "+s.user(),
		"GRANT SELECT ON "+s.name+".* TO "+s.user())
	s.moveTo(server)
	return s
}

func (s *mysqlSource) moveTo(server *rig.Instance) {
	u := server.URL(s.t)
	u.Path = "/" + s.name
	s.server, s.Database = server, rig.Database{Engine: server.Engine, Address: u.String()}
	password := filepath.Join(s.t.TempDir(), "password")
	rig.Must(s.t, os.WriteFile(password, []byte("secret"), 0o600))
	u.User, u.RawQuery = url.User(s.name), "password_file="+url.QueryEscape(password)
	s.account = u.String()
	s.host.Store(&u.Host)
}

func (s *mysqlSource) user() string    { return "'" + s.name + "'@'127.0.0.1'" }
func (s *mysqlSource) isMariaDB() bool { return s.Engine == rig.MariaDB }

func (s *mysqlSource) either(mysql, mariaDB string) string {
	if s.isMariaDB() {
		return mariaDB
	}
	return mysql
}

// exec runs statements in one session.
func (s *mysqlSource) exec(statements ...string) {
	s.t.Helper()
	s.Exec(s.t, statements...)
}

// captured makes a flow of the table t, which the statements make, and takes its first copy.
func (s *mysqlSource) captured(statements ...string) *captured {
	s.t.Helper()
	c := newCaptured(s.t, s.Database, s.account, "t")
	c.after(statements...)
	return c
}

// log opens the binlog below package capture, where a case costs no flow.
func (s *mysqlSource) log() dblog.Server {
	s.t.Helper()
	log, err := binlog.Open(s.account)
	rig.Must(s.t, err)
	s.t.Cleanup(func() { rig.Must(s.t, log.Close()) })
	return log
}

// heard is what a log said of a table up to some position.
type heard struct {
	end     dblog.Position
	changes []dblog.Change
	refusal error
	open    bool // the last change has yet to commit
}

var errHeardAll = errors.New("the end was reached")

func (h *heard) Change(change *dblog.Change) error {
	kept := *change
	kept.Old, kept.New = append([]dblog.Value(nil), change.Old...), append([]dblog.Value(nil), change.New...)
	h.changes, h.open = append(h.changes, kept), true
	return nil
}

func (h *heard) Commit(commit dblog.Commit) error {
	h.open = false
	if commit.Position.Has(h.end) {
		return errHeardAll
	}
	return nil
}

// RollbackTo also hears of the tables of other checks.
func (h *heard) RollbackTo(string) error {
	if h.open {
		return errors.New("changes to the table were undone")
	}
	return nil
}

func (h *heard) Refuse(_ flow.TableName, why error) { h.refusal = why }
func (*heard) Savepoint(string)                     {}
func (*heard) Released() dblog.Position             { return nil }

// hear reads a log from a position to its present end.
func hear(t *testing.T, log dblog.Server, table string, from dblog.Position) *heard {
	t.Helper()
	end, err := log.End(context.Background())
	rig.Must(t, err)
	h := &heard{end: end}
	if !from.Has(end) {
		err := log.Stream(context.Background(), "", from, []flow.TableName{{Name: table}}, h)
		if !errors.Is(err, errHeardAll) {
			t.Fatalf("the stream ended with %v", err)
		}
	}
	return h
}

func copyOf(t *testing.T, log dblog.Server, table string) (dblog.Snapshot, []dblog.Change) {
	t.Helper()
	var h heard
	snapshot, err := log.Copy(context.Background(), "", flow.TableName{Name: table}, nil, h.Change)
	rig.Must(t, err)
	return snapshot, h.changes
}
