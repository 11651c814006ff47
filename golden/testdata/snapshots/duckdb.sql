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

-- prepare 1/30: refuse a table that is not this flow's, and a flow that has lost a table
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
-- prepare 2/30: the flow's meaning, which later runs must share
CREATE TABLE IF NOT EXISTS "people__scd2c_flow"
  ("format_version" BIGINT NOT NULL, "fingerprint" VARCHAR NOT NULL, "meaning" VARCHAR NOT NULL, "migration" VARCHAR);
-- prepare 3/30: if the flow is new, store its meaning
INSERT INTO "people__scd2c_flow" ("format_version", "fingerprint", "meaning")
WITH "known" AS (SELECT COUNT(*) AS "stored" FROM "people__scd2c_flow")
SELECT 3, '64228faadff1ee073aab9bc8e69a12383eec9480b429f3088d513c2e236141b1',
  '{"target":{"name":"people"},"scd":2,"columns":[{"name":"id","type":"bigint",'
    '"stored":true},{"name":"name","type":"text","stored":true,"tracked":true}],'
    '"keys":["id"],"snapshot_version":"date","output":{"start":"__START_AT",'
    '"end":"__END_AT"}}'
FROM "known" WHERE "stored" = 0;
-- prepare 4/30: refuse a flow whose stored meaning is another
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'the stored meaning of people is not the one that this SQL was compiled for; run '
    'scd2c migrate, then compile again with --db'
  FROM "people__scd2c_flow" WHERE "migration" IS NOT NULL OR "format_version" > 3
    OR "fingerprint" <> '64228faadff1ee073aab9bc8e69a12383eec9480b429f3088d513c2e236141b1')];
-- prepare 5/30: refuse a flow that has lost another of its tables
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  WITH "columns_found" AS (
    SELECT COUNT(CASE WHEN LOWER("table_name") = 'people__scd2c_ledger' THEN 1 END) AS "ledger",
      COUNT(CASE WHEN LOWER("table_name") = 'people__scd2c_snapshots' THEN 1 END) AS "table_1",
      COUNT(CASE WHEN LOWER("table_name") = 'people__scd2c_held' THEN 1 END) AS "table_2"
    FROM "information_schema"."columns" WHERE (table_catalog = current_database()
      AND lower(table_schema) = lower(current_schema())
      AND lower(table_name) IN ('people__scd2c_ledger', 'people__scd2c_snapshots', 'people__scd2c_held')))
  SELECT CASE WHEN "table_1" = 0 AND "ledger" > 0 THEN 'the flow''s table people__scd2c_snapshots has been dropped'
    ELSE 'the flow''s table people__scd2c_held has been dropped' END ||
    '; restore it; scd2c reset starts the whole flow again'
  FROM "columns_found" WHERE "ledger" > 0 AND ("table_1" = 0 OR "table_2" = 0))];
-- prepare 6/30: upgrade a flow of an earlier format
UPDATE "people__scd2c_flow" AS t SET "format_version" = 3 WHERE t."format_version" < 3;
-- prepare 7/30: one row for each version
CREATE TABLE IF NOT EXISTS "people" ("id" BIGINT NOT NULL, "name" VARCHAR, "__START_AT" DATE NOT NULL, "__END_AT" DATE,
  "__scd2c_seq" DATE NOT NULL, "__scd2c_batch" BIGINT NOT NULL);
-- prepare 8/30: the events that the target does not show: no-op upserts and tombstones
CREATE TABLE IF NOT EXISTS "people__scd2c_aux" ("id" BIGINT NOT NULL, "__scd2c_seq" DATE NOT NULL,
  "__scd2c_deleted" BOOLEAN NOT NULL, "name" VARCHAR, "__scd2c_batch" BIGINT NOT NULL);
