target: customers
keys: [id]
sequence_by: [seq]
