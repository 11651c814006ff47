-- The SCD type 2 flow people, keyed by id, for trino. Written by scd2c.
--
-- scd2c run loads each batch into __scd2c_input, sets the variables, and runs these statements.
--
-- An event's _origin is the batch (new), the target, or aux. An anchor is a key's last target row before its new
-- events, and stands for everything earlier. _arrival is a new event's place in the batch, or a stored one's batch.
-- _goes_to is where an event belongs, and _replaced marks an old row whose primary key a new row takes. A run is
-- adjacent upserts with equal tracked values, from _first to _end; the target held _old_first and _old_end.
--
-- This engine has no transactions. So the steps write only a work table, with a part for each result that is worth
-- storing, and the outcome for each stored table last. The commit is then claimed, and the outcomes are merged in. If
-- the script stops after the claim, scd2c run finishes it. The work tables have fixed names, so never run two scripts
-- of one flow at once.
--
-- A client must stop at the first error:
--   trino --catalog CATALOG --schema SCHEMA --file this.sql

-- prepare 1/16: the last commit, and whether it is finished
CREATE TABLE IF NOT EXISTS "people__scd2c_claims" ("lock_name" VARCHAR NOT NULL, "commits" BIGINT NOT NULL,
  "token" VARCHAR NOT NULL, "done" BOOLEAN NOT NULL, "outcomes" VARCHAR NOT NULL);
MERGE INTO "people__scd2c_claims" AS t
USING (SELECT 'people' AS "lock_name", 0 AS "commits", '' AS "token", TRUE AS "done", 'null' AS "outcomes") AS s
  ON t."lock_name" = s."lock_name"
WHEN NOT MATCHED THEN INSERT ("lock_name", "commits", "token", "done", "outcomes") VALUES
  (s."lock_name", s."commits", s."token", s."done", s."outcomes");
-- prepare 2/16: note the last commit, and draw a token for this one
CREATE OR REPLACE TABLE "people__scd2c_script_parts" AS SELECT 'last_token' AS "__scd2c_part",
  MAX("token") AS "last_token", CAST(NULL AS VARCHAR) AS "token"
FROM "people__scd2c_claims" WHERE "lock_name" = 'people'
UNION ALL SELECT 'token', NULL, CAST(uuid() AS VARCHAR);
-- prepare 3/16: refuse to build on a commit that is unfinished
SELECT fail(COALESCE(why, 'refused'))
FROM (SELECT 'the flow''s last commit is unfinished; scd2c run finishes it' FROM "people__scd2c_claims"
  WHERE "lock_name" = 'people' AND NOT "done" LIMIT 1) AS r(why);
-- prepare 4/16: refuse a table that is not this flow's, and a flow that has lost a table
SELECT fail(COALESCE(why, 'refused'))
FROM (
  WITH "columns_found" AS (
    SELECT COUNT(CASE WHEN "table_name" = 'people__scd2c_flow' THEN 1 END) AS "flow",
      COUNT(CASE WHEN "table_name" = 'people__scd2c_ledger' THEN 1 END) AS "ledger",
      COUNT(CASE WHEN "table_name" = 'people' THEN 1 END) AS "target",
      COUNT(CASE WHEN "table_name" = 'people' AND "column_name" = '__scd2c_batch' THEN 1 END) AS "target_mark",
      COUNT(CASE WHEN "table_name" = 'people__scd2c_aux' THEN 1 END) AS "aux"
    FROM "information_schema"."columns" WHERE (table_schema = current_schema
      AND table_name IN ('people__scd2c_flow', 'people__scd2c_ledger', 'people', 'people__scd2c_aux')))
  SELECT CONCAT(CASE WHEN "target" > 0 AND ("target_mark" = 0 OR "flow" = 0)
    THEN 'the table people exists and is not this flow''s'
    WHEN "target" = 0 AND "ledger" > 0 THEN 'the flow''s table people has been dropped'
    ELSE 'the flow''s table people__scd2c_aux has been dropped' END,
    CONCAT('; choose another name; scd2c adopt takes over an existing history, and scd2c reset ',
      'starts a flow again; scd2c migrate follows a change of state_schema'))
  FROM "columns_found"
  WHERE ("target" > 0 AND ("target_mark" = 0 OR "flow" = 0)) OR ("ledger" > 0 AND ("target" = 0 OR "aux" = 0)))
  AS r(why);
-- prepare 5/16: the flow's meaning, which later runs must share
CREATE TABLE IF NOT EXISTS "people__scd2c_flow"
  ("format_version" BIGINT NOT NULL, "fingerprint" VARCHAR NOT NULL, "meaning" VARCHAR NOT NULL, "migration" VARCHAR);
