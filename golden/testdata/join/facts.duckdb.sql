-- The SCD type 1 joined flow fact_orders, keyed by order_id, for duckdb. Written by scd2c.
--
-- Each run of this script brings the flow up to date with its inputs, as one batch.
--
-- A client must stop at the first error:
--   duckdb -bail FILE.duckdb < this.sql

-- the settings that these statements rely on
SET autoinstall_known_extensions = false;
SET TimeZone = 'UTC';
SET preserve_insertion_order = false;

-- prepare 1/21: refuse orders if its stored meaning is another
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'the stored meaning of orders is not the one that this SQL was compiled for; run the '
    'command again; for a script, compile again with --db'
  FROM "orders__scd2c_flow" WHERE "migration" IS NOT NULL OR "format_version" > 3
    OR "fingerprint" <> '149c589064fa65012fda452f16c5a1865f4b62d1e47f7ef49e57c35d9f1b4460')];
-- prepare 2/21: refuse dim_customer if its stored meaning is another
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'the stored meaning of dim_customer is not the one that this SQL was compiled for; '
    'run the command again; for a script, compile again with --db'
  FROM "dim_customer__scd2c_flow" WHERE "migration" IS NOT NULL OR "format_version" > 3
    OR "fingerprint" <> '9175e203fdbf53382b9f74ee226122326cf4f3746796258923923f4e48d09686')];
-- prepare 3/21: refuse a table that is not this flow's, and a flow that has lost a table
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  WITH "columns_found" AS (
    SELECT COUNT(CASE WHEN LOWER("table_name") = 'fact_orders__scd2c_flow' THEN 1 END) AS "flow",
      COUNT(CASE WHEN LOWER("table_name") = 'fact_orders__scd2c_ledger' THEN 1 END) AS "ledger",
      COUNT(CASE WHEN LOWER("table_name") = 'fact_orders' THEN 1 END) AS "target",
      COUNT(CASE WHEN LOWER("table_name") = 'fact_orders' AND "column_name" = '__scd2c_batch' THEN 1 END)
        AS "target_mark",
      COUNT(CASE WHEN LOWER("table_name") = 'fact_orders__scd2c_inputs' THEN 1 END) AS "aux"
    FROM "information_schema"."columns" WHERE (table_catalog = current_database()
      AND lower(table_schema) = lower(current_schema())
      AND lower(table_name) IN
        ('fact_orders__scd2c_flow', 'fact_orders__scd2c_ledger', 'fact_orders', 'fact_orders__scd2c_inputs')))
  SELECT CASE WHEN "target" > 0 AND ("target_mark" = 0 OR "flow" = 0)
    THEN 'the table fact_orders exists and is not this flow''s'
    WHEN "target" = 0 AND "ledger" > 0 THEN 'the flow''s table fact_orders has been dropped'
    ELSE 'the flow''s table fact_orders__scd2c_inputs has been dropped' END ||
    '; choose another name; scd2c adopt takes over an existing history, and scd2c reset '
    'starts a flow again; scd2c migrate follows a change of state_schema'
  FROM "columns_found"
  WHERE ("target" > 0 AND ("target_mark" = 0 OR "flow" = 0)) OR ("ledger" > 0 AND ("target" = 0 OR "aux" = 0)))];
-- prepare 4/21: the flow's meaning, which later runs must share
CREATE TABLE IF NOT EXISTS "fact_orders__scd2c_flow"
  ("format_version" BIGINT NOT NULL, "fingerprint" VARCHAR NOT NULL, "meaning" VARCHAR NOT NULL, "migration" VARCHAR);
-- prepare 5/21: if the flow is new, store its meaning
INSERT INTO "fact_orders__scd2c_flow" ("format_version", "fingerprint", "meaning")
WITH "known" AS (SELECT COUNT(*) AS "stored" FROM "fact_orders__scd2c_flow")
SELECT 3, 'df4908811ba48116c05e1daf1848f783b2a3dbc6eb07b3ed348ceeba9c9265b3',
  '{"target":{"name":"fact_orders"},"scd":1,"columns":[{"name":"order_id",'
    '"type":"bigint","stored":true},{"name":"customer_key","type":"varchar(32)",'
    '"stored":true}],"keys":["order_id"],"join":{"inputs":[{"target":{"name":"orders"}},'
    '{"alias":"customer","target":{"name":"dim_customer"},"on":[{"name":"id",'
    '"text":"\"customer_id\""}],"at":{"text":"\"day\""}}],"time":"bigint",'
    '"select":[{"name":"customer_key","text":"\"customer\".\"customer_key\""}]},'
    '"output":{}}'
