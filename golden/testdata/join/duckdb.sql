-- The SCD type 2 joined flow dim_customer, keyed by id, for duckdb. Written by scd2c.
--
-- Each run of this script brings the flow up to date with its inputs, as one batch.
--
-- A client must stop at the first error:
--   duckdb -bail FILE.duckdb < this.sql

-- the settings that these statements rely on
SET autoinstall_known_extensions = false;
SET TimeZone = 'UTC';
SET preserve_insertion_order = false;

-- prepare 1/22: refuse customers if its stored meaning is another
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'the stored meaning of customers is not the one that this SQL was compiled for; run '
    'the command again; for a script, compile again with --db'
  FROM "customers__scd2c_flow" WHERE "migration" IS NOT NULL OR "format_version" > 3
    OR "fingerprint" <> '2a101e6aec725754d10f88e6e91681612ad1a598483133816153e61d470d9f19')];
-- prepare 2/22: refuse plans if its stored meaning is another
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'the stored meaning of plans is not the one that this SQL was compiled for; run the '
    'command again; for a script, compile again with --db'
  FROM "plans__scd2c_flow" WHERE "migration" IS NOT NULL OR "format_version" > 3
    OR "fingerprint" <> '566814f541dbea8eb251950dd1f7838f6ca61eb34da4290c544632d02c54664e')];
-- prepare 3/22: refuse a table that is not this flow's, and a flow that has lost a table
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  WITH "columns_found" AS (
    SELECT COUNT(CASE WHEN LOWER("table_name") = 'dim_customer__scd2c_flow' THEN 1 END) AS "flow",
      COUNT(CASE WHEN LOWER("table_name") = 'dim_customer__scd2c_ledger' THEN 1 END) AS "ledger",
      COUNT(CASE WHEN LOWER("table_name") = 'dim_customer' THEN 1 END) AS "target",
      COUNT(CASE WHEN LOWER("table_name") = 'dim_customer' AND "column_name" = '__scd2c_batch' THEN 1 END)
        AS "target_mark",
      COUNT(CASE WHEN LOWER("table_name") = 'dim_customer__scd2c_inputs' THEN 1 END) AS "aux"
    FROM "information_schema"."columns" WHERE (table_catalog = current_database()
      AND lower(table_schema) = lower(current_schema())
      AND lower(table_name) IN
        ('dim_customer__scd2c_flow', 'dim_customer__scd2c_ledger', 'dim_customer', 'dim_customer__scd2c_inputs')))
  SELECT CASE WHEN "target" > 0 AND ("target_mark" = 0 OR "flow" = 0)
    THEN 'the table dim_customer exists and is not this flow''s'
    WHEN "target" = 0 AND "ledger" > 0 THEN 'the flow''s table dim_customer has been dropped'
    ELSE 'the flow''s table dim_customer__scd2c_inputs has been dropped' END ||
    '; choose another name; scd2c adopt takes over an existing history, and scd2c reset '
    'starts a flow again; scd2c migrate follows a change of state_schema'
  FROM "columns_found"
  WHERE ("target" > 0 AND ("target_mark" = 0 OR "flow" = 0)) OR ("ledger" > 0 AND ("target" = 0 OR "aux" = 0)))];
-- prepare 4/22: the flow's meaning, which later runs must share
CREATE TABLE IF NOT EXISTS "dim_customer__scd2c_flow"
  ("format_version" BIGINT NOT NULL, "fingerprint" VARCHAR NOT NULL, "meaning" VARCHAR NOT NULL, "migration" VARCHAR);
-- prepare 5/22: if the flow is new, store its meaning
INSERT INTO "dim_customer__scd2c_flow" ("format_version", "fingerprint", "meaning")
WITH "known" AS (SELECT COUNT(*) AS "stored" FROM "dim_customer__scd2c_flow")
SELECT 3, '9175e203fdbf53382b9f74ee226122326cf4f3746796258923923f4e48d09686',
  '{"target":{"name":"dim_customer"},"scd":2,"columns":[{"name":"id","type":"bigint",'
    '"stored":true},{"name":"plan","type":"text","stored":true,"tracked":true},'
    '{"name":"name","type":"text","stored":true}],"keys":["id"],"join":{"inputs":[{"targe'
    't":{"name":"customers"}},{"alias":"plan","target":{"name":"plans"},'
    '"on":[{"name":"id","text":"\"plan_id\""}]}],"time":"date","select":[{"name":"plan",'
    '"text":"\"plan\".\"name\""}],"latest":[{"name":"name","text":"\"name\""}]},'
    '"output":{"start":"__START_AT","end":"__END_AT","surrogate_key":"customer_key"}}'
