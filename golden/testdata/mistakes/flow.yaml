target: people
keys: idd
sequence_by: seq
columns: {id: bigint, name: text, seq: bigint}
delete_when: name = 1
where: now() > seq
