-- The SCD type 2 flow people, keyed by id, for duckdb. Written by scd2c.
--
-- scd2c run loads each batch into __scd2c_input, sets the variables, and runs these statements. A split batch runs them
-- once for each slice of its keys, after a trial of each slice's checks that is rolled back.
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

-- prepare 1/19: refuse a table that is not this flow's, and a flow that has lost a table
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
-- prepare 2/19: the flow's meaning, which later runs must share
CREATE TABLE IF NOT EXISTS "people__scd2c_flow"
  ("format_version" BIGINT NOT NULL, "fingerprint" VARCHAR NOT NULL, "meaning" VARCHAR NOT NULL, "migration" VARCHAR);
-- prepare 3/19: if the flow is new, store its meaning
INSERT INTO "people__scd2c_flow" ("format_version", "fingerprint", "meaning")
WITH "known" AS (SELECT COUNT(*) AS "stored" FROM "people__scd2c_flow")
SELECT 3, '1cf38f5052358af9e2c7beea64e0f9f20e1c663e71fe8bf62e8a05b62038b1b7',
  '{"target":{"name":"people"},"scd":2,"columns":[{"name":"id","type":"bigint",'
    '"stored":true},{"name":"name","type":"text","stored":true,"tracked":true},'
    '{"name":"city","type":"text","stored":true,"tracked":true},{"name":"seq",'
    '"type":"bigint","stored":true}],"keys":["id"],"sequence_by":[{"text":"\"seq\""}],'
    '"output":{"start":"__START_AT","end":"__END_AT"}}'
FROM "known" WHERE "stored" = 0;
-- prepare 4/19: refuse a flow whose stored meaning is another
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'the stored meaning of people is not the one that this SQL was compiled for; run '
    'scd2c migrate, then compile again with --db'
  FROM "people__scd2c_flow" WHERE "migration" IS NOT NULL OR "format_version" > 3
    OR "fingerprint" <> '1cf38f5052358af9e2c7beea64e0f9f20e1c663e71fe8bf62e8a05b62038b1b7')];
-- prepare 5/19: upgrade a flow of an earlier format
UPDATE "people__scd2c_flow" AS t SET "format_version" = 3 WHERE t."format_version" < 3;
-- prepare 6/19: one row for each version
CREATE TABLE IF NOT EXISTS "people" ("id" BIGINT NOT NULL, "name" VARCHAR, "city" VARCHAR, "seq" BIGINT,
  "__START_AT" BIGINT NOT NULL, "__END_AT" BIGINT, "__scd2c_seq" BIGINT NOT NULL, "__scd2c_batch" BIGINT NOT NULL);
-- prepare 7/19: the events that the target does not show: no-op upserts and tombstones
CREATE TABLE IF NOT EXISTS "people__scd2c_aux" ("id" BIGINT NOT NULL, "__scd2c_seq" BIGINT NOT NULL,
  "__scd2c_deleted" BOOLEAN NOT NULL, "name" VARCHAR, "city" VARCHAR, "seq" BIGINT, "__scd2c_batch" BIGINT NOT NULL);
-- prepare 8/19: the events that target and aux have dropped, for undo
CREATE TABLE IF NOT EXISTS "people__scd2c_undo" ("id" BIGINT NOT NULL, "__scd2c_seq" BIGINT NOT NULL,
  "__scd2c_batch" BIGINT NOT NULL, "__scd2c_arrival" BIGINT NOT NULL, "__scd2c_until" BIGINT NOT NULL,
  "__scd2c_repeats" BIGINT, "__scd2c_deleted" BOOLEAN, "name" VARCHAR, "city" VARCHAR, "seq" BIGINT);
-- prepare 9/19: up to which batch there are no undo records, and why
CREATE TABLE IF NOT EXISTS "people__scd2c_undo_limits" ("reason" VARCHAR NOT NULL, "batch" BIGINT NOT NULL);
-- prepare 10/19: one row for each batch applied
CREATE TABLE IF NOT EXISTS "people__scd2c_ledger" ("batch" BIGINT, "batch_id" VARCHAR NOT NULL, "kind" VARCHAR NOT NULL,
  "token" VARCHAR NOT NULL, "applied_at" TIMESTAMPTZ NOT NULL, "content" VARCHAR, "source" VARCHAR,
  "only_for_sink" VARCHAR, "events" BIGINT, "skipped" BIGINT, "quarantined" BIGINT, "too_old" BIGINT,
  "forgotten" BIGINT, "repeated" BIGINT, "overruled" BIGINT, "late" BIGINT, "opened" BIGINT, "closed" BIGINT,
  "corrected" BIGINT, UNIQUE ("batch_id"), PRIMARY KEY ("batch"));
-- prepare 11/19: note the last batch without undo records, once
INSERT INTO "people__scd2c_undo_limits" ("reason", "batch")
WITH "so_far" AS (SELECT COALESCE(MAX("batch"), 0) AS "last_batch" FROM "people__scd2c_ledger")
SELECT 'began', "last_batch" FROM "so_far" LEFT JOIN "people__scd2c_undo_limits" ON "reason" = 'began'
WHERE "reason" IS NULL;
-- prepare 12/19: a work table for the batch as it came
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_input"
  ("_arrival" BIGINT NOT NULL, "_problem" VARCHAR, "id" BIGINT, "name" VARCHAR, "city" VARCHAR, "seq" BIGINT);