FROM "known" WHERE "stored" = 0;
-- prepare 6/22: refuse a flow whose stored meaning is another
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'the stored meaning of dim_customer is not the one that this SQL was compiled for; '
    'run scd2c migrate, then compile again with --db'
  FROM "dim_customer__scd2c_flow" WHERE "migration" IS NOT NULL OR "format_version" > 3
    OR "fingerprint" <> '9175e203fdbf53382b9f74ee226122326cf4f3746796258923923f4e48d09686')];
-- prepare 7/22: upgrade a flow of an earlier format
UPDATE "dim_customer__scd2c_flow" AS t SET "format_version" = 3 WHERE t."format_version" < 3;
-- prepare 8/22: one row for each version
CREATE TABLE IF NOT EXISTS "dim_customer" ("id" BIGINT NOT NULL, "plan" VARCHAR, "name" VARCHAR,
  "__START_AT" DATE NOT NULL, "__END_AT" DATE, "customer_key" VARCHAR, "__scd2c_batch" BIGINT NOT NULL);
-- prepare 9/22: how far each source has been read
CREATE TABLE IF NOT EXISTS "dim_customer__scd2c_positions" ("source" VARCHAR NOT NULL, "position" VARCHAR NOT NULL);
-- prepare 10/22: the last batch of each input that the target shows
CREATE TABLE IF NOT EXISTS "dim_customer__scd2c_inputs"
  ("flow" VARCHAR NOT NULL, "batch" BIGINT NOT NULL, "token" VARCHAR NOT NULL);
-- prepare 11/22: one row for each batch applied
CREATE TABLE IF NOT EXISTS "dim_customer__scd2c_ledger" ("batch" BIGINT, "batch_id" VARCHAR NOT NULL,
  "kind" VARCHAR NOT NULL, "token" VARCHAR NOT NULL, "applied_at" TIMESTAMPTZ NOT NULL, "content" VARCHAR,
  "source" VARCHAR, "only_for_sink" VARCHAR, "events" BIGINT, "skipped" BIGINT, "quarantined" BIGINT, "too_old" BIGINT,
  "forgotten" BIGINT, "repeated" BIGINT, "overruled" BIGINT, "late" BIGINT, "opened" BIGINT, "closed" BIGINT,
  "corrected" BIGINT, UNIQUE ("batch_id"), PRIMARY KEY ("batch"));
-- prepare 12/22: the joined flows that read this one, and how far
CREATE TABLE IF NOT EXISTS "customers__scd2c_readers"
  ("flow" VARCHAR NOT NULL, "batch" BIGINT NOT NULL, "spec" VARCHAR);
INSERT INTO "customers__scd2c_readers" ("flow", "batch")
WITH "known" AS (SELECT COUNT(*) AS "listed" FROM "customers__scd2c_readers" WHERE "flow" = 'dim_customer')
SELECT 'dim_customer', 0 FROM "known" WHERE "listed" = 0;
-- prepare 13/22: the keys that each batch changed, for the joined flows that read this one
CREATE TABLE IF NOT EXISTS "customers__scd2c_touched" ("__scd2c_batch" BIGINT NOT NULL, "__scd2c_row" BIGINT NOT NULL,
  "id" BIGINT, "__scd2c_since" DATE, "__scd2c_from" DATE, "__scd2c_to" DATE);
