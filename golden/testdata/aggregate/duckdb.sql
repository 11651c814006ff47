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

-- prepare 1/26: refuse a table that is not this flow's, and a flow that has lost a table
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  WITH "columns_found" AS (
    SELECT COUNT(CASE WHEN LOWER("table_name") = 'people__scd2c_flow' THEN 1 END) AS "flow",
      COUNT(CASE WHEN LOWER("table_name") = 'people__scd2c_ledger' THEN 1 END) AS "ledger",
      COUNT(CASE WHEN LOWER("table_name") = 'people' THEN 1 END) AS "target",
      COUNT(CASE WHEN LOWER("table_name") = 'people' AND "column_name" = '__scd2c_batch' THEN 1 END) AS "target_mark",
      COUNT(CASE WHEN LOWER("table_name") = 'people__scd2c_aux' THEN 1 END) AS "aux",
      COUNT(CASE WHEN LOWER("table_name") = 'by_city' THEN 1 END) AS "aggregate_1",
      COUNT(CASE WHEN LOWER("table_name") = 'by_city' AND "column_name" = '__scd2c_group' THEN 1 END)
        AS "aggregate_1_mark"
    FROM "information_schema"."columns" WHERE (table_catalog = current_database()
      AND lower(table_schema) = lower(current_schema())
      AND lower(table_name) IN
        ('people__scd2c_flow', 'people__scd2c_ledger', 'people', 'people__scd2c_aux', 'by_city')))
  SELECT CASE WHEN "target" > 0 AND ("target_mark" = 0 OR "flow" = 0)
    THEN 'the table people exists and is not this flow''s'
    WHEN "target" = 0 AND "ledger" > 0 THEN 'the flow''s table people has been dropped'
    WHEN "aux" = 0 AND "ledger" > 0 THEN 'the flow''s table people__scd2c_aux has been dropped'
    ELSE 'the table by_city exists and is not this flow''s' END ||
    '; choose another name; scd2c adopt takes over an existing history, and scd2c reset '
    'starts a flow again; scd2c migrate follows a change of state_schema'
  FROM "columns_found" WHERE ("target" > 0 AND ("target_mark" = 0 OR "flow" = 0))
    OR ("aggregate_1" > 0 AND ("aggregate_1_mark" = 0 OR "flow" = 0))
    OR ("ledger" > 0 AND ("target" = 0 OR "aux" = 0)))];
-- prepare 2/26: the flow's meaning, which later runs must share
CREATE TABLE IF NOT EXISTS "people__scd2c_flow"
  ("format_version" BIGINT NOT NULL, "fingerprint" VARCHAR NOT NULL, "meaning" VARCHAR NOT NULL, "migration" VARCHAR);
-- prepare 3/26: if the flow is new, store its meaning
INSERT INTO "people__scd2c_flow" ("format_version", "fingerprint", "meaning")
WITH "known" AS (SELECT COUNT(*) AS "stored" FROM "people__scd2c_flow")
SELECT 3, '8e626638dc3b078f281e0480ed421bc621e1ed5c4b5c80e927c0430dc20c0f02',
  '{"target":{"name":"people"},"scd":2,"columns":[{"name":"id","type":"bigint",'
    '"stored":true},{"name":"city","type":"text","stored":true,"tracked":true},'
    '{"name":"spend","type":"decimal(12,2)","stored":true,"tracked":true},{"name":"seq",'
    '"type":"bigint"}],"keys":["id"],"sequence_by":[{"text":"\"seq\""}],'
    '"output":{"start":"__START_AT","end":"__END_AT"},"aggregates":[{"name":"by_city",'
    '"group_by":[{"name":"city","by":{"text":"\"city\""}}],"measures":[{"name":"total",'
    '"function":"sum","of":{"text":"\"spend\""}},{"name":"top","function":"max",'
    '"of":{"text":"\"spend\""}},{"name":"levels","function":"count_distinct",'
    '"of":{"text":"\"spend\""}}],"logged":true}]}'
FROM "known" WHERE "stored" = 0;
-- prepare 4/26: refuse a flow whose stored meaning is another
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'the stored meaning of people is not the one that this SQL was compiled for; run '
    'scd2c migrate, then compile again with --db'
  FROM "people__scd2c_flow" WHERE "migration" IS NOT NULL OR "format_version" > 3
    OR "fingerprint" <> '8e626638dc3b078f281e0480ed421bc621e1ed5c4b5c80e927c0430dc20c0f02')];