-- prepare 6/16: if the flow is new, store its meaning
MERGE INTO "people__scd2c_flow" AS t
USING (
  WITH "known" AS (SELECT COUNT(*) AS "stored" FROM "people__scd2c_flow")
  SELECT 3 AS "format_version", '26f5edfbb98c4f87bf4cd7ef88f4d11de2ab31a6348d5f0df4320646a45e6d86' AS "fingerprint",
    CONCAT('{"target":{"name":"people"},"scd":2,"columns":[{"name":"id","type":"bigint",',
      '"stored":true},{"name":"name","type":"text","stored":true,"tracked":true},',
      '{"name":"city","type":"text","stored":true},{"name":"seq","type":"bigint"},',
      '{"name":"op","type":"text"}],"keys":["id"],"sequence_by":[{"text":"\"seq\""}],',
      '"delete_when":{"text":"\"op\" = ''D''"},"output":{"start":"__START_AT",', '"end":"__END_AT"}}') AS "meaning"
  FROM "known" WHERE "stored" = 0) AS s ON t."format_version" = s."format_version"
WHEN NOT MATCHED
  THEN INSERT ("format_version", "fingerprint", "meaning") VALUES (s."format_version", s."fingerprint", s."meaning");
-- prepare 7/16: refuse a flow whose stored meaning is another
SELECT fail(COALESCE(why, 'refused'))
FROM (
  SELECT CONCAT('the stored meaning of people is not the one that this SQL was compiled for; run ',
    'scd2c migrate, then compile again with --db')
  FROM "people__scd2c_flow" WHERE "migration" IS NOT NULL OR "format_version" > 3
    OR "fingerprint" <> '26f5edfbb98c4f87bf4cd7ef88f4d11de2ab31a6348d5f0df4320646a45e6d86') AS r(why);
-- prepare 8/16: upgrade a flow of an earlier format
UPDATE "people__scd2c_flow" SET "format_version" = 3 WHERE "format_version" < 3;
-- prepare 9/16: one row for each version
CREATE TABLE IF NOT EXISTS "people" ("id" BIGINT NOT NULL, "name" VARCHAR, "city" VARCHAR, "__start_at" BIGINT NOT NULL,
  "__end_at" BIGINT, "__scd2c_seq" BIGINT NOT NULL, "__scd2c_batch" BIGINT NOT NULL);
-- prepare 10/16: the events that the target does not show: no-op upserts and tombstones
CREATE TABLE IF NOT EXISTS "people__scd2c_aux" ("id" BIGINT NOT NULL, "__scd2c_seq" BIGINT NOT NULL,
  "__scd2c_deleted" BOOLEAN NOT NULL, "name" VARCHAR, "city" VARCHAR, "__scd2c_batch" BIGINT NOT NULL);
-- prepare 11/16: the events that target and aux have dropped, for undo
CREATE TABLE IF NOT EXISTS "people__scd2c_undo" ("id" BIGINT NOT NULL, "__scd2c_seq" BIGINT NOT NULL,
  "__scd2c_batch" BIGINT NOT NULL, "__scd2c_arrival" BIGINT NOT NULL, "__scd2c_until" BIGINT NOT NULL,
  "__scd2c_repeats" BIGINT, "__scd2c_deleted" BOOLEAN, "name" VARCHAR, "city" VARCHAR);
-- prepare 12/16: up to which batch there are no undo records, and why
CREATE TABLE IF NOT EXISTS "people__scd2c_undo_limits" ("reason" VARCHAR NOT NULL, "batch" BIGINT NOT NULL);
-- prepare 13/16: one row for each batch applied
CREATE TABLE IF NOT EXISTS "people__scd2c_ledger" ("batch" BIGINT NOT NULL, "batch_id" VARCHAR NOT NULL,
  "kind" VARCHAR NOT NULL, "token" VARCHAR NOT NULL, "applied_at" TIMESTAMP(6) WITH TIME ZONE NOT NULL,
  "content" VARCHAR, "source" VARCHAR, "only_for_sink" VARCHAR, "events" BIGINT, "skipped" BIGINT, "quarantined" BIGINT,
  "too_old" BIGINT, "forgotten" BIGINT, "repeated" BIGINT, "overruled" BIGINT, "late" BIGINT, "opened" BIGINT,
  "closed" BIGINT, "corrected" BIGINT);
-- prepare 14/16: note the last batch without undo records, once
MERGE INTO "people__scd2c_undo_limits" AS t
USING (
  WITH "so_far" AS (SELECT COALESCE(MAX("batch"), 0) AS "last_batch" FROM "people__scd2c_ledger")
  SELECT 'began' AS "reason", "last_batch" AS "batch" FROM "so_far"
  LEFT JOIN "people__scd2c_undo_limits" ON "reason" = 'began' WHERE "reason" IS NULL) AS s ON t."reason" = s."reason"
