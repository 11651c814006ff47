-- The SCD type 2 flow people, keyed by id, for postgres. Written by scd2c.
--
-- scd2c run loads each batch into __scd2c_input, sets the variables, and runs these statements.
--
-- An event's _origin is the batch (new), the target, or aux. An anchor is a key's last target row before its new
-- events, and stands for everything earlier. _arrival is a new event's place in the batch, or a stored one's batch.
-- _goes_to is where an event belongs, and _replaced marks an old row whose primary key a new row takes. A run is
-- adjacent upserts with equal tracked values, from _first to _end; the target held _old_first and _old_end.
--
-- A client must stop at the first error:
--   psql -X -qAt -v ON_ERROR_STOP=1 DATABASE < this.sql

-- the settings that these statements rely on
SET client_encoding = UTF8; SET standard_conforming_strings = on; SET array_nulls = on; SET row_security = off;
SET TimeZone = UTC; SET DateStyle = ISO; SET extra_float_digits = 1; SET bytea_output = hex;
SET default_transaction_isolation = 'read committed'; SET client_min_messages = warning;
SET enable_nestloop = off; SET random_page_cost = 1; SET jit = off;
SET work_mem = '64MB'; SET hash_mem_multiplier = 4; SET temp_buffers = '256MB'; SET IntervalStyle = postgres;
SELECT FROM set_config('search_path',
  COALESCE((SELECT relnamespace::REGNAMESPACE::TEXT FROM pg_class WHERE oid = to_regclass('"people__scd2c_flow"')),
    (
      SELECT relnamespace::REGNAMESPACE::TEXT FROM pg_class WHERE oid = to_regclass('"people"')
        AND '__scd2c_batch' IN (SELECT attname FROM pg_attribute WHERE attrelid = oid)), quote_ident(current_schema())),
  false);

-- one writer at a time
DO $$ DECLARE __scd2c_refusal TEXT; BEGIN FOR __scd2c_refusal IN (
  WITH attempt AS (
    SELECT EXISTS (
      SELECT FROM generate_series(1, 60) AS n WHERE CASE WHEN pg_sleep(LEAST(n - 1, 1)) IS NOT NULL
        THEN pg_try_advisory_lock(hashtextextended(concat('scd2c ', current_schema(), '.people'), 0)) END) AS ok)
  SELECT 'another process is writing to this flow; try again when it has finished' FROM attempt WHERE ok IS NOT TRUE)
  LOOP RAISE '%', __scd2c_refusal; END LOOP; END $$;

-- prepare 1/14: refuse a table that is not this flow's, and a flow that has lost a table
DO $$ DECLARE __scd2c_refusal TEXT; BEGIN FOR __scd2c_refusal IN (
  WITH "columns_found" AS (
    SELECT COUNT(CASE WHEN "table_name" = 'people__scd2c_flow' THEN 1 END) AS "flow",
      COUNT(CASE WHEN "table_name" = 'people__scd2c_ledger' THEN 1 END) AS "ledger",
      COUNT(CASE WHEN "table_name" = 'people' THEN 1 END) AS "target",
      COUNT(CASE WHEN "table_name" = 'people' AND "column_name" = '__scd2c_batch' THEN 1 END) AS "target_mark",
      COUNT(CASE WHEN "table_name" = 'people__scd2c_aux' THEN 1 END) AS "aux"
    FROM (
      SELECT attrelid, attname AS column_name, (SELECT relname FROM pg_class WHERE oid = attrelid) AS table_name
      FROM pg_attribute WHERE attnum > 0 AND NOT attisdropped) AS columns
    WHERE (attrelid IN (to_regclass('"people__scd2c_flow"'), to_regclass('"people__scd2c_ledger"'),
      to_regclass('"people"'), to_regclass('"people__scd2c_aux"'))))
  SELECT CASE WHEN "target" > 0 AND ("target_mark" = 0 OR "flow" = 0)
    THEN 'the table people exists and is not this flow''s'
    WHEN "target" = 0 AND "ledger" > 0 THEN 'the flow''s table people has been dropped'
    ELSE 'the flow''s table people__scd2c_aux has been dropped' END ||
    '; choose another name; scd2c adopt takes over an existing history, and scd2c reset '
    'starts a flow again; scd2c migrate follows a change of state_schema'
  FROM "columns_found"
  WHERE ("target" > 0 AND ("target_mark" = 0 OR "flow" = 0)) OR ("ledger" > 0 AND ("target" = 0 OR "aux" = 0))) LOOP
  RAISE '%', __scd2c_refusal; END LOOP; END $$;