-- prepare 13/19: a work table for the batch's events, and the stored ones that they can affect
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_events" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'target') NOT NULL, "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL,
  "name" VARCHAR, "city" VARCHAR, "seq" BIGINT, "_old_first" BIGINT, "_old_end" BIGINT);
-- prepare 14/19: a work table for how far back each touched key must be read
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_reach"
  ("id" BIGINT NOT NULL, "_anchor" BIGINT, "_anchor_open" BOOLEAN NOT NULL);
-- prepare 15/19: a work table for the keys and sequences that several events share
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_ties" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL);
-- prepare 16/19: a work table for the events that give way to another
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_losers" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'target') NOT NULL, "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL,
  "name" VARCHAR, "city" VARCHAR, "seq" BIGINT, "_old_first" BIGINT, "_old_end" BIGINT, "_fate" VARCHAR NOT NULL,
  "_differences" VARCHAR, "_rival" BIGINT, "_original" BIGINT, "_previous" BIGINT);
-- prepare 17/19: a work table for the events that must be written or removed
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_tagged" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'target') NOT NULL, "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL,
  "name" VARCHAR, "city" VARCHAR, "seq" BIGINT, "_old_first" BIGINT, "_old_end" BIGINT, "_first" BIGINT, "_end" BIGINT,
  "_goes_to" ENUM('aux', 'nowhere', 'target') NOT NULL, "_replaced" BOOLEAN NOT NULL);
-- prepare 18/19: the batch's id, the digest of its content if it has one, and where it comes from
SET VARIABLE scd2c_batch_id = CAST(uuid() AS VARCHAR);
SET VARIABLE scd2c_content = CAST(NULL AS VARCHAR);
SET VARIABLE scd2c_source = CAST(NULL AS VARCHAR);
-- prepare 19/19: the slice that this transaction takes, how many there are, and the batch number of the first once it
-- is in
SET VARIABLE scd2c_slice = 0;
SET VARIABLE scd2c_slices = 1;
SET VARIABLE scd2c_first_batch = CAST(NULL AS BIGINT);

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
SELECT "id", "seq", 'new', "_arrival", FALSE AS "_deleted", "name", "city", "seq", NULL, NULL FROM "__scd2c_input"
WHERE CAST('0x' || SUBSTRING(sha256(COALESCE(CAST("id" AS VARCHAR), '-')), 1, 7) AS BIGINT) %
  getvariable('scd2c_slices') = getvariable('scd2c_slice');
-- reconcile 3/8: find each key's anchor: its latest target row from before all of its new events
INSERT INTO "__scd2c_reach" WITH "touched_keys" AS (
  SELECT "id", MIN("_seq") AS "_seq" FROM "__scd2c_events" WHERE getvariable('scd2c_batch') > 1 GROUP BY "id")
SELECT k."id", MAX(t."__scd2c_seq") AS "_anchor",
  MAX(t."__scd2c_seq" IS NOT NULL AND t."__END_AT" IS NULL) AS "_anchor_open"
FROM "touched_keys" AS k LEFT JOIN "people" AS t ON t."id" = k."id" AND t."__scd2c_seq" < k."_seq" GROUP BY k."id";
-- reconcile 4/8: gather the anchors, and the target rows after them
INSERT INTO "__scd2c_events"
SELECT t."id", t."__scd2c_seq",
  CASE WHEN t."__scd2c_seq" IS NOT DISTINCT FROM r."_anchor" THEN 'anchor' ELSE 'target' END AS "_origin",
  t."__scd2c_batch", FALSE AS "_deleted", t."name", t."city", t."seq", t."__START_AT", t."__END_AT"
FROM "__scd2c_reach" AS r JOIN "people" AS t ON t."id" = r."id"
WHERE r."_anchor" IS NULL OR t."__scd2c_seq" >= r."_anchor";
-- reconcile 5/8: gather the aux rows after the anchors; an anchor that is current has none
INSERT INTO "__scd2c_events"
SELECT a."id", a."__scd2c_seq", 'aux', a."__scd2c_batch", a."__scd2c_deleted", a."name", a."city", a."seq", NULL, NULL
FROM "__scd2c_reach" AS r JOIN "people__scd2c_aux" AS a ON a."id" = r."id"
WHERE NOT r."_anchor_open" AND (r."_anchor" IS NULL OR a."__scd2c_seq" > r."_anchor");
-- reconcile 6/8: find the events that share a key and a sequence
INSERT INTO "__scd2c_ties" SELECT "id", "_seq" FROM "__scd2c_events" GROUP BY "id", "_seq" HAVING COUNT(*) > 1;
-- reconcile 7/8: take out the losers of each tie: a delete beats an upsert; else a stored event beats its repeat
INSERT INTO "__scd2c_losers" WITH "ranked" AS (
  SELECT e.*, ROW_NUMBER() OVER tie AS "_rank", e."_deleted" = FIRST_VALUE(e."_deleted") OVER tie AS "_same_kind",
    CONCAT_WS(', ', CASE WHEN e."name" IS DISTINCT FROM FIRST_VALUE(e."name") OVER tie THEN '"name"' END,
      CASE WHEN e."city" IS DISTINCT FROM FIRST_VALUE(e."city") OVER tie THEN '"city"' END) AS "_differences",
    FIRST_VALUE(CASE WHEN e."_origin" = 'new' THEN e."_arrival" END) OVER tie AS "_rival",
    FIRST_VALUE(CASE WHEN e."_origin" = 'new' THEN getvariable('scd2c_batch') ELSE e."_arrival" END) OVER tie
      AS "_original"
  FROM "__scd2c_ties" AS t JOIN "__scd2c_events" AS e ON e."id" = t."id" AND e."_seq" = t."_seq"
  WINDOW tie AS (PARTITION BY e."id", e."_seq" ORDER BY e."_deleted" DESC, e."_origin" = 'new', e."_arrival"))
