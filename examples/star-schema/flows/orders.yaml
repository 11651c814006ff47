target: orders
scd: 1
keys: [order_id]
sequence_by: [revision]
columns: {order_id: bigint, customer_id: bigint, ordered_on: date, amount: "decimal(10,2)", revision: int}
source: {files: ../feeds/orders*.csv}
