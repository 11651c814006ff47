//go:build cgo

package main

import (
	_ "embed"
	"fmt"
	"net/url"
	"os/exec"
)

//go:embed ReadLog.java
var readLog string

// Its queue and batches are four times the default, and it waits less for them. Its snapshot is of one row.
// The last line is for Java's own logging.
const debeziumSettings = `name=bench
topic.prefix=bench
connector.class=io.debezium.connector.%[1]s
database.hostname=%[2]s
database.port=%[3]s
database.user=%[4]s
database.password=%[5]s
database.dbname=%[6]s
database.server.id=2000
plugin.name=pgoutput
slot.name=%[6]s
table.include.list=%[7]s
snapshot.select.statement.overrides=%[7]s
snapshot.select.statement.overrides.%[7]s=SELECT * FROM %[7]s LIMIT 1
offset.storage.file.filename=offsets
schema.history.internal=io.debezium.storage.file.history.FileSchemaHistory
schema.history.internal.file.filename=schemas
schema.history.internal.store.only.captured.tables.ddl=true
include.schema.changes=false
tombstones.on.delete=false
max.queue.size=32768
max.batch.size=8192
poll.interval.ms=10
.level=SEVERE
`

// debezium is the folder of an embedded engine, which reads a table's log and writes nothing but its position.
type debezium string

// newDebezium leaves it at the end of the log.
func newDebezium(t *liveTable) debezium {
	u := must(url.Parse(t.address()))
	password, _ := u.User.Password()
	d := debezium(tool{name: "debezium", files: map[string]string{
		"ReadLog.java": readLog,
		"settings": fmt.Sprintf(debeziumSettings,
			t.connector, u.Hostname(), u.Port(), u.User.Username(), password, u.Path[1:], t.name),
	}}.setUp())
	d.read(1)
	return d
}

// read times so many records, from a running Java to the last one.
func (d debezium) read(records int) float64 {
	java := exec.Command("java", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error",
		"-Djava.util.logging.config.file=settings",
		"-cp", installPeers("debezium")+"/*", "ReadLog.java", "settings")
	java.Dir = string(d)
	reader := converse(java)
	defer reader.end()
	reader.ask("", "ready")
	return reader.ask(fmt.Sprintln(records), "done")
}
