package cdc

import "github.com/scd2c/scd2c/internal/format/json"

// noteOtherDelete says whether the message is a delete of another table, since the tombstone after it is then too.
func (d *decoder) noteOtherDelete(is bool) {
	if d.s.Message != nil {
		d.otherDelete[d.s.Message(d.rec.Line).Partition] = is
	}
}

// tombstone yields a delete for a tombstone, since its own delete may have been compacted away.
func (d *decoder) tombstone(line int64) error {
	if d.s.Message == nil || !d.cfg.Tombstones {
		return nil
	}
	message := d.s.Message(line)
	ofOtherTable := d.otherDelete[message.Partition]
	d.otherDelete[message.Partition] = false
	if ofOtherTable || len(message.Key) == 0 {
		return nil
	}
	key := json.KeyCells(message, d.cfg)
	asDatabaseText(key)
	if !json.HasKeys(key, d.cfg) && d.cfg.Reads("_id") {
		key, _ = d.parser.Members(d.keyDocument(string(message.Key)).Text, nil)
		d.makePlain(key, 0)
	}
	rec := json.Tombstone(line, message, key, d.cfg)
	rec.Event.Stamp.AmongOthers = d.otherTable != ""
	return d.out.Record(rec)
}