-- prepare 2/14: the flow's meaning, which later runs must share
CREATE TABLE IF NOT EXISTS "people__scd2c_flow" ("format_version" BIGINT,
  "fingerprint" VARCHAR(64) COLLATE "C" NOT NULL, "meaning" TEXT COLLATE "C" NOT NULL, "migration" TEXT COLLATE "C",
  PRIMARY KEY ("format_version"));
-- prepare 3/14: if the flow is new, store its meaning
INSERT INTO "people__scd2c_flow" ("format_version", "fingerprint", "meaning")
WITH "known" AS (SELECT COUNT(*) AS "stored" FROM "people__scd2c_flow")
SELECT 3, '26f5edfbb98c4f87bf4cd7ef88f4d11de2ab31a6348d5f0df4320646a45e6d86',
  '{"target":{"name":"people"},"scd":2,"columns":[{"name":"id","type":"bigint",'
    '"stored":true},{"name":"name","type":"text","stored":true,"tracked":true},'
    '{"name":"city","type":"text","stored":true},{"name":"seq","type":"bigint"},'
    '{"name":"op","type":"text"}],"keys":["id"],"sequence_by":[{"text":"\"seq\""}],'
    '"delete_when":{"text":"\"op\" = ''D''"},"output":{"start":"__START_AT",'
    '"end":"__END_AT"}}'
FROM "known" WHERE "stored" = 0;
-- prepare 4/14: refuse a flow whose stored meaning is another
DO $$ DECLARE __scd2c_refusal TEXT; BEGIN FOR __scd2c_refusal IN (
  SELECT 'the stored meaning of people is not the one that this SQL was compiled for; run '
    'scd2c migrate, then compile again with --db'
  FROM "people__scd2c_flow" WHERE "migration" IS NOT NULL OR "format_version" > 3
    OR "fingerprint" <> '26f5edfbb98c4f87bf4cd7ef88f4d11de2ab31a6348d5f0df4320646a45e6d86') LOOP RAISE '%',
  __scd2c_refusal; END LOOP; END $$;
-- prepare 5/14: upgrade a flow of an earlier format
UPDATE "people__scd2c_flow" AS t SET "format_version" = 3 WHERE t."format_version" < 3;
-- prepare 6/14: one row for each version
CREATE TABLE IF NOT EXISTS "people" ("id" BIGINT, "name" TEXT COLLATE "C", "city" TEXT COLLATE "C", "__START_AT" BIGINT,
  "__END_AT" BIGINT, "__scd2c_seq" BIGINT NOT NULL, "__scd2c_batch" BIGINT NOT NULL, PRIMARY KEY ("id", "__START_AT"))
WITH (fillfactor = 90);
CREATE INDEX IF NOT EXISTS "people__scd2c_batches" ON "people" ("__scd2c_batch") WHERE "__scd2c_batch" > 1;
-- prepare 7/14: the events that the target does not show: no-op upserts and tombstones
CREATE TABLE IF NOT EXISTS "people__scd2c_aux" ("id" BIGINT, "__scd2c_seq" BIGINT, "__scd2c_deleted" BOOLEAN NOT NULL,
  "name" TEXT COLLATE "C", "city" TEXT COLLATE "C", "__scd2c_batch" BIGINT NOT NULL, PRIMARY KEY ("id", "__scd2c_seq"));