-- prepare 14/22: the joined flows that read this one, and how far
CREATE TABLE IF NOT EXISTS "plans__scd2c_readers" ("flow" VARCHAR NOT NULL, "batch" BIGINT NOT NULL, "spec" VARCHAR);
INSERT INTO "plans__scd2c_readers" ("flow", "batch")
WITH "known" AS (SELECT COUNT(*) AS "listed" FROM "plans__scd2c_readers" WHERE "flow" = 'dim_customer')
SELECT 'dim_customer', 0 FROM "known" WHERE "listed" = 0;
-- prepare 15/22: the keys that each batch changed, for the joined flows that read this one
CREATE TABLE IF NOT EXISTS "plans__scd2c_touched" ("__scd2c_batch" BIGINT NOT NULL, "__scd2c_row" BIGINT NOT NULL,
  "id" BIGINT, "__scd2c_since" DATE, "__scd2c_from" DATE, "__scd2c_to" DATE);
-- prepare 16/22: an index on plan_id of customers, to follow a change of plan
-- prepare 17/22: a work table for the keys of plan that have changed, and when
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_changed_1" ("_key_1" BIGINT NOT NULL, "_from" DATE, "_to" DATE);
-- prepare 18/22: a work table for the keys whose rows can have changed
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_keys" ("id" BIGINT NOT NULL);
-- prepare 19/22: a work table for the versions of plan, and rows of NULLs for the times between and around them
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_tiles_1" ("_key_1" BIGINT NOT NULL, "_version" DATE NOT NULL,
  "_part" BIGINT NOT NULL, "_from" DATE, "_to" DATE, "name" VARCHAR);
-- prepare 20/22: a work table for the rows that those keys should have
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_joined"
  ("id" BIGINT NOT NULL, "_first" DATE NOT NULL, "plan" VARCHAR, "name" VARCHAR, "_end" DATE, "_next" DATE);
-- prepare 21/22: a work table for the rows that must be written or removed
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_tagged" ("id" BIGINT NOT NULL, "_first" DATE NOT NULL,
  "_origin" ENUM('anchor', 'new', 'target') NOT NULL, "_arrival" BIGINT NOT NULL, "plan" VARCHAR, "name" VARCHAR,
  "_old_end" DATE, "_row" BIGINT, "_end" DATE, "_goes_to" ENUM('aux', 'nowhere', 'target') NOT NULL,
  "_replaced" BOOLEAN NOT NULL);
SET VARIABLE scd2c_source = 'customers, plans';

-- everything up to COMMIT happens whole or not at all
BEGIN;

-- trace 1/7: keep the inputs from being altered until the commit
SET VARIABLE scd2c_computed = (
  WITH "held" AS (SELECT 0 AS "__scd2c_batch" FROM "customers" WHERE FALSE UNION ALL SELECT 0 FROM "plans" WHERE FALSE)
  SELECT COUNT(*) FROM "held");

-- ledger 1/5: take the next batch number
SET VARIABLE scd2c_batch = (SELECT COALESCE(MAX("batch"), 0) + 1 FROM "dim_customer__scd2c_ledger");

-- trace 2/7: the last batch of customers that the target shows, and the last that it has
SET VARIABLE scd2c_shown_1 = (
  SELECT COALESCE(MAX(l."batch"), 0) FROM "dim_customer__scd2c_inputs" AS i
  JOIN "customers__scd2c_ledger" AS l ON l."batch" = i."batch" AND l."token" = i."token" WHERE "flow" = 'customers');
SET VARIABLE scd2c_last_1 =
  (SELECT "batch" FROM "customers__scd2c_ledger" WHERE NOT ("kind" IN ('seed', 'emit')) ORDER BY "batch" DESC LIMIT 1);
-- trace 3/7: the last batch of plans that the target shows, and the last that it has
SET VARIABLE scd2c_shown_2 = (
  SELECT COALESCE(MAX(l."batch"), 0) FROM "dim_customer__scd2c_inputs" AS i
  JOIN "plans__scd2c_ledger" AS l ON l."batch" = i."batch" AND l."token" = i."token" WHERE "flow" = 'plans');
SET VARIABLE scd2c_last_2 =
  (SELECT "batch" FROM "plans__scd2c_ledger" WHERE NOT ("kind" IN ('seed', 'emit')) ORDER BY "batch" DESC LIMIT 1);
