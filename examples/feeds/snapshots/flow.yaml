# A whole table exported each day. The date in a file's name is its version,
# and a key that is missing from a file was deleted by then.
target: part_history
keys: [id]

columns:
  id: bigint
  name: text
  price: decimal(9,2)

source:
  files: feed/*.csv
  snapshots: true
