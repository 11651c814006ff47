package streaming

import (
	"fmt"
	"strings"
	"testing"

	"github.com/scd2c/scd2c/integration/internal/rig"
)

// feedFlow is a flow that is given files of messages. Its histories show times as minutes.
type feedFlow struct {
	*rig.Flow
	t     *testing.T
	files *int
}

func eachFeedFlow(t *testing.T, spec string, test func(f feedFlow)) {
	t.Parallel()
	rig.Each(t, func(t *testing.T, engine string) {
		t.Parallel()
		f := feedFlow{rig.NewFlow(t, engine, ""), t, new(0)}
		f.set(spec)
		f.KeepOpen()
		test(f)
	})
}

func (f feedFlow) set(spec string) { f.SetSpec("target: t\nkeys: id\n" + spec + "\n") }

func (f feedFlow) file(messages ...string) string {
	*f.files++
	return f.Write(fmt.Sprintf("m%d.jsonl", *f.files), strings.Join(messages, "\n")+"\n")
}

func (f feedFlow) takes(messages ...string) { f.t.Helper(); f.Do("run", f.file(messages...)) }

func (f feedFlow) refuses(why string, messages ...string) {
	f.t.Helper()
	rig.Exits(f.t, f.Try("run", f.file(messages...)), 1, why)
}

func (f feedFlow) has(want string) {
	f.t.Helper()
	hasHistory(f.t, f.Flow, want)
	f.Do("verify")
}

// wal is a message of PostgreSQL's connector. Each minute is a transaction, and has several steps.
func wal(op string, at, step int, before, after string) string {
	const form = `{"op":%q,"before":%s,"after":%s,"source":{"connector":"postgresql","table":"p","ts_ms":%d,` +
		`"sequence":"[\"%d\",\"%d\"]"}}`
	return fmt.Sprintf(form, op, before, after, minute(at).UnixMilli(), 100+100*at, 100+100*at+step)
}

func row(id int, v string) string { return fmt.Sprintf(`{"id":%d,"v":%q}`, id, v) }

func inserted(at int, row string) string { return wal("c", at, 1, "null", row) }
func updated(at int, row string) string  { return wal("u", at, 2, "null", row) }

const (
	idAndV      = "columns: {id: int, v: text}\n"
	debezium    = "source: {format: debezium}"
	unavailable = "__debezium_unavailable_value"
)

func TestAPlaceholderNeedsAValueBeforeIt(t *testing.T) {
	rig.Slow(t)
	eachFeedFlow(t, idAndV+debezium, func(f feedFlow) {
		const why = `column "v": the value is unavailable, and the key has no earlier one`
		f.refuses(why, updated(2, row(1, unavailable)), updated(3, row(1, "later")))
		f.takes(updated(2, row(1, unavailable)), inserted(1, row(1, "a")), updated(3, row(1, unavailable)))
		f.takes(updated(4, row(1, unavailable)), updated(2, row(1, unavailable)), wal("t", 6, 0, "null", "null"))
		f.refuses(why, updated(7, row(1, unavailable)))
		f.has("1,a,01,06")

		f.set(idAndV + debezium + "\non_bad_row: quarantine")
		f.takes(updated(12, row(2, unavailable)), updated(13, row(2, unavailable)))
		f.takes(inserted(11, row(2, "b")))
		f.Do("run", "--quarantined")
		rig.Equal(f.t, "the quarantined rows", fmt.Sprint(f.Status().Quarantined), "0")

		f.Do("forget", "--key", "2", "--yes")
		f.set(idAndV + debezium)
		f.takes(updated(14, row(2, unavailable)))
		f.set(idAndV + "source: {format: debezium, absent_fields: as_null}")
		f.takes(updated(22, row(3, unavailable)))
		f.has("1,a,01,06 3,,22,")
	})
}