-- trace 4/7: refuse to follow a forget
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  WITH "pending" AS (
    SELECT l."batch" FROM "customers__scd2c_ledger" AS l WHERE l."batch" > getvariable('scd2c_shown_1')
      AND l."batch" <= getvariable('scd2c_last_1') AND NOT (l."kind" IN ('seed', 'emit')) AND l."kind" = 'forget'
    UNION ALL SELECT l."batch" FROM "plans__scd2c_ledger" AS l
    WHERE l."batch" > getvariable('scd2c_shown_2') AND l."batch" <= getvariable('scd2c_last_2')
      AND NOT (l."kind" IN ('seed', 'emit')) AND l."kind" = 'forget')
  SELECT 'an input has forgotten keys since the last batch; scd2c run takes the erased values '
    'out, and clears their copies'
  FROM "pending" JOIN "dim_customer__scd2c_inputs" ON TRUE LIMIT 1)];
-- trace 5/7: count the inputs' batches that left no record; if there is one, all keys are taken
SET VARIABLE scd2c_rebuilds = (
  WITH "pending" AS (
    SELECT l."batch" FROM "customers__scd2c_ledger" AS l
    LEFT JOIN "customers__scd2c_touched" AS r ON r."__scd2c_batch" = l."batch" AND r."__scd2c_row" = 0
    WHERE l."batch" > getvariable('scd2c_shown_1') AND l."batch" <= getvariable('scd2c_last_1')
      AND NOT (l."kind" IN ('seed', 'emit')) AND (r."__scd2c_batch" IS NULL OR getvariable('scd2c_shown_1') = 0)
    UNION ALL SELECT l."batch" FROM "plans__scd2c_ledger" AS l
    LEFT JOIN "plans__scd2c_touched" AS r ON r."__scd2c_batch" = l."batch" AND r."__scd2c_row" = 0
    WHERE l."batch" > getvariable('scd2c_shown_2') AND l."batch" <= getvariable('scd2c_last_2')
      AND NOT (l."kind" IN ('seed', 'emit')) AND (r."__scd2c_batch" IS NULL OR getvariable('scd2c_shown_2') = 0))
  SELECT COUNT(*) FROM "pending");
-- trace 6/7: the keys of plan that have changed, and when
INSERT INTO "__scd2c_changed_1" WITH "touched" AS (
  SELECT "id" AS "_key_1", "__scd2c_from" AS "_from", "__scd2c_to" AS "_to" FROM "plans__scd2c_touched"
  WHERE "__scd2c_batch" > getvariable('scd2c_shown_2') AND "__scd2c_batch" <= getvariable('scd2c_last_2')
    AND "__scd2c_row" > 0)
SELECT "_key_1", MIN("_from") AS "_from", CASE WHEN COUNT("_to") = COUNT(*) THEN MAX("_to") END AS "_to" FROM "touched"
GROUP BY "_key_1";
-- trace 7/7: the keys whose rows can have changed
INSERT INTO "__scd2c_keys" WITH "touched" AS (
  SELECT "id" AS "_key_1" FROM "customers__scd2c_touched" WHERE "__scd2c_batch" > getvariable('scd2c_shown_1')
    AND "__scd2c_batch" <= getvariable('scd2c_last_1') AND "__scd2c_row" > 0
  UNION ALL SELECT f."id" FROM "__scd2c_changed_1" AS c JOIN "customers" AS f ON f."plan_id" = c."_key_1"
  WHERE COALESCE(c."_from" < f."__END_AT", TRUE) AND COALESCE(f."__START_AT" < c."_to", TRUE)
  UNION ALL SELECT "id" FROM "customers" WHERE getvariable('scd2c_rebuilds') > 0
  UNION ALL SELECT "id" FROM "dim_customer" WHERE getvariable('scd2c_rebuilds') > 0)
SELECT DISTINCT "_key_1" AS "id" FROM "touched";

-- join 1/2: the versions of plan, and rows of NULLs for the times between and around them
INSERT INTO "__scd2c_tiles_1" WITH "wanted" AS (
  SELECT DISTINCT f."plan_id" AS "_key_1" FROM "__scd2c_keys" AS k JOIN "customers" AS f ON f."id" = k."id"),