-- prepare 9/30: the version of every snapshot applied
CREATE TABLE IF NOT EXISTS "people__scd2c_snapshots" ("__scd2c_version" DATE NOT NULL, "content" VARCHAR);
-- prepare 10/30: the keys whose row in a snapshot was quarantined, so that it says nothing of them
CREATE TABLE IF NOT EXISTS "people__scd2c_held" ("__scd2c_version" DATE NOT NULL, "id" BIGINT NOT NULL);
-- prepare 11/30: the events that target and aux have dropped, for undo
CREATE TABLE IF NOT EXISTS "people__scd2c_undo" ("id" BIGINT NOT NULL, "__scd2c_seq" DATE NOT NULL,
  "__scd2c_batch" BIGINT NOT NULL, "__scd2c_arrival" BIGINT NOT NULL, "__scd2c_until" BIGINT NOT NULL,
  "__scd2c_repeats" BIGINT, "__scd2c_deleted" BOOLEAN, "name" VARCHAR);
-- prepare 12/30: the batches that brought each snapshot
CREATE TABLE IF NOT EXISTS "people__scd2c_origins"
  ("__scd2c_seq" DATE NOT NULL, "__scd2c_batch" BIGINT NOT NULL, "content" VARCHAR);
-- prepare 13/30: up to which batch there are no undo records, and why
CREATE TABLE IF NOT EXISTS "people__scd2c_undo_limits" ("reason" VARCHAR NOT NULL, "batch" BIGINT NOT NULL);
-- prepare 14/30: one row for each batch applied
CREATE TABLE IF NOT EXISTS "people__scd2c_ledger" ("batch" BIGINT, "batch_id" VARCHAR NOT NULL, "kind" VARCHAR NOT NULL,
  "token" VARCHAR NOT NULL, "applied_at" TIMESTAMPTZ NOT NULL, "content" VARCHAR, "source" VARCHAR,
  "only_for_sink" VARCHAR, "events" BIGINT, "skipped" BIGINT, "quarantined" BIGINT, "too_old" BIGINT,
  "forgotten" BIGINT, "repeated" BIGINT, "overruled" BIGINT, "late" BIGINT, "opened" BIGINT, "closed" BIGINT,
  "corrected" BIGINT, UNIQUE ("batch_id"), PRIMARY KEY ("batch"));
-- prepare 15/30: list what is stored without a record as from batch 0
INSERT INTO "people__scd2c_origins" ("__scd2c_seq", "__scd2c_batch", "content")
SELECT s."__scd2c_version", 0, s."content" FROM "people__scd2c_snapshots" AS s
LEFT JOIN "people__scd2c_origins" AS o ON o."__scd2c_seq" = s."__scd2c_version" WHERE o."__scd2c_batch" IS NULL;
-- prepare 16/30: note the last batch without undo records, once
INSERT INTO "people__scd2c_undo_limits" ("reason", "batch")
WITH "so_far" AS (SELECT COALESCE(MAX("batch"), 0) AS "last_batch" FROM "people__scd2c_ledger")
SELECT 'began', "last_batch" FROM "so_far" LEFT JOIN "people__scd2c_undo_limits" ON "reason" = 'began'
WHERE "reason" IS NULL;
-- prepare 17/30: a work table for the batch as it came
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_input"
  ("_arrival" BIGINT NOT NULL, "_problem" VARCHAR, "id" BIGINT, "name" VARCHAR);
-- prepare 18/30: a work table for the batch's events, and the stored ones that they can affect
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_events" ("id" BIGINT NOT NULL, "_seq" DATE NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'restored', 'target') NOT NULL, "_arrival" BIGINT NOT NULL,
  "_deleted" BOOLEAN NOT NULL, "name" VARCHAR, "_old_first" DATE, "_old_end" DATE, "_row" BIGINT);
-- prepare 19/30: a work table for the keys that the snapshot lists
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_listed" ("id" BIGINT NOT NULL, "_copies" BIGINT NOT NULL);
-- prepare 20/30: a work table for the keys that the snapshot lists more than once
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_repeated" ("id" BIGINT NOT NULL);
-- prepare 21/30: a work table for how far back each touched key must be read
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_reach"
  ("id" BIGINT NOT NULL, "_anchor" DATE, "_anchor_open" BOOLEAN NOT NULL);