func TestDoubtsAreSettledInEveryWayOfApplying(t *testing.T) {
	rig.Slow(t)
	const spec = idAndV + debezium + "\nderive: {size: length(v)}\nwhere: v <> 'hidden'\non_bad_row: quarantine"
	eachFeedFlow(t, spec, func(f feedFlow) {
		var messages []string
		for id := 1; id <= 3; id++ {
			messages = append(messages, inserted(0, row(id, "a")), updated(1, row(id, unavailable)),
				updated(1, row(10+id, unavailable)))
		}
		messages = append(messages, wal("c", 2, 1, "null", row(3, "new")), wal("d", 2, 2, row(3, "a"), "null"))
		file := f.file(messages...)
		f.Do("run", file, "--dry-run")
		f.Do("run", file, "--transaction-rows", "4")
		f.has("1,a,1,00, 2,a,1,00, 3,a,1,00,02 3,new,3,02,")
		rig.Equal(f.t, "the quarantined rows", fmt.Sprint(f.Status().Quarantined), "3")
		f.Do("verify", file)
		f.Do("undo", "--batch", "1-3", "--yes")
		f.has("")
	})
}

func TestALargeArrayIsNotNulledUnseen(t *testing.T) {
	rig.Slow(t)
	const columns = "columns: {id: int, v: text, e: json}\n"
	array := func(id int, v string, items int) string {
		if items == 0 {
			return fmt.Sprintf(`{"id":%d,"v":%q,"e":null}`, id, v)
		}
		return fmt.Sprintf(`{"id":%d,"v":%q,"e":[%s1]}`, id, v, strings.Repeat("0.5,", items))
	}
	eachFeedFlow(t, columns+debezium, func(f feedFlow) {
		f.takes(inserted(0, array(1, "a", 500)), inserted(1, array(2, "a", 3)), inserted(2, array(3, "a", 500)))
		f.takes(updated(3, array(2, "b", 0)), wal("u", 4, 1, array(3, "a", 500), array(3, "b", 0)))
		f.refuses("REPLICA IDENTITY FULL", updated(5, array(1, "b", 0)))
		f.set(columns + debezium + "\nignore_null_updates: e")
		f.Do("migrate", "--yes")
		f.takes(updated(5, array(1, "b", 0)))
		rig.Contains(f.t, f.Show("--current", "--key", "1")[0], `"v":"b"`, "0.5,0.5")
	})
}

func TestMessagesThatLoseAColumnAreRefused(t *testing.T) {
	rig.Slow(t)
	eachFeedFlow(t, "columns: {id: int, v: text, g: int}\nsource: {format: debezium, absent_keys: keep}",
		func(f feedFlow) {
			f.takes(wal("r", 1, 0, "null", `{"id":1,"v":"a","g":2}`), inserted(0, row(9, "before the column")))
			f.refuses(`column "g": the row lacks it, and its key had a value`, updated(2, row(1, "b")))
			f.refuses(`column "g": the row lacks it, though the snapshot had it`, inserted(2, row(2, "b")))
			f.set(idAndV + debezium)
			f.Do("migrate", "--yes")
			f.takes(updated(2, row(1, "b")), inserted(2, row(2, "b")))
		})
}

func TestASnapshotThatLosesAFieldIsRefused(t *testing.T) {
	rig.Slow(t)
	const columns = "columns: {id: int, v: text, never: int}\n"
	eachFeedFlow(t, columns+"source: {snapshots: true}", func(f feedFlow) {
		at := func(version string, rows ...string) rig.Result { return f.Try("run", "--at", version, f.file(rows...)) }
		rig.Exits(f.t, at("2", row(1, "a"), row(2, "b")), 0)
		rig.Exits(f.t, at("1", `{"id":1}`, `{"id":2}`), 0)
		rig.Exits(f.t, at("3", row(1, "a"), `{"id":2}`), 0)
		rig.Exits(f.t, at("4", `{"id":1}`, `{"id":2}`), 1, `no record has the column "v"`, "as_null")
		f.set(columns + "source: {snapshots: true, absent_fields: as_null}")
		rig.Quiet(f.t, at("4", `{"id":1}`, `{"id":2}`))
		f.has("1,,,1,2 1,a,,2,4 1,,,4, 2,,,1,2 2,b,,2,3 2,,,3,")
	})
}

func TestAFeedThatLosesAFieldOfManyRowsIsRefused(t *testing.T) {
	rows := func(count int, fields string) (rows []string) {
		for id := range count {
			rows = append(rows, fmt.Sprintf(`{"id":%d,%s}`, id, fields))
		}
		return rows
	}
	eachFeedFlow(t, "columns: {id: int, v: text, seq: int}\nsequence_by: seq\ndelete_when: seq = 9", func(f feedFlow) {
		f.takes(rows(30, `"seq":2,"v":"a"`)...)
		f.takes(rows(30, `"seq":1`)...)
		f.takes(rows(2, `"seq":3`)...)
		f.refuses(`no record has the column "v"`, rows(30, `"seq":4`)...)
		f.takes(rows(30, `"seq":9`)...)
	})
}

