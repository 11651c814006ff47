-- The SCD type 1 flow people, keyed by id, for duckdb. Written by scd2c.
--
-- Each run of this script applies the table changes as one batch.
--
-- An event's _origin is the batch (new), the target, or aux. An anchor is a key's last target row before its new
-- events, and stands for everything earlier. _arrival is a new event's place in the batch, or a stored one's batch.
-- _goes_to is where an event belongs, and _replaced marks an old row whose primary key a new row takes.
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
SELECT 3, 'bd1f162b8d97b72d5589338b20092fac028c39bb8005ce3427e1f0b44161185d',
  '{"target":{"name":"people"},"scd":1,"columns":[{"name":"id","type":"bigint",'
    '"stored":true},{"name":"name","type":"text","stored":true},{"name":"seq",'
    '"type":"bigint","stored":true}],"keys":["id"],"sequence_by":[{"text":"\"seq\""}],'
    '"output":{}}'
FROM "known" WHERE "stored" = 0;
-- prepare 4/19: refuse a flow whose stored meaning is another
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'the stored meaning of people is not the one that this SQL was compiled for; run '
    'scd2c migrate, then compile again with --db'
  FROM "people__scd2c_flow" WHERE "migration" IS NOT NULL OR "format_version" > 3
    OR "fingerprint" <> 'bd1f162b8d97b72d5589338b20092fac028c39bb8005ce3427e1f0b44161185d')];
-- prepare 5/19: upgrade a flow of an earlier format
UPDATE "people__scd2c_flow" AS t SET "format_version" = 3 WHERE t."format_version" < 3;
-- prepare 6/19: each key's current row
CREATE TABLE IF NOT EXISTS "people"
  ("id" BIGINT NOT NULL, "name" VARCHAR, "seq" BIGINT, "__scd2c_seq" BIGINT NOT NULL, "__scd2c_batch" BIGINT NOT NULL);
-- prepare 7/19: the events that the target does not show: no-op upserts and tombstones
CREATE TABLE IF NOT EXISTS "people__scd2c_aux" ("id" BIGINT NOT NULL, "__scd2c_seq" BIGINT NOT NULL,
  "__scd2c_deleted" BOOLEAN NOT NULL, "name" VARCHAR, "seq" BIGINT, "__scd2c_batch" BIGINT NOT NULL);
-- prepare 8/19: the events that target and aux have dropped, for undo
CREATE TABLE IF NOT EXISTS "people__scd2c_undo" ("id" BIGINT NOT NULL, "__scd2c_seq" BIGINT NOT NULL,
  "__scd2c_batch" BIGINT NOT NULL, "__scd2c_arrival" BIGINT NOT NULL, "__scd2c_until" BIGINT NOT NULL,
  "__scd2c_repeats" BIGINT, "__scd2c_deleted" BOOLEAN, "name" VARCHAR, "seq" BIGINT);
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
-- prepare 12/19: refuse a source column that the flow does not know
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'table changes has the unknown column "' || CAST("column_name" AS VARCHAR) ||
    '"; add it to columns, or set on_new_column: ignore'
  FROM "information_schema"."columns" WHERE (table_catalog = current_database()
    AND lower(table_schema) = lower(current_schema()) AND lower(table_name) IN ('changes'))
    AND NOT (LOWER(CAST("column_name" AS VARCHAR)) IN ('id', 'name', 'seq'))
  ORDER BY CAST("column_name" AS VARCHAR) LIMIT 1)];
-- prepare 13/19: a work table for the batch as it came
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_input" ("_arrival" BIGINT NOT NULL, "_problem" VARCHAR, "_place" VARCHAR,
  "_record" VARCHAR, "id" BIGINT, "name" VARCHAR, "seq" BIGINT);
-- prepare 14/19: a work table for the batch's events, and the stored ones that they can affect
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_events" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'target') NOT NULL, "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL,
  "name" VARCHAR, "seq" BIGINT, "_row" BIGINT);
