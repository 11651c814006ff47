target: customers
keys: [id]
sequence_by: [day]
columns: {id: bigint, name: text, plan_id: bigint, day: date}
