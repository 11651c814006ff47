-- The SCD type 2 flow stock, keyed by shop, sku, for duckdb. Written by scd2c.
--
-- scd2c run loads each batch into __scd2c_input, sets the variables, and runs these statements.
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

-- prepare 1/20: refuse a table that is not this flow's, and a flow that has lost a table
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  WITH "columns_found" AS (
    SELECT COUNT(CASE WHEN LOWER("table_name") = 'stock__scd2c_flow' THEN 1 END) AS "flow",
      COUNT(CASE WHEN LOWER("table_name") = 'stock__scd2c_ledger' THEN 1 END) AS "ledger",
      COUNT(CASE WHEN LOWER("table_name") = 'stock' THEN 1 END) AS "target",
      COUNT(CASE WHEN LOWER("table_name") = 'stock' AND "column_name" = '__scd2c_batch' THEN 1 END) AS "target_mark",
      COUNT(CASE WHEN LOWER("table_name") = 'stock__scd2c_aux' THEN 1 END) AS "aux"
    FROM "information_schema"."columns" WHERE (table_catalog = current_database()
      AND lower(table_schema) = lower(current_schema())
      AND lower(table_name) IN ('stock__scd2c_flow', 'stock__scd2c_ledger', 'stock', 'stock__scd2c_aux')))
  SELECT CASE WHEN "target" > 0 AND ("target_mark" = 0 OR "flow" = 0)
    THEN 'the table stock exists and is not this flow''s'
    WHEN "target" = 0 AND "ledger" > 0 THEN 'the flow''s table stock has been dropped'
    ELSE 'the flow''s table stock__scd2c_aux has been dropped' END ||
    '; choose another name; scd2c adopt takes over an existing history, and scd2c reset '
    'starts a flow again; scd2c migrate follows a change of state_schema'
  FROM "columns_found"
  WHERE ("target" > 0 AND ("target_mark" = 0 OR "flow" = 0)) OR ("ledger" > 0 AND ("target" = 0 OR "aux" = 0)))];
-- prepare 2/20: the flow's meaning, which later runs must share
CREATE TABLE IF NOT EXISTS "stock__scd2c_flow"
  ("format_version" BIGINT NOT NULL, "fingerprint" VARCHAR NOT NULL, "meaning" VARCHAR NOT NULL, "migration" VARCHAR);
-- prepare 3/20: if the flow is new, store its meaning
INSERT INTO "stock__scd2c_flow" ("format_version", "fingerprint", "meaning")
WITH "known" AS (SELECT COUNT(*) AS "stored" FROM "stock__scd2c_flow")
SELECT 3, '0fea2f3c44a9906d5918631d9b164eb9909b21ae4f48de700fb685b144f7dd34',
  '{"target":{"name":"stock"},"scd":2,"columns":[{"name":"shop","type":"int",'
    '"stored":true},{"name":"sku","type":"text","stored":true},{"name":"units",'
    '"type":"int","stored":true,"tracked":true},{"name":"day","type":"date",'
    '"stored":true},{"name":"n","type":"int","stored":true}],"keys":["shop","sku"],'
    '"sequence_by":[{"text":"\"day\""},{"text":"\"n\""}],"last_wins":true,'
    '"output":{"start":"valid_from","end":"valid_to","open_end":"9999-12-31",'
    '"current":"is_current","surrogate_key":"version_id"}}'
FROM "known" WHERE "stored" = 0;
-- prepare 4/20: refuse a flow whose stored meaning is another
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'the stored meaning of stock is not the one that this SQL was compiled for; run '
    'scd2c migrate, then compile again with --db'
  FROM "stock__scd2c_flow" WHERE "migration" IS NOT NULL OR "format_version" > 3
    OR "fingerprint" <> '0fea2f3c44a9906d5918631d9b164eb9909b21ae4f48de700fb685b144f7dd34')];