-- prepare 22/30: a work table for the next version of each key that changes
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_following" ("id" BIGINT NOT NULL, "_seq" DATE NOT NULL);
-- prepare 23/30: a work table for what later snapshots said
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_restored"
  ("id" BIGINT NOT NULL, "_seq" DATE NOT NULL, "_deleted" BOOLEAN, "name" VARCHAR);
-- prepare 24/30: a work table for the keys and sequences that several events share
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_ties" ("id" BIGINT NOT NULL, "_seq" DATE NOT NULL);
-- prepare 25/30: a work table for the events that give way to another
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_losers" ("id" BIGINT NOT NULL, "_seq" DATE NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'restored', 'target') NOT NULL, "_arrival" BIGINT NOT NULL,
  "_deleted" BOOLEAN NOT NULL, "name" VARCHAR, "_old_first" DATE, "_old_end" DATE, "_row" BIGINT,
  "_fate" VARCHAR NOT NULL, "_differences" VARCHAR, "_rival" BIGINT);
-- prepare 26/30: a work table for the events that must be written or removed
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_tagged" ("id" BIGINT NOT NULL, "_seq" DATE NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'restored', 'target') NOT NULL, "_arrival" BIGINT NOT NULL,
  "_deleted" BOOLEAN NOT NULL, "name" VARCHAR, "_old_first" DATE, "_old_end" DATE, "_row" BIGINT, "_first" DATE,
  "_end" DATE, "_goes_to" ENUM('aux', 'nowhere', 'target') NOT NULL, "_replaced" BOOLEAN NOT NULL);
-- prepare 27/30: the batch's id, the digest of its content if it has one, and where it comes from
SET VARIABLE scd2c_batch_id = CAST(uuid() AS VARCHAR);
SET VARIABLE scd2c_content = CAST(NULL AS VARCHAR);
SET VARIABLE scd2c_source = CAST(NULL AS VARCHAR);
-- prepare 28/30: the snapshot's version
SET VARIABLE scd2c_version = CAST(CAST(now() AS TIMESTAMPTZ) AS DATE);
-- prepare 29/30: whether it may be empty
SET VARIABLE scd2c_allow_empty = FALSE;
-- prepare 30/30: whether it may delete more than source.max_deletes
SET VARIABLE scd2c_allow_deletes = FALSE;

-- everything up to COMMIT happens whole or not at all
BEGIN;

-- ledger 1/3: take the next batch number
SET VARIABLE scd2c_batch = (SELECT COALESCE(MAX("batch"), 0) + 1 FROM "people__scd2c_ledger");

-- reconcile 1/20: refuse the batch if a row is bad
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT CASE WHEN "_problem" IS NOT NULL THEN "_problem" ELSE 'the key column "id" is NULL' END ||
    '; correct the row or the spec, or set on_bad_row: quarantine to apply the other rows'
  FROM "__scd2c_input" WHERE "_problem" IS NOT NULL OR "id" IS NULL ORDER BY "_arrival" LIMIT 1)];
-- reconcile 2/20: refuse a snapshot without a good row
SET VARIABLE scd2c_good_rows = (
  WITH "one_row" AS (SELECT "_arrival" FROM "__scd2c_input" LIMIT 1) SELECT COUNT(*) FROM "one_row");
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  WITH "size" AS (SELECT getvariable('scd2c_good_rows') = 0 AND NOT getvariable('scd2c_allow_empty') AS "_is_empty")
  SELECT 'the snapshot is empty, so it would delete every key; if the table really is empty, '
    'run again with --allow-empty'
  FROM "size" WHERE "_is_empty" LIMIT 1)];
-- reconcile 3/20: if the snapshot is late, find the last stored one that it can affect
SET VARIABLE scd2c_last_affected_version = (
  SELECT COALESCE(MIN(CASE WHEN v."content" IS DISTINCT FROM 'adopted' AND h."__scd2c_version" IS NULL
    THEN v."__scd2c_version" END), MAX(v."__scd2c_version"))
  FROM "people__scd2c_snapshots" AS v LEFT JOIN "people__scd2c_held" AS h ON h."__scd2c_version" = v."__scd2c_version"
  WHERE v."__scd2c_version" > getvariable('scd2c_version'));