func TestADeleteWithAFillerKeyNeedsItsRow(t *testing.T) {
	rig.Slow(t)
	deleted := func(at int) string { return wal("d", at, 1, row(0, "the identity"), "null") }
	eachFeedFlow(t, idAndV+debezium+"\nscd: 1", func(f feedFlow) {
		f.refuses(`column "id": the delete has only a filler`, inserted(0, row(7, "the identity")), deleted(1))
		f.takes(wal("d", 1, 1, `{"id":0,"v":null}`, "null"))
		f.takes(inserted(2, row(0, "the identity")), inserted(2, row(7, "a")))
		f.takes(deleted(3))
		f.takes(deleted(3), deleted(3))
		f.has("7,a")
		f.set(idAndV + "source: {format: debezium, absent_fields: as_null}\nscd: 1")
		f.takes(deleted(4))
	})
}

func TestKeysThatAStatementShiftsKeepTheirRows(t *testing.T) {
	rig.Slow(t)
	shift := func(at, id int, v string) (string, string) {
		return wal("d", at, id, row(id, v), "null"), wal("c", at, id, "null", row(id+1, v))
	}
	eachFeedFlow(t, idAndV+debezium, func(f feedFlow) {
		f.takes(inserted(0, row(1, "a")), inserted(0, row(2, "a")), inserted(0, row(3, "c")))
		d1, c2 := shift(1, 1, "a")
		d2, c3 := shift(1, 2, "a")
		d3, c4 := shift(1, 3, "c")
		f.takes(d1, c2, d2, c3)
		f.takes(d3, c4)
		const shifted = "1,a,00,01 2,a,00, 3,c,00,01 3,a,01, 4,c,01,"
		f.has(shifted)
		f.takes(d1, c2, d2, c3, d3, c4)
		f.has(shifted)

		// A row that a transaction inserts and deletes is gone, in whatever order the lines come.
		f.takes(wal("u", 2, 2, row(8, "x"), row(8, "x")), wal("c", 2, 1, "null", row(8, "x")),
			wal("d", 2, 3, row(8, "x"), "null"), wal("d", 2, 4, row(4, "c"), "null"),
			wal("c", 2, 5, "null", row(4, "c")), wal("d", 2, 6, row(4, "c"), "null"))
		f.has("1,a,00,01 2,a,00, 3,c,00,01 3,a,01, 4,c,01,02 4,c,02,02 8,x,02,02")

		far := []string{wal("c", 3, 1, "null", row(3, "far"))}
		for id := 40; id < 90; id++ {
			far = append(far, wal("c", 3, id, "null", row(id, "")))
		}
		f.takes(far...)
		f.refuses("two rows had this key at once", wal("d", 3, 99, row(3, "a"), "null"))
		f.set(idAndV + debezium + "\non_bad_row: quarantine")
		f.takes(wal("d", 3, 99, row(3, "a"), "null"))
		f.Do("run", "--quarantined")
		rig.Contains(f.t, f.Show("--current", "--key", "3")[0], `"v":"far"`)
	})
}

func TestAKeyInsertedAgainNeedsTheTruncateBeforeIt(t *testing.T) {
	rig.Slow(t)
	eachFeedFlow(t, idAndV+debezium, func(f feedFlow) {
		f.takes(inserted(0, row(1, "a")))
		insert, remove := wal("c", 1, 2, "null", row(1, "b")), wal("d", 1, 3, row(1, "b"), "null")
		f.refuses("if a truncate came between the two", insert, remove)
		f.takes(insert, remove, wal("t", 1, 1, "null", "null"))
		f.has("1,a,00,01 1,b,01,01")
	})
}

// binlog is a message of MySQL's connector, whose position follows its minute.
func binlog(op, snapshot string, at, number int, row string) string {
	before, after := "null", row
	if op == "d" {
		before, after = row, "null"
	}
	const form = `{"op":%q,"before":%s,"after":%s,"source":{"connector":"mysql","db":"d","table":"p","snapshot":%q,` +
		`"file":"b.1","pos":%d,"row":%d,"ts_ms":%d}}`
	return fmt.Sprintf(form, op, before, after, snapshot, 4+at, number, minute(at).UnixMilli())
}