CREATE INDEX IF NOT EXISTS "people__scd2c_aux_batches" ON "people__scd2c_aux" ("__scd2c_batch");
-- prepare 8/14: the events that target and aux have dropped, for undo
CREATE TABLE IF NOT EXISTS "people__scd2c_undo" ("id" BIGINT, "__scd2c_seq" BIGINT, "__scd2c_batch" BIGINT,
  "__scd2c_arrival" BIGINT, "__scd2c_until" BIGINT NOT NULL, "__scd2c_repeats" BIGINT, "__scd2c_deleted" BOOLEAN,
  "name" TEXT COLLATE "C", "city" TEXT COLLATE "C",
  PRIMARY KEY ("id", "__scd2c_seq", "__scd2c_batch", "__scd2c_arrival"));
-- prepare 9/14: up to which batch there are no undo records, and why
CREATE TABLE IF NOT EXISTS "people__scd2c_undo_limits"
  ("reason" VARCHAR(9) COLLATE "C", "batch" BIGINT NOT NULL, PRIMARY KEY ("reason"));
-- prepare 10/14: one row for each batch applied
CREATE TABLE IF NOT EXISTS "people__scd2c_ledger" ("batch" BIGINT, "batch_id" VARCHAR(255) COLLATE "C" NOT NULL,
  "kind" VARCHAR(9) COLLATE "C" NOT NULL, "token" VARCHAR(64) COLLATE "C" NOT NULL, "applied_at" TIMESTAMPTZ NOT NULL,
  "content" VARCHAR(64) COLLATE "C", "source" TEXT COLLATE "C", "only_for_sink" VARCHAR(64) COLLATE "C",
  "events" BIGINT, "skipped" BIGINT, "quarantined" BIGINT, "too_old" BIGINT, "forgotten" BIGINT, "repeated" BIGINT,
  "overruled" BIGINT, "late" BIGINT, "opened" BIGINT, "closed" BIGINT, "corrected" BIGINT, UNIQUE ("batch_id"),
  PRIMARY KEY ("batch"));
-- prepare 11/14: note the last batch without undo records, once
INSERT INTO "people__scd2c_undo_limits" ("reason", "batch")
WITH "so_far" AS (SELECT COALESCE(MAX("batch"), 0) AS "last_batch" FROM "people__scd2c_ledger")
SELECT 'began', "last_batch" FROM "so_far" LEFT JOIN "people__scd2c_undo_limits" ON "reason" = 'began'
WHERE "reason" IS NULL;
-- in case this session has made the work tables before
DROP TABLE IF EXISTS pg_temp."__scd2c_input", pg_temp."__scd2c_losers";
-- prepare 12/14: a work table for the batch as it came
CREATE TEMPORARY TABLE "__scd2c_input" ("_arrival" BIGINT NOT NULL, "_problem" TEXT COLLATE "C", "id" BIGINT,
  "name" TEXT COLLATE "C", "city" TEXT COLLATE "C", "seq" BIGINT, "op" TEXT COLLATE "C");
-- prepare 13/14: a work table for the events that give way to another
CREATE TEMPORARY TABLE "__scd2c_losers" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL,
  "_origin" VARCHAR(9) COLLATE "C" NOT NULL, "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL,
  "name" TEXT COLLATE "C", "city" TEXT COLLATE "C", "_old_first" BIGINT, "_old_end" BIGINT, "_row" TID,
  "_fate" VARCHAR(9) COLLATE "C" NOT NULL, "_differences" TEXT COLLATE "C", "_rival" BIGINT, "_original" BIGINT,
  "_previous" BIGINT);
-- prepare 14/14: the batch's id, the digest of its content if it has one, and where it comes from
SELECT FROM set_config('scd2c.batch_id', ARRAY[CAST(gen_random_uuid() AS TEXT)]::TEXT, false);
SELECT FROM set_config('scd2c.content', ARRAY[CAST(NULL AS TEXT)]::TEXT, false);
SELECT FROM set_config('scd2c.source', ARRAY[CAST(NULL AS TEXT)]::TEXT, false);

