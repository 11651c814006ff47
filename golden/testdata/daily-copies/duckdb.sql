-- The SCD type 2 flow stock, keyed by shop, sku, for duckdb. Written by scd2c.
--
-- The table copies is in another database. scd2c run copies it into __scd2c_copy just before that is read, and runs
-- these statements.
--
-- An event's _origin is the batch (new), the target, or aux. An anchor is a key's last target row before its new
-- events, and stands for everything earlier. _arrival is a new event's place in the batch, or a stored one's batch.
-- _goes_to is where an event belongs, and _replaced marks an old row whose primary key a new row takes. A run is
-- adjacent upserts with equal tracked values, from _first to _end; the target held _old_first and _old_end.
--
-- A client must stop at the first error:
--   duckdb -bail FILE.duckdb < this.sql

-- the settings that these statements rely on
SET autoinstall_known_extensions = false;
SET TimeZone = 'UTC';
SET preserve_insertion_order = false;

-- prepare 1/38: refuse a table that is not this flow's, and a flow that has lost a table
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  WITH "columns_found" AS (
    SELECT COUNT(CASE WHEN LOWER("table_name") = 'stock__scd2c_flow' THEN 1 END) AS "flow",
      COUNT(CASE WHEN LOWER("table_name") = 'stock__scd2c_ledger' THEN 1 END) AS "ledger",
      COUNT(CASE WHEN LOWER("table_name") = 'stock' THEN 1 END) AS "target",
      COUNT(CASE WHEN LOWER("table_name") = 'stock' AND "column_name" = '__scd2c_batch' THEN 1 END) AS "target_mark",
      COUNT(CASE WHEN LOWER("table_name") = 'stock__scd2c_aux' THEN 1 END) AS "aux",
      COUNT(CASE WHEN LOWER("table_name") = 'stock_history' THEN 1 END) AS "view"
    FROM "information_schema"."columns" WHERE (table_catalog = current_database()
      AND lower(table_schema) = lower(current_schema())
      AND lower(table_name) IN
        ('stock__scd2c_flow', 'stock__scd2c_ledger', 'stock', 'stock__scd2c_aux', 'stock_history')))
  SELECT CASE WHEN "target" > 0 AND ("target_mark" = 0 OR "flow" = 0)
    THEN 'the table stock exists and is not this flow''s'
    WHEN "target" = 0 AND "ledger" > 0 THEN 'the flow''s table stock has been dropped'
    WHEN "aux" = 0 AND "ledger" > 0 THEN 'the flow''s table stock__scd2c_aux has been dropped'
    ELSE 'the table or view stock_history exists and is not this flow''s' END ||
    '; choose another name; scd2c adopt takes over an existing history, and scd2c reset '
    'starts a flow again; scd2c migrate follows a change of state_schema'
  FROM "columns_found" WHERE ("target" > 0 AND ("target_mark" = 0 OR "flow" = 0)) OR ("view" > 0 AND "ledger" = 0)
    OR ("ledger" > 0 AND ("target" = 0 OR "aux" = 0)))];
-- prepare 2/38: the flow's meaning, which later runs must share
CREATE TABLE IF NOT EXISTS "stock__scd2c_flow"
  ("format_version" BIGINT NOT NULL, "fingerprint" VARCHAR NOT NULL, "meaning" VARCHAR NOT NULL, "migration" VARCHAR);
-- prepare 3/38: if the flow is new, store its meaning
INSERT INTO "stock__scd2c_flow" ("format_version", "fingerprint", "meaning")
WITH "known" AS (SELECT COUNT(*) AS "stored" FROM "stock__scd2c_flow")
SELECT 3, '2aa779a55728f2dcde34c97607b731c62d1d8dfd57d5d6adcfa705c577dbdb71',
  '{"target":{"name":"stock"},"scd":2,"columns":[{"name":"day","type":"date"},'
    '{"name":"shop","type":"int","stored":true},{"name":"sku","type":"bigint",'
    '"stored":true},{"name":"count","type":"int","stored":true,"tracked":true}],'
    '"keys":["shop","sku"],"snapshot_version":"date","version_from":"day",'
    '"scope":["shop"],"output":{"start":"__START_AT","end":"__END_AT",'
    '"deleted":"is_deleted"},"view":"stock_history"}'
FROM "known" WHERE "stored" = 0;
-- prepare 4/38: refuse a flow whose stored meaning is another
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'the stored meaning of stock is not the one that this SQL was compiled for; run '
    'scd2c migrate, then compile again with --db'
  FROM "stock__scd2c_flow" WHERE "migration" IS NOT NULL OR "format_version" > 3
    OR "fingerprint" <> '2aa779a55728f2dcde34c97607b731c62d1d8dfd57d5d6adcfa705c577dbdb71')];
-- prepare 5/38: refuse a flow that has lost another of its tables
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  WITH "columns_found" AS (
    SELECT COUNT(CASE WHEN LOWER("table_name") = 'stock__scd2c_ledger' THEN 1 END) AS "ledger",
      COUNT(CASE WHEN LOWER("table_name") = 'stock__scd2c_snapshots' THEN 1 END) AS "table_1",
      COUNT(CASE WHEN LOWER("table_name") = 'stock__scd2c_held' THEN 1 END) AS "table_2"
    FROM "information_schema"."columns" WHERE (table_catalog = current_database()
      AND lower(table_schema) = lower(current_schema())
      AND lower(table_name) IN ('stock__scd2c_ledger', 'stock__scd2c_snapshots', 'stock__scd2c_held')))
  SELECT CASE WHEN "table_1" = 0 AND "ledger" > 0 THEN 'the flow''s table stock__scd2c_snapshots has been dropped'
    ELSE 'the flow''s table stock__scd2c_held has been dropped' END ||
    '; restore it; scd2c reset starts the whole flow again'
  FROM "columns_found" WHERE "ledger" > 0 AND ("table_1" = 0 OR "table_2" = 0))];
-- prepare 6/38: upgrade a flow of an earlier format
UPDATE "stock__scd2c_flow" AS t SET "format_version" = 3 WHERE t."format_version" < 3;
-- prepare 7/38: one row for each version
CREATE TABLE IF NOT EXISTS "stock" ("shop" INTEGER NOT NULL, "sku" BIGINT NOT NULL, "count" INTEGER,
  "__START_AT" DATE NOT NULL, "__END_AT" DATE, "is_deleted" BOOLEAN, "__scd2c_seq" DATE NOT NULL,
  "__scd2c_batch" BIGINT NOT NULL);
-- prepare 8/38: the events that the target does not show: no-op upserts and tombstones
CREATE TABLE IF NOT EXISTS "stock__scd2c_aux" ("shop" INTEGER NOT NULL, "sku" BIGINT NOT NULL,
  "__scd2c_seq" DATE NOT NULL, "__scd2c_deleted" BOOLEAN NOT NULL, "count" INTEGER, "__scd2c_batch" BIGINT NOT NULL);
-- prepare 9/38: the version of every snapshot applied
CREATE TABLE IF NOT EXISTS "stock__scd2c_snapshots"
  ("__scd2c_version" DATE NOT NULL, "shop" INTEGER NOT NULL, "content" VARCHAR);
