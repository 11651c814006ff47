# Type 1, as a script that does the whole job in the engine's client.
target: people
scd: 1
keys: id
sequence_by: seq
columns: {id: bigint, name: text, seq: bigint}
source: {table: changes}
