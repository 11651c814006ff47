# An export of Delta's table_changes(...). Reading _change_data/ itself would lose changes.
# Parquet is the safer export: by default, Spark's CSV escapes a quote with a backslash.
target: part_history
keys: [id]

# A preimage is a delete that loses to any upsert of its key in the same
# commit. So an update that changes the key ends the old one, and one that
# changes nothing opens no version.
sequence_by: [_commit_version]
delete_when: _change_type IN ('delete', 'update_preimage')
on_delete_tie: upsert
valid_time: _commit_timestamp
except: [_change_type, _commit_version, _commit_timestamp]

columns:
  id: bigint
  name: text
  price: decimal(9,2)
  _change_type: text
  _commit_version: bigint
  _commit_timestamp: timestamptz

source:
  files: feed/*.csv
  clock_skew: 5m   # refuses versions that start again, as when the table is made anew