-- prepare 10/38: the keys whose row in a snapshot was quarantined, so that it says nothing of them
CREATE TABLE IF NOT EXISTS "stock__scd2c_held"
  ("__scd2c_version" DATE NOT NULL, "shop" INTEGER NOT NULL, "sku" BIGINT NOT NULL);
-- prepare 11/38: the events that target and aux have dropped, for undo
CREATE TABLE IF NOT EXISTS "stock__scd2c_undo" ("shop" INTEGER NOT NULL, "sku" BIGINT NOT NULL,
  "__scd2c_seq" DATE NOT NULL, "__scd2c_batch" BIGINT NOT NULL, "__scd2c_arrival" BIGINT NOT NULL,
  "__scd2c_until" BIGINT NOT NULL, "__scd2c_repeats" BIGINT, "__scd2c_deleted" BOOLEAN, "count" INTEGER);
-- prepare 12/38: the batches that brought each snapshot
CREATE TABLE IF NOT EXISTS "stock__scd2c_origins"
  ("__scd2c_seq" DATE NOT NULL, "shop" INTEGER NOT NULL, "__scd2c_batch" BIGINT NOT NULL, "content" VARCHAR);
-- prepare 13/38: up to which batch there are no undo records, and why
CREATE TABLE IF NOT EXISTS "stock__scd2c_undo_limits" ("reason" VARCHAR NOT NULL, "batch" BIGINT NOT NULL);
-- prepare 14/38: one row for each batch applied
CREATE TABLE IF NOT EXISTS "stock__scd2c_ledger" ("batch" BIGINT, "batch_id" VARCHAR NOT NULL, "kind" VARCHAR NOT NULL,
  "token" VARCHAR NOT NULL, "applied_at" TIMESTAMPTZ NOT NULL, "content" VARCHAR, "source" VARCHAR,
  "only_for_sink" VARCHAR, "events" BIGINT, "skipped" BIGINT, "quarantined" BIGINT, "too_old" BIGINT,
  "forgotten" BIGINT, "repeated" BIGINT, "overruled" BIGINT, "late" BIGINT, "opened" BIGINT, "closed" BIGINT,
  "corrected" BIGINT, UNIQUE ("batch_id"), PRIMARY KEY ("batch"));
-- prepare 15/38: the target without its hidden columns
CREATE OR REPLACE VIEW "stock_history" AS SELECT "shop", "sku", "count", "__START_AT", "__END_AT", "is_deleted"
FROM "stock";
-- prepare 16/38: list what is stored without a record as from batch 0
INSERT INTO "stock__scd2c_origins" ("__scd2c_seq", "shop", "__scd2c_batch", "content")
SELECT s."__scd2c_version", s."shop", 0, s."content" FROM "stock__scd2c_snapshots" AS s
LEFT JOIN "stock__scd2c_origins" AS o ON o."__scd2c_seq" = s."__scd2c_version" AND o."shop" = s."shop"
WHERE o."__scd2c_batch" IS NULL;
-- prepare 17/38: note the last batch without undo records, once
INSERT INTO "stock__scd2c_undo_limits" ("reason", "batch")
WITH "so_far" AS (SELECT COALESCE(MAX("batch"), 0) AS "last_batch" FROM "stock__scd2c_ledger")
SELECT 'began', "last_batch" FROM "so_far" LEFT JOIN "stock__scd2c_undo_limits" ON "reason" = 'began'
WHERE "reason" IS NULL;
-- prepare 18/38: a work table for the rows of copies, as text
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_copy" ("_number" BIGINT NOT NULL, "_copy_problem" VARCHAR,
  "column_1" VARCHAR, "column_2" VARCHAR, "column_3" VARCHAR, "column_4" VARCHAR);
-- prepare 19/38: a work table for the batch as it came
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_input" ("_arrival" BIGINT NOT NULL, "_problem" VARCHAR, "_place" VARCHAR,
  "_record" VARCHAR, "day" DATE, "shop" INTEGER, "sku" BIGINT, "count" INTEGER);
-- prepare 20/38: a work table for the batch's earliest version of each scope
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_earliest" ("__scd2c_version" DATE NOT NULL, "shop" INTEGER NOT NULL);
-- prepare 21/38: a work table for the snapshots in the batch
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_snapshots" ("__scd2c_version" DATE NOT NULL, "shop" INTEGER NOT NULL,
  "_number" BIGINT NOT NULL, "_rows" BIGINT NOT NULL, "_starts_block" BOOLEAN NOT NULL, "_ends_block" BOOLEAN NOT NULL,
  "_appends" BOOLEAN NOT NULL, "_was_stored" BOOLEAN NOT NULL, "_next" DATE, "_content" VARCHAR);
-- prepare 22/38: a work table for the rows that differ from the snapshot before, or that the next one lacks
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_changes" ("shop" INTEGER NOT NULL, "sku" BIGINT NOT NULL,
  "_seq" DATE NOT NULL, "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN, "count" INTEGER, "_differs" BOOLEAN NOT NULL,
  "_twin" BOOLEAN NOT NULL, "_appends" BOOLEAN NOT NULL, "_lapses" DATE);
-- prepare 23/38: a work table for the keys that the snapshot lists more than once
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_repeated" ("shop" INTEGER NOT NULL, "sku" BIGINT NOT NULL);
-- prepare 24/38: a work table for the batch's events, and the stored ones that they can affect
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_events" ("shop" INTEGER NOT NULL, "sku" BIGINT NOT NULL,
  "_seq" DATE NOT NULL, "_origin" ENUM('anchor', 'aux', 'new', 'restored', 'target') NOT NULL,
  "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL, "count" INTEGER, "_old_first" DATE, "_old_end" DATE,
  "_row" BIGINT);
-- prepare 25/38: a work table for how far back each touched key must be read
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_reach"
  ("shop" INTEGER NOT NULL, "sku" BIGINT NOT NULL, "_anchor" DATE, "_anchor_open" BOOLEAN NOT NULL);
-- prepare 26/38: a work table for the next version of each key that changes
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_following"
  ("shop" INTEGER NOT NULL, "sku" BIGINT NOT NULL, "_seq" DATE NOT NULL);
-- prepare 27/38: a work table for what later snapshots said
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_restored"
  ("shop" INTEGER NOT NULL, "sku" BIGINT NOT NULL, "_seq" DATE NOT NULL, "_deleted" BOOLEAN, "count" INTEGER);
-- prepare 28/38: a work table for the snapshots that come again
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_again" ("__scd2c_version" DATE NOT NULL, "shop" INTEGER NOT NULL);
-- prepare 29/38: a work table for the stored snapshots that the batch changes
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_altered"
  ("__scd2c_version" DATE NOT NULL, "shop" INTEGER NOT NULL, "_how" BIGINT NOT NULL);
-- prepare 30/38: a work table for the events that give way to another
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_losers" ("shop" INTEGER NOT NULL, "sku" BIGINT NOT NULL,
  "_seq" DATE NOT NULL, "_origin" ENUM('anchor', 'aux', 'new', 'restored', 'target') NOT NULL,
  "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL, "count" INTEGER, "_old_first" DATE, "_old_end" DATE,
  "_row" BIGINT, "_fate" VARCHAR NOT NULL, "_differences" VARCHAR, "_rival" BIGINT);
