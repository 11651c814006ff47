-- Adopt old as adopted, for duckdb. Written by scd2c.
--
-- A client must stop at the first error:
--   duckdb -bail FILE.duckdb < this.sql

-- the settings that these statements rely on
SET autoinstall_known_extensions = false;
SET TimeZone = 'UTC';
SET preserve_insertion_order = false;

-- prepare 1/16: refuse a table that is not this flow's, and a flow that has lost a table
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  WITH "columns_found" AS (
    SELECT COUNT(CASE WHEN LOWER("table_name") = 'adopted__scd2c_flow' THEN 1 END) AS "flow",
      COUNT(CASE WHEN LOWER("table_name") = 'adopted__scd2c_ledger' THEN 1 END) AS "ledger",
      COUNT(CASE WHEN LOWER("table_name") = 'adopted' THEN 1 END) AS "target",
      COUNT(CASE WHEN LOWER("table_name") = 'adopted' AND "column_name" = '__scd2c_batch' THEN 1 END) AS "target_mark",
      COUNT(CASE WHEN LOWER("table_name") = 'adopted__scd2c_aux' THEN 1 END) AS "aux"
    FROM "information_schema"."columns" WHERE (table_catalog = current_database()
      AND lower(table_schema) = lower(current_schema())
      AND lower(table_name) IN ('adopted__scd2c_flow', 'adopted__scd2c_ledger', 'adopted', 'adopted__scd2c_aux')))
  SELECT CASE WHEN "target" > 0 AND ("target_mark" = 0 OR "flow" = 0)
    THEN 'the table adopted exists and is not this flow''s'
    WHEN "target" = 0 AND "ledger" > 0 THEN 'the flow''s table adopted has been dropped'
    ELSE 'the flow''s table adopted__scd2c_aux has been dropped' END ||
    '; choose another name; scd2c adopt takes over an existing history, and scd2c reset '
    'starts a flow again; scd2c migrate follows a change of state_schema'
  FROM "columns_found"
  WHERE ("target" > 0 AND ("target_mark" = 0 OR "flow" = 0)) OR ("ledger" > 0 AND ("target" = 0 OR "aux" = 0)))];
-- prepare 2/16: the flow's meaning, which later runs must share
CREATE TABLE IF NOT EXISTS "adopted__scd2c_flow"
  ("format_version" BIGINT NOT NULL, "fingerprint" VARCHAR NOT NULL, "meaning" VARCHAR NOT NULL, "migration" VARCHAR);
-- prepare 3/16: if the flow is new, store its meaning
INSERT INTO "adopted__scd2c_flow" ("format_version", "fingerprint", "meaning")
WITH "known" AS (SELECT COUNT(*) AS "stored" FROM "adopted__scd2c_flow")
SELECT 3, '71db0a7c770c4a83aeede733dcfff0ad2ad116f2ad7e4ccbce5ef3c7155df8a7',
  '{"target":{"name":"adopted"},"scd":2,"columns":[{"name":"id","type":"bigint",'
    '"stored":true},{"name":"name","type":"text","stored":true,"tracked":true},'
    '{"name":"city","type":"text","stored":true,"tracked":true},{"name":"seq",'
    '"type":"bigint","stored":true}],"keys":["id"],"sequence_by":[{"text":"\"seq\""}],'
    '"output":{"start":"__START_AT","end":"__END_AT"}}'
FROM "known" WHERE "stored" = 0;
-- prepare 4/16: refuse a flow whose stored meaning is another
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'the stored meaning of adopted is not the one that this SQL was compiled for; run '
    'scd2c migrate, then compile again with --db'
  FROM "adopted__scd2c_flow" WHERE "migration" IS NOT NULL OR "format_version" > 3
    OR "fingerprint" <> '71db0a7c770c4a83aeede733dcfff0ad2ad116f2ad7e4ccbce5ef3c7155df8a7')];
-- prepare 5/16: upgrade a flow of an earlier format
UPDATE "adopted__scd2c_flow" AS t SET "format_version" = 3 WHERE t."format_version" < 3;
-- prepare 6/16: one row for each version
CREATE TABLE IF NOT EXISTS "adopted" ("id" BIGINT NOT NULL, "name" VARCHAR, "city" VARCHAR, "seq" BIGINT,
  "__START_AT" BIGINT NOT NULL, "__END_AT" BIGINT, "__scd2c_seq" BIGINT NOT NULL, "__scd2c_batch" BIGINT NOT NULL);
