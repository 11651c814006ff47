-- The SCD type 2 flow people, keyed by id, for duckdb. Written by scd2c.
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

-- prepare 1/29: refuse a table that is not this flow's, and a flow that has lost a table
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  WITH "columns_found" AS (
    SELECT COUNT(CASE WHEN LOWER("table_name") = 'people__scd2c_flow' THEN 1 END) AS "flow",
      COUNT(CASE WHEN LOWER("table_name") = 'people__scd2c_ledger' THEN 1 END) AS "ledger",
      COUNT(CASE WHEN LOWER("table_name") = 'people' THEN 1 END) AS "target",
      COUNT(CASE WHEN LOWER("table_name") = 'people' AND "column_name" = '__scd2c_batch' THEN 1 END) AS "target_mark",
      COUNT(CASE WHEN LOWER("table_name") = 'people__scd2c_aux' THEN 1 END) AS "aux"
    FROM "information_schema"."columns" WHERE (table_catalog = current_database()
      AND lower(table_schema) = lower(current_schema())
      AND lower(table_name) IN ('people__scd2c_flow', 'people__scd2c_ledger', 'people', 'people__scd2c_aux')))
  SELECT CASE WHEN "target" > 0 AND ("target_mark" = 0 OR "flow" = 0)
    THEN 'the table people exists and is not this flow''s'
    WHEN "target" = 0 AND "ledger" > 0 THEN 'the flow''s table people has been dropped'
    ELSE 'the flow''s table people__scd2c_aux has been dropped' END ||
    '; choose another name; scd2c adopt takes over an existing history, and scd2c reset '
    'starts a flow again; scd2c migrate follows a change of state_schema'
  FROM "columns_found"
  WHERE ("target" > 0 AND ("target_mark" = 0 OR "flow" = 0)) OR ("ledger" > 0 AND ("target" = 0 OR "aux" = 0)))];
-- prepare 2/29: the flow's meaning, which later runs must share
CREATE TABLE IF NOT EXISTS "people__scd2c_flow"
  ("format_version" BIGINT NOT NULL, "fingerprint" VARCHAR NOT NULL, "meaning" VARCHAR NOT NULL, "migration" VARCHAR);
-- prepare 3/29: if the flow is new, store its meaning
INSERT INTO "people__scd2c_flow" ("format_version", "fingerprint", "meaning")
WITH "known" AS (SELECT COUNT(*) AS "stored" FROM "people__scd2c_flow")
SELECT 3, '4dab379da5179cfdfd4ed178fe91db16452b79dd8de26e9a641865445b9441bc',
  '{"target":{"name":"people"},"scd":2,"columns":[{"name":"id","type":"bigint",'
    '"stored":true},{"name":"name","type":"text","stored":true,"tracked":true},'
    '{"name":"city","type":"text","stored":true,"tracked":true},{"name":"score",'
    '"type":"int","stored":true,"tracked":true}],"keys":["id"],"envelope":true,'
    '"order_recipe":2,"unavailable":"__debezium_unavailable_value","output":{"start":"__S'
    'TART_AT","end":"__END_AT"}}'
FROM "known" WHERE "stored" = 0;
-- prepare 4/29: refuse a flow whose stored meaning is another
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'the stored meaning of people is not the one that this SQL was compiled for; run '
    'scd2c migrate, then compile again with --db'
  FROM "people__scd2c_flow" WHERE "migration" IS NOT NULL OR "format_version" <> 3
    OR "fingerprint" <> '4dab379da5179cfdfd4ed178fe91db16452b79dd8de26e9a641865445b9441bc')];
-- prepare 5/29: refuse a flow that has lost another of its tables
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  WITH "columns_found" AS (
    SELECT COUNT(CASE WHEN LOWER("table_name") = 'people__scd2c_ledger' THEN 1 END) AS "ledger",
      COUNT(CASE WHEN LOWER("table_name") = 'people__scd2c_truncates' THEN 1 END) AS "table_1"
    FROM "information_schema"."columns" WHERE (table_catalog = current_database()
      AND lower(table_schema) = lower(current_schema())
      AND lower(table_name) IN ('people__scd2c_ledger', 'people__scd2c_truncates')))
  SELECT 'the flow''s table people__scd2c_truncates has been dropped; restore it; scd2c reset '
    'starts the whole flow again'
  FROM "columns_found" WHERE "ledger" > 0 AND "table_1" = 0)];
-- prepare 6/29: one row for each version
CREATE TABLE IF NOT EXISTS "people" ("id" BIGINT NOT NULL, "name" VARCHAR, "city" VARCHAR, "score" INTEGER,
  "__START_AT" TIMESTAMPTZ NOT NULL, "__END_AT" TIMESTAMPTZ, "__scd2c_first_1" BIGINT NOT NULL,
  "__scd2c_first_2" BIGINT NOT NULL, "__scd2c_first_3" BIGINT NOT NULL, "__scd2c_first_4" BIGINT NOT NULL,
  "__scd2c_seq_1" BIGINT NOT NULL, "__scd2c_seq_2" BIGINT NOT NULL, "__scd2c_seq_3" BIGINT NOT NULL,
  "__scd2c_seq_4" BIGINT NOT NULL, "__scd2c_time" TIMESTAMPTZ, "__scd2c_clock" TIMESTAMPTZ,
  "__scd2c_inherited_2" BOOLEAN, "__scd2c_inherited_3" BOOLEAN, "__scd2c_batch" BIGINT NOT NULL);
-- prepare 7/29: the events that the target does not show: no-op upserts and tombstones
CREATE TABLE IF NOT EXISTS "people__scd2c_aux" ("id" BIGINT NOT NULL, "__scd2c_seq_1" BIGINT NOT NULL,
  "__scd2c_seq_2" BIGINT NOT NULL, "__scd2c_seq_3" BIGINT NOT NULL, "__scd2c_seq_4" BIGINT NOT NULL,
  "__scd2c_deleted" BOOLEAN NOT NULL, "name" VARCHAR, "city" VARCHAR, "score" INTEGER, "__scd2c_time" TIMESTAMPTZ,
  "__scd2c_inherited_2" BOOLEAN, "__scd2c_inherited_3" BOOLEAN, "__scd2c_batch" BIGINT NOT NULL);
-- prepare 8/29: every truncate, since it also applies to events still to come
CREATE TABLE IF NOT EXISTS "people__scd2c_truncates" ("__scd2c_seq_1" BIGINT NOT NULL, "__scd2c_seq_2" BIGINT NOT NULL,
  "__scd2c_seq_3" BIGINT NOT NULL, "__scd2c_seq_4" BIGINT NOT NULL, "__scd2c_time" TIMESTAMPTZ);