WHEN NOT MATCHED THEN INSERT ("reason", "batch") VALUES (s."reason", s."batch");
-- prepare 15/16: a work table for the batch as it came
CREATE TABLE IF NOT EXISTS "people__scd2c_script_input" ("_arrival" BIGINT NOT NULL, "_problem" VARCHAR, "id" BIGINT,
  "name" VARCHAR, "city" VARCHAR, "seq" BIGINT, "op" VARCHAR);
-- prepare 16/16: the batch's id, the digest of its content if it has one, and where it comes from
CREATE OR REPLACE TABLE "people__scd2c_script_batch_id" AS SELECT CAST(uuid() AS VARCHAR) AS "batch_id";

-- reconcile 1/4: refuse the batch if a row is bad
SELECT fail(COALESCE(why, 'refused'))
FROM (SELECT CONCAT(CASE WHEN "_problem" IS NOT NULL THEN "_problem"
  WHEN "id" IS NULL THEN 'the key column "id" is NULL' ELSE 'the sequence column "seq" is NULL' END,
  '; correct the row or the spec, or set on_bad_row: quarantine to apply the other rows')
  FROM "people__scd2c_script_input" WHERE "_problem" IS NOT NULL OR "id" IS NULL OR "seq" IS NULL ORDER BY "_arrival"
  LIMIT 1) AS r(why);
-- reconcile 2/4: take the next batch number; take the batch's upserts, and then any deletes without their values;
-- gather each key's anchor, its latest target row from before all of its new events, and the events after it
CREATE OR REPLACE TABLE "people__scd2c_script_events" AS WITH "events" AS (
  SELECT "id", "seq" AS "_seq", 'new' AS "_origin", "_arrival", FALSE AS "_deleted", "name", "city",
    CAST(NULL AS BIGINT) AS "_old_first", CAST(NULL AS BIGINT) AS "_old_end"
  FROM "people__scd2c_script_input" WHERE NOT COALESCE("op" = 'D', FALSE)
  UNION ALL SELECT "id", "seq", 'new', "_arrival", TRUE, NULL, NULL, NULL, NULL FROM "people__scd2c_script_input"
  WHERE COALESCE("op" = 'D', FALSE)),
  "touched_keys" AS (
    SELECT "id", MIN("_seq") AS "_seq" FROM "events"
    WHERE (SELECT COALESCE(MAX("batch"), 0) + 1 AS "batch" FROM "people__scd2c_ledger") > 1 GROUP BY "id"),
  "stored_events" AS (
    SELECT t."id", t."__scd2c_seq" AS "_seq",
      CASE WHEN t."__scd2c_seq" < k."_seq" THEN 'anchor' ELSE 'target' END AS "_origin",
      t."__scd2c_batch" AS "_arrival", FALSE AS "_deleted", t."name", t."city", t."__start_at" AS "_old_first",
      t."__end_at" AS "_old_end"
    FROM "touched_keys" AS k JOIN "people" AS t ON t."id" = k."id"
    UNION ALL SELECT a."id", a."__scd2c_seq", 'aux', a."__scd2c_batch", a."__scd2c_deleted", a."name", a."city", NULL,
      NULL
    FROM "touched_keys" AS k JOIN "people__scd2c_aux" AS a ON a."id" = k."id"),
  "counted" AS (
    SELECT *,
      COUNT(CASE WHEN "_origin" = 'anchor' THEN 1 END) OVER (latest_first ROWS UNBOUNDED PRECEDING) AS "_anchors"
    FROM "stored_events" WINDOW latest_first AS (PARTITION BY "id" ORDER BY "_seq" DESC))
SELECT * FROM "events"
UNION ALL SELECT "id", "_seq", "_origin", "_arrival", "_deleted", "name", "city", "_old_first", "_old_end"
FROM "counted" WHERE "_anchors" = CASE WHEN "_origin" = 'anchor' THEN 1 ELSE 0 END;
-- reconcile 3/4: find the events that share a key and a sequence; take out the losers of each tie: a delete beats an
-- upsert; else a stored event beats its repeat
CREATE OR REPLACE TABLE "people__scd2c_script_losers" AS WITH "ties" AS (
  SELECT "id", "_seq" FROM "people__scd2c_script_events" GROUP BY "id", "_seq" HAVING COUNT(*) > 1),
  "ranked" AS (
    SELECT e.*, ROW_NUMBER() OVER tie AS "_rank", e."_deleted" = FIRST_VALUE(e."_deleted") OVER tie AS "_same_kind",
      CONCAT_WS(', ', CASE WHEN e."name" IS DISTINCT FROM FIRST_VALUE(e."name") OVER tie THEN '"name"' END,
        CASE WHEN e."city" IS DISTINCT FROM FIRST_VALUE(e."city") OVER tie THEN '"city"' END) AS "_differences",
      FIRST_VALUE(CASE WHEN e."_origin" = 'new' THEN e."_arrival" END) OVER tie AS "_rival",
      FIRST_VALUE(CASE WHEN e."_origin" = 'new'
        THEN (SELECT COALESCE(MAX("batch"), 0) + 1 AS "batch" FROM "people__scd2c_ledger") ELSE e."_arrival" END) OVER
        tie AS "_original"
    FROM "ties" AS t JOIN "people__scd2c_script_events" AS e ON e."id" = t."id" AND e."_seq" = t."_seq"
    WINDOW tie AS (PARTITION BY e."id", e."_seq" ORDER BY e."_deleted" DESC, e."_origin" = 'new', e."_arrival"))