-- prepare 31/38: a work table for the keys and sequences that several events share
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_ties" ("shop" INTEGER NOT NULL, "sku" BIGINT NOT NULL, "_seq" DATE NOT NULL);
-- prepare 32/38: a work table for the events that must be written or removed
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_tagged" ("shop" INTEGER NOT NULL, "sku" BIGINT NOT NULL,
  "_seq" DATE NOT NULL, "_origin" ENUM('anchor', 'aux', 'new', 'restored', 'target') NOT NULL,
  "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL, "count" INTEGER, "_old_first" DATE, "_old_end" DATE,
  "_row" BIGINT, "_first" DATE, "_end" DATE, "_goes_to" ENUM('aux', 'nowhere', 'target') NOT NULL,
  "_replaced" BOOLEAN NOT NULL);
-- prepare 33/38: a work table for the delete markers in reach, before the batch and after it
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_all_markers" ("shop" INTEGER NOT NULL, "sku" BIGINT NOT NULL,
  "count" INTEGER, "__START_AT" DATE NOT NULL, "__END_AT" DATE, "is_deleted" BOOLEAN,
  "__scd2c_entering" BOOLEAN NOT NULL);
-- prepare 34/38: a work table for the delete markers that leave the target or enter it
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_markers" ("shop" INTEGER NOT NULL, "sku" BIGINT NOT NULL, "count" INTEGER,
  "__START_AT" DATE NOT NULL, "__END_AT" DATE, "is_deleted" BOOLEAN, "__scd2c_entering" BOOLEAN NOT NULL);
-- prepare 35/38: the batch's id, the digest of its content if it has one, and where it comes from
SET VARIABLE scd2c_batch_id = CAST(uuid() AS VARCHAR);
SET VARIABLE scd2c_content = CAST(NULL AS VARCHAR);
SET VARIABLE scd2c_source = 'table copies';
-- prepare 36/38: whether it may be empty
SET VARIABLE scd2c_allow_empty = FALSE;
-- prepare 37/38: whether it may take the place of another of its version
SET VARIABLE scd2c_replace = FALSE;
-- prepare 38/38: whether it may delete more than source.max_deletes
SET VARIABLE scd2c_allow_deletes = FALSE;

-- read 1/1: read all of __scd2c_copy, noting each value that does not fit its type
INSERT INTO "__scd2c_input" WITH "source_rows" AS (
  SELECT s."_number", s."_copy_problem", CAST(s."column_1" AS VARCHAR) AS "_text_1",
    CAST(s."column_2" AS VARCHAR) AS "_text_2", CAST(s."column_3" AS VARCHAR) AS "_text_3",
    CAST(s."column_4" AS VARCHAR) AS "_text_4"
  FROM "__scd2c_copy" AS s),
"typed" AS (
  SELECT "_number", "_copy_problem", "_text_1",
    CASE WHEN (regexp_full_match("_text_1", '[0-9]{4}-(0[1-9]|1[0-2])-[0-3][0-9]([ T]00:00:00([.]0+)?)?')
      AND TRY_CAST("_text_1" AS DATE) IS NOT NULL
      AND NOT regexp_matches("_text_1", '^0000|^0001-01-01.*[+].*[1-9]|^9999-12-31.+-.*[1-9]'))
      THEN CAST("_text_1" AS DATE) END AS "day", "_text_2",
    CASE WHEN (regexp_full_match("_text_2", '[+-]?[0-9]{1,30}([.]0*)?') AND TRY_CAST("_text_2" AS INTEGER) IS NOT NULL)
      THEN CAST("_text_2" AS INTEGER) END AS "shop", "_text_3",
    CASE WHEN (regexp_full_match("_text_3", '[+-]?[0-9]{1,30}([.]0*)?') AND TRY_CAST("_text_3" AS BIGINT) IS NOT NULL)
      THEN CAST("_text_3" AS BIGINT) END AS "sku", "_text_4",
    CASE WHEN (regexp_full_match("_text_4", '[+-]?[0-9]{1,30}([.]0*)?') AND TRY_CAST("_text_4" AS INTEGER) IS NOT NULL)
      THEN CAST("_text_4" AS INTEGER) END AS "count", ROW_NUMBER() OVER as_read AS "_arrival"
  FROM "source_rows" WINDOW as_read AS (ORDER BY "_number"))
SELECT "_arrival", COALESCE("_copy_problem",
  CASE WHEN "day" IS NULL AND "_text_1" IS NOT NULL THEN ('column "day": "' || SUBSTRING("_text_1", 1, 80) ||
    '" does not fit the type date (for infinity, zero dates and the like, set '
    'source.out_of_range)')
    WHEN "shop" IS NULL AND "_text_2" IS NOT NULL
      THEN ('column "shop": "' || SUBSTRING("_text_2", 1, 80) || '" does not fit the type int')
    WHEN "sku" IS NULL AND "_text_3" IS NOT NULL
      THEN ('column "sku": "' || SUBSTRING("_text_3", 1, 80) || '" does not fit the type bigint')
    WHEN "count" IS NULL AND "_text_4" IS NOT NULL
      THEN ('column "count": "' || SUBSTRING("_text_4", 1, 80) || '" does not fit the type int') END) AS "_problem",
  NULL, CASE WHEN COALESCE("_copy_problem",
    CASE WHEN "day" IS NULL AND "_text_1" IS NOT NULL THEN ('column "day": "' || SUBSTRING("_text_1", 1, 80) ||
      '" does not fit the type date (for infinity, zero dates and the like, set '
      'source.out_of_range)')
      WHEN "shop" IS NULL AND "_text_2" IS NOT NULL
        THEN ('column "shop": "' || SUBSTRING("_text_2", 1, 80) || '" does not fit the type int')
      WHEN "sku" IS NULL AND "_text_3" IS NOT NULL
        THEN ('column "sku": "' || SUBSTRING("_text_3", 1, 80) || '" does not fit the type bigint')
      WHEN "count" IS NULL AND "_text_4" IS NOT NULL
        THEN ('column "count": "' || SUBSTRING("_text_4", 1, 80) || '" does not fit the type int') END) IS NOT NULL
    THEN CONCAT_WS(', ', ('day = ' || COALESCE(('"' || "_text_1" || '"'), 'NULL')),
      ('shop = ' || COALESCE(('"' || "_text_2" || '"'), 'NULL')),
      ('sku = ' || COALESCE(('"' || "_text_3" || '"'), 'NULL')),
      ('count = ' || COALESCE(('"' || "_text_4" || '"'), 'NULL'))) END AS "_record", "day", "shop", "sku", "count"
FROM "typed";

-- everything up to COMMIT happens whole or not at all
BEGIN;

-- ledger 1/3: take the next batch number
SET VARIABLE scd2c_batch = (SELECT COALESCE(MAX("batch"), 0) + 1 FROM "stock__scd2c_ledger");