-- prepare 9/29: the events that target and aux have dropped, for undo
CREATE TABLE IF NOT EXISTS "people__scd2c_undo" ("id" BIGINT NOT NULL, "__scd2c_seq_1" BIGINT NOT NULL,
  "__scd2c_seq_2" BIGINT NOT NULL, "__scd2c_seq_3" BIGINT NOT NULL, "__scd2c_seq_4" BIGINT NOT NULL,
  "__scd2c_batch" BIGINT NOT NULL, "__scd2c_arrival" BIGINT NOT NULL, "__scd2c_until" BIGINT NOT NULL,
  "__scd2c_repeats" BIGINT, "__scd2c_deleted" BOOLEAN, "name" VARCHAR, "city" VARCHAR, "score" INTEGER,
  "__scd2c_time" TIMESTAMPTZ, "__scd2c_inherited_2" BOOLEAN, "__scd2c_inherited_3" BOOLEAN);
-- prepare 10/29: the batches that brought each truncate
CREATE TABLE IF NOT EXISTS "people__scd2c_origins" ("__scd2c_seq_1" BIGINT NOT NULL, "__scd2c_seq_2" BIGINT NOT NULL,
  "__scd2c_seq_3" BIGINT NOT NULL, "__scd2c_seq_4" BIGINT NOT NULL, "__scd2c_batch" BIGINT NOT NULL,
  "__scd2c_time" TIMESTAMPTZ);
-- prepare 11/29: up to which batch there are no undo records, and why
CREATE TABLE IF NOT EXISTS "people__scd2c_undo_limits" ("reason" VARCHAR NOT NULL, "batch" BIGINT NOT NULL);
-- prepare 12/29: how far each source has been read
CREATE TABLE IF NOT EXISTS "people__scd2c_positions" ("source" VARCHAR NOT NULL, "position" VARCHAR NOT NULL);
-- prepare 13/29: one row for each batch applied
CREATE TABLE IF NOT EXISTS "people__scd2c_ledger" ("batch" BIGINT, "batch_id" VARCHAR NOT NULL, "kind" VARCHAR NOT NULL,
  "token" VARCHAR NOT NULL, "applied_at" TIMESTAMPTZ NOT NULL, "content" VARCHAR, "source" VARCHAR,
  "only_for_sink" VARCHAR, "events" BIGINT, "skipped" BIGINT, "quarantined" BIGINT, "too_old" BIGINT,
  "forgotten" BIGINT, "repeated" BIGINT, "overruled" BIGINT, "late" BIGINT, "opened" BIGINT, "closed" BIGINT,
  "corrected" BIGINT, UNIQUE ("batch_id"), PRIMARY KEY ("batch"));
-- prepare 14/29: list what is stored without a record as from batch 0
INSERT INTO "people__scd2c_origins"
  ("__scd2c_seq_1", "__scd2c_seq_2", "__scd2c_seq_3", "__scd2c_seq_4", "__scd2c_batch", "__scd2c_time")
SELECT s."__scd2c_seq_1", s."__scd2c_seq_2", s."__scd2c_seq_3", s."__scd2c_seq_4", 0, s."__scd2c_time"
FROM "people__scd2c_truncates" AS s
LEFT JOIN "people__scd2c_origins" AS o ON o."__scd2c_seq_1" = s."__scd2c_seq_1"
  AND o."__scd2c_seq_2" = s."__scd2c_seq_2" AND o."__scd2c_seq_3" = s."__scd2c_seq_3"
  AND o."__scd2c_seq_4" = s."__scd2c_seq_4"
WHERE o."__scd2c_batch" IS NULL;
-- prepare 15/29: note the last batch without undo records, once
INSERT INTO "people__scd2c_undo_limits" ("reason", "batch")
WITH "so_far" AS (SELECT COALESCE(MAX("batch"), 0) AS "last_batch" FROM "people__scd2c_ledger")
SELECT 'began', "last_batch" FROM "so_far" LEFT JOIN "people__scd2c_undo_limits" ON "reason" = 'began'
WHERE "reason" IS NULL;
-- prepare 16/29: a work table for the batch as it came
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_input" ("_arrival" BIGINT NOT NULL, "_problem" VARCHAR, "id" BIGINT,
  "name" VARCHAR, "city" VARCHAR, "score" INTEGER, "_action" VARCHAR, "_commit_time" TIMESTAMPTZ, "_epoch" BIGINT,
  "_position_1" BIGINT, "_position_2" BIGINT, "_position_3" BIGINT);
-- prepare 17/29: a work table for the batch's events, and the stored ones that they can affect
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_events" ("id" BIGINT NOT NULL, "_seq_1" BIGINT NOT NULL,
  "_seq_2" BIGINT NOT NULL, "_seq_3" BIGINT NOT NULL, "_seq_4" BIGINT NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'target', 'truncate') NOT NULL, "_arrival" BIGINT NOT NULL,
  "_deleted" BOOLEAN NOT NULL, "name" VARCHAR, "city" VARCHAR, "score" INTEGER, "_time" TIMESTAMPTZ,
  "__scd2c_inherited_2" BOOLEAN, "__scd2c_inherited_3" BOOLEAN, "_refilled" BOOLEAN, "_old_first_1" BIGINT,
  "_old_first_2" BIGINT, "_old_first_3" BIGINT, "_old_first_4" BIGINT, "_old_start" TIMESTAMPTZ, "_old_end" TIMESTAMPTZ,
  "_old_clock" TIMESTAMPTZ, "_row" BIGINT);
-- prepare 18/29: a work table for the batch's truncates
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_truncates" ("_seq_1" BIGINT NOT NULL, "_seq_2" BIGINT NOT NULL,
  "_seq_3" BIGINT NOT NULL, "_seq_4" BIGINT NOT NULL, "_time" TIMESTAMPTZ);
-- prepare 19/29: a work table for the earliest new event of each key without an anchor
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_unanchored" ("id" BIGINT NOT NULL, "_seq_1" BIGINT NOT NULL,
  "_seq_2" BIGINT NOT NULL, "_seq_3" BIGINT NOT NULL, "_seq_4" BIGINT NOT NULL);
-- prepare 20/29: a work table for where the closed versions of the keys without an anchor are
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_closed" ("id" BIGINT NOT NULL, "__scd2c_seq_1" BIGINT NOT NULL,
  "__scd2c_seq_2" BIGINT NOT NULL, "__scd2c_seq_3" BIGINT NOT NULL, "__scd2c_seq_4" BIGINT NOT NULL,
  "_row" BIGINT NOT NULL);
-- prepare 21/29: a work table for how far back each touched key must be read
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_reach" ("id" BIGINT NOT NULL, "_anchor_1" BIGINT, "_anchor_2" BIGINT,
  "_anchor_3" BIGINT, "_anchor_4" BIGINT, "_anchor_open" BOOLEAN NOT NULL);
-- prepare 22/29: a work table for the first gathered event of each key that a truncate may affect
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_exposed" ("id" BIGINT NOT NULL, "_seq_1" BIGINT NOT NULL,
  "_seq_2" BIGINT NOT NULL, "_seq_3" BIGINT NOT NULL, "_seq_4" BIGINT NOT NULL, "_origin" VARCHAR, "_time" TIMESTAMPTZ);
-- prepare 23/29: a work table for the keys and sequences that several events share
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_ties" ("id" BIGINT NOT NULL, "_seq_1" BIGINT NOT NULL,
  "_seq_2" BIGINT NOT NULL, "_seq_3" BIGINT NOT NULL, "_seq_4" BIGINT NOT NULL);