SELECT "id", "_seq", "_origin", "_arrival", "_deleted", "name", "city", "_old_first", "_old_end",
  CASE WHEN NOT "_same_kind" THEN 'overruled' WHEN "_differences" = '' THEN 'repeat' ELSE 'conflict' END AS "_fate",
  "_differences", "_rival", CASE WHEN "_same_kind" AND "_differences" = '' THEN "_original" END AS "_original",
  (SELECT "batch" FROM "people__scd2c_ledger" WHERE "kind" = 'events' ORDER BY "batch" DESC LIMIT 1) AS "_previous"
FROM "ranked" WHERE "_rank" > 1;
-- reconcile 4/4: refuse the batch if two upserts of a tie differ
SELECT fail(COALESCE(why, 'refused'))
FROM (SELECT CONCAT('two upserts for id = ', CAST("id" AS VARCHAR), ' at seq = ', CAST("_seq" AS VARCHAR),
  ' differ in ', "_differences",
  CASE WHEN "_origin" <> 'new' OR "_rival" IS NULL THEN ' (one came in an earlier batch)' ELSE '' END,
  CONCAT('; add a column that orders them to sequence_by, or set on_tie: last to let the ',
    'later arrival win; if an earlier batch was wrong, scd2c undo takes it back'))
  FROM "people__scd2c_script_losers" WHERE "_fate" = 'conflict' ORDER BY "id", "_seq", "_origin", "_arrival" LIMIT 1)
  AS r(why);

-- tag 1/1: send the last event of each run to the target, and all others to aux; keep only what changes; send the
-- stored events that gave way nowhere
CREATE OR REPLACE TABLE "people__scd2c_script_tagged" AS WITH "events" AS (
  SELECT t.* FROM "people__scd2c_script_events" AS t
  LEFT JOIN "people__scd2c_script_losers" AS s
    ON t."id" = s."id" AND t."_seq" = s."_seq" AND t."_origin" = s."_origin" AND t."_arrival" = s."_arrival"
  WHERE s."id" IS NULL),
  "marked" AS (
    SELECT *, LEAD("_seq") OVER by_key AS "_next",
      FIRST_VALUE(CASE WHEN "_origin" = 'anchor' THEN "_old_first" ELSE "_seq" END) OVER by_key AS "_key_first",
      "_deleted" OR COALESCE(LEAD("_deleted") OVER by_key, TRUE)
        OR "name" IS DISTINCT FROM LEAD("name") OVER by_key AS "_ends_run"
    FROM "events" WINDOW by_key AS (PARTITION BY "id" ORDER BY "_seq")),
  "placed" AS (
    SELECT "id", "_seq", "_origin", "_arrival", "_deleted", "name", "city", "_old_first", "_old_end",
      COALESCE(LAG("_next") OVER run_ends, "_key_first") AS "_first", "_next" AS "_end",
      CASE WHEN "_ends_run" AND NOT "_deleted" THEN 'target' ELSE 'aux' END AS "_goes_to"
    FROM "marked" WINDOW run_ends AS (PARTITION BY "id" ORDER BY "_ends_run" DESC, "_seq"))
SELECT *, "_origin" = 'anchor'
  OR ("_origin" = 'target' AND "_goes_to" = 'target' AND "_first" IS NOT DISTINCT FROM "_old_first") AS "_replaced"
FROM "placed" WHERE CASE WHEN "_origin" IN ('anchor', 'target')
  THEN "_goes_to" <> 'target' OR ("_first", "_end") IS DISTINCT FROM ("_old_first", "_old_end")
  WHEN "_origin" = 'aux' THEN "_goes_to" <> 'aux' ELSE TRUE END
UNION ALL SELECT "id", "_seq", "_origin", "_arrival", "_deleted", "name", "city", "_old_first", "_old_end", NULL, NULL,
  'nowhere', FALSE
FROM "people__scd2c_script_losers" WHERE "_origin" IN ('target', 'aux');

