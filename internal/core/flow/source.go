package flow

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // for source.time_zone, where the system has no zones

	"github.com/scd2c/scd2c/internal/core/diag"
	"github.com/scd2c/scd2c/internal/core/value"
)

// Source is the spec's source. At most one of Files, Table and Kafka is set.
type Source struct {
	Files   []string      // source.files: globs or directories, already joined to the spec's folder
	Table   TableName     // source.table or source.query
	QueryAt diag.Place    // where the spec has source.query
	DB      string        // source.db: the table's database, if not the flow's; a path is joined as Files are
	DBEnv   string        // source.db_env: the variable that holds it instead
	Cursor  string        // source.cursor: the column by which the table grows
	Overlap time.Duration // source.overlap: how long a source transaction may stay open
	Kafka   *Kafka        // source.kafka

	RowSecurity bool // source.row_security: the table is read through its policies

	Snapshots  bool          // source.snapshots
	Marker     string        // source.complete_marker
	MaxDeletes DeleteLimit   // source.max_deletes
	ClockSkew  time.Duration // source.clock_skew: how far commit times may step back along a log
	Restarts   []time.Time   // source.restarts: each raises the epoch of the messages from then on
	// ChecksClock is set for a plain feed whose spec has source.clock_skew: valid_time must then follow the order.
	ChecksClock bool

	// Written has a "key: value" for each entry of the section, in order of the keys, with paths as the spec has them.
	Written []string

	Guessed []string                 // the columns whose types are marked as guesses, in lower case
	Values  map[string][]value.Value // by column in lower case: the only values that it may hold, besides NULL
	Reading
}

// QueryName is the name of the table that a query gives.
const QueryName = "source.query"

// QueryTable stands for the rows of a query. Its text may end in a semicolon.
func QueryTable(query string) TableName {
	return TableName{Name: QueryName, Query: cmp.Or(strings.TrimRight(query, "; \t\r\n"), query)}
}

// Label names the table in a ledger or a message.
func (n TableName) Label() string { return pick(n.Query == "", "table ", "") + n.String() }

// IsStream reports whether the source is read on from a stored position.
func (s Source) IsStream() bool { return s.Kafka != nil || s.Captures() }

// Captures reports whether Table is followed in its database's log.
func (s Source) Captures() bool { return s.Format == Captured }

// ReadsTable reports whether each batch is a read of Table.
func (s Source) ReadsTable() bool { return s.Table.Name != "" && !s.Captures() }

// Address is that of the database that DB or DBEnv names.
func (s Source) Address() (string, error) {
	address := cmp.Or(s.DB, os.Getenv(s.DBEnv))
	if address == "" {
		return "", diag.Spec.Errorf("the variable %s, which source.db_env names, is not set", s.DBEnv).
			WithHint("set it to the DuckDB file or the URL of the database that has %s", s.Table)
	}
	return address, nil
}

// HasTombstones reports whether the source can give a key without a row, which a batch must then judge.
func (s Source) HasTombstones() bool { return s.Kafka != nil }

// Elsewhere reports whether the source table is in another database than the flow.
func (s Source) Elsewhere() bool { return s.DB != "" || s.DBEnv != "" }

// Defaults of the source's durations.
const (
	DefaultOverlap   = 5 * time.Minute
	DefaultClockSkew = 5 * time.Minute
)

// Format is a value of source.format.
type Format string

// The formats. The empty Format is taken from the file.
const (
	CSV       Format = "csv"
	JSONLines Format = "jsonl"
	JSONArray Format = "json"
	Parquet   Format = "parquet"
	Avro      Format = "avro"
	Workbook  Format = "xlsx"
	Debezium  Format = "debezium"
	Canal     Format = "canal-json"
	Maxwell   Format = "maxwell"
	Captured  Format = "capture" // scd2c's own, under source.capture
)

// HasEnvelope reports whether the format is one of change capture.
func (f Format) HasEnvelope() bool {
	return f == Debezium || f == Canal || f == Maxwell || f == Captured
}

// CapturedUnavailable stands for a value that a captured log leaves out. It is stored.
const CapturedUnavailable = "__scd2c_unchanged_value_7f3a91c4"

// DebeziumUnavailable is the default of source.unavailable for the debezium format.
const DebeziumUnavailable = "__debezium_unavailable_value"

