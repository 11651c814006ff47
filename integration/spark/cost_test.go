package spark

import (
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scd2c/scd2c/integration/internal/people"
	"github.com/scd2c/scd2c/integration/internal/rig"
	"github.com/scd2c/scd2c/internal/command/runner"
	"github.com/scd2c/scd2c/internal/engine"
)

// The batch has a late event, a repeat and a no-op, and so writes every table: target, aux, undo and the ledger.
func TestABatchOfOneKeyIsAtMost15StatementsAndReadsOnlyItsFiles(t *testing.T) {
	needSpark(t)
	w, first := newTwins(t, people.Feed), people.Header
	for id := range 20 {
		first += fmt.Sprintf("%[1]d,10,Ann,Oslo,1,U\n%[1]d,20,Ann,Oslo,2,U\n%[1]d,30,Bo,Oslo,3,U\n", id)
	}
	w.do("run", w.duck.Write("first.csv", first))
	w.spark.Exec(t, "SET spark.databricks.delta.optimize.maxFileSize = 500", "OPTIMIZE people")
	others := w.spark.Query(t, "SELECT _metadata.file_path FROM people GROUP BY 1 HAVING NOT array_contains("+
		"collect_set(id), 7) AND (SELECT max(__scd2c_bucket) FROM people WHERE id = 7) "+
		"NOT BETWEEN min(__scd2c_bucket) AND max(__scd2c_bucket)")
	if len(others) == 0 {
		t.Fatal("no file is without the key")
	}
	rename := func(from, to string) {
		for _, address := range others {
			file, err := url.Parse(address)
			rig.Must(t, err)
			rig.Must(t, os.Rename(file.Path+from, file.Path+to))
		}
	}

	second := w.duck.Write("second.csv", people.Header+"7,5,Cy,Rome,0,U\n7,30,Bo,Oslo,3,U\n7,40,Bo,Oslo,4,U\n")
	var sent []string
	rename("", ".away")
	rig.Must(t, runner.Run(t.Context(), w.spark.Config(engine.Options{
		AfterStatement: func(sql string, _ time.Duration) error {
			line := strings.Join(strings.Fields(sql), " ")
			sent = append(sent, line[:min(len(line), 120)])
			return nil
		}}), runner.Job{Files: []string{second}}))
	rename(".away", "")
	w.duck.Do("run", second)
	w.agree()

	starting := func(start string) func(string) bool {
		return func(sql string) bool { return strings.HasPrefix(sql, start) }
	}
	// Before its first table, a batch looks itself up in the ledger. All else there is once for each run.
	batch := sent[slices.IndexFunc(sent, starting("CREATE "))-1:]
	batch = batch[:slices.IndexFunc(batch, starting("DROP "))+1]
	others = slices.DeleteFunc(slices.Clone(batch), starting("MERGE "))
	if len(batch) > 15 || len(batch)-len(others) != 4 {
		t.Errorf("the batch is %d of these statements:\n%s", len(batch), strings.Join(sent, "\n"))
	}
}

func TestAKeyIsFoundAfterItsTypeHasChanged(t *testing.T) {
	extra(t)
	const spec = "{target: dim, keys: id, sequence_by: seq, keep_undo: 0, columns: {id: '%s', v: text, seq: int}}"
	w := newTwins(t, fmt.Sprintf(spec, "decimal(4,1)"))
	w.do("run", w.duck.Write("first.csv", "id,v,seq\n1.5,a,1\n"))
	w.each(func(f *rig.Flow) { f.SetSpec(fmt.Sprintf(spec, "decimal(6,3)")) })
	w.do("migrate", "--yes")
	w.do("run", w.duck.Write("second.csv", "id,v,seq\n1.5,b,2\n"))
	w.agree()
}
