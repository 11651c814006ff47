# One measure of each strategy, and a sink of their changes.
target: people
keys: id
sequence_by: seq
columns: {id: bigint, city: text, spend: "decimal(12,2)", seq: bigint}
except: seq
aggregates:
  by_city:
    group_by: city
    measures: {total: sum(spend), top: max(spend), levels: count(distinct spend)}
sinks:
  totals: {of: by_city, dir: out}