func snapshotOf(at int, ids ...int) (rows []string) {
	for i, id := range ids {
		mark := "true"
		if i == len(ids)-1 {
			mark = "last_in_data_collection"
		}
		rows = append(rows, binlog("r", mark, at, 0, row(id, "a")))
	}
	return rows
}

func TestASecondSnapshotIsComparedWithTheCurrentKeys(t *testing.T) {
	rig.Slow(t)
	const why = "lacks keys that had a row, such as id = 2"
	eachFeedFlow(t, idAndV+debezium, func(f feedFlow) {
		f.refuses(why, append(snapshotOf(0, 1, 2, 3), snapshotOf(5, 1, 3)...)...)
		f.takes(snapshotOf(5, 1, 3)...)
		f.refuses(why, snapshotOf(0, 1, 2, 3)...)
		f.set(idAndV + "source: {format: debezium, absent_keys: delete}")
		f.takes(snapshotOf(0, 1, 2, 3)...)
		f.has("1,a,00, 2,a,00,05 3,a,00,")

		f.set(idAndV + debezium)
		for _, message := range snapshotOf(10, 1, 2, 3) {
			f.takes(message)
		}
		f.takes(snapshotOf(15, 1, 3)[0])
		f.refuses(why, binlog("u", "false", 16, 0, row(1, "b"))) // the connector has gone on
		f.set(idAndV + "source: {format: debezium, absent_keys: keep}")
		f.takes(binlog("u", "false", 16, 0, row(1, "b")))
		f.has("1,a,00,16 1,b,16, 2,a,00,05 2,a,10, 3,a,00,")
	})
}

func TestASecondSnapshotThatCannotBeComparedNeedsAChoice(t *testing.T) {
	eachFeedFlow(t, idAndV+"sequence_by: v\n"+debezium, func(f feedFlow) {
		f.takes(snapshotOf(0, 1, 2)...)
		unmarked := binlog("r", "false", 5, 0, row(1, "b"))
		f.refuses("no one place", snapshotOf(5, 1)...)
		f.refuses("nothing marks its end", unmarked)
		f.set(idAndV + "sequence_by: v\nsource: {format: debezium, absent_keys: keep}")
		f.takes(append(snapshotOf(5, 1), unmarked)...)
		f.has("1,b,a, 2,a,a,")
	})
}

func maxwell(kind string, second int, rest string) string {
	return fmt.Sprintf(`{"database":"d","table":"p","type":%q,"ts":%d,%s}`, kind, start.Unix()+int64(second), rest)
}

func TestASecondBootstrapIsComparedToo(t *testing.T) {
	rig.OnOneEngine(t)
	bootstrap := func(at int, ids ...int) []string {
		messages := []string{maxwell("bootstrap-start", 60*at, `"data":{}`)}
		for i, id := range ids {
			messages = append(messages, maxwell("bootstrap-insert", 60*(at+i), `"data":`+row(id, "a")))
		}
		return append(messages, maxwell("bootstrap-complete", 60*(at+len(ids)), `"data":{}`))
	}
	eachFeedFlow(t, idAndV+"source: {format: maxwell}", func(f feedFlow) {
		f.takes(bootstrap(0, 1, 2, 3)...)
		f.refuses("such as id = 2", bootstrap(10, 1, 3)...)
		f.set(idAndV + "source: {format: maxwell, absent_keys: delete}")
		f.takes(bootstrap(10, 1, 3)...)
		f.has("1,a,00, 2,a,01,10 3,a,02,")
	})
}

func TestMaxwellKeepsWhatAnUpdateLeavesOut(t *testing.T) {
	rig.OnOneEngine(t)
	eachFeedFlow(t, "columns: {id: int, v: text, n: int}\nsource: {format: maxwell}", func(f feedFlow) {
		f.refuses("binlog_row_image=FULL", maxwell("update", 60, `"data":{"id":1,"n":2}`))
		f.takes(maxwell("insert", 0, `"data":{"id":1,"v":"a","n":1}`), maxwell("update", 60, `"data":{"id":1,"n":2}`),
			maxwell("update", 120, `"data":{"id":1,"v":"a"},"old":{"n":2}`),
			maxwell("update", 180, `"data":{"id":2,"v":"b"},"old":{"v":"a"}`))
		f.has("1,a,1,00,01 1,a,2,01,02 1,a,,02, 2,b,,03,")
	})
}

