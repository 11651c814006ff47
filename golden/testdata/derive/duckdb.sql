-- The SCD type 1 flow people, keyed by id, for duckdb. Written by scd2c.
--
-- scd2c run loads each batch into __scd2c_input, sets the variables, and runs these statements.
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

-- prepare 1/21: refuse a table that is not this flow's, and a flow that has lost a table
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
-- prepare 2/21: the flow's meaning, which later runs must share
CREATE TABLE IF NOT EXISTS "people__scd2c_flow"
  ("format_version" BIGINT NOT NULL, "fingerprint" VARCHAR NOT NULL, "meaning" VARCHAR NOT NULL, "migration" VARCHAR);
-- prepare 3/21: if the flow is new, store its meaning
INSERT INTO "people__scd2c_flow" ("format_version", "fingerprint", "meaning")
WITH "known" AS (SELECT COUNT(*) AS "stored" FROM "people__scd2c_flow")
SELECT 3, 'f8861f2ff5811ea3f7be3d52026531cca3202e1ec006d606bb42721c7ea6eb11',
  '{"target":{"name":"people"},"scd":1,"columns":[{"name":"id","type":"bigint",'
    '"stored":true},{"name":"seq","type":"bigint","stored":true},{"name":"email",'
    '"type":"text","stored":true,"read_type":"text"},{"name":"age","type":"bigint",'
    '"stored":true,"read_type":"text"},{"name":"ssn","type":"text","secret":true},'
    '{"name":"ssn_hash","type":"text","stored":true,"computed":true}],"keys":["id"],'
    '"sequence_by":[{"text":"\"seq\""}],"derive":[{"name":"email","text":"LOWER(TRIM(\"em'
    'ail\"))"},{"name":"age","text":"CAST(\"age\" AS SIGNED)"},{"name":"ssn_hash",'
    '"text":"SHA256(\"ssn\")"}],"output":{}}'
FROM "known" WHERE "stored" = 0;
-- prepare 4/21: refuse a flow whose stored meaning is another
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'the stored meaning of people is not the one that this SQL was compiled for; run '
    'scd2c migrate, then compile again with --db'
  FROM "people__scd2c_flow" WHERE "migration" IS NOT NULL OR "format_version" > 3
    OR "fingerprint" <> 'f8861f2ff5811ea3f7be3d52026531cca3202e1ec006d606bb42721c7ea6eb11')];
-- prepare 5/21: upgrade a flow of an earlier format
UPDATE "people__scd2c_flow" AS t SET "format_version" = 3 WHERE t."format_version" < 3;
-- prepare 6/21: each key's current row
CREATE TABLE IF NOT EXISTS "people" ("id" BIGINT NOT NULL, "seq" BIGINT, "email" VARCHAR, "age" BIGINT,
  "ssn_hash" VARCHAR, "__scd2c_seq" BIGINT NOT NULL, "__scd2c_batch" BIGINT NOT NULL);
-- prepare 7/21: the events that the target does not show: no-op upserts and tombstones
CREATE TABLE IF NOT EXISTS "people__scd2c_aux" ("id" BIGINT NOT NULL, "__scd2c_seq" BIGINT NOT NULL,
  "__scd2c_deleted" BOOLEAN NOT NULL, "seq" BIGINT, "email" VARCHAR, "age" BIGINT, "ssn_hash" VARCHAR,
  "__scd2c_batch" BIGINT NOT NULL);
-- prepare 8/21: the events that target and aux have dropped, for undo
CREATE TABLE IF NOT EXISTS "people__scd2c_undo" ("id" BIGINT NOT NULL, "__scd2c_seq" BIGINT NOT NULL,
  "__scd2c_batch" BIGINT NOT NULL, "__scd2c_arrival" BIGINT NOT NULL, "__scd2c_until" BIGINT NOT NULL,
  "__scd2c_repeats" BIGINT, "__scd2c_deleted" BOOLEAN, "seq" BIGINT, "email" VARCHAR, "age" BIGINT, "ssn_hash" VARCHAR);