-- prepare 7/16: the events that the target does not show: no-op upserts and tombstones
CREATE TABLE IF NOT EXISTS "adopted__scd2c_aux" ("id" BIGINT NOT NULL, "__scd2c_seq" BIGINT NOT NULL,
  "__scd2c_deleted" BOOLEAN NOT NULL, "name" VARCHAR, "city" VARCHAR, "seq" BIGINT, "__scd2c_batch" BIGINT NOT NULL);
-- prepare 8/16: the events that target and aux have dropped, for undo
CREATE TABLE IF NOT EXISTS "adopted__scd2c_undo" ("id" BIGINT NOT NULL, "__scd2c_seq" BIGINT NOT NULL,
  "__scd2c_batch" BIGINT NOT NULL, "__scd2c_arrival" BIGINT NOT NULL, "__scd2c_until" BIGINT NOT NULL,
  "__scd2c_repeats" BIGINT, "__scd2c_deleted" BOOLEAN, "name" VARCHAR, "city" VARCHAR, "seq" BIGINT);
-- prepare 9/16: up to which batch there are no undo records, and why
CREATE TABLE IF NOT EXISTS "adopted__scd2c_undo_limits" ("reason" VARCHAR NOT NULL, "batch" BIGINT NOT NULL);
-- prepare 10/16: one row for each batch applied
CREATE TABLE IF NOT EXISTS "adopted__scd2c_ledger" ("batch" BIGINT, "batch_id" VARCHAR NOT NULL,
  "kind" VARCHAR NOT NULL, "token" VARCHAR NOT NULL, "applied_at" TIMESTAMPTZ NOT NULL, "content" VARCHAR,
  "source" VARCHAR, "only_for_sink" VARCHAR, "events" BIGINT, "skipped" BIGINT, "quarantined" BIGINT, "too_old" BIGINT,
  "forgotten" BIGINT, "repeated" BIGINT, "overruled" BIGINT, "late" BIGINT, "opened" BIGINT, "closed" BIGINT,
  "corrected" BIGINT, UNIQUE ("batch_id"), PRIMARY KEY ("batch"));
-- prepare 11/16: note the last batch without undo records, once
INSERT INTO "adopted__scd2c_undo_limits" ("reason", "batch")
WITH "so_far" AS (SELECT COALESCE(MAX("batch"), 0) AS "last_batch" FROM "adopted__scd2c_ledger")
SELECT 'began', "last_batch" FROM "so_far" LEFT JOIN "adopted__scd2c_undo_limits" ON "reason" = 'began'
WHERE "reason" IS NULL;
-- prepare 12/16: a work table for the old table's versions
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_adopted" ("_arrival" BIGINT NOT NULL, "id" BIGINT, "name" VARCHAR,
  "city" VARCHAR, "seq" BIGINT, "_from" BIGINT, "_to" BIGINT, "_problem" VARCHAR, "_deleted" BOOLEAN);
-- prepare 13/16: a work table for those versions, each with the start of the next
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_ordered" ("_arrival" BIGINT NOT NULL, "id" BIGINT, "name" VARCHAR,
  "city" VARCHAR, "seq" BIGINT, "_from" BIGINT, "_to" BIGINT, "_problem" VARCHAR, "_deleted" BOOLEAN, "_next" BIGINT,
  "_marked" BOOLEAN);
-- prepare 14/16: a work table for the batch's events, and the stored ones that they can affect
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_events" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'target') NOT NULL, "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL,
  "name" VARCHAR, "city" VARCHAR, "seq" BIGINT, "_old_first" BIGINT, "_old_end" BIGINT);
-- prepare 15/16: a work table for the events that must be written or removed
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_tagged" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'target') NOT NULL, "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL,
  "name" VARCHAR, "city" VARCHAR, "seq" BIGINT, "_old_first" BIGINT, "_old_end" BIGINT, "_first" BIGINT, "_end" BIGINT,
  "_goes_to" ENUM('aux', 'nowhere', 'target') NOT NULL, "_replaced" BOOLEAN NOT NULL);