-- prepare 5/20: upgrade a flow of an earlier format
UPDATE "stock__scd2c_flow" AS t SET "format_version" = 3 WHERE t."format_version" < 3;
-- prepare 6/20: one row for each version
CREATE TABLE IF NOT EXISTS "stock" ("shop" INTEGER NOT NULL, "sku" VARCHAR NOT NULL, "units" INTEGER, "day" DATE,
  "n" INTEGER, "valid_from" DATE NOT NULL, "valid_to" DATE, "is_current" BOOLEAN, "version_id" VARCHAR,
  "__scd2c_first_2" INTEGER NOT NULL, "__scd2c_seq_1" DATE NOT NULL, "__scd2c_seq_2" INTEGER NOT NULL,
  "__scd2c_batch" BIGINT NOT NULL);
-- prepare 7/20: the events that the target does not show: no-op upserts and tombstones
CREATE TABLE IF NOT EXISTS "stock__scd2c_aux" ("shop" INTEGER NOT NULL, "sku" VARCHAR NOT NULL,
  "__scd2c_seq_1" DATE NOT NULL, "__scd2c_seq_2" INTEGER NOT NULL, "__scd2c_deleted" BOOLEAN NOT NULL, "units" INTEGER,
  "day" DATE, "n" INTEGER, "__scd2c_batch" BIGINT NOT NULL);
-- prepare 8/20: the events that target and aux have dropped, for undo
CREATE TABLE IF NOT EXISTS "stock__scd2c_undo" ("shop" INTEGER NOT NULL, "sku" VARCHAR NOT NULL,
  "__scd2c_seq_1" DATE NOT NULL, "__scd2c_seq_2" INTEGER NOT NULL, "__scd2c_batch" BIGINT NOT NULL,
  "__scd2c_arrival" BIGINT NOT NULL, "__scd2c_until" BIGINT NOT NULL, "__scd2c_repeats" BIGINT,
  "__scd2c_deleted" BOOLEAN, "units" INTEGER, "day" DATE, "n" INTEGER);
-- prepare 9/20: up to which batch there are no undo records, and why
CREATE TABLE IF NOT EXISTS "stock__scd2c_undo_limits" ("reason" VARCHAR NOT NULL, "batch" BIGINT NOT NULL);
-- prepare 10/20: one row for each batch applied
CREATE TABLE IF NOT EXISTS "stock__scd2c_ledger" ("batch" BIGINT, "batch_id" VARCHAR NOT NULL, "kind" VARCHAR NOT NULL,
  "token" VARCHAR NOT NULL, "applied_at" TIMESTAMPTZ NOT NULL, "content" VARCHAR, "source" VARCHAR,
  "only_for_sink" VARCHAR, "events" BIGINT, "skipped" BIGINT, "quarantined" BIGINT, "too_old" BIGINT,
  "forgotten" BIGINT, "repeated" BIGINT, "overruled" BIGINT, "late" BIGINT, "opened" BIGINT, "closed" BIGINT,
  "corrected" BIGINT, UNIQUE ("batch_id"), PRIMARY KEY ("batch"));
-- prepare 11/20: note the last batch without undo records, once
INSERT INTO "stock__scd2c_undo_limits" ("reason", "batch")
WITH "so_far" AS (SELECT COALESCE(MAX("batch"), 0) AS "last_batch" FROM "stock__scd2c_ledger")
SELECT 'began', "last_batch" FROM "so_far" LEFT JOIN "stock__scd2c_undo_limits" ON "reason" = 'began'
WHERE "reason" IS NULL;
-- prepare 12/20: a work table for the batch as it came
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_input" ("_arrival" BIGINT NOT NULL, "_problem" VARCHAR, "shop" INTEGER,
  "sku" VARCHAR, "units" INTEGER, "day" DATE, "n" INTEGER);
