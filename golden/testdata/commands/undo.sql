-- Undo batch 1 of people, for duckdb. Written by scd2c.
--
-- A client must stop at the first error:
--   duckdb -bail FILE.duckdb < this.sql

-- the settings that these statements rely on
SET autoinstall_known_extensions = false;
SET TimeZone = 'UTC';
SET preserve_insertion_order = false;

-- prepare 1/13: refuse a flow that has changed since
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'the flow people has changed since this SQL was printed; print the SQL again' FROM "people__scd2c_flow"
  WHERE "format_version" > 3 OR "fingerprint" <> '1cf38f5052358af9e2c7beea64e0f9f20e1c663e71fe8bf62e8a05b62038b1b7'
  LIMIT 1)];
-- prepare 2/13: upgrade a flow of an earlier format
UPDATE "people__scd2c_flow" AS t SET "format_version" = 3 WHERE t."format_version" < 3;
-- prepare 3/13: the events that target and aux have dropped, for undo
CREATE TABLE IF NOT EXISTS "people__scd2c_undo" ("id" BIGINT NOT NULL, "__scd2c_seq" BIGINT NOT NULL,
  "__scd2c_batch" BIGINT NOT NULL, "__scd2c_arrival" BIGINT NOT NULL, "__scd2c_until" BIGINT NOT NULL,
  "__scd2c_repeats" BIGINT, "__scd2c_deleted" BOOLEAN, "name" VARCHAR, "city" VARCHAR, "seq" BIGINT);
-- prepare 4/13: up to which batch there are no undo records, and why
CREATE TABLE IF NOT EXISTS "people__scd2c_undo_limits" ("reason" VARCHAR NOT NULL, "batch" BIGINT NOT NULL);
-- prepare 5/13: note the last batch without undo records, once
INSERT INTO "people__scd2c_undo_limits" ("reason", "batch")
WITH "so_far" AS (SELECT COALESCE(MAX("batch"), 0) AS "last_batch" FROM "people__scd2c_ledger")
SELECT 'began', "last_batch" FROM "so_far" LEFT JOIN "people__scd2c_undo_limits" ON "reason" = 'began'
WHERE "reason" IS NULL;
-- prepare 6/13: a work table for the keys whose rows can change
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_touched" ("id" BIGINT NOT NULL);
-- prepare 7/13: a work table for how far back each touched key must be read
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_reach"
  ("id" BIGINT NOT NULL, "_anchor" BIGINT, "_anchor_open" BOOLEAN NOT NULL);
-- prepare 8/13: a work table for the batch's events, and the stored ones that they can affect
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_events" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'revived', 'target') NOT NULL, "_arrival" BIGINT NOT NULL,
  "_place" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL, "_repeated_by" BIGINT, "name" VARCHAR, "city" VARCHAR,
  "seq" BIGINT, "_old_first" BIGINT, "_old_end" BIGINT);
-- prepare 9/13: a work table for the events that another batch brought too
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_repeated"
  ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL, "_arrival" BIGINT NOT NULL, "_repeated_by" BIGINT NOT NULL);
-- prepare 10/13: a work table for the events that give way to another
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_losers" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'revived', 'target') NOT NULL, "_arrival" BIGINT NOT NULL,
  "_place" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL, "_repeated_by" BIGINT, "name" VARCHAR, "city" VARCHAR,
  "seq" BIGINT, "_old_first" BIGINT, "_old_end" BIGINT, "_fate" VARCHAR NOT NULL, "_differences" VARCHAR,
  "_rival" BIGINT);
-- prepare 11/13: a work table for the keys and sequences that several events share
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_ties" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL);
-- prepare 12/13: a work table for the events that must be written or removed
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_tagged" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'revived', 'target') NOT NULL, "_arrival" BIGINT NOT NULL,
  "_place" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL, "_repeated_by" BIGINT, "name" VARCHAR, "city" VARCHAR,
  "seq" BIGINT, "_old_first" BIGINT, "_old_end" BIGINT, "_first" BIGINT, "_end" BIGINT,
  "_goes_to" ENUM('aux', 'nowhere', 'target') NOT NULL, "_replaced" BOOLEAN NOT NULL);