-- prepare 24/29: a work table for the events that give way to another
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_losers" ("id" BIGINT NOT NULL, "_seq_1" BIGINT NOT NULL,
  "_seq_2" BIGINT NOT NULL, "_seq_3" BIGINT NOT NULL, "_seq_4" BIGINT NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'target', 'truncate') NOT NULL, "_arrival" BIGINT NOT NULL,
  "_deleted" BOOLEAN NOT NULL, "name" VARCHAR, "city" VARCHAR, "score" INTEGER, "_time" TIMESTAMPTZ,
  "__scd2c_inherited_2" BOOLEAN, "__scd2c_inherited_3" BOOLEAN, "_refilled" BOOLEAN, "_old_first_1" BIGINT,
  "_old_first_2" BIGINT, "_old_first_3" BIGINT, "_old_first_4" BIGINT, "_old_start" TIMESTAMPTZ, "_old_end" TIMESTAMPTZ,
  "_old_clock" TIMESTAMPTZ, "_row" BIGINT, "_fate" VARCHAR NOT NULL, "_differences" VARCHAR, "_rival" BIGINT,
  "_original" BIGINT, "_previous" BIGINT);
-- prepare 25/29: a work table for the keys that have a value to inherit
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_gapped" ("id" BIGINT NOT NULL);
-- prepare 26/29: a work table for inherited values
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_filled_1" ("id" BIGINT NOT NULL, "_seq_1" BIGINT NOT NULL,
  "_seq_2" BIGINT NOT NULL, "_seq_3" BIGINT NOT NULL, "_seq_4" BIGINT NOT NULL, "name" VARCHAR, "city" VARCHAR);
-- prepare 27/29: a work table for the events that must be written or removed
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_tagged" ("id" BIGINT NOT NULL, "_seq_1" BIGINT NOT NULL,
  "_seq_2" BIGINT NOT NULL, "_seq_3" BIGINT NOT NULL, "_seq_4" BIGINT NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'target', 'truncate') NOT NULL, "_arrival" BIGINT NOT NULL,
  "_deleted" BOOLEAN NOT NULL, "name" VARCHAR, "city" VARCHAR, "score" INTEGER, "_time" TIMESTAMPTZ,
  "__scd2c_inherited_2" BOOLEAN, "__scd2c_inherited_3" BOOLEAN, "_refilled" BOOLEAN, "_old_first_1" BIGINT,
  "_old_first_2" BIGINT, "_old_first_3" BIGINT, "_old_first_4" BIGINT, "_old_start" TIMESTAMPTZ, "_old_end" TIMESTAMPTZ,
  "_old_clock" TIMESTAMPTZ, "_row" BIGINT, "_first_1" BIGINT, "_first_2" BIGINT, "_first_3" BIGINT, "_first_4" BIGINT,
  "_start" TIMESTAMPTZ, "_end" TIMESTAMPTZ, "_clock" TIMESTAMPTZ, "_goes_to" ENUM('aux', 'nowhere', 'target') NOT NULL,
  "_replaced" BOOLEAN NOT NULL);
-- prepare 28/29: the batch's id, the digest of its content if it has one, and where it comes from
SET VARIABLE scd2c_batch_id = CAST(uuid() AS VARCHAR);
SET VARIABLE scd2c_content = CAST(NULL AS VARCHAR);
SET VARIABLE scd2c_source = CAST(NULL AS VARCHAR);
-- prepare 29/29: which of the source's positions the batch moves, from where, and to where; NULL for none
SET VARIABLE scd2c_position_name = CAST(NULL AS VARCHAR);
SET VARIABLE scd2c_old_position = CAST(NULL AS VARCHAR);
SET VARIABLE scd2c_position = CAST(NULL AS VARCHAR);

-- everything up to COMMIT happens whole or not at all
BEGIN;

-- ledger 1/5: take the next batch number
SET VARIABLE scd2c_batch = (SELECT COALESCE(MAX("batch"), 0) + 1 FROM "people__scd2c_ledger");

-- reconcile 1/21: refuse the batch if a row is bad
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT CASE WHEN "_problem" IS NOT NULL THEN "_problem"
    WHEN "id" IS NULL AND NOT COALESCE("_action" = 'truncate', FALSE) THEN 'the key column "id" is NULL'
    ELSE 'the valid_time "_commit_time" is NULL' END ||
    '; correct the row or the spec, or set on_bad_row: quarantine to apply the other rows'
  FROM "__scd2c_input" WHERE "_problem" IS NOT NULL OR ("id" IS NULL AND NOT COALESCE("_action" = 'truncate', FALSE))
    OR "_commit_time" IS NULL
  ORDER BY "_arrival" LIMIT 1)];
-- reconcile 2/21: take the batch's upserts, and then any deletes without their values
INSERT INTO "__scd2c_events" ("id", "_seq_1", "_seq_2", "_seq_3", "_seq_4", "_origin", "_arrival", "_deleted", "_time",
  "name", "city", "score", "__scd2c_inherited_2", "__scd2c_inherited_3")
SELECT "id", "_epoch", "_position_1", COALESCE("_position_2", getvariable('scd2c_batch')),
  COALESCE("_position_3", "_arrival"), 'new', "_arrival", FALSE, "_commit_time",
  CASE WHEN "name" IS DISTINCT FROM '__debezium_unavailable_value' THEN "name" END,
  CASE WHEN "city" IS DISTINCT FROM '__debezium_unavailable_value' THEN "city" END, "score",
  "name" IS NOT DISTINCT FROM '__debezium_unavailable_value', "city" IS NOT DISTINCT FROM '__debezium_unavailable_value'
FROM "__scd2c_input" WHERE NOT COALESCE("_action" = 'truncate', FALSE) AND NOT COALESCE("_action" = 'delete', FALSE);
INSERT INTO "__scd2c_events" ("id", "_seq_1", "_seq_2", "_seq_3", "_seq_4", "_origin", "_arrival", "_deleted", "_time",
  "__scd2c_inherited_2", "__scd2c_inherited_3")
SELECT "id", "_epoch", "_position_1", COALESCE("_position_2", getvariable('scd2c_batch')),
  COALESCE("_position_3", "_arrival"), 'new', "_arrival", TRUE, "_commit_time", FALSE, FALSE
FROM "__scd2c_input" WHERE NOT COALESCE("_action" = 'truncate', FALSE) AND COALESCE("_action" = 'delete', FALSE);
-- reconcile 3/21: take the batch's truncates
INSERT INTO "__scd2c_truncates" WITH "truncating" AS (
  SELECT "_epoch" AS "_seq_1", "_position_1" AS "_seq_2",
    COALESCE("_position_2", getvariable('scd2c_batch')) AS "_seq_3", COALESCE("_position_3", "_arrival") AS "_seq_4",
    "_commit_time" AS "_time"
  FROM "__scd2c_input" WHERE COALESCE("_action" = 'truncate', FALSE))