-- prepare 13/20: a work table for the batch's events, and the stored ones that they can affect
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_events" ("shop" INTEGER NOT NULL, "sku" VARCHAR NOT NULL,
  "_seq_1" DATE NOT NULL, "_seq_2" INTEGER NOT NULL, "_origin" ENUM('anchor', 'aux', 'new', 'target') NOT NULL,
  "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL, "units" INTEGER, "day" DATE, "n" INTEGER,
  "_old_first_1" DATE, "_old_first_2" INTEGER, "_old_end" DATE, "_row" BIGINT);
-- prepare 14/20: a work table for the earliest new event of each key without an anchor
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_unanchored"
  ("shop" INTEGER NOT NULL, "sku" VARCHAR NOT NULL, "_seq_1" DATE NOT NULL, "_seq_2" INTEGER NOT NULL);
-- prepare 15/20: a work table for where the closed versions of the keys without an anchor are
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_closed" ("shop" INTEGER NOT NULL, "sku" VARCHAR NOT NULL,
  "__scd2c_seq_1" DATE NOT NULL, "__scd2c_seq_2" INTEGER NOT NULL, "_row" BIGINT NOT NULL);
-- prepare 16/20: a work table for how far back each touched key must be read
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_reach" ("shop" INTEGER NOT NULL, "sku" VARCHAR NOT NULL, "_anchor_1" DATE,
  "_anchor_2" INTEGER, "_anchor_open" BOOLEAN NOT NULL);
-- prepare 17/20: a work table for the keys and sequences that several events share
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_ties"
  ("shop" INTEGER NOT NULL, "sku" VARCHAR NOT NULL, "_seq_1" DATE NOT NULL, "_seq_2" INTEGER NOT NULL);
-- prepare 18/20: a work table for the events that give way to another
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_losers" ("shop" INTEGER NOT NULL, "sku" VARCHAR NOT NULL,
  "_seq_1" DATE NOT NULL, "_seq_2" INTEGER NOT NULL, "_origin" ENUM('anchor', 'aux', 'new', 'target') NOT NULL,
  "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL, "units" INTEGER, "day" DATE, "n" INTEGER,
  "_old_first_1" DATE, "_old_first_2" INTEGER, "_old_end" DATE, "_row" BIGINT, "_fate" VARCHAR NOT NULL,
  "_differences" VARCHAR, "_rival" BIGINT, "_original" BIGINT, "_previous" BIGINT);
-- prepare 19/20: a work table for the events that must be written or removed
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_tagged" ("shop" INTEGER NOT NULL, "sku" VARCHAR NOT NULL,
  "_seq_1" DATE NOT NULL, "_seq_2" INTEGER NOT NULL, "_origin" ENUM('anchor', 'aux', 'new', 'target') NOT NULL,
  "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL, "units" INTEGER, "day" DATE, "n" INTEGER,
  "_old_first_1" DATE, "_old_first_2" INTEGER, "_old_end" DATE, "_row" BIGINT, "_first_1" DATE, "_first_2" INTEGER,
  "_end" DATE, "_goes_to" ENUM('aux', 'nowhere', 'target') NOT NULL, "_replaced" BOOLEAN NOT NULL);
-- prepare 20/20: the batch's id, the digest of its content if it has one, and where it comes from
SET VARIABLE scd2c_batch_id = CAST(uuid() AS VARCHAR);
SET VARIABLE scd2c_content = CAST(NULL AS VARCHAR);
SET VARIABLE scd2c_source = CAST(NULL AS VARCHAR);

-- everything up to COMMIT happens whole or not at all
BEGIN;

-- ledger 1/3: take the next batch number
SET VARIABLE scd2c_batch = (SELECT COALESCE(MAX("batch"), 0) + 1 FROM "stock__scd2c_ledger");

