# Debezium's PostgreSQL connector after ExtractNewRecordState, with
# add.fields=lsn,source.ts_ms and delete.tombstone.handling.mode=rewrite.
# A transaction that is open during the initial snapshot has lower LSNs than the snapshot's rows.
# If the feed has such rows, add op to add.fields, and order by ["__op <> 'r'", __lsn].
target: part_history
keys: [id]
sequence_by: [__lsn]
valid_time: __source_ts_ms
delete_when: __deleted
except: [__lsn, __source_ts_ms, __deleted]

columns:
  id: bigint
  name: text
  price: decimal(9,2)
  __lsn: bigint
  __source_ts_ms: timestamptz
  __deleted: boolean

source:
  files: feed/*.jsonl
  decimals: base64
  unavailable: __debezium_unavailable_value   # an unchanged TOASTed value