-- reconcile 1/26: refuse the batch if a row is bad
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'table copies: ' || CASE WHEN "_problem" IS NOT NULL THEN "_problem"
    WHEN "shop" IS NULL THEN 'the key column "shop" is NULL' WHEN "sku" IS NULL THEN 'the key column "sku" is NULL'
    ELSE 'the version column "day" is NULL' END || ', in the row ' || SUBSTRING(
      COALESCE("_record", CONCAT_WS(', ', ('day = ' || COALESCE(CAST("day" AS VARCHAR), 'NULL')),
        ('shop = ' || COALESCE(CAST("shop" AS VARCHAR), 'NULL')),
        ('sku = ' || COALESCE(CAST("sku" AS VARCHAR), 'NULL')),
        ('count = ' || COALESCE(CAST("count" AS VARCHAR), 'NULL')))), 1, 400) ||
    '; correct the row or the spec, or set on_bad_row: quarantine to apply the other rows'
  FROM "__scd2c_input" WHERE "_problem" IS NOT NULL OR "shop" IS NULL OR "sku" IS NULL OR "day" IS NULL
  ORDER BY "_arrival" LIMIT 1)];
-- reconcile 2/26: find the batch's earliest versions
INSERT INTO "__scd2c_earliest"
SELECT MIN("day") AS "__scd2c_version", "shop" FROM "__scd2c_input" GROUP BY "shop" HAVING COUNT(*) > 0;
-- reconcile 3/26: list the batch's snapshots, in blocks that no stored one interrupts
INSERT INTO "__scd2c_snapshots" WITH "listed" AS (
  SELECT "day" AS "__scd2c_version", "shop", 1 AS "_rows" FROM "__scd2c_input"),
"both_sides" AS (
  SELECT "__scd2c_version", "shop", CAST(SUM("_rows") AS BIGINT) AS "_rows", 1 AS "_incoming", 0 AS "_stored",
    CAST(NULL AS VARCHAR) AS "_content"
  FROM "listed" GROUP BY "__scd2c_version", "shop"
  UNION ALL SELECT v."__scd2c_version", v."shop", 0, 0, 1, v."content" FROM "__scd2c_earliest" AS s
  JOIN "stock__scd2c_snapshots" AS v ON v."shop" = s."shop" AND v."__scd2c_version" >= s."__scd2c_version"),
"all_snapshots" AS (
  SELECT "__scd2c_version", "shop", MAX("_rows") AS "_rows", MAX("_incoming") AS "_incoming",
    MAX("_stored") AS "_stored", MAX("_content") AS "_content"
  FROM "both_sides" GROUP BY "__scd2c_version", "shop"),
"placed" AS (
  SELECT *,
    COALESCE(LAG(CASE WHEN "_incoming" = 1 THEN "_stored" END) OVER in_order, -1) < "_stored" AS "_starts_block",
    COALESCE(LEAD("_incoming") OVER in_order, 1) <> 1 AS "_ends_block",
    MAX("_stored") OVER latest_first AS "_later_stored"
  FROM "all_snapshots"
  WINDOW in_order AS (PARTITION BY "shop" ORDER BY "__scd2c_version"),
    latest_first AS (PARTITION BY "shop" ORDER BY "__scd2c_version" DESC ROWS UNBOUNDED PRECEDING))
SELECT "__scd2c_version", "shop", ROW_NUMBER() OVER in_order AS "_number", "_rows", "_starts_block", "_ends_block",
  ROW_NUMBER() OVER in_order = 1 AND "_later_stored" <> 1 AS "_appends", "_stored" = 1 AS "_was_stored",
  LEAD("__scd2c_version") OVER in_order AS "_next", "_content"
FROM "placed" WHERE "_incoming" = 1 WINDOW in_order AS (PARTITION BY "shop" ORDER BY "__scd2c_version");
-- reconcile 4/26: remove any stored snapshot of the same version, and the keys that it held
DELETE FROM "stock__scd2c_snapshots" AS t USING "__scd2c_snapshots" AS s
WHERE t."__scd2c_version" = s."__scd2c_version" AND t."shop" = s."shop";
DELETE FROM "stock__scd2c_held" AS t USING "__scd2c_snapshots" AS s
WHERE t."__scd2c_version" = s."__scd2c_version" AND t."shop" = s."shop";
-- reconcile 5/26: take each row, unless it is as in the batch's snapshot before
INSERT INTO "__scd2c_changes" WITH "copies" AS (
  SELECT i."shop", i."sku", p."__scd2c_version" AS "_seq", i."_arrival", i."count", p."_number", p."_next",
    p."_starts_block", p."_appends"
  FROM "__scd2c_input" AS i JOIN "__scd2c_snapshots" AS p ON p."__scd2c_version" = i."day" AND p."shop" = i."shop"),
"compared" AS (
  SELECT "shop", "sku", "_seq", "_arrival", "count",
    "count" IS DISTINCT FROM LAG("count") OVER by_key OR "_starts_block"
      OR LAG("_number") OVER by_key IS DISTINCT FROM ("_number" - 1) AS "_differs",
    LAG("_number") OVER by_key IS NOT DISTINCT FROM "_number" AS "_twin", "_appends",
    CASE WHEN NOT COALESCE(LEAD("_number") OVER by_key <= "_number" + 1, FALSE) THEN "_next" END AS "_lapses"
  FROM "copies" WINDOW by_key AS (PARTITION BY "shop", "sku" ORDER BY "_number"))
SELECT "shop", "sku", "_seq", "_arrival", FALSE AS "_deleted", "count", "_differs", "_twin", "_appends", "_lapses"
FROM "compared" WHERE "_differs" OR "_lapses" IS NOT NULL;
-- reconcile 6/26: find the keys that are listed more than once
INSERT INTO "__scd2c_repeated" SELECT DISTINCT "shop", "sku" FROM "__scd2c_changes" WHERE "_twin";
-- reconcile 7/26: refuse the snapshot if the rows of such a key differ
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  WITH "copies" AS (
    SELECT i."shop", i."sku", i."day", i."_arrival", FIRST_VALUE(i."_arrival") OVER by_key AS "_rival",
      i."count" IS DISTINCT FROM FIRST_VALUE(i."count") OVER by_key AS "_differs"
    FROM "__scd2c_input" AS i JOIN "__scd2c_repeated" AS r ON r."shop" = i."shop" AND r."sku" = i."sku"
    WHERE i."day" IS NOT NULL WINDOW by_key AS (PARTITION BY i."shop", i."sku", i."day" ORDER BY i."_arrival"))
  SELECT 'the snapshot has the key ' || CONCAT_WS(', ', ('shop = ' || COALESCE(CAST("shop" AS VARCHAR), 'NULL')),
    ('sku = ' || COALESCE(CAST("sku" AS VARCHAR), 'NULL'))) ||
    ' twice, with different values; remove one, add the column that tells them apart to '
    'keys, or set on_bad_row: quarantine to leave the key as it was'
  FROM "copies" WHERE "_differs" ORDER BY "_arrival" LIMIT 1)];
-- reconcile 8/26: make it an event, unless it comes after all that is stored and the target shows it
INSERT INTO "__scd2c_events" WITH "rows_then" AS (
  SELECT t."shop", t."sku", t."count", t."__scd2c_seq" FROM "stock" AS t
  WHERE t."__END_AT" IS NULL AND NOT t."is_deleted")
