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

-- prepare 1/27: refuse a table that is not this flow's, and a flow that has lost a table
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
-- prepare 2/27: the flow's meaning, which later runs must share
CREATE TABLE IF NOT EXISTS `people__scd2c_flow` (`format_version` BIGINT, `fingerprint` VARCHAR(64) NOT NULL,
  `meaning` LONGTEXT NOT NULL, `migration` LONGTEXT, PRIMARY KEY (`format_version`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 3/27: if the flow is new, store its meaning
INSERT INTO `people__scd2c_flow` (`format_version`, `fingerprint`, `meaning`)
WITH `known` AS (SELECT COUNT(*) AS `stored` FROM `people__scd2c_flow`)
SELECT 3, '4dab379da5179cfdfd4ed178fe91db16452b79dd8de26e9a641865445b9441bc',
  '{"target":{"name":"people"},"scd":2,"columns":[{"name":"id","type":"bigint",'
    '"stored":true},{"name":"name","type":"text","stored":true,"tracked":true},'
    '{"name":"city","type":"text","stored":true,"tracked":true},{"name":"score",'
    '"type":"int","stored":true,"tracked":true}],"keys":["id"],"envelope":true,'
    '"order_recipe":2,"unavailable":"__debezium_unavailable_value","output":{"start":"__S'
    'TART_AT","end":"__END_AT"}}'
FROM `known` WHERE `stored` = 0;
-- prepare 4/27: refuse a flow whose stored meaning is another
INSERT INTO `__scd2c_refusal` (`message`)
SELECT 'the stored meaning of people is not the one that this SQL was compiled for; run '
  'scd2c migrate, then compile again with --db'
FROM `people__scd2c_flow` WHERE `migration` IS NOT NULL OR `format_version` <> 3
  OR `fingerprint` <> '4dab379da5179cfdfd4ed178fe91db16452b79dd8de26e9a641865445b9441bc';
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- prepare 5/27: refuse a flow that has lost another of its tables
INSERT INTO `__scd2c_refusal` (`message`) WITH `columns_found` AS (
  SELECT COUNT(IF(LOWER(`table_name`) = 'people__scd2c_ledger', 1, NULL)) AS `ledger`,
    COUNT(IF(LOWER(`table_name`) = 'people__scd2c_truncates', 1, NULL)) AS `table_1`
  FROM `information_schema`.`columns`
  WHERE (table_schema = DATABASE() AND table_name IN ('people__scd2c_ledger', 'people__scd2c_truncates')))
SELECT 'the flow''s table people__scd2c_truncates has been dropped; restore it; scd2c reset '
  'starts the whole flow again'
FROM `columns_found` WHERE `ledger` > 0 AND `table_1` = 0;
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- prepare 6/27: one row for each version
CREATE TABLE IF NOT EXISTS `people` (`id` BIGINT, `name` LONGTEXT, `city` LONGTEXT, `score` INT,
  `__START_AT` DATETIME(6) NOT NULL, `__END_AT` DATETIME(6), `__scd2c_first_1` BIGINT, `__scd2c_first_2` BIGINT,
  `__scd2c_first_3` BIGINT, `__scd2c_first_4` BIGINT, `__scd2c_seq_1` BIGINT NOT NULL, `__scd2c_seq_2` BIGINT NOT NULL,
  `__scd2c_seq_3` BIGINT NOT NULL, `__scd2c_seq_4` BIGINT NOT NULL, `__scd2c_time` DATETIME(6),
  `__scd2c_clock` DATETIME(6), `__scd2c_inherited_2` BOOLEAN, `__scd2c_inherited_3` BOOLEAN,
  `__scd2c_batch` BIGINT NOT NULL,
  PRIMARY KEY (`id`, `__scd2c_first_1`, `__scd2c_first_2`, `__scd2c_first_3`, `__scd2c_first_4`), KEY (`__scd2c_batch`))
  ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 7/27: the events that the target does not show: no-op upserts and tombstones
CREATE TABLE IF NOT EXISTS `people__scd2c_aux` (`id` BIGINT, `__scd2c_seq_1` BIGINT, `__scd2c_seq_2` BIGINT,
  `__scd2c_seq_3` BIGINT, `__scd2c_seq_4` BIGINT, `__scd2c_deleted` BOOLEAN NOT NULL, `name` LONGTEXT, `city` LONGTEXT,
  `score` INT, `__scd2c_time` DATETIME(6), `__scd2c_inherited_2` BOOLEAN, `__scd2c_inherited_3` BOOLEAN,
  `__scd2c_batch` BIGINT NOT NULL,
  PRIMARY KEY (`id`, `__scd2c_seq_1`, `__scd2c_seq_2`, `__scd2c_seq_3`, `__scd2c_seq_4`), KEY (`__scd2c_batch`))
  ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 8/27: every truncate, since it also applies to events still to come
CREATE TABLE IF NOT EXISTS `people__scd2c_truncates` (`__scd2c_seq_1` BIGINT, `__scd2c_seq_2` BIGINT,
  `__scd2c_seq_3` BIGINT, `__scd2c_seq_4` BIGINT, `__scd2c_time` DATETIME(6),
  PRIMARY KEY (`__scd2c_seq_1`, `__scd2c_seq_2`, `__scd2c_seq_3`, `__scd2c_seq_4`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 9/27: the events that target and aux have dropped, for undo
CREATE TABLE IF NOT EXISTS `people__scd2c_undo` (`id` BIGINT, `__scd2c_seq_1` BIGINT, `__scd2c_seq_2` BIGINT,
  `__scd2c_seq_3` BIGINT, `__scd2c_seq_4` BIGINT, `__scd2c_batch` BIGINT, `__scd2c_arrival` BIGINT,
  `__scd2c_until` BIGINT NOT NULL, `__scd2c_repeats` BIGINT, `__scd2c_deleted` BOOLEAN, `name` LONGTEXT,
  `city` LONGTEXT, `score` INT, `__scd2c_time` DATETIME(6), `__scd2c_inherited_2` BOOLEAN,
  `__scd2c_inherited_3` BOOLEAN,
  PRIMARY KEY
    (`id`, `__scd2c_seq_1`, `__scd2c_seq_2`, `__scd2c_seq_3`, `__scd2c_seq_4`, `__scd2c_batch`, `__scd2c_arrival`))
  ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 10/27: the batches that brought each truncate
CREATE TABLE IF NOT EXISTS `people__scd2c_origins` (`__scd2c_seq_1` BIGINT, `__scd2c_seq_2` BIGINT,
  `__scd2c_seq_3` BIGINT, `__scd2c_seq_4` BIGINT, `__scd2c_batch` BIGINT, `__scd2c_time` DATETIME(6),
  PRIMARY KEY (`__scd2c_seq_1`, `__scd2c_seq_2`, `__scd2c_seq_3`, `__scd2c_seq_4`, `__scd2c_batch`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 11/27: up to which batch there are no undo records, and why
CREATE TABLE IF NOT EXISTS `people__scd2c_undo_limits`
  (`reason` VARCHAR(9), `batch` BIGINT NOT NULL, PRIMARY KEY (`reason`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 12/27: how far each source has been read
CREATE TABLE IF NOT EXISTS `people__scd2c_positions`
  (`source` VARCHAR(64), `position` LONGTEXT NOT NULL, PRIMARY KEY (`source`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 13/27: one row for each batch applied
CREATE TABLE IF NOT EXISTS `people__scd2c_ledger` (`batch` BIGINT, `batch_id` VARCHAR(255) NOT NULL,
  `kind` VARCHAR(9) NOT NULL, `token` VARCHAR(64) NOT NULL, `applied_at` DATETIME(6) NOT NULL, `content` VARCHAR(64),
  `source` LONGTEXT, `only_for_sink` VARCHAR(64), `events` BIGINT, `skipped` BIGINT, `quarantined` BIGINT,
  `too_old` BIGINT, `forgotten` BIGINT, `repeated` BIGINT, `overruled` BIGINT, `late` BIGINT, `opened` BIGINT,
  `closed` BIGINT, `corrected` BIGINT, UNIQUE (`batch_id`), PRIMARY KEY (`batch`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 14/27: list what is stored without a record as from batch 0
INSERT INTO `people__scd2c_origins`
  (`__scd2c_seq_1`, `__scd2c_seq_2`, `__scd2c_seq_3`, `__scd2c_seq_4`, `__scd2c_batch`, `__scd2c_time`)
SELECT s.`__scd2c_seq_1`, s.`__scd2c_seq_2`, s.`__scd2c_seq_3`, s.`__scd2c_seq_4`, 0, s.`__scd2c_time`
FROM `people__scd2c_truncates` AS s
LEFT JOIN `people__scd2c_origins` AS o FORCE INDEX (PRIMARY) ON o.`__scd2c_seq_1` = s.`__scd2c_seq_1`
  AND o.`__scd2c_seq_2` = s.`__scd2c_seq_2` AND o.`__scd2c_seq_3` = s.`__scd2c_seq_3`
  AND o.`__scd2c_seq_4` = s.`__scd2c_seq_4`
WHERE o.`__scd2c_batch` IS NULL;
-- prepare 15/27: note the last batch without undo records, once
INSERT INTO `people__scd2c_undo_limits` (`reason`, `batch`)
WITH `so_far` AS (SELECT COALESCE(MAX(`batch`), 0) AS `last_batch` FROM `people__scd2c_ledger`)
SELECT 'began', `last_batch` FROM `so_far`
LEFT JOIN `people__scd2c_undo_limits` FORCE INDEX (PRIMARY) ON `reason` = 'began' WHERE `reason` IS NULL;
-- in case this session has made the work tables before
DROP TEMPORARY TABLE IF EXISTS `__scd2c_input`, `__scd2c_events`, `__scd2c_truncates`, `__scd2c_reach`,
  `__scd2c_exposed`, `__scd2c_ties`, `__scd2c_losers`, `__scd2c_gapped`, `__scd2c_filled_1`, `__scd2c_tagged`;
-- prepare 16/27: a work table for the batch as it came
CREATE TEMPORARY TABLE `__scd2c_input` (`_arrival` BIGINT, `_problem` LONGTEXT, `id` BIGINT, `name` LONGTEXT,
  `city` LONGTEXT, `score` INT, `_action` VARCHAR(9), `_commit_time` DATETIME(6), `_epoch` BIGINT, `_position_1` BIGINT,
  `_position_2` BIGINT, `_position_3` BIGINT, PRIMARY KEY (`_arrival`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 17/27: a work table for the batch's events, and the stored ones that they can affect
CREATE TEMPORARY TABLE `__scd2c_events` (`id` BIGINT, `_seq_1` BIGINT, `_seq_2` BIGINT, `_seq_3` BIGINT,
  `_seq_4` BIGINT, `_origin` ENUM('anchor', 'aux', 'new', 'target', 'truncate'), `_arrival` BIGINT,
  `_deleted` BOOLEAN NOT NULL, `name` LONGTEXT, `city` LONGTEXT, `score` INT, `_time` DATETIME(6),
  `__scd2c_inherited_2` BOOLEAN, `__scd2c_inherited_3` BOOLEAN, `_refilled` BOOLEAN, `_old_first_1` BIGINT,
  `_old_first_2` BIGINT, `_old_first_3` BIGINT, `_old_first_4` BIGINT, `_old_start` DATETIME(6), `_old_end` DATETIME(6),
  `_old_clock` DATETIME(6), PRIMARY KEY (`id`, `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4`, `_origin`, `_arrival`))
  ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 18/27: a work table for the batch's truncates
CREATE TEMPORARY TABLE `__scd2c_truncates` (`_seq_1` BIGINT, `_seq_2` BIGINT, `_seq_3` BIGINT, `_seq_4` BIGINT,
  `_time` DATETIME(6), PRIMARY KEY (`_seq_1`, `_seq_2`, `_seq_3`, `_seq_4`) USING BTREE);
-- prepare 19/27: a work table for how far back each touched key must be read
CREATE TEMPORARY TABLE `__scd2c_reach` (`id` BIGINT, `_anchor_1` BIGINT, `_anchor_2` BIGINT, `_anchor_3` BIGINT,
  `_anchor_4` BIGINT, `_anchor_open` BOOLEAN NOT NULL, PRIMARY KEY (`id`) USING BTREE);
-- prepare 20/27: a work table for the first gathered event of each key that a truncate may affect
CREATE TEMPORARY TABLE `__scd2c_exposed` (`id` BIGINT, `_seq_1` BIGINT NOT NULL, `_seq_2` BIGINT NOT NULL,
  `_seq_3` BIGINT NOT NULL, `_seq_4` BIGINT NOT NULL, `_origin` VARCHAR(9), `_time` DATETIME(6),
  PRIMARY KEY (`id`) USING BTREE) COLLATE=utf8mb4_0900_bin;
-- prepare 21/27: a work table for the keys and sequences that several events share
CREATE TEMPORARY TABLE `__scd2c_ties` (`id` BIGINT, `_seq_1` BIGINT, `_seq_2` BIGINT, `_seq_3` BIGINT, `_seq_4` BIGINT,
  PRIMARY KEY (`id`, `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4`) USING BTREE);
-- prepare 22/27: a work table for the events that give way to another
CREATE TEMPORARY TABLE `__scd2c_losers` (`id` BIGINT, `_seq_1` BIGINT, `_seq_2` BIGINT, `_seq_3` BIGINT,
  `_seq_4` BIGINT, `_origin` ENUM('anchor', 'aux', 'new', 'target', 'truncate'), `_arrival` BIGINT,
  `_deleted` BOOLEAN NOT NULL, `name` LONGTEXT, `city` LONGTEXT, `score` INT, `_time` DATETIME(6),
  `__scd2c_inherited_2` BOOLEAN, `__scd2c_inherited_3` BOOLEAN, `_refilled` BOOLEAN, `_old_first_1` BIGINT,
  `_old_first_2` BIGINT, `_old_first_3` BIGINT, `_old_first_4` BIGINT, `_old_start` DATETIME(6), `_old_end` DATETIME(6),
  `_old_clock` DATETIME(6), `_fate` VARCHAR(9) NOT NULL, `_differences` LONGTEXT, `_rival` BIGINT, `_original` BIGINT,
  `_previous` BIGINT, PRIMARY KEY (`id`, `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4`, `_origin`, `_arrival`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 23/27: a work table for the keys that have a value to inherit
CREATE TEMPORARY TABLE `__scd2c_gapped` (`id` BIGINT, PRIMARY KEY (`id`) USING BTREE);
-- prepare 24/27: a work table for inherited values
CREATE TEMPORARY TABLE `__scd2c_filled_1` (`id` BIGINT, `_seq_1` BIGINT, `_seq_2` BIGINT, `_seq_3` BIGINT,
  `_seq_4` BIGINT, `name` LONGTEXT, `city` LONGTEXT, PRIMARY KEY (`id`, `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4`))
  ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 25/27: a work table for the events that must be written or removed
CREATE TEMPORARY TABLE `__scd2c_tagged` (`id` BIGINT, `_seq_1` BIGINT, `_seq_2` BIGINT, `_seq_3` BIGINT,
  `_seq_4` BIGINT, `_origin` ENUM('anchor', 'aux', 'new', 'target', 'truncate'), `_arrival` BIGINT,
  `_deleted` BOOLEAN NOT NULL, `name` LONGTEXT, `city` LONGTEXT, `score` INT, `_time` DATETIME(6),
  `__scd2c_inherited_2` BOOLEAN, `__scd2c_inherited_3` BOOLEAN, `_refilled` BOOLEAN, `_old_first_1` BIGINT,
  `_old_first_2` BIGINT, `_old_first_3` BIGINT, `_old_first_4` BIGINT, `_old_start` DATETIME(6), `_old_end` DATETIME(6),
  `_old_clock` DATETIME(6), `_first_1` BIGINT, `_first_2` BIGINT, `_first_3` BIGINT, `_first_4` BIGINT,
  `_start` DATETIME(6), `_end` DATETIME(6), `_clock` DATETIME(6), `_goes_to` ENUM('aux', 'nowhere', 'target') NOT NULL,
  `_replaced` BOOLEAN NOT NULL, PRIMARY KEY (`id`, `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4`, `_origin`, `_arrival`))
  ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 26/27: the batch's id, the digest of its content if it has one, and where it comes from
SET @scd2c_batch_id = UUID();
SET @scd2c_content = NULL;
SET @scd2c_source = NULL;
-- prepare 27/27: which of the source's positions the batch moves, from where, and to where; NULL for none
SET @scd2c_position_name = NULL;
SET @scd2c_old_position = NULL;
SET @scd2c_position = NULL;

-- everything up to COMMIT happens whole or not at all
BEGIN;

-- ledger 1/5: take the next batch number
SET @scd2c_batch = (SELECT COALESCE(MAX(`batch`), 0) + 1 FROM `people__scd2c_ledger`);

-- reconcile 1/18: refuse the batch if a row is bad
INSERT INTO `__scd2c_refusal` (`message`)
SELECT CONCAT(CASE WHEN `_problem` IS NOT NULL THEN `_problem`
  WHEN `id` IS NULL AND NOT COALESCE(`_action` = 'truncate', FALSE) THEN 'the key column "id" is NULL'
  ELSE 'the valid_time "_commit_time" is NULL' END,
  '; correct the row or the spec, or set on_bad_row: quarantine to apply the other rows')
FROM `__scd2c_input`
WHERE `_problem` IS NOT NULL OR (`id` IS NULL AND NOT COALESCE(`_action` = 'truncate', FALSE)) OR `_commit_time` IS NULL
ORDER BY `_arrival` LIMIT 1;
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- reconcile 2/18: take the batch's upserts, and then any deletes without their values
INSERT INTO `__scd2c_events`
SELECT `id`, `_epoch`, `_position_1`, COALESCE(`_position_2`, @scd2c_batch) AS `_seq_3`,
  COALESCE(`_position_3`, `_arrival`) AS `_seq_4`, 'new', `_arrival`, FALSE AS `_deleted`,
  IF(NOT (`name` <=> '__debezium_unavailable_value'), `name`, NULL) AS `name`,
  IF(NOT (`city` <=> '__debezium_unavailable_value'), `city`, NULL) AS `city`, `score`, `_commit_time`,
  `name` <=> '__debezium_unavailable_value' AS `__scd2c_inherited_2`,
  `city` <=> '__debezium_unavailable_value' AS `__scd2c_inherited_3`, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM `__scd2c_input` WHERE NOT COALESCE(`_action` = 'truncate', FALSE) AND NOT COALESCE(`_action` = 'delete', FALSE);
INSERT INTO `__scd2c_events` (`id`, `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4`, `_origin`, `_arrival`, `_deleted`, `_time`,
  `__scd2c_inherited_2`, `__scd2c_inherited_3`)
SELECT `id`, `_epoch`, `_position_1`, COALESCE(`_position_2`, @scd2c_batch), COALESCE(`_position_3`, `_arrival`), 'new',
  `_arrival`, TRUE, `_commit_time`, FALSE, FALSE
FROM `__scd2c_input` WHERE NOT COALESCE(`_action` = 'truncate', FALSE) AND COALESCE(`_action` = 'delete', FALSE);
-- reconcile 3/18: take the batch's truncates
INSERT INTO `__scd2c_truncates` WITH `truncating` AS (
  SELECT `_epoch` AS `_seq_1`, `_position_1` AS `_seq_2`, COALESCE(`_position_2`, @scd2c_batch) AS `_seq_3`,
    COALESCE(`_position_3`, `_arrival`) AS `_seq_4`, `_commit_time` AS `_time`
  FROM `__scd2c_input` WHERE COALESCE(`_action` = 'truncate', FALSE))
SELECT `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4`, MAX(`_time`) AS `_time` FROM `truncating`
GROUP BY `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4`;
INSERT INTO `people__scd2c_origins`
  (`__scd2c_seq_1`, `__scd2c_seq_2`, `__scd2c_seq_3`, `__scd2c_seq_4`, `__scd2c_time`, `__scd2c_batch`)
SELECT *, @scd2c_batch FROM `__scd2c_truncates`;
-- reconcile 4/18: but not those that are already stored
DELETE t FROM `people__scd2c_truncates` AS s STRAIGHT_JOIN `__scd2c_truncates` AS t FORCE INDEX (PRIMARY)
WHERE t.`_seq_1` = s.`__scd2c_seq_1` AND t.`_seq_2` = s.`__scd2c_seq_2` AND t.`_seq_3` = s.`__scd2c_seq_3`
  AND t.`_seq_4` = s.`__scd2c_seq_4` AND t.`_time` <= s.`__scd2c_time`;
-- reconcile 5/18: store them
DELETE t FROM `__scd2c_truncates` AS s STRAIGHT_JOIN `people__scd2c_truncates` AS t FORCE INDEX (PRIMARY)
WHERE t.`__scd2c_seq_1` = s.`_seq_1` AND t.`__scd2c_seq_2` = s.`_seq_2` AND t.`__scd2c_seq_3` = s.`_seq_3`
  AND t.`__scd2c_seq_4` = s.`_seq_4`;
INSERT INTO `people__scd2c_truncates`
  (`__scd2c_seq_1`, `__scd2c_seq_2`, `__scd2c_seq_3`, `__scd2c_seq_4`, `__scd2c_time`)
SELECT * FROM `__scd2c_truncates`;
-- reconcile 6/18: give each key in the target a stand-in for them, so that its events are gathered
INSERT INTO `__scd2c_events` (`id`, `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4`, `_origin`, `_arrival`, `_deleted`, `_time`)
SELECT DISTINCT t.`id`, c.`_seq_1`, c.`_seq_2`, c.`_seq_3`, c.`_seq_4`, 'truncate', 0, TRUE, c.`_time`
FROM `__scd2c_truncates` AS c STRAIGHT_JOIN `people` AS t ON TRUE;
-- reconcile 7/18: find each key's anchor: its latest target row from before all of its new events
INSERT INTO `__scd2c_reach` WITH `earliest_first` AS (
  SELECT `id`, `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4`, ROW_NUMBER() OVER by_key AS `_rank` FROM `__scd2c_events`
  WHERE @scd2c_batch > 1 WINDOW by_key AS (PARTITION BY `id` ORDER BY `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4`)),
`touched_keys` AS (SELECT `id`, `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4` FROM `earliest_first` WHERE `_rank` = 1),
`latest_first` AS (
  SELECT k.`id`, t.`__scd2c_seq_1` AS `_anchor_1`, t.`__scd2c_seq_2` AS `_anchor_2`, t.`__scd2c_seq_3` AS `_anchor_3`,
    t.`__scd2c_seq_4` AS `_anchor_4`, t.`__scd2c_seq_1` IS NOT NULL AND t.`__END_AT` IS NULL AS `_anchor_open`,
    ROW_NUMBER() OVER by_key AS `_rank`
  FROM `touched_keys` AS k
  LEFT JOIN `people` AS t FORCE INDEX (PRIMARY) ON t.`id` = k.`id`
    AND (t.`__scd2c_seq_1`, t.`__scd2c_seq_2`, t.`__scd2c_seq_3`, t.`__scd2c_seq_4`) <
      (k.`_seq_1`, k.`_seq_2`, k.`_seq_3`, k.`_seq_4`) AND t.`__scd2c_seq_4` <> -3
  WINDOW by_key AS (PARTITION BY k.`id`
    ORDER BY t.`__scd2c_seq_1` DESC, t.`__scd2c_seq_2` DESC, t.`__scd2c_seq_3` DESC, t.`__scd2c_seq_4` DESC))
SELECT `id`, `_anchor_1`, `_anchor_2`, `_anchor_3`, `_anchor_4`, `_anchor_open` FROM `latest_first` WHERE `_rank` = 1;
-- reconcile 8/18: gather the anchors, and the target rows after them
INSERT INTO `__scd2c_events`
SELECT t.`id`, t.`__scd2c_seq_1`, t.`__scd2c_seq_2`, t.`__scd2c_seq_3`, t.`__scd2c_seq_4`,
  IF((t.`__scd2c_seq_1`, t.`__scd2c_seq_2`, t.`__scd2c_seq_3`, t.`__scd2c_seq_4`) <=>
    (r.`_anchor_1`, r.`_anchor_2`, r.`_anchor_3`, r.`_anchor_4`), 'anchor', 'target') AS `_origin`, t.`__scd2c_batch`,
  FALSE AS `_deleted`, t.`name`, t.`city`, t.`score`, t.`__scd2c_time`, t.`__scd2c_inherited_2`,
  t.`__scd2c_inherited_3`, NULL, t.`__scd2c_first_1`, t.`__scd2c_first_2`, t.`__scd2c_first_3`, t.`__scd2c_first_4`,
  t.`__START_AT`, t.`__END_AT`, t.`__scd2c_clock`
FROM `__scd2c_reach` AS r STRAIGHT_JOIN `people` AS t FORCE INDEX (PRIMARY) ON t.`id` = r.`id`
WHERE r.`_anchor_1` IS NULL
  OR (t.`__scd2c_seq_1`, t.`__scd2c_seq_2`, t.`__scd2c_seq_3`, t.`__scd2c_seq_4`) >=
    (r.`_anchor_1`, r.`_anchor_2`, r.`_anchor_3`, r.`_anchor_4`);
-- reconcile 9/18: gather the aux rows after the anchors; an anchor that is current has none
INSERT INTO `__scd2c_events`
SELECT a.`id`, a.`__scd2c_seq_1`, a.`__scd2c_seq_2`, a.`__scd2c_seq_3`, a.`__scd2c_seq_4`, 'aux', a.`__scd2c_batch`,
  a.`__scd2c_deleted`, a.`name`, a.`city`, a.`score`, a.`__scd2c_time`, a.`__scd2c_inherited_2`,
  a.`__scd2c_inherited_3`, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM `__scd2c_reach` AS r STRAIGHT_JOIN `people__scd2c_aux` AS a FORCE INDEX (PRIMARY) ON a.`id` = r.`id`
WHERE NOT r.`_anchor_open`
  AND (r.`_anchor_1` IS NULL
    OR (a.`__scd2c_seq_1`, a.`__scd2c_seq_2`, a.`__scd2c_seq_3`, a.`__scd2c_seq_4`) >
      (r.`_anchor_1`, r.`_anchor_2`, r.`_anchor_3`, r.`_anchor_4`));
-- reconcile 10/18: drop the stand-ins
DELETE t FROM `__scd2c_events` AS t WHERE t.`_origin` = 'truncate';
-- reconcile 11/18: find the keys that any truncate may affect
INSERT INTO `__scd2c_exposed` WITH `greatest` AS (
  SELECT MAX(`__scd2c_seq_1`) AS `_seq_1`, MAX(`__scd2c_seq_2`) AS `_seq_2`, MAX(`__scd2c_seq_3`) AS `_seq_3`,
    MAX(`__scd2c_seq_4`) AS `_seq_4`, MAX(`__scd2c_time`) AS `_time`
  FROM `people__scd2c_truncates`),
`ranked` AS (
  SELECT e.`id`, e.`_seq_1`, e.`_seq_2`, e.`_seq_3`, e.`_seq_4`, e.`_origin`, e.`_time`,
    ROW_NUMBER() OVER by_key AS `_rank`,
    (c.`_seq_1`, c.`_seq_2`, c.`_seq_3`, c.`_seq_4`) > (e.`_seq_1`, e.`_seq_2`, e.`_seq_3`, e.`_seq_4`)
      OR (e.`_origin` <> 'anchor' AND (c.`_time` > e.`_time` OR e.`_seq_4` = -3)) AS `_affected`
  FROM `greatest` AS c STRAIGHT_JOIN `__scd2c_events` AS e ON TRUE WHERE c.`_seq_1` IS NOT NULL
  WINDOW by_key AS (PARTITION BY e.`id` ORDER BY e.`_seq_1`, e.`_seq_2`, e.`_seq_3`, e.`_seq_4`, e.`_time`))
SELECT `id`, `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4`, `_origin`, `_time` FROM `ranked` WHERE `_rank` = 1 AND `_affected`;
-- reconcile 12/18: add the deletes that truncates imply for them
INSERT INTO `__scd2c_events`
SELECT k.`id`, c.`__scd2c_seq_1`, c.`__scd2c_seq_2`, c.`__scd2c_seq_3`, c.`__scd2c_seq_4`, 'truncate', 0,
  TRUE AS `_deleted`, NULL, NULL, NULL, c.`__scd2c_time`, FALSE AS `__scd2c_inherited_2`,
  FALSE AS `__scd2c_inherited_3`, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
FROM `__scd2c_exposed` AS k STRAIGHT_JOIN `people__scd2c_truncates` AS c ON TRUE
WHERE (c.`__scd2c_seq_1`, c.`__scd2c_seq_2`, c.`__scd2c_seq_3`, c.`__scd2c_seq_4`) >
  (k.`_seq_1`, k.`_seq_2`, k.`_seq_3`, k.`_seq_4`)
  OR (k.`_origin` <> 'anchor' AND (c.`__scd2c_time` > k.`_time` OR k.`_seq_4` = -3));
-- reconcile 13/18: find the events that share a key and a sequence
INSERT INTO `__scd2c_ties`
SELECT `id`, `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4` FROM `__scd2c_events`
GROUP BY `id`, `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4` HAVING COUNT(*) > 1;
-- reconcile 14/18: take out the losers of each tie: a delete beats an upsert; else a stored event beats its repeat
INSERT INTO `__scd2c_losers` WITH `ranked` AS (
  SELECT e.*, ROW_NUMBER() OVER tie AS `_rank`, e.`_deleted` = FIRST_VALUE(e.`_deleted`) OVER tie AS `_same_kind`,
    CONCAT_WS(', ', CASE WHEN NOT (e.`__scd2c_inherited_2` <=> FIRST_VALUE(e.`__scd2c_inherited_2`) OVER tie)
      THEN '"name"'
      WHEN NOT e.`__scd2c_inherited_2` AND NOT (e.`name` <=> FIRST_VALUE(e.`name`) OVER tie) THEN '"name"' END,
      CASE WHEN NOT (e.`__scd2c_inherited_3` <=> FIRST_VALUE(e.`__scd2c_inherited_3`) OVER tie) THEN '"city"'
        WHEN NOT e.`__scd2c_inherited_3` AND NOT (e.`city` <=> FIRST_VALUE(e.`city`) OVER tie) THEN '"city"' END,
      IF(NOT (e.`score` <=> FIRST_VALUE(e.`score`) OVER tie), '"score"', NULL)) AS `_differences`,
    FIRST_VALUE(IF(e.`_origin` = 'new', e.`_arrival`, NULL)) OVER tie AS `_rival`,
    IF(e.`_time` = FIRST_VALUE(e.`_time`) OVER tie,
      FIRST_VALUE(IF(e.`_origin` = 'new', @scd2c_batch, e.`_arrival`)) OVER tie, NULL) AS `_original`
  FROM `__scd2c_ties` AS t
  STRAIGHT_JOIN `__scd2c_events` AS e FORCE INDEX (PRIMARY) ON e.`id` = t.`id` AND e.`_seq_1` = t.`_seq_1`
    AND e.`_seq_2` = t.`_seq_2` AND e.`_seq_3` = t.`_seq_3` AND e.`_seq_4` = t.`_seq_4`
  WINDOW tie AS (PARTITION BY e.`id`, e.`_seq_1`, e.`_seq_2`, e.`_seq_3`, e.`_seq_4`
    ORDER BY e.`_origin` = 'truncate', e.`_deleted` DESC, e.`_time` DESC, e.`_origin` = 'new', e.`_arrival`))
SELECT `id`, `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4`, `_origin`, `_arrival`, `_deleted`, `name`, `city`, `score`,
  `_time`, `__scd2c_inherited_2`, `__scd2c_inherited_3`, `_refilled`, `_old_first_1`, `_old_first_2`, `_old_first_3`,
  `_old_first_4`, `_old_start`, `_old_end`, `_old_clock`,
  CASE WHEN `_origin` = 'truncate' THEN 'redundant' WHEN NOT `_same_kind` THEN 'overruled'
    WHEN `_differences` = '' THEN 'repeat' ELSE 'conflict' END AS `_fate`, `_differences`, `_rival`,
  IF(`_same_kind` AND `_differences` = '' AND `_origin` <> 'truncate', `_original`, NULL) AS `_original`,
  (SELECT `batch` FROM `people__scd2c_ledger` WHERE `kind` = 'events' ORDER BY `batch` DESC LIMIT 1) AS `_previous`
FROM `ranked` WHERE `_rank` > 1;
DELETE t FROM `__scd2c_losers` AS s STRAIGHT_JOIN `__scd2c_events` AS t FORCE INDEX (PRIMARY)
WHERE t.`id` = s.`id` AND t.`_seq_1` = s.`_seq_1` AND t.`_seq_2` = s.`_seq_2` AND t.`_seq_3` = s.`_seq_3`
  AND t.`_seq_4` = s.`_seq_4` AND t.`_origin` = s.`_origin` AND t.`_arrival` = s.`_arrival`;
-- reconcile 15/18: refuse the batch if two upserts of a tie differ
INSERT INTO `__scd2c_refusal` (`message`)
SELECT CONCAT('two upserts for id = ', CAST(`id` AS CHAR), ' at the log position ',
  CONCAT_WS('/', CAST(`_seq_1` AS CHAR), CAST(`_seq_2` AS CHAR), CAST(`_seq_3` AS CHAR), CAST(`_seq_4` AS CHAR)),
  ' differ in ', `_differences`, IF(`_origin` <> 'new' OR `_rival` IS NULL, ' (one came in an earlier batch)', ''),
  '; add a column that orders them to sequence_by, or set on_tie: last to let the '
    'later arrival win; if an earlier batch was wrong, scd2c undo takes it back')
FROM `__scd2c_losers` WHERE `_fate` = 'conflict'
ORDER BY `id`, `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4`, `_origin`, `_arrival` LIMIT 1;
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- reconcile 16/18: refuse the batch if a lower position has a clearly later commit time
INSERT INTO `__scd2c_refusal` (`message`) WITH `in_order` AS (
  SELECT `id`, `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4`, `_origin`, `_arrival`, `_time`,
    LEAD(`_time`) OVER in_epoch AS `_next_time`,
    LEAD(IF(`_origin` = 'new', `_arrival`, NULL)) OVER in_epoch AS `_next_arrival`
  FROM `__scd2c_events` WHERE `_origin` <> 'truncate'
  WINDOW in_epoch AS (PARTITION BY `id`, `_seq_1` ORDER BY `_seq_2`, `_seq_3`, `_seq_4`))
SELECT CONCAT('the log position seems to have started again: for id = ', CAST(`id` AS CHAR), ', an event committed at ',
  CAST(CAST(`_time` AS DATETIME(6)) AS CHAR), ' has a lower position than one committed at ',
  CAST(CAST(`_next_time` AS DATETIME(6)) AS CHAR),
  '; raise source.epoch by one for the newer events, or set source.restarts; if a '
    'clock stepped back, raise source.clock_skew')
FROM `in_order` WHERE (`_origin` = 'new' OR `_next_arrival` IS NOT NULL) AND `_seq_3` < 2305843009213693952
  AND NOT (`_seq_4` IN (-3, -1, 9223372036854775807))
  AND TIMESTAMPDIFF(MICROSECOND, TIMESTAMP '1970-01-01 00:00:00', `_time`) -
    TIMESTAMPDIFF(MICROSECOND, TIMESTAMP '1970-01-01 00:00:00', `_next_time`) > 300000000
ORDER BY `id`, `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4` LIMIT 1;
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- reconcile 17/18: find the keys that have a value to inherit
INSERT INTO `__scd2c_gapped`
SELECT DISTINCT `id` FROM `__scd2c_events`
WHERE `_origin` <> 'anchor' AND (`__scd2c_inherited_2` OR `__scd2c_inherited_3`);
-- reconcile 18/18: fill the gaps by carrying each given value forward, but not past a delete
INSERT INTO `__scd2c_filled_1` WITH `stretches_1` AS (
  SELECT e.`id`, e.`_seq_1`, e.`_seq_2`, e.`_seq_3`, e.`_seq_4`,
    e.`__scd2c_inherited_2` OR e.`__scd2c_inherited_3` AS `_has_gap`,
    IF(NOT e.`__scd2c_inherited_2` OR e.`_origin` = 'anchor', e.`name`, NULL) AS `name`,
    SUM(IF(NOT e.`__scd2c_inherited_2` OR e.`_origin` = 'anchor', 1, 0)) OVER by_key AS `_stretch_1`,
    IF(NOT e.`__scd2c_inherited_3` OR e.`_origin` = 'anchor', e.`city`, NULL) AS `city`,
    SUM(IF(NOT e.`__scd2c_inherited_3` OR e.`_origin` = 'anchor', 1, 0)) OVER by_key AS `_stretch_2`
  FROM `__scd2c_gapped` AS g STRAIGHT_JOIN `__scd2c_events` AS e FORCE INDEX (PRIMARY) ON e.`id` = g.`id`
  WINDOW by_key
    AS (PARTITION BY e.`id` ORDER BY e.`_seq_1`, e.`_seq_2`, e.`_seq_3`, e.`_seq_4` ROWS UNBOUNDED PRECEDING)),
`carried_1` AS (
  SELECT `id`, `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4`, `_has_gap`, FIRST_VALUE(`name`) OVER stretch_1 AS `name`,
    FIRST_VALUE(`city`) OVER stretch_2 AS `city`
  FROM `stretches_1`
  WINDOW stretch_1 AS (PARTITION BY `id`, `_stretch_1` ORDER BY `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4`),
    stretch_2 AS (PARTITION BY `id`, `_stretch_2` ORDER BY `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4`))
SELECT `id`, `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4`, `name`, `city` FROM `carried_1` WHERE `_has_gap`;
UPDATE `__scd2c_filled_1` AS s STRAIGHT_JOIN `__scd2c_events` AS t FORCE INDEX (PRIMARY)
SET t.`name` = s.`name`, t.`city` = s.`city`, t.`_refilled` = TRUE
WHERE t.`id` = s.`id` AND t.`_seq_1` = s.`_seq_1` AND t.`_seq_2` = s.`_seq_2` AND t.`_seq_3` = s.`_seq_3`
  AND t.`_seq_4` = s.`_seq_4` AND NOT ((t.`name`, t.`city`) <=> (s.`name`, s.`city`));

-- tag 1/2: send the last event of each run to the target, and all others to aux; keep only what changes
INSERT INTO `__scd2c_tagged` WITH `counted` AS (
  SELECT *, COUNT(IF(`_seq_4` <> -3, 1, NULL)) OVER by_key + IF(`_seq_4` = -3, 1, 0) AS `_change` FROM `__scd2c_events`
  WINDOW by_key AS (PARTITION BY `id` ORDER BY `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4` ROWS UNBOUNDED PRECEDING)),
`capped` AS (
  SELECT *, LEAST(COALESCE(`_time`, FIRST_VALUE(IF(`_seq_4` <> -3, `_time`, NULL)) OVER change_first),
    COALESCE(FIRST_VALUE(IF(`_seq_4` <> -3, `_time`, NULL)) OVER change_first, `_time`)) AS `_capped_time`
  FROM `counted` WINDOW change_first AS (PARTITION BY `id`, `_change` ORDER BY `_seq_4` = -3)),
`marked` AS (
  SELECT *, LEAD(`_seq_1`) OVER by_key AS `_next_1`, LEAD(`_seq_2`) OVER by_key AS `_next_2`,
    LEAD(`_seq_3`) OVER by_key AS `_next_3`, LEAD(`_seq_4`) OVER by_key AS `_next_4`,
    FIRST_VALUE(IF(`_origin` = 'anchor', `_old_first_1`, `_seq_1`)) OVER by_key AS `_key_first_1`,
    FIRST_VALUE(IF(`_origin` = 'anchor', `_old_first_2`, `_seq_2`)) OVER by_key AS `_key_first_2`,
    FIRST_VALUE(IF(`_origin` = 'anchor', `_old_first_3`, `_seq_3`)) OVER by_key AS `_key_first_3`,
    FIRST_VALUE(IF(`_origin` = 'anchor', `_old_first_4`, `_seq_4`)) OVER by_key AS `_key_first_4`,
    `_deleted` OR COALESCE(LEAD(`_deleted`) OVER by_key, TRUE) OR NOT (`name` <=> LEAD(`name`) OVER by_key)
      OR NOT (`city` <=> LEAD(`city`) OVER by_key) OR NOT (`score` <=> LEAD(`score`) OVER by_key) AS `_ends_run`,
    MAX(IF(`_origin` = 'anchor', `_old_clock`, `_capped_time`)) OVER by_key AS `_clock`,
    LEAD(`_capped_time`) OVER by_key AS `_next_time`,
    FIRST_VALUE(IF(`_origin` = 'anchor', `_old_start`, `_capped_time`)) OVER by_key AS `_key_start`
  FROM `capped`
  WINDOW by_key AS (PARTITION BY `id` ORDER BY `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4` ROWS UNBOUNDED PRECEDING)),
`placed` AS (
  SELECT `id`, `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4`, `_origin`, `_arrival`, `_deleted`, `name`, `city`, `score`,
    `_time`, `__scd2c_inherited_2`, `__scd2c_inherited_3`, `_refilled`, `_old_first_1`, `_old_first_2`, `_old_first_3`,
    `_old_first_4`, `_old_start`, `_old_end`, `_old_clock`,
    COALESCE(LAG(`_next_1`) OVER run_ends, `_key_first_1`) AS `_first_1`,
    COALESCE(LAG(`_next_2`) OVER run_ends, `_key_first_2`) AS `_first_2`,
    COALESCE(LAG(`_next_3`) OVER run_ends, `_key_first_3`) AS `_first_3`,
    COALESCE(LAG(`_next_4`) OVER run_ends, `_key_first_4`) AS `_first_4`,
    COALESCE(LAG(IF(`_next_time` < `_clock`, `_clock`, `_next_time`)) OVER run_ends, `_key_start`) AS `_start`,
    IF(`_next_time` < `_clock`, `_clock`, `_next_time`) AS `_end`, `_clock`,
    CASE WHEN `_ends_run` AND NOT `_deleted` THEN 'target' WHEN `_origin` = 'truncate' THEN 'nowhere' ELSE 'aux' END
      AS `_goes_to`
  FROM `marked`
  WINDOW run_ends AS (PARTITION BY `id` ORDER BY `_ends_run` DESC, `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4`))
SELECT *, `_origin` = 'anchor'
  OR (`_origin` = 'target' AND `_goes_to` = 'target'
    AND (`_first_1`, `_first_2`, `_first_3`, `_first_4`) <=>
      (`_old_first_1`, `_old_first_2`, `_old_first_3`, `_old_first_4`)) AS `_replaced`
FROM `placed` WHERE CASE WHEN `_origin` IN ('anchor', 'target')
  THEN `_goes_to` <> 'target' OR COALESCE(`_refilled`, FALSE)
    OR NOT ((`_first_1`, `_first_2`, `_first_3`, `_first_4`, `_start`, `_end`, `_clock`) <=>
      (`_old_first_1`, `_old_first_2`, `_old_first_3`, `_old_first_4`, `_old_start`, `_old_end`, `_old_clock`))
  WHEN `_origin` = 'aux' THEN `_goes_to` <> 'aux' ELSE `_origin` = 'new' OR `_goes_to` <> 'nowhere' END;
-- tag 2/2: send the stored events that gave way nowhere
INSERT INTO `__scd2c_tagged`
SELECT `id`, `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4`, `_origin`, `_arrival`, `_deleted`, `name`, `city`, `score`,
  `_time`, `__scd2c_inherited_2`, `__scd2c_inherited_3`, `_refilled`, `_old_first_1`, `_old_first_2`, `_old_first_3`,
  `_old_first_4`, `_old_start`, `_old_end`, `_old_clock`, NULL, NULL, NULL, NULL, NULL, NULL, NULL, 'nowhere',
  FALSE AS `_replaced`
FROM `__scd2c_losers` WHERE `_origin` IN ('target', 'aux');

-- merge-aux 1/4: for undo, note which stored events this batch brought too; one row stands for adjacent batches
INSERT INTO `people__scd2c_undo` (`id`, `__scd2c_seq_1`, `__scd2c_seq_2`, `__scd2c_seq_3`, `__scd2c_seq_4`,
  `__scd2c_repeats`, `__scd2c_arrival`, `__scd2c_batch`, `__scd2c_until`)
SELECT DISTINCT l.`id`, l.`_seq_1`, l.`_seq_2`, l.`_seq_3`, l.`_seq_4`, l.`_original`, -1, @scd2c_batch, @scd2c_batch
FROM `__scd2c_losers` AS l
LEFT JOIN `people__scd2c_undo` AS u FORCE INDEX (PRIMARY) ON u.`id` = l.`id` AND u.`__scd2c_seq_1` = l.`_seq_1`
  AND u.`__scd2c_seq_2` = l.`_seq_2` AND u.`__scd2c_seq_3` = l.`_seq_3` AND u.`__scd2c_seq_4` = l.`_seq_4`
  AND u.`__scd2c_repeats` = l.`_original` AND u.`__scd2c_until` = l.`_previous`
WHERE l.`_original` < @scd2c_batch AND u.`__scd2c_batch` IS NULL;
UPDATE (
  SELECT DISTINCT `id`, `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4`, `_original`, `_previous` FROM `__scd2c_losers`
  WHERE `_original` < @scd2c_batch) AS s
STRAIGHT_JOIN `people__scd2c_undo` AS t FORCE INDEX (PRIMARY) SET t.`__scd2c_until` = @scd2c_batch
WHERE t.`id` = s.`id` AND t.`__scd2c_seq_1` = s.`_seq_1` AND t.`__scd2c_seq_2` = s.`_seq_2`
  AND t.`__scd2c_seq_3` = s.`_seq_3` AND t.`__scd2c_seq_4` = s.`_seq_4` AND t.`__scd2c_repeats` = s.`_original`
  AND t.`__scd2c_until` = s.`_previous`;
-- merge-aux 2/4: for undo, keep the other events that gave way
INSERT INTO `people__scd2c_undo` (`id`, `__scd2c_seq_1`, `__scd2c_seq_2`, `__scd2c_seq_3`, `__scd2c_seq_4`,
  `__scd2c_time`, `__scd2c_inherited_2`, `__scd2c_inherited_3`, `__scd2c_batch`, `__scd2c_deleted`, `name`, `city`,
  `score`, `__scd2c_arrival`, `__scd2c_until`)
SELECT `id`, `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4`, `_time`, `__scd2c_inherited_2`, `__scd2c_inherited_3`,
  IF(`_origin` = 'new', @scd2c_batch, `_arrival`), `_deleted`, IF(NOT `__scd2c_inherited_2`, `name`, NULL),
  IF(NOT `__scd2c_inherited_3`, `city`, NULL), `score`, IF(`_origin` = 'new', `_arrival`, 9223372036854775807),
  @scd2c_batch
FROM `__scd2c_losers` WHERE `_origin` IN ('target', 'aux') OR (`_origin` = 'new' AND `_original` IS NULL);
-- merge-aux 3/4: remove the aux rows that are promoted to the target or no longer needed
DELETE t FROM `__scd2c_tagged` AS s STRAIGHT_JOIN `people__scd2c_aux` AS t FORCE INDEX (PRIMARY)
WHERE s.`_origin` = 'aux' AND t.`id` = s.`id` AND t.`__scd2c_seq_1` = s.`_seq_1` AND t.`__scd2c_seq_2` = s.`_seq_2`
  AND t.`__scd2c_seq_3` = s.`_seq_3` AND t.`__scd2c_seq_4` = s.`_seq_4`;
-- merge-aux 4/4: add the no-op upserts and tombstones, and the rows demoted from the target
INSERT INTO `people__scd2c_aux` (`id`, `__scd2c_deleted`, `name`, `city`, `score`, `__scd2c_seq_1`, `__scd2c_seq_2`,
  `__scd2c_seq_3`, `__scd2c_seq_4`, `__scd2c_time`, `__scd2c_inherited_2`, `__scd2c_inherited_3`, `__scd2c_batch`)
SELECT `id`, `_deleted`, IF(NOT `__scd2c_inherited_2`, `name`, NULL), IF(NOT `__scd2c_inherited_3`, `city`, NULL),
  `score`, `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4`, `_time`, `__scd2c_inherited_2`, `__scd2c_inherited_3`,
  IF(`_origin` = 'new', @scd2c_batch, `_arrival`)
FROM `__scd2c_tagged` WHERE `_goes_to` = 'aux';

-- merge-target 1/1: take out the rows that are demoted or changed, and write the new and changed ones
DELETE t FROM `__scd2c_tagged` AS s STRAIGHT_JOIN `people` AS t FORCE INDEX (PRIMARY)
WHERE s.`_origin` IN ('anchor', 'target') AND t.`id` = s.`id` AND t.`__scd2c_first_1` = s.`_old_first_1`
  AND t.`__scd2c_first_2` = s.`_old_first_2` AND t.`__scd2c_first_3` = s.`_old_first_3`
  AND t.`__scd2c_first_4` = s.`_old_first_4` AND NOT s.`_replaced`;
UPDATE `__scd2c_tagged` AS s STRAIGHT_JOIN `people` AS t FORCE INDEX (PRIMARY)
SET t.`name` = s.`name`, t.`city` = s.`city`, t.`__START_AT` = s.`_start`, t.`__END_AT` = s.`_end`,
  t.`__scd2c_clock` = s.`_clock`
WHERE s.`_goes_to` = 'target' AND s.`_replaced` AND t.`id` = s.`id` AND t.`__scd2c_first_1` = s.`_old_first_1`
  AND t.`__scd2c_first_2` = s.`_old_first_2` AND t.`__scd2c_first_3` = s.`_old_first_3`
  AND t.`__scd2c_first_4` = s.`_old_first_4`;
INSERT INTO `people` (`id`, `name`, `city`, `score`, `__scd2c_first_1`, `__scd2c_first_2`, `__scd2c_first_3`,
  `__scd2c_first_4`, `__START_AT`, `__END_AT`, `__scd2c_clock`, `__scd2c_seq_1`, `__scd2c_seq_2`, `__scd2c_seq_3`,
  `__scd2c_seq_4`, `__scd2c_time`, `__scd2c_inherited_2`, `__scd2c_inherited_3`, `__scd2c_batch`)
SELECT `id`, `name`, `city`, `score`, `_first_1`, `_first_2`, `_first_3`, `_first_4`, `_start`, `_end`, `_clock`,
  `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4`, `_time`, `__scd2c_inherited_2`, `__scd2c_inherited_3`,
  IF(`_origin` = 'new', @scd2c_batch, `_arrival`)
FROM `__scd2c_tagged` WHERE `_goes_to` = 'target' AND NOT `_replaced`
ON DUPLICATE KEY UPDATE `name` = VALUES(`name`), `city` = VALUES(`city`), `score` = VALUES(`score`),
  `__START_AT` = VALUES(`__START_AT`), `__END_AT` = VALUES(`__END_AT`), `__scd2c_clock` = VALUES(`__scd2c_clock`),
  `__scd2c_seq_1` = VALUES(`__scd2c_seq_1`), `__scd2c_seq_2` = VALUES(`__scd2c_seq_2`),
  `__scd2c_seq_3` = VALUES(`__scd2c_seq_3`), `__scd2c_seq_4` = VALUES(`__scd2c_seq_4`),
  `__scd2c_time` = VALUES(`__scd2c_time`), `__scd2c_inherited_2` = VALUES(`__scd2c_inherited_2`),
  `__scd2c_inherited_3` = VALUES(`__scd2c_inherited_3`), `__scd2c_batch` = VALUES(`__scd2c_batch`);

-- ledger 2/5: count the late events: the new ones that come before a stored one
SET @scd2c_late = (
  WITH `latest_first` AS (
    SELECT `id`, `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4`, ROW_NUMBER() OVER by_key AS `_rank` FROM `__scd2c_events`
    WHERE `_origin` IN ('target', 'aux')
    WINDOW by_key AS (PARTITION BY `id` ORDER BY `_seq_1` DESC, `_seq_2` DESC, `_seq_3` DESC, `_seq_4` DESC)),
  `newest` AS (SELECT `id`, `_seq_1`, `_seq_2`, `_seq_3`, `_seq_4` FROM `latest_first` WHERE `_rank` = 1)
  SELECT COUNT(*) FROM `newest` AS n STRAIGHT_JOIN `__scd2c_tagged` AS e FORCE INDEX (PRIMARY) ON e.`id` = n.`id`
  WHERE e.`_origin` = 'new'
    AND (e.`_seq_1`, e.`_seq_2`, e.`_seq_3`, e.`_seq_4`) < (n.`_seq_1`, n.`_seq_2`, n.`_seq_3`, n.`_seq_4`));
-- ledger 3/5: enter the batch and its counts: the keys stop a second writer or go, and the token names it to sinks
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
-- ledger 4/5: refuse the batch if another writer has moved the source's position
INSERT INTO `__scd2c_refusal` (`message`)
SELECT 'another process has read on while this one had lost its connection; run only one' FROM `people__scd2c_positions`
WHERE `source` = @scd2c_position_name AND NOT (`position` IN (@scd2c_old_position, @scd2c_position));
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- ledger 5/5: store the new position, so that it commits with the batch
DELETE t FROM `people__scd2c_positions` AS t WHERE t.`source` = @scd2c_position_name;
INSERT INTO `people__scd2c_positions` (`source`, `position`)
SELECT @scd2c_position_name, @scd2c_position WHERE @scd2c_position IS NOT NULL;

COMMIT;

DO RELEASE_LOCK(SHA2(LOWER(CONCAT('scd2c ', DATABASE(), '.people')), 224));
