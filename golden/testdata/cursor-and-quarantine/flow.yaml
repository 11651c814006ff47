# A growing table, whose bad rows are set aside.
target: people
keys: id
sequence_by: seq
columns: {id: bigint, name: text, seq: bigint}
on_bad_row: quarantine
source: {table: changes, cursor: seq}