-- prepare 5/26: refuse a flow that has lost another of its tables
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  WITH "columns_found" AS (
    SELECT COUNT(CASE WHEN LOWER("table_name") = 'people__scd2c_ledger' THEN 1 END) AS "ledger",
      COUNT(CASE WHEN LOWER("table_name") = 'by_city' THEN 1 END) AS "table_1",
      COUNT(CASE WHEN LOWER("table_name") = 'by_city__scd2c_pending' THEN 1 END) AS "table_2",
      COUNT(CASE WHEN LOWER("table_name") = 'by_city__scd2c_changes' THEN 1 END) AS "table_3"
    FROM "information_schema"."columns" WHERE (table_catalog = current_database()
      AND lower(table_schema) = lower(current_schema())
      AND lower(table_name) IN ('people__scd2c_ledger', 'by_city', 'by_city__scd2c_pending', 'by_city__scd2c_changes')))
  SELECT CASE WHEN "table_1" = 0 AND "ledger" > 0 THEN 'the flow''s table by_city has been dropped'
    WHEN "table_2" = 0 AND "ledger" > 0 THEN 'the flow''s table by_city__scd2c_pending has been dropped'
    ELSE 'the flow''s table by_city__scd2c_changes has been dropped' END ||
    '; restore it; scd2c reset starts the whole flow again, and an aggregate is made '
    'again if you take it out of the spec for one run'
  FROM "columns_found" WHERE "ledger" > 0 AND ("table_1" = 0 OR "table_2" = 0 OR "table_3" = 0))];
-- prepare 6/26: upgrade a flow of an earlier format
UPDATE "people__scd2c_flow" AS t SET "format_version" = 3 WHERE t."format_version" < 3;
-- prepare 7/26: one row for each version
CREATE TABLE IF NOT EXISTS "people" ("id" BIGINT NOT NULL, "city" VARCHAR, "spend" DECIMAL(12,2),
  "__START_AT" BIGINT NOT NULL, "__END_AT" BIGINT, "__scd2c_seq" BIGINT NOT NULL, "__scd2c_batch" BIGINT NOT NULL);
-- prepare 8/26: the events that the target does not show: no-op upserts and tombstones
CREATE TABLE IF NOT EXISTS "people__scd2c_aux" ("id" BIGINT NOT NULL, "__scd2c_seq" BIGINT NOT NULL,
  "__scd2c_deleted" BOOLEAN NOT NULL, "city" VARCHAR, "spend" DECIMAL(12,2), "__scd2c_batch" BIGINT NOT NULL);
-- prepare 9/26: an aggregate of the current rows
CREATE TABLE IF NOT EXISTS "by_city" ("city" VARCHAR, "total" DECIMAL(38,2), "top" DECIMAL(12,2), "levels" BIGINT,
  "__scd2c_group" VARCHAR NOT NULL, "__scd2c_rows" BIGINT NOT NULL, "__scd2c_count_1" BIGINT);
-- prepare 10/26: the value last emitted for each group that has changed since
CREATE TABLE IF NOT EXISTS "by_city__scd2c_pending" ("__scd2c_group" VARCHAR NOT NULL,
  "__scd2c_existed" BOOLEAN NOT NULL, "city" VARCHAR, "total" DECIMAL(38,2), "top" DECIMAL(12,2), "levels" BIGINT);
-- prepare 11/26: the emitted values, until every sink has them
CREATE TABLE IF NOT EXISTS "by_city__scd2c_changes" ("__scd2c_batch" BIGINT NOT NULL, "__scd2c_group" VARCHAR NOT NULL,
  "__scd2c_entering" BOOLEAN NOT NULL, "city" VARCHAR, "total" DECIMAL(38,2), "top" DECIMAL(12,2), "levels" BIGINT);
-- prepare 12/26: how many rows hold each distinct value in each group
CREATE TABLE IF NOT EXISTS "by_city__scd2c_distinct"
  ("__scd2c_value" VARCHAR NOT NULL, "__scd2c_holders" BIGINT NOT NULL);
-- prepare 13/26: the events that target and aux have dropped, for undo
CREATE TABLE IF NOT EXISTS "people__scd2c_undo" ("id" BIGINT NOT NULL, "__scd2c_seq" BIGINT NOT NULL,
  "__scd2c_batch" BIGINT NOT NULL, "__scd2c_arrival" BIGINT NOT NULL, "__scd2c_until" BIGINT NOT NULL,
  "__scd2c_repeats" BIGINT, "__scd2c_deleted" BOOLEAN, "city" VARCHAR, "spend" DECIMAL(12,2));
-- prepare 14/26: up to which batch there are no undo records, and why
CREATE TABLE IF NOT EXISTS "people__scd2c_undo_limits" ("reason" VARCHAR NOT NULL, "batch" BIGINT NOT NULL);
-- prepare 15/26: how far each sink has come
CREATE TABLE IF NOT EXISTS "people__scd2c_sinks" ("name" VARCHAR NOT NULL, "done_through" BIGINT NOT NULL,
  "destination" VARCHAR NOT NULL, "aggregate" VARCHAR, "last_sent_batch" BIGINT, "pinned_batch" BIGINT,
  "partitions" BIGINT, "partitions_done" VARCHAR, "failure" VARCHAR);
