# A key and a sequence of two columns each, where the later arrival wins a tie.
target: stock
keys: [shop, sku]
sequence_by: [day, n]
columns: {shop: int, sku: text, units: int, day: date, n: int}
on_tie: last
output: {start: valid_from, end: valid_to, open_end: "9999-12-31", current: is_current, surrogate_key: version_id}