-- reconcile 4/20: remove any stored snapshot of the same version, and the keys that it held
DELETE FROM "people__scd2c_snapshots" AS t WHERE t."__scd2c_version" = getvariable('scd2c_version');
DELETE FROM "people__scd2c_held" AS t WHERE t."__scd2c_version" = getvariable('scd2c_version');
-- reconcile 5/20: take an upsert for each row that the target does not already show, and a delete for each key that is
-- missing
INSERT INTO "__scd2c_events" WITH "rows_then" AS (
  SELECT t."id", t."name", t."__scd2c_seq" FROM "people" AS t
  WHERE COALESCE(t."__START_AT" <= getvariable('scd2c_version'), FALSE)
    AND (t."__END_AT" IS NULL OR t."__END_AT" > getvariable('scd2c_version')))
SELECT CASE WHEN i."_arrival" IS NULL THEN t."id" ELSE i."id" END AS "id", getvariable('scd2c_version'), 'new',
  CASE WHEN i."_arrival" IS NULL THEN 0 ELSE i."_arrival" END AS "_arrival",
  CASE WHEN i."_arrival" IS NULL THEN TRUE ELSE FALSE END AS "_deleted", i."name", NULL, NULL, NULL
FROM "__scd2c_input" AS i FULL JOIN "rows_then" AS t ON t."id" = i."id"
WHERE CASE WHEN i."_arrival" IS NULL THEN TRUE
  ELSE t."__scd2c_seq" IS NULL OR NOT (t."__scd2c_seq" <= getvariable('scd2c_version'))
    OR i."name" IS DISTINCT FROM t."name" END;
-- reconcile 6/20: list those of the keys that have not one good row
INSERT INTO "__scd2c_listed"
WITH "changed" AS (SELECT DISTINCT "id" FROM "__scd2c_events")
SELECT i."id", COUNT(*) AS "_copies" FROM "__scd2c_input" AS i JOIN "changed" AS d ON d."id" = i."id" GROUP BY i."id"
HAVING COUNT(*) <> 1;
-- reconcile 7/20: find the keys that are listed more than once
INSERT INTO "__scd2c_repeated" SELECT "id" FROM "__scd2c_listed" WHERE "_copies" > 1;
-- reconcile 8/20: refuse the snapshot if the rows of such a key differ
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  WITH "copies" AS (
    SELECT i."id", i."_arrival", FIRST_VALUE(i."_arrival") OVER by_key AS "_rival",
      i."name" IS DISTINCT FROM FIRST_VALUE(i."name") OVER by_key AS "_differs"
    FROM "__scd2c_input" AS i JOIN "__scd2c_repeated" AS r ON r."id" = i."id"
    WINDOW by_key AS (PARTITION BY i."id" ORDER BY i."_arrival"))
  SELECT 'the snapshot has the key id = ' || COALESCE(CAST("id" AS VARCHAR), 'NULL') ||
    ' twice, with different values; remove one, add the column that tells them apart to '
    'keys, or set on_bad_row: quarantine to leave the key as it was'
  FROM "copies" WHERE "_differs" ORDER BY "_arrival" LIMIT 1)];
-- reconcile 9/20: find each key's anchor: its latest target row from before all of its new events
INSERT INTO "__scd2c_reach" WITH "touched_keys" AS (
  SELECT "id", MIN("_seq") AS "_seq" FROM "__scd2c_events" WHERE getvariable('scd2c_batch') > 1 GROUP BY "id")
SELECT k."id", MAX(t."__scd2c_seq") AS "_anchor",
  MAX(t."__scd2c_seq" IS NOT NULL AND t."__END_AT" IS NULL) AS "_anchor_open"
FROM "touched_keys" AS k LEFT JOIN "people" AS t ON t."id" = k."id" AND t."__scd2c_seq" < k."_seq" GROUP BY k."id";
-- reconcile 10/20: gather the anchors, and the target rows after them
INSERT INTO "__scd2c_events"
SELECT t."id", t."__scd2c_seq",
  CASE WHEN t."__scd2c_seq" IS NOT DISTINCT FROM r."_anchor" THEN 'anchor' ELSE 'target' END AS "_origin",
  t."__scd2c_batch", FALSE AS "_deleted", t."name", t."__START_AT", t."__END_AT", t.rowid
