target: staff
keys: id
sequence_by: seq
columns: {id: int, name: text, city: text, seq: int}