-- everything up to COMMIT happens whole or not at all
BEGIN ISOLATION LEVEL REPEATABLE READ;

-- reconcile 1/2: refuse the batch if a row is bad
DO $$ DECLARE __scd2c_refusal TEXT; BEGIN FOR __scd2c_refusal IN (
  SELECT CASE WHEN "_problem" IS NOT NULL THEN "_problem" WHEN "id" IS NULL THEN 'the key column "id" is NULL'
    ELSE 'the sequence column "seq" is NULL' END ||
    '; correct the row or the spec, or set on_bad_row: quarantine to apply the other rows'
  FROM "__scd2c_input" WHERE "_problem" IS NOT NULL OR "id" IS NULL OR "seq" IS NULL ORDER BY "_arrival" LIMIT 1) LOOP
  RAISE '%', __scd2c_refusal; END LOOP; END $$;

-- apply 1/1: the batch, in one statement
WITH
-- ledger: take the next batch number
"batch" AS (SELECT COALESCE(MAX("batch"), 0) + 1 AS "batch" FROM "people__scd2c_ledger"),
"events" AS (
  -- reconcile: take the batch's upserts, and then any deletes without their values
  SELECT "id", "seq" AS "_seq", 'new' AS "_origin", "_arrival", FALSE AS "_deleted", "name", "city",
    CAST(NULL AS BIGINT) AS "_old_first", CAST(NULL AS BIGINT) AS "_old_end", CAST(NULL AS TID) AS "_row"
  FROM "__scd2c_input" WHERE NOT COALESCE("op" = 'D', FALSE)
  UNION ALL SELECT "id", "seq", 'new', "_arrival", TRUE, NULL, NULL, NULL, NULL, NULL FROM "__scd2c_input"
  WHERE COALESCE("op" = 'D', FALSE)),
-- reconcile: find each key's current row. It is an anchor if the key is plain, with just one new event, after it
"touched" AS (SELECT "id", MIN("_seq") AS "_seq", COUNT(*) = 1 AS "_alone" FROM "events" GROUP BY "id" ORDER BY "id"),
"current" AS (
  SELECT t."id", t."__scd2c_seq" AS "_seq",
    CASE WHEN k."_alone" AND t."__scd2c_seq" < k."_seq" THEN 'anchor' ELSE 'target' END AS "_origin",
    t."__scd2c_batch" AS "_arrival", FALSE AS "_deleted", t."name", t."city", t."__START_AT" AS "_old_first",
    t."__END_AT" AS "_old_end", t.ctid AS "_row"
  FROM "touched" AS k
  CROSS JOIN LATERAL (SELECT ctid, * FROM "people" AS t WHERE t."id" = k."id" ORDER BY t."__START_AT" DESC LIMIT 1) AS t
  WHERE t."__END_AT" IS NULL),
-- reconcile: find the versions and the aux rows just before and just after each key's late events
"late_keys" AS (
  SELECT e."id", MIN(e."_seq") AS "_low", MAX(e."_seq") AS "_high" FROM "events" AS e
  LEFT JOIN "current" AS c ON c."id" = e."id" WHERE e."_seq" <= COALESCE(c."_seq", e."_seq") GROUP BY e."id"),
"reach" AS (
  SELECT k.*, (SELECT n."__START_AT" FROM "people" AS n WHERE n."id" = k."id" AND n."__START_AT" < k."_low"
    ORDER BY n."id" DESC, n."__START_AT" DESC LIMIT 1) AS "_from",
    (SELECT n."__START_AT" FROM "people" AS n WHERE n."id" = k."id" AND n."__START_AT" > k."_high"
      ORDER BY n."id", n."__START_AT" LIMIT 1) AS "_to",
    (SELECT n."__scd2c_seq" FROM "people__scd2c_aux" AS n WHERE n."id" = k."id" AND n."__scd2c_seq" < k."_low"
      ORDER BY n."id" DESC, n."__scd2c_seq" DESC LIMIT 1) AS "_aux_from",
    (SELECT n."__scd2c_seq" FROM "people__scd2c_aux" AS n WHERE n."id" = k."id" AND n."__scd2c_seq" > k."_high"
      ORDER BY n."id", n."__scd2c_seq" LIMIT 1) AS "_aux_to"
  FROM "late_keys" AS k),