-- reconcile 1/10: refuse the batch if a row is bad
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT CASE WHEN "_problem" IS NOT NULL THEN "_problem" WHEN "shop" IS NULL THEN 'the key column "shop" is NULL'
    WHEN "sku" IS NULL THEN 'the key column "sku" is NULL'
    WHEN COALESCE(FALSE, FALSE) THEN 'the key column "sku" is longer than the 738 characters that this engine can index'
    WHEN "day" IS NULL THEN 'the sequence column "day" is NULL' WHEN "n" IS NULL THEN 'the sequence column "n" is NULL'
    ELSE 'its time is not before output.open_end, 9999-12-31' END ||
    '; correct the row or the spec, or set on_bad_row: quarantine to apply the other rows'
  FROM "__scd2c_input" WHERE "_problem" IS NOT NULL OR "shop" IS NULL OR "sku" IS NULL OR COALESCE(FALSE, FALSE)
    OR "day" IS NULL OR "n" IS NULL OR COALESCE("day" >= DATE '9999-12-31', FALSE)
  ORDER BY "_arrival" LIMIT 1)];
-- reconcile 2/10: take the batch's upserts, and then any deletes without their values
INSERT INTO "__scd2c_events"
SELECT "shop", "sku", "day", "n", 'new', "_arrival", FALSE AS "_deleted", "units", "day", "n", NULL, NULL, NULL, NULL
FROM "__scd2c_input";
-- reconcile 3/10: gather the current rows of the batch's keys; one that comes before all of its key's new events is the
-- anchor
INSERT INTO "__scd2c_events" WITH "earliest_first" AS (
  SELECT "shop", "sku", "_seq_1", "_seq_2", ROW_NUMBER() OVER by_key AS "_rank" FROM "__scd2c_events"
  WHERE getvariable('scd2c_batch') > 1 WINDOW by_key AS (PARTITION BY "shop", "sku" ORDER BY "_seq_1", "_seq_2")),
"touched_keys" AS (SELECT "shop", "sku", "_seq_1", "_seq_2" FROM "earliest_first" WHERE "_rank" = 1)
SELECT t."shop", t."sku", t."__scd2c_seq_1", t."__scd2c_seq_2",
  CASE WHEN (t."__scd2c_seq_1", t."__scd2c_seq_2") < (k."_seq_1", k."_seq_2") THEN 'anchor' ELSE 'target' END
    AS "_origin", t."__scd2c_batch", FALSE AS "_deleted", t."units", t."day", t."n", t."valid_from",
  t."__scd2c_first_2", NULLIF(t."valid_to", DATE '9999-12-31') AS "_old_end", t.rowid
FROM "touched_keys" AS k JOIN "stock" AS t ON t."shop" = k."shop" AND t."sku" = k."sku"
WHERE t."valid_to" = DATE '9999-12-31';
-- reconcile 4/10: take the keys that still have no anchor
INSERT INTO "__scd2c_unanchored" WITH "earliest_first" AS (
  SELECT e."shop", e."sku", e."_seq_1", e."_seq_2", ROW_NUMBER() OVER by_key AS "_rank" FROM "__scd2c_events" AS e
  LEFT JOIN "__scd2c_events" AS a ON a."shop" = e."shop" AND a."sku" = e."sku" AND a."_origin" = 'anchor'
  WHERE a."_origin" IS NULL AND getvariable('scd2c_batch') > 1
  WINDOW by_key AS (PARTITION BY e."shop", e."sku" ORDER BY e."_seq_1", e."_seq_2"))
SELECT "shop", "sku", "_seq_1", "_seq_2" FROM "earliest_first" WHERE "_rank" = 1;
-- reconcile 5/10: find their versions that ended lately, and the older ones of a key that has no anchor among those
SET VARIABLE scd2c_since = (
  SELECT MIN(COALESCE(e."_old_first_1", e."_seq_1")) FROM "__scd2c_unanchored" AS k
  JOIN "__scd2c_events" AS e ON e."shop" = k."shop" AND e."sku" = k."sku");