SELECT "_seq_1", "_seq_2", "_seq_3", "_seq_4", MAX("_time") AS "_time" FROM "truncating"
GROUP BY "_seq_1", "_seq_2", "_seq_3", "_seq_4";
INSERT INTO "people__scd2c_origins"
  ("__scd2c_seq_1", "__scd2c_seq_2", "__scd2c_seq_3", "__scd2c_seq_4", "__scd2c_time", "__scd2c_batch")
SELECT *, getvariable('scd2c_batch') FROM "__scd2c_truncates";
-- reconcile 4/21: but not those that are already stored
DELETE FROM "__scd2c_truncates" AS t USING "people__scd2c_truncates" AS s
WHERE t."_seq_1" = s."__scd2c_seq_1" AND t."_seq_2" = s."__scd2c_seq_2" AND t."_seq_3" = s."__scd2c_seq_3"
  AND t."_seq_4" = s."__scd2c_seq_4" AND t."_time" <= s."__scd2c_time";
-- reconcile 5/21: store them
DELETE FROM "people__scd2c_truncates" AS t USING "__scd2c_truncates" AS s
WHERE t."__scd2c_seq_1" = s."_seq_1" AND t."__scd2c_seq_2" = s."_seq_2" AND t."__scd2c_seq_3" = s."_seq_3"
  AND t."__scd2c_seq_4" = s."_seq_4";
INSERT INTO "people__scd2c_truncates"
  ("__scd2c_seq_1", "__scd2c_seq_2", "__scd2c_seq_3", "__scd2c_seq_4", "__scd2c_time")
SELECT * FROM "__scd2c_truncates";
-- reconcile 6/21: give each key in the target a stand-in for them, so that its events are gathered
INSERT INTO "__scd2c_events" ("id", "_seq_1", "_seq_2", "_seq_3", "_seq_4", "_origin", "_arrival", "_deleted", "_time")
SELECT DISTINCT t."id", c."_seq_1", c."_seq_2", c."_seq_3", c."_seq_4", 'truncate', 0, TRUE, c."_time"
FROM "__scd2c_truncates" AS c JOIN "people" AS t ON TRUE;
-- reconcile 7/21: gather the current rows of the batch's keys; one that comes before all of its key's new events is the
-- anchor
INSERT INTO "__scd2c_events" WITH "earliest_first" AS (
  SELECT "id", "_seq_1", "_seq_2", "_seq_3", "_seq_4", ROW_NUMBER() OVER by_key AS "_rank" FROM "__scd2c_events"
  WHERE getvariable('scd2c_batch') > 1
  WINDOW by_key AS (PARTITION BY "id" ORDER BY "_seq_1", "_seq_2", "_seq_3", "_seq_4")),
"touched_keys" AS (SELECT "id", "_seq_1", "_seq_2", "_seq_3", "_seq_4" FROM "earliest_first" WHERE "_rank" = 1)
SELECT t."id", t."__scd2c_seq_1", t."__scd2c_seq_2", t."__scd2c_seq_3", t."__scd2c_seq_4",
  CASE WHEN (t."__scd2c_seq_1", t."__scd2c_seq_2", t."__scd2c_seq_3", t."__scd2c_seq_4") <
    (k."_seq_1", k."_seq_2", k."_seq_3", k."_seq_4") AND t."__scd2c_seq_4" <> -3 THEN 'anchor' ELSE 'target' END
    AS "_origin", t."__scd2c_batch", FALSE AS "_deleted", t."name", t."city", t."score", t."__scd2c_time",
  t."__scd2c_inherited_2", t."__scd2c_inherited_3", NULL, t."__scd2c_first_1", t."__scd2c_first_2", t."__scd2c_first_3",
  t."__scd2c_first_4", t."__START_AT", t."__END_AT", t."__scd2c_clock", t.rowid
FROM "touched_keys" AS k JOIN "people" AS t ON t."id" = k."id" WHERE t."__END_AT" IS NULL;
-- reconcile 8/21: take the keys that still have no anchor
INSERT INTO "__scd2c_unanchored" WITH "earliest_first" AS (
  SELECT e."id", e."_seq_1", e."_seq_2", e."_seq_3", e."_seq_4", ROW_NUMBER() OVER by_key AS "_rank"
  FROM "__scd2c_events" AS e LEFT JOIN "__scd2c_events" AS a ON a."id" = e."id" AND a."_origin" = 'anchor'
  WHERE a."_origin" IS NULL AND getvariable('scd2c_batch') > 1
  WINDOW by_key AS (PARTITION BY e."id" ORDER BY e."_seq_1", e."_seq_2", e."_seq_3", e."_seq_4"))
SELECT "id", "_seq_1", "_seq_2", "_seq_3", "_seq_4" FROM "earliest_first" WHERE "_rank" = 1;
-- reconcile 9/21: find their versions that ended lately, and the older ones of a key that has no anchor among those
SET VARIABLE scd2c_since = (
  SELECT MIN(COALESCE(e."_old_start", e."_time")) FROM "__scd2c_unanchored" AS k
  JOIN "__scd2c_events" AS e ON e."id" = k."id");
INSERT INTO "__scd2c_closed"
SELECT t."id", t."__scd2c_seq_1", t."__scd2c_seq_2", t."__scd2c_seq_3", t."__scd2c_seq_4", t.rowid
FROM "__scd2c_unanchored" AS k JOIN "people" AS t ON t."id" = k."id"
WHERE t."__END_AT" IS NOT NULL AND t."__END_AT" >= getvariable('scd2c_since');
INSERT INTO "__scd2c_closed" WITH "other_keys" AS (
  SELECT k."id" FROM "__scd2c_unanchored" AS k
  LEFT JOIN "__scd2c_closed" AS c ON c."id" = k."id"
    AND (c."__scd2c_seq_1", c."__scd2c_seq_2", c."__scd2c_seq_3", c."__scd2c_seq_4") <
      (k."_seq_1", k."_seq_2", k."_seq_3", k."_seq_4") AND c."__scd2c_seq_4" <> -3
  GROUP BY k."id" HAVING MAX(c."_row") IS NULL)
SELECT t."id", t."__scd2c_seq_1", t."__scd2c_seq_2", t."__scd2c_seq_3", t."__scd2c_seq_4", t.rowid
FROM "other_keys" AS k JOIN "people" AS t ON t."id" = k."id"
WHERE t."__END_AT" IS NOT NULL AND NOT COALESCE(t."__END_AT" >= getvariable('scd2c_since'), FALSE);
-- reconcile 10/21: find each key's anchor: its latest target row from before all of its new events
INSERT INTO "__scd2c_reach" WITH "latest_first" AS (
  SELECT k."id", t."__scd2c_seq_1" AS "_anchor_1", t."__scd2c_seq_2" AS "_anchor_2", t."__scd2c_seq_3" AS "_anchor_3",
    t."__scd2c_seq_4" AS "_anchor_4", FALSE AS "_anchor_open", ROW_NUMBER() OVER by_key AS "_rank"
  FROM "__scd2c_unanchored" AS k
  LEFT JOIN "__scd2c_closed" AS t ON t."id" = k."id"
    AND (t."__scd2c_seq_1", t."__scd2c_seq_2", t."__scd2c_seq_3", t."__scd2c_seq_4") <
      (k."_seq_1", k."_seq_2", k."_seq_3", k."_seq_4") AND t."__scd2c_seq_4" <> -3
  WINDOW by_key AS (PARTITION BY k."id"
    ORDER BY t."__scd2c_seq_1" DESC, t."__scd2c_seq_2" DESC, t."__scd2c_seq_3" DESC, t."__scd2c_seq_4" DESC))