FROM "known" WHERE "stored" = 0;
-- prepare 6/21: refuse a flow whose stored meaning is another
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'the stored meaning of fact_orders is not the one that this SQL was compiled for; '
    'run scd2c migrate, then compile again with --db'
  FROM "fact_orders__scd2c_flow" WHERE "migration" IS NOT NULL OR "format_version" > 3
    OR "fingerprint" <> 'df4908811ba48116c05e1daf1848f783b2a3dbc6eb07b3ed348ceeba9c9265b3')];
-- prepare 7/21: upgrade a flow of an earlier format
UPDATE "fact_orders__scd2c_flow" AS t SET "format_version" = 3 WHERE t."format_version" < 3;
-- prepare 8/21: each key's current row
CREATE TABLE IF NOT EXISTS "fact_orders"
  ("order_id" BIGINT NOT NULL, "customer_key" VARCHAR, "__scd2c_batch" BIGINT NOT NULL);
-- prepare 9/21: how far each source has been read
CREATE TABLE IF NOT EXISTS "fact_orders__scd2c_positions" ("source" VARCHAR NOT NULL, "position" VARCHAR NOT NULL);
-- prepare 10/21: the last batch of each input that the target shows
CREATE TABLE IF NOT EXISTS "fact_orders__scd2c_inputs"
  ("flow" VARCHAR NOT NULL, "batch" BIGINT NOT NULL, "token" VARCHAR NOT NULL);
-- prepare 11/21: one row for each batch applied
CREATE TABLE IF NOT EXISTS "fact_orders__scd2c_ledger" ("batch" BIGINT, "batch_id" VARCHAR NOT NULL,
  "kind" VARCHAR NOT NULL, "token" VARCHAR NOT NULL, "applied_at" TIMESTAMPTZ NOT NULL, "content" VARCHAR,
  "source" VARCHAR, "only_for_sink" VARCHAR, "events" BIGINT, "skipped" BIGINT, "quarantined" BIGINT, "too_old" BIGINT,
  "forgotten" BIGINT, "repeated" BIGINT, "overruled" BIGINT, "late" BIGINT, "opened" BIGINT, "closed" BIGINT,
  "corrected" BIGINT, UNIQUE ("batch_id"), PRIMARY KEY ("batch"));
-- prepare 12/21: the joined flows that read this one, and how far
CREATE TABLE IF NOT EXISTS "orders__scd2c_readers" ("flow" VARCHAR NOT NULL, "batch" BIGINT NOT NULL, "spec" VARCHAR);
INSERT INTO "orders__scd2c_readers" ("flow", "batch")
WITH "known" AS (SELECT COUNT(*) AS "listed" FROM "orders__scd2c_readers" WHERE "flow" = 'fact_orders')
SELECT 'fact_orders', 0 FROM "known" WHERE "listed" = 0;
-- prepare 13/21: the keys that each batch changed, for the joined flows that read this one
CREATE TABLE IF NOT EXISTS "orders__scd2c_touched"
  ("__scd2c_batch" BIGINT NOT NULL, "__scd2c_row" BIGINT NOT NULL, "order_id" BIGINT);
-- prepare 14/21: the joined flows that read this one, and how far
CREATE TABLE IF NOT EXISTS "dim_customer__scd2c_readers"
  ("flow" VARCHAR NOT NULL, "batch" BIGINT NOT NULL, "spec" VARCHAR);
INSERT INTO "dim_customer__scd2c_readers" ("flow", "batch")
WITH "known" AS (SELECT COUNT(*) AS "listed" FROM "dim_customer__scd2c_readers" WHERE "flow" = 'fact_orders')
SELECT 'fact_orders', 0 FROM "known" WHERE "listed" = 0;
-- prepare 15/21: the keys that each batch changed, for the joined flows that read this one
CREATE TABLE IF NOT EXISTS "dim_customer__scd2c_touched" ("__scd2c_batch" BIGINT NOT NULL,
  "__scd2c_row" BIGINT NOT NULL, "id" BIGINT, "__scd2c_since" DATE, "__scd2c_from" DATE, "__scd2c_to" DATE);
