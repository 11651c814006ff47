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

-- prepare 1/22: refuse a table that is not this flow's, and a flow that has lost a table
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
-- prepare 2/22: the flow's meaning, which later runs must share
CREATE TABLE IF NOT EXISTS "people__scd2c_flow"
  ("format_version" BIGINT NOT NULL, "fingerprint" VARCHAR NOT NULL, "meaning" VARCHAR NOT NULL, "migration" VARCHAR);
-- prepare 3/22: if the flow is new, store its meaning
INSERT INTO "people__scd2c_flow" ("format_version", "fingerprint", "meaning")
WITH "known" AS (SELECT COUNT(*) AS "stored" FROM "people__scd2c_flow")
SELECT 3, '3fc0a6b01fd6ade29d6d48ba75359ffde98c9c439c113bf6a39882bb9b4bbbe7',
  '{"target":{"name":"people"},"scd":2,"columns":[{"name":"id","type":"bigint",'
    '"stored":true},{"name":"city","type":"text","stored":true,"tracked":true,'
    '"ignore_null":true},{"name":"lsn","type":"bigint"},{"name":"at",'
    '"type":"timestamp"}],"keys":["id"],"sequence_by":[{"text":"\"lsn\""}],'
    '"valid_time":"at","output":{"start":"__START_AT","end":"__END_AT"}}'
FROM "known" WHERE "stored" = 0;
-- prepare 4/22: refuse a flow whose stored meaning is another
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'the stored meaning of people is not the one that this SQL was compiled for; run '
    'scd2c migrate, then compile again with --db'
  FROM "people__scd2c_flow" WHERE "migration" IS NOT NULL OR "format_version" > 3
    OR "fingerprint" <> '3fc0a6b01fd6ade29d6d48ba75359ffde98c9c439c113bf6a39882bb9b4bbbe7')];
-- prepare 5/22: upgrade a flow of an earlier format
UPDATE "people__scd2c_flow" AS t SET "format_version" = 3 WHERE t."format_version" < 3;
-- prepare 6/22: one row for each version
CREATE TABLE IF NOT EXISTS "people" ("id" BIGINT NOT NULL, "city" VARCHAR, "__START_AT" TIMESTAMP NOT NULL,
  "__END_AT" TIMESTAMP, "__scd2c_first" BIGINT NOT NULL, "__scd2c_seq" BIGINT NOT NULL, "__scd2c_time" TIMESTAMP,
  "__scd2c_clock" TIMESTAMP, "__scd2c_inherited_2" BOOLEAN, "__scd2c_batch" BIGINT NOT NULL);
-- prepare 7/22: the events that the target does not show: no-op upserts and tombstones
CREATE TABLE IF NOT EXISTS "people__scd2c_aux" ("id" BIGINT NOT NULL, "__scd2c_seq" BIGINT NOT NULL,
  "__scd2c_deleted" BOOLEAN NOT NULL, "city" VARCHAR, "__scd2c_time" TIMESTAMP, "__scd2c_inherited_2" BOOLEAN,
  "__scd2c_batch" BIGINT NOT NULL);
-- prepare 8/22: the events that target and aux have dropped, for undo
CREATE TABLE IF NOT EXISTS "people__scd2c_undo" ("id" BIGINT NOT NULL, "__scd2c_seq" BIGINT NOT NULL,
  "__scd2c_batch" BIGINT NOT NULL, "__scd2c_arrival" BIGINT NOT NULL, "__scd2c_until" BIGINT NOT NULL,
  "__scd2c_repeats" BIGINT, "__scd2c_deleted" BOOLEAN, "city" VARCHAR, "__scd2c_time" TIMESTAMP,
  "__scd2c_inherited_2" BOOLEAN);