SELECT "id", "_anchor_1", "_anchor_2", "_anchor_3", "_anchor_4", "_anchor_open" FROM "latest_first" WHERE "_rank" = 1;
-- reconcile 11/21: gather those anchors, and the closed versions after them
INSERT INTO "__scd2c_events"
SELECT t."id", t."__scd2c_seq_1", t."__scd2c_seq_2", t."__scd2c_seq_3", t."__scd2c_seq_4",
  CASE WHEN (c."__scd2c_seq_1", c."__scd2c_seq_2", c."__scd2c_seq_3", c."__scd2c_seq_4") IS NOT DISTINCT FROM
    (r."_anchor_1", r."_anchor_2", r."_anchor_3", r."_anchor_4") THEN 'anchor' ELSE 'target' END AS "_origin",
  t."__scd2c_batch", FALSE AS "_deleted", t."name", t."city", t."score", t."__scd2c_time", t."__scd2c_inherited_2",
  t."__scd2c_inherited_3", NULL, t."__scd2c_first_1", t."__scd2c_first_2", t."__scd2c_first_3", t."__scd2c_first_4",
  t."__START_AT", t."__END_AT", t."__scd2c_clock", t.rowid
FROM "__scd2c_reach" AS r JOIN "__scd2c_closed" AS c ON c."id" = r."id" JOIN "people" AS t ON t.rowid = c."_row"
WHERE r."_anchor_1" IS NULL
  OR (c."__scd2c_seq_1", c."__scd2c_seq_2", c."__scd2c_seq_3", c."__scd2c_seq_4") >=
    (r."_anchor_1", r."_anchor_2", r."_anchor_3", r."_anchor_4");
-- reconcile 12/21: gather the aux rows after them
INSERT INTO "__scd2c_events" WITH "located" AS (
  SELECT a.rowid AS "_row" FROM "__scd2c_reach" AS r JOIN "people__scd2c_aux" AS a ON a."id" = r."id"
  WHERE NOT r."_anchor_open"
    AND (r."_anchor_1" IS NULL
      OR (a."__scd2c_seq_1", a."__scd2c_seq_2", a."__scd2c_seq_3", a."__scd2c_seq_4") >
        (r."_anchor_1", r."_anchor_2", r."_anchor_3", r."_anchor_4")))
SELECT a."id", a."__scd2c_seq_1", a."__scd2c_seq_2", a."__scd2c_seq_3", a."__scd2c_seq_4", 'aux', a."__scd2c_batch",
  a."__scd2c_deleted", a."name", a."city", a."score", a."__scd2c_time", a."__scd2c_inherited_2",
  a."__scd2c_inherited_3", NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, a.rowid
FROM "located" AS l JOIN "people__scd2c_aux" AS a ON a.rowid = l."_row";
-- reconcile 13/21: drop the stand-ins
DELETE FROM "__scd2c_events" AS t WHERE t."_origin" = 'truncate';
-- reconcile 14/21: find the keys that any truncate may affect
INSERT INTO "__scd2c_exposed" WITH "greatest" AS (
  SELECT MAX("__scd2c_seq_1") AS "_seq_1", MAX("__scd2c_seq_2") AS "_seq_2", MAX("__scd2c_seq_3") AS "_seq_3",
    MAX("__scd2c_seq_4") AS "_seq_4", MAX("__scd2c_time") AS "_time"
  FROM "people__scd2c_truncates"),
"ranked" AS (
  SELECT e."id", e."_seq_1", e."_seq_2", e."_seq_3", e."_seq_4", e."_origin", e."_time",
    ROW_NUMBER() OVER by_key AS "_rank",
    (c."_seq_1", c."_seq_2", c."_seq_3", c."_seq_4") > (e."_seq_1", e."_seq_2", e."_seq_3", e."_seq_4")
      OR (e."_origin" <> 'anchor' AND (c."_time" > e."_time" OR e."_seq_4" = -3)) AS "_affected"
  FROM "greatest" AS c JOIN "__scd2c_events" AS e ON TRUE WHERE c."_seq_1" IS NOT NULL
  WINDOW by_key AS (PARTITION BY e."id" ORDER BY e."_seq_1", e."_seq_2", e."_seq_3", e."_seq_4", e."_time"))
SELECT "id", "_seq_1", "_seq_2", "_seq_3", "_seq_4", "_origin", "_time" FROM "ranked" WHERE "_rank" = 1 AND "_affected";
-- reconcile 15/21: add the deletes that truncates imply for them
INSERT INTO "__scd2c_events"
SELECT k."id", c."__scd2c_seq_1", c."__scd2c_seq_2", c."__scd2c_seq_3", c."__scd2c_seq_4", 'truncate', 0,
  TRUE AS "_deleted", NULL, NULL, NULL, c."__scd2c_time", FALSE AS "__scd2c_inherited_2",
  FALSE AS "__scd2c_inherited_3", NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM "__scd2c_exposed" AS k JOIN "people__scd2c_truncates" AS c ON TRUE
WHERE (c."__scd2c_seq_1", c."__scd2c_seq_2", c."__scd2c_seq_3", c."__scd2c_seq_4") >
  (k."_seq_1", k."_seq_2", k."_seq_3", k."_seq_4")
  OR (k."_origin" <> 'anchor' AND (c."__scd2c_time" > k."_time" OR k."_seq_4" = -3));
-- reconcile 16/21: find the events that share a key and a sequence
INSERT INTO "__scd2c_ties"
SELECT "id", "_seq_1", "_seq_2", "_seq_3", "_seq_4" FROM "__scd2c_events"
GROUP BY "id", "_seq_1", "_seq_2", "_seq_3", "_seq_4" HAVING COUNT(*) > 1;
-- reconcile 17/21: take out the losers of each tie: a delete beats an upsert; else a stored event beats its repeat
INSERT INTO "__scd2c_losers" WITH "ranked" AS (
  SELECT e.*, ROW_NUMBER() OVER tie AS "_rank", e."_deleted" = FIRST_VALUE(e."_deleted") OVER tie AS "_same_kind",
    CONCAT_WS(', ', CASE WHEN e."__scd2c_inherited_2" IS DISTINCT FROM FIRST_VALUE(e."__scd2c_inherited_2") OVER tie
      THEN '"name"'
      WHEN NOT e."__scd2c_inherited_2" AND e."name" IS DISTINCT FROM FIRST_VALUE(e."name") OVER tie THEN '"name"' END,
      CASE WHEN e."__scd2c_inherited_3" IS DISTINCT FROM FIRST_VALUE(e."__scd2c_inherited_3") OVER tie THEN '"city"'
        WHEN NOT e."__scd2c_inherited_3" AND e."city" IS DISTINCT FROM FIRST_VALUE(e."city") OVER tie THEN '"city"' END,
      CASE WHEN e."score" IS DISTINCT FROM FIRST_VALUE(e."score") OVER tie THEN '"score"' END) AS "_differences",
    FIRST_VALUE(CASE WHEN e."_origin" = 'new' THEN e."_arrival" END) OVER tie AS "_rival",
    CASE WHEN e."_time" = FIRST_VALUE(e."_time") OVER tie
      THEN FIRST_VALUE(CASE WHEN e."_origin" = 'new' THEN getvariable('scd2c_batch') ELSE e."_arrival" END) OVER tie END
      AS "_original"
  FROM "__scd2c_ties" AS t
  JOIN "__scd2c_events" AS e ON e."id" = t."id" AND e."_seq_1" = t."_seq_1" AND e."_seq_2" = t."_seq_2"
    AND e."_seq_3" = t."_seq_3" AND e."_seq_4" = t."_seq_4"
  WINDOW tie AS (PARTITION BY e."id", e."_seq_1", e."_seq_2", e."_seq_3", e."_seq_4"
    ORDER BY e."_origin" = 'truncate', e."_deleted" DESC, e."_time" DESC, e."_origin" = 'new', e."_arrival"))
