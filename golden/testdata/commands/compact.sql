-- Compact people before 1, for duckdb. Written by scd2c.
--
-- A client must stop at the first error:
--   duckdb -bail FILE.duckdb < this.sql

-- the settings that these statements rely on
SET autoinstall_known_extensions = false;
SET TimeZone = 'UTC';
SET preserve_insertion_order = false;

-- prepare 1/7: refuse a flow that has changed since
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'the flow people has changed since this SQL was printed; print the SQL again' FROM "people__scd2c_flow"
  WHERE "format_version" > 3 OR "fingerprint" <> '1cf38f5052358af9e2c7beea64e0f9f20e1c663e71fe8bf62e8a05b62038b1b7'
  LIMIT 1)];
-- prepare 2/7: the events that target and aux have dropped, for undo
CREATE TABLE IF NOT EXISTS "people__scd2c_undo" ("id" BIGINT NOT NULL, "__scd2c_seq" BIGINT NOT NULL,
  "__scd2c_batch" BIGINT NOT NULL, "__scd2c_arrival" BIGINT NOT NULL, "__scd2c_until" BIGINT NOT NULL,
  "__scd2c_repeats" BIGINT, "__scd2c_deleted" BOOLEAN, "name" VARCHAR, "city" VARCHAR, "seq" BIGINT);
-- prepare 3/7: up to which batch there are no undo records, and why
CREATE TABLE IF NOT EXISTS "people__scd2c_undo_limits" ("reason" VARCHAR NOT NULL, "batch" BIGINT NOT NULL);
-- prepare 4/7: note the last batch without undo records, once
INSERT INTO "people__scd2c_undo_limits" ("reason", "batch")
WITH "so_far" AS (SELECT COALESCE(MAX("batch"), 0) AS "last_batch" FROM "people__scd2c_ledger")
SELECT 'began', "last_batch" FROM "so_far" LEFT JOIN "people__scd2c_undo_limits" ON "reason" = 'began'
WHERE "reason" IS NULL;
-- prepare 5/7: a work table for how far back each touched key must be read
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_reach"
  ("id" BIGINT NOT NULL, "_anchor" BIGINT, "_anchor_open" BOOLEAN NOT NULL);
-- prepare 6/7: a work table for the batch's events, and the stored ones that they can affect
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_events" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'target') NOT NULL, "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL,
  "name" VARCHAR, "city" VARCHAR, "seq" BIGINT, "_old_first" BIGINT, "_old_end" BIGINT);
-- prepare 7/7: a work table for the aux rows that are no longer needed
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_spent" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL);

-- everything up to COMMIT happens whole or not at all
BEGIN;

-- ledger 1/3: note that older events are turned away from now on
UPDATE "people__scd2c_flow" AS t
SET "format_version" = 3, "fingerprint" = 'e1a34ac4dd7e85420d57e13718395ecec285dfe1f4cd5e8d945344b73db50b5a',
  "meaning" = '{"target":{"name":"people"},"scd":2,"columns":[{"name":"id","type":"bigint",'
    '"stored":true},{"name":"name","type":"text","stored":true,"tracked":true},'
    '{"name":"city","type":"text","stored":true,"tracked":true},{"name":"seq",'
    '"type":"bigint","stored":true}],"keys":["id"],"sequence_by":[{"text":"\"seq\""}],'
    '"output":{"start":"__START_AT","end":"__END_AT"},"compacted_before":["1"]}';

-- reconcile 1/5: take each key from its last version that ended before the compaction
INSERT INTO "__scd2c_reach" WITH "stored_events" AS (
  SELECT "id", "__scd2c_seq" AS "_seq", 'target' AS "_origin" FROM "people"
  UNION ALL SELECT "id", "__scd2c_seq", 'aux' FROM "people__scd2c_aux"),