SELECT c."shop", c."sku", c."_seq", 'new', c."_arrival", c."_deleted", c."count", NULL, NULL, NULL
FROM "__scd2c_changes" AS c LEFT JOIN "rows_then" AS t ON t."shop" = c."shop" AND t."sku" = c."sku"
WHERE c."_differs"
  AND (c."_deleted" OR t."__scd2c_seq" IS NULL OR NOT c."_appends" OR c."count" IS DISTINCT FROM t."count");
-- reconcile 9/26: note where the batch's next snapshot lacks a key
INSERT INTO "__scd2c_events"
SELECT "shop", "sku", "_lapses", 'new', -1, TRUE AS "_deleted", NULL, NULL, NULL, NULL FROM "__scd2c_changes"
WHERE "_lapses" IS NOT NULL;
-- reconcile 10/26: take an absence for each stored key that is not listed
INSERT INTO "__scd2c_events" ("shop", "sku", "_seq", "_origin", "_arrival", "_deleted")
SELECT DISTINCT t."shop", t."sku", p."__scd2c_version", 'new', 0, TRUE FROM "stock" AS t
JOIN "__scd2c_snapshots" AS p ON p."shop" = t."shop" AND p."_starts_block"
LEFT JOIN "__scd2c_changes" AS c
  ON c."shop" = t."shop" AND c."sku" = t."sku" AND c."_seq" = p."__scd2c_version" AND c."_differs"
WHERE (t."__END_AT" IS NULL OR NOT p."_appends") AND NOT t."is_deleted" AND c."shop" IS NULL;
-- reconcile 11/26: find each key's anchor: its latest target row from before all of its new events
INSERT INTO "__scd2c_reach" WITH "touched_keys" AS (
  SELECT "shop", "sku", MIN("_seq") AS "_seq" FROM "__scd2c_events" WHERE getvariable('scd2c_batch') > 1
  GROUP BY "shop", "sku")
SELECT k."shop", k."sku", MAX(t."__scd2c_seq") AS "_anchor",
  MAX(t."__scd2c_seq" IS NOT NULL AND t."__END_AT" IS NULL) AS "_anchor_open"
FROM "touched_keys" AS k
LEFT JOIN "stock" AS t
  ON t."shop" = k."shop" AND t."sku" = k."sku" AND t."__scd2c_seq" < k."_seq" AND NOT t."is_deleted"
GROUP BY k."shop", k."sku";
-- reconcile 12/26: gather the anchors, and the target rows after them
INSERT INTO "__scd2c_events"
SELECT t."shop", t."sku", t."__scd2c_seq",
  CASE WHEN t."__scd2c_seq" IS NOT DISTINCT FROM r."_anchor" THEN 'anchor' ELSE 'target' END AS "_origin",
  t."__scd2c_batch", FALSE AS "_deleted", t."count", t."__START_AT", t."__END_AT", t.rowid
FROM "__scd2c_reach" AS r JOIN "stock" AS t ON t."shop" = r."shop" AND t."sku" = r."sku"
WHERE (r."_anchor" IS NULL OR t."__scd2c_seq" >= r."_anchor") AND NOT t."is_deleted";
-- reconcile 13/26: gather the aux rows after the anchors; an anchor that is current has none
INSERT INTO "__scd2c_events"
SELECT a."shop", a."sku", a."__scd2c_seq", 'aux', a."__scd2c_batch", a."__scd2c_deleted", a."count", NULL, NULL, a.rowid
FROM "__scd2c_reach" AS r JOIN "stock__scd2c_aux" AS a ON a."shop" = r."shop" AND a."sku" = r."sku"
WHERE NOT r."_anchor_open" AND (r."_anchor" IS NULL OR a."__scd2c_seq" > r."_anchor");
-- reconcile 14/26: find the next stored snapshot that speaks of each key that changes
INSERT INTO "__scd2c_following" WITH "block_ends" AS (
  SELECT r."shop", r."sku", p."__scd2c_version" AS "_seq" FROM "__scd2c_snapshots" AS p
  JOIN "__scd2c_reach" AS r ON r."shop" = p."shop" WHERE p."_ends_block"),
"next_snapshots" AS (
  SELECT e."shop", e."sku", MIN(v."__scd2c_version") AS "__scd2c_version" FROM "block_ends" AS e
  JOIN "stock__scd2c_snapshots" AS v ON v."__scd2c_version" > e."_seq" AND v."shop" = e."shop"
  LEFT JOIN "stock__scd2c_held" AS h
    ON h."__scd2c_version" = v."__scd2c_version" AND h."shop" = e."shop" AND h."sku" = e."sku"
  WHERE h."__scd2c_version" IS NULL AND v."content" IS DISTINCT FROM 'adopted' GROUP BY e."shop", e."sku", e."_seq")
SELECT DISTINCT "shop", "sku", "__scd2c_version" AS "_seq" FROM "next_snapshots";
-- reconcile 15/26: work out what it said of each changed key
INSERT INTO "__scd2c_restored" WITH "latest_first" AS (
  SELECT n.*, COALESCE(b."_deleted", TRUE) AS "_deleted", b."count", ROW_NUMBER() OVER by_key AS "_rank"
  FROM "__scd2c_following" AS n
  LEFT JOIN "__scd2c_events" AS b
    ON b."shop" = n."shop" AND b."sku" = n."sku" AND b."_origin" <> 'new' AND b."_seq" <= n."_seq"
  WINDOW by_key AS (PARTITION BY n."shop", n."sku", n."_seq" ORDER BY b."_seq" DESC))
SELECT "shop", "sku", "_seq", "_deleted", "count" FROM "latest_first" WHERE "_rank" = 1;
-- reconcile 16/26: add that as an event
INSERT INTO "__scd2c_events"
SELECT "shop", "sku", "_seq", 'restored', getvariable('scd2c_batch'), "_deleted", "count", NULL, NULL, NULL
FROM "__scd2c_restored";
-- reconcile 17/26: find the snapshots that come again with other rows
INSERT INTO "__scd2c_again" SELECT "__scd2c_version", "shop" FROM "__scd2c_snapshots" WHERE "_was_stored";
INSERT INTO "__scd2c_altered" WITH "scopes" AS (
  SELECT DISTINCT "shop", CAST(NULL AS DATE) AS "_until" FROM "__scd2c_again"),
"marked" AS (
  SELECT e."shop", e."sku", e."_seq", e."_origin",
    CASE WHEN NOT e."_deleted" THEN sha256(CONCAT_WS(',', COALESCE(CAST(e."_deleted" AS VARCHAR), '-'),
      COALESCE(CAST(e."count" AS VARCHAR), '-'))) END AS "_digest", LEAD(e."_seq") OVER by_key AS "_until",
    MAX(CASE WHEN e."_origin" <> 'new' THEN e."_seq" END) OVER by_key AS "_last_stored",
    MAX(CASE WHEN e."_origin" = 'new' THEN e."_seq" END) OVER by_key AS "_last_new"
  FROM "scopes" AS s JOIN "__scd2c_events" AS e ON e."shop" = s."shop" WHERE e."_origin" <> 'restored'
  WINDOW by_key AS (PARTITION BY e."shop", e."sku" ORDER BY e."_seq", e."_origin" = 'new' ROWS UNBOUNDED PRECEDING)),