FROM "__scd2c_reach" AS r JOIN "people" AS t ON t."id" = r."id"
WHERE r."_anchor" IS NULL OR t."__scd2c_seq" >= r."_anchor";
-- reconcile 11/20: gather the aux rows after the anchors; an anchor that is current has none
INSERT INTO "__scd2c_events"
SELECT a."id", a."__scd2c_seq", 'aux', a."__scd2c_batch", a."__scd2c_deleted", a."name", NULL, NULL, a.rowid
FROM "__scd2c_reach" AS r JOIN "people__scd2c_aux" AS a ON a."id" = r."id"
WHERE NOT r."_anchor_open" AND (r."_anchor" IS NULL OR a."__scd2c_seq" > r."_anchor");
-- reconcile 12/20: find the next stored snapshot that speaks of each key that changes
INSERT INTO "__scd2c_following" WITH "block_ends" AS (
  SELECT r."id", getvariable('scd2c_version') AS "_seq" FROM "__scd2c_reach" AS r
  WHERE getvariable('scd2c_last_affected_version') IS NOT NULL),
"next_snapshots" AS (
  SELECT e."id", MIN(v."__scd2c_version") AS "__scd2c_version" FROM "block_ends" AS e
  JOIN "people__scd2c_snapshots" AS v
    ON v."__scd2c_version" > e."_seq" AND v."__scd2c_version" <= getvariable('scd2c_last_affected_version')
  LEFT JOIN "people__scd2c_held" AS h ON h."__scd2c_version" = v."__scd2c_version" AND h."id" = e."id"
  WHERE h."__scd2c_version" IS NULL AND v."content" IS DISTINCT FROM 'adopted' GROUP BY e."id", e."_seq")
SELECT DISTINCT "id", "__scd2c_version" AS "_seq" FROM "next_snapshots";
-- reconcile 13/20: work out what it said of each changed key
INSERT INTO "__scd2c_restored" WITH "latest_first" AS (
  SELECT n.*, COALESCE(b."_deleted", TRUE) AS "_deleted", b."name", ROW_NUMBER() OVER by_key AS "_rank"
  FROM "__scd2c_following" AS n
  LEFT JOIN "__scd2c_events" AS b ON b."id" = n."id" AND b."_origin" <> 'new' AND b."_seq" <= n."_seq"
  WINDOW by_key AS (PARTITION BY n."id", n."_seq" ORDER BY b."_seq" DESC))
SELECT "id", "_seq", "_deleted", "name" FROM "latest_first" WHERE "_rank" = 1;
-- reconcile 14/20: add that as an event
INSERT INTO "__scd2c_events"
SELECT "id", "_seq", 'restored', getvariable('scd2c_batch'), "_deleted", "name", NULL, NULL, NULL
FROM "__scd2c_restored";
-- reconcile 15/20: record the batch's snapshots
INSERT INTO "people__scd2c_snapshots" ("__scd2c_version", "content")
SELECT getvariable('scd2c_version'), getvariable('scd2c_content');
-- reconcile 16/20: for undo, note their batch
INSERT INTO "people__scd2c_origins" ("__scd2c_seq", "__scd2c_batch", "content")
SELECT v."__scd2c_version", getvariable('scd2c_batch'), v."content" FROM "people__scd2c_snapshots" AS v
WHERE v."__scd2c_version" = getvariable('scd2c_version');
-- reconcile 17/20: find the events that share a key and a sequence
INSERT INTO "__scd2c_ties" SELECT "id", "_seq" FROM "__scd2c_events" GROUP BY "id", "_seq" HAVING COUNT(*) > 1;
-- reconcile 18/20: take out the losers of each tie: the last to arrive wins, unless it repeats a stored event
INSERT INTO "__scd2c_losers" WITH "ranked" AS (
  SELECT e.*, ROW_NUMBER() OVER tie AS "_rank", e."_deleted" = FIRST_VALUE(e."_deleted") OVER tie AS "_same_kind",
    CONCAT_WS(', ', CASE WHEN e."name" IS DISTINCT FROM FIRST_VALUE(e."name") OVER tie THEN '"name"' END)
      AS "_differences",
    FIRST_VALUE(CASE WHEN e."_origin" = 'new' THEN e."_arrival" END) OVER tie AS "_rival"
  FROM "__scd2c_ties" AS t JOIN "__scd2c_events" AS e ON e."id" = t."id" AND e."_seq" = t."_seq"
  WINDOW tie
    AS (PARTITION BY e."id", e."_seq" ORDER BY e."_origin" = 'restored', e."_origin" = 'new' DESC, e."_arrival" DESC)),