-- prepare 16/21: an index on customer_id of orders, to follow a change of customer
-- prepare 17/21: a work table for the keys of customer that have changed, and when
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_changed_1" ("_key_1" BIGINT NOT NULL, "_from" DATE, "_to" DATE);
-- prepare 18/21: a work table for the keys whose rows can have changed
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_keys" ("order_id" BIGINT NOT NULL);
-- prepare 19/21: a work table for the versions of customer, and rows of NULLs for the times between and around them
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_tiles_1" ("_key_1" BIGINT NOT NULL, "_version" DATE NOT NULL,
  "_part" BIGINT NOT NULL, "_from" DATE, "_to" DATE, "customer_key" VARCHAR);
-- prepare 20/21: a work table for the rows that those keys should have
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_joined" ("order_id" BIGINT NOT NULL, "customer_key" VARCHAR);
-- prepare 21/21: a work table for the rows that must be written or removed
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_tagged" ("order_id" BIGINT NOT NULL,
  "_origin" ENUM('anchor', 'new', 'target') NOT NULL, "_arrival" BIGINT NOT NULL, "customer_key" VARCHAR, "_row" BIGINT,
  "_goes_to" ENUM('aux', 'nowhere', 'target') NOT NULL, "_replaced" BOOLEAN NOT NULL);
SET VARIABLE scd2c_source = 'orders, dim_customer';

-- everything up to COMMIT happens whole or not at all
BEGIN;

-- trace 1/7: keep the inputs from being altered until the commit
SET VARIABLE scd2c_computed = (
  WITH "held" AS (
    SELECT 0 AS "__scd2c_batch" FROM "orders" WHERE FALSE UNION ALL SELECT 0 FROM "dim_customer" WHERE FALSE)
  SELECT COUNT(*) FROM "held");

-- ledger 1/5: take the next batch number
SET VARIABLE scd2c_batch = (SELECT COALESCE(MAX("batch"), 0) + 1 FROM "fact_orders__scd2c_ledger");

-- trace 2/7: the last batch of orders that the target shows, and the last that it has
SET VARIABLE scd2c_shown_1 = (
  SELECT COALESCE(MAX(l."batch"), 0) FROM "fact_orders__scd2c_inputs" AS i
  JOIN "orders__scd2c_ledger" AS l ON l."batch" = i."batch" AND l."token" = i."token" WHERE "flow" = 'orders');
SET VARIABLE scd2c_last_1 =
  (SELECT "batch" FROM "orders__scd2c_ledger" WHERE NOT ("kind" IN ('seed', 'emit')) ORDER BY "batch" DESC LIMIT 1);
-- trace 3/7: the last batch of dim_customer that the target shows, and the last that it has
SET VARIABLE scd2c_shown_2 = (
  SELECT COALESCE(MAX(l."batch"), 0) FROM "fact_orders__scd2c_inputs" AS i
  JOIN "dim_customer__scd2c_ledger" AS l ON l."batch" = i."batch" AND l."token" = i."token"
  WHERE "flow" = 'dim_customer');
SET VARIABLE scd2c_last_2 = (SELECT "batch" FROM "dim_customer__scd2c_ledger" WHERE NOT ("kind" IN ('seed', 'emit'))
  ORDER BY "batch" DESC LIMIT 1);
-- trace 4/7: refuse to follow a forget
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  WITH "pending" AS (
    SELECT l."batch" FROM "orders__scd2c_ledger" AS l WHERE l."batch" > getvariable('scd2c_shown_1')
      AND l."batch" <= getvariable('scd2c_last_1') AND NOT (l."kind" IN ('seed', 'emit')) AND l."kind" = 'forget'
    UNION ALL SELECT l."batch" FROM "dim_customer__scd2c_ledger" AS l
    WHERE l."batch" > getvariable('scd2c_shown_2') AND l."batch" <= getvariable('scd2c_last_2')
      AND NOT (l."kind" IN ('seed', 'emit')) AND l."kind" = 'forget')
  SELECT 'an input has forgotten keys since the last batch; scd2c run takes the erased values '
    'out, and clears their copies'
  FROM "pending" JOIN "fact_orders__scd2c_inputs" ON TRUE LIMIT 1)];
