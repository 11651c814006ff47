# Keeps every change to a table of PostgreSQL, MySQL or MariaDB, from the database's own log.
vars: {table: customers}
target: ${table}_history
on_new_column: add
source:
  table: ${table}
  db_env: SOURCE_DB
  capture: true