// Reading says how bytes become values. Each zero field is detected from the
// input, or refused where the input is ambiguous.
type Reading struct {
	Format        Format  // source.format
	Encoding      string  // source.encoding: utf-8, utf-16, utf-16le, utf-16be, windows-1252 or latin-1
	Delimiter     string  // source.delimiter
	Headerless    bool    // source.header: false; the fields are the spec's columns, in order
	Null          *string // source.null: the marker of NULL in CSV
	DecimalMark   string  // source.decimal_mark: "." or ","
	ThousandsMark string  // source.thousands_mark: ",", ".", " " or "'"
	DateOrder     string  // source.date_order: dmy, mdy or ymd
	TimeZone      string  // source.time_zone: a name that time.LoadLocation knows
	TimeUnit      string  // source.time_unit: s, ms, us or ns, for times given as numbers
	Decimals      string  // source.decimals: base64 or text, for decimals given as JSON strings
	OnlyTable     string  // source.only_table: [database.]table, for a feed that holds several
	Epoch         int64   // source.epoch

	Mappings      Mappings   // from and default, of the entries of columns
	Rows          string     // source.rows: the path to the array of rows in a JSON document
	Escape        string     // source.escape: the character before a quote inside a quoted CSV field
	Sheet         string     // source.sheet
	OutOfRange    OutOfRange // source.out_of_range
	CutFinerTimes bool       // source.sub_microseconds: cut
	KeepAbsent    bool       // source.absent_fields: unchanged
	AbsentAsNull  bool       // source.absent_fields: as_null, written out
	AbsentKeys    string     // source.absent_keys as it is written, for a connector's snapshots
	TrustDefaults bool       // source.trust_defaults
}

// OutOfRange says what becomes of a date or time that no type holds. The empty one makes its row bad.
type OutOfRange string

// The values of source.out_of_range, besides error.
const (
	RangeAsNull OutOfRange = "as_null"
	RangeClamp  OutOfRange = "clamp"
)

// Kafka is a topic and the way to reach it.
type Kafka struct {
	Brokers     []string // brokers
	Topic       string   // topic
	Group       string   // group: gets a copy of the offsets, for monitoring; sources only
	TLS         bool     // tls
	CAFile      string   // ca_file, joined to the spec's folder; implies tls
	SASL        string   // sasl: plain, scram-sha-256 or scram-sha-512
	UserEnv     string   // user_env: the variable that holds the user; default SCD2C_KAFKA_USER
	PasswordEnv string   // password_env: default SCD2C_KAFKA_PASSWORD
	Registry    Registry // sources only
}

// Registry is the schema registry of a topic's Avro messages. Its URL is empty if there is none.
type Registry struct {
	URL                  string // registry
	UserEnv, PasswordEnv string // registry_user_env and registry_password_env
	Plain                bool   // tls: false is written, so the login may go over http
}

// Sink is an entry of the spec's sinks. Exactly one of Dir, Table, Kafka and Program is set.
type Sink struct {
	Name       string
	Of         string // of: an aggregate's name; empty for the target
	Partitions int    // partitions: default 1

	Dir     string    // dir, joined to the spec's folder
	RawDir  string    // dir, as the spec has it
	Table   TableName // table: a mirror in another database
	DB      string    // db: the mirror's database; a file's path is joined to the spec's folder
	DBEnv   string    // db_env: the variable that holds it instead
	Kafka   *Kafka    // kafka
	Program bool      // program: true; a Go program delivers it
}

// GuessMark follows a type in the spec that `scd2c init` took from a sample.
const GuessMark = "(guessed)"

// ValuesOf returns the only values that a column may hold, or nil if it may hold any.
func (s Source) ValuesOf(column string) []value.Value { return s.Values[strings.ToLower(column)] }

// IsGuessed reports whether the spec marks the column's type as a guess.
func (s Source) IsGuessed(column string) bool {
	return slices.Contains(s.Guessed, strings.ToLower(column))
}

// Zone is source.time_zone, or else UTC.
func (r Reading) Zone() *time.Location {
	zone, err := time.LoadLocation(r.TimeZone)
	if err != nil { // the spec has checked it
		return time.UTC
	}
	return zone
}