-- prepare 13/13: a work table for the rows that leave the target or enter it
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_differences" ("id" BIGINT NOT NULL, "name" VARCHAR, "city" VARCHAR,
  "seq" BIGINT, "__START_AT" BIGINT NOT NULL, "__END_AT" BIGINT, "__scd2c_entering" BOOLEAN NOT NULL);

-- everything up to COMMIT happens whole or not at all
BEGIN;

-- ledger 1/3: refuse a flow that has had another batch since
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'the flow people has had another batch since this SQL was printed; print the SQL '
    'again'
  FROM "people__scd2c_ledger" WHERE "batch" > 1 LIMIT 1)];
-- ledger 2/3: take the next batch number
SET VARIABLE scd2c_batch = (SELECT COALESCE(MAX("batch"), 0) + 1 FROM "people__scd2c_ledger");
-- ledger 3/3: enter the batch: the keys stop a second writer or a second go, and the token names it to sinks
INSERT INTO "people__scd2c_ledger" ("batch", "batch_id", "kind", "token", "applied_at", "source")
SELECT getvariable('scd2c_batch'), 'scd2c undo ' || CAST(getvariable('scd2c_batch') AS VARCHAR), 'undo',
  sha256(CAST(uuid() AS VARCHAR)), CAST(now() AS TIMESTAMPTZ), '1';

-- reconcile 1/11: find the keys that have a stored event from those batches
INSERT INTO "__scd2c_touched" WITH "their_keys" AS (
  SELECT "id" FROM "people" WHERE "__scd2c_batch" = 1
  UNION ALL SELECT "id" FROM "people__scd2c_aux" WHERE "__scd2c_batch" = 1)
SELECT DISTINCT "id" FROM "their_keys";
-- reconcile 2/11: take them from their first event
INSERT INTO "__scd2c_reach" ("id", "_anchor_open") SELECT "id", FALSE FROM "__scd2c_touched";
-- reconcile 3/11: gather the anchors, and the target rows after them
INSERT INTO "__scd2c_events"
SELECT t."id", t."__scd2c_seq",
  CASE WHEN t."__scd2c_seq" IS NOT DISTINCT FROM r."_anchor" THEN 'anchor' ELSE 'target' END AS "_origin",
  t."__scd2c_batch", 9223372036854775807, FALSE AS "_deleted", NULL, t."name", t."city", t."seq", t."__START_AT",
  t."__END_AT"
FROM "__scd2c_reach" AS r JOIN "people" AS t ON t."id" = r."id"
WHERE r."_anchor" IS NULL OR t."__scd2c_seq" >= r."_anchor";
-- reconcile 4/11: gather the aux rows after the anchors; an anchor that is current has none
INSERT INTO "__scd2c_events"
SELECT a."id", a."__scd2c_seq", 'aux', a."__scd2c_batch", 9223372036854775807, a."__scd2c_deleted", NULL, a."name",
  a."city", a."seq", NULL, NULL
FROM "__scd2c_reach" AS r JOIN "people__scd2c_aux" AS a ON a."id" = r."id"
WHERE NOT r."_anchor_open" AND (r."_anchor" IS NULL OR a."__scd2c_seq" > r."_anchor");
-- reconcile 5/11: gather their events that had been dropped
INSERT INTO "__scd2c_events"
SELECT u."id", u."__scd2c_seq", 'revived', u."__scd2c_batch", u."__scd2c_arrival", u."__scd2c_deleted", NULL, u."name",
  u."city", u."seq", NULL, NULL
FROM "__scd2c_reach" AS r JOIN "people__scd2c_undo" AS u ON u."id" = r."id" WHERE u."__scd2c_arrival" >= 0;
-- reconcile 6/11: find the events that a batch which stays has repeated
INSERT INTO "__scd2c_repeated"
SELECT u."id", u."__scd2c_seq" AS "_seq", u."__scd2c_repeats" AS "_arrival",
  MIN(CASE WHEN u."__scd2c_batch" = 1 THEN 2 ELSE u."__scd2c_batch" END) AS "_repeated_by"
FROM "__scd2c_reach" AS r JOIN "people__scd2c_undo" AS u ON u."id" = r."id"
WHERE u."__scd2c_arrival" = -1
  AND CASE WHEN u."__scd2c_batch" = 1 THEN 2 ELSE u."__scd2c_batch" END BETWEEN u."__scd2c_batch"
  AND CASE WHEN u."__scd2c_until" > 1 THEN 1 ELSE u."__scd2c_until" END