-- trace 5/7: count the inputs' batches that left no record; if there is one, all keys are taken
SET VARIABLE scd2c_rebuilds = (
  WITH "pending" AS (
    SELECT l."batch" FROM "orders__scd2c_ledger" AS l
    LEFT JOIN "orders__scd2c_touched" AS r ON r."__scd2c_batch" = l."batch" AND r."__scd2c_row" = 0
    WHERE l."batch" > getvariable('scd2c_shown_1') AND l."batch" <= getvariable('scd2c_last_1')
      AND NOT (l."kind" IN ('seed', 'emit')) AND (r."__scd2c_batch" IS NULL OR getvariable('scd2c_shown_1') = 0)
    UNION ALL SELECT l."batch" FROM "dim_customer__scd2c_ledger" AS l
    LEFT JOIN "dim_customer__scd2c_touched" AS r ON r."__scd2c_batch" = l."batch" AND r."__scd2c_row" = 0
    WHERE l."batch" > getvariable('scd2c_shown_2') AND l."batch" <= getvariable('scd2c_last_2')
      AND NOT (l."kind" IN ('seed', 'emit')) AND (r."__scd2c_batch" IS NULL OR getvariable('scd2c_shown_2') = 0))
  SELECT COUNT(*) FROM "pending");
-- trace 6/7: the keys of customer that have changed, and when
INSERT INTO "__scd2c_changed_1" WITH "touched" AS (
  SELECT "id" AS "_key_1", "__scd2c_from" AS "_from", "__scd2c_to" AS "_to" FROM "dim_customer__scd2c_touched"
  WHERE "__scd2c_batch" > getvariable('scd2c_shown_2') AND "__scd2c_batch" <= getvariable('scd2c_last_2')
    AND "__scd2c_row" > 0)
SELECT "_key_1", MIN("_from") AS "_from", CASE WHEN COUNT("_to") = COUNT(*) THEN MAX("_to") END AS "_to" FROM "touched"
GROUP BY "_key_1";
-- trace 7/7: the keys whose rows can have changed
INSERT INTO "__scd2c_keys" WITH "touched" AS (
  SELECT "order_id" AS "_key_1" FROM "orders__scd2c_touched" WHERE "__scd2c_batch" > getvariable('scd2c_shown_1')
    AND "__scd2c_batch" <= getvariable('scd2c_last_1') AND "__scd2c_row" > 0
  UNION ALL SELECT f."order_id" FROM "__scd2c_changed_1" AS c JOIN "orders" AS f ON f."customer_id" = c."_key_1"
  WHERE COALESCE(c."_from" <= f."day", TRUE) AND COALESCE(f."day" < c."_to", TRUE)
  UNION ALL SELECT "order_id" FROM "orders" WHERE getvariable('scd2c_rebuilds') > 0
  UNION ALL SELECT "order_id" FROM "fact_orders" WHERE getvariable('scd2c_rebuilds') > 0)
SELECT DISTINCT "_key_1" AS "order_id" FROM "touched";

-- join 1/2: the versions of customer, and rows of NULLs for the times between and around them
INSERT INTO "__scd2c_tiles_1" WITH "wanted" AS (
  SELECT DISTINCT f."customer_id" AS "_key_1" FROM "__scd2c_keys" AS k
  JOIN "orders" AS f ON f."order_id" = k."order_id"),
"versions_1" AS (
  SELECT v."id" AS "_key_1", v."__START_AT" AS "_version", v."__END_AT" AS "_until",
    LEAD(v."__START_AT") OVER by_key AS "_next", LAG(v."__START_AT") OVER by_key IS NULL AS "_is_first",
    v."customer_key"
  FROM "wanted" AS w JOIN "dim_customer" AS v ON v."id" = w."_key_1"
  WINDOW by_key AS (PARTITION BY v."id" ORDER BY v."__START_AT")),
"parts_1" AS (SELECT 0 AS "_part" UNION ALL SELECT 1 UNION ALL SELECT 2)
SELECT "_key_1", "_version", "_part",
  CASE WHEN "_part" = 0 THEN "_version" WHEN "_part" = 1 THEN "_until" END AS "_from",
  CASE WHEN "_part" = 0 THEN "_until" WHEN "_part" = 1 THEN "_next" ELSE "_version" END AS "_to",
  CASE WHEN "_part" = 0 THEN "customer_key" END AS "customer_key"
FROM "versions_1" JOIN "parts_1" ON TRUE
WHERE "_part" = 0 OR ("_part" = 1 AND "_until" IS DISTINCT FROM "_next") OR ("_part" = 2 AND "_is_first");
-- join 2/2: look each join up
INSERT INTO "__scd2c_joined"
SELECT f."order_id", j1."customer_key" FROM "__scd2c_keys" AS k JOIN "orders" AS f ON f."order_id" = k."order_id"
LEFT JOIN "__scd2c_tiles_1" AS j1 ON j1."_key_1" = f."customer_id" AND f."day" IS NOT NULL
WHERE COALESCE(j1."_from" <= f."day", TRUE) AND COALESCE(f."day" < j1."_to", TRUE);
SET VARIABLE scd2c_computed = (SELECT getvariable('scd2c_computed') + COUNT(*) FROM "__scd2c_joined");

