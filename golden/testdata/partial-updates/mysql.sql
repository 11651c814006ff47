-- The SCD type 2 flow people, keyed by id, for mysql. Written by scd2c.
--
-- scd2c run loads each batch into __scd2c_input, sets the variables, and runs these statements.
--
-- An event's _origin is the batch (new), the target, or aux. An anchor is a key's last target row before its new
-- events, and stands for everything earlier. _arrival is a new event's place in the batch, or a stored one's batch.
-- _goes_to is where an event belongs, and _replaced marks an old row whose primary key a new row takes. A run is
-- adjacent upserts with equal tracked values, from _first to _end; the target held _old_first and _old_end.
--
-- A client must stop at the first error:
--   mysql --batch DATABASE < this.sql    (never with --force)

-- the settings that these statements rely on
SET NAMES utf8mb4 COLLATE utf8mb4_0900_bin;
SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_ZERO_DATE,NO_ZERO_IN_DATE,NO_ENGINE_SUBSTITUTION';
SET SESSION time_zone = '+00:00', autocommit = 1, sql_safe_updates = 0, sql_select_limit = 18446744073709551615;
SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;
SET SESSION max_sort_length = 16384, sort_buffer_size = 33554432, completion_type = 0, sql_big_selects = 1;
SET SESSION tmp_table_size = 268435456, max_heap_table_size = 268435456, default_tmp_storage_engine = InnoDB;

-- to refuse, a step puts its message here, prints it, and breaks a constraint
DROP TEMPORARY TABLE IF EXISTS `__scd2c_refusal`;
CREATE TEMPORARY TABLE `__scd2c_refusal` (`message` LONGTEXT CHARACTER SET utf8mb4,
  `refused` BOOLEAN NOT NULL DEFAULT FALSE PRIMARY KEY, CONSTRAINT `scd2c_refused` CHECK (NOT `refused`));

-- one writer at a time
INSERT INTO `__scd2c_refusal` (`message`)
WITH attempt AS (SELECT GET_LOCK(SHA2(LOWER(CONCAT('scd2c ', DATABASE(), '.people')), 224), 60) = 1 AS ok)
SELECT 'another process is writing to this flow; try again when it has finished' FROM attempt WHERE ok IS NOT TRUE;
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;

-- prepare 1/20: refuse a table that is not this flow's, and a flow that has lost a table
INSERT INTO `__scd2c_refusal` (`message`) WITH `columns_found` AS (
  SELECT COUNT(IF(LOWER(`table_name`) = 'people__scd2c_flow', 1, NULL)) AS `flow`,
    COUNT(IF(LOWER(`table_name`) = 'people__scd2c_ledger', 1, NULL)) AS `ledger`,
    COUNT(IF(LOWER(`table_name`) = 'people', 1, NULL)) AS `target`,
    COUNT(IF(LOWER(`table_name`) = 'people' AND `column_name` = '__scd2c_batch', 1, NULL)) AS `target_mark`,
    COUNT(IF(LOWER(`table_name`) = 'people__scd2c_aux', 1, NULL)) AS `aux`
  FROM `information_schema`.`columns` WHERE (table_schema = DATABASE()
    AND table_name IN ('people__scd2c_flow', 'people__scd2c_ledger', 'people', 'people__scd2c_aux')))
SELECT CONCAT(CASE WHEN `target` > 0 AND (`target_mark` = 0 OR `flow` = 0)
  THEN 'the table people exists and is not this flow''s'
  WHEN `target` = 0 AND `ledger` > 0 THEN 'the flow''s table people has been dropped'
  ELSE 'the flow''s table people__scd2c_aux has been dropped' END,
  '; choose another name; scd2c adopt takes over an existing history, and scd2c reset '
    'starts a flow again; scd2c migrate follows a change of state_schema')