-- prepare 16/26: one row for each batch applied
CREATE TABLE IF NOT EXISTS "people__scd2c_ledger" ("batch" BIGINT, "batch_id" VARCHAR NOT NULL, "kind" VARCHAR NOT NULL,
  "token" VARCHAR NOT NULL, "applied_at" TIMESTAMPTZ NOT NULL, "content" VARCHAR, "source" VARCHAR,
  "only_for_sink" VARCHAR, "events" BIGINT, "skipped" BIGINT, "quarantined" BIGINT, "too_old" BIGINT,
  "forgotten" BIGINT, "repeated" BIGINT, "overruled" BIGINT, "late" BIGINT, "opened" BIGINT, "closed" BIGINT,
  "corrected" BIGINT, UNIQUE ("batch_id"), PRIMARY KEY ("batch"));
-- prepare 17/26: note the last batch without undo records, once
INSERT INTO "people__scd2c_undo_limits" ("reason", "batch")
WITH "so_far" AS (SELECT COALESCE(MAX("batch"), 0) AS "last_batch" FROM "people__scd2c_ledger")
SELECT 'began', "last_batch" FROM "so_far" LEFT JOIN "people__scd2c_undo_limits" ON "reason" = 'began'
WHERE "reason" IS NULL;
-- prepare 18/26: a work table for the batch as it came
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_input"
  ("_arrival" BIGINT NOT NULL, "_problem" VARCHAR, "id" BIGINT, "city" VARCHAR, "spend" DECIMAL(12,2), "seq" BIGINT);
-- prepare 19/26: a work table for the batch's events, and the stored ones that they can affect
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_events" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'target') NOT NULL, "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL,
  "city" VARCHAR, "spend" DECIMAL(12,2), "_old_first" BIGINT, "_old_end" BIGINT, "_row" BIGINT);
-- prepare 20/26: a work table for the keys and sequences that several events share
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_ties" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL);
-- prepare 21/26: a work table for the events that give way to another
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_losers" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'target') NOT NULL, "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL,
  "city" VARCHAR, "spend" DECIMAL(12,2), "_old_first" BIGINT, "_old_end" BIGINT, "_row" BIGINT,
  "_fate" VARCHAR NOT NULL, "_differences" VARCHAR, "_rival" BIGINT, "_original" BIGINT, "_previous" BIGINT);
-- prepare 22/26: a work table for the events that must be written or removed
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_tagged" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'target') NOT NULL, "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL,
  "city" VARCHAR, "spend" DECIMAL(12,2), "_old_first" BIGINT, "_old_end" BIGINT, "_row" BIGINT, "_first" BIGINT,
  "_end" BIGINT, "_goes_to" ENUM('aux', 'nowhere', 'target') NOT NULL, "_replaced" BOOLEAN NOT NULL);
-- prepare 23/26: a work table for the rows that leave and enter the groups of by_city
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_records_1" ("id" BIGINT NOT NULL, "_sign" INTEGER NOT NULL,
  "_group_1" VARCHAR, "_value_1" DECIMAL(12,2), "_value_2" DECIMAL(12,2), "_value_3" DECIMAL(12,2));
-- prepare 24/26: a work table for the distinct values of by_city whose holders change
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_recount_1" ("__scd2c_value" VARCHAR NOT NULL,
  "__scd2c_holders" BIGINT NOT NULL, "_had" BIGINT NOT NULL, "_measure" INTEGER NOT NULL, "_group_1" VARCHAR);
-- prepare 25/26: a work table for the new values of the groups of by_city
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_folded_1" ("city" VARCHAR, "total" DECIMAL(38,2), "top" DECIMAL(12,2),
  "levels" BIGINT, "__scd2c_group" VARCHAR NOT NULL, "__scd2c_rows" BIGINT NOT NULL, "__scd2c_count_1" BIGINT,
  "_stale" BOOLEAN);
-- prepare 26/26: the batch's id, the digest of its content if it has one, and where it comes from
SET VARIABLE scd2c_batch_id = CAST(uuid() AS VARCHAR);
SET VARIABLE scd2c_content = CAST(NULL AS VARCHAR);
SET VARIABLE scd2c_source = CAST(NULL AS VARCHAR);

-- everything up to COMMIT happens whole or not at all
BEGIN;

-- ledger 1/3: take the next batch number
SET VARIABLE scd2c_batch = (SELECT COALESCE(MAX("batch"), 0) + 1 FROM "people__scd2c_ledger");

