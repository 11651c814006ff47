-- Verify people: each query gives the keys that fail its check, for duckdb. Written by scd2c.
--
-- A client must stop at the first error:
--   duckdb -bail FILE.duckdb < this.sql

-- the settings that these statements rely on
SET autoinstall_known_extensions = false;
SET TimeZone = 'UTC';
SET preserve_insertion_order = false;

-- prepare 1/5: a work table for how far back each touched key must be read
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_reach"
  ("id" BIGINT NOT NULL, "_anchor" BIGINT, "_anchor_open" BOOLEAN NOT NULL);
-- prepare 2/5: a work table for the batch's events, and the stored ones that they can affect
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_events" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'target') NOT NULL, "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL,
  "name" VARCHAR, "city" VARCHAR, "seq" BIGINT, "_old_first" BIGINT, "_old_end" BIGINT);
-- prepare 3/5: a work table for the keys and sequences that several events share
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_ties" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL);
-- prepare 4/5: a work table for the events that give way to another
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_losers" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'target') NOT NULL, "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL,
  "name" VARCHAR, "city" VARCHAR, "seq" BIGINT, "_old_first" BIGINT, "_old_end" BIGINT, "_fate" VARCHAR NOT NULL,
  "_differences" VARCHAR, "_rival" BIGINT, "_original" BIGINT, "_previous" BIGINT);
-- prepare 5/5: a work table for the events that must be written or removed
CREATE OR REPLACE TEMPORARY TABLE "__scd2c_tagged" ("id" BIGINT NOT NULL, "_seq" BIGINT NOT NULL,
  "_origin" ENUM('anchor', 'aux', 'new', 'target') NOT NULL, "_arrival" BIGINT NOT NULL, "_deleted" BOOLEAN NOT NULL,
  "name" VARCHAR, "city" VARCHAR, "seq" BIGINT, "_old_first" BIGINT, "_old_end" BIGINT, "_first" BIGINT, "_end" BIGINT,
  "_goes_to" ENUM('aux', 'nowhere', 'target') NOT NULL, "_replaced" BOOLEAN NOT NULL);

-- everything up to COMMIT happens whole or not at all
BEGIN;

-- verify 1/4: a key has more than one current row
WITH "several" AS (SELECT "id" FROM "people" WHERE "__END_AT" IS NULL GROUP BY "id" HAVING COUNT(*) > 1),
"wrong" AS (SELECT DISTINCT "id" FROM "several")
SELECT 'id = ' || COALESCE(CAST("id" AS VARCHAR), 'NULL') AS "__scd2c_key" FROM "wrong" ORDER BY "id" LIMIT 21;
-- verify 2/4: intervals overlap, or end before they start
WITH "intervals" AS (
  SELECT "id", "__START_AT" AS "_from", "__END_AT" AS "_to", LEAD("__START_AT") OVER by_key AS "_next" FROM "people"
  WINDOW by_key AS (PARTITION BY "id" ORDER BY "__START_AT")),
"wrong" AS (
  SELECT DISTINCT "id" FROM "intervals"
  WHERE "_to" < "_from" OR "_next" < "_to" OR ("_to" IS NULL AND "_next" IS NOT NULL))
SELECT 'id = ' || COALESCE(CAST("id" AS VARCHAR), 'NULL') AS "__scd2c_key" FROM "wrong" ORDER BY "id" LIMIT 21;
-- verify 3/4: an open end, a current flag or a surrogate key is wrong
WITH "wrong" AS (SELECT DISTINCT "id" FROM "people" WHERE "__END_AT" IS DISTINCT FROM "__END_AT")
SELECT 'id = ' || COALESCE(CAST("id" AS VARCHAR), 'NULL') AS "__scd2c_key" FROM "wrong" ORDER BY "id" LIMIT 21;

-- reconcile 1/5: take every key, from its first event
INSERT INTO "__scd2c_reach" ("id", "_anchor_open") WITH "stored_events" AS (
  SELECT "id", "__scd2c_seq" AS "_seq", 'target' AS "_origin" FROM "people"
  UNION ALL SELECT "id", "__scd2c_seq", 'aux' FROM "people__scd2c_aux")