-- prepare 9/21: up to which batch there are no undo records, and why
CREATE TABLE IF NOT EXISTS "people__scd2c_undo_limits" ("reason" VARCHAR NOT NULL, "batch" BIGINT NOT NULL);
-- prepare 10/21: the bad rows that batches left out
CREATE TABLE IF NOT EXISTS "people__scd2c_quarantine" ("batch" BIGINT NOT NULL, "arrival" BIGINT NOT NULL,
  "place" VARCHAR, "reason" VARCHAR, "record" VARCHAR, "key_digest" VARCHAR);
-- prepare 11/21: how far each source has been read
CREATE TABLE IF NOT EXISTS "people__scd2c_positions" ("source" VARCHAR NOT NULL, "position" VARCHAR NOT NULL);
-- prepare 12/21: one row for each batch applied
CREATE TABLE IF NOT EXISTS "people__scd2c_ledger" ("batch" BIGINT, "batch_id" VARCHAR NOT NULL, "kind" VARCHAR NOT NULL,
  "token" VARCHAR NOT NULL, "applied_at" TIMESTAMPTZ NOT NULL, "content" VARCHAR, "source" VARCHAR,
  "only_for_sink" VARCHAR, "events" BIGINT, "skipped" BIGINT, "quarantined" BIGINT, "too_old" BIGINT,
  "forgotten" BIGINT, "repeated" BIGINT, "overruled" BIGINT, "late" BIGINT, "opened" BIGINT, "closed" BIGINT,
  "corrected" BIGINT, UNIQUE ("batch_id"), PRIMARY KEY ("batch"));
-- prepare 13/21: note the last batch without undo records, once
INSERT INTO "people__scd2c_undo_limits" ("reason", "batch")
WITH "so_far" AS (SELECT COALESCE(MAX("batch"), 0) AS "last_batch" FROM "people__scd2c_ledger")
SELECT 'began', "last_batch" FROM "so_far" LEFT JOIN "people__scd2c_undo_limits" ON "reason" = 'began'
WHERE "reason" IS NULL;
-- prepare 14/21: a work table for the batch as it came
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_input" ("_arrival" BIGINT NOT NULL, "_problem" VARCHAR, "_place" VARCHAR,
  "_record" VARCHAR, "id" BIGINT, "seq" BIGINT, "email" VARCHAR, "age" VARCHAR, "ssn" VARCHAR);
-- prepare 15/21: a work table for the batch with its derived columns
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_derived" ("_arrival" BIGINT NOT NULL, "_problem" VARCHAR, "_place" VARCHAR,
  "_record" VARCHAR, "id" BIGINT, "seq" BIGINT, "email" VARCHAR, "age" BIGINT, "ssn" VARCHAR, "_as_read_1" VARCHAR,
  "_as_read_2" VARCHAR, "ssn_hash" VARCHAR);
-- prepare 16/21: a work table for the batch's events, and the stored ones that they can affect
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_events" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'target') NOT NULL, "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL,
  "seq" BIGINT, "email" VARCHAR, "age" BIGINT, "ssn_hash" VARCHAR, "_row" BIGINT);
-- prepare 17/21: a work table for how far back each touched key must be read
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_reach"
  ("id" BIGINT NOT NULL, "_anchor" BIGINT, "_anchor_open" BOOLEAN NOT NULL);
-- prepare 18/21: a work table for the keys and sequences that several events share
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_ties" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL);
-- prepare 19/21: a work table for the events that give way to another
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_losers" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'target') NOT NULL, "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL,
  "seq" BIGINT, "email" VARCHAR, "age" BIGINT, "ssn_hash" VARCHAR, "_row" BIGINT, "_fate" VARCHAR NOT NULL,
  "_differences" VARCHAR, "_rival" BIGINT, "_original" BIGINT, "_previous" BIGINT);
-- prepare 20/21: a work table for the events that must be written or removed
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_tagged" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'target') NOT NULL, "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL,
  "seq" BIGINT, "email" VARCHAR, "age" BIGINT, "ssn_hash" VARCHAR, "_row" BIGINT,
  "_goes_to" ENUM('aux', 'nowhere', 'target') NOT NULL, "_replaced" BOOLEAN NOT NULL);
-- prepare 21/21: the batch's id, the digest of its content if it has one, and where it comes from
SET VARIABLE scd2c_batch_id = CAST(uuid() AS VARCHAR);
SET VARIABLE scd2c_content = CAST(NULL AS VARCHAR);
SET VARIABLE scd2c_source = CAST(NULL AS VARCHAR);