-- prepare 16/16: a work table for the events that give way to another
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_losers" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'target') NOT NULL, "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL,
  "name" VARCHAR, "city" VARCHAR, "seq" BIGINT, "_old_first" BIGINT, "_old_end" BIGINT, "_fate" VARCHAR NOT NULL,
  "_differences" VARCHAR, "_rival" BIGINT, "_original" BIGINT, "_previous" BIGINT);

-- everything up to COMMIT happens whole or not at all
BEGIN;

-- ledger 1/2: take the next batch number
SET VARIABLE scd2c_batch = (SELECT COALESCE(MAX("batch"), 0) + 1 FROM "adopted__scd2c_ledger");
-- ledger 2/2: enter the batch: the keys stop a second writer or a second go, and the token names it to sinks
INSERT INTO "adopted__scd2c_ledger" ("batch", "batch_id", "kind", "token", "applied_at")
SELECT getvariable('scd2c_batch'), 'scd2c adopt ' || CAST(getvariable('scd2c_batch') AS VARCHAR), 'adopt',
  sha256(CAST(uuid() AS VARCHAR)), CAST(now() AS TIMESTAMPTZ);

-- reconcile 1/10: refuse a flow that is not new
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'the flow adopted has batches already, and only a new flow can adopt; give the spec '
    'another target, or scd2c reset this one'
  FROM "adopted__scd2c_ledger" WHERE "batch" > 1 LIMIT 1)];

-- read 1/1: read old
INSERT INTO "__scd2c_adopted" WITH "source_rows" AS (
  SELECT CAST(s."id" AS VARCHAR) AS "_text_1", CAST(s."name" AS VARCHAR) AS "_text_2",
    CAST(s."city" AS VARCHAR) AS "_text_3", CAST(s."valid_from" AS VARCHAR) AS "_text_4",
    CAST(s."valid_to" AS VARCHAR) AS "_text_5"
  FROM "old" AS s),
"typed" AS (
  SELECT "_text_1", CASE WHEN
    (regexp_full_match("_text_1", '[+-]?[0-9]{1,30}([.]0*)?') AND TRY_CAST("_text_1" AS BIGINT) IS NOT NULL)
    THEN CAST("_text_1" AS BIGINT) END AS "id", "_text_2", "_text_2" AS "name", "_text_3", "_text_3" AS "city",
    "_text_4", CASE WHEN
      (regexp_full_match("_text_4", '[+-]?[0-9]{1,30}([.]0*)?') AND TRY_CAST("_text_4" AS BIGINT) IS NOT NULL)
      THEN CAST("_text_4" AS BIGINT) END AS "valid_from", "_text_5",
    CASE WHEN (regexp_full_match("_text_5", '[+-]?[0-9]{1,30}([.]0*)?') AND TRY_CAST("_text_5" AS BIGINT) IS NOT NULL)
      THEN CAST("_text_5" AS BIGINT) END AS "valid_to", ROW_NUMBER() OVER as_read AS "_arrival"
  FROM "source_rows" WINDOW as_read AS ())
SELECT "_arrival", "id", "name", "city", "valid_from", "valid_from", "valid_to",
  CASE WHEN "id" IS NULL AND "_text_1" IS NOT NULL
    THEN ('column "id": "' || SUBSTRING("_text_1", 1, 80) || '" does not fit the type bigint')
    WHEN "valid_from" IS NULL AND "_text_4" IS NOT NULL
      THEN ('column "valid_from": "' || SUBSTRING("_text_4", 1, 80) || '" does not fit the type bigint')
    WHEN "valid_to" IS NULL AND "_text_5" IS NOT NULL
      THEN ('column "valid_to": "' || SUBSTRING("_text_5", 1, 80) || '" does not fit the type bigint') END
    AS "_problem", FALSE AS "_deleted"
FROM "typed";

-- reconcile 2/10: refuse a bad row
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'table old, at id = ' || COALESCE(CAST("id" AS VARCHAR), 'NULL') || ': ' ||
    COALESCE("_problem", 'a key or the start is NULL') || '; correct the old table, or the types in columns'
  FROM "__scd2c_adopted" WHERE "_problem" IS NOT NULL OR "id" IS NULL OR "_from" IS NULL ORDER BY "_arrival" LIMIT 1)];
