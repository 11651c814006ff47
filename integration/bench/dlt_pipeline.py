"""Keep the history of the table customers with dlt. Arguments: ADDRESS [MERGE_KEY].

With a merge key, a row that the table lacks stays current.
"""

import sys

import dlt

# dlt hashes no rows that come as Arrow, so the query gives each row's version.
QUERY = "SELECT *, md5(concat(id, ' ', updated_at)) AS version FROM customers"

address, *merge_key = sys.argv[1:]
if "://" in address:
    import connectorx

    rows = connectorx.read_sql(address, QUERY, return_type="arrow")
    destination = dlt.destinations.postgres(address)
    pipeline = dlt.pipeline("daily", destination=destination, dataset_name="dlt")
else:
    import duckdb

    with duckdb.connect(address) as connection:
        rows = connection.sql(QUERY).to_arrow_table()
    file = dlt.destinations.duckdb(address)
    pipeline = dlt.pipeline("daily", destination=file, dataset_name="dlt")

history = dlt.resource([rows], name="history", merge_key=merge_key)
history.apply_hints(
    write_disposition={
        "disposition": "merge",
        "strategy": "scd2",
        "row_version_column_name": "version",
    }
)
pipeline.run(history, loader_file_format="parquet")