GROUP BY u."id", u."__scd2c_seq", u."__scd2c_repeats";
UPDATE "__scd2c_events" AS t SET "_repeated_by" = s."_repeated_by" FROM "__scd2c_repeated" AS s
WHERE t."id" = s."id" AND t."_seq" = s."_seq" AND t."_arrival" = s."_arrival" AND t."_place" = 9223372036854775807;
-- reconcile 7/11: take out the events of undone batches
INSERT INTO "__scd2c_losers" SELECT *, 'undone', NULL, NULL FROM "__scd2c_events" WHERE "_arrival" = 1;
DELETE FROM "__scd2c_events" AS t USING "__scd2c_losers" AS s
WHERE t."id" = s."id" AND t."_seq" = s."_seq" AND t."_origin" = s."_origin" AND t."_arrival" = s."_arrival"
  AND t."_place" = s."_place";
-- reconcile 8/11: bring back those that were repeated, as the other batch's
INSERT INTO "__scd2c_events"
SELECT "id", "_seq", 'revived', "_repeated_by", 9223372036854775806, "_deleted", NULL, "name", "city", "seq", NULL, NULL
FROM "__scd2c_losers" WHERE "_repeated_by" IS NOT NULL;
-- reconcile 9/11: find the events that share a key and a sequence
INSERT INTO "__scd2c_ties" SELECT "id", "_seq" FROM "__scd2c_events" GROUP BY "id", "_seq" HAVING COUNT(*) > 1;
-- reconcile 10/11: take out the losers of each tie: a delete beats an upsert; else a stored event beats its repeat
INSERT INTO "__scd2c_losers" WITH "ranked" AS (
  SELECT e.*, ROW_NUMBER() OVER tie AS "_rank", e."_deleted" = FIRST_VALUE(e."_deleted") OVER tie AS "_same_kind",
    CONCAT_WS(', ', CASE WHEN e."name" IS DISTINCT FROM FIRST_VALUE(e."name") OVER tie THEN '"name"' END,
      CASE WHEN e."city" IS DISTINCT FROM FIRST_VALUE(e."city") OVER tie THEN '"city"' END) AS "_differences",
    FIRST_VALUE(CASE WHEN e."_origin" = 'new' THEN e."_arrival" END) OVER tie AS "_rival"
  FROM "__scd2c_ties" AS t JOIN "__scd2c_events" AS e ON e."id" = t."id" AND e."_seq" = t."_seq"
  WINDOW tie AS (PARTITION BY e."id", e."_seq" ORDER BY e."_deleted" DESC, e."_arrival", e."_place" DESC))
SELECT "id", "_seq", "_origin", "_arrival", "_place", "_deleted", "_repeated_by", "name", "city", "seq", "_old_first",
  "_old_end",
  CASE WHEN NOT "_same_kind" THEN 'overruled' WHEN "_differences" = '' THEN 'repeat' ELSE 'conflict' END AS "_fate",
  "_differences", "_rival"
FROM "ranked" WHERE "_rank" > 1;
DELETE FROM "__scd2c_events" AS t USING "__scd2c_losers" AS s
WHERE t."id" = s."id" AND t."_seq" = s."_seq" AND t."_origin" = s."_origin" AND t."_arrival" = s."_arrival"
  AND t."_place" = s."_place";
-- reconcile 11/11: refuse the batch if two upserts of a tie differ
SET VARIABLE scd2c_refusal = [error(COALESCE(why, 'refused')) FOR why IN ARRAY(
  SELECT 'two upserts for id = ' || CAST("id" AS VARCHAR) || ' at seq = ' || CAST("_seq" AS VARCHAR) || ' differ in ' ||
    "_differences" || ' (one is from batch ' || CAST("_arrival" AS VARCHAR) ||
    '), and after the undo nothing would hide that; undo the batch that brought one of '
    'them too, or correct it there; scd2c explain lists the key''s events'
  FROM "__scd2c_losers" WHERE "_fate" = 'conflict' ORDER BY "id", "_seq", "_origin", "_arrival", "_place" LIMIT 1)];

