target: addresses
keys: [id]
sequence_by: [day]
columns: {id: bigint, street: text, city: text, day: date}
source: {files: ../feeds/addresses*.csv}