-- reconcile 1/8: refuse the batch if a row is bad
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT CASE WHEN "_problem" IS NOT NULL THEN "_problem" WHEN "id" IS NULL THEN 'the key column "id" is NULL'
    ELSE 'the sequence column "seq" is NULL' END ||
    '; correct the row or the spec, or set on_bad_row: quarantine to apply the other rows'
  FROM "__scd2c_input" WHERE "_problem" IS NOT NULL OR "id" IS NULL OR "seq" IS NULL ORDER BY "_arrival" LIMIT 1)];
-- reconcile 2/8: take the batch's upserts, and then any deletes without their values
INSERT INTO "__scd2c_events"
SELECT "id", "seq", 'new', "_arrival", FALSE AS "_deleted", "city", "spend", NULL, NULL, NULL FROM "__scd2c_input";
-- reconcile 3/8: gather the current rows of the batch's keys; one that comes before all of its key's new events is the
-- anchor
INSERT INTO "__scd2c_events" WITH "touched_keys" AS (
  SELECT "id", MIN("_seq") AS "_seq" FROM "__scd2c_events" WHERE getvariable('scd2c_batch') > 1 GROUP BY "id")
SELECT t."id", t."__scd2c_seq", CASE WHEN t."__scd2c_seq" < k."_seq" THEN 'anchor' ELSE 'target' END AS "_origin",
  t."__scd2c_batch", FALSE AS "_deleted", t."city", t."spend", t."__START_AT", t."__END_AT", t.rowid
FROM "touched_keys" AS k JOIN "people" AS t ON t."id" = k."id" WHERE t."__END_AT" IS NULL;
-- reconcile 4/8: for a key without an anchor, gather the versions that ended at or after its earliest new event
INSERT INTO "__scd2c_events" WITH "unanchored_keys" AS (
  SELECT "id", MIN("_seq") AS "_seq" FROM "__scd2c_events" WHERE getvariable('scd2c_batch') > 1 GROUP BY "id"
  HAVING COUNT(CASE WHEN "_origin" = 'anchor' THEN 1 END) = 0)
SELECT t."id", t."__scd2c_seq", 'target', t."__scd2c_batch", FALSE AS "_deleted", t."city", t."spend", t."__START_AT",
  t."__END_AT", t.rowid
FROM "unanchored_keys" AS k JOIN "people" AS t ON t."id" = k."id" AND t."__END_AT" >= k."_seq"
WHERE t."__END_AT" IS NOT NULL;
-- reconcile 5/8: and its aux rows, from the start of the earliest of those versions or events
INSERT INTO "__scd2c_events" WITH "unanchored_keys" AS (
  SELECT "id", MIN(COALESCE("_old_first", "_seq")) AS "_seq" FROM "__scd2c_events" WHERE getvariable('scd2c_batch') > 1
  GROUP BY "id" HAVING COUNT(CASE WHEN "_origin" = 'anchor' THEN 1 END) = 0)
SELECT a."id", a."__scd2c_seq", 'aux', a."__scd2c_batch", a."__scd2c_deleted", a."city", a."spend", NULL, NULL, a.rowid
FROM "unanchored_keys" AS k JOIN "people__scd2c_aux" AS a ON a."id" = k."id" AND a."__scd2c_seq" >= k."_seq";
-- reconcile 6/8: find the events that share a key and a sequence
INSERT INTO "__scd2c_ties" SELECT "id", "_seq" FROM "__scd2c_events" GROUP BY "id", "_seq" HAVING COUNT(*) > 1;
-- reconcile 7/8: take out the losers of each tie: a delete beats an upsert; else a stored event beats its repeat
INSERT INTO "__scd2c_losers" WITH "ranked" AS (
  SELECT e.*, ROW_NUMBER() OVER tie AS "_rank", e."_deleted" = FIRST_VALUE(e."_deleted") OVER tie AS "_same_kind",
    CONCAT_WS(', ', CASE WHEN e."city" IS DISTINCT FROM FIRST_VALUE(e."city") OVER tie THEN '"city"' END,
      CASE WHEN e."spend" IS DISTINCT FROM FIRST_VALUE(e."spend") OVER tie THEN '"spend"' END) AS "_differences",
    FIRST_VALUE(CASE WHEN e."_origin" = 'new' THEN e."_arrival" END) OVER tie AS "_rival",
    FIRST_VALUE(CASE WHEN e."_origin" = 'new' THEN getvariable('scd2c_batch') ELSE e."_arrival" END) OVER tie
      AS "_original"
  FROM "__scd2c_ties" AS t JOIN "__scd2c_events" AS e ON e."id" = t."id" AND e."_seq" = t."_seq"
  WINDOW tie AS (PARTITION BY e."id", e."_seq" ORDER BY e."_deleted" DESC, e."_origin" = 'new', e."_arrival"))