"events_2" AS (
  SELECT * FROM "events" AS t
  WHERE NOT EXISTS (SELECT FROM "current" AS s WHERE t."id" = s."id" AND s."_origin" = 'anchor')
  -- reconcile: for the other keys, gather the current rows
  UNION ALL SELECT * FROM "current" WHERE "_origin" = 'target'
  -- reconcile: the closed versions in reach
  UNION ALL SELECT t."id", t."__scd2c_seq", 'target', t."__scd2c_batch", FALSE, t."name", t."city", t."__START_AT",
    t."__END_AT", t.ctid
  FROM "reach" AS r CROSS JOIN LATERAL (
    SELECT ctid, * FROM "people" AS t WHERE t."id" = r."id" AND t."__START_AT" BETWEEN COALESCE(r."_from", r."_low")
      AND COALESCE(r."_to", r."_high") AND t."__END_AT" IS NOT NULL OFFSET 0) AS t
  -- reconcile: and the aux rows in reach, with the start of the version that the earliest may belong to
  UNION ALL SELECT a."id", a."__scd2c_seq", 'aux', a."__scd2c_batch", a."__scd2c_deleted", a."name", a."city",
    r."_from", NULL, a.ctid
  FROM "reach" AS r CROSS JOIN LATERAL (
    SELECT ctid, * FROM "people__scd2c_aux" AS a WHERE a."id" = r."id"
      AND a."__scd2c_seq" BETWEEN COALESCE(r."_aux_from", r."_low") AND COALESCE(r."_aux_to", r."_high")
      AND COALESCE(a."__scd2c_seq" BETWEEN r."_from" AND r."_to", TRUE) OFFSET 0) AS a),
-- reconcile: find the events that share a key and a sequence
"ties" AS (SELECT "id", "_seq" FROM "events_2" GROUP BY "id", "_seq" HAVING COUNT(*) > 1),
-- reconcile: take out the losers of each tie: a delete beats an upsert; else a stored event beats its repeat
"ranked" AS (
  SELECT e.*, ROW_NUMBER() OVER tie AS "_rank", e."_deleted" = FIRST_VALUE(e."_deleted") OVER tie AS "_same_kind",
    CONCAT_WS(', ', CASE WHEN e."name" IS DISTINCT FROM FIRST_VALUE(e."name") OVER tie THEN '"name"' END,
      CASE WHEN e."city" IS DISTINCT FROM FIRST_VALUE(e."city") OVER tie THEN '"city"' END) AS "_differences",
    FIRST_VALUE(CASE WHEN e."_origin" = 'new' THEN e."_arrival" END) OVER tie AS "_rival",
    FIRST_VALUE(CASE WHEN e."_origin" = 'new' THEN (TABLE "batch") ELSE e."_arrival" END) OVER tie AS "_original"
  FROM "ties" AS t JOIN "events_2" AS e ON e."id" = t."id" AND e."_seq" = t."_seq"
  WINDOW tie AS (PARTITION BY e."id", e."_seq" ORDER BY e."_deleted" DESC, e."_origin" = 'new', e."_arrival")),
"losers" AS (
  SELECT "id", "_seq", "_origin", "_arrival", "_deleted", "name", "city", "_old_first", "_old_end", "_row",
    CASE WHEN NOT "_same_kind" THEN 'overruled' WHEN "_differences" = '' THEN 'repeat' ELSE 'conflict' END AS "_fate",
    "_differences", "_rival", CASE WHEN "_same_kind" AND "_differences" = '' THEN "_original" END AS "_original",
    (SELECT "batch" FROM "people__scd2c_ledger" WHERE "kind" = 'events' ORDER BY "batch" DESC LIMIT 1) AS "_previous"
  FROM "ranked" WHERE "_rank" > 1),
