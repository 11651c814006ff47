-- Erase keys from people, for duckdb. Written by scd2c.
--
-- A client must stop at the first error:
--   duckdb -bail FILE.duckdb < this.sql

-- the settings that these statements rely on
SET autoinstall_known_extensions = false;
SET TimeZone = 'UTC';
SET preserve_insertion_order = false;

-- prepare 1/9: refuse a flow that has changed since
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'the flow people has changed since this SQL was printed; print the SQL again' FROM "people__scd2c_flow"
  WHERE "format_version" > 3 OR "fingerprint" <> '1cf38f5052358af9e2c7beea64e0f9f20e1c663e71fe8bf62e8a05b62038b1b7'
  LIMIT 1)];
-- prepare 2/9: digests of the keys that were erased
CREATE TABLE IF NOT EXISTS "people__scd2c_forgotten" ("key_digest" VARCHAR NOT NULL);
-- prepare 3/9: how far each source has been read
CREATE TABLE IF NOT EXISTS "people__scd2c_positions" ("source" VARCHAR NOT NULL, "position" VARCHAR NOT NULL);
-- prepare 4/9: the events that target and aux have dropped, for undo
CREATE TABLE IF NOT EXISTS "people__scd2c_undo" ("id" BIGINT NOT NULL, "__scd2c_seq" BIGINT NOT NULL,
  "__scd2c_batch" BIGINT NOT NULL, "__scd2c_arrival" BIGINT NOT NULL, "__scd2c_until" BIGINT NOT NULL,
  "__scd2c_repeats" BIGINT, "__scd2c_deleted" BOOLEAN, "name" VARCHAR, "city" VARCHAR, "seq" BIGINT);
-- prepare 5/9: up to which batch there are no undo records, and why
CREATE TABLE IF NOT EXISTS "people__scd2c_undo_limits" ("reason" VARCHAR NOT NULL, "batch" BIGINT NOT NULL);
-- prepare 6/9: note the last batch without undo records, once
INSERT INTO "people__scd2c_undo_limits" ("reason", "batch")
WITH "so_far" AS (SELECT COALESCE(MAX("batch"), 0) AS "last_batch" FROM "people__scd2c_ledger")
SELECT 'began', "last_batch" FROM "so_far" LEFT JOIN "people__scd2c_undo_limits" ON "reason" = 'began'
WHERE "reason" IS NULL;
-- prepare 7/9: a work table for how far back each touched key must be read
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_reach"
  ("id" BIGINT NOT NULL, "_anchor" BIGINT, "_anchor_open" BOOLEAN NOT NULL);
-- prepare 8/9: a work table for the batch's events, and the stored ones that they can affect
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_events" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'target') NOT NULL, "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL,
  "name" VARCHAR, "city" VARCHAR, "seq" BIGINT, "_old_first" BIGINT, "_old_end" BIGINT);
-- prepare 9/9: a work table for the events that must be written or removed
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_tagged" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'target') NOT NULL, "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL,
  "name" VARCHAR, "city" VARCHAR, "seq" BIGINT, "_old_first" BIGINT, "_old_end" BIGINT, "_first" BIGINT, "_end" BIGINT,
  "_goes_to" ENUM('aux', 'nowhere', 'target') NOT NULL, "_replaced" BOOLEAN NOT NULL);

-- everything up to COMMIT happens whole or not at all
BEGIN;

-- ledger 1/5: take the next batch number
SET VARIABLE scd2c_batch = (SELECT COALESCE(MAX("batch"), 0) + 1 FROM "people__scd2c_ledger");
-- ledger 2/5: enter the batch: the keys stop a second writer or a second go, and the token names it to sinks
INSERT INTO "people__scd2c_ledger" ("batch", "batch_id", "kind", "token", "applied_at")
SELECT getvariable('scd2c_batch'), 'scd2c forget ' || CAST(getvariable('scd2c_batch') AS VARCHAR), 'forget',
  sha256(CAST(uuid() AS VARCHAR)), CAST(now() AS TIMESTAMPTZ);
-- ledger 3/5: note that batches must look out for forgotten keys
UPDATE "people__scd2c_flow" AS t
SET "format_version" = 3, "fingerprint" = 'e2eb7db0eb7919fe84e19e34f7e3718217724d37b6ff929d99c79b74e254e14d',
  "meaning" = '{"target":{"name":"people"},"scd":2,"columns":[{"name":"id","type":"bigint",'
    '"stored":true},{"name":"name","type":"text","stored":true,"tracked":true},'
    '{"name":"city","type":"text","stored":true,"tracked":true},{"name":"seq",'
    '"type":"bigint","stored":true}],"keys":["id"],"sequence_by":[{"text":"\"seq\""}],'
    '"output":{"start":"__START_AT","end":"__END_AT"},"forgets":true}';
