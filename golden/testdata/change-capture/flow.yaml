# Debezium: ordered by log position, with truncates and values that a message leaves out.
target: people
keys: id
columns: {id: bigint, name: text, city: text, score: int}
source: {format: debezium}