"keeping_stored_repeats" AS (
  SELECT "id", "_seq", "_origin", "_arrival", "_deleted", "name", "_old_first", "_old_end", "_row", "_same_kind",
    "_differences", "_rival", ROW_NUMBER() OVER tie AS "_final_rank"
  FROM "ranked"
  WINDOW tie AS (PARTITION BY "id", "_seq"
    ORDER BY "_same_kind" AND "_differences" = '' AND "_origin" IN ('target', 'aux') DESC, "_rank"))
SELECT "id", "_seq", "_origin", "_arrival", "_deleted", "name", "_old_first", "_old_end", "_row",
  CASE WHEN "_origin" = 'restored' THEN 'redundant' WHEN "_same_kind" AND "_differences" = '' THEN 'repeat'
    ELSE 'overruled' END AS "_fate", "_differences", "_rival"
FROM "keeping_stored_repeats" WHERE "_final_rank" > 1;
DELETE FROM "__scd2c_events" AS t USING "__scd2c_losers" AS s
WHERE t."id" = s."id" AND t."_seq" = s."_seq" AND t."_origin" = s."_origin" AND t."_arrival" = s."_arrival";
-- reconcile 19/20: take out the events that say the same as the one before
INSERT INTO "__scd2c_losers" WITH "compared" AS (
  SELECT *, LAG("_deleted") OVER by_key AS "_previous_1", "name" IS DISTINCT FROM LAG("name") OVER by_key AS "_changes"
  FROM "__scd2c_events" WINDOW by_key AS (PARTITION BY "id" ORDER BY "_seq"))
SELECT e."id", e."_seq", e."_origin", e."_arrival", e."_deleted", e."name", e."_old_first", e."_old_end", e."_row",
  'redundant', NULL, NULL
FROM "compared" AS e
LEFT JOIN "people__scd2c_snapshots" AS v
  ON v."__scd2c_version" = e."_seq" AND v."content" IS NOT DISTINCT FROM 'adopted'
WHERE getvariable('scd2c_batch') > 1 AND e."_deleted" = COALESCE(e."_previous_1", TRUE)
  AND (e."_deleted" OR NOT e."_changes") AND v."__scd2c_version" IS NULL;
DELETE FROM "__scd2c_events" AS t USING "__scd2c_losers" AS s
WHERE t."id" = s."id" AND t."_seq" = s."_seq" AND t."_origin" = s."_origin" AND t."_arrival" = s."_arrival";
-- reconcile 20/20: refuse a snapshot that deletes too much
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  WITH "sizes" AS (
    SELECT getvariable('scd2c_version') AS "__scd2c_version", COUNT(*) AS "__scd2c_rows", 1 AS "__scd2c_changed"
    FROM "__scd2c_input"),
  "compared" AS (
    SELECT "_seq", "_origin", "_deleted", COALESCE(LAG(NOT "_deleted") OVER by_key, FALSE) AS "_had_row"
    FROM "__scd2c_events" WHERE getvariable('scd2c_batch') > 1 WINDOW by_key AS (PARTITION BY "id" ORDER BY "_seq")),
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
    ' rows, and source.max_deletes is 50% by default; if the snapshot is whole, set the '
    'variable allow_deletes'
  FROM "deletions" WHERE ("__scd2c_rows" - "__scd2c_adds") + "__scd2c_deletes" >= 25
    AND "__scd2c_deletes" * 2 > ("__scd2c_rows" - "__scd2c_adds") + "__scd2c_deletes"
    AND NOT getvariable('scd2c_allow_deletes')
  ORDER BY "__scd2c_version" LIMIT 1)];

