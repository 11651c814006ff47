# Maxwell, with output_binlog_position=true and output_xoffset=true.
target: part_history
keys: [id]

columns:
  id: bigint
  name: text
  price: decimal(9,2)

source:
  files: feed/*.jsonl
  format: maxwell