INSERT INTO "__scd2c_closed"
SELECT t."shop", t."sku", t."__scd2c_seq_1", t."__scd2c_seq_2", t.rowid FROM "__scd2c_unanchored" AS k
JOIN "stock" AS t ON t."shop" = k."shop" AND t."sku" = k."sku"
WHERE t."valid_to" <> DATE '9999-12-31' AND t."valid_to" >= getvariable('scd2c_since');
INSERT INTO "__scd2c_closed" WITH "other_keys" AS (
  SELECT k."shop", k."sku" FROM "__scd2c_unanchored" AS k
  LEFT JOIN "__scd2c_closed" AS c
    ON c."shop" = k."shop" AND c."sku" = k."sku" AND (c."__scd2c_seq_1", c."__scd2c_seq_2") < (k."_seq_1", k."_seq_2")
  GROUP BY k."shop", k."sku" HAVING MAX(c."_row") IS NULL)
SELECT t."shop", t."sku", t."__scd2c_seq_1", t."__scd2c_seq_2", t.rowid FROM "other_keys" AS k
JOIN "stock" AS t ON t."shop" = k."shop" AND t."sku" = k."sku"
WHERE t."valid_to" <> DATE '9999-12-31' AND NOT COALESCE(t."valid_to" >= getvariable('scd2c_since'), FALSE);
-- reconcile 6/10: find each key's anchor: its latest target row from before all of its new events
INSERT INTO "__scd2c_reach" WITH "latest_first" AS (
  SELECT k."shop", k."sku", t."__scd2c_seq_1" AS "_anchor_1", t."__scd2c_seq_2" AS "_anchor_2", FALSE AS "_anchor_open",
    ROW_NUMBER() OVER by_key AS "_rank"
  FROM "__scd2c_unanchored" AS k
  LEFT JOIN "__scd2c_closed" AS t
    ON t."shop" = k."shop" AND t."sku" = k."sku" AND (t."__scd2c_seq_1", t."__scd2c_seq_2") < (k."_seq_1", k."_seq_2")
  WINDOW by_key AS (PARTITION BY k."shop", k."sku" ORDER BY t."__scd2c_seq_1" DESC, t."__scd2c_seq_2" DESC))
SELECT "shop", "sku", "_anchor_1", "_anchor_2", "_anchor_open" FROM "latest_first" WHERE "_rank" = 1;
-- reconcile 7/10: gather those anchors, and the closed versions after them
INSERT INTO "__scd2c_events"
SELECT t."shop", t."sku", t."__scd2c_seq_1", t."__scd2c_seq_2",
  CASE WHEN (c."__scd2c_seq_1", c."__scd2c_seq_2") IS NOT DISTINCT FROM (r."_anchor_1", r."_anchor_2") THEN 'anchor'
    ELSE 'target' END AS "_origin", t."__scd2c_batch", FALSE AS "_deleted", t."units", t."day", t."n", t."valid_from",
  t."__scd2c_first_2", NULLIF(t."valid_to", DATE '9999-12-31') AS "_old_end", t.rowid
FROM "__scd2c_reach" AS r JOIN "__scd2c_closed" AS c ON c."shop" = r."shop" AND c."sku" = r."sku"
JOIN "stock" AS t ON t.rowid = c."_row"
WHERE r."_anchor_1" IS NULL OR (c."__scd2c_seq_1", c."__scd2c_seq_2") >= (r."_anchor_1", r."_anchor_2");
-- reconcile 8/10: gather the aux rows after them
INSERT INTO "__scd2c_events" WITH "located" AS (
  SELECT a.rowid AS "_row" FROM "__scd2c_reach" AS r
  JOIN "stock__scd2c_aux" AS a ON a."shop" = r."shop" AND a."sku" = r."sku"
  WHERE NOT r."_anchor_open"
    AND (r."_anchor_1" IS NULL OR (a."__scd2c_seq_1", a."__scd2c_seq_2") > (r."_anchor_1", r."_anchor_2")))
SELECT a."shop", a."sku", a."__scd2c_seq_1", a."__scd2c_seq_2", 'aux', a."__scd2c_batch", a."__scd2c_deleted",
  a."units", a."day", a."n", NULL, NULL, NULL, a.rowid