-- ledger 1/1: count the late events: the new ones that come before a stored one; for undo, note which stored events
-- this batch brought too; one row stands for adjacent batches; for undo, keep the other events that gave way; add the
-- no-op upserts and tombstones, and the rows demoted from the target; remove the aux rows that are promoted to the
-- target or no longer needed; take out the rows that are demoted or changed, and write the new and changed ones; enter
-- the batch and its counts: the keys stop a second writer or go, and the token names it to sinks
CREATE OR REPLACE TABLE "people__scd2c_script_parts_2" AS WITH "again" AS (
  SELECT DISTINCT "id", "_seq", "_original", "_previous" FROM "people__scd2c_script_losers"
  WHERE "_original" < (SELECT COALESCE(MAX("batch"), 0) + 1 AS "batch" FROM "people__scd2c_ledger")),
  "writes" AS (
    SELECT "id", "_seq" AS "__scd2c_seq", "_deleted" AS "__scd2c_deleted", "name", "city",
      CASE WHEN "_origin" = 'new' THEN (SELECT COALESCE(MAX("batch"), 0) + 1 AS "batch" FROM "people__scd2c_ledger")
        ELSE "_arrival" END AS "__scd2c_batch", FALSE AS "__scd2c_gone", CAST(2 AS BIGINT) AS "__scd2c_turn"
    FROM "people__scd2c_script_tagged" WHERE "_goes_to" = 'aux'
    UNION ALL SELECT DISTINCT s."id", s."_seq", NULL, NULL, NULL, NULL, TRUE, CAST(1 AS BIGINT)
    FROM "people__scd2c_script_tagged" AS s WHERE s."_origin" = 'aux'),
  "ranked_writes" AS (
    SELECT *, ROW_NUMBER() OVER last_first AS "__scd2c_rank" FROM "writes"
    WINDOW last_first AS (PARTITION BY "id", "__scd2c_seq" ORDER BY "__scd2c_turn" DESC)),
  "writes_2" AS (
    SELECT "id", "name", "city", "_first" AS "__start_at", "_end" AS "__end_at", "_seq" AS "__scd2c_seq",
      CASE WHEN "_origin" = 'new' THEN (SELECT COALESCE(MAX("batch"), 0) + 1 AS "batch" FROM "people__scd2c_ledger")
        ELSE "_arrival" END AS "__scd2c_batch", FALSE AS "__scd2c_gone", CAST(2 AS BIGINT) AS "__scd2c_turn"
    FROM "people__scd2c_script_tagged" WHERE "_goes_to" = 'target'
    UNION ALL SELECT DISTINCT s."id", NULL, NULL, s."_old_first", NULL, NULL, NULL, TRUE, CAST(1 AS BIGINT)
    FROM "people__scd2c_script_tagged" AS s WHERE s."_origin" IN ('anchor', 'target')),
  "ranked_writes_2" AS (
    SELECT *, ROW_NUMBER() OVER last_first AS "__scd2c_rank" FROM "writes_2"
    WINDOW last_first AS (PARTITION BY "id", "__start_at" ORDER BY "__scd2c_turn" DESC)),
  "input" AS (
    SELECT COUNT(*) AS "events",
      (
        WITH "events" AS (
          SELECT t.* FROM "people__scd2c_script_events" AS t
          LEFT JOIN "people__scd2c_script_losers" AS s
            ON t."id" = s."id" AND t."_seq" = s."_seq" AND t."_origin" = s."_origin" AND t."_arrival" = s."_arrival"
          WHERE s."id" IS NULL),
        "newest" AS (
          SELECT "id", MAX("_seq") AS "_seq" FROM "events" WHERE "_origin" IN ('target', 'aux') GROUP BY "id")
        SELECT COUNT(*) AS "late" FROM "newest" AS n JOIN "people__scd2c_script_tagged" AS e ON e."id" = n."id"
        WHERE e."_origin" = 'new' AND e."_seq" < n."_seq") AS "late"
    FROM "people__scd2c_script_input"),
  "ties" AS (
    SELECT COUNT(CASE WHEN "_fate" = 'repeat' THEN 1 END) AS "repeated",
      COUNT(CASE WHEN "_fate" IN ('overruled', 'conflict') THEN 1 END) AS "overruled"
    FROM "people__scd2c_script_losers"),
  "versions" AS (
    SELECT GREATEST(COUNT(CASE WHEN "_goes_to" = 'target' THEN 1 END) -
      COUNT(CASE WHEN "_origin" IN ('anchor', 'target') THEN 1 END), 0) AS "opened",
      GREATEST(COUNT(CASE WHEN "_goes_to" = 'target' THEN "_end" END) - COUNT("_old_end"), 0) AS "closed",
      COUNT(CASE WHEN "_old_end" IS NOT NULL OR ("_origin" = 'target' AND "_goes_to" <> 'aux' AND NOT "_replaced")
        THEN 1 END) AS "corrected"
    FROM "people__scd2c_script_tagged")