-- prepare 9/22: up to which batch there are no undo records, and why
CREATE TABLE IF NOT EXISTS "people__scd2c_undo_limits" ("reason" VARCHAR NOT NULL, "batch" BIGINT NOT NULL);
-- prepare 10/22: one row for each batch applied
CREATE TABLE IF NOT EXISTS "people__scd2c_ledger" ("batch" BIGINT, "batch_id" VARCHAR NOT NULL, "kind" VARCHAR NOT NULL,
  "token" VARCHAR NOT NULL, "applied_at" TIMESTAMPTZ NOT NULL, "content" VARCHAR, "source" VARCHAR,
  "only_for_sink" VARCHAR, "events" BIGINT, "skipped" BIGINT, "quarantined" BIGINT, "too_old" BIGINT,
  "forgotten" BIGINT, "repeated" BIGINT, "overruled" BIGINT, "late" BIGINT, "opened" BIGINT, "closed" BIGINT,
  "corrected" BIGINT, UNIQUE ("batch_id"), PRIMARY KEY ("batch"));
-- prepare 11/22: note the last batch without undo records, once
INSERT INTO "people__scd2c_undo_limits" ("reason", "batch")
WITH "so_far" AS (SELECT COALESCE(MAX("batch"), 0) AS "last_batch" FROM "people__scd2c_ledger")
SELECT 'began', "last_batch" FROM "so_far" LEFT JOIN "people__scd2c_undo_limits" ON "reason" = 'began'
WHERE "reason" IS NULL;
-- prepare 12/22: a work table for the batch as it came
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_input"
  ("_arrival" BIGINT NOT NULL, "_problem" VARCHAR, "id" BIGINT, "city" VARCHAR, "lsn" BIGINT, "at" TIMESTAMP);
-- prepare 13/22: a work table for the batch's events, and the stored ones that they can affect
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_events" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'target') NOT NULL, "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL,
  "city" VARCHAR, "_time" TIMESTAMP, "__scd2c_inherited_2" BOOLEAN, "_refilled" BOOLEAN, "_old_first" BIGINT,
  "_old_start" TIMESTAMP, "_old_end" TIMESTAMP, "_old_clock" TIMESTAMP, "_row" BIGINT);
-- prepare 14/22: a work table for the earliest new event of each key without an anchor
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_unanchored" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL);
-- prepare 15/22: a work table for where the closed versions of the keys without an anchor are
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_closed"
  ("id" BIGINT NOT NULL, "__scd2c_seq" BIGINT NOT NULL, "_row" BIGINT NOT NULL);
-- prepare 16/22: a work table for how far back each touched key must be read
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_reach"
  ("id" BIGINT NOT NULL, "_anchor" BIGINT, "_anchor_open" BOOLEAN NOT NULL);
-- prepare 17/22: a work table for the keys and sequences that several events share
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_ties" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL);
-- prepare 18/22: a work table for the events that give way to another
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_losers" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'target') NOT NULL, "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL,
  "city" VARCHAR, "_time" TIMESTAMP, "__scd2c_inherited_2" BOOLEAN, "_refilled" BOOLEAN, "_old_first" BIGINT,
  "_old_start" TIMESTAMP, "_old_end" TIMESTAMP, "_old_clock" TIMESTAMP, "_row" BIGINT, "_fate" VARCHAR NOT NULL,
  "_differences" VARCHAR, "_rival" BIGINT, "_original" BIGINT, "_previous" BIGINT);
-- prepare 19/22: a work table for the keys that have a value to inherit
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_gapped" ("id" BIGINT NOT NULL);
-- prepare 20/22: a work table for inherited values
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_filled_1" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL, "city" VARCHAR);
-- prepare 21/22: a work table for the events that must be written or removed
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_tagged" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'target') NOT NULL, "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL,
  "city" VARCHAR, "_time" TIMESTAMP, "__scd2c_inherited_2" BOOLEAN, "_refilled" BOOLEAN, "_old_first" BIGINT,
  "_old_start" TIMESTAMP, "_old_end" TIMESTAMP, "_old_clock" TIMESTAMP, "_row" BIGINT, "_first" BIGINT,
  "_start" TIMESTAMP, "_end" TIMESTAMP, "_clock" TIMESTAMP, "_goes_to" ENUM('aux', 'nowhere', 'target') NOT NULL,
  "_replaced" BOOLEAN NOT NULL);
-- prepare 22/22: the batch's id, the digest of its content if it has one, and where it comes from
SET VARIABLE scd2c_batch_id = CAST(uuid() AS VARCHAR);
SET VARIABLE scd2c_content = CAST(NULL AS VARCHAR);
SET VARIABLE scd2c_source = CAST(NULL AS VARCHAR);