FROM "located" AS l JOIN "stock__scd2c_aux" AS a ON a.rowid = l."_row";
-- reconcile 9/10: find the events that share a key and a sequence
INSERT INTO "__scd2c_ties"
SELECT "shop", "sku", "_seq_1", "_seq_2" FROM "__scd2c_events" GROUP BY "shop", "sku", "_seq_1", "_seq_2"
HAVING COUNT(*) > 1;
-- reconcile 10/10: take out the losers of each tie: the last to arrive wins, unless it repeats a stored event
INSERT INTO "__scd2c_losers" WITH "ranked" AS (
  SELECT e.*, ROW_NUMBER() OVER tie AS "_rank", e."_deleted" = FIRST_VALUE(e."_deleted") OVER tie AS "_same_kind",
    CONCAT_WS(', ', CASE WHEN e."units" IS DISTINCT FROM FIRST_VALUE(e."units") OVER tie THEN '"units"' END)
      AS "_differences",
    FIRST_VALUE(CASE WHEN e."_origin" = 'new' THEN e."_arrival" END) OVER tie AS "_rival",
    FIRST_VALUE(CASE WHEN e."_origin" = 'new' THEN getvariable('scd2c_batch') ELSE e."_arrival" END) OVER tie
      AS "_original"
  FROM "__scd2c_ties" AS t
  JOIN "__scd2c_events" AS e
    ON e."shop" = t."shop" AND e."sku" = t."sku" AND e."_seq_1" = t."_seq_1" AND e."_seq_2" = t."_seq_2"
  WINDOW tie
    AS (PARTITION BY e."shop", e."sku", e."_seq_1", e."_seq_2" ORDER BY e."_origin" = 'new' DESC, e."_arrival" DESC)),
"keeping_stored_repeats" AS (
  SELECT "shop", "sku", "_seq_1", "_seq_2", "_origin", "_arrival", "_deleted", "units", "day", "n", "_old_first_1",
    "_old_first_2", "_old_end", "_row", "_same_kind", "_differences", "_rival", ROW_NUMBER() OVER tie AS "_final_rank",
    FIRST_VALUE(CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END) OVER tie AS "_original"
  FROM "ranked"
  WINDOW tie AS (PARTITION BY "shop", "sku", "_seq_1", "_seq_2"
    ORDER BY "_same_kind" AND "_differences" = '' AND "_origin" IN ('target', 'aux') DESC, "_rank"))
SELECT "shop", "sku", "_seq_1", "_seq_2", "_origin", "_arrival", "_deleted", "units", "day", "n", "_old_first_1",
  "_old_first_2", "_old_end", "_row",
  CASE WHEN "_same_kind" AND "_differences" = '' THEN 'repeat' ELSE 'overruled' END AS "_fate", "_differences",
  "_rival", CASE WHEN "_same_kind" AND "_differences" = '' THEN "_original" END AS "_original",
  (SELECT "batch" FROM "stock__scd2c_ledger" WHERE "kind" = 'events' ORDER BY "batch" DESC LIMIT 1) AS "_previous"
FROM "keeping_stored_repeats" WHERE "_final_rank" > 1;
DELETE FROM "__scd2c_events" AS t USING "__scd2c_losers" AS s
WHERE t."shop" = s."shop" AND t."sku" = s."sku" AND t."_seq_1" = s."_seq_1" AND t."_seq_2" = s."_seq_2"
  AND t."_origin" = s."_origin" AND t."_arrival" = s."_arrival";