SELECT DISTINCT 'undo_outcome' AS "__scd2c_part", l."id", l."_seq" AS "__scd2c_seq",
  (SELECT COALESCE(MAX("batch"), 0) + 1 AS "batch" FROM "people__scd2c_ledger") AS "__scd2c_batch",
  CAST(-1 AS BIGINT) AS "__scd2c_arrival",
  (SELECT COALESCE(MAX("batch"), 0) + 1 AS "batch" FROM "people__scd2c_ledger") AS "__scd2c_until",
  l."_original" AS "__scd2c_repeats", CAST(NULL AS BOOLEAN) AS "__scd2c_deleted", CAST(NULL AS VARCHAR) AS "name",
  CAST(NULL AS VARCHAR) AS "city", FALSE AS "__scd2c_gone", CAST(NULL AS BIGINT) AS "__start_at",
  CAST(NULL AS BIGINT) AS "__end_at", CAST(NULL AS BIGINT) AS "batch", CAST(NULL AS VARCHAR) AS "batch_id",
  CAST(NULL AS VARCHAR) AS "kind", CAST(NULL AS VARCHAR) AS "token",
  CAST(NULL AS TIMESTAMP(6) WITH TIME ZONE) AS "applied_at", CAST(NULL AS VARCHAR) AS "content",
  CAST(NULL AS VARCHAR) AS "source", CAST(NULL AS VARCHAR) AS "only_for_sink", CAST(NULL AS BIGINT) AS "events",
  CAST(NULL AS BIGINT) AS "skipped", CAST(NULL AS BIGINT) AS "quarantined", CAST(NULL AS BIGINT) AS "too_old",
  CAST(NULL AS BIGINT) AS "forgotten", CAST(NULL AS BIGINT) AS "repeated", CAST(NULL AS BIGINT) AS "overruled",
  CAST(NULL AS BIGINT) AS "late", CAST(NULL AS BIGINT) AS "opened", CAST(NULL AS BIGINT) AS "closed",
  CAST(NULL AS BIGINT) AS "corrected"
FROM "people__scd2c_script_losers" AS l
LEFT JOIN "people__scd2c_undo" AS u ON u."id" = l."id" AND u."__scd2c_seq" = l."_seq"
  AND u."__scd2c_repeats" = l."_original" AND u."__scd2c_until" = l."_previous"
WHERE l."_original" < (SELECT COALESCE(MAX("batch"), 0) + 1 AS "batch" FROM "people__scd2c_ledger")
  AND u."__scd2c_batch" IS NULL
UNION ALL SELECT 'undo_outcome', t."id", t."__scd2c_seq", t."__scd2c_batch", t."__scd2c_arrival",
  (SELECT COALESCE(MAX("batch"), 0) + 1 FROM "people__scd2c_ledger"), t."__scd2c_repeats", t."__scd2c_deleted",
  t."name", t."city", FALSE, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
  NULL, NULL, NULL, NULL, NULL, NULL
FROM "people__scd2c_undo" AS t
JOIN "again" AS s ON t."id" = s."id" AND t."__scd2c_seq" = s."_seq" AND t."__scd2c_repeats" = s."_original"
  AND t."__scd2c_until" = s."_previous"
UNION ALL SELECT 'undo_outcome', "id", "_seq",
  CASE WHEN "_origin" = 'new' THEN (SELECT COALESCE(MAX("batch"), 0) + 1 FROM "people__scd2c_ledger")
    ELSE "_arrival" END,
  CASE WHEN "_origin" = 'new' THEN "_arrival" ELSE 9223372036854775807 END,
  (SELECT COALESCE(MAX("batch"), 0) + 1 FROM "people__scd2c_ledger"), NULL, "_deleted", "name", "city", FALSE, NULL,
  NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM "people__scd2c_script_losers" WHERE "_origin" IN ('target', 'aux') OR ("_origin" = 'new' AND "_original" IS NULL)
UNION ALL SELECT 'aux_outcome', "id", "__scd2c_seq", "__scd2c_batch", NULL, NULL, NULL, "__scd2c_deleted", "name",
  "city", "__scd2c_gone", NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
  NULL, NULL, NULL, NULL, NULL, NULL
FROM "ranked_writes" WHERE "__scd2c_rank" = 1
UNION ALL SELECT 'outcome', "id", "__scd2c_seq", "__scd2c_batch", NULL, NULL, NULL, NULL, "name", "city",
  "__scd2c_gone", "__start_at", "__end_at", NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL,
  NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM "ranked_writes_2" WHERE "__scd2c_rank" = 1
UNION ALL SELECT 'ledger_outcome', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, FALSE, NULL, NULL,
  (SELECT COALESCE(MAX("batch"), 0) + 1 FROM "people__scd2c_ledger"),
  (SELECT "batch_id" FROM "people__scd2c_script_batch_id"), 'events',
  lower(to_hex(sha256(to_utf8(CAST(uuid() AS VARCHAR))))), at_timezone(current_timestamp(6), 'UTC'), NULL, NULL, NULL,
  "events", NULL, NULL, NULL, NULL, "repeated", "overruled", "late", "opened", "closed", "corrected"
