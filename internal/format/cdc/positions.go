package cdc

import (
	stdjson "encoding/json"
	"math"
	"strconv"
	"strings"

	"github.com/scd2c/scd2c/internal/format/record"
)

// Each function here reads one database's position from a Debezium source into
// a stamp, and reports whether it could. Positions are stored, so they must not change.

func binlogPosition(at *record.Stamp, source []record.Cell) bool {
	name, file, isFile := binlogFile(record.Text(source, "file"))
	offset, isOffset := integer(record.Find(source, "pos"))
	row, _ := integer(record.Find(source, "row"))
	at.Log, at.Position, at.CountsRows = record.Binlog, [3]int64{file, offset, row}, true
	at.Server.File = name
	if !at.Snapshot { // those have no server of their own
		readServer(at, source)
	}
	return isFile && isOffset
}

// binlogFile splits binlog.000042.
func binlogFile(file string) (name string, number int64, ok bool) {
	dot := strings.LastIndexByte(file, '.')
	number, err := strconv.ParseInt(file[dot+1:], 10, 64)
	return file[:max(dot, 0)], number, err == nil
}

// readServer reads server_id, and a GTID of MySQL (source:number) or of MariaDB (domain-server-number).
func readServer(at *record.Stamp, members []record.Cell) {
	if id, _ := integer(record.Find(members, "server_id")); id != 0 {
		at.Server.ID = record.Text(members, "server_id")
	}
	gtid := record.Text(members, "gtid")
	if end := strings.LastIndexAny(gtid, ":-"); end > 0 && !strings.Contains(gtid, ",") {
		at.Server.GTID = gtid[:end]
		at.Transaction, _ = strconv.ParseInt(gtid[end+1:], 10, 64) // 0 if it is no number
	}
}

// walPosition is the LSN of the last commit before the change, then the change's own.
func walPosition(at *record.Stamp, source []record.Cell, oldOrder bool) bool {
	lsn, ok := integer(record.Find(source, "lsn"))
	p, sequence := [3]int64{0, lsn}, record.Find(source, "sequence")
	if sequence.Form != record.Null {
		var lsns []stdjson.Number
		if stdjson.Unmarshal([]byte(sequence.Text), &lsns) != nil || len(lsns) != 2 {
			return false
		}
		for i, text := range lsns {
			if n, err := text.Int64(); err == nil {
				p[i], ok = n, true
			} else if text != "" {
				return false
			}
		}
		at.NoLastCommit = p[0] == 0
	}
	switch {
	case p[0] == 0 && at.Snapshot && !at.Incremental:
		p[0] = -1 // a transaction that was open during the snapshot has a lower LSN, and must still follow it
	case oldOrder:
	case p[0] == 0:
		p[0] = p[1] // row locks put the change after the commit of the key's last one
	case at.Incremental && p[1] <= p[0]:
		p[1] = -1 // sent at a commit; the next transaction may have begun before that
	}
	at.Log, at.Position = record.WAL, p
	return ok
}

// sqlServerPosition packs commit_lsn, change_lsn and event_serial_no. An LSN is a file, a block and a slot.
func sqlServerPosition(at *record.Stamp, source []record.Cell) bool {
	commit, ok := hexTriple(record.Text(source, "commit_lsn"), ":")
	at.Log, at.Position = record.SQLServer, [3]int64{commit[0]<<32 | commit[1], commit[2] << 46}
	if at.Snapshot {
		return ok
	}
	change, hasChange := hexTriple(record.Text(source, "change_lsn"), ":")
	serial, _ := integer(record.Find(source, "event_serial_no"))
	at.Position[1] |= change[0]<<14 | change[1]>>18
	at.Position[2] = change[1]&(1<<18-1)<<45 | change[2]<<29 | serial
	return ok && hasChange && serial >= 0 && serial < 1<<29
}

// oraclePosition is commit_scn, scn, and then the redo record, since many changes share an SCN.
func oraclePosition(at *record.Stamp, source []record.Cell) bool {
	scn, ok := integer(record.Find(source, "scn"))
	commit, _ := integer(record.Find(source, "commit_scn"))
	at.Log = record.Oracle
	if at.Snapshot && !at.Incremental {
		at.Position = [3]int64{scn, -1}
		return ok
	}
	redo, _ := hexTriple(strings.TrimPrefix(strings.TrimSpace(record.Text(source, "rs_id")), "0x"), ".")
	row, _ := integer(record.Find(source, "ssn"))
	// A switch of logs takes a new SCN, so a few bits of the log's number are enough.
	log, block, offset := redo[0]&7, min(redo[1], 1<<28-1), redo[2]
	at.Position = [3]int64{max(commit, scn), scn, log<<59 | block<<31 | offset<<15 | min(max(row, 0), 1<<15-1)}
	return ok
}

// hexTriple reads three hexadecimal numbers of 31, 32 and 16 bits, or gives zeros.
func hexTriple(text, separator string) (numbers [3]int64, ok bool) {
	fields := strings.Split(text, separator)
	if len(fields) != len(numbers) {
		return numbers, false
	}
	for i, most := range []int64{math.MaxInt32, math.MaxUint32, math.MaxUint16} {
		n, err := strconv.ParseInt(fields[i], 16, 64)
		if err != nil || n < 0 || n > most {
			return [3]int64{}, false
		}
		numbers[i] = n
	}
	return numbers, true
}

// tidbPosition is the commit's timestamp. Within a commit, upserts sort after deletes.
func tidbPosition(at *record.Stamp, commit record.Cell, action record.Action) (ok bool) {
	at.Log = record.TiDB
	at.Position[0], ok = integer(commit)
	if action == record.Upsert {
		at.Position[1] = 1
	}
	return ok
}

// lacksPosition recognises the snapshot rows of Flink CDC, which leaves their position empty or 0.
func lacksPosition(source []record.Cell) bool {
	for _, name := range []string{"file", "pos", "lsn", "commit_lsn", "scn"} {
		if c := record.Find(source, name); c.Form != record.Null && c.Text != "" && c.Text != "0" {
			return false
		}
	}
	return true
}
