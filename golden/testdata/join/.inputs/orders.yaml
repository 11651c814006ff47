target: orders
scd: 1
keys: [order_id]
sequence_by: [seq]
columns: {order_id: bigint, customer_id: bigint, day: date, seq: bigint}
