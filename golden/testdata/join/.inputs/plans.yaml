target: plans
keys: [id]
sequence_by: [day]
columns: {id: bigint, name: text, day: date}