SELECT "id", "_seq_1", "_seq_2", "_seq_3", "_seq_4", "_origin", "_arrival", "_deleted", "name", "city", "score",
  "_time", "__scd2c_inherited_2", "__scd2c_inherited_3", "_refilled", "_old_first_1", "_old_first_2", "_old_first_3",
  "_old_first_4", "_old_start", "_old_end", "_old_clock", "_row",
  CASE WHEN "_origin" = 'truncate' THEN 'redundant' WHEN NOT "_same_kind" THEN 'overruled'
    WHEN "_differences" = '' THEN 'repeat' ELSE 'conflict' END AS "_fate", "_differences", "_rival",
  CASE WHEN "_same_kind" AND "_differences" = '' AND "_origin" <> 'truncate' THEN "_original" END AS "_original",
  (SELECT "batch" FROM "people__scd2c_ledger" WHERE "kind" = 'events' ORDER BY "batch" DESC LIMIT 1) AS "_previous"
FROM "ranked" WHERE "_rank" > 1;
DELETE FROM "__scd2c_events" AS t USING "__scd2c_losers" AS s
WHERE t."id" = s."id" AND t."_seq_1" = s."_seq_1" AND t."_seq_2" = s."_seq_2" AND t."_seq_3" = s."_seq_3"
  AND t."_seq_4" = s."_seq_4" AND t."_origin" = s."_origin" AND t."_arrival" = s."_arrival";
-- reconcile 18/21: refuse the batch if two upserts of a tie differ
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'two upserts for id = ' || CAST("id" AS VARCHAR) || ' at the log position ' || CONCAT_WS('/',
    CAST("_seq_1" AS VARCHAR), CAST("_seq_2" AS VARCHAR), CAST("_seq_3" AS VARCHAR), CAST("_seq_4" AS VARCHAR)) ||
    ' differ in ' || "_differences" ||
    CASE WHEN "_origin" <> 'new' OR "_rival" IS NULL THEN ' (one came in an earlier batch)' ELSE '' END ||
    '; add a column that orders them to sequence_by, or set on_tie: last to let the '
    'later arrival win; if an earlier batch was wrong, scd2c undo takes it back'
  FROM "__scd2c_losers" WHERE "_fate" = 'conflict'
  ORDER BY "id", "_seq_1", "_seq_2", "_seq_3", "_seq_4", "_origin", "_arrival" LIMIT 1)];
-- reconcile 19/21: refuse the batch if a lower position has a clearly later commit time
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  WITH "in_order" AS (
    SELECT "id", "_seq_1", "_seq_2", "_seq_3", "_seq_4", "_origin", "_arrival", "_time",
      LEAD("_time") OVER in_epoch AS "_next_time",
      LEAD(CASE WHEN "_origin" = 'new' THEN "_arrival" END) OVER in_epoch AS "_next_arrival"
    FROM "__scd2c_events" WHERE "_origin" <> 'truncate'
    WINDOW in_epoch AS (PARTITION BY "id", "_seq_1" ORDER BY "_seq_2", "_seq_3", "_seq_4"))
  SELECT 'the log position seems to have started again: for id = ' || CAST("id" AS VARCHAR) ||
    ', an event committed at ' || strftime(CAST("_time" AS TIMESTAMP), '%Y-%m-%d %H:%M:%S.%f') ||
    ' has a lower position than one committed at ' || strftime(CAST("_next_time" AS TIMESTAMP), '%Y-%m-%d %H:%M:%S.%f')
    || '; raise source.epoch by one for the newer events, or set source.restarts; if a '
    'clock stepped back, raise source.clock_skew'
  FROM "in_order" WHERE ("_origin" = 'new' OR "_next_arrival" IS NOT NULL) AND "_seq_3" < 2305843009213693952
    AND NOT ("_seq_4" IN (-3, -1, 9223372036854775807)) AND epoch_us("_time") - epoch_us("_next_time") > 300000000
  ORDER BY "id", "_seq_1", "_seq_2", "_seq_3", "_seq_4" LIMIT 1)];
-- reconcile 20/21: find the keys that have a value to inherit
INSERT INTO "__scd2c_gapped"
SELECT DISTINCT "id" FROM "__scd2c_events"
WHERE "_origin" <> 'anchor' AND ("__scd2c_inherited_2" OR "__scd2c_inherited_3");
-- reconcile 21/21: fill the gaps by carrying each given value forward, but not past a delete
INSERT INTO "__scd2c_filled_1" WITH "stretches_1" AS (
  SELECT e."id", e."_seq_1", e."_seq_2", e."_seq_3", e."_seq_4",
    e."__scd2c_inherited_2" OR e."__scd2c_inherited_3" AS "_has_gap",
    CASE WHEN NOT e."__scd2c_inherited_2" OR e."_origin" = 'anchor' THEN e."name" END AS "name",
    SUM(CASE WHEN NOT e."__scd2c_inherited_2" OR e."_origin" = 'anchor' THEN 1 ELSE 0 END) OVER by_key AS "_stretch_1",
    CASE WHEN NOT e."__scd2c_inherited_3" OR e."_origin" = 'anchor' THEN e."city" END AS "city",
    SUM(CASE WHEN NOT e."__scd2c_inherited_3" OR e."_origin" = 'anchor' THEN 1 ELSE 0 END) OVER by_key AS "_stretch_2"
  FROM "__scd2c_gapped" AS g JOIN "__scd2c_events" AS e ON e."id" = g."id"
  WINDOW by_key
    AS (PARTITION BY e."id" ORDER BY e."_seq_1", e."_seq_2", e."_seq_3", e."_seq_4" ROWS UNBOUNDED PRECEDING)),
"carried_1" AS (
  SELECT "id", "_seq_1", "_seq_2", "_seq_3", "_seq_4", "_has_gap", FIRST_VALUE("name") OVER stretch_1 AS "name",
    FIRST_VALUE("city") OVER stretch_2 AS "city"
  FROM "stretches_1"
  WINDOW stretch_1 AS (PARTITION BY "id", "_stretch_1" ORDER BY "_seq_1", "_seq_2", "_seq_3", "_seq_4"),
    stretch_2 AS (PARTITION BY "id", "_stretch_2" ORDER BY "_seq_1", "_seq_2", "_seq_3", "_seq_4"))