SELECT "id", "_seq", "_origin", "_arrival", "_deleted", "city", "spend", "_old_first", "_old_end", "_row",
  CASE WHEN NOT "_same_kind" THEN 'overruled' WHEN "_differences" = '' THEN 'repeat' ELSE 'conflict' END AS "_fate",
  "_differences", "_rival", CASE WHEN "_same_kind" AND "_differences" = '' THEN "_original" END AS "_original",
  (SELECT "batch" FROM "people__scd2c_ledger" WHERE "kind" = 'events' ORDER BY "batch" DESC LIMIT 1) AS "_previous"
FROM "ranked" WHERE "_rank" > 1;
DELETE FROM "__scd2c_events" AS t USING "__scd2c_losers" AS s
WHERE t."id" = s."id" AND t."_seq" = s."_seq" AND t."_origin" = s."_origin" AND t."_arrival" = s."_arrival";
-- reconcile 8/8: refuse the batch if two upserts of a tie differ
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'two upserts for id = ' || CAST("id" AS VARCHAR) || ' at seq = ' || CAST("_seq" AS VARCHAR) || ' differ in ' ||
    "_differences" ||
    CASE WHEN "_origin" <> 'new' OR "_rival" IS NULL THEN ' (one came in an earlier batch)' ELSE '' END ||
    '; add a column that orders them to sequence_by, or set on_tie: last to let the '
    'later arrival win; if an earlier batch was wrong, scd2c undo takes it back'
  FROM "__scd2c_losers" WHERE "_fate" = 'conflict' ORDER BY "id", "_seq", "_origin", "_arrival" LIMIT 1)];

-- tag 1/2: send the last event of each run to the target, and all others to aux; keep only what changes
INSERT INTO "__scd2c_tagged" WITH "marked" AS (
  SELECT *, CASE WHEN LEAD("id") OVER by_key = "id" THEN LEAD("_seq") OVER by_key END AS "_next",
    LEAD(CASE WHEN "_origin" = 'anchor' THEN "_old_first" ELSE "_seq" END) OVER by_key AS "_next_first",
    FIRST_VALUE(CASE WHEN "_origin" = 'anchor' THEN "_old_first" ELSE "_seq" END) OVER by_key AS "_key_first",
    "_deleted" OR COALESCE(LEAD("_deleted") OVER by_key, TRUE) OR "city" IS DISTINCT FROM LEAD("city") OVER by_key
      OR "spend" IS DISTINCT FROM LEAD("spend") OVER by_key OR LEAD("id") OVER by_key <> "id" AS "_ends_run"
  FROM "__scd2c_events" WINDOW by_key AS (ORDER BY "id", "_seq")),
"placed" AS (
  SELECT "id", "_seq", "_origin", "_arrival", "_deleted", "city", "spend", "_old_first", "_old_end", "_row",
    COALESCE(LAG("_next_first") OVER run_ends, "_key_first") AS "_first", "_next" AS "_end",
    CASE WHEN "_ends_run" AND NOT "_deleted" THEN 'target' ELSE 'aux' END AS "_goes_to"
  FROM "marked" WINDOW run_ends AS (ORDER BY "_ends_run" DESC, "id", "_seq"))
SELECT *, "_origin" = 'anchor'
  OR ("_origin" = 'target' AND "_goes_to" = 'target' AND "_first" IS NOT DISTINCT FROM "_old_first") AS "_replaced"
FROM "placed" WHERE CASE WHEN "_origin" IN ('anchor', 'target')
  THEN "_goes_to" <> 'target' OR ("_first", "_end") IS DISTINCT FROM ("_old_first", "_old_end")
  WHEN "_origin" = 'aux' THEN "_goes_to" <> 'aux' ELSE TRUE END;
-- tag 2/2: send the stored events that gave way nowhere
INSERT INTO "__scd2c_tagged"
SELECT "id", "_seq", "_origin", "_arrival", "_deleted", "city", "spend", "_old_first", "_old_end", "_row", NULL, NULL,
  'nowhere', FALSE AS "_replaced"
FROM "__scd2c_losers" WHERE "_origin" IN ('target', 'aux');

-- merge-aux 1/4: for undo, note which stored events this batch brought too; one row stands for adjacent batches
INSERT INTO "people__scd2c_undo"
  ("id", "__scd2c_seq", "__scd2c_repeats", "__scd2c_arrival", "__scd2c_batch", "__scd2c_until")
