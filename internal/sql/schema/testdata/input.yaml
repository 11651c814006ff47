target: t
keys: [who]
sequence_by: [seq]
columns: {who: text, seq: int, v: text}
