target: customers
keys: [id]
sequence_by: [day]
columns: {id: bigint, name: text, email: text, address_id: bigint, plan_id: bigint, day: date}
source: {files: ../feeds/customers*.csv}