"events_3" AS (
  SELECT * FROM "events_2" AS t WHERE NOT EXISTS (
    SELECT FROM "losers" AS s
    WHERE t."id" = s."id" AND t."_seq" = s."_seq" AND t."_origin" = s."_origin" AND t."_arrival" = s."_arrival")),
-- tag: send the last event of each run to the target, and all others to aux; keep only what changes
"marked" AS (
  SELECT *, LEAD("_seq") OVER by_key AS "_next", LEAD("_old_first") OVER by_key AS "_next_old_first",
    FIRST_VALUE(COALESCE("_old_first", "_seq")) OVER by_key AS "_key_first",
    "_deleted" OR COALESCE(LEAD("_deleted") OVER by_key, TRUE) OR "name" IS DISTINCT FROM LEAD("name") OVER by_key
      OR COALESCE("_old_end" < LEAD("_seq") OVER by_key, FALSE) AS "_ends_run"
  FROM "events_3" WINDOW by_key AS (PARTITION BY "id" ORDER BY "_seq")),
"placed" AS (
  SELECT "id", "_seq", "_origin", "_arrival", "_deleted", "name", "city", "_old_first", "_old_end", "_row",
    COALESCE(LAG(CASE WHEN "_next_old_first" > "_seq" THEN "_next_old_first" ELSE "_next" END) OVER run_ends,
      "_key_first") AS "_first",
    CASE WHEN "_next" <= "_old_end" THEN "_next" ELSE COALESCE("_old_end", "_next") END AS "_end",
    CASE WHEN "_ends_run" AND NOT "_deleted" THEN 'target' ELSE 'aux' END AS "_goes_to"
  FROM "marked" WINDOW run_ends AS (PARTITION BY "id" ORDER BY "_ends_run" DESC, "_seq")),
"tagged" AS (
  -- tag: a plain key's current row gets an end, or if nothing tracked changes it gives its place to the new event
  SELECT c.*, c."_old_first" AS "_first", e."_seq" AS "_end",
    CASE WHEN e."_deleted" OR e."name" IS DISTINCT FROM c."name" THEN 'target' ELSE 'aux' END AS "_goes_to",
    TRUE AS "_replaced"
  FROM "events" AS e JOIN "current" AS c ON c."id" = e."id" AND c."_origin" = 'anchor'
  UNION ALL SELECT e.*,
    CASE WHEN e."_deleted" OR e."name" IS DISTINCT FROM c."name" THEN e."_seq" ELSE c."_old_first" END, NULL,
    CASE WHEN NOT e."_deleted" THEN 'target' ELSE 'aux' END, FALSE
  FROM "events" AS e JOIN "current" AS c ON c."id" = e."id" AND c."_origin" = 'anchor'
  UNION ALL SELECT *, "_origin" = 'target' AND "_goes_to" = 'target' AND "_first" IS NOT DISTINCT FROM "_old_first"
  FROM "placed" WHERE "_goes_to" <> "_origin"
    OR ("_origin" = 'target' AND ("_first", "_end") IS DISTINCT FROM ("_old_first", "_old_end"))
  -- tag: send the stored events that gave way nowhere
  UNION ALL SELECT "id", "_seq", "_origin", "_arrival", "_deleted", "name", "city", "_old_first", "_old_end", "_row",
    NULL, NULL, 'nowhere', FALSE
  FROM "losers" WHERE "_origin" IN ('target', 'aux')),
-- merge-aux: for undo, note which stored events this batch brought too; one row stands for adjacent batches
"undo_added" AS (INSERT INTO "people__scd2c_undo"
  ("id", "__scd2c_seq", "__scd2c_repeats", "__scd2c_arrival", "__scd2c_batch", "__scd2c_until")
  SELECT DISTINCT l."id", l."_seq", l."_original", -1, (TABLE "batch"), (TABLE "batch") FROM "losers" AS l
  LEFT JOIN LATERAL (
    SELECT * FROM "people__scd2c_undo" AS u WHERE u."id" = l."id" AND u."__scd2c_seq" = l."_seq"
      AND u."__scd2c_repeats" = l."_original" AND u."__scd2c_until" = l."_previous" OFFSET 0) AS u ON TRUE
  WHERE l."_original" < (TABLE "batch") AND u."__scd2c_batch" IS NULL),