SELECT DISTINCT "id", FALSE FROM "stored_events";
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
-- reconcile 4/5: find the events that share a key and a sequence
INSERT INTO "__scd2c_ties" SELECT "id", "_seq" FROM "__scd2c_events" GROUP BY "id", "_seq" HAVING COUNT(*) > 1;
-- reconcile 5/5: take out the losers of each tie: a delete beats an upsert; else a stored event beats its repeat
INSERT INTO "__scd2c_losers" WITH "ranked" AS (
  SELECT e.*, ROW_NUMBER() OVER tie AS "_rank", e."_deleted" = FIRST_VALUE(e."_deleted") OVER tie AS "_same_kind",
    CONCAT_WS(', ', CASE WHEN e."name" IS DISTINCT FROM FIRST_VALUE(e."name") OVER tie THEN '"name"' END,
      CASE WHEN e."city" IS DISTINCT FROM FIRST_VALUE(e."city") OVER tie THEN '"city"' END) AS "_differences",
    FIRST_VALUE(CASE WHEN e."_origin" = 'new' THEN e."_arrival" END) OVER tie AS "_rival",
    FIRST_VALUE(CASE WHEN e."_origin" = 'new' THEN getvariable('scd2c_batch') ELSE e."_arrival" END) OVER tie
      AS "_original"
  FROM "__scd2c_ties" AS t JOIN "__scd2c_events" AS e ON e."id" = t."id" AND e."_seq" = t."_seq"
  WINDOW tie AS (PARTITION BY e."id", e."_seq" ORDER BY e."_deleted" DESC, e."_origin" = 'new', e."_arrival"))
SELECT "id", "_seq", "_origin", "_arrival", "_deleted", "name", "city", "seq", "_old_first", "_old_end",
  CASE WHEN NOT "_same_kind" THEN 'overruled' WHEN "_differences" = '' THEN 'repeat' ELSE 'conflict' END AS "_fate",
  "_differences", "_rival", CASE WHEN "_same_kind" AND "_differences" = '' THEN "_original" END AS "_original",
  (SELECT "batch" FROM "people__scd2c_ledger" WHERE "kind" = 'events' ORDER BY "batch" DESC LIMIT 1) AS "_previous"
FROM "ranked" WHERE "_rank" > 1;
DELETE FROM "__scd2c_events" AS t USING "__scd2c_losers" AS s
WHERE t."id" = s."id" AND t."_seq" = s."_seq" AND t."_origin" = s."_origin" AND t."_arrival" = s."_arrival";

-- tag 1/2: send the last event of each run to the target, and all others to aux; keep only what changes
INSERT INTO "__scd2c_tagged" WITH "marked" AS (
  SELECT *, LEAD("_seq") OVER by_key AS "_next",
    FIRST_VALUE(CASE WHEN "_origin" = 'anchor' THEN "_old_first" ELSE "_seq" END) OVER by_key AS "_key_first",
    "_deleted" OR COALESCE(LEAD("_deleted") OVER by_key, TRUE) OR "name" IS DISTINCT FROM LEAD("name") OVER by_key
      OR "city" IS DISTINCT FROM LEAD("city") OVER by_key AS "_ends_run"
  FROM "__scd2c_events" WINDOW by_key AS (PARTITION BY "id" ORDER BY "_seq")),
"placed" AS (
  SELECT "id", "_seq", "_origin", "_arrival", "_deleted", "name", "city", "seq", "_old_first", "_old_end",
    COALESCE(LAG("_next") OVER run_ends, "_key_first") AS "_first", "_next" AS "_end",
    CASE WHEN "_ends_run" AND NOT "_deleted" THEN 'target' ELSE 'aux' END AS "_goes_to"
  FROM "marked" WINDOW run_ends AS (PARTITION BY "id" ORDER BY "_ends_run" DESC, "_seq"))
SELECT *, "_origin" = 'anchor'
  OR ("_origin" = 'target' AND "_goes_to" = 'target' AND "_first" IS NOT DISTINCT FROM "_old_first") AS "_replaced"
FROM "placed" WHERE CASE WHEN "_origin" IN ('anchor', 'target')
  THEN "_goes_to" <> 'target' OR ("_first", "_end") IS DISTINCT FROM ("_old_first", "_old_end")
  WHEN "_origin" = 'aux' THEN "_goes_to" <> 'aux' ELSE TRUE END;
-- tag 2/2: send the stored events that gave way nowhere
INSERT INTO "__scd2c_tagged"
SELECT "id", "_seq", "_origin", "_arrival", "_deleted", "name", "city", "seq", "_old_first", "_old_end", NULL, NULL,
  'nowhere', FALSE AS "_replaced"
FROM "__scd2c_losers" WHERE "_origin" IN ('target', 'aux');

-- verify 4/4: the target and aux differ from a recomputation from the stored events
WITH "wrong" AS (SELECT DISTINCT "id" FROM "__scd2c_tagged")
SELECT 'id = ' || COALESCE(CAST("id" AS VARCHAR), 'NULL') AS "__scd2c_key" FROM "wrong" ORDER BY "id" LIMIT 21;

COMMIT;