"compared" AS (
  SELECT "shop", "sku", "_seq", "_until", "_last_new",
    FIRST_VALUE(CASE WHEN "_origin" <> 'new' THEN "_digest" END) OVER since_stored AS "_old_digest",
    FIRST_VALUE("_digest") OVER since_new AS "_new_digest"
  FROM "marked"
  WINDOW since_stored AS (PARTITION BY "shop", "sku", "_last_stored" ORDER BY "_seq", "_origin" = 'new'),
    since_new AS (PARTITION BY "shop", "sku", "_last_new" ORDER BY "_seq", "_origin" = 'new'))
SELECT DISTINCT p."__scd2c_version", p."shop", 1 AS "_how" FROM "compared" AS e
JOIN "__scd2c_snapshots" AS p ON p."shop" = e."shop" AND p."__scd2c_version" >= e."_seq"
  AND (e."_until" IS NULL OR p."__scd2c_version" < e."_until")
LEFT JOIN "stock__scd2c_held" AS h
  ON h."__scd2c_version" = p."__scd2c_version" AND h."shop" = e."shop" AND h."sku" = e."sku"
WHERE p."_was_stored" AND e."_last_new" IS NOT NULL AND e."_new_digest" IS DISTINCT FROM e."_old_digest"
  AND h."__scd2c_version" IS NULL;
-- reconcile 18/26: take out the events at those versions that no snapshot has now
INSERT INTO "__scd2c_losers" WITH "marked" AS (
  SELECT e.*, FIRST_VALUE(e."_origin" = 'new' AND h."__scd2c_version" IS NULL) OVER tie AS "_stays"
  FROM "__scd2c_events" AS e JOIN "__scd2c_snapshots" AS p ON p."__scd2c_version" = e."_seq" AND p."shop" = e."shop"
  LEFT JOIN "stock__scd2c_held" AS h ON h."__scd2c_version" = e."_seq" AND h."shop" = e."shop" AND h."sku" = e."sku"
  WINDOW tie AS (PARTITION BY e."shop", e."sku", e."_seq" ORDER BY e."_origin" = 'new' DESC))
SELECT "shop", "sku", "_seq", "_origin", "_arrival", "_deleted", "count", "_old_first", "_old_end", "_row", 'redundant',
  NULL, NULL
FROM "marked" WHERE NOT "_stays";
DELETE FROM "__scd2c_events" AS t USING "__scd2c_losers" AS s
WHERE t."shop" = s."shop" AND t."sku" = s."sku" AND t."_seq" = s."_seq" AND t."_origin" = s."_origin"
  AND t."_arrival" = s."_arrival";
-- reconcile 19/26: and those that no longer change a key
INSERT INTO "__scd2c_altered"
SELECT DISTINCT "_seq" AS "__scd2c_version", "shop", 2 AS "_how" FROM "__scd2c_losers"
WHERE "_origin" IN ('target', 'aux');
-- reconcile 20/26: refuse the batch if there is one, unless it may replace them
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'a snapshot of ' || CONCAT_WS(', ', ('version = ' || COALESCE(CAST(p."__scd2c_version" AS VARCHAR), 'NULL')),
    ('shop = ' || COALESCE(CAST(p."shop" AS VARCHAR), 'NULL'))) ||
    ' has been applied, with other rows; give --replace to put this one in its place; '
    'all rows of one snapshot must come in one batch, so name all of its files'
  FROM "__scd2c_altered" AS a
  JOIN "__scd2c_snapshots" AS p ON p."__scd2c_version" = a."__scd2c_version" AND p."shop" = a."shop"
  WHERE a."_how" > 0 AND NOT getvariable('scd2c_replace')
    AND NOT COALESCE(p."_content" LIKE 'part of %' ESCAPE '!', FALSE)
  ORDER BY p."__scd2c_version", p."shop" LIMIT 1)];
-- reconcile 21/26: record the batch's snapshots
INSERT INTO "stock__scd2c_snapshots" ("__scd2c_version", "shop", "content")
WITH "altered_snapshots" AS (SELECT DISTINCT "__scd2c_version", "shop" FROM "__scd2c_altered")
SELECT p."__scd2c_version", p."shop",
  CASE WHEN p."_was_stored" AND a."__scd2c_version" IS NULL
    AND NOT COALESCE(p."_content" LIKE 'part of %' ESCAPE '!', FALSE) AND p."_content" IS DISTINCT FROM 'adopted'
    THEN p."_content"
    WHEN COALESCE(getvariable('scd2c_content') LIKE 'part of %' ESCAPE '!', FALSE) THEN getvariable('scd2c_content')
    ELSE ('batch ' || CAST(getvariable('scd2c_batch') AS VARCHAR)) END
FROM "__scd2c_snapshots" AS p
LEFT JOIN "altered_snapshots" AS a ON a."__scd2c_version" = p."__scd2c_version" AND a."shop" = p."shop";
-- reconcile 22/26: for undo, note their batch
INSERT INTO "stock__scd2c_origins" ("__scd2c_seq", "__scd2c_batch", "shop", "content")
SELECT v."__scd2c_version", getvariable('scd2c_batch'), v."shop", v."content" FROM "__scd2c_snapshots" AS p
JOIN "stock__scd2c_snapshots" AS v ON v."__scd2c_version" = p."__scd2c_version" AND v."shop" = p."shop";
-- reconcile 23/26: find the events that share a key and a sequence
INSERT INTO "__scd2c_ties"
SELECT "shop", "sku", "_seq" FROM "__scd2c_events" GROUP BY "shop", "sku", "_seq" HAVING COUNT(*) > 1;
-- reconcile 24/26: take out the losers of each tie: the last to arrive wins, unless it repeats a stored event
INSERT INTO "__scd2c_losers" WITH "ranked" AS (
  SELECT e.*, ROW_NUMBER() OVER tie AS "_rank", e."_deleted" = FIRST_VALUE(e."_deleted") OVER tie AS "_same_kind",
    CONCAT_WS(', ', CASE WHEN e."count" IS DISTINCT FROM FIRST_VALUE(e."count") OVER tie THEN '"count"' END)
      AS "_differences",
    FIRST_VALUE(CASE WHEN e."_origin" = 'new' THEN e."_arrival" END) OVER tie AS "_rival"
  FROM "__scd2c_ties" AS t
  JOIN "__scd2c_events" AS e ON e."shop" = t."shop" AND e."sku" = t."sku" AND e."_seq" = t."_seq"
  WINDOW tie AS (PARTITION BY e."shop", e."sku", e."_seq"
    ORDER BY e."_origin" = 'restored', e."_origin" = 'new' DESC, e."_arrival" DESC)),
"keeping_stored_repeats" AS (
  SELECT "shop", "sku", "_seq", "_origin", "_arrival", "_deleted", "count", "_old_first", "_old_end", "_row",
    "_same_kind", "_differences", "_rival", ROW_NUMBER() OVER tie AS "_final_rank"
  FROM "ranked"
  WINDOW tie AS (PARTITION BY "shop", "sku", "_seq"
    ORDER BY "_same_kind" AND "_differences" = '' AND "_origin" IN ('target', 'aux') DESC, "_rank"))