-- everything up to COMMIT happens whole or not at all
BEGIN;

-- ledger 1/3: take the next batch number
SET VARIABLE scd2c_batch = (SELECT COALESCE(MAX("batch"), 0) + 1 FROM "people__scd2c_ledger");

-- reconcile 1/13: refuse the batch if a row is bad
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT CASE WHEN "_problem" IS NOT NULL THEN "_problem" WHEN "id" IS NULL THEN 'the key column "id" is NULL'
    WHEN "lsn" IS NULL THEN 'the sequence column "lsn" is NULL' ELSE 'the valid_time "at" is NULL' END ||
    '; correct the row or the spec, or set on_bad_row: quarantine to apply the other rows'
  FROM "__scd2c_input" WHERE "_problem" IS NOT NULL OR "id" IS NULL OR "lsn" IS NULL OR "at" IS NULL ORDER BY "_arrival"
  LIMIT 1)];
-- reconcile 2/13: take the batch's upserts, and then any deletes without their values
INSERT INTO "__scd2c_events"
SELECT "id", "lsn", 'new', "_arrival", FALSE AS "_deleted", "city", "at", "city" IS NULL AS "__scd2c_inherited_2", NULL,
  NULL, NULL, NULL, NULL, NULL
FROM "__scd2c_input";
-- reconcile 3/13: gather the current rows of the batch's keys; one that comes before all of its key's new events is the
-- anchor
INSERT INTO "__scd2c_events" WITH "touched_keys" AS (
  SELECT "id", MIN("_seq") AS "_seq" FROM "__scd2c_events" WHERE getvariable('scd2c_batch') > 1 GROUP BY "id")
SELECT t."id", t."__scd2c_seq", CASE WHEN t."__scd2c_seq" < k."_seq" THEN 'anchor' ELSE 'target' END AS "_origin",
  t."__scd2c_batch", FALSE AS "_deleted", t."city", t."__scd2c_time", t."__scd2c_inherited_2", NULL, t."__scd2c_first",
  t."__START_AT", t."__END_AT", t."__scd2c_clock", t.rowid
FROM "touched_keys" AS k JOIN "people" AS t ON t."id" = k."id" WHERE t."__END_AT" IS NULL;
-- reconcile 4/13: take the keys that still have no anchor
INSERT INTO "__scd2c_unanchored"
SELECT e."id", MIN(e."_seq") AS "_seq" FROM "__scd2c_events" AS e
LEFT JOIN "__scd2c_events" AS a ON a."id" = e."id" AND a."_origin" = 'anchor'
WHERE a."_origin" IS NULL AND getvariable('scd2c_batch') > 1 GROUP BY e."id";
-- reconcile 5/13: find their versions that ended lately, and the older ones of a key that has no anchor among those
SET VARIABLE scd2c_since = (
  SELECT MIN(COALESCE(e."_old_start", e."_time")) FROM "__scd2c_unanchored" AS k
  JOIN "__scd2c_events" AS e ON e."id" = k."id");
INSERT INTO "__scd2c_closed"
SELECT t."id", t."__scd2c_seq", t.rowid FROM "__scd2c_unanchored" AS k JOIN "people" AS t ON t."id" = k."id"
WHERE t."__END_AT" IS NOT NULL AND t."__END_AT" >= getvariable('scd2c_since');
INSERT INTO "__scd2c_closed" WITH "other_keys" AS (
  SELECT k."id" FROM "__scd2c_unanchored" AS k
  LEFT JOIN "__scd2c_closed" AS c ON c."id" = k."id" AND c."__scd2c_seq" < k."_seq" GROUP BY k."id"
  HAVING MAX(c."_row") IS NULL)