func TestFilesWithoutPositionsKeepTheirLinesOrder(t *testing.T) {
	rig.Slow(t)
	rig.OnOneEngine(t)
	update := func(second int, from, to string) string {
		return maxwell("update", second, fmt.Sprintf(`"data":%s,"old":{"v":%q}`, row(1, to), from))
	}
	eachFeedFlow(t, idAndV+"scd: 1\nsource: {format: maxwell}", func(f feedFlow) {
		f.takes(update(5, "a", "b"), update(5, "b", "c"), update(3, "c", "d"), update(1, "z", "a"))
		f.has("1,d")
		f.refuses("order is unknown", update(5, "d", "e"))
		f.refuses("order is unknown", maxwell("delete", 5, `"data":`+row(1, "d")))
		f.refuses("may have waited", update(4, "d", "e"))
		f.refuses("no old row", update(90, "d", "e"), maxwell("update", 80, `"data":`+row(1, "f")))

		f.set(idAndV + "scd: 1\nsource: {format: maxwell, clock_skew: 0s}")
		f.takes(update(4, "y", "z"))
		f.has("1,d")
		f.set(idAndV + "scd: 1\non_tie: last\nsource: {format: maxwell}")
		f.Do("migrate", "--yes")
		f.takes(update(5, "d", "e"))
		f.has("1,e")
	})
}

func canal(kind, table string, id, began int, rest string) string {
	const form = `{"id":%d,"database":"d","table":%q,"type":%q,"es":%d,"ts":%d,%s}`
	return fmt.Sprintf(form, id, table, kind, minute(began).UnixMilli(), minute(30+id).UnixMilli(), rest)
}

func TestCanalIsOrderedAsItQueuedAndADroppedTableIsEmpty(t *testing.T) {
	rig.OnOneEngine(t)
	change := func(id, began int, v string) string {
		return canal("UPDATE", "p", id, began, `"isDdl":false,"data":[`+row(1, v)+"]")
	}
	drop := func(table string, id int) string {
		return canal("ERASE", table, id, id, `"isDdl":true,"sql":"DROP TABLE `+table+`"`)
	}
	eachFeedFlow(t, idAndV+"source: {format: canal-json}", func(f feedFlow) {
		f.takes(drop("other", 6), drop("p", 9))
		f.takes(change(3, 1, "c"), drop("another", 7))
		f.takes(change(1, 0, "a"), change(2, 2, "b"))
		f.has("1,a,00,02 1,b,02,02 1,c,02,09")
		f.refuses("DROP PARTITION p0",
			canal("ALTER", "p", 10, 10, `"isDdl":true,"sql":"ALTER TABLE p DROP PARTITION p0"`))
	})
}

func TestThePartitionsOfATableAreOneFlow(t *testing.T) {
	rig.OnOneEngine(t)
	in := func(table, message string) string { return strings.Replace(message, `"p"`, `"`+table+`"`, 1) }
	eachFeedFlow(t, idAndV+debezium, func(f feedFlow) {
		messages := []string{in("p_1", inserted(0, row(1, "a"))), in("p_2", inserted(1, row(11, "b"))),
			in("q", inserted(2, row(5, "c")))}
		f.refuses("a pattern such as", messages...)
		f.set(idAndV + `source: {format: debezium, only_table: "p_*"}`)
		f.takes(messages...)
		f.has("1,a,00, 11,b,01,")
		f.refuses("does not say which rows", in("p_1", wal("t", 3, 0, "null", "null")))
	})
}

func TestAWiderColumnOfTheSourceIsFollowed(t *testing.T) {
	const schema = `{"schema":{"fields":[{"field":"after","fields":[{"field":"v","type":"int64"}]}]},"payload":%s}`
	eachFeedFlow(t, "columns: {id: int, v: int}\n"+debezium, func(f feedFlow) {
		f.takes(inserted(0, `{"id":1,"v":1}`))
		wide := fmt.Sprintf(schema, updated(1, `{"id":1,"v":3000000000}`))
		f.refuses("is now bigint", wide)
		f.set("columns: {id: int, v: bigint}\n" + debezium)
		f.takes(wide)
		f.has("1,1,00,01 1,3000000000,01,")
	})
}