SELECT DISTINCT l."id", l."_seq", l."_original", -1, getvariable('scd2c_batch'), getvariable('scd2c_batch')
FROM "__scd2c_losers" AS l
LEFT JOIN "people__scd2c_undo" AS u ON u."id" = l."id" AND u."__scd2c_seq" = l."_seq"
  AND u."__scd2c_repeats" = l."_original" AND u."__scd2c_until" = l."_previous"
WHERE l."_original" < getvariable('scd2c_batch') AND u."__scd2c_batch" IS NULL;
UPDATE "people__scd2c_undo" AS t SET "__scd2c_until" = getvariable('scd2c_batch')
FROM (
  SELECT DISTINCT "id", "_seq", "_original", "_previous" FROM "__scd2c_losers"
  WHERE "_original" < getvariable('scd2c_batch')) AS s
WHERE t."id" = s."id" AND t."__scd2c_seq" = s."_seq" AND t."__scd2c_repeats" = s."_original"
  AND t."__scd2c_until" = s."_previous";
-- merge-aux 2/4: for undo, keep the other events that gave way
INSERT INTO "people__scd2c_undo"
  ("id", "__scd2c_seq", "__scd2c_batch", "__scd2c_deleted", "city", "spend", "__scd2c_arrival", "__scd2c_until")
SELECT "id", "_seq", CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END, "_deleted",
  "city", "spend", CASE WHEN "_origin" = 'new' THEN "_arrival" ELSE 9223372036854775807 END, getvariable('scd2c_batch')
FROM "__scd2c_losers" WHERE "_origin" IN ('target', 'aux') OR ("_origin" = 'new' AND "_original" IS NULL);
-- merge-aux 3/4: remove the aux rows that are promoted to the target or no longer needed
DELETE FROM "people__scd2c_aux" AS t USING "__scd2c_tagged" AS s WHERE s."_origin" = 'aux' AND t.rowid = s."_row";
-- merge-aux 4/4: add the no-op upserts and tombstones, and the rows demoted from the target
INSERT INTO "people__scd2c_aux" ("id", "__scd2c_deleted", "city", "spend", "__scd2c_seq", "__scd2c_batch")
SELECT "id", "_deleted", "city", "spend", "_seq",
  CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END
FROM "__scd2c_tagged" WHERE "_goes_to" = 'aux' ORDER BY "_seq";

-- merge-target 1/1: take out the rows that are demoted or changed, and write the new and changed ones
DELETE FROM "people" AS t USING "__scd2c_tagged" AS s WHERE s."_origin" IN ('anchor', 'target') AND t.rowid = s."_row";
INSERT INTO "people" ("id", "city", "spend", "__START_AT", "__END_AT", "__scd2c_seq", "__scd2c_batch")
SELECT "id", "city", "spend", "_first", "_end", "_seq",
  CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END
FROM "__scd2c_tagged" WHERE "_goes_to" = 'target' ORDER BY "_end";

-- select 1/2: by_city: a removal for each current row that left the target
INSERT INTO "__scd2c_records_1"
SELECT "id", -1, "city", "spend", "spend", "spend" FROM "__scd2c_tagged"
WHERE "_origin" IN ('anchor', 'target') AND "_old_end" IS NULL;
-- select 2/2: by_city: an addition for each that entered it
INSERT INTO "__scd2c_records_1"
SELECT "id", 1, "city", "spend", "spend", "spend" FROM "__scd2c_tagged" WHERE "_goes_to" = 'target' AND "_end" IS NULL;

-- ledger 2/3: count the late events: the new ones that come before a stored one
SET VARIABLE scd2c_late = (
  WITH "newest" AS (
    SELECT "id", MAX("_seq") AS "_seq" FROM "__scd2c_events" WHERE "_origin" IN ('target', 'aux') GROUP BY "id")
  SELECT COUNT(*) FROM "newest" AS n JOIN "__scd2c_tagged" AS e ON e."id" = n."id"
  WHERE e."_origin" = 'new' AND e."_seq" < n."_seq");
-- ledger 3/3: enter the batch and its counts: the keys stop a second writer or go, and the token names it to sinks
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

-- fold 1/8: by_city: see whether the holders of its values were never counted
SET VARIABLE scd2c_unfilled = (
  WITH "counted" AS (SELECT "__scd2c_rows" FROM "by_city" WHERE "levels" > 0 LIMIT 1),
  "held" AS (SELECT "__scd2c_holders" FROM "by_city__scd2c_distinct" LIMIT 1)
  SELECT COUNT(*) FROM "counted" LEFT JOIN "held" ON TRUE WHERE "__scd2c_holders" IS NULL);