"undo_changed" AS (UPDATE "people__scd2c_undo" AS t SET "__scd2c_until" = (TABLE "batch")
  FROM (SELECT DISTINCT "id", "_seq", "_original", "_previous" FROM "losers" WHERE "_original" < (TABLE "batch")) AS s
  WHERE t."id" = ANY (ARRAY[s."id"]) AND t."__scd2c_seq" = ANY (ARRAY[s."_seq"])
    AND t."__scd2c_repeats" = ANY (ARRAY[s."_original"]) AND t."__scd2c_until" = ANY (ARRAY[s."_previous"])),
-- merge-aux: for undo, keep the other events that gave way
"undo_added_2" AS (INSERT INTO "people__scd2c_undo"
  ("id", "__scd2c_seq", "__scd2c_batch", "__scd2c_deleted", "name", "city", "__scd2c_arrival", "__scd2c_until")
  SELECT "id", "_seq", CASE WHEN "_origin" = 'new' THEN (TABLE "batch") ELSE "_arrival" END, "_deleted", "name", "city",
    CASE WHEN "_origin" = 'new' THEN "_arrival" ELSE 9223372036854775807 END, (TABLE "batch")
  FROM "losers" WHERE "_origin" IN ('target', 'aux') OR ("_origin" = 'new' AND "_original" IS NULL)),
-- merge-aux: remove the aux rows that are promoted to the target or no longer needed
"aux_removed" AS (DELETE FROM "people__scd2c_aux" AS t USING "tagged" AS s
  WHERE s."_origin" = 'aux' AND t."id" = s."id" AND t."__scd2c_seq" = s."_seq"
    AND t.ctid = ANY (ARRAY(SELECT "_row" FROM "tagged" WHERE "_origin" = 'aux')) RETURNING 1),
-- merge-aux: add the no-op upserts and tombstones, and the rows demoted from the target
"aux_added" AS (INSERT INTO "people__scd2c_aux"
  ("id", "__scd2c_deleted", "name", "city", "__scd2c_seq", "__scd2c_batch")
  SELECT "id", "_deleted", "name", "city", "_seq", CASE WHEN "_origin" = 'new' THEN (TABLE "batch") ELSE "_arrival" END
  FROM "tagged" WHERE "_goes_to" = 'aux' AND (SELECT COUNT(*) FROM "aux_removed") >= 0 ORDER BY "id"),
-- merge-target: take out the rows that are demoted or changed, and write the new and changed ones
"target_removed" AS (DELETE FROM "people" AS t USING "tagged" AS s
  WHERE s."_origin" IN ('anchor', 'target') AND t."id" = s."id" AND t."__START_AT" = s."_old_first"
    AND NOT (s."_goes_to" = 'target' AND s."_replaced")
    AND t.ctid = ANY (ARRAY(
      SELECT "_row" FROM "tagged"
      WHERE "_origin" IN ('anchor', 'target') AND NOT ("_goes_to" = 'target' AND "_replaced"))) RETURNING 1),
"target_changed" AS (UPDATE "people" AS t SET "__END_AT" = s."_end" FROM "tagged" AS s
  WHERE s."_goes_to" = 'target' AND s."_replaced" AND t."id" = s."id" AND t."__START_AT" = s."_old_first"
    AND t.ctid = ANY (ARRAY(SELECT "_row" FROM "tagged" WHERE "_goes_to" = 'target' AND "_replaced"))
    AND (SELECT COUNT(*) FROM "target_removed") >= 0 RETURNING 1),