-- everything up to COMMIT happens whole or not at all
BEGIN;

-- ledger 1/3: take the next batch number
SET VARIABLE scd2c_batch = (SELECT COALESCE(MAX("batch"), 0) + 1 FROM "people__scd2c_ledger");

-- reconcile 1/9: derive columns, noting each row for which that cannot be done
INSERT INTO "__scd2c_derived"
SELECT "_arrival", COALESCE("_problem",
  CASE WHEN COALESCE(regexp_matches("email",
    '[ȠȺ-ɎͰ-ͶͿϏ-Ϙϴ-ϿҊӀӅӉӍӶӺ-ԮႠ-ჍᎠ-ᏵᲉ-ᲿẞỺ-ỾℲↃⰀ-'
      'ⳲꙀ-ꚚꜢ-Ꟶ𐐀-𐐧𐒰-𐓓𐕰-𐖕𐲀-𐲲𐵐-𐵥𑢠-𑢿𖹀-𖹟𖺠'
      '-𖺸𞤀-𞤡]'), FALSE)
    THEN 'the column "email" has a letter that LOWER changes differently on different engines'
    WHEN "age" IS NOT NULL
      AND NOT COALESCE((regexp_full_match("age", '[+-]?[0-9]{1,30}([.]0*)?') AND TRY_CAST("age" AS BIGINT) IS NOT NULL),
        FALSE)
      THEN ('derive "age": a value cannot be cast to bigint') END) AS "_problem", "_place", "_record", "id", "seq",
  LOWER(trim("email", ' ')) AS "email",
  CASE WHEN (regexp_full_match("age", '[+-]?[0-9]{1,30}([.]0*)?') AND TRY_CAST("age" AS BIGINT) IS NOT NULL)
    THEN CAST("age" AS BIGINT) END AS "age", "ssn", "email", "age", sha256("ssn") AS "ssn_hash"