FROM "input" JOIN "ties" ON TRUE JOIN "versions" ON TRUE;

-- commit 1/6: the commit point: claim it, unless another writer has committed since the start, and list the outcomes
-- for whoever finishes it
UPDATE "people__scd2c_claims"
SET "commits" = "commits" + 1,
  "token" = (SELECT "token" FROM "people__scd2c_script_parts" WHERE "__scd2c_part" = 'token'), "done" = FALSE,
  "outcomes" = CONCAT('[{"table":"people__scd2c_undo","key":["id","__scd2c_seq","__scd2c_batch",',
    '"__scd2c_arrival"],"columns":["id","__scd2c_seq","__scd2c_batch","__scd2c_arrival",',
    '"__scd2c_until","__scd2c_repeats","__scd2c_deleted","name","city"],"replaces":true,',
    '"work":"people__scd2c_script_parts_2","part":"undo_outcome"},{"table":"people__scd2c',
    '_aux","key":["id","__scd2c_seq"],"columns":["id","__scd2c_seq","__scd2c_deleted",',
    '"name","city","__scd2c_batch"],"replaces":true,"work":"people__scd2c_script_parts_2"',
    ',"part":"aux_outcome"},{"table":"people","key":["id","__START_AT"],"columns":["id",',
    '"name","city","__START_AT","__END_AT","__scd2c_seq","__scd2c_batch"],',
    '"replaces":true,"work":"people__scd2c_script_parts_2","part":"outcome"},',
    '{"table":"people__scd2c_ledger","key":["batch"],"columns":["batch","batch_id",',
    '"kind","token","applied_at","content","source","only_for_sink","events","skipped",',
    '"quarantined","too_old","forgotten","repeated","overruled","late","opened","closed",',
    '"corrected"],"work":"people__scd2c_script_parts_2","part":"ledger_outcome"}]')
WHERE "lock_name" = 'people'
  AND "token" = (SELECT "last_token" FROM "people__scd2c_script_parts" WHERE "__scd2c_part" = 'last_token') AND "done";
SELECT fail(COALESCE(why, 'refused'))
FROM (SELECT 'another process has written to the flow meanwhile; run the script again' FROM "people__scd2c_claims"
  WHERE "lock_name" = 'people'
    AND "token" <> (SELECT "token" FROM "people__scd2c_script_parts" WHERE "__scd2c_part" = 'token')
  LIMIT 1) AS r(why);
-- commit 2/6: apply the outcome to people__scd2c_undo, while the claim is open
MERGE INTO "people__scd2c_undo" AS t
USING (
  SELECT "id", "__scd2c_seq", "__scd2c_batch", "__scd2c_arrival", "__scd2c_until", "__scd2c_repeats", "__scd2c_deleted",
    "name", "city", "__scd2c_gone"
  FROM "people__scd2c_script_parts_2" WHERE "__scd2c_part" = 'undo_outcome'
    AND (
      SELECT COUNT(*) AS "value_1" FROM "people__scd2c_claims"
      WHERE "lock_name" = 'people'
        AND "token" = (SELECT "token" FROM "people__scd2c_script_parts" WHERE "__scd2c_part" = 'token') AND NOT "done")
      > 0) AS s
  ON t."id" = s."id" AND t."__scd2c_seq" = s."__scd2c_seq" AND t."__scd2c_batch" = s."__scd2c_batch"
    AND t."__scd2c_arrival" = s."__scd2c_arrival"
WHEN MATCHED AND s."__scd2c_gone" THEN DELETE
WHEN MATCHED THEN UPDATE SET "__scd2c_until" = s."__scd2c_until", "__scd2c_repeats" = s."__scd2c_repeats",
  "__scd2c_deleted" = s."__scd2c_deleted", "name" = s."name", "city" = s."city"
WHEN NOT MATCHED AND NOT s."__scd2c_gone" THEN INSERT ("id", "__scd2c_seq", "__scd2c_batch", "__scd2c_arrival",
  "__scd2c_until", "__scd2c_repeats", "__scd2c_deleted", "name", "city") VALUES (s."id", s."__scd2c_seq",
    s."__scd2c_batch", s."__scd2c_arrival", s."__scd2c_until", s."__scd2c_repeats", s."__scd2c_deleted", s."name",
    s."city");