-- tag 1/2: send the last event of each run to the target, and all others to aux; keep only what changes
INSERT INTO "__scd2c_tagged" WITH "marked" AS (
  SELECT *, LEAD("_seq") OVER by_key AS "_next",
    FIRST_VALUE(CASE WHEN "_origin" = 'anchor' THEN "_old_first" ELSE "_seq" END) OVER by_key AS "_key_first",
    "_deleted" OR COALESCE(LEAD("_deleted") OVER by_key, TRUE)
      OR "name" IS DISTINCT FROM LEAD("name") OVER by_key AS "_ends_run"
  FROM "__scd2c_events" WINDOW by_key AS (PARTITION BY "id" ORDER BY "_seq")),
"placed" AS (
  SELECT "id", "_seq", "_origin", "_arrival", "_deleted", "name", "_old_first", "_old_end", "_row",
    COALESCE(LAG("_next") OVER run_ends, "_key_first") AS "_first", "_next" AS "_end",
    CASE WHEN "_ends_run" AND NOT "_deleted" THEN 'target' ELSE 'aux' END AS "_goes_to"
  FROM "marked" WINDOW run_ends AS (PARTITION BY "id" ORDER BY "_ends_run" DESC, "_seq"))
SELECT *, "_origin" = 'anchor'
  OR ("_origin" = 'target' AND "_goes_to" = 'target' AND "_first" IS NOT DISTINCT FROM "_old_first") AS "_replaced"
FROM "placed" WHERE CASE WHEN "_origin" IN ('anchor', 'target')
  THEN "_goes_to" <> 'target' OR ("_first", "_end") IS DISTINCT FROM ("_old_first", "_old_end")
  WHEN "_origin" = 'aux' THEN "_goes_to" <> 'aux' ELSE "_origin" = 'new' OR "_goes_to" <> 'nowhere' END;
-- tag 2/2: send the stored events that gave way nowhere
INSERT INTO "__scd2c_tagged"
SELECT "id", "_seq", "_origin", "_arrival", "_deleted", "name", "_old_first", "_old_end", "_row", NULL, NULL, 'nowhere',
  FALSE AS "_replaced"
FROM "__scd2c_losers" WHERE "_origin" IN ('target', 'aux');

-- merge-aux 1/3: for undo, keep the other events that gave way
INSERT INTO "people__scd2c_undo"
  ("id", "__scd2c_seq", "__scd2c_batch", "__scd2c_deleted", "name", "__scd2c_arrival", "__scd2c_until")
SELECT "id", "_seq", CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END, "_deleted",
  "name", 9223372036854775807, getvariable('scd2c_batch')
FROM "__scd2c_losers" WHERE "_origin" IN ('target', 'aux');
-- merge-aux 2/3: remove the aux rows that are promoted to the target or no longer needed
DELETE FROM "people__scd2c_aux" AS t USING "__scd2c_tagged" AS s WHERE s."_origin" = 'aux' AND t.rowid = s."_row";
-- merge-aux 3/3: add the no-op upserts and tombstones, and the rows demoted from the target
INSERT INTO "people__scd2c_aux" ("id", "__scd2c_deleted", "name", "__scd2c_seq", "__scd2c_batch")
SELECT "id", "_deleted", "name", "_seq", CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END
FROM "__scd2c_tagged" WHERE "_goes_to" = 'aux' ORDER BY "_seq";

-- merge-target 1/1: take out the rows that are demoted or changed, and write the new and changed ones
DELETE FROM "people" AS t USING "__scd2c_tagged" AS s WHERE s."_origin" IN ('anchor', 'target') AND t.rowid = s."_row";
INSERT INTO "people" ("id", "name", "__START_AT", "__END_AT", "__scd2c_seq", "__scd2c_batch")
SELECT "id", "name", "_first", "_end", "_seq",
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