FROM "__scd2c_input";
-- reconcile 2/9: set each bad row aside, with its place and reason
INSERT INTO "people__scd2c_quarantine" ("batch", "arrival", "place", "reason", "record", "key_digest")
SELECT getvariable('scd2c_batch'), "_arrival",
  COALESCE("_place", (getvariable('scd2c_source') || ':' || CAST(("_arrival" // 262144) AS VARCHAR))),
  CASE WHEN "_problem" IS NOT NULL THEN "_problem" WHEN "id" IS NULL THEN 'the key column "id" is NULL'
    ELSE 'the sequence column "seq" is NULL' END,
  COALESCE("_record", ('(secrets withheld; correct the input, and run it with --again) id = ' ||
    COALESCE(CAST("id" AS VARCHAR), 'NULL'))),
  sha256(CONCAT_WS(',', COALESCE((CAST(length('key') AS VARCHAR) || ':key'), '-'),
    COALESCE(CAST("id" AS VARCHAR), '-')))
FROM "__scd2c_derived" WHERE "_problem" IS NOT NULL OR "id" IS NULL OR "seq" IS NULL;
-- reconcile 3/9: take the batch's upserts, and then any deletes without their values
INSERT INTO "__scd2c_events"
SELECT "id", "seq", 'new', "_arrival", FALSE AS "_deleted", "seq", "email", "age", "ssn_hash", NULL
FROM "__scd2c_derived" WHERE NOT ("_problem" IS NOT NULL OR "id" IS NULL OR "seq" IS NULL);
-- reconcile 4/9: find each key's anchor: its latest target row from before all of its new events
INSERT INTO "__scd2c_reach" WITH "touched_keys" AS (
  SELECT "id", MIN("_seq") AS "_seq" FROM "__scd2c_events" WHERE getvariable('scd2c_batch') > 1 GROUP BY "id")
SELECT k."id", MAX(t."__scd2c_seq") AS "_anchor", MAX(t."__scd2c_seq" IS NOT NULL) AS "_anchor_open"
FROM "touched_keys" AS k LEFT JOIN "people" AS t ON t."id" = k."id" AND t."__scd2c_seq" < k."_seq" GROUP BY k."id";
-- reconcile 5/9: gather the anchors, and the target rows after them
INSERT INTO "__scd2c_events"
SELECT t."id", t."__scd2c_seq",
  CASE WHEN t."__scd2c_seq" IS NOT DISTINCT FROM r."_anchor" THEN 'anchor' ELSE 'target' END AS "_origin",
  t."__scd2c_batch", FALSE AS "_deleted", t."seq", t."email", t."age", t."ssn_hash", t.rowid
FROM "__scd2c_reach" AS r JOIN "people" AS t ON t."id" = r."id"
WHERE r."_anchor" IS NULL OR t."__scd2c_seq" >= r."_anchor";
-- reconcile 6/9: gather the aux rows after the anchors; an anchor that is current has none
INSERT INTO "__scd2c_events"
SELECT a."id", a."__scd2c_seq", 'aux', a."__scd2c_batch", a."__scd2c_deleted", a."seq", a."email", a."age",
  a."ssn_hash", a.rowid
FROM "__scd2c_reach" AS r JOIN "people__scd2c_aux" AS a ON a."id" = r."id"
WHERE NOT r."_anchor_open" AND (r."_anchor" IS NULL OR a."__scd2c_seq" > r."_anchor");
-- reconcile 7/9: find the events that share a key and a sequence
INSERT INTO "__scd2c_ties" SELECT "id", "_seq" FROM "__scd2c_events" GROUP BY "id", "_seq" HAVING COUNT(*) > 1;
-- reconcile 8/9: take out the losers of each tie: a delete beats an upsert; else a stored event beats its repeat
INSERT INTO "__scd2c_losers" WITH "ranked" AS (
  SELECT e.*, ROW_NUMBER() OVER tie AS "_rank", e."_deleted" = FIRST_VALUE(e."_deleted") OVER tie AS "_same_kind",
    CONCAT_WS(', ', CASE WHEN e."email" IS DISTINCT FROM FIRST_VALUE(e."email") OVER tie THEN '"email"' END,
      CASE WHEN e."age" IS DISTINCT FROM FIRST_VALUE(e."age") OVER tie THEN '"age"' END,
      CASE WHEN e."ssn_hash" IS DISTINCT FROM FIRST_VALUE(e."ssn_hash") OVER tie THEN '"ssn_hash"' END)
      AS "_differences",
    FIRST_VALUE(CASE WHEN e."_origin" = 'new' THEN e."_arrival" END) OVER tie AS "_rival",
    FIRST_VALUE(CASE WHEN e."_origin" = 'new' THEN getvariable('scd2c_batch') ELSE e."_arrival" END) OVER tie
      AS "_original"
  FROM "__scd2c_ties" AS t JOIN "__scd2c_events" AS e ON e."id" = t."id" AND e."_seq" = t."_seq"
  WINDOW tie AS (PARTITION BY e."id", e."_seq" ORDER BY e."_deleted" DESC, e."_origin" = 'new', e."_arrival"))
SELECT "id", "_seq", "_origin", "_arrival", "_deleted", "seq", "email", "age", "ssn_hash", "_row",
  CASE WHEN NOT "_same_kind" THEN 'overruled' WHEN "_differences" = '' THEN 'repeat' ELSE 'conflict' END AS "_fate",
  "_differences", "_rival", CASE WHEN "_same_kind" AND "_differences" = '' THEN "_original" END AS "_original",
  (SELECT "batch" FROM "people__scd2c_ledger" WHERE "kind" = 'events' ORDER BY "batch" DESC LIMIT 1) AS "_previous"
FROM "ranked" WHERE "_rank" > 1;
DELETE FROM "__scd2c_events" AS t USING "__scd2c_losers" AS s
WHERE t."id" = s."id" AND t."_seq" = s."_seq" AND t."_origin" = s."_origin" AND t."_arrival" = s."_arrival";
-- reconcile 9/9: refuse the batch if two upserts of a tie differ, unless later events supersede them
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
SELECT "id", "_seq", "_origin", "_arrival", "_deleted", "seq", "email", "age", "ssn_hash", "_row", 'nowhere',
  FALSE AS "_replaced"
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
INSERT INTO "people__scd2c_undo" ("id", "__scd2c_seq", "__scd2c_batch", "__scd2c_deleted", "seq", "email", "age",
  "ssn_hash", "__scd2c_arrival", "__scd2c_until")
SELECT "id", "_seq", CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END, "_deleted", "seq",
  "email", "age", "ssn_hash", CASE WHEN "_origin" = 'new' THEN "_arrival" ELSE 9223372036854775807 END,
  getvariable('scd2c_batch')
FROM "__scd2c_losers" WHERE "_origin" = 'new' AND "_original" IS NULL;
-- merge-aux 3/5: for undo, keep the events that are superseded
INSERT INTO "people__scd2c_undo" ("id", "__scd2c_seq", "__scd2c_batch", "__scd2c_deleted", "seq", "email", "age",
  "ssn_hash", "__scd2c_arrival", "__scd2c_until")
SELECT "id", "_seq", CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END, "_deleted", "seq",
  "email", "age", "ssn_hash", 9223372036854775807, getvariable('scd2c_batch')
FROM "__scd2c_tagged" WHERE "_goes_to" = 'nowhere' AND "_origin" IN ('new', 'anchor', 'target', 'aux');
-- merge-aux 4/5: remove the aux rows that are promoted to the target or no longer needed
DELETE FROM "people__scd2c_aux" AS t USING "__scd2c_tagged" AS s WHERE s."_origin" = 'aux' AND t.rowid = s."_row";
-- merge-aux 5/5: add the no-op upserts and tombstones, and the rows demoted from the target
INSERT INTO "people__scd2c_aux"
  ("id", "__scd2c_deleted", "seq", "email", "age", "ssn_hash", "__scd2c_seq", "__scd2c_batch")
SELECT "id", "_deleted", "seq", "email", "age", "ssn_hash", "_seq",
  CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END
FROM "__scd2c_tagged" WHERE "_goes_to" = 'aux' ORDER BY "_seq";

-- merge-target 1/1: take out the rows that are demoted or changed, and write the new and changed ones
DELETE FROM "people" AS t USING "__scd2c_tagged" AS s WHERE s."_origin" IN ('anchor', 'target') AND t.rowid = s."_row";
INSERT INTO "people" ("id", "seq", "email", "age", "ssn_hash", "__scd2c_seq", "__scd2c_batch")
SELECT "id", "seq", "email", "age", "ssn_hash", "_seq",
  CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END
FROM "__scd2c_tagged" WHERE "_goes_to" = 'target';

-- ledger 2/3: count the late events: the new ones that come before a stored one
SET VARIABLE scd2c_late = (
  WITH "newest" AS (
    SELECT "id", MAX("_seq") AS "_seq" FROM "__scd2c_events" WHERE "_origin" IN ('target', 'aux') GROUP BY "id")
  SELECT COUNT(*) FROM "newest" AS n JOIN "__scd2c_tagged" AS e ON e."id" = n."id"
  WHERE e."_origin" = 'new' AND e."_seq" < n."_seq");
-- ledger 3/3: enter the batch and its counts: the keys stop a second writer or go, and the token names it to sinks
INSERT INTO "people__scd2c_ledger" ("batch", "batch_id", "kind", "token", "applied_at", "content", "source", "events",
  "late", "quarantined", "repeated", "overruled", "opened", "closed")
WITH "input" AS (
  SELECT COUNT(*) AS "events", getvariable('scd2c_late') AS "late",
    COUNT(CASE WHEN "_problem" IS NOT NULL OR "id" IS NULL OR "seq" IS NULL THEN 1 END) AS "quarantined"
  FROM "__scd2c_derived"),
"ties" AS (
  SELECT COUNT(CASE WHEN "_fate" = 'repeat' THEN 1 END) AS "repeated",
    COUNT(CASE WHEN "_fate" IN ('overruled', 'conflict') THEN 1 END) AS "overruled"
  FROM "__scd2c_losers"),
"versions" AS (
  SELECT COUNT(CASE WHEN "_goes_to" = 'target' THEN 1 END) AS "opened",
    COUNT(CASE WHEN "_origin" IN ('anchor', 'target') THEN 1 END) AS "closed"
  FROM "__scd2c_tagged")
SELECT getvariable('scd2c_batch'), getvariable('scd2c_batch_id'), 'events', sha256(CAST(uuid() AS VARCHAR)),
  CAST(now() AS TIMESTAMPTZ), getvariable('scd2c_content'), getvariable('scd2c_source'), "events", "late",
  "quarantined", "repeated", "overruled", "opened", "closed"
FROM "input" JOIN "ties" ON TRUE JOIN "versions" ON TRUE;

COMMIT;
