# TiCDC's canal-json, with enable-tidb-extension=true so that messages carry commitTs.
target: part_history
keys: [id]

columns:
  id: bigint
  name: text
  price: decimal(9,2)

source:
  files: feed/*.jsonl
  format: canal-json
  only_table: stock.part   # the topic holds other tables too