-- tag 1/2: send the last event of each run to the target, and all others to aux; keep only what changes
INSERT INTO "__scd2c_tagged" WITH "marked" AS (
  SELECT *, LEAD("_seq_1") OVER by_key AS "_next_1", LEAD("_seq_2") OVER by_key AS "_next_2",
    FIRST_VALUE(CASE WHEN "_origin" = 'anchor' THEN "_old_first_1" ELSE "_seq_1" END) OVER by_key AS "_key_first_1",
    FIRST_VALUE(CASE WHEN "_origin" = 'anchor' THEN "_old_first_2" ELSE "_seq_2" END) OVER by_key AS "_key_first_2",
    "_deleted" OR COALESCE(LEAD("_deleted") OVER by_key, TRUE)
      OR "units" IS DISTINCT FROM LEAD("units") OVER by_key AS "_ends_run"
  FROM "__scd2c_events" WINDOW by_key AS (PARTITION BY "shop", "sku" ORDER BY "_seq_1", "_seq_2")),
"placed" AS (
  SELECT "shop", "sku", "_seq_1", "_seq_2", "_origin", "_arrival", "_deleted", "units", "day", "n", "_old_first_1",
    "_old_first_2", "_old_end", "_row", COALESCE(LAG("_next_1") OVER run_ends, "_key_first_1") AS "_first_1",
    COALESCE(LAG("_next_2") OVER run_ends, "_key_first_2") AS "_first_2", "_next_1" AS "_end",
    CASE WHEN "_ends_run" AND NOT "_deleted" THEN 'target' ELSE 'aux' END AS "_goes_to"
  FROM "marked" WINDOW run_ends AS (PARTITION BY "shop", "sku" ORDER BY "_ends_run" DESC, "_seq_1", "_seq_2"))
SELECT *, "_origin" = 'anchor'
  OR ("_origin" = 'target' AND "_goes_to" = 'target'
    AND ("_first_1", "_first_2") IS NOT DISTINCT FROM ("_old_first_1", "_old_first_2")) AS "_replaced"
FROM "placed" WHERE CASE WHEN "_origin" IN ('anchor', 'target')
  THEN "_goes_to" <> 'target'
    OR ("_first_1", "_first_2", "_end") IS DISTINCT FROM ("_old_first_1", "_old_first_2", "_old_end")
  WHEN "_origin" = 'aux' THEN "_goes_to" <> 'aux' ELSE TRUE END;
-- tag 2/2: send the stored events that gave way nowhere
INSERT INTO "__scd2c_tagged"
SELECT "shop", "sku", "_seq_1", "_seq_2", "_origin", "_arrival", "_deleted", "units", "day", "n", "_old_first_1",
  "_old_first_2", "_old_end", "_row", NULL, NULL, NULL, 'nowhere', FALSE AS "_replaced"
FROM "__scd2c_losers" WHERE "_origin" IN ('target', 'aux');

-- merge-aux 1/4: for undo, note which stored events this batch brought too; one row stands for adjacent batches
INSERT INTO "stock__scd2c_undo" ("shop", "sku", "__scd2c_seq_1", "__scd2c_seq_2", "__scd2c_repeats", "__scd2c_arrival",
  "__scd2c_batch", "__scd2c_until")
SELECT DISTINCT l."shop", l."sku", l."_seq_1", l."_seq_2", l."_original", -1, getvariable('scd2c_batch'),
  getvariable('scd2c_batch')
FROM "__scd2c_losers" AS l
LEFT JOIN "stock__scd2c_undo" AS u ON u."shop" = l."shop" AND u."sku" = l."sku" AND u."__scd2c_seq_1" = l."_seq_1"
  AND u."__scd2c_seq_2" = l."_seq_2" AND u."__scd2c_repeats" = l."_original" AND u."__scd2c_until" = l."_previous"
WHERE l."_original" < getvariable('scd2c_batch') AND u."__scd2c_batch" IS NULL;
UPDATE "stock__scd2c_undo" AS t SET "__scd2c_until" = getvariable('scd2c_batch')
FROM (
  SELECT DISTINCT "shop", "sku", "_seq_1", "_seq_2", "_original", "_previous" FROM "__scd2c_losers"
  WHERE "_original" < getvariable('scd2c_batch')) AS s