-- prepare 15/19: a work table for how far back each touched key must be read
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_reach"
  ("id" BIGINT NOT NULL, "_anchor" BIGINT, "_anchor_open" BOOLEAN NOT NULL);
-- prepare 16/19: a work table for the keys and sequences that several events share
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_ties" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL);
-- prepare 17/19: a work table for the events that give way to another
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_losers" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'target') NOT NULL, "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL,
  "name" VARCHAR, "seq" BIGINT, "_row" BIGINT, "_fate" VARCHAR NOT NULL, "_differences" VARCHAR, "_rival" BIGINT,
  "_original" BIGINT, "_previous" BIGINT);
-- prepare 18/19: a work table for the events that must be written or removed
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_tagged" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'target') NOT NULL, "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL,
  "name" VARCHAR, "seq" BIGINT, "_row" BIGINT, "_goes_to" ENUM('aux', 'nowhere', 'target') NOT NULL,
  "_replaced" BOOLEAN NOT NULL);
-- prepare 19/19: the batch's id, the digest of its content if it has one, and where it comes from
SET VARIABLE scd2c_batch_id = CAST(uuid() AS VARCHAR);
SET VARIABLE scd2c_content = CAST(NULL AS VARCHAR);
SET VARIABLE scd2c_source = 'table changes';

-- read 1/1: read all of changes, noting each value that does not fit its type
INSERT INTO "__scd2c_input" WITH "source_rows" AS (
  SELECT CAST(s."id" AS VARCHAR) AS "_text_1", CAST(s."name" AS VARCHAR) AS "_text_2",
    CAST(s."seq" AS VARCHAR) AS "_text_3"
  FROM "changes" AS s),
"typed" AS (
  SELECT "_text_1", CASE WHEN
    (regexp_full_match("_text_1", '[+-]?[0-9]{1,30}([.]0*)?') AND TRY_CAST("_text_1" AS BIGINT) IS NOT NULL)
    THEN CAST("_text_1" AS BIGINT) END AS "id", "_text_2", "_text_2" AS "name", "_text_3",
    CASE WHEN (regexp_full_match("_text_3", '[+-]?[0-9]{1,30}([.]0*)?') AND TRY_CAST("_text_3" AS BIGINT) IS NOT NULL)
      THEN CAST("_text_3" AS BIGINT) END AS "seq", ROW_NUMBER() OVER as_read AS "_arrival"
  FROM "source_rows" WINDOW as_read AS ())
SELECT "_arrival", CASE WHEN "id" IS NULL AND "_text_1" IS NOT NULL
  THEN ('column "id": "' || SUBSTRING("_text_1", 1, 80) || '" does not fit the type bigint')
  WHEN "seq" IS NULL AND "_text_3" IS NOT NULL
    THEN ('column "seq": "' || SUBSTRING("_text_3", 1, 80) || '" does not fit the type bigint') END AS "_problem", NULL,
  CASE WHEN CASE WHEN "id" IS NULL AND "_text_1" IS NOT NULL
    THEN ('column "id": "' || SUBSTRING("_text_1", 1, 80) || '" does not fit the type bigint')
    WHEN "seq" IS NULL AND "_text_3" IS NOT NULL
      THEN ('column "seq": "' || SUBSTRING("_text_3", 1, 80) || '" does not fit the type bigint') END IS NOT NULL
    THEN CONCAT_WS(', ', ('id = ' || COALESCE(('"' || "_text_1" || '"'), 'NULL')),
      ('name = ' || COALESCE(('"' || "_text_2" || '"'), 'NULL')),
      ('seq = ' || COALESCE(('"' || "_text_3" || '"'), 'NULL'))) END AS "_record", "id", "name", "seq"
FROM "typed";

-- everything up to COMMIT happens whole or not at all
BEGIN;

-- ledger 1/3: take the next batch number
SET VARIABLE scd2c_batch = (SELECT COALESCE(MAX("batch"), 0) + 1 FROM "people__scd2c_ledger");