-- reconcile 3/10: find the unit of the starts and ends
SET VARIABLE scd2c_grain = (SELECT MIN(1) FROM "__scd2c_adopted");
-- reconcile 4/10: order each key's versions, leaving out repeats and those of no length
INSERT INTO "__scd2c_ordered" WITH "compared" AS (
  SELECT *, "name" IS NOT DISTINCT FROM LAG("name") OVER by_key AND "city" IS NOT DISTINCT FROM LAG("city") OVER by_key
    AND "seq" IS NOT DISTINCT FROM LAG("seq") OVER by_key AND "_from" IS NOT DISTINCT FROM LAG("_from") OVER by_key
    AND "_to" IS NOT DISTINCT FROM LAG("_to") OVER by_key
    AND "_deleted" IS NOT DISTINCT FROM LAG("_deleted") OVER by_key AS "_is_repeat"
  FROM "__scd2c_adopted" WHERE "_from" IS DISTINCT FROM "_to"
  WINDOW by_key AS (PARTITION BY "id" ORDER BY "_from", "_arrival"))
SELECT "_arrival", "id", "name", "city", "seq", "_from", "_to", "_problem", "_deleted",
  LEAD("_from") OVER by_key AS "_next", LEAD("_deleted") OVER by_key AS "_marked"
FROM "compared" WHERE NOT "_is_repeat" WINDOW by_key AS (PARTITION BY "id" ORDER BY "_from", "_arrival");

-- verify 1/1: the intervals of old overlap, or end before they start
WITH "wrong" AS (
  SELECT DISTINCT "id" FROM "__scd2c_ordered"
  WHERE "_to" < "_from" OR "_next" < "_to" OR ("_to" IS NULL AND "_next" IS NOT NULL))
SELECT 'id = ' || COALESCE(CAST("id" AS VARCHAR), 'NULL') AS "__scd2c_key" FROM "wrong" ORDER BY "id" LIMIT 21;

-- reconcile 5/10: refuse overlaps
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'intervals overlap for id = ' || COALESCE(CAST("id" AS VARCHAR), 'NULL') ||
    '; correct them in a copy of the table, and adopt that'
  FROM "__scd2c_ordered" WHERE "_to" < "_from" OR "_next" < "_to" OR ("_to" IS NULL AND "_next" IS NOT NULL)
  ORDER BY "id" LIMIT 1)];
-- reconcile 6/10: refuse a history in which all keys have ended
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  WITH "last_ends" AS (
    SELECT MAX("_to") AS "_to" FROM "__scd2c_ordered" WHERE "_next" IS NULL
    HAVING COUNT(*) = COUNT("_to") AND MAX("_to") IS NOT NULL)
  SELECT 'table old has no current row: its last keys end at ' || CAST("_to" AS VARCHAR) ||
    '; if that stands for no end, give it as --open-end; if not, give a later one'
  FROM "last_ends" LIMIT 1)];
-- reconcile 7/10: refuse ends that seem to be inclusive
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  WITH "followed" AS (
    SELECT "_from", "_to", LEAD("_from") OVER by_key AS "_next" FROM "__scd2c_adopted"
    WINDOW by_key AS (PARTITION BY "id" ORDER BY "_from")),
  "gaps" AS (SELECT MIN("_next" - "_to") AS "_least_gap" FROM "followed" WHERE "_next" > "_from")
  SELECT 'in table old no version starts where the one before ends, so valid_to seems to be a '
    'version''s last moment; if it is, give --inclusive-ends; if the keys really were '
    'gone in between, give --inclusive-ends=false'
  FROM "gaps" WHERE "_least_gap" BETWEEN 1 AND getvariable('scd2c_grain') LIMIT 1)];