SELECT t."id", t."__scd2c_seq", t.rowid FROM "other_keys" AS k JOIN "people" AS t ON t."id" = k."id"
WHERE t."__END_AT" IS NOT NULL AND NOT COALESCE(t."__END_AT" >= getvariable('scd2c_since'), FALSE);
-- reconcile 6/13: find each key's anchor: its latest target row from before all of its new events
INSERT INTO "__scd2c_reach"
SELECT k."id", MAX(t."__scd2c_seq") AS "_anchor", MAX(FALSE) AS "_anchor_open" FROM "__scd2c_unanchored" AS k
LEFT JOIN "__scd2c_closed" AS t ON t."id" = k."id" AND t."__scd2c_seq" < k."_seq" GROUP BY k."id";
-- reconcile 7/13: gather those anchors, and the closed versions after them
INSERT INTO "__scd2c_events"
SELECT t."id", t."__scd2c_seq",
  CASE WHEN c."__scd2c_seq" IS NOT DISTINCT FROM r."_anchor" THEN 'anchor' ELSE 'target' END AS "_origin",
  t."__scd2c_batch", FALSE AS "_deleted", t."city", t."__scd2c_time", t."__scd2c_inherited_2", NULL, t."__scd2c_first",
  t."__START_AT", t."__END_AT", t."__scd2c_clock", t.rowid
FROM "__scd2c_reach" AS r JOIN "__scd2c_closed" AS c ON c."id" = r."id" JOIN "people" AS t ON t.rowid = c."_row"
WHERE r."_anchor" IS NULL OR c."__scd2c_seq" >= r."_anchor";
-- reconcile 8/13: gather the aux rows after them
INSERT INTO "__scd2c_events" WITH "located" AS (
  SELECT a.rowid AS "_row" FROM "__scd2c_reach" AS r JOIN "people__scd2c_aux" AS a ON a."id" = r."id"
  WHERE NOT r."_anchor_open" AND (r."_anchor" IS NULL OR a."__scd2c_seq" > r."_anchor"))
SELECT a."id", a."__scd2c_seq", 'aux', a."__scd2c_batch", a."__scd2c_deleted", a."city", a."__scd2c_time",
  a."__scd2c_inherited_2", NULL, NULL, NULL, NULL, NULL, a.rowid
FROM "located" AS l JOIN "people__scd2c_aux" AS a ON a.rowid = l."_row";
-- reconcile 9/13: find the events that share a key and a sequence
INSERT INTO "__scd2c_ties" SELECT "id", "_seq" FROM "__scd2c_events" GROUP BY "id", "_seq" HAVING COUNT(*) > 1;
-- reconcile 10/13: take out the losers of each tie: a delete beats an upsert; else a stored event beats its repeat
INSERT INTO "__scd2c_losers" WITH "ranked" AS (
  SELECT e.*, ROW_NUMBER() OVER tie AS "_rank", e."_deleted" = FIRST_VALUE(e."_deleted") OVER tie AS "_same_kind",
    CONCAT_WS(', ', CASE WHEN e."__scd2c_inherited_2" IS DISTINCT FROM FIRST_VALUE(e."__scd2c_inherited_2") OVER tie
      THEN '"city"'
      WHEN NOT e."__scd2c_inherited_2" AND e."city" IS DISTINCT FROM FIRST_VALUE(e."city") OVER tie THEN '"city"' END)
      AS "_differences",
    FIRST_VALUE(CASE WHEN e."_origin" = 'new' THEN e."_arrival" END) OVER tie AS "_rival",
    CASE WHEN e."_time" = FIRST_VALUE(e."_time") OVER tie
      THEN FIRST_VALUE(CASE WHEN e."_origin" = 'new' THEN getvariable('scd2c_batch') ELSE e."_arrival" END) OVER tie END
      AS "_original"
  FROM "__scd2c_ties" AS t JOIN "__scd2c_events" AS e ON e."id" = t."id" AND e."_seq" = t."_seq"
  WINDOW tie
    AS (PARTITION BY e."id", e."_seq" ORDER BY e."_deleted" DESC, e."_time" DESC, e."_origin" = 'new', e."_arrival"))
SELECT "id", "_seq", "_origin", "_arrival", "_deleted", "city", "_time", "__scd2c_inherited_2", "_refilled",
  "_old_first", "_old_start", "_old_end", "_old_clock", "_row",
  CASE WHEN NOT "_same_kind" THEN 'overruled' WHEN "_differences" = '' THEN 'repeat' ELSE 'conflict' END AS "_fate",
  "_differences", "_rival", CASE WHEN "_same_kind" AND "_differences" = '' THEN "_original" END AS "_original",
  (SELECT "batch" FROM "people__scd2c_ledger" WHERE "kind" = 'events' ORDER BY "batch" DESC LIMIT 1) AS "_previous"