-- reconcile 1/8: refuse the batch if a row is bad
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'table changes: ' || CASE WHEN "_problem" IS NOT NULL THEN "_problem"
    WHEN "id" IS NULL THEN 'the key column "id" is NULL' ELSE 'the sequence column "seq" is NULL' END || ', in the row '
    || SUBSTRING(COALESCE("_record",
      CONCAT_WS(', ', ('id = ' || COALESCE(CAST("id" AS VARCHAR), 'NULL')),
        ('name = ' || COALESCE(('"' || "name" || '"'), 'NULL')),
        ('seq = ' || COALESCE(CAST("seq" AS VARCHAR), 'NULL')))), 1, 400) ||
    '; correct the row or the spec, or set on_bad_row: quarantine to apply the other rows'
  FROM "__scd2c_input" WHERE "_problem" IS NOT NULL OR "id" IS NULL OR "seq" IS NULL ORDER BY "_arrival" LIMIT 1)];
-- reconcile 2/8: take the batch's upserts, and then any deletes without their values
INSERT INTO "__scd2c_events"
SELECT "id", "seq", 'new', "_arrival", FALSE AS "_deleted", "name", "seq", NULL FROM "__scd2c_input";
-- reconcile 3/8: find each key's anchor: its latest target row from before all of its new events
INSERT INTO "__scd2c_reach" WITH "touched_keys" AS (
  SELECT "id", MIN("_seq") AS "_seq" FROM "__scd2c_events" WHERE getvariable('scd2c_batch') > 1 GROUP BY "id")
SELECT k."id", MAX(t."__scd2c_seq") AS "_anchor", MAX(t."__scd2c_seq" IS NOT NULL) AS "_anchor_open"
FROM "touched_keys" AS k LEFT JOIN "people" AS t ON t."id" = k."id" AND t."__scd2c_seq" < k."_seq" GROUP BY k."id";
-- reconcile 4/8: gather the anchors, and the target rows after them
INSERT INTO "__scd2c_events"
SELECT t."id", t."__scd2c_seq",
  CASE WHEN t."__scd2c_seq" IS NOT DISTINCT FROM r."_anchor" THEN 'anchor' ELSE 'target' END AS "_origin",
  t."__scd2c_batch", FALSE AS "_deleted", t."name", t."seq", t.rowid
FROM "__scd2c_reach" AS r JOIN "people" AS t ON t."id" = r."id"
WHERE r."_anchor" IS NULL OR t."__scd2c_seq" >= r."_anchor";
-- reconcile 5/8: gather the aux rows after the anchors; an anchor that is current has none
INSERT INTO "__scd2c_events"
SELECT a."id", a."__scd2c_seq", 'aux', a."__scd2c_batch", a."__scd2c_deleted", a."name", a."seq", a.rowid
FROM "__scd2c_reach" AS r JOIN "people__scd2c_aux" AS a ON a."id" = r."id"
WHERE NOT r."_anchor_open" AND (r."_anchor" IS NULL OR a."__scd2c_seq" > r."_anchor");
-- reconcile 6/8: find the events that share a key and a sequence
INSERT INTO "__scd2c_ties" SELECT "id", "_seq" FROM "__scd2c_events" GROUP BY "id", "_seq" HAVING COUNT(*) > 1;
-- reconcile 7/8: take out the losers of each tie: a delete beats an upsert; else a stored event beats its repeat
INSERT INTO "__scd2c_losers" WITH "ranked" AS (
  SELECT e.*, ROW_NUMBER() OVER tie AS "_rank", e."_deleted" = FIRST_VALUE(e."_deleted") OVER tie AS "_same_kind",
    CONCAT_WS(', ', CASE WHEN e."name" IS DISTINCT FROM FIRST_VALUE(e."name") OVER tie THEN '"name"' END)
      AS "_differences",
    FIRST_VALUE(CASE WHEN e."_origin" = 'new' THEN e."_arrival" END) OVER tie AS "_rival",
    FIRST_VALUE(CASE WHEN e."_origin" = 'new' THEN getvariable('scd2c_batch') ELSE e."_arrival" END) OVER tie
      AS "_original"
  FROM "__scd2c_ties" AS t JOIN "__scd2c_events" AS e ON e."id" = t."id" AND e."_seq" = t."_seq"
  WINDOW tie AS (PARTITION BY e."id", e."_seq" ORDER BY e."_deleted" DESC, e."_origin" = 'new', e."_arrival"))