-- fold 2/8: by_city: if so, count those of levels as they were before this batch
INSERT INTO "by_city__scd2c_distinct" ("__scd2c_value", "__scd2c_holders") WITH "before_batch" AS (
  SELECT 1 AS "_sign", "city" AS "_group_1", "spend" AS "_value_1", "spend" AS "_value_2", "spend" AS "_value_3"
  FROM "people" WHERE getvariable('scd2c_unfilled') > 0 AND "__END_AT" IS NULL
  UNION ALL SELECT 0 - "_sign", "_group_1", "_value_1", "_value_2", "_value_3" FROM "__scd2c_records_1"
  WHERE getvariable('scd2c_unfilled') > 0)
SELECT SUBSTRING(sha256(CONCAT_WS(',', COALESCE(CAST(3 AS VARCHAR), '-'),
  COALESCE((CAST(length("_group_1") AS VARCHAR) || ':' || "_group_1"), '-'),
  COALESCE(CAST(CAST("_value_3" AS DECIMAL(38,2)) AS VARCHAR), '-'))), 1, 32), SUM("_sign")
FROM "before_batch" WHERE "_value_3" IS NOT NULL GROUP BY "_group_1", "_value_3" HAVING SUM("_sign") <> 0;
-- fold 3/8: by_city: apply the records to the holders of each value of levels
INSERT INTO "__scd2c_recount_1" WITH "changes" AS (
  SELECT SUBSTRING(sha256(CONCAT_WS(',', COALESCE(CAST(3 AS VARCHAR), '-'),
    COALESCE((CAST(length("_group_1") AS VARCHAR) || ':' || "_group_1"), '-'),
    COALESCE(CAST(CAST("_value_3" AS DECIMAL(38,2)) AS VARCHAR), '-'))), 1, 32) AS "__scd2c_value",
    SUM("_sign") AS "__scd2c_holders", "_group_1"
  FROM "__scd2c_records_1" WHERE "_value_3" IS NOT NULL GROUP BY "_group_1", "_value_3" HAVING SUM("_sign") <> 0)
SELECT c."__scd2c_value", COALESCE(d."__scd2c_holders", 0) + c."__scd2c_holders" AS "__scd2c_holders",
  COALESCE(d."__scd2c_holders", 0) AS "_had", 3, c."_group_1"
FROM "changes" AS c LEFT JOIN "by_city__scd2c_distinct" AS d ON d."__scd2c_value" = c."__scd2c_value";
-- fold 4/8: by_city: store the new numbers, and drop the values that nobody holds
DELETE FROM "by_city__scd2c_distinct" AS t USING "__scd2c_recount_1" AS s WHERE t."__scd2c_value" = s."__scd2c_value";
INSERT INTO "by_city__scd2c_distinct" ("__scd2c_value", "__scd2c_holders")
SELECT "__scd2c_value", "__scd2c_holders" FROM "__scd2c_recount_1" WHERE "__scd2c_holders" > 0;
-- fold 5/8: by_city: apply the records to their groups (total adds and subtracts; top is recomputed if its holder
-- leaves; levels follows the values that come and go)
INSERT INTO "__scd2c_folded_1" WITH "changes" AS (
  SELECT "_group_1",
    sha256(COALESCE((CAST(length("_group_1") AS VARCHAR) || ':' || "_group_1"), '-')) AS "__scd2c_group",
    COUNT(CASE WHEN "_sign" = 1 THEN 1 END) - COUNT(CASE WHEN "_sign" = -1 THEN 1 END) AS "_rows",
    COUNT(CASE WHEN "_sign" = 1 THEN "_value_1" END) - COUNT(CASE WHEN "_sign" = -1 THEN "_value_1" END) AS "_count_1",
    COALESCE(CAST(SUM(CASE WHEN "_sign" = 1 THEN "_value_1" END) AS DECIMAL(38,2)), 0) -
      COALESCE(CAST(SUM(CASE WHEN "_sign" = -1 THEN "_value_1" END) AS DECIMAL(38,2)), 0) AS "_sum_1",
    MAX(CASE WHEN "_sign" = 1 THEN "_value_2" END) AS "_added_2",
    MAX(CASE WHEN "_sign" = -1 THEN "_value_2" END) AS "_removed_2"
  FROM "__scd2c_records_1" GROUP BY "_group_1"),
"values_gained" AS (
  SELECT sha256(COALESCE((CAST(length("_group_1") AS VARCHAR) || ':' || "_group_1"), '-')) AS "__scd2c_group",
    COUNT(CASE WHEN "_measure" = 3 AND "_had" = 0 THEN 1 END) -
      COUNT(CASE WHEN "_measure" = 3 AND "__scd2c_holders" = 0 THEN 1 END) AS "_gained_3"
  FROM "__scd2c_recount_1" WHERE "_had" = 0 OR "__scd2c_holders" = 0 GROUP BY "_group_1")
