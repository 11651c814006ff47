# Values and times that are carried forward along a key's events.
target: people
keys: id
sequence_by: lsn
valid_time: at
columns: {id: bigint, city: text, lsn: bigint, at: timestamp}
except: [lsn, at]
ignore_null_updates: city