SELECT "id", "_seq", "_origin", "_arrival", "_deleted", "name", "seq", "_row",
  CASE WHEN NOT "_same_kind" THEN 'overruled' WHEN "_differences" = '' THEN 'repeat' ELSE 'conflict' END AS "_fate",
  "_differences", "_rival", CASE WHEN "_same_kind" AND "_differences" = '' THEN "_original" END AS "_original",
  (SELECT "batch" FROM "people__scd2c_ledger" WHERE "kind" = 'events' ORDER BY "batch" DESC LIMIT 1) AS "_previous"
FROM "ranked" WHERE "_rank" > 1;
DELETE FROM "__scd2c_events" AS t USING "__scd2c_losers" AS s
WHERE t."id" = s."id" AND t."_seq" = s."_seq" AND t."_origin" = s."_origin" AND t."_arrival" = s."_arrival";
-- reconcile 8/8: refuse the batch if two upserts of a tie differ, unless later events supersede them
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  WITH "conflicts" AS (
    SELECT l."id", l."_seq", l."_origin", l."_arrival", MAX(l."_differences") AS "_differences",
      MAX(l."_rival") AS "_rival", COUNT(CASE WHEN e."_seq" > l."_seq" THEN 1 END) = 0 AS "_shows"
    FROM "__scd2c_losers" AS l JOIN "__scd2c_events" AS e ON e."id" = l."id" AND e."_seq" >= l."_seq"
    WHERE l."_fate" = 'conflict' GROUP BY l."id", l."_seq", l."_origin", l."_arrival")
  SELECT 'two upserts for id = ' || CAST("id" AS VARCHAR) || ' at seq = ' || CAST("_seq" AS VARCHAR) || ' differ in ' ||
    "_differences" ||
    CASE WHEN "_origin" <> 'new' OR "_rival" IS NULL THEN ' (one came in an earlier batch)' ELSE '' END ||
    '; add a column that orders them to sequence_by, or set on_tie: last to let the '
    'later arrival win; if an earlier batch was wrong, scd2c undo takes it back'
  FROM "conflicts" WHERE "_shows" ORDER BY "id", "_seq", "_origin", "_arrival" LIMIT 1)];

-- tag 1/2: send each key's latest event to the target, or to aux if it is a delete; keep only what changes
INSERT INTO "__scd2c_tagged" WITH "placed" AS (
  SELECT *, CASE WHEN ROW_NUMBER() OVER newest_first = 1 AND NOT "_deleted" THEN 'target'
    WHEN ROW_NUMBER() OVER newest_first <> 1 THEN 'nowhere' ELSE 'aux' END AS "_goes_to",
    NOT FIRST_VALUE("_deleted") OVER newest_first AS "_replaced"
  FROM "__scd2c_events" WINDOW newest_first AS (PARTITION BY "id" ORDER BY "_seq" DESC))
SELECT * FROM "placed" WHERE CASE WHEN "_origin" IN ('anchor', 'target') THEN "_goes_to" <> 'target'
  WHEN "_origin" = 'aux' THEN "_goes_to" <> 'aux' ELSE TRUE END;
-- tag 2/2: send the stored events that gave way nowhere
INSERT INTO "__scd2c_tagged"
SELECT "id", "_seq", "_origin", "_arrival", "_deleted", "name", "seq", "_row", 'nowhere', FALSE AS "_replaced"
FROM "__scd2c_losers" WHERE "_origin" IN ('target', 'aux');

-- merge-aux 1/5: for undo, note which stored events this batch brought too; one row stands for adjacent batches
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
-- merge-aux 2/5: for undo, keep the other events that gave way
INSERT INTO "people__scd2c_undo"
  ("id", "__scd2c_seq", "__scd2c_batch", "__scd2c_deleted", "name", "seq", "__scd2c_arrival", "__scd2c_until")
