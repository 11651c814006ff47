# The history of a nightly export. A file's name gives its day, and the days may come in any order.
target: customers
keys: [id]
columns: {id: bigint, city: text}
source: {snapshots: true}