FROM "ranked" WHERE "_rank" > 1;
DELETE FROM "__scd2c_events" AS t USING "__scd2c_losers" AS s
WHERE t."id" = s."id" AND t."_seq" = s."_seq" AND t."_origin" = s."_origin" AND t."_arrival" = s."_arrival";
-- reconcile 11/13: refuse the batch if two upserts of a tie differ
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'two upserts for id = ' || CAST("id" AS VARCHAR) || ' at lsn = ' || CAST("_seq" AS VARCHAR) || ' differ in ' ||
    "_differences" ||
    CASE WHEN "_origin" <> 'new' OR "_rival" IS NULL THEN ' (one came in an earlier batch)' ELSE '' END ||
    '; add a column that orders them to sequence_by, or set on_tie: last to let the '
    'later arrival win; if an earlier batch was wrong, scd2c undo takes it back'
  FROM "__scd2c_losers" WHERE "_fate" = 'conflict' ORDER BY "id", "_seq", "_origin", "_arrival" LIMIT 1)];
-- reconcile 12/13: find the keys that have a value to inherit
INSERT INTO "__scd2c_gapped"
SELECT DISTINCT "id" FROM "__scd2c_events" WHERE "_origin" <> 'anchor' AND "__scd2c_inherited_2";
-- reconcile 13/13: fill the gaps by carrying each given value forward, but not past a delete
INSERT INTO "__scd2c_filled_1" WITH "stretches_1" AS (
  SELECT e."id", e."_seq", e."__scd2c_inherited_2" AS "_has_gap",
    CASE WHEN NOT e."__scd2c_inherited_2" OR e."_origin" = 'anchor' THEN e."city" END AS "city",
    SUM(CASE WHEN NOT e."__scd2c_inherited_2" OR e."_origin" = 'anchor' THEN 1 ELSE 0 END) OVER by_key AS "_stretch_1"
  FROM "__scd2c_gapped" AS g JOIN "__scd2c_events" AS e ON e."id" = g."id"
  WINDOW by_key AS (PARTITION BY e."id" ORDER BY e."_seq" ROWS UNBOUNDED PRECEDING)),
"carried_1" AS (
  SELECT "id", "_seq", "_has_gap", FIRST_VALUE("city") OVER stretch_1 AS "city" FROM "stretches_1"
  WINDOW stretch_1 AS (PARTITION BY "id", "_stretch_1" ORDER BY "_seq"))
SELECT "id", "_seq", "city" FROM "carried_1" WHERE "_has_gap";
UPDATE "__scd2c_events" AS t SET "city" = s."city", "_refilled" = TRUE FROM "__scd2c_filled_1" AS s
WHERE t."id" = s."id" AND t."_seq" = s."_seq" AND t."city" IS DISTINCT FROM s."city";

-- tag 1/2: send the last event of each run to the target, and all others to aux; keep only what changes
INSERT INTO "__scd2c_tagged" WITH "marked" AS (
  SELECT *, LEAD("_seq") OVER by_key AS "_next",
    FIRST_VALUE(CASE WHEN "_origin" = 'anchor' THEN "_old_first" ELSE "_seq" END) OVER by_key AS "_key_first",
    "_deleted" OR COALESCE(LEAD("_deleted") OVER by_key, TRUE)
      OR "city" IS DISTINCT FROM LEAD("city") OVER by_key AS "_ends_run",
    MAX(CASE WHEN "_origin" = 'anchor' THEN "_old_clock" ELSE "_time" END) OVER by_key AS "_clock",
    LEAD("_time") OVER by_key AS "_next_time",
    FIRST_VALUE(CASE WHEN "_origin" = 'anchor' THEN "_old_start" ELSE "_time" END) OVER by_key AS "_key_start"
  FROM "__scd2c_events" WINDOW by_key AS (PARTITION BY "id" ORDER BY "_seq" ROWS UNBOUNDED PRECEDING)),