SELECT "id", "_seq", CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END, "_deleted",
  "name", "seq", CASE WHEN "_origin" = 'new' THEN "_arrival" ELSE 9223372036854775807 END, getvariable('scd2c_batch')
FROM "__scd2c_losers" WHERE "_origin" = 'new' AND "_original" IS NULL;
-- merge-aux 3/5: for undo, keep the events that are superseded
INSERT INTO "people__scd2c_undo"
  ("id", "__scd2c_seq", "__scd2c_batch", "__scd2c_deleted", "name", "seq", "__scd2c_arrival", "__scd2c_until")
SELECT "id", "_seq", CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END, "_deleted",
  "name", "seq", 9223372036854775807, getvariable('scd2c_batch')
FROM "__scd2c_tagged" WHERE "_goes_to" = 'nowhere' AND "_origin" IN ('new', 'anchor', 'target', 'aux');
-- merge-aux 4/5: remove the aux rows that are promoted to the target or no longer needed
DELETE FROM "people__scd2c_aux" AS t USING "__scd2c_tagged" AS s WHERE s."_origin" = 'aux' AND t.rowid = s."_row";
-- merge-aux 5/5: add the no-op upserts and tombstones, and the rows demoted from the target
INSERT INTO "people__scd2c_aux" ("id", "__scd2c_deleted", "name", "seq", "__scd2c_seq", "__scd2c_batch")
SELECT "id", "_deleted", "name", "seq", "_seq",
  CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END
FROM "__scd2c_tagged" WHERE "_goes_to" = 'aux' ORDER BY "_seq";

-- merge-target 1/1: take out the rows that are demoted or changed, and write the new and changed ones
DELETE FROM "people" AS t USING "__scd2c_tagged" AS s WHERE s."_origin" IN ('anchor', 'target') AND t.rowid = s."_row";
INSERT INTO "people" ("id", "name", "seq", "__scd2c_seq", "__scd2c_batch")
SELECT "id", "name", "seq", "_seq", CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END
FROM "__scd2c_tagged" WHERE "_goes_to" = 'target';

-- ledger 2/3: count the late events: the new ones that come before a stored one
SET VARIABLE scd2c_late = (
  WITH "newest" AS (
    SELECT "id", MAX("_seq") AS "_seq" FROM "__scd2c_events" WHERE "_origin" IN ('target', 'aux') GROUP BY "id")
  SELECT COUNT(*) FROM "newest" AS n JOIN "__scd2c_tagged" AS e ON e."id" = n."id"
  WHERE e."_origin" = 'new' AND e."_seq" < n."_seq");
-- ledger 3/3: enter the batch and its counts: the keys stop a second writer or go, and the token names it to sinks
INSERT INTO "people__scd2c_ledger" ("batch", "batch_id", "kind", "token", "applied_at", "content", "source", "events",
  "late", "repeated", "overruled", "opened", "closed")
WITH "input" AS (SELECT COUNT(*) AS "events", getvariable('scd2c_late') AS "late" FROM "__scd2c_input"),
"ties" AS (
  SELECT COUNT(CASE WHEN "_fate" = 'repeat' THEN 1 END) AS "repeated",
    COUNT(CASE WHEN "_fate" IN ('overruled', 'conflict') THEN 1 END) AS "overruled"
  FROM "__scd2c_losers"),
"versions" AS (
  SELECT COUNT(CASE WHEN "_goes_to" = 'target' THEN 1 END) AS "opened",
    COUNT(CASE WHEN "_origin" IN ('anchor', 'target') THEN 1 END) AS "closed"
  FROM "__scd2c_tagged")
SELECT getvariable('scd2c_batch'), getvariable('scd2c_batch_id'), 'events', sha256(CAST(uuid() AS VARCHAR)),
  CAST(now() AS TIMESTAMPTZ), getvariable('scd2c_content'), getvariable('scd2c_source'), "events", "late", "repeated",
  "overruled", "opened", "closed"
FROM "input" JOIN "ties" ON TRUE JOIN "versions" ON TRUE;

COMMIT;