SELECT c."_group_1",
  CASE WHEN COALESCE(a."__scd2c_count_1", 0) + c."_count_1" > 0 THEN COALESCE(a."total", 0) + c."_sum_1" END AS "total",
  CASE WHEN a."top" IS NULL OR c."_added_2" >= a."top" THEN c."_added_2" ELSE a."top" END AS "top",
  COALESCE(a."levels", 0) + COALESCE(v."_gained_3", 0) AS "levels", c."__scd2c_group",
  COALESCE(a."__scd2c_rows", 0) + c."_rows" AS "__scd2c_rows",
  COALESCE(a."__scd2c_count_1", 0) + c."_count_1" AS "__scd2c_count_1",
  COALESCE(a."__scd2c_rows", 0) + c."_rows" > 0 AND COALESCE(c."_removed_2" = a."top", FALSE)
    AND NOT COALESCE(c."_added_2" >= a."top", FALSE) AS "_stale"
FROM "changes" AS c LEFT JOIN "by_city" AS a ON a."__scd2c_group" = c."__scd2c_group"
LEFT JOIN "values_gained" AS v ON v."__scd2c_group" = c."__scd2c_group";
-- fold 6/8: by_city: count the groups that the records alone cannot settle
SET VARIABLE scd2c_stale_groups = (SELECT COUNT(*) FROM "__scd2c_folded_1" WHERE "_stale");
-- fold 7/8: by_city: if there are any, recompute them from the current rows
UPDATE "__scd2c_folded_1" AS t SET "top" = s."top"
FROM (
  WITH "current_rows" AS (
    SELECT "id", "city" AS "_group_1", "spend" AS "_value_1", "spend" AS "_value_2", "spend" AS "_value_3" FROM "people"
    WHERE getvariable('scd2c_stale_groups') > 0 AND "__END_AT" IS NULL)
  SELECT "_group_1" AS "city",
    sha256(COALESCE((CAST(length("_group_1") AS VARCHAR) || ':' || "_group_1"), '-')) AS "__scd2c_group",
    COUNT(*) AS "__scd2c_rows",
    CASE WHEN COUNT("_value_1") > 0 THEN CAST(SUM("_value_1") AS DECIMAL(38,2)) END AS "total",
    COUNT("_value_1") AS "__scd2c_count_1", MAX("_value_2") AS "top", COUNT(DISTINCT "_value_3") AS "levels"
  FROM "current_rows" GROUP BY "_group_1") AS s
WHERE t."__scd2c_group" = s."__scd2c_group" AND t."_stale";

-- log 1/4: by_city: keep the last emitted value of each changed group that is not waiting already
INSERT INTO "by_city__scd2c_pending" ("__scd2c_group", "__scd2c_existed", "city", "total", "top", "levels")
SELECT f."__scd2c_group", a."__scd2c_group" IS NOT NULL, a."city", a."total", a."top", a."levels"
FROM "__scd2c_folded_1" AS f LEFT JOIN "by_city__scd2c_pending" AS p ON p."__scd2c_group" = f."__scd2c_group"
LEFT JOIN "by_city" AS a ON a."__scd2c_group" = f."__scd2c_group" WHERE p."__scd2c_group" IS NULL;

-- fold 8/8: by_city: store the new values, and drop the groups that are empty
DELETE FROM "by_city" AS t USING "__scd2c_folded_1" AS s WHERE t."__scd2c_group" = s."__scd2c_group";
INSERT INTO "by_city" ("city", "total", "top", "levels", "__scd2c_group", "__scd2c_rows", "__scd2c_count_1")
SELECT "city", "total", "top", "levels", "__scd2c_group", "__scd2c_rows", "__scd2c_count_1" FROM "__scd2c_folded_1"
WHERE "__scd2c_rows" > 0;

-- log 2/4: by_city: log the values last emitted
INSERT INTO "by_city__scd2c_changes"
  ("__scd2c_batch", "__scd2c_entering", "__scd2c_group", "city", "total", "top", "levels")
SELECT getvariable('scd2c_batch'), FALSE, "__scd2c_group", "city", "total", "top", "levels"
FROM "by_city__scd2c_pending" WHERE "__scd2c_existed";
-- log 3/4: by_city: log the present ones
INSERT INTO "by_city__scd2c_changes"
  ("__scd2c_batch", "__scd2c_entering", "__scd2c_group", "city", "total", "top", "levels")
SELECT getvariable('scd2c_batch'), TRUE, a."__scd2c_group", a."city", a."total", a."top", a."levels"
FROM "by_city__scd2c_pending" AS p JOIN "by_city" AS a ON a."__scd2c_group" = p."__scd2c_group";
-- log 4/4: by_city: nothing is waiting now
DELETE FROM "by_city__scd2c_pending" AS t;

COMMIT;
