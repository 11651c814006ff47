target: plans
keys: [id]
sequence_by: [day]
columns: {id: bigint, name: text, price: "decimal(8,2)", day: date}
source: {files: ../feeds/plans*.csv}