SELECT "id", "_seq_1", "_seq_2", "_seq_3", "_seq_4", "name", "city" FROM "carried_1" WHERE "_has_gap";
UPDATE "__scd2c_events" AS t SET "name" = s."name", "city" = s."city", "_refilled" = TRUE FROM "__scd2c_filled_1" AS s
WHERE t."id" = s."id" AND t."_seq_1" = s."_seq_1" AND t."_seq_2" = s."_seq_2" AND t."_seq_3" = s."_seq_3"
  AND t."_seq_4" = s."_seq_4" AND (t."name", t."city") IS DISTINCT FROM (s."name", s."city");

-- tag 1/2: send the last event of each run to the target, and all others to aux; keep only what changes
INSERT INTO "__scd2c_tagged" WITH "counted" AS (
  SELECT *,
    COUNT(CASE WHEN "_seq_4" <> -3 THEN 1 END) OVER by_key + CASE WHEN "_seq_4" = -3 THEN 1 ELSE 0 END AS "_change"
  FROM "__scd2c_events"
  WINDOW by_key AS (PARTITION BY "id" ORDER BY "_seq_1", "_seq_2", "_seq_3", "_seq_4" ROWS UNBOUNDED PRECEDING)),
"capped" AS (
  SELECT *, least("_time", FIRST_VALUE(CASE WHEN "_seq_4" <> -3 THEN "_time" END) OVER change_first) AS "_capped_time"
  FROM "counted" WINDOW change_first AS (PARTITION BY "id", "_change" ORDER BY "_seq_4" = -3)),
"marked" AS (
  SELECT *, LEAD("_seq_1") OVER by_key AS "_next_1", LEAD("_seq_2") OVER by_key AS "_next_2",
    LEAD("_seq_3") OVER by_key AS "_next_3", LEAD("_seq_4") OVER by_key AS "_next_4",
    FIRST_VALUE(CASE WHEN "_origin" = 'anchor' THEN "_old_first_1" ELSE "_seq_1" END) OVER by_key AS "_key_first_1",
    FIRST_VALUE(CASE WHEN "_origin" = 'anchor' THEN "_old_first_2" ELSE "_seq_2" END) OVER by_key AS "_key_first_2",
    FIRST_VALUE(CASE WHEN "_origin" = 'anchor' THEN "_old_first_3" ELSE "_seq_3" END) OVER by_key AS "_key_first_3",
    FIRST_VALUE(CASE WHEN "_origin" = 'anchor' THEN "_old_first_4" ELSE "_seq_4" END) OVER by_key AS "_key_first_4",
    "_deleted" OR COALESCE(LEAD("_deleted") OVER by_key, TRUE) OR "name" IS DISTINCT FROM LEAD("name") OVER by_key
      OR "city" IS DISTINCT FROM LEAD("city") OVER by_key
      OR "score" IS DISTINCT FROM LEAD("score") OVER by_key AS "_ends_run",
    MAX(CASE WHEN "_origin" = 'anchor' THEN "_old_clock" ELSE "_capped_time" END) OVER by_key AS "_clock",
    LEAD("_capped_time") OVER by_key AS "_next_time",
    FIRST_VALUE(CASE WHEN "_origin" = 'anchor' THEN "_old_start" ELSE "_capped_time" END) OVER by_key AS "_key_start"
  FROM "capped"
  WINDOW by_key AS (PARTITION BY "id" ORDER BY "_seq_1", "_seq_2", "_seq_3", "_seq_4" ROWS UNBOUNDED PRECEDING)),
"placed" AS (
  SELECT "id", "_seq_1", "_seq_2", "_seq_3", "_seq_4", "_origin", "_arrival", "_deleted", "name", "city", "score",
    "_time", "__scd2c_inherited_2", "__scd2c_inherited_3", "_refilled", "_old_first_1", "_old_first_2", "_old_first_3",
    "_old_first_4", "_old_start", "_old_end", "_old_clock", "_row",
    COALESCE(LAG("_next_1") OVER run_ends, "_key_first_1") AS "_first_1",
    COALESCE(LAG("_next_2") OVER run_ends, "_key_first_2") AS "_first_2",
    COALESCE(LAG("_next_3") OVER run_ends, "_key_first_3") AS "_first_3",
    COALESCE(LAG("_next_4") OVER run_ends, "_key_first_4") AS "_first_4",
    COALESCE(LAG(CASE WHEN "_next_time" < "_clock" THEN "_clock" ELSE "_next_time" END) OVER run_ends, "_key_start")
      AS "_start",
    CASE WHEN "_next_time" < "_clock" THEN "_clock" ELSE "_next_time" END AS "_end", "_clock",
    CASE WHEN "_ends_run" AND NOT "_deleted" THEN 'target' WHEN "_origin" = 'truncate' THEN 'nowhere' ELSE 'aux' END
      AS "_goes_to"
  FROM "marked"
  WINDOW run_ends AS (PARTITION BY "id" ORDER BY "_ends_run" DESC, "_seq_1", "_seq_2", "_seq_3", "_seq_4"))
SELECT *, "_origin" = 'anchor'
  OR ("_origin" = 'target' AND "_goes_to" = 'target'
    AND ("_first_1", "_first_2", "_first_3", "_first_4") IS NOT DISTINCT FROM
      ("_old_first_1", "_old_first_2", "_old_first_3", "_old_first_4")) AS "_replaced"
FROM "placed" WHERE CASE WHEN "_origin" IN ('anchor', 'target')
  THEN "_goes_to" <> 'target' OR COALESCE("_refilled", FALSE)
    OR ("_first_1", "_first_2", "_first_3", "_first_4", "_start", "_end", "_clock") IS DISTINCT FROM
      ("_old_first_1", "_old_first_2", "_old_first_3", "_old_first_4", "_old_start", "_old_end", "_old_clock")
  WHEN "_origin" = 'aux' THEN "_goes_to" <> 'aux' ELSE "_origin" = 'new' OR "_goes_to" <> 'nowhere' END;
-- tag 2/2: send the stored events that gave way nowhere
INSERT INTO "__scd2c_tagged"
SELECT "id", "_seq_1", "_seq_2", "_seq_3", "_seq_4", "_origin", "_arrival", "_deleted", "name", "city", "score",
  "_time", "__scd2c_inherited_2", "__scd2c_inherited_3", "_refilled", "_old_first_1", "_old_first_2", "_old_first_3",
  "_old_first_4", "_old_start", "_old_end", "_old_clock", "_row", NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'nowhere',
  FALSE AS "_replaced"
FROM "__scd2c_losers" WHERE "_origin" IN ('target', 'aux');

-- merge-aux 1/4: for undo, note which stored events this batch brought too; one row stands for adjacent batches
INSERT INTO "people__scd2c_undo" ("id", "__scd2c_seq_1", "__scd2c_seq_2", "__scd2c_seq_3", "__scd2c_seq_4",
  "__scd2c_repeats", "__scd2c_arrival", "__scd2c_batch", "__scd2c_until")