"versions_1" AS (
  SELECT v."id" AS "_key_1", v."__START_AT" AS "_version", v."__END_AT" AS "_until",
    LEAD(v."__START_AT") OVER by_key AS "_next", LAG(v."__START_AT") OVER by_key IS NULL AS "_is_first", v."name"
  FROM "wanted" AS w JOIN "plans" AS v ON v."id" = w."_key_1"
  WINDOW by_key AS (PARTITION BY v."id" ORDER BY v."__START_AT")),
"parts_1" AS (SELECT 0 AS "_part" UNION ALL SELECT 1 UNION ALL SELECT 2)
SELECT "_key_1", "_version", "_part",
  CASE WHEN "_part" = 0 THEN "_version" WHEN "_part" = 1 THEN "_until" END AS "_from",
  CASE WHEN "_part" = 0 THEN "_until" WHEN "_part" = 1 THEN "_next" ELSE "_version" END AS "_to",
  CASE WHEN "_part" = 0 THEN "name" END AS "name"
FROM "versions_1" JOIN "parts_1" ON TRUE
WHERE "_part" = 0 OR ("_part" = 1 AND "_until" IS DISTINCT FROM "_next") OR ("_part" = 2 AND "_is_first");
-- join 2/2: cut each key's time wherever an input changes, and merge the neighbours that are equal
INSERT INTO "__scd2c_joined" WITH "pieces" AS (
  SELECT f."id", greatest(f."__START_AT", j1."_from") AS "_first", least(f."__END_AT", j1."_to") AS "_end",
    j1."name" AS "plan", f."name"
  FROM "__scd2c_keys" AS k JOIN "customers" AS f ON f."id" = k."id"
  LEFT JOIN "__scd2c_tiles_1" AS j1 ON j1."_key_1" = f."plan_id"
  WHERE COALESCE(j1."_from" < f."__END_AT", TRUE) AND COALESCE(f."__START_AT" < j1."_to", TRUE)),
"marked" AS (
  SELECT "id", "_first" AS "_last", "_end", "plan", LEAD("_first") OVER by_time AS "_next",
    FIRST_VALUE("_first") OVER by_time AS "_key_start",
    "_end" IS NULL OR "_end" IS DISTINCT FROM LEAD("_first") OVER by_time
      OR "plan" IS DISTINCT FROM LEAD("plan") OVER by_time AS "_is_last", FIRST_VALUE("name") OVER backwards AS "name"
  FROM "pieces"
  WINDOW by_time AS (PARTITION BY "id" ORDER BY "_first"), backwards AS (PARTITION BY "id" ORDER BY "_first" DESC))
SELECT "id", COALESCE(LAG("_next") OVER by_time, "_key_start") AS "_first", "plan", "name", "_end", "_next"
FROM "marked" WHERE "_is_last" WINDOW by_time AS (PARTITION BY "id" ORDER BY "_last");
SET VARIABLE scd2c_computed = (SELECT getvariable('scd2c_computed') + COUNT(*) FROM "__scd2c_joined");

-- compare 1/3: tag the stored rows that go, change or only get another end
INSERT INTO "__scd2c_tagged"
SELECT t."id", t."__START_AT", 'target', t."__scd2c_batch", t."plan", t."name", t."__END_AT", t.rowid, r."_end",
  CASE WHEN r."id" IS NOT NULL AND r."plan" IS NOT DISTINCT FROM t."plan" AND r."name" IS NOT DISTINCT FROM t."name"
    THEN 'target' ELSE 'nowhere' END AS "_goes_to", r."id" IS NOT NULL AS "_replaced"
FROM "__scd2c_keys" AS k JOIN "dim_customer" AS t ON t."id" = k."id"
LEFT JOIN "__scd2c_joined" AS r ON r."id" = t."id" AND r."_first" = t."__START_AT"
WHERE NOT (r."id" IS NOT NULL AND r."plan" IS NOT DISTINCT FROM t."plan" AND r."name" IS NOT DISTINCT FROM t."name"
  AND r."_end" IS NOT DISTINCT FROM t."__END_AT");