-- tag 1/2: send the last event of each run to the target, and all others to aux; keep only what changes
INSERT INTO "__scd2c_tagged" WITH "marked" AS (
  SELECT *, LEAD("_seq") OVER by_key AS "_next",
    FIRST_VALUE(CASE WHEN "_origin" = 'anchor' THEN "_old_first" ELSE "_seq" END) OVER by_key AS "_key_first",
    "_deleted" OR COALESCE(LEAD("_deleted") OVER by_key, TRUE) OR "name" IS DISTINCT FROM LEAD("name") OVER by_key
      OR "city" IS DISTINCT FROM LEAD("city") OVER by_key AS "_ends_run"
  FROM "__scd2c_events" WINDOW by_key AS (PARTITION BY "id" ORDER BY "_seq")),
"placed" AS (
  SELECT "id", "_seq", "_origin", "_arrival", "_place", "_deleted", "_repeated_by", "name", "city", "seq", "_old_first",
    "_old_end", COALESCE(LAG("_next") OVER run_ends, "_key_first") AS "_first", "_next" AS "_end",
    CASE WHEN "_ends_run" AND NOT "_deleted" THEN 'target' ELSE 'aux' END AS "_goes_to"
  FROM "marked" WINDOW run_ends AS (PARTITION BY "id" ORDER BY "_ends_run" DESC, "_seq"))
SELECT *, "_origin" = 'anchor'
  OR ("_origin" = 'target' AND "_goes_to" = 'target' AND "_first" IS NOT DISTINCT FROM "_old_first") AS "_replaced"
FROM "placed" WHERE CASE WHEN "_origin" IN ('anchor', 'target')
  THEN "_goes_to" <> 'target' OR ("_first", "_end") IS DISTINCT FROM ("_old_first", "_old_end")
  WHEN "_origin" = 'aux' THEN "_goes_to" <> 'aux' ELSE TRUE END;
-- tag 2/2: send the stored events that gave way nowhere
INSERT INTO "__scd2c_tagged"
SELECT "id", "_seq", "_origin", "_arrival", "_place", "_deleted", "_repeated_by", "name", "city", "seq", "_old_first",
  "_old_end", NULL, NULL, 'nowhere', FALSE AS "_replaced"
FROM "__scd2c_losers" WHERE "_origin" IN ('target', 'aux');

-- summary 1/3: log the rows that left the target
INSERT INTO "__scd2c_differences"
SELECT "id", "name", "city", "seq", "_old_first", "_old_end", FALSE AS "__scd2c_entering" FROM "__scd2c_tagged"
WHERE "_origin" IN ('anchor', 'target');
-- summary 2/3: log the rows that entered it
INSERT INTO "__scd2c_differences"
SELECT "id", "name", "city", "seq", "_first", "_end", TRUE AS "__scd2c_entering" FROM "__scd2c_tagged"
WHERE "_goes_to" = 'target';

-- merge-aux 1/4: remove the records of the events that come back
DELETE FROM "people__scd2c_undo" AS t USING "__scd2c_tagged" AS s
WHERE s."_origin" = 'revived' AND s."_goes_to" <> 'nowhere' AND t."id" = s."id" AND t."__scd2c_seq" = s."_seq"
  AND t."__scd2c_batch" = s."_arrival" AND t."__scd2c_arrival" = s."_place";
-- merge-aux 2/4: for undo, keep the other events that gave way
INSERT INTO "people__scd2c_undo"
  ("id", "__scd2c_seq", "__scd2c_batch", "__scd2c_deleted", "name", "city", "seq", "__scd2c_arrival", "__scd2c_until")
SELECT "id", "_seq", CASE WHEN "_origin" = 'new' THEN getvariable('scd2c_batch') ELSE "_arrival" END, "_deleted",
  "name", "city", "seq", 9223372036854775807, getvariable('scd2c_batch')
FROM "__scd2c_losers" WHERE "_origin" IN ('target', 'aux');
-- merge-aux 3/4: remove the aux rows that are promoted to the target or no longer needed
DELETE FROM "people__scd2c_aux" AS t USING "__scd2c_tagged" AS s
WHERE s."_origin" = 'aux' AND t."id" = s."id" AND t."__scd2c_seq" = s."_seq";
-- merge-aux 4/4: add the no-op upserts and tombstones, and the rows demoted from the target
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

-- summary 3/3: count what the batch did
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

COMMIT;