FROM `columns_found`
WHERE (`target` > 0 AND (`target_mark` = 0 OR `flow` = 0)) OR (`ledger` > 0 AND (`target` = 0 OR `aux` = 0));
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- prepare 2/20: the flow's meaning, which later runs must share
CREATE TABLE IF NOT EXISTS `people__scd2c_flow` (`format_version` BIGINT, `fingerprint` VARCHAR(64) NOT NULL,
  `meaning` LONGTEXT NOT NULL, `migration` LONGTEXT, PRIMARY KEY (`format_version`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 3/20: if the flow is new, store its meaning
INSERT INTO `people__scd2c_flow` (`format_version`, `fingerprint`, `meaning`)
WITH `known` AS (SELECT COUNT(*) AS `stored` FROM `people__scd2c_flow`)
SELECT 3, '3fc0a6b01fd6ade29d6d48ba75359ffde98c9c439c113bf6a39882bb9b4bbbe7',
  '{"target":{"name":"people"},"scd":2,"columns":[{"name":"id","type":"bigint",'
    '"stored":true},{"name":"city","type":"text","stored":true,"tracked":true,'
    '"ignore_null":true},{"name":"lsn","type":"bigint"},{"name":"at",'
    '"type":"timestamp"}],"keys":["id"],"sequence_by":[{"text":"\\"lsn\\""}],'
    '"valid_time":"at","output":{"start":"__START_AT","end":"__END_AT"}}'
FROM `known` WHERE `stored` = 0;
-- prepare 4/20: refuse a flow whose stored meaning is another
INSERT INTO `__scd2c_refusal` (`message`)
SELECT 'the stored meaning of people is not the one that this SQL was compiled for; run '
  'scd2c migrate, then compile again with --db'
FROM `people__scd2c_flow` WHERE `migration` IS NOT NULL OR `format_version` > 3
  OR `fingerprint` <> '3fc0a6b01fd6ade29d6d48ba75359ffde98c9c439c113bf6a39882bb9b4bbbe7';
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- prepare 5/20: upgrade a flow of an earlier format
UPDATE `people__scd2c_flow` AS t SET t.`format_version` = 3 WHERE t.`format_version` < 3;
-- prepare 6/20: one row for each version
CREATE TABLE IF NOT EXISTS `people` (`id` BIGINT, `city` LONGTEXT, `__START_AT` DATETIME(6) NOT NULL,
  `__END_AT` DATETIME(6), `__scd2c_first` BIGINT, `__scd2c_seq` BIGINT NOT NULL, `__scd2c_time` DATETIME(6),
  `__scd2c_clock` DATETIME(6), `__scd2c_inherited_2` BOOLEAN, `__scd2c_batch` BIGINT NOT NULL,
  PRIMARY KEY (`id`, `__scd2c_first`), KEY (`__scd2c_batch`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 7/20: the events that the target does not show: no-op upserts and tombstones
CREATE TABLE IF NOT EXISTS `people__scd2c_aux` (`id` BIGINT, `__scd2c_seq` BIGINT, `__scd2c_deleted` BOOLEAN NOT NULL,
  `city` LONGTEXT, `__scd2c_time` DATETIME(6), `__scd2c_inherited_2` BOOLEAN, `__scd2c_batch` BIGINT NOT NULL,
  PRIMARY KEY (`id`, `__scd2c_seq`), KEY (`__scd2c_batch`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 8/20: the events that target and aux have dropped, for undo
CREATE TABLE IF NOT EXISTS `people__scd2c_undo` (`id` BIGINT, `__scd2c_seq` BIGINT, `__scd2c_batch` BIGINT,
  `__scd2c_arrival` BIGINT, `__scd2c_until` BIGINT NOT NULL, `__scd2c_repeats` BIGINT, `__scd2c_deleted` BOOLEAN,
  `city` LONGTEXT, `__scd2c_time` DATETIME(6), `__scd2c_inherited_2` BOOLEAN,
  PRIMARY KEY (`id`, `__scd2c_seq`, `__scd2c_batch`, `__scd2c_arrival`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 9/20: up to which batch there are no undo records, and why
CREATE TABLE IF NOT EXISTS `people__scd2c_undo_limits`
  (`reason` VARCHAR(9), `batch` BIGINT NOT NULL, PRIMARY KEY (`reason`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 10/20: one row for each batch applied
CREATE TABLE IF NOT EXISTS `people__scd2c_ledger` (`batch` BIGINT, `batch_id` VARCHAR(255) NOT NULL,
  `kind` VARCHAR(9) NOT NULL, `token` VARCHAR(64) NOT NULL, `applied_at` DATETIME(6) NOT NULL, `content` VARCHAR(64),
  `source` LONGTEXT, `only_for_sink` VARCHAR(64), `events` BIGINT, `skipped` BIGINT, `quarantined` BIGINT,
  `too_old` BIGINT, `forgotten` BIGINT, `repeated` BIGINT, `overruled` BIGINT, `late` BIGINT, `opened` BIGINT,
  `closed` BIGINT, `corrected` BIGINT, UNIQUE (`batch_id`), PRIMARY KEY (`batch`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 11/20: note the last batch without undo records, once
INSERT INTO `people__scd2c_undo_limits` (`reason`, `batch`)
WITH `so_far` AS (SELECT COALESCE(MAX(`batch`), 0) AS `last_batch` FROM `people__scd2c_ledger`)
SELECT 'began', `last_batch` FROM `so_far`
LEFT JOIN `people__scd2c_undo_limits` FORCE INDEX (PRIMARY) ON `reason` = 'began' WHERE `reason` IS NULL;
-- in case this session has made the work tables before
DROP TEMPORARY TABLE IF EXISTS `__scd2c_input`, `__scd2c_events`, `__scd2c_reach`, `__scd2c_ties`, `__scd2c_losers`,
  `__scd2c_gapped`, `__scd2c_filled_1`, `__scd2c_tagged`;
-- prepare 12/20: a work table for the batch as it came
CREATE TEMPORARY TABLE `__scd2c_input` (`_arrival` BIGINT, `_problem` LONGTEXT, `id` BIGINT, `city` LONGTEXT,
  `lsn` BIGINT, `at` DATETIME(6), PRIMARY KEY (`_arrival`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 13/20: a work table for the batch's events, and the stored ones that they can affect
CREATE TEMPORARY TABLE `__scd2c_events` (`id` BIGINT, `_seq` BIGINT, `_origin` ENUM('anchor', 'aux', 'new', 'target'),
  `_arrival` BIGINT, `_deleted` BOOLEAN NOT NULL, `city` LONGTEXT, `_time` DATETIME(6), `__scd2c_inherited_2` BOOLEAN,
  `_refilled` BOOLEAN, `_old_first` BIGINT, `_old_start` DATETIME(6), `_old_end` DATETIME(6), `_old_clock` DATETIME(6),
  PRIMARY KEY (`id`, `_seq`, `_origin`, `_arrival`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 14/20: a work table for how far back each touched key must be read
CREATE TEMPORARY TABLE `__scd2c_reach`
  (`id` BIGINT, `_anchor` BIGINT, `_anchor_open` BOOLEAN NOT NULL, PRIMARY KEY (`id`) USING BTREE);
-- prepare 15/20: a work table for the keys and sequences that several events share
CREATE TEMPORARY TABLE `__scd2c_ties` (`id` BIGINT, `_seq` BIGINT, PRIMARY KEY (`id`, `_seq`) USING BTREE);
-- prepare 16/20: a work table for the events that give way to another
CREATE TEMPORARY TABLE `__scd2c_losers` (`id` BIGINT, `_seq` BIGINT, `_origin` ENUM('anchor', 'aux', 'new', 'target'),
  `_arrival` BIGINT, `_deleted` BOOLEAN NOT NULL, `city` LONGTEXT, `_time` DATETIME(6), `__scd2c_inherited_2` BOOLEAN,
  `_refilled` BOOLEAN, `_old_first` BIGINT, `_old_start` DATETIME(6), `_old_end` DATETIME(6), `_old_clock` DATETIME(6),
  `_fate` VARCHAR(9) NOT NULL, `_differences` LONGTEXT, `_rival` BIGINT, `_original` BIGINT, `_previous` BIGINT,
  PRIMARY KEY (`id`, `_seq`, `_origin`, `_arrival`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 17/20: a work table for the keys that have a value to inherit
CREATE TEMPORARY TABLE `__scd2c_gapped` (`id` BIGINT, PRIMARY KEY (`id`) USING BTREE);
-- prepare 18/20: a work table for inherited values
CREATE TEMPORARY TABLE `__scd2c_filled_1` (`id` BIGINT, `_seq` BIGINT, `city` LONGTEXT, PRIMARY KEY (`id`, `_seq`))
  ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 19/20: a work table for the events that must be written or removed
CREATE TEMPORARY TABLE `__scd2c_tagged` (`id` BIGINT, `_seq` BIGINT, `_origin` ENUM('anchor', 'aux', 'new', 'target'),
  `_arrival` BIGINT, `_deleted` BOOLEAN NOT NULL, `city` LONGTEXT, `_time` DATETIME(6), `__scd2c_inherited_2` BOOLEAN,
  `_refilled` BOOLEAN, `_old_first` BIGINT, `_old_start` DATETIME(6), `_old_end` DATETIME(6), `_old_clock` DATETIME(6),
  `_first` BIGINT, `_start` DATETIME(6), `_end` DATETIME(6), `_clock` DATETIME(6),
  `_goes_to` ENUM('aux', 'nowhere', 'target') NOT NULL, `_replaced` BOOLEAN NOT NULL,
  PRIMARY KEY (`id`, `_seq`, `_origin`, `_arrival`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 20/20: the batch's id, the digest of its content if it has one, and where it comes from
SET @scd2c_batch_id = UUID();
SET @scd2c_content = NULL;
SET @scd2c_source = NULL;

-- everything up to COMMIT happens whole or not at all
BEGIN;

-- ledger 1/3: take the next batch number
SET @scd2c_batch = (SELECT COALESCE(MAX(`batch`), 0) + 1 FROM `people__scd2c_ledger`);

-- reconcile 1/10: refuse the batch if a row is bad
INSERT INTO `__scd2c_refusal` (`message`)
SELECT CONCAT(CASE WHEN `_problem` IS NOT NULL THEN `_problem` WHEN `id` IS NULL THEN 'the key column "id" is NULL'
  WHEN `lsn` IS NULL THEN 'the sequence column "lsn" is NULL' ELSE 'the valid_time "at" is NULL' END,
  '; correct the row or the spec, or set on_bad_row: quarantine to apply the other rows')
FROM `__scd2c_input` WHERE `_problem` IS NOT NULL OR `id` IS NULL OR `lsn` IS NULL OR `at` IS NULL ORDER BY `_arrival`
LIMIT 1;
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- reconcile 2/10: take the batch's upserts, and then any deletes without their values
INSERT INTO `__scd2c_events`
SELECT `id`, `lsn`, 'new', `_arrival`, FALSE AS `_deleted`, `city`, `at`, `city` IS NULL AS `__scd2c_inherited_2`, NULL,
  NULL, NULL, NULL, NULL
FROM `__scd2c_input`;
-- reconcile 3/10: find each key's anchor: its latest target row from before all of its new events
INSERT INTO `__scd2c_reach`
WITH `touched_keys` AS (SELECT `id`, MIN(`_seq`) AS `_seq` FROM `__scd2c_events` WHERE @scd2c_batch > 1 GROUP BY `id`)
SELECT k.`id`, MAX(t.`__scd2c_seq`) AS `_anchor`,
  MAX(t.`__scd2c_seq` IS NOT NULL AND t.`__END_AT` IS NULL) AS `_anchor_open`
FROM `touched_keys` AS k LEFT JOIN `people` AS t FORCE INDEX (PRIMARY) ON t.`id` = k.`id` AND t.`__scd2c_seq` < k.`_seq`
GROUP BY k.`id`;
-- reconcile 4/10: gather the anchors, and the target rows after them
INSERT INTO `__scd2c_events`
SELECT t.`id`, t.`__scd2c_seq`, IF(t.`__scd2c_seq` <=> r.`_anchor`, 'anchor', 'target') AS `_origin`, t.`__scd2c_batch`,
  FALSE AS `_deleted`, t.`city`, t.`__scd2c_time`, t.`__scd2c_inherited_2`, NULL, t.`__scd2c_first`, t.`__START_AT`,
  t.`__END_AT`, t.`__scd2c_clock`
FROM `__scd2c_reach` AS r STRAIGHT_JOIN `people` AS t FORCE INDEX (PRIMARY) ON t.`id` = r.`id`
WHERE r.`_anchor` IS NULL OR t.`__scd2c_seq` >= r.`_anchor`;
-- reconcile 5/10: gather the aux rows after the anchors; an anchor that is current has none
INSERT INTO `__scd2c_events`
SELECT a.`id`, a.`__scd2c_seq`, 'aux', a.`__scd2c_batch`, a.`__scd2c_deleted`, a.`city`, a.`__scd2c_time`,
  a.`__scd2c_inherited_2`, NULL, NULL, NULL, NULL, NULL
FROM `__scd2c_reach` AS r STRAIGHT_JOIN `people__scd2c_aux` AS a FORCE INDEX (PRIMARY) ON a.`id` = r.`id`
WHERE NOT r.`_anchor_open` AND (r.`_anchor` IS NULL OR a.`__scd2c_seq` > r.`_anchor`);
-- reconcile 6/10: find the events that share a key and a sequence
INSERT INTO `__scd2c_ties` SELECT `id`, `_seq` FROM `__scd2c_events` GROUP BY `id`, `_seq` HAVING COUNT(*) > 1;
-- reconcile 7/10: take out the losers of each tie: a delete beats an upsert; else a stored event beats its repeat
INSERT INTO `__scd2c_losers` WITH `ranked` AS (
  SELECT e.*, ROW_NUMBER() OVER tie AS `_rank`, e.`_deleted` = FIRST_VALUE(e.`_deleted`) OVER tie AS `_same_kind`,
    CONCAT_WS(', ', CASE WHEN NOT (e.`__scd2c_inherited_2` <=> FIRST_VALUE(e.`__scd2c_inherited_2`) OVER tie)
      THEN '"city"'
      WHEN NOT e.`__scd2c_inherited_2` AND NOT (e.`city` <=> FIRST_VALUE(e.`city`) OVER tie) THEN '"city"' END)
      AS `_differences`,
    FIRST_VALUE(IF(e.`_origin` = 'new', e.`_arrival`, NULL)) OVER tie AS `_rival`,
    IF(e.`_time` = FIRST_VALUE(e.`_time`) OVER tie,
      FIRST_VALUE(IF(e.`_origin` = 'new', @scd2c_batch, e.`_arrival`)) OVER tie, NULL) AS `_original`
  FROM `__scd2c_ties` AS t
  STRAIGHT_JOIN `__scd2c_events` AS e FORCE INDEX (PRIMARY) ON e.`id` = t.`id` AND e.`_seq` = t.`_seq`
  WINDOW tie
    AS (PARTITION BY e.`id`, e.`_seq` ORDER BY e.`_deleted` DESC, e.`_time` DESC, e.`_origin` = 'new', e.`_arrival`))
SELECT `id`, `_seq`, `_origin`, `_arrival`, `_deleted`, `city`, `_time`, `__scd2c_inherited_2`, `_refilled`,
  `_old_first`, `_old_start`, `_old_end`, `_old_clock`,
  CASE WHEN NOT `_same_kind` THEN 'overruled' WHEN `_differences` = '' THEN 'repeat' ELSE 'conflict' END AS `_fate`,
  `_differences`, `_rival`, IF(`_same_kind` AND `_differences` = '', `_original`, NULL) AS `_original`,
  (SELECT `batch` FROM `people__scd2c_ledger` WHERE `kind` = 'events' ORDER BY `batch` DESC LIMIT 1) AS `_previous`
FROM `ranked` WHERE `_rank` > 1;
DELETE t FROM `__scd2c_losers` AS s STRAIGHT_JOIN `__scd2c_events` AS t FORCE INDEX (PRIMARY)
WHERE t.`id` = s.`id` AND t.`_seq` = s.`_seq` AND t.`_origin` = s.`_origin` AND t.`_arrival` = s.`_arrival`;
-- reconcile 8/10: refuse the batch if two upserts of a tie differ
INSERT INTO `__scd2c_refusal` (`message`)
SELECT CONCAT('two upserts for id = ', CAST(`id` AS CHAR), ' at lsn = ', CAST(`_seq` AS CHAR), ' differ in ',
  `_differences`, IF(`_origin` <> 'new' OR `_rival` IS NULL, ' (one came in an earlier batch)', ''),
  '; add a column that orders them to sequence_by, or set on_tie: last to let the '
    'later arrival win; if an earlier batch was wrong, scd2c undo takes it back')
FROM `__scd2c_losers` WHERE `_fate` = 'conflict' ORDER BY `id`, `_seq`, `_origin`, `_arrival` LIMIT 1;
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- reconcile 9/10: find the keys that have a value to inherit
INSERT INTO `__scd2c_gapped`
SELECT DISTINCT `id` FROM `__scd2c_events` WHERE `_origin` <> 'anchor' AND `__scd2c_inherited_2`;
-- reconcile 10/10: fill the gaps by carrying each given value forward, but not past a delete
INSERT INTO `__scd2c_filled_1` WITH `stretches_1` AS (
  SELECT e.`id`, e.`_seq`, e.`__scd2c_inherited_2` AS `_has_gap`,
    IF(NOT e.`__scd2c_inherited_2` OR e.`_origin` = 'anchor', e.`city`, NULL) AS `city`,
    SUM(IF(NOT e.`__scd2c_inherited_2` OR e.`_origin` = 'anchor', 1, 0)) OVER by_key AS `_stretch_1`
  FROM `__scd2c_gapped` AS g STRAIGHT_JOIN `__scd2c_events` AS e FORCE INDEX (PRIMARY) ON e.`id` = g.`id`
  WINDOW by_key AS (PARTITION BY e.`id` ORDER BY e.`_seq` ROWS UNBOUNDED PRECEDING)),
`carried_1` AS (
  SELECT `id`, `_seq`, `_has_gap`, FIRST_VALUE(`city`) OVER stretch_1 AS `city` FROM `stretches_1`
  WINDOW stretch_1 AS (PARTITION BY `id`, `_stretch_1` ORDER BY `_seq`))
SELECT `id`, `_seq`, `city` FROM `carried_1` WHERE `_has_gap`;
UPDATE `__scd2c_filled_1` AS s STRAIGHT_JOIN `__scd2c_events` AS t FORCE INDEX (PRIMARY)
SET t.`city` = s.`city`, t.`_refilled` = TRUE
WHERE t.`id` = s.`id` AND t.`_seq` = s.`_seq` AND NOT (t.`city` <=> s.`city`);

-- tag 1/2: send the last event of each run to the target, and all others to aux; keep only what changes
INSERT INTO `__scd2c_tagged` WITH `marked` AS (
  SELECT *, LEAD(`_seq`) OVER by_key AS `_next`,
    FIRST_VALUE(IF(`_origin` = 'anchor', `_old_first`, `_seq`)) OVER by_key AS `_key_first`,
    `_deleted` OR COALESCE(LEAD(`_deleted`) OVER by_key, TRUE)
      OR NOT (`city` <=> LEAD(`city`) OVER by_key) AS `_ends_run`,
    MAX(IF(`_origin` = 'anchor', `_old_clock`, `_time`)) OVER by_key AS `_clock`,
    LEAD(`_time`) OVER by_key AS `_next_time`,
    FIRST_VALUE(IF(`_origin` = 'anchor', `_old_start`, `_time`)) OVER by_key AS `_key_start`
  FROM `__scd2c_events` WINDOW by_key AS (PARTITION BY `id` ORDER BY `_seq` ROWS UNBOUNDED PRECEDING)),
`placed` AS (
  SELECT `id`, `_seq`, `_origin`, `_arrival`, `_deleted`, `city`, `_time`, `__scd2c_inherited_2`, `_refilled`,
    `_old_first`, `_old_start`, `_old_end`, `_old_clock`,
    COALESCE(LAG(`_next`) OVER run_ends, `_key_first`) AS `_first`,
    COALESCE(LAG(IF(`_next_time` < `_clock`, `_clock`, `_next_time`)) OVER run_ends, `_key_start`) AS `_start`,
    IF(`_next_time` < `_clock`, `_clock`, `_next_time`) AS `_end`, `_clock`,
    IF(`_ends_run` AND NOT `_deleted`, 'target', 'aux') AS `_goes_to`
  FROM `marked` WINDOW run_ends AS (PARTITION BY `id` ORDER BY `_ends_run` DESC, `_seq`))
SELECT *,
  `_origin` = 'anchor' OR (`_origin` = 'target' AND `_goes_to` = 'target' AND `_first` <=> `_old_first`) AS `_replaced`
FROM `placed` WHERE CASE WHEN `_origin` IN ('anchor', 'target')
  THEN `_goes_to` <> 'target' OR COALESCE(`_refilled`, FALSE)
    OR NOT ((`_first`, `_start`, `_end`, `_clock`) <=> (`_old_first`, `_old_start`, `_old_end`, `_old_clock`))
  WHEN `_origin` = 'aux' THEN `_goes_to` <> 'aux' ELSE TRUE END;
-- tag 2/2: send the stored events that gave way nowhere
INSERT INTO `__scd2c_tagged`
SELECT `id`, `_seq`, `_origin`, `_arrival`, `_deleted`, `city`, `_time`, `__scd2c_inherited_2`, `_refilled`,
  `_old_first`, `_old_start`, `_old_end`, `_old_clock`, NULL, NULL, NULL, NULL, 'nowhere', FALSE AS `_replaced`
FROM `__scd2c_losers` WHERE `_origin` IN ('target', 'aux');

-- merge-aux 1/4: for undo, note which stored events this batch brought too; one row stands for adjacent batches
INSERT INTO `people__scd2c_undo`
  (`id`, `__scd2c_seq`, `__scd2c_repeats`, `__scd2c_arrival`, `__scd2c_batch`, `__scd2c_until`)
SELECT DISTINCT l.`id`, l.`_seq`, l.`_original`, -1, @scd2c_batch, @scd2c_batch FROM `__scd2c_losers` AS l
LEFT JOIN `people__scd2c_undo` AS u FORCE INDEX (PRIMARY) ON u.`id` = l.`id` AND u.`__scd2c_seq` = l.`_seq`
  AND u.`__scd2c_repeats` = l.`_original` AND u.`__scd2c_until` = l.`_previous`
WHERE l.`_original` < @scd2c_batch AND u.`__scd2c_batch` IS NULL;
UPDATE (SELECT DISTINCT `id`, `_seq`, `_original`, `_previous` FROM `__scd2c_losers` WHERE `_original` < @scd2c_batch)
  AS s
STRAIGHT_JOIN `people__scd2c_undo` AS t FORCE INDEX (PRIMARY) SET t.`__scd2c_until` = @scd2c_batch
WHERE t.`id` = s.`id` AND t.`__scd2c_seq` = s.`_seq` AND t.`__scd2c_repeats` = s.`_original`
  AND t.`__scd2c_until` = s.`_previous`;
-- merge-aux 2/4: for undo, keep the other events that gave way
INSERT INTO `people__scd2c_undo` (`id`, `__scd2c_seq`, `__scd2c_time`, `__scd2c_inherited_2`, `__scd2c_batch`,
  `__scd2c_deleted`, `city`, `__scd2c_arrival`, `__scd2c_until`)
SELECT `id`, `_seq`, `_time`, `__scd2c_inherited_2`, IF(`_origin` = 'new', @scd2c_batch, `_arrival`), `_deleted`,
  IF(NOT `__scd2c_inherited_2`, `city`, NULL), IF(`_origin` = 'new', `_arrival`, 9223372036854775807), @scd2c_batch
FROM `__scd2c_losers` WHERE `_origin` IN ('target', 'aux') OR (`_origin` = 'new' AND `_original` IS NULL);
-- merge-aux 3/4: remove the aux rows that are promoted to the target or no longer needed
DELETE t FROM `__scd2c_tagged` AS s STRAIGHT_JOIN `people__scd2c_aux` AS t FORCE INDEX (PRIMARY)
WHERE s.`_origin` = 'aux' AND t.`id` = s.`id` AND t.`__scd2c_seq` = s.`_seq`;
-- merge-aux 4/4: add the no-op upserts and tombstones, and the rows demoted from the target
INSERT INTO `people__scd2c_aux`
  (`id`, `__scd2c_deleted`, `city`, `__scd2c_seq`, `__scd2c_time`, `__scd2c_inherited_2`, `__scd2c_batch`)
SELECT `id`, `_deleted`, IF(NOT `__scd2c_inherited_2`, `city`, NULL), `_seq`, `_time`, `__scd2c_inherited_2`,
  IF(`_origin` = 'new', @scd2c_batch, `_arrival`)
FROM `__scd2c_tagged` WHERE `_goes_to` = 'aux';

-- merge-target 1/1: take out the rows that are demoted or changed, and write the new and changed ones
DELETE t FROM `__scd2c_tagged` AS s STRAIGHT_JOIN `people` AS t FORCE INDEX (PRIMARY)
WHERE s.`_origin` IN ('anchor', 'target') AND t.`id` = s.`id` AND t.`__scd2c_first` = s.`_old_first`
  AND NOT s.`_replaced`;
UPDATE `__scd2c_tagged` AS s STRAIGHT_JOIN `people` AS t FORCE INDEX (PRIMARY)
SET t.`city` = s.`city`, t.`__START_AT` = s.`_start`, t.`__END_AT` = s.`_end`, t.`__scd2c_clock` = s.`_clock`
WHERE s.`_goes_to` = 'target' AND s.`_replaced` AND t.`id` = s.`id` AND t.`__scd2c_first` = s.`_old_first`;
INSERT INTO `people` (`id`, `city`, `__scd2c_first`, `__START_AT`, `__END_AT`, `__scd2c_clock`, `__scd2c_seq`,
  `__scd2c_time`, `__scd2c_inherited_2`, `__scd2c_batch`)
SELECT `id`, `city`, `_first`, `_start`, `_end`, `_clock`, `_seq`, `_time`, `__scd2c_inherited_2`,
  IF(`_origin` = 'new', @scd2c_batch, `_arrival`)
FROM `__scd2c_tagged` WHERE `_goes_to` = 'target' AND NOT `_replaced`
ON DUPLICATE KEY UPDATE `city` = VALUES(`city`), `__START_AT` = VALUES(`__START_AT`), `__END_AT` = VALUES(`__END_AT`),
  `__scd2c_clock` = VALUES(`__scd2c_clock`), `__scd2c_seq` = VALUES(`__scd2c_seq`),
  `__scd2c_time` = VALUES(`__scd2c_time`), `__scd2c_inherited_2` = VALUES(`__scd2c_inherited_2`),
  `__scd2c_batch` = VALUES(`__scd2c_batch`);

-- ledger 2/3: count the late events: the new ones that come before a stored one
SET @scd2c_late = (
  WITH `newest` AS (
    SELECT `id`, MAX(`_seq`) AS `_seq` FROM `__scd2c_events` WHERE `_origin` IN ('target', 'aux') GROUP BY `id`)
  SELECT COUNT(*) FROM `newest` AS n STRAIGHT_JOIN `__scd2c_tagged` AS e FORCE INDEX (PRIMARY) ON e.`id` = n.`id`
  WHERE e.`_origin` = 'new' AND e.`_seq` < n.`_seq`);
-- ledger 3/3: enter the batch and its counts: the keys stop a second writer or go, and the token names it to sinks
INSERT INTO `people__scd2c_ledger` (`batch`, `batch_id`, `kind`, `token`, `applied_at`, `content`, `source`, `events`,
  `late`, `repeated`, `overruled`, `opened`, `closed`, `corrected`)
WITH `input` AS (SELECT COUNT(*) AS `events`, @scd2c_late AS `late` FROM `__scd2c_input`),
`ties` AS (
  SELECT COUNT(IF(`_fate` = 'repeat', 1, NULL)) AS `repeated`,
    COUNT(IF(`_fate` IN ('overruled', 'conflict'), 1, NULL)) AS `overruled`
  FROM `__scd2c_losers`),
`versions` AS (
  SELECT GREATEST(COUNT(IF(`_goes_to` = 'target', 1, NULL)) - COUNT(IF(`_origin` IN ('anchor', 'target'), 1, NULL)), 0)
    AS `opened`,
    GREATEST(COUNT(IF(`_goes_to` = 'target', `_end`, NULL)) - COUNT(`_old_end`), 0) AS `closed`,
    COUNT(IF(`_old_end` IS NOT NULL OR (`_origin` = 'target' AND `_goes_to` <> 'aux' AND NOT `_replaced`), 1, NULL))
      AS `corrected`
  FROM `__scd2c_tagged`)
SELECT @scd2c_batch, @scd2c_batch_id, 'events', SHA2(UUID(), 256), UTC_TIMESTAMP(6), @scd2c_content, @scd2c_source,
  `events`, `late`, `repeated`, `overruled`, `opened`, `closed`, `corrected`
FROM `input` STRAIGHT_JOIN `ties` ON TRUE STRAIGHT_JOIN `versions` ON TRUE;

COMMIT;

DO RELEASE_LOCK(SHA2(LOWER(CONCAT('scd2c ', DATABASE(), '.people')), 224));