"target_added" AS (INSERT INTO "people" ("id", "name", "city", "__START_AT", "__END_AT", "__scd2c_seq", "__scd2c_batch")
  SELECT "id", "name", "city", "_first", "_end", "_seq",
    CASE WHEN "_origin" = 'new' THEN (TABLE "batch") ELSE "_arrival" END
  FROM "tagged" WHERE "_goes_to" = 'target' AND NOT "_replaced" AND (SELECT COUNT(*) FROM "target_changed") >= 0
  ORDER BY "id"),
-- ledger: count the late events: the new ones that come before a stored one
"newest" AS (SELECT "id", MAX("_seq") AS "_seq" FROM "events_3" WHERE "_origin" IN ('target', 'aux') GROUP BY "id"),
"late" AS (
  SELECT COUNT(*) AS "late" FROM "newest" AS n JOIN "tagged" AS e ON e."id" = n."id"
  WHERE e."_origin" = 'new' AND e."_seq" < n."_seq"),
"kept" AS (INSERT INTO "__scd2c_losers" TABLE "losers")
-- ledger: enter the batch and its counts: the keys stop a second writer or go, and the token names it to sinks
INSERT INTO "people__scd2c_ledger" ("batch", "batch_id", "kind", "token", "applied_at", "content", "source", "events",
  "late", "repeated", "overruled", "opened", "closed", "corrected")
WITH "input" AS (SELECT COUNT(*) AS "events", (TABLE "late") AS "late" FROM "__scd2c_input"),
"ties" AS (
  SELECT COUNT(CASE WHEN "_fate" = 'repeat' THEN 1 END) AS "repeated",
    COUNT(CASE WHEN "_fate" IN ('overruled', 'conflict') THEN 1 END) AS "overruled"
  FROM "losers"),
"versions" AS (
  SELECT GREATEST(COUNT(CASE WHEN "_goes_to" = 'target' THEN 1 END) -
    COUNT(CASE WHEN "_origin" IN ('anchor', 'target') THEN 1 END), 0) AS "opened",
    GREATEST(COUNT(CASE WHEN "_goes_to" = 'target' THEN "_end" END) - COUNT("_old_end"), 0) AS "closed",
    COUNT(CASE WHEN "_old_end" IS NOT NULL OR ("_origin" = 'target' AND "_goes_to" <> 'aux' AND NOT "_replaced")
      THEN 1 END) AS "corrected"
  FROM "tagged")
SELECT (TABLE "batch"), (SELECT (current_setting('scd2c.batch_id')::TEXT[])[1]), 'events',
  encode(sha256(convert_to(CAST(gen_random_uuid() AS TEXT), 'UTF8')), 'hex'), statement_timestamp(),
  (SELECT (current_setting('scd2c.content')::TEXT[])[1]), (SELECT (current_setting('scd2c.source')::TEXT[])[1]),
  "events", "late", "repeated", "overruled", "opened", "closed", "corrected"
FROM "input" JOIN "ties" ON TRUE JOIN "versions" ON TRUE;

-- reconcile 2/2: refuse the batch if two upserts of a tie differ
DO $$ DECLARE __scd2c_refusal TEXT; BEGIN FOR __scd2c_refusal IN (
  SELECT 'two upserts for id = ' || CAST("id" AS TEXT) || ' at seq = ' || CAST("_seq" AS TEXT) || ' differ in ' ||
    "_differences" ||
    CASE WHEN "_origin" <> 'new' OR "_rival" IS NULL THEN ' (one came in an earlier batch)' ELSE '' END ||
    '; add a column that orders them to sequence_by, or set on_tie: last to let the '
    'later arrival win; if an earlier batch was wrong, scd2c undo takes it back'
  FROM "__scd2c_losers" WHERE "_fate" = 'conflict' ORDER BY "id", "_seq", "_origin", "_arrival" LIMIT 1) LOOP RAISE '%',
  __scd2c_refusal; END LOOP; END $$;

COMMIT;

SELECT FROM pg_advisory_unlock(hashtextextended(concat('scd2c ', current_schema(), '.people'), 0));
