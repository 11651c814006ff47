# The plain case: a change feed with deletes.
target: people
keys: id
sequence_by: seq
columns: {id: bigint, name: text, city: text, seq: bigint, op: text}
except: [seq, op]
track: name
delete_when: op = 'D'