"placed" AS (
  SELECT "id", "_seq", "_origin", "_arrival", "_deleted", "city", "_time", "__scd2c_inherited_2", "_refilled",
    "_old_first", "_old_start", "_old_end", "_old_clock", "_row",
    COALESCE(LAG("_next") OVER run_ends, "_key_first") AS "_first",
    COALESCE(LAG(CASE WHEN "_next_time" < "_clock" THEN "_clock" ELSE "_next_time" END) OVER run_ends, "_key_start")
      AS "_start",
    CASE WHEN "_next_time" < "_clock" THEN "_clock" ELSE "_next_time" END AS "_end", "_clock",
    CASE WHEN "_ends_run" AND NOT "_deleted" THEN 'target' ELSE 'aux' END AS "_goes_to"
  FROM "marked" WINDOW run_ends AS (PARTITION BY "id" ORDER BY "_ends_run" DESC, "_seq"))
SELECT *, "_origin" = 'anchor'
  OR ("_origin" = 'target' AND "_goes_to" = 'target' AND "_first" IS NOT DISTINCT FROM "_old_first") AS "_replaced"
FROM "placed" WHERE CASE WHEN "_origin" IN ('anchor', 'target')
  THEN "_goes_to" <> 'target' OR COALESCE("_refilled", FALSE)
    OR ("_first", "_start", "_end", "_clock") IS DISTINCT FROM ("_old_first", "_old_start", "_old_end", "_old_clock")
  WHEN "_origin" = 'aux' THEN "_goes_to" <> 'aux' ELSE TRUE END;
-- tag 2/2: send the stored events that gave way nowhere
INSERT INTO "__scd2c_tagged"
SELECT "id", "_seq", "_origin", "_arrival", "_deleted", "city", "_time", "__scd2c_inherited_2", "_refilled",
  "_old_first", "_old_start", "_old_end", "_old_clock", "_row", NULL, NULL, NULL, NULL, 'nowhere', FALSE AS "_replaced"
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
INSERT INTO "people__scd2c_undo" ("id", "__scd2c_seq", "__scd2c_time", "__scd2c_inherited_2", "__scd2c_batch",
  "__scd2c_deleted", "city", "__scd2c_arrival", "__scd2c_until")
SELECT "id", "_seq", "_time", "__scd2c_inherited_2",
  CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END, "_deleted",
  CASE WHEN NOT "__scd2c_inherited_2" THEN "city" END,
  CASE WHEN "_origin" = 'new' THEN "_arrival" ELSE 9223372036854775807 END, getvariable('scd2c_batch')
FROM "__scd2c_losers" WHERE "_origin" IN ('target', 'aux') OR ("_origin" = 'new' AND "_original" IS NULL);
-- merge-aux 3/4: remove the aux rows that are promoted to the target or no longer needed
DELETE FROM "people__scd2c_aux" AS t USING "__scd2c_tagged" AS s WHERE s."_origin" = 'aux' AND t.rowid = s."_row";
-- merge-aux 4/4: add the no-op upserts and tombstones, and the rows demoted from the target
INSERT INTO "people__scd2c_aux"
  ("id", "__scd2c_deleted", "city", "__scd2c_seq", "__scd2c_time", "__scd2c_inherited_2", "__scd2c_batch")
SELECT "id", "_deleted", CASE WHEN NOT "__scd2c_inherited_2" THEN "city" END, "_seq", "_time", "__scd2c_inherited_2",
  CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END
FROM "__scd2c_tagged" WHERE "_goes_to" = 'aux' ORDER BY "_seq";

-- merge-target 1/1: take out the rows that are demoted or changed, and write the new and changed ones
DELETE FROM "people" AS t USING "__scd2c_tagged" AS s WHERE s."_origin" IN ('anchor', 'target') AND t.rowid = s."_row";
INSERT INTO "people" ("id", "city", "__scd2c_first", "__START_AT", "__END_AT", "__scd2c_clock", "__scd2c_seq",
  "__scd2c_time", "__scd2c_inherited_2", "__scd2c_batch")
SELECT "id", "city", "_first", "_start", "_end", "_clock", "_seq", "_time", "__scd2c_inherited_2",
  CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END
FROM "__scd2c_tagged" WHERE "_goes_to" = 'target' ORDER BY "_end";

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

COMMIT;