WHERE t."shop" = s."shop" AND t."sku" = s."sku" AND t."__scd2c_seq_1" = s."_seq_1" AND t."__scd2c_seq_2" = s."_seq_2"
  AND t."__scd2c_repeats" = s."_original" AND t."__scd2c_until" = s."_previous";
-- merge-aux 2/4: for undo, keep the other events that gave way
INSERT INTO "stock__scd2c_undo" ("shop", "sku", "__scd2c_seq_1", "__scd2c_seq_2", "__scd2c_batch", "__scd2c_deleted",
  "units", "day", "n", "__scd2c_arrival", "__scd2c_until")
SELECT "shop", "sku", "_seq_1", "_seq_2",
  CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END, "_deleted", "units", "day", "n",
  CASE WHEN "_origin" = 'new' THEN "_arrival" ELSE 9223372036854775807 END, getvariable('scd2c_batch')
FROM "__scd2c_losers" WHERE "_origin" IN ('target', 'aux') OR ("_origin" = 'new' AND "_original" IS NULL);
-- merge-aux 3/4: remove the aux rows that are promoted to the target or no longer needed
DELETE FROM "stock__scd2c_aux" AS t USING "__scd2c_tagged" AS s WHERE s."_origin" = 'aux' AND t.rowid = s."_row";
-- merge-aux 4/4: add the no-op upserts and tombstones, and the rows demoted from the target
INSERT INTO "stock__scd2c_aux"
  ("shop", "sku", "__scd2c_deleted", "units", "day", "n", "__scd2c_seq_1", "__scd2c_seq_2", "__scd2c_batch")
SELECT "shop", "sku", "_deleted", "units", "day", "n", "_seq_1", "_seq_2",
  CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END
FROM "__scd2c_tagged" WHERE "_goes_to" = 'aux' ORDER BY "_seq_1";

-- merge-target 1/1: take out the rows that are demoted or changed, and write the new and changed ones
DELETE FROM "stock" AS t USING "__scd2c_tagged" AS s WHERE s."_origin" IN ('anchor', 'target') AND t.rowid = s."_row";
INSERT INTO "stock" ("shop", "sku", "units", "day", "n", "valid_from", "__scd2c_first_2", "valid_to", "is_current",
  "version_id", "__scd2c_seq_1", "__scd2c_seq_2", "__scd2c_batch")
SELECT "shop", "sku", "units", "day", "n", "_first_1", "_first_2", COALESCE("_end", DATE '9999-12-31'), "_end" IS NULL,
  SUBSTRING(sha256(CONCAT_WS(',', COALESCE(CAST("shop" AS VARCHAR), '-'),
    COALESCE((CAST(length("sku") AS VARCHAR) || ':' || "sku"), '-'), COALESCE(CAST("_first_1" AS VARCHAR), '-'),
    COALESCE(CAST("_first_2" AS VARCHAR), '-'))), 1, 32), "_seq_1", "_seq_2",
  CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END
FROM "__scd2c_tagged" WHERE "_goes_to" = 'target' ORDER BY COALESCE("_end", DATE '9999-12-31');

-- ledger 2/3: count the late events: the new ones that come before a stored one
SET VARIABLE scd2c_late = (
  WITH "latest_first" AS (
    SELECT "shop", "sku", "_seq_1", "_seq_2", ROW_NUMBER() OVER by_key AS "_rank" FROM "__scd2c_events"
    WHERE "_origin" IN ('target', 'aux')
    WINDOW by_key AS (PARTITION BY "shop", "sku" ORDER BY "_seq_1" DESC, "_seq_2" DESC)),
  "newest" AS (SELECT "shop", "sku", "_seq_1", "_seq_2" FROM "latest_first" WHERE "_rank" = 1)
  SELECT COUNT(*) FROM "newest" AS n JOIN "__scd2c_tagged" AS e ON e."shop" = n."shop" AND e."sku" = n."sku"
  WHERE e."_origin" = 'new' AND (e."_seq_1", e."_seq_2") < (n."_seq_1", n."_seq_2"));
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