SELECT "shop", "sku", "_seq", "_origin", "_arrival", "_deleted", "count", "_old_first", "_old_end", "_row",
  CASE WHEN "_origin" = 'restored' THEN 'redundant' WHEN "_same_kind" AND "_differences" = '' THEN 'repeat'
    ELSE 'overruled' END AS "_fate", "_differences", "_rival"
FROM "keeping_stored_repeats" WHERE "_final_rank" > 1;
DELETE FROM "__scd2c_events" AS t USING "__scd2c_losers" AS s
WHERE t."shop" = s."shop" AND t."sku" = s."sku" AND t."_seq" = s."_seq" AND t."_origin" = s."_origin"
  AND t."_arrival" = s."_arrival";
-- reconcile 25/26: take out the events that say the same as the one before
INSERT INTO "__scd2c_losers" WITH "compared" AS (
  SELECT *, LAG("_deleted") OVER by_key AS "_previous_1",
    "count" IS DISTINCT FROM LAG("count") OVER by_key AS "_changes"
  FROM "__scd2c_events" WINDOW by_key AS (PARTITION BY "shop", "sku" ORDER BY "_seq"))
SELECT e."shop", e."sku", e."_seq", e."_origin", e."_arrival", e."_deleted", e."count", e."_old_first", e."_old_end",
  e."_row", 'redundant', NULL, NULL
FROM "compared" AS e
LEFT JOIN "stock__scd2c_snapshots" AS v
  ON v."__scd2c_version" = e."_seq" AND v."shop" = e."shop" AND v."content" IS NOT DISTINCT FROM 'adopted'
WHERE e."_deleted" = COALESCE(e."_previous_1", TRUE) AND (e."_deleted" OR NOT e."_changes")
  AND v."__scd2c_version" IS NULL;
DELETE FROM "__scd2c_events" AS t USING "__scd2c_losers" AS s
WHERE t."shop" = s."shop" AND t."sku" = s."sku" AND t."_seq" = s."_seq" AND t."_origin" = s."_origin"
  AND t."_arrival" = s."_arrival";
-- reconcile 26/26: refuse a snapshot that deletes too much
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  WITH "sizes" AS (
    SELECT p."__scd2c_version", CAST(SUM(p."_rows") AS BIGINT) AS "__scd2c_rows",
      COUNT(CASE WHEN v."content" IS DISTINCT FROM p."_content" THEN 1 END) AS "__scd2c_changed"
    FROM "__scd2c_snapshots" AS p
    JOIN "stock__scd2c_snapshots" AS v ON v."__scd2c_version" = p."__scd2c_version" AND v."shop" = p."shop"
    GROUP BY p."__scd2c_version"),
  "compared" AS (
    SELECT "_seq", "_origin", "_deleted", COALESCE(LAG(NOT "_deleted") OVER by_key, FALSE) AS "_had_row"
    FROM "__scd2c_events" WINDOW by_key AS (PARTITION BY "shop", "sku" ORDER BY "_seq")),
  "changes" AS (
    SELECT "_seq", COUNT(CASE WHEN "_deleted" AND "_had_row" AND "_origin" = 'new' THEN 1 END) AS "__scd2c_deletes",
      COUNT(CASE WHEN NOT "_deleted" AND NOT "_had_row" THEN 1 END) AS "__scd2c_adds"
    FROM "compared" GROUP BY "_seq"),
  "deletions" AS (
    SELECT s.*, COALESCE(c."__scd2c_deletes", 0) AS "__scd2c_deletes", COALESCE(c."__scd2c_adds", 0) AS "__scd2c_adds"
    FROM "sizes" AS s LEFT JOIN "changes" AS c ON c."_seq" = s."__scd2c_version")
  SELECT 'the snapshot of version ' || CAST("__scd2c_version" AS VARCHAR) || ' would delete ' ||
    CAST("__scd2c_deletes" AS VARCHAR) || ' of ' ||
    CAST(("__scd2c_rows" - "__scd2c_adds") + "__scd2c_deletes" AS VARCHAR) ||
    ' rows, and source.max_deletes is 20%; if the snapshot is whole, set the variable '
    'allow_deletes'
  FROM "deletions" WHERE "__scd2c_deletes" * 1000000 > (("__scd2c_rows" - "__scd2c_adds") + "__scd2c_deletes") * 200000
    AND NOT getvariable('scd2c_allow_deletes')
  ORDER BY "__scd2c_version" LIMIT 1)];

-- tag 1/5: send the last event of each run to the target, and all others to aux; keep only what changes
INSERT INTO "__scd2c_tagged" WITH "marked" AS (
  SELECT *, LEAD("_seq") OVER by_key AS "_next",
    FIRST_VALUE(CASE WHEN "_origin" = 'anchor' THEN "_old_first" ELSE "_seq" END) OVER by_key AS "_key_first",
    "_deleted" OR COALESCE(LEAD("_deleted") OVER by_key, TRUE)
      OR "count" IS DISTINCT FROM LEAD("count") OVER by_key AS "_ends_run"
  FROM "__scd2c_events" WINDOW by_key AS (PARTITION BY "shop", "sku" ORDER BY "_seq")),
"placed" AS (
  SELECT "shop", "sku", "_seq", "_origin", "_arrival", "_deleted", "count", "_old_first", "_old_end", "_row",
    COALESCE(LAG("_next") OVER run_ends, "_key_first") AS "_first", "_next" AS "_end",
    CASE WHEN "_ends_run" AND NOT "_deleted" THEN 'target' ELSE 'aux' END AS "_goes_to", "_next"
  FROM "marked" WINDOW run_ends AS (PARTITION BY "shop", "sku" ORDER BY "_ends_run" DESC, "_seq"))
SELECT "shop", "sku", "_seq", "_origin", "_arrival", "_deleted", "count", "_old_first", "_old_end", "_row", "_first",
  "_end", "_goes_to", "_origin" = 'anchor'
    OR ("_origin" = 'target' AND "_goes_to" = 'target' AND "_first" IS NOT DISTINCT FROM "_old_first") AS "_replaced"
FROM "placed" WHERE CASE WHEN "_origin" IN ('anchor', 'target')
  THEN "_goes_to" <> 'target' OR ("_first", "_end") IS DISTINCT FROM ("_old_first", "_old_end")
  WHEN "_origin" = 'aux' THEN "_goes_to" <> 'aux' ELSE "_origin" = 'new' OR "_goes_to" <> 'nowhere' END;
-- tag 2/5: send the stored events that gave way nowhere
INSERT INTO "__scd2c_tagged"
SELECT "shop", "sku", "_seq", "_origin", "_arrival", "_deleted", "count", "_old_first", "_old_end", "_row", NULL, NULL,
  'nowhere', FALSE AS "_replaced"