-- reconcile 8/10: take an upsert at each version's start
INSERT INTO "__scd2c_events"
SELECT "id", "_from", 'new', "_arrival", FALSE AS "_deleted", "name", "city", "seq", NULL, NULL FROM "__scd2c_ordered"
WHERE NOT "_deleted";
-- reconcile 9/10: take a delete for each row that marks one
INSERT INTO "__scd2c_events"
SELECT "id", "_from", 'new', "_arrival", TRUE AS "_deleted", NULL, NULL, NULL, NULL, NULL FROM "__scd2c_ordered"
WHERE "_deleted";
-- reconcile 10/10: take a delete at the start of each gap
INSERT INTO "__scd2c_events"
SELECT "id", "_to", 'new', "_arrival", TRUE AS "_deleted", NULL, NULL, NULL, NULL, NULL FROM "__scd2c_ordered"
WHERE "_to" IS NOT NULL AND "_to" IS DISTINCT FROM "_next";

-- summary 1/3: count the rows that have a length
SET VARIABLE scd2c_lasting = (SELECT COUNT(*) FROM "__scd2c_adopted" WHERE "_from" IS DISTINCT FROM "_to");
-- summary 2/3: count the gaps between versions, the rows that mark one, those of them that end a version, all rows, and
-- repeats
SELECT COUNT(CASE WHEN "_to" < "_next" THEN 1 END) AS "value_1", COUNT(CASE WHEN "_deleted" THEN 1 END) AS "value_2",
  COUNT(CASE WHEN NOT "_deleted" AND "_marked" AND "_to" = "_next" THEN 1 END) AS "value_3", COUNT(*) AS "value_4",
  getvariable('scd2c_lasting') - COUNT(*) AS "value_5"
FROM "__scd2c_ordered";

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

-- merge-aux 1/2: remove the aux rows that are promoted to the target or no longer needed
DELETE FROM "adopted__scd2c_aux" AS t USING "__scd2c_tagged" AS s
WHERE s."_origin" = 'aux' AND t."id" = s."id" AND t."__scd2c_seq" = s."_seq";
-- merge-aux 2/2: add the no-op upserts and tombstones, and the rows demoted from the target
INSERT INTO "adopted__scd2c_aux" ("id", "__scd2c_deleted", "name", "city", "seq", "__scd2c_seq", "__scd2c_batch")
SELECT "id", "_deleted", "name", "city", "seq", "_seq",
  CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END
FROM "__scd2c_tagged" WHERE "_goes_to" = 'aux' ORDER BY "_seq";

-- merge-target 1/1: take out the rows that are demoted or changed, and write the new and changed ones
DELETE FROM "adopted" AS t USING "__scd2c_tagged" AS s
WHERE s."_origin" IN ('anchor', 'target') AND t."id" = s."id" AND t."__START_AT" = s."_old_first";
INSERT INTO "adopted" ("id", "name", "city", "seq", "__START_AT", "__END_AT", "__scd2c_seq", "__scd2c_batch")
SELECT "id", "name", "city", "seq", "_first", "_end", "_seq",
  CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END
FROM "__scd2c_tagged" WHERE "_goes_to" = 'target' ORDER BY "_end";

-- summary 3/3: count what the batch did
UPDATE "adopted__scd2c_ledger" AS t
SET "events" = s."events", "skipped" = s."skipped", "opened" = s."opened", "closed" = s."closed",
  "corrected" = s."corrected"
FROM (
  WITH "old_rows" AS (
    SELECT COUNT(*) AS "events", COUNT(CASE WHEN "_from" = "_to" THEN 1 END) AS "skipped" FROM "__scd2c_adopted"),
  "versions" AS (
    SELECT GREATEST(COUNT(CASE WHEN "_goes_to" = 'target' THEN 1 END) -
      COUNT(CASE WHEN "_origin" IN ('anchor', 'target') THEN 1 END), 0) AS "opened",
      GREATEST(COUNT(CASE WHEN "_goes_to" = 'target' THEN "_end" END) - COUNT("_old_end"), 0) AS "closed",
      COUNT(CASE WHEN "_old_end" IS NOT NULL OR ("_origin" = 'target' AND "_goes_to" <> 'aux' AND NOT "_replaced")
        THEN 1 END) AS "corrected"
    FROM "__scd2c_tagged")
  SELECT * FROM "old_rows" JOIN "versions" ON TRUE) AS s
WHERE t."batch" = getvariable('scd2c_batch');

COMMIT;