-- ledger 4/5: keep a key's digest, to know its later events
DELETE FROM "people__scd2c_forgotten" AS t WHERE t."key_digest" =
  sha256(CONCAT_WS(',', COALESCE((CAST(length('key') AS VARCHAR) || ':key'), '-'), COALESCE(CAST(1 AS VARCHAR), '-')));
INSERT INTO "people__scd2c_forgotten" ("key_digest")
SELECT
  sha256(CONCAT_WS(',', COALESCE((CAST(length('key') AS VARCHAR) || ':key'), '-'), COALESCE(CAST(1 AS VARCHAR), '-')));

-- reconcile 1/3: take the key, from its first event
INSERT INTO "__scd2c_reach" ("id", "_anchor_open") SELECT 1, FALSE;
-- reconcile 2/3: gather the anchors, and the target rows after them
INSERT INTO "__scd2c_events"
SELECT t."id", t."__scd2c_seq",
  CASE WHEN t."__scd2c_seq" IS NOT DISTINCT FROM r."_anchor" THEN 'anchor' ELSE 'target' END AS "_origin",
  t."__scd2c_batch", FALSE AS "_deleted", t."name", t."city", t."seq", t."__START_AT", t."__END_AT"
FROM "__scd2c_reach" AS r JOIN "people" AS t ON t."id" = r."id"
WHERE r."_anchor" IS NULL OR t."__scd2c_seq" >= r."_anchor";
-- reconcile 3/3: gather the aux rows after the anchors; an anchor that is current has none
INSERT INTO "__scd2c_events"
SELECT a."id", a."__scd2c_seq", 'aux', a."__scd2c_batch", a."__scd2c_deleted", a."name", a."city", a."seq", NULL, NULL
FROM "__scd2c_reach" AS r JOIN "people__scd2c_aux" AS a ON a."id" = r."id"
WHERE NOT r."_anchor_open" AND (r."_anchor" IS NULL OR a."__scd2c_seq" > r."_anchor");

-- tag 1/1: send them nowhere
INSERT INTO "__scd2c_tagged"
SELECT *, NULL, NULL, 'nowhere', FALSE AS "_replaced" FROM "__scd2c_events" WHERE "_origin" IN ('target', 'aux');

-- merge-aux 1/6: remove the aux rows that are promoted to the target or no longer needed
DELETE FROM "people__scd2c_aux" AS t USING "__scd2c_tagged" AS s
WHERE s."_origin" = 'aux' AND t."id" = s."id" AND t."__scd2c_seq" = s."_seq";
-- merge-aux 2/6: add the no-op upserts and tombstones, and the rows demoted from the target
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

-- summary 1/1: count what the batch did
UPDATE "people__scd2c_ledger" AS t SET "opened" = s."opened", "closed" = s."closed", "corrected" = s."corrected"
FROM (
  WITH "versions" AS (
    SELECT GREATEST(COUNT(CASE WHEN "_goes_to" = 'target' THEN 1 END) -
      COUNT(CASE WHEN "_origin" IN ('anchor', 'target') THEN 1 END), 0) AS "opened",
      GREATEST(COUNT(CASE WHEN "_goes_to" = 'target' THEN "_end" END) - COUNT("_old_end"), 0) AS "closed",
      COUNT(CASE WHEN "_old_end" IS NOT NULL OR ("_origin" = 'target' AND "_goes_to" <> 'aux' AND NOT "_replaced")
        THEN 1 END) AS "corrected"
    FROM "__scd2c_tagged")
  SELECT * FROM "versions") AS s
WHERE t."batch" = getvariable('scd2c_batch');

-- merge-aux 3/6: erase the message in people__scd2c_failure, which may quote the input
UPDATE "people__scd2c_failure" AS t SET "message" = '(erased)' WHERE t."message" IS NOT NULL;
-- merge-aux 4/6: erase a key from people__scd2c_undo
DELETE FROM "people__scd2c_undo" AS t WHERE t."id" = 1;
-- merge-aux 5/6: erase the paths in people__scd2c_ledger that have the key's id
UPDATE "people__scd2c_ledger" AS t SET "source" = '(erased)'
WHERE regexp_matches(t."source", '(^|[^0-9A-Za-z])id=1($|[^0-9A-Za-z])');
-- merge-aux 6/6: erase the paths in people__scd2c_failure that have the key's id
UPDATE "people__scd2c_failure" AS t SET "source" = '(erased)'
WHERE regexp_matches(t."source", '(^|[^0-9A-Za-z])id=1($|[^0-9A-Za-z])');

-- ledger 5/5: note that copies of the rows are still to be cleared
DELETE FROM "people__scd2c_positions" AS t WHERE t."source" = 'unfinished erasure';
INSERT INTO "people__scd2c_positions" ("source", "position")
SELECT 'unfinished erasure', CAST(getvariable('scd2c_batch') AS VARCHAR);

COMMIT;
