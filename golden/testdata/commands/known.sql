-- the rows of people as known at 1. The query is exact for as long as scd2c show would answer it.
WITH "events" AS (
  SELECT t."id", t."__scd2c_seq" AS "_seq", 'target' AS "_origin", t."__scd2c_batch" AS "_arrival",
    9223372036854775807 AS "_place", FALSE AS "_deleted", CAST(NULL AS BIGINT) AS "_repeated_by", t."name", t."city",
    t."seq", 9223372036854775807 AS "__scd2c_until"
  FROM "people" AS t
  UNION ALL SELECT a."id", a."__scd2c_seq", 'aux', a."__scd2c_batch", 9223372036854775807, a."__scd2c_deleted",
    CAST(NULL AS BIGINT), a."name", a."city", a."seq", 9223372036854775807
  FROM "people__scd2c_aux" AS a
  UNION ALL SELECT u."id", u."__scd2c_seq", 'revived', u."__scd2c_batch", u."__scd2c_arrival", u."__scd2c_deleted",
    CAST(NULL AS BIGINT), u."name", u."city", u."seq", u."__scd2c_until"
  FROM "people__scd2c_undo" AS u WHERE u."__scd2c_arrival" >= 0),
"repeated" AS (
  SELECT u."id", u."__scd2c_seq" AS "_seq", u."__scd2c_repeats" AS "_arrival", MIN(u."__scd2c_batch") AS "_repeated_by"
  FROM "people__scd2c_undo" AS u WHERE u."__scd2c_arrival" = -1 AND u."__scd2c_batch" BETWEEN u."__scd2c_batch"
    AND CASE WHEN u."__scd2c_until" > 1 THEN 1 ELSE u."__scd2c_until" END
  GROUP BY u."id", u."__scd2c_seq", u."__scd2c_repeats"),
"received" AS (
  SELECT e."id", e."_seq", e."_origin", e."_arrival", e."_place", e."_deleted", r."_repeated_by", e."name", e."city",
    e."seq"
  FROM "events" AS e
  LEFT JOIN "repeated" AS r
    ON r."id" = e."id" AND r."_seq" = e."_seq" AND r."_arrival" = e."_arrival" AND e."_place" = 9223372036854775807),
"ranked" AS (
  SELECT e.*, ROW_NUMBER() OVER tie AS "_rank" FROM "received" AS e
  WINDOW tie AS (PARTITION BY e."id", e."_seq"
    ORDER BY e."_arrival" <= 1 OR e."_repeated_by" IS NOT NULL DESC, e."_deleted" DESC,
      CASE WHEN e."_arrival" <= 1 THEN e."_arrival" ELSE COALESCE(e."_repeated_by", e."_arrival") END, e."_place" DESC,
      e."_arrival" <= 1 DESC)),
"winners" AS (
  SELECT "id", "_seq", "_origin", CASE WHEN "_arrival" <= 1 THEN "_arrival" ELSE "_repeated_by" END AS "_arrival",
    "_place", "_deleted", "_repeated_by", "name", "city", "seq"
  FROM "ranked" WHERE ("_arrival" <= 1 OR "_repeated_by" IS NOT NULL) AND "_rank" = 1),
"marked" AS (
  SELECT *, LEAD("_seq") OVER by_key AS "_next", FIRST_VALUE("_seq") OVER by_key AS "_key_first",
    "_deleted" OR COALESCE(LEAD("_deleted") OVER by_key, TRUE) OR "name" IS DISTINCT FROM LEAD("name") OVER by_key
      OR "city" IS DISTINCT FROM LEAD("city") OVER by_key AS "_ends_run"
  FROM "winners" WINDOW by_key AS (PARTITION BY "id" ORDER BY "_seq")),
"placed" AS (
  SELECT "id", "_seq", "_origin", "_arrival", "_place", "_deleted", "_repeated_by", "name", "city", "seq",
    COALESCE(LAG("_next") OVER run_ends, "_key_first") AS "_first", "_next" AS "_end",
    CASE WHEN "_ends_run" AND NOT "_deleted" THEN 'target' ELSE 'aux' END AS "_goes_to"
  FROM "marked" WINDOW run_ends AS (PARTITION BY "id" ORDER BY "_ends_run" DESC, "_seq")),
"known" AS (
  SELECT "id", "name", "city", "seq", "_first" AS "__START_AT", "_end" AS "__END_AT" FROM "placed"
  WHERE "_goes_to" = 'target')
SELECT __scd2c_shown.* FROM "known" AS __scd2c_shown ORDER BY __scd2c_shown."id", __scd2c_shown."__START_AT";