SELECT "id", "_seq", "_origin", "_arrival", "_deleted", "name", "city", "seq", "_old_first", "_old_end",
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
  SELECT *, LEAD("_seq") OVER by_key AS "_next",
    FIRST_VALUE(CASE WHEN "_origin" = 'anchor' THEN "_old_first" ELSE "_seq" END) OVER by_key AS "_key_first",
    "_deleted" OR COALESCE(LEAD("_deleted") OVER by_key, TRUE) OR "name" IS DISTINCT FROM LEAD("name") OVER by_key
      OR "city" IS DISTINCT FROM LEAD("city") OVER by_key AS "_ends_run"
  FROM "__scd2c_events" WINDOW by_key AS (PARTITION BY "id" ORDER BY "_seq")),
"placed" AS (
  SELECT "id", "_seq", "_origin", "_arrival", "_deleted", "name", "city", "seq", "_old_first", "_old_end",
    COALESCE(LAG("_next") OVER run_ends, "_key_first") AS "_first", "_next" AS "_end",
    CASE WHEN "_ends_run" AND NOT "_deleted" THEN 'target' ELSE 'aux' END AS "_goes_to"
  FROM "marked" WINDOW run_ends AS (PARTITION BY "id" ORDER BY "_ends_run" DESC, "_seq"))
SELECT *, "_origin" = 'anchor'
  OR ("_origin" = 'target' AND "_goes_to" = 'target' AND "_first" IS NOT DISTINCT FROM "_old_first") AS "_replaced"
FROM "placed" WHERE CASE WHEN "_origin" IN ('anchor', 'target')
  THEN "_goes_to" <> 'target' OR ("_first", "_end") IS DISTINCT FROM ("_old_first", "_old_end")
  WHEN "_origin" = 'aux' THEN "_goes_to" <> 'aux' ELSE TRUE END;
-- tag 2/2: send the stored events that gave way nowhere
INSERT INTO "__scd2c_tagged"
SELECT "id", "_seq", "_origin", "_arrival", "_deleted", "name", "city", "seq", "_old_first", "_old_end", NULL, NULL,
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
  ("id", "__scd2c_seq", "__scd2c_batch", "__scd2c_deleted", "name", "city", "seq", "__scd2c_arrival", "__scd2c_until")
SELECT "id", "_seq", CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END, "_deleted",
  "name", "city", "seq", CASE WHEN "_origin" = 'new' THEN "_arrival" ELSE 9223372036854775807 END,
  getvariable('scd2c_batch')
FROM "__scd2c_losers" WHERE "_origin" IN ('target', 'aux') OR ("_origin" = 'new' AND "_original" IS NULL);
-- merge-aux 3/4: remove the aux rows that are promoted to the target or no longer needed
DELETE FROM "people__scd2c_aux" AS t USING "__scd2c_tagged" AS s
WHERE s."_origin" = 'aux' AND t."id" = s."id" AND t."__scd2c_seq" = s."_seq";
-- merge-aux 4/4: add the no-op upserts and tombstones, and the rows demoted from the target
INSERT INTO "people__scd2c_aux" ("id", "__scd2c_deleted", "name", "city", "seq", "__scd2c_seq", "__scd2c_batch")
SELECT "id", "_deleted", "name", "city", "seq", "_seq",
  CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END
FROM "__scd2c_tagged" WHERE "_goes_to" = 'aux' ORDER BY "_seq";

-- merge-target 1/1: take out the rows that are demoted or changed, and write the new and changed ones
DELETE FROM "people" AS t USING "__scd2c_tagged" AS s
WHERE s."_origin" IN ('anchor', 'target') AND t."id" = s."id" AND t."__START_AT" = s."_old_first";
INSERT INTO "people" ("id", "name", "city", "seq", "__START_AT", "__END_AT", "__scd2c_seq", "__scd2c_batch")
SELECT "id", "name", "city", "seq", "_first", "_end", "_seq",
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
WITH "input" AS (
  SELECT COUNT(*) AS "events", getvariable('scd2c_late') AS "late" FROM "__scd2c_input"
  WHERE getvariable('scd2c_slice') = 0),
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