FROM "__scd2c_losers" WHERE "_origin" IN ('target', 'aux');
-- tag 3/5: take the stored delete markers in reach
INSERT INTO "__scd2c_all_markers"
SELECT t."shop", t."sku", t."count", t."__START_AT", t."__END_AT", t."is_deleted", FALSE AS "__scd2c_entering"
FROM "__scd2c_reach" AS r JOIN "stock" AS t ON t."shop" = r."shop" AND t."sku" = r."sku"
WHERE t."is_deleted" AND (r."_anchor" IS NULL OR t."__scd2c_seq" > r."_anchor");
-- tag 4/5: and one for each gap after a version
INSERT INTO "__scd2c_all_markers" WITH "marked" AS (
  SELECT *, LEAD("_seq") OVER by_key AS "_next",
    FIRST_VALUE(CASE WHEN "_origin" = 'anchor' THEN "_old_first" ELSE "_seq" END) OVER by_key AS "_key_first",
    "_deleted" OR COALESCE(LEAD("_deleted") OVER by_key, TRUE)
      OR "count" IS DISTINCT FROM LEAD("count") OVER by_key AS "_ends_run"
  FROM "__scd2c_events" WINDOW by_key AS (PARTITION BY "shop", "sku" ORDER BY "_seq")),
"placed" AS (
  SELECT "shop", "sku", "_seq", "_origin", "_arrival", "_deleted", "count", "_old_first", "_old_end", "_row",
    COALESCE(LAG("_next") OVER run_ends, "_key_first") AS "_first", "_next" AS "_end",
    CASE WHEN "_ends_run" AND NOT "_deleted" THEN 'target' ELSE 'aux' END AS "_goes_to", "_next"
  FROM "marked" WINDOW run_ends AS (PARTITION BY "shop", "sku" ORDER BY "_ends_run" DESC, "_seq")),
"versions" AS (
  SELECT *, LEAD("_first") OVER by_key AS "_next_first", LEAD("_first") OVER by_key AS "_resumes" FROM "placed"
  WHERE "_goes_to" = 'target' WINDOW by_key AS (PARTITION BY "shop", "sku" ORDER BY "_seq"))
SELECT "shop", "sku", "count", "_next", "_resumes", TRUE AS "is_deleted", TRUE AS "__scd2c_entering" FROM "versions"
WHERE "_end" IS NOT NULL AND "_next" IS DISTINCT FROM "_next_first";
-- tag 5/5: keep those that differ
INSERT INTO "__scd2c_markers"
SELECT "shop", "sku", "count", "__START_AT", "__END_AT", "is_deleted",
  COUNT(CASE WHEN "__scd2c_entering" THEN 1 END) = 1 AS "__scd2c_entering"
FROM "__scd2c_all_markers" GROUP BY "shop", "sku", "count", "__START_AT", "__END_AT", "is_deleted" HAVING COUNT(*) = 1;

-- merge-aux 1/3: for undo, keep the other events that gave way
INSERT INTO "stock__scd2c_undo"
  ("shop", "sku", "__scd2c_seq", "__scd2c_batch", "__scd2c_deleted", "count", "__scd2c_arrival", "__scd2c_until")
SELECT "shop", "sku", "_seq", CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END,
  "_deleted", "count", 9223372036854775807, getvariable('scd2c_batch')
FROM "__scd2c_losers" WHERE "_origin" IN ('target', 'aux');
-- merge-aux 2/3: remove the aux rows that are promoted to the target or no longer needed
DELETE FROM "stock__scd2c_aux" AS t USING "__scd2c_tagged" AS s WHERE s."_origin" = 'aux' AND t.rowid = s."_row";
-- merge-aux 3/3: add the no-op upserts and tombstones, and the rows demoted from the target
INSERT INTO "stock__scd2c_aux" ("shop", "sku", "__scd2c_deleted", "count", "__scd2c_seq", "__scd2c_batch")
SELECT "shop", "sku", "_deleted", "count", "_seq",
  CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END
FROM "__scd2c_tagged" WHERE "_goes_to" = 'aux' ORDER BY "_seq";

-- merge-target 1/3: take out the delete markers that change
DELETE FROM "stock" AS t USING "__scd2c_markers" AS s
WHERE NOT s."__scd2c_entering" AND t."shop" = s."shop" AND t."sku" = s."sku" AND t."__START_AT" = s."__START_AT";
-- merge-target 2/3: take out the rows that are demoted or changed, and write the new and changed ones
DELETE FROM "stock" AS t USING "__scd2c_tagged" AS s WHERE s."_origin" IN ('anchor', 'target') AND t.rowid = s."_row";
INSERT INTO "stock" ("shop", "sku", "count", "__START_AT", "__END_AT", "is_deleted", "__scd2c_seq", "__scd2c_batch")
SELECT "shop", "sku", "count", "_first", "_end", FALSE, "_seq",
  CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END
FROM "__scd2c_tagged" WHERE "_goes_to" = 'target' ORDER BY "_end";
-- merge-target 3/3: write the new delete markers
INSERT INTO "stock" ("shop", "sku", "count", "__START_AT", "__END_AT", "is_deleted", "__scd2c_seq", "__scd2c_batch")
SELECT "shop", "sku", "count", "__START_AT", "__END_AT", "is_deleted", "__START_AT", 0 FROM "__scd2c_markers"
WHERE "__scd2c_entering" ORDER BY "__END_AT";

-- ledger 2/3: count the late events: the new ones that come before a stored one
SET VARIABLE scd2c_late = (
  WITH "newest" AS (
    SELECT "shop", "sku", MAX("_seq") AS "_seq" FROM "__scd2c_events" WHERE "_origin" IN ('target', 'aux')
    GROUP BY "shop", "sku")
  SELECT COUNT(*) FROM "newest" AS n JOIN "__scd2c_tagged" AS e ON e."shop" = n."shop" AND e."sku" = n."sku"
  WHERE e."_origin" = 'new' AND e."_seq" < n."_seq");
-- ledger 3/3: enter the batch and its counts: the keys stop a second writer or go, and the token names it to sinks
INSERT INTO "stock__scd2c_ledger" ("batch", "batch_id", "kind", "token", "applied_at", "content", "source", "events",
  "late", "repeated", "overruled", "opened", "closed", "corrected")
WITH "input" AS (SELECT COUNT(*) AS "events", getvariable('scd2c_late') AS "late" FROM "__scd2c_input"),
"ties" AS (
  SELECT COUNT(CASE WHEN "_fate" = 'repeat' THEN 1 END) AS "repeated",
    COUNT(CASE WHEN "_fate" IN ('overruled', 'conflict') THEN 1 END) AS "overruled"
  FROM "__scd2c_losers"),
"versions" AS (
  SELECT GREATEST(COUNT(CASE WHEN "_goes_to" = 'target' THEN 1 END) -
    COUNT(CASE WHEN "_origin" IN ('anchor', 'target') THEN 1 END), 0) AS "opened",
    GREATEST(COUNT(CASE WHEN "_goes_to" = 'target' THEN "_end" END) - COUNT("_old_end"), 0) AS "closed",
    COUNT(CASE WHEN "_old_end" IS NOT NULL OR ("_origin" = 'target' AND "_goes_to" <> 'aux' AND NOT "_replaced")
      THEN 1 END) AS "corrected"
  FROM "__scd2c_tagged")
SELECT getvariable('scd2c_batch'), getvariable('scd2c_batch_id'), 'events', sha256(CAST(uuid() AS VARCHAR)),
  CAST(now() AS TIMESTAMPTZ), getvariable('scd2c_content'), getvariable('scd2c_source'), "events", "late", "repeated",
  "overruled", "opened", "closed", "corrected"
FROM "input" JOIN "ties" ON TRUE JOIN "versions" ON TRUE;

COMMIT;
