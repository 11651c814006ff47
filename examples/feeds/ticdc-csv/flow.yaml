# TiCDC's CSV, with include-commit-ts=true and output-old-value=true.
target: part_history
keys: [id]
sequence_by: [commit_ts]
on_delete_tie: upsert   # an update is a D and an I in one commit
delete_when: op = 'D'
except: [op, table_name, schema_name, commit_ts, is_update]

# The files have no header, so these are their fields in order.
columns:
  op: text
  table_name: text
  schema_name: text
  commit_ts: bigint
  is_update: boolean
  id: bigint
  name: text
  price: decimal(9,2)

source:
  files: feed/*.csv
  header: false
  null: '\N'