SELECT DISTINCT l."id", l."_seq_1", l."_seq_2", l."_seq_3", l."_seq_4", l."_original", -1, getvariable('scd2c_batch'),
  getvariable('scd2c_batch')
FROM "__scd2c_losers" AS l
LEFT JOIN "people__scd2c_undo" AS u ON u."id" = l."id" AND u."__scd2c_seq_1" = l."_seq_1"
  AND u."__scd2c_seq_2" = l."_seq_2" AND u."__scd2c_seq_3" = l."_seq_3" AND u."__scd2c_seq_4" = l."_seq_4"
  AND u."__scd2c_repeats" = l."_original" AND u."__scd2c_until" = l."_previous"
WHERE l."_original" < getvariable('scd2c_batch') AND u."__scd2c_batch" IS NULL;
UPDATE "people__scd2c_undo" AS t SET "__scd2c_until" = getvariable('scd2c_batch')
FROM (
  SELECT DISTINCT "id", "_seq_1", "_seq_2", "_seq_3", "_seq_4", "_original", "_previous" FROM "__scd2c_losers"
  WHERE "_original" < getvariable('scd2c_batch')) AS s
WHERE t."id" = s."id" AND t."__scd2c_seq_1" = s."_seq_1" AND t."__scd2c_seq_2" = s."_seq_2"
  AND t."__scd2c_seq_3" = s."_seq_3" AND t."__scd2c_seq_4" = s."_seq_4" AND t."__scd2c_repeats" = s."_original"
  AND t."__scd2c_until" = s."_previous";
-- merge-aux 2/4: for undo, keep the other events that gave way
INSERT INTO "people__scd2c_undo" ("id", "__scd2c_seq_1", "__scd2c_seq_2", "__scd2c_seq_3", "__scd2c_seq_4",
  "__scd2c_time", "__scd2c_inherited_2", "__scd2c_inherited_3", "__scd2c_batch", "__scd2c_deleted", "name", "city",
  "score", "__scd2c_arrival", "__scd2c_until")
SELECT "id", "_seq_1", "_seq_2", "_seq_3", "_seq_4", "_time", "__scd2c_inherited_2", "__scd2c_inherited_3",
  CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END, "_deleted",
  CASE WHEN NOT "__scd2c_inherited_2" THEN "name" END, CASE WHEN NOT "__scd2c_inherited_3" THEN "city" END, "score",
  CASE WHEN "_origin" = 'new' THEN "_arrival" ELSE 9223372036854775807 END, getvariable('scd2c_batch')
FROM "__scd2c_losers" WHERE "_origin" IN ('target', 'aux') OR ("_origin" = 'new' AND "_original" IS NULL);
-- merge-aux 3/4: remove the aux rows that are promoted to the target or no longer needed
DELETE FROM "people__scd2c_aux" AS t USING "__scd2c_tagged" AS s WHERE s."_origin" = 'aux' AND t.rowid = s."_row";
-- merge-aux 4/4: add the no-op upserts and tombstones, and the rows demoted from the target
INSERT INTO "people__scd2c_aux" ("id", "__scd2c_deleted", "name", "city", "score", "__scd2c_seq_1", "__scd2c_seq_2",
  "__scd2c_seq_3", "__scd2c_seq_4", "__scd2c_time", "__scd2c_inherited_2", "__scd2c_inherited_3", "__scd2c_batch")
SELECT "id", "_deleted", CASE WHEN NOT "__scd2c_inherited_2" THEN "name" END,
  CASE WHEN NOT "__scd2c_inherited_3" THEN "city" END, "score", "_seq_1", "_seq_2", "_seq_3", "_seq_4", "_time",
  "__scd2c_inherited_2", "__scd2c_inherited_3",
  CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END
FROM "__scd2c_tagged" WHERE "_goes_to" = 'aux' ORDER BY "_time";

-- merge-target 1/1: take out the rows that are demoted or changed, and write the new and changed ones
DELETE FROM "people" AS t USING "__scd2c_tagged" AS s WHERE s."_origin" IN ('anchor', 'target') AND t.rowid = s."_row";
INSERT INTO "people" ("id", "name", "city", "score", "__scd2c_first_1", "__scd2c_first_2", "__scd2c_first_3",
  "__scd2c_first_4", "__START_AT", "__END_AT", "__scd2c_clock", "__scd2c_seq_1", "__scd2c_seq_2", "__scd2c_seq_3",
  "__scd2c_seq_4", "__scd2c_time", "__scd2c_inherited_2", "__scd2c_inherited_3", "__scd2c_batch")
SELECT "id", "name", "city", "score", "_first_1", "_first_2", "_first_3", "_first_4", "_start", "_end", "_clock",
  "_seq_1", "_seq_2", "_seq_3", "_seq_4", "_time", "__scd2c_inherited_2", "__scd2c_inherited_3",
  CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END
FROM "__scd2c_tagged" WHERE "_goes_to" = 'target' ORDER BY "_end";

-- ledger 2/5: count the late events: the new ones that come before a stored one
SET VARIABLE scd2c_late = (
  WITH "latest_first" AS (
    SELECT "id", "_seq_1", "_seq_2", "_seq_3", "_seq_4", ROW_NUMBER() OVER by_key AS "_rank" FROM "__scd2c_events"
    WHERE "_origin" IN ('target', 'aux')
    WINDOW by_key AS (PARTITION BY "id" ORDER BY "_seq_1" DESC, "_seq_2" DESC, "_seq_3" DESC, "_seq_4" DESC)),
  "newest" AS (SELECT "id", "_seq_1", "_seq_2", "_seq_3", "_seq_4" FROM "latest_first" WHERE "_rank" = 1)
  SELECT COUNT(*) FROM "newest" AS n JOIN "__scd2c_tagged" AS e ON e."id" = n."id"
  WHERE e."_origin" = 'new'
    AND (e."_seq_1", e."_seq_2", e."_seq_3", e."_seq_4") < (n."_seq_1", n."_seq_2", n."_seq_3", n."_seq_4"));
-- ledger 3/5: enter the batch and its counts: the keys stop a second writer or go, and the token names it to sinks
INSERT INTO "people__scd2c_ledger" ("batch", "batch_id", "kind", "token", "applied_at", "content", "source", "events",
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
-- ledger 4/5: refuse the batch if another writer has moved the source's position
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'another process has read on while this one had lost its connection; run only one'
  FROM "people__scd2c_positions" WHERE "source" = getvariable('scd2c_position_name')
    AND NOT ("position" IN (getvariable('scd2c_old_position'), getvariable('scd2c_position'))))];
-- ledger 5/5: store the new position, so that it commits with the batch
DELETE FROM "people__scd2c_positions" AS t WHERE t."source" = getvariable('scd2c_position_name');
INSERT INTO "people__scd2c_positions" ("source", "position")
SELECT getvariable('scd2c_position_name'), getvariable('scd2c_position')
WHERE getvariable('scd2c_position') IS NOT NULL;

COMMIT;
