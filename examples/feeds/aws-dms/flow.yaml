# AWS DMS to S3, with AddColumnName, IncludeOpForFullLoad, TimestampColumnName=changed_at,
# CsvNullValue=NULL, and a mapping rule that adds AR_H_CHANGE_SEQ as change_seq.
# DMS writes an UPDATE of the key as one U with only the new key, which would leave the
# old key current. In this feed the bolt is deleted and inserted again.
target: part_history
keys: [id]
sequence_by: ["coalesce(change_seq, 0)"]   # the full load has none, and comes first
valid_time: changed_at
delete_when: Op = 'D'
except: [Op, changed_at, change_seq]

columns:
  Op: {type: text, values: [I, U, D]}
  changed_at: timestamp
  id: bigint
  name: text
  price: decimal(9,2)
  change_seq: decimal(35,0)

source:
  files: feed/*.csv
  null: "NULL"   # CsvNullValue
