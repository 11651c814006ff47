# Debezium's PostgreSQL connector after ExtractNewRecordState, with
# add.fields=lsn,source.ts_ms and delete.tombstone.handling.mode=rewrite.
# The commit time leads the order, since no LSN places a snapshot's rows: a transaction that is
# open during a snapshot has lower ones, and an incremental snapshot has none.
target: part_history
keys: [id]
sequence_by: [__source_ts_ms, "coalesce(__lsn, 0)"]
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