-- compare 1/3: tag the stored rows that go, change or only get another end
INSERT INTO "__scd2c_tagged"
SELECT t."order_id", 'target', t."__scd2c_batch", t."customer_key", t.rowid, 'nowhere',
  r."order_id" IS NOT NULL AS "_replaced"
FROM "__scd2c_keys" AS k JOIN "fact_orders" AS t ON t."order_id" = k."order_id"
LEFT JOIN "__scd2c_joined" AS r ON r."order_id" = t."order_id"
WHERE NOT (r."order_id" IS NOT NULL AND r."customer_key" IS NOT DISTINCT FROM t."customer_key");
-- compare 2/3: and the rows that are new or have other values
INSERT INTO "__scd2c_tagged"
SELECT r."order_id", 'new', 0, r."customer_key", NULL, 'target', FALSE AS "_replaced" FROM "__scd2c_joined" AS r
LEFT JOIN "fact_orders" AS t ON r."order_id" = t."order_id"
WHERE NOT (t."order_id" IS NOT NULL AND r."customer_key" IS NOT DISTINCT FROM t."customer_key");
-- compare 3/3: refuse inputs that were not all seen at one moment
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  WITH "later" AS (
    SELECT "batch" FROM "orders__scd2c_ledger"
    WHERE "batch" > getvariable('scd2c_last_1') AND NOT ("kind" IN ('seed', 'emit'))
    UNION ALL SELECT "batch" FROM "dim_customer__scd2c_ledger"
    WHERE "batch" > getvariable('scd2c_last_2') AND NOT ("kind" IN ('seed', 'emit')))
  SELECT 'an input has had a batch meanwhile; run the script again' FROM "later" LIMIT 1)];

-- ledger 2/5: note how far each input has been read
DELETE FROM "fact_orders__scd2c_inputs" AS t;
INSERT INTO "fact_orders__scd2c_inputs" ("flow", "batch", "token") WITH "read" AS (
  SELECT 'orders' AS "flow", "batch", "token" FROM "orders__scd2c_ledger" WHERE "batch" = getvariable('scd2c_last_1')
  UNION ALL SELECT 'dim_customer', "batch", "token" FROM "dim_customer__scd2c_ledger"
  WHERE "batch" = getvariable('scd2c_last_2'))
SELECT * FROM "read";

-- merge-target 1/1: take out the rows that go or change, and write the new and changed ones
DELETE FROM "fact_orders" AS t USING "__scd2c_tagged" AS s
WHERE s."_origin" IN ('anchor', 'target') AND t.rowid = s."_row";
INSERT INTO "fact_orders" ("order_id", "customer_key", "__scd2c_batch")
SELECT "order_id", "customer_key", CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END
FROM "__scd2c_tagged" WHERE "_goes_to" = 'target';

-- ledger 3/5: enter the batch and its counts: the keys stop a second writer or go, and the token names it to sinks
INSERT INTO "fact_orders__scd2c_ledger"
  ("batch", "batch_id", "kind", "token", "applied_at", "source", "opened", "closed", "events")
WITH "versions" AS (
  SELECT COUNT(CASE WHEN "_goes_to" = 'target' THEN 1 END) AS "opened",
    COUNT(CASE WHEN "_origin" IN ('anchor', 'target') THEN 1 END) AS "closed", getvariable('scd2c_computed') AS "events"
  FROM "__scd2c_tagged")
SELECT getvariable('scd2c_batch'), 'scd2c join ' || CAST(getvariable('scd2c_batch') AS VARCHAR), 'join',
  sha256(CAST(uuid() AS VARCHAR)), CAST(now() AS TIMESTAMPTZ), getvariable('scd2c_source'), "opened", "closed", "events"
FROM "versions";

COMMIT;

-- ledger 4/5: tell orders how far it has been read
UPDATE "orders__scd2c_readers" AS t SET "batch" = getvariable('scd2c_last_1')
WHERE t."flow" = 'fact_orders' AND t."batch" <> getvariable('scd2c_last_1');
-- ledger 5/5: tell dim_customer how far it has been read
UPDATE "dim_customer__scd2c_readers" AS t SET "batch" = getvariable('scd2c_last_2')
WHERE t."flow" = 'fact_orders' AND t."batch" <> getvariable('scd2c_last_2');