-- commit 3/6: apply the outcome to people__scd2c_aux, while the claim is open
MERGE INTO "people__scd2c_aux" AS t
USING (
  SELECT "id", "__scd2c_seq", "__scd2c_deleted", "name", "city", "__scd2c_batch", "__scd2c_gone"
  FROM "people__scd2c_script_parts_2" WHERE "__scd2c_part" = 'aux_outcome'
    AND (
      SELECT COUNT(*) AS "value_1" FROM "people__scd2c_claims"
      WHERE "lock_name" = 'people'
        AND "token" = (SELECT "token" FROM "people__scd2c_script_parts" WHERE "__scd2c_part" = 'token') AND NOT "done")
      > 0) AS s
  ON t."id" = s."id" AND t."__scd2c_seq" = s."__scd2c_seq"
WHEN MATCHED AND s."__scd2c_gone" THEN DELETE
WHEN MATCHED THEN UPDATE SET "__scd2c_deleted" = s."__scd2c_deleted", "name" = s."name", "city" = s."city",
  "__scd2c_batch" = s."__scd2c_batch"
WHEN NOT MATCHED AND NOT s."__scd2c_gone" THEN INSERT
  ("id", "__scd2c_seq", "__scd2c_deleted", "name", "city", "__scd2c_batch") VALUES
  (s."id", s."__scd2c_seq", s."__scd2c_deleted", s."name", s."city", s."__scd2c_batch");
-- commit 4/6: apply the outcome to people, while the claim is open
MERGE INTO "people" AS t
USING (
  SELECT "id", "name", "city", "__start_at", "__end_at", "__scd2c_seq", "__scd2c_batch", "__scd2c_gone"
  FROM "people__scd2c_script_parts_2" WHERE "__scd2c_part" = 'outcome'
    AND (
      SELECT COUNT(*) AS "value_1" FROM "people__scd2c_claims"
      WHERE "lock_name" = 'people'
        AND "token" = (SELECT "token" FROM "people__scd2c_script_parts" WHERE "__scd2c_part" = 'token') AND NOT "done")
      > 0) AS s
  ON t."id" = s."id" AND t."__start_at" = s."__start_at"
WHEN MATCHED AND s."__scd2c_gone" THEN DELETE
WHEN MATCHED THEN UPDATE SET "name" = s."name", "city" = s."city", "__end_at" = s."__end_at",
  "__scd2c_seq" = s."__scd2c_seq", "__scd2c_batch" = s."__scd2c_batch"
WHEN NOT MATCHED AND NOT s."__scd2c_gone" THEN INSERT
  ("id", "name", "city", "__start_at", "__end_at", "__scd2c_seq", "__scd2c_batch") VALUES
  (s."id", s."name", s."city", s."__start_at", s."__end_at", s."__scd2c_seq", s."__scd2c_batch");
-- commit 5/6: apply the outcome to people__scd2c_ledger, while the claim is open
MERGE INTO "people__scd2c_ledger" AS t
USING (
  SELECT "batch", "batch_id", "kind", "token", "applied_at", "content", "source", "only_for_sink", "events", "skipped",
    "quarantined", "too_old", "forgotten", "repeated", "overruled", "late", "opened", "closed", "corrected",
    "__scd2c_gone"
  FROM "people__scd2c_script_parts_2" WHERE "__scd2c_part" = 'ledger_outcome'
    AND (
      SELECT COUNT(*) AS "value_1" FROM "people__scd2c_claims"
      WHERE "lock_name" = 'people'
        AND "token" = (SELECT "token" FROM "people__scd2c_script_parts" WHERE "__scd2c_part" = 'token') AND NOT "done")
      > 0) AS s ON t."batch" = s."batch"
WHEN NOT MATCHED THEN INSERT ("batch", "batch_id", "kind", "token", "applied_at", "content", "source", "only_for_sink",
  "events", "skipped", "quarantined", "too_old", "forgotten", "repeated", "overruled", "late", "opened", "closed",
  "corrected") VALUES (s."batch", s."batch_id", s."kind", s."token", s."applied_at", s."content", s."source",
    s."only_for_sink", s."events", s."skipped", s."quarantined", s."too_old", s."forgotten", s."repeated",
    s."overruled", s."late", s."opened", s."closed", s."corrected");
-- commit 6/6: mark the claim as done, and drop the work tables
UPDATE "people__scd2c_claims" SET "done" = TRUE WHERE "lock_name" = 'people'
  AND "token" = (SELECT "token" FROM "people__scd2c_script_parts" WHERE "__scd2c_part" = 'token') AND NOT "done";
DROP TABLE IF EXISTS "people__scd2c_script_parts";
DROP TABLE IF EXISTS "people__scd2c_script_input";
DROP TABLE IF EXISTS "people__scd2c_script_batch_id";
DROP TABLE IF EXISTS "people__scd2c_script_events";
DROP TABLE IF EXISTS "people__scd2c_script_losers";
DROP TABLE IF EXISTS "people__scd2c_script_tagged";
DROP TABLE IF EXISTS "people__scd2c_script_parts_2";
