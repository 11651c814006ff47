package kafka

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// debezium is a connector that sends the changes of the table items to a topic.
type debezium struct {
	topic
	url string
}

// startDebezium keeps to the defaults, but for what docs/producers.md asks for.
func startDebezium(t *testing.T, source rig.Database, partitions int32) debezium {
	t.Helper()
	name, u := strings.ToLower(rand.Text()), source.URL(t)
	d := debezium{newTopic(t, partitions), os.Getenv("SCD2C_TEST_CONNECT") + "/connectors/" + name}
	config := map[string]string{
		"database.hostname": u.Hostname(), "database.port": u.Port(), "database.user": u.User.Username(),
		"database.password": "", "table.include.list": `.*\.items`, "skipped.operations": "none", "topic.prefix": name,

		"transforms": "route", "transforms.route.type": "org.apache.kafka.connect.transforms.RegexRouter",
		"transforms.route.regex": `.*\.items`, "transforms.route.replacement": d.name,
	}
	maps.Copy(config, map[string]map[string]string{
		rig.Postgres: {
			"connector.class": "io.debezium.connector.postgresql.PostgresConnector",
			"database.dbname": u.Path[1:], "plugin.name": "pgoutput",
		},
		rig.MySQL: {
			"connector.class": "io.debezium.connector.mysql.MySqlConnector", "database.server.id": "7",
			"schema.history.internal.kafka.bootstrap.servers": d.Brokers[0],
			"schema.history.internal.kafka.topic":             name + "-schemas",
		},
	}[source.Engine])
	body, err := json.Marshal(config)
	rig.Must(t, err)
	if code, answer := d.call(http.MethodPut, "/config", body); code != http.StatusCreated {
		t.Fatalf("Connect refused the connector: %s", answer)
	}
	t.Cleanup(func() { d.call(http.MethodDelete, "", nil) })
	return d
}

func (d debezium) call(method, path string, body []byte) (code int, answer string) {
	d.t.Helper()
	request, err := http.NewRequest(method, d.url+path, bytes.NewReader(body))
	rig.Must(d.t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	rig.Must(d.t, err)
	defer func() { rig.Must(d.t, response.Body.Close()) }()
	text, err := io.ReadAll(response.Body)
	rig.Must(d.t, err)
	return response.StatusCode, string(text)
}

// await waits until the topic has so many messages with a text.
func (d debezium) await(text string, count int) {
	d.t.Helper()
	seen := 0
	d.readUntil("Debezium sends "+text, func(records []*kgo.Record) bool {
		if _, status := d.call(http.MethodGet, "/status", nil); strings.Contains(status, "FAILED") {
			d.t.Fatalf("Debezium has failed: %.4000s", status)
		}
		for ; seen < len(records); seen++ {
			if bytes.Contains(records[seen].Value, []byte(text)) {
				count--
			}
		}
		return count <= 0
	})
}