-- compare 2/3: and the rows that are new or have other values
INSERT INTO "__scd2c_tagged"
SELECT r."id", r."_first", 'new', 0, r."plan", r."name", NULL, NULL, r."_end", 'target', FALSE AS "_replaced"
FROM "__scd2c_joined" AS r LEFT JOIN "dim_customer" AS t ON r."id" = t."id" AND r."_first" = t."__START_AT"
WHERE NOT (t."id" IS NOT NULL AND r."plan" IS NOT DISTINCT FROM t."plan" AND r."name" IS NOT DISTINCT FROM t."name");
-- compare 3/3: refuse inputs that were not all seen at one moment
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  WITH "later" AS (
    SELECT "batch" FROM "customers__scd2c_ledger"
    WHERE "batch" > getvariable('scd2c_last_1') AND NOT ("kind" IN ('seed', 'emit'))
    UNION ALL SELECT "batch" FROM "plans__scd2c_ledger"
    WHERE "batch" > getvariable('scd2c_last_2') AND NOT ("kind" IN ('seed', 'emit')))
  SELECT 'an input has had a batch meanwhile; run the script again' FROM "later" LIMIT 1)];

-- ledger 2/5: note how far each input has been read
DELETE FROM "dim_customer__scd2c_inputs" AS t;
INSERT INTO "dim_customer__scd2c_inputs" ("flow", "batch", "token") WITH "read" AS (
  SELECT 'customers' AS "flow", "batch", "token" FROM "customers__scd2c_ledger"
  WHERE "batch" = getvariable('scd2c_last_1')
  UNION ALL SELECT 'plans', "batch", "token" FROM "plans__scd2c_ledger" WHERE "batch" = getvariable('scd2c_last_2'))
SELECT * FROM "read";

-- merge-target 1/1: take out the rows that go or change, and write the new and changed ones
DELETE FROM "dim_customer" AS t USING "__scd2c_tagged" AS s
WHERE s."_origin" IN ('anchor', 'target') AND t.rowid = s."_row";
INSERT INTO "dim_customer" ("id", "plan", "name", "__START_AT", "__END_AT", "customer_key", "__scd2c_batch")
SELECT "id", "plan", "name", "_first", "_end",
  SUBSTRING(sha256(CONCAT_WS(',', COALESCE(CAST("id" AS VARCHAR), '-'), COALESCE(CAST("_first" AS VARCHAR), '-'))), 1,
    32),
  CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END
FROM "__scd2c_tagged" WHERE "_goes_to" = 'target' ORDER BY "_end";

-- ledger 3/5: enter the batch and its counts: the keys stop a second writer or go, and the token names it to sinks
INSERT INTO "dim_customer__scd2c_ledger"
  ("batch", "batch_id", "kind", "token", "applied_at", "source", "opened", "closed", "corrected", "events")
WITH "versions" AS (
  SELECT GREATEST(COUNT(CASE WHEN "_goes_to" = 'target' THEN 1 END) -
    COUNT(CASE WHEN "_origin" IN ('anchor', 'target') THEN 1 END), 0) AS "opened",
    GREATEST(COUNT(CASE WHEN "_goes_to" = 'target' THEN "_end" END) - COUNT("_old_end"), 0) AS "closed",
    COUNT(CASE WHEN "_old_end" IS NOT NULL OR ("_origin" = 'target' AND "_goes_to" <> 'aux' AND NOT "_replaced")
      THEN 1 END) AS "corrected", getvariable('scd2c_computed') AS "events"
  FROM "__scd2c_tagged")
SELECT getvariable('scd2c_batch'), 'scd2c join ' || CAST(getvariable('scd2c_batch') AS VARCHAR), 'join',
  sha256(CAST(uuid() AS VARCHAR)), CAST(now() AS TIMESTAMPTZ), getvariable('scd2c_source'), "opened", "closed",
  "corrected", "events"
FROM "versions";

COMMIT;

-- ledger 4/5: tell customers how far it has been read
UPDATE "customers__scd2c_readers" AS t SET "batch" = getvariable('scd2c_last_1')
WHERE t."flow" = 'dim_customer' AND t."batch" <> getvariable('scd2c_last_1');
-- ledger 5/5: tell plans how far it has been read
UPDATE "plans__scd2c_readers" AS t SET "batch" = getvariable('scd2c_last_2')
WHERE t."flow" = 'dim_customer' AND t."batch" <> getvariable('scd2c_last_2');

-- prepare 22/22: an index on the surrogate key
