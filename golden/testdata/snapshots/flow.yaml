target: people
keys: id
columns: {id: bigint, name: text}
source: {snapshots: true, version_type: date}