"marked" AS (
  SELECT "id", "_seq", "_origin" = 'target' AND COALESCE(LEAD("_seq" < 1) OVER by_key, FALSE) AS "_settled"
  FROM "stored_events" WINDOW by_key AS (PARTITION BY "id" ORDER BY "_seq")),
"latest_first" AS (
  SELECT "id", CASE WHEN "_settled" THEN "_seq" END AS "_anchor", FALSE AS "_anchor_open",
    ROW_NUMBER() OVER by_key AS "_rank"
  FROM "marked" WINDOW by_key AS (PARTITION BY "id" ORDER BY "_settled" DESC, "_seq" DESC))
SELECT "id", "_anchor", "_anchor_open" FROM "latest_first" WHERE "_rank" = 1;
-- reconcile 2/5: gather the anchors, and the target rows after them
INSERT INTO "__scd2c_events"
SELECT t."id", t."__scd2c_seq",
  CASE WHEN t."__scd2c_seq" IS NOT DISTINCT FROM r."_anchor" THEN 'anchor' ELSE 'target' END AS "_origin",
  t."__scd2c_batch", FALSE AS "_deleted", t."name", t."city", t."seq", t."__START_AT", t."__END_AT"
FROM "__scd2c_reach" AS r JOIN "people" AS t ON t."id" = r."id"
WHERE r."_anchor" IS NULL OR t."__scd2c_seq" >= r."_anchor";
-- reconcile 3/5: gather the aux rows after the anchors; an anchor that is current has none
INSERT INTO "__scd2c_events"
SELECT a."id", a."__scd2c_seq", 'aux', a."__scd2c_batch", a."__scd2c_deleted", a."name", a."city", a."seq", NULL, NULL
FROM "__scd2c_reach" AS r JOIN "people__scd2c_aux" AS a ON a."id" = r."id"
WHERE NOT r."_anchor_open" AND (r."_anchor" IS NULL OR a."__scd2c_seq" > r."_anchor");
-- reconcile 4/5: take the old aux rows that add nothing to their neighbours
INSERT INTO "__scd2c_spent" WITH "marked" AS (
  SELECT "id", "_seq", "_origin", "_deleted", LEAD("_seq") OVER by_key AS "_next_1",
    LAG("_origin" = 'aux' AND NOT "_deleted") OVER by_key AS "_previous_2", LAG("_deleted") OVER by_key AS "_previous_3"
  FROM "__scd2c_events" WINDOW by_key AS (PARTITION BY "id" ORDER BY "_seq"))
SELECT "id", "_seq" FROM "marked" WHERE "_origin" = 'aux'
  AND ((NOT "_deleted" AND "_previous_2" AND "_next_1" < 1)
    OR ("_deleted" AND COALESCE("_previous_3", TRUE) AND "_seq" < 1));
-- reconcile 5/5: take the aux rows before each key's anchor
INSERT INTO "__scd2c_spent"
SELECT a."id", a."__scd2c_seq" FROM "__scd2c_reach" AS r JOIN "people__scd2c_aux" AS a ON a."id" = r."id"
WHERE a."__scd2c_seq" < r."_anchor";

-- merge-aux 1/2: drop them
DELETE FROM "people__scd2c_aux" AS t USING "__scd2c_spent" AS s WHERE t."id" = s."id" AND t."__scd2c_seq" = s."_seq";

-- ledger 2/3: take the last batch number
SET VARIABLE scd2c_batch = (SELECT MAX("batch") FROM "people__scd2c_ledger");
-- ledger 3/3: note that the earlier batches can no longer be undone
DELETE FROM "people__scd2c_undo_limits" AS t WHERE t."reason" = 'compacted';
INSERT INTO "people__scd2c_undo_limits" ("reason", "batch") SELECT 'compacted', getvariable('scd2c_batch');

-- merge-aux 2/2: drop their undo records
DELETE FROM "people__scd2c_undo" AS t WHERE t."__scd2c_until" <= getvariable('scd2c_batch');

COMMIT;
