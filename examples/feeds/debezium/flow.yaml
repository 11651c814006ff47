# Debezium's MySQL connector, without the schema wrapper.
target: part_history
keys: [id]

# Prices come as base64, which only the declared scale makes into numbers.
columns:
  id: bigint
  name: text
  price: decimal(9,2)

source:
  files: feed/*.jsonl
  format: debezium
