-- The SCD type 1 flow people, keyed by id, for mysql. Written by scd2c.
--
-- Each run of this script applies the table changes as one batch.
--
-- An event's _origin is the batch (new), the target, or aux. An anchor is a key's last target row before its new
-- events, and stands for everything earlier. _arrival is a new event's place in the batch, or a stored one's batch.
-- _goes_to is where an event belongs, and _replaced marks an old row whose primary key a new row takes.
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

-- prepare 1/19: refuse a table that is not this flow's, and a flow that has lost a table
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
-- prepare 2/19: the flow's meaning, which later runs must share
CREATE TABLE IF NOT EXISTS `people__scd2c_flow` (`format_version` BIGINT, `fingerprint` VARCHAR(64) NOT NULL,
  `meaning` LONGTEXT NOT NULL, `migration` LONGTEXT, PRIMARY KEY (`format_version`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 3/19: if the flow is new, store its meaning
INSERT INTO `people__scd2c_flow` (`format_version`, `fingerprint`, `meaning`)
WITH `known` AS (SELECT COUNT(*) AS `stored` FROM `people__scd2c_flow`)
SELECT 3, 'bd1f162b8d97b72d5589338b20092fac028c39bb8005ce3427e1f0b44161185d',
  '{"target":{"name":"people"},"scd":1,"columns":[{"name":"id","type":"bigint",'
    '"stored":true},{"name":"name","type":"text","stored":true},{"name":"seq",'
    '"type":"bigint","stored":true}],"keys":["id"],"sequence_by":[{"text":"\\"seq\\""}],'
    '"output":{}}'
FROM `known` WHERE `stored` = 0;
-- prepare 4/19: refuse a flow whose stored meaning is another
INSERT INTO `__scd2c_refusal` (`message`)
SELECT 'the stored meaning of people is not the one that this SQL was compiled for; run '
  'scd2c migrate, then compile again with --db'
FROM `people__scd2c_flow` WHERE `migration` IS NOT NULL OR `format_version` > 3
  OR `fingerprint` <> 'bd1f162b8d97b72d5589338b20092fac028c39bb8005ce3427e1f0b44161185d';
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- prepare 5/19: upgrade a flow of an earlier format
UPDATE `people__scd2c_flow` AS t SET t.`format_version` = 3 WHERE t.`format_version` < 3;
-- prepare 6/19: each key's current row
CREATE TABLE IF NOT EXISTS `people` (`id` BIGINT, `name` LONGTEXT, `seq` BIGINT, `__scd2c_seq` BIGINT NOT NULL,
  `__scd2c_batch` BIGINT NOT NULL, PRIMARY KEY (`id`), KEY (`__scd2c_batch`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 7/19: the events that the target does not show: no-op upserts and tombstones
CREATE TABLE IF NOT EXISTS `people__scd2c_aux` (`id` BIGINT, `__scd2c_seq` BIGINT, `__scd2c_deleted` BOOLEAN NOT NULL,
  `name` LONGTEXT, `seq` BIGINT, `__scd2c_batch` BIGINT NOT NULL, PRIMARY KEY (`id`, `__scd2c_seq`),
  KEY (`__scd2c_batch`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 8/19: the events that target and aux have dropped, for undo
CREATE TABLE IF NOT EXISTS `people__scd2c_undo` (`id` BIGINT, `__scd2c_seq` BIGINT, `__scd2c_batch` BIGINT,
  `__scd2c_arrival` BIGINT, `__scd2c_until` BIGINT NOT NULL, `__scd2c_repeats` BIGINT, `__scd2c_deleted` BOOLEAN,
  `name` LONGTEXT, `seq` BIGINT, PRIMARY KEY (`id`, `__scd2c_seq`, `__scd2c_batch`, `__scd2c_arrival`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 9/19: up to which batch there are no undo records, and why
CREATE TABLE IF NOT EXISTS `people__scd2c_undo_limits`
  (`reason` VARCHAR(9), `batch` BIGINT NOT NULL, PRIMARY KEY (`reason`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 10/19: one row for each batch applied
CREATE TABLE IF NOT EXISTS `people__scd2c_ledger` (`batch` BIGINT, `batch_id` VARCHAR(255) NOT NULL,
  `kind` VARCHAR(9) NOT NULL, `token` VARCHAR(64) NOT NULL, `applied_at` DATETIME(6) NOT NULL, `content` VARCHAR(64),
  `source` LONGTEXT, `only_for_sink` VARCHAR(64), `events` BIGINT, `skipped` BIGINT, `quarantined` BIGINT,
  `too_old` BIGINT, `forgotten` BIGINT, `repeated` BIGINT, `overruled` BIGINT, `late` BIGINT, `opened` BIGINT,
  `closed` BIGINT, `corrected` BIGINT, UNIQUE (`batch_id`), PRIMARY KEY (`batch`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 11/19: note the last batch without undo records, once
INSERT INTO `people__scd2c_undo_limits` (`reason`, `batch`)
WITH `so_far` AS (SELECT COALESCE(MAX(`batch`), 0) AS `last_batch` FROM `people__scd2c_ledger`)
SELECT 'began', `last_batch` FROM `so_far`
LEFT JOIN `people__scd2c_undo_limits` FORCE INDEX (PRIMARY) ON `reason` = 'began' WHERE `reason` IS NULL;
-- prepare 12/19: refuse a source column that the flow does not know
INSERT INTO `__scd2c_refusal` (`message`)
SELECT CONCAT('table changes has the unknown column "', CONCAT(CAST(`column_name` AS CHAR), TRIM(SPACE(16))),
  '"; add it to columns, or set on_new_column: ignore')
FROM `information_schema`.`columns` WHERE (table_schema = DATABASE() AND table_name = 'changes')
  AND NOT (LOWER(CONCAT(CAST(`column_name` AS CHAR), TRIM(SPACE(16)))) IN ('id', 'name', 'seq'))
ORDER BY CONCAT(CAST(`column_name` AS CHAR), TRIM(SPACE(16))) LIMIT 1;
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- in case this session has made the work tables before
DROP TEMPORARY TABLE IF EXISTS `__scd2c_input`, `__scd2c_events`, `__scd2c_reach`, `__scd2c_ties`, `__scd2c_losers`,
  `__scd2c_tagged`;
-- prepare 13/19: a work table for the batch as it came
CREATE TEMPORARY TABLE `__scd2c_input` (`_arrival` BIGINT, `_problem` LONGTEXT, `_place` LONGTEXT, `_record` LONGTEXT,
  `id` BIGINT, `name` LONGTEXT, `seq` BIGINT, PRIMARY KEY (`_arrival`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 14/19: a work table for the batch's events, and the stored ones that they can affect
CREATE TEMPORARY TABLE `__scd2c_events` (`id` BIGINT, `_seq` BIGINT, `_origin` ENUM('anchor', 'aux', 'new', 'target'),
  `_arrival` BIGINT, `_deleted` BOOLEAN NOT NULL, `name` LONGTEXT, `seq` BIGINT,
  PRIMARY KEY (`id`, `_seq`, `_origin`, `_arrival`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 15/19: a work table for how far back each touched key must be read
CREATE TEMPORARY TABLE `__scd2c_reach`
  (`id` BIGINT, `_anchor` BIGINT, `_anchor_open` BOOLEAN NOT NULL, PRIMARY KEY (`id`) USING BTREE);
-- prepare 16/19: a work table for the keys and sequences that several events share
CREATE TEMPORARY TABLE `__scd2c_ties` (`id` BIGINT, `_seq` BIGINT, PRIMARY KEY (`id`, `_seq`) USING BTREE);
-- prepare 17/19: a work table for the events that give way to another
CREATE TEMPORARY TABLE `__scd2c_losers` (`id` BIGINT, `_seq` BIGINT, `_origin` ENUM('anchor', 'aux', 'new', 'target'),
  `_arrival` BIGINT, `_deleted` BOOLEAN NOT NULL, `name` LONGTEXT, `seq` BIGINT, `_fate` VARCHAR(9) NOT NULL,
  `_differences` LONGTEXT, `_rival` BIGINT, `_original` BIGINT, `_previous` BIGINT,
  PRIMARY KEY (`id`, `_seq`, `_origin`, `_arrival`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 18/19: a work table for the events that must be written or removed
CREATE TEMPORARY TABLE `__scd2c_tagged` (`id` BIGINT, `_seq` BIGINT, `_origin` ENUM('anchor', 'aux', 'new', 'target'),
  `_arrival` BIGINT, `_deleted` BOOLEAN NOT NULL, `name` LONGTEXT, `seq` BIGINT,
  `_goes_to` ENUM('aux', 'nowhere', 'target') NOT NULL, `_replaced` BOOLEAN NOT NULL,
  PRIMARY KEY (`id`, `_seq`, `_origin`, `_arrival`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 19/19: the batch's id, the digest of its content if it has one, and where it comes from
SET @scd2c_batch_id = UUID();
SET @scd2c_content = NULL;
SET @scd2c_source = 'table changes';

-- read 1/1: read all of changes, noting each value that does not fit its type
INSERT INTO `__scd2c_input` WITH `source_rows` AS (
  SELECT CONCAT(CAST(s.`id` AS CHAR), TRIM(SPACE(16))) AS `_text_1`,
    CONCAT(CAST(s.`name` AS CHAR), TRIM(SPACE(16))) AS `_text_2`,
    CONCAT(CAST(s.`seq` AS CHAR), TRIM(SPACE(16))) AS `_text_3`
  FROM `changes` AS s),
`typed` AS (
  SELECT `_text_1`, IF(IF(`_text_1` REGEXP '^([+-]?[0-9]{1,30}([.]0*)?)$' AND `_text_1` NOT REGEXP '[^ -~]',
    CAST(`_text_1` AS DECIMAL(38,0)) BETWEEN -9223372036854775808 AND 9223372036854775807, FALSE),
    CAST(`_text_1` AS DECIMAL(19,0)), NULL) AS `id`, `_text_2`, `_text_2` AS `name`, `_text_3`,
    IF(IF(`_text_3` REGEXP '^([+-]?[0-9]{1,30}([.]0*)?)$' AND `_text_3` NOT REGEXP '[^ -~]',
      CAST(`_text_3` AS DECIMAL(38,0)) BETWEEN -9223372036854775808 AND 9223372036854775807, FALSE),
      CAST(`_text_3` AS DECIMAL(19,0)), NULL) AS `seq`, ROW_NUMBER() OVER as_read AS `_arrival`
  FROM `source_rows` WINDOW as_read AS ())
SELECT `_arrival`, CASE WHEN `id` IS NULL AND `_text_1` IS NOT NULL
  THEN CONCAT('column "id": "', SUBSTRING(`_text_1`, 1, 80), '" does not fit the type bigint')
  WHEN `seq` IS NULL AND `_text_3` IS NOT NULL
    THEN CONCAT('column "seq": "', SUBSTRING(`_text_3`, 1, 80), '" does not fit the type bigint') END AS `_problem`,
  NULL, IF(CASE WHEN `id` IS NULL AND `_text_1` IS NOT NULL
    THEN CONCAT('column "id": "', SUBSTRING(`_text_1`, 1, 80), '" does not fit the type bigint')
    WHEN `seq` IS NULL AND `_text_3` IS NOT NULL
      THEN CONCAT('column "seq": "', SUBSTRING(`_text_3`, 1, 80), '" does not fit the type bigint') END IS NOT NULL,
    CONCAT_WS(', ', CONCAT('id = ', COALESCE(CONCAT('"', `_text_1`, '"'), 'NULL')),
      CONCAT('name = ', COALESCE(CONCAT('"', `_text_2`, '"'), 'NULL')),
      CONCAT('seq = ', COALESCE(CONCAT('"', `_text_3`, '"'), 'NULL'))), NULL) AS `_record`, `id`, `name`, `seq`
FROM `typed`;

-- everything up to COMMIT happens whole or not at all
BEGIN;

-- ledger 1/3: take the next batch number
SET @scd2c_batch = (SELECT COALESCE(MAX(`batch`), 0) + 1 FROM `people__scd2c_ledger`);

-- reconcile 1/8: refuse the batch if a row is bad
INSERT INTO `__scd2c_refusal` (`message`)
SELECT CONCAT('table changes: ',
  CASE WHEN `_problem` IS NOT NULL THEN `_problem` WHEN `id` IS NULL THEN 'the key column "id" is NULL'
    ELSE 'the sequence column "seq" is NULL' END, ', in the row ',
  SUBSTRING(COALESCE(`_record`,
    CONCAT_WS(', ', CONCAT('id = ', COALESCE(CAST(`id` AS CHAR), 'NULL')),
      CONCAT('name = ', COALESCE(CONCAT('"', `name`, '"'), 'NULL')),
      CONCAT('seq = ', COALESCE(CAST(`seq` AS CHAR), 'NULL')))), 1, 400),
  '; correct the row or the spec, or set on_bad_row: quarantine to apply the other rows')
FROM `__scd2c_input` WHERE `_problem` IS NOT NULL OR `id` IS NULL OR `seq` IS NULL ORDER BY `_arrival` LIMIT 1;
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- reconcile 2/8: take the batch's upserts, and then any deletes without their values
INSERT INTO `__scd2c_events`
SELECT `id`, `seq`, 'new', `_arrival`, FALSE AS `_deleted`, `name`, `seq` FROM `__scd2c_input`;
-- reconcile 3/8: find each key's anchor: its latest target row from before all of its new events
INSERT INTO `__scd2c_reach`
WITH `touched_keys` AS (SELECT `id`, MIN(`_seq`) AS `_seq` FROM `__scd2c_events` WHERE @scd2c_batch > 1 GROUP BY `id`)
SELECT k.`id`, MAX(t.`__scd2c_seq`) AS `_anchor`, MAX(t.`__scd2c_seq` IS NOT NULL) AS `_anchor_open`
FROM `touched_keys` AS k LEFT JOIN `people` AS t FORCE INDEX (PRIMARY) ON t.`id` = k.`id` AND t.`__scd2c_seq` < k.`_seq`
GROUP BY k.`id`;
-- reconcile 4/8: gather the anchors, and the target rows after them
INSERT INTO `__scd2c_events`
SELECT t.`id`, t.`__scd2c_seq`, IF(t.`__scd2c_seq` <=> r.`_anchor`, 'anchor', 'target') AS `_origin`, t.`__scd2c_batch`,
  FALSE AS `_deleted`, t.`name`, t.`seq`
FROM `__scd2c_reach` AS r STRAIGHT_JOIN `people` AS t FORCE INDEX (PRIMARY) ON t.`id` = r.`id`
WHERE r.`_anchor` IS NULL OR t.`__scd2c_seq` >= r.`_anchor`;
-- reconcile 5/8: gather the aux rows after the anchors; an anchor that is current has none
INSERT INTO `__scd2c_events`
SELECT a.`id`, a.`__scd2c_seq`, 'aux', a.`__scd2c_batch`, a.`__scd2c_deleted`, a.`name`, a.`seq`
FROM `__scd2c_reach` AS r STRAIGHT_JOIN `people__scd2c_aux` AS a FORCE INDEX (PRIMARY) ON a.`id` = r.`id`
WHERE NOT r.`_anchor_open` AND (r.`_anchor` IS NULL OR a.`__scd2c_seq` > r.`_anchor`);
-- reconcile 6/8: find the events that share a key and a sequence
INSERT INTO `__scd2c_ties` SELECT `id`, `_seq` FROM `__scd2c_events` GROUP BY `id`, `_seq` HAVING COUNT(*) > 1;
-- reconcile 7/8: take out the losers of each tie: a delete beats an upsert; else a stored event beats its repeat
INSERT INTO `__scd2c_losers` WITH `ranked` AS (
  SELECT e.*, ROW_NUMBER() OVER tie AS `_rank`, e.`_deleted` = FIRST_VALUE(e.`_deleted`) OVER tie AS `_same_kind`,
    CONCAT_WS(', ', IF(NOT (e.`name` <=> FIRST_VALUE(e.`name`) OVER tie), '"name"', NULL)) AS `_differences`,
    FIRST_VALUE(IF(e.`_origin` = 'new', e.`_arrival`, NULL)) OVER tie AS `_rival`,
    FIRST_VALUE(IF(e.`_origin` = 'new', @scd2c_batch, e.`_arrival`)) OVER tie AS `_original`
  FROM `__scd2c_ties` AS t
  STRAIGHT_JOIN `__scd2c_events` AS e FORCE INDEX (PRIMARY) ON e.`id` = t.`id` AND e.`_seq` = t.`_seq`
  WINDOW tie AS (PARTITION BY e.`id`, e.`_seq` ORDER BY e.`_deleted` DESC, e.`_origin` = 'new', e.`_arrival`))
SELECT `id`, `_seq`, `_origin`, `_arrival`, `_deleted`, `name`, `seq`,
  CASE WHEN NOT `_same_kind` THEN 'overruled' WHEN `_differences` = '' THEN 'repeat' ELSE 'conflict' END AS `_fate`,
  `_differences`, `_rival`, IF(`_same_kind` AND `_differences` = '', `_original`, NULL) AS `_original`,
  (SELECT `batch` FROM `people__scd2c_ledger` WHERE `kind` = 'events' ORDER BY `batch` DESC LIMIT 1) AS `_previous`
FROM `ranked` WHERE `_rank` > 1;
DELETE t FROM `__scd2c_losers` AS s STRAIGHT_JOIN `__scd2c_events` AS t FORCE INDEX (PRIMARY)
WHERE t.`id` = s.`id` AND t.`_seq` = s.`_seq` AND t.`_origin` = s.`_origin` AND t.`_arrival` = s.`_arrival`;
-- reconcile 8/8: refuse the batch if two upserts of a tie differ, unless later events supersede them
INSERT INTO `__scd2c_refusal` (`message`) WITH `conflicts` AS (
  SELECT l.`id`, l.`_seq`, l.`_origin`, l.`_arrival`, MAX(l.`_differences`) AS `_differences`,
    MAX(l.`_rival`) AS `_rival`, COUNT(IF(e.`_seq` > l.`_seq`, 1, NULL)) = 0 AS `_shows`
  FROM `__scd2c_losers` AS l
  STRAIGHT_JOIN `__scd2c_events` AS e FORCE INDEX (PRIMARY) ON e.`id` = l.`id` AND e.`_seq` >= l.`_seq`
  WHERE l.`_fate` = 'conflict' GROUP BY l.`id`, l.`_seq`, l.`_origin`, l.`_arrival`)
SELECT CONCAT('two upserts for id = ', CAST(`id` AS CHAR), ' at seq = ', CAST(`_seq` AS CHAR), ' differ in ',
  `_differences`, IF(`_origin` <> 'new' OR `_rival` IS NULL, ' (one came in an earlier batch)', ''),
  '; add a column that orders them to sequence_by, or set on_tie: last to let the '
    'later arrival win; if an earlier batch was wrong, scd2c undo takes it back')
FROM `conflicts` WHERE `_shows` ORDER BY `id`, `_seq`, `_origin`, `_arrival` LIMIT 1;
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;

-- tag 1/2: send each key's latest event to the target, or to aux if it is a delete; keep only what changes
INSERT INTO `__scd2c_tagged` WITH `placed` AS (
  SELECT *, CASE WHEN ROW_NUMBER() OVER newest_first = 1 AND NOT `_deleted` THEN 'target'
    WHEN ROW_NUMBER() OVER newest_first <> 1 THEN 'nowhere' ELSE 'aux' END AS `_goes_to`,
    NOT FIRST_VALUE(`_deleted`) OVER newest_first AS `_replaced`
  FROM `__scd2c_events` WINDOW newest_first AS (PARTITION BY `id` ORDER BY `_seq` DESC))
SELECT * FROM `placed` WHERE CASE WHEN `_origin` IN ('anchor', 'target') THEN `_goes_to` <> 'target'
  WHEN `_origin` = 'aux' THEN `_goes_to` <> 'aux' ELSE TRUE END;
-- tag 2/2: send the stored events that gave way nowhere
INSERT INTO `__scd2c_tagged`
SELECT `id`, `_seq`, `_origin`, `_arrival`, `_deleted`, `name`, `seq`, 'nowhere', FALSE AS `_replaced`
FROM `__scd2c_losers` WHERE `_origin` IN ('target', 'aux');

-- merge-aux 1/5: for undo, note which stored events this batch brought too; one row stands for adjacent batches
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
-- merge-aux 2/5: for undo, keep the other events that gave way
INSERT INTO `people__scd2c_undo`
  (`id`, `__scd2c_seq`, `__scd2c_batch`, `__scd2c_deleted`, `name`, `seq`, `__scd2c_arrival`, `__scd2c_until`)
SELECT `id`, `_seq`, IF(`_origin` = 'new', @scd2c_batch, `_arrival`), `_deleted`, `name`, `seq`,
  IF(`_origin` = 'new', `_arrival`, 9223372036854775807), @scd2c_batch
FROM `__scd2c_losers` WHERE `_origin` = 'new' AND `_original` IS NULL;
-- merge-aux 3/5: for undo, keep the events that are superseded
INSERT INTO `people__scd2c_undo`
  (`id`, `__scd2c_seq`, `__scd2c_batch`, `__scd2c_deleted`, `name`, `seq`, `__scd2c_arrival`, `__scd2c_until`)
SELECT `id`, `_seq`, IF(`_origin` = 'new', @scd2c_batch, `_arrival`), `_deleted`, `name`, `seq`, 9223372036854775807,
  @scd2c_batch
FROM `__scd2c_tagged` WHERE `_goes_to` = 'nowhere' AND `_origin` IN ('new', 'anchor', 'target', 'aux');
-- merge-aux 4/5: remove the aux rows that are promoted to the target or no longer needed
DELETE t FROM `__scd2c_tagged` AS s STRAIGHT_JOIN `people__scd2c_aux` AS t FORCE INDEX (PRIMARY)
WHERE s.`_origin` = 'aux' AND t.`id` = s.`id` AND t.`__scd2c_seq` = s.`_seq`;
-- merge-aux 5/5: add the no-op upserts and tombstones, and the rows demoted from the target
INSERT INTO `people__scd2c_aux` (`id`, `__scd2c_deleted`, `name`, `seq`, `__scd2c_seq`, `__scd2c_batch`)
SELECT `id`, `_deleted`, `name`, `seq`, `_seq`, IF(`_origin` = 'new', @scd2c_batch, `_arrival`) FROM `__scd2c_tagged`
WHERE `_goes_to` = 'aux';

-- merge-target 1/1: take out the rows that are demoted or changed, and write the new and changed ones
DELETE t FROM `__scd2c_tagged` AS s STRAIGHT_JOIN `people` AS t FORCE INDEX (PRIMARY)
WHERE s.`_origin` IN ('anchor', 'target') AND t.`id` = s.`id` AND NOT s.`_replaced`;
INSERT INTO `people` (`id`, `name`, `seq`, `__scd2c_seq`, `__scd2c_batch`)
SELECT `id`, `name`, `seq`, `_seq`, IF(`_origin` = 'new', @scd2c_batch, `_arrival`) FROM `__scd2c_tagged`
WHERE `_goes_to` = 'target'
ON DUPLICATE KEY UPDATE `name` = VALUES(`name`), `seq` = VALUES(`seq`), `__scd2c_seq` = VALUES(`__scd2c_seq`),
  `__scd2c_batch` = VALUES(`__scd2c_batch`);

-- ledger 2/3: count the late events: the new ones that come before a stored one
SET @scd2c_late = (
  WITH `newest` AS (
    SELECT `id`, MAX(`_seq`) AS `_seq` FROM `__scd2c_events` WHERE `_origin` IN ('target', 'aux') GROUP BY `id`)
  SELECT COUNT(*) FROM `newest` AS n STRAIGHT_JOIN `__scd2c_tagged` AS e FORCE INDEX (PRIMARY) ON e.`id` = n.`id`
  WHERE e.`_origin` = 'new' AND e.`_seq` < n.`_seq`);
-- ledger 3/3: enter the batch and its counts: the keys stop a second writer or go, and the token names it to sinks
INSERT INTO `people__scd2c_ledger` (`batch`, `batch_id`, `kind`, `token`, `applied_at`, `content`, `source`, `events`,
  `late`, `repeated`, `overruled`, `opened`, `closed`)
WITH `input` AS (SELECT COUNT(*) AS `events`, @scd2c_late AS `late` FROM `__scd2c_input`),
`ties` AS (
  SELECT COUNT(IF(`_fate` = 'repeat', 1, NULL)) AS `repeated`,
    COUNT(IF(`_fate` IN ('overruled', 'conflict'), 1, NULL)) AS `overruled`
  FROM `__scd2c_losers`),
`versions` AS (
  SELECT COUNT(IF(`_goes_to` = 'target', 1, NULL)) AS `opened`,
    COUNT(IF(`_origin` IN ('anchor', 'target'), 1, NULL)) AS `closed`
  FROM `__scd2c_tagged`)
SELECT @scd2c_batch, @scd2c_batch_id, 'events', SHA2(UUID(), 256), UTC_TIMESTAMP(6), @scd2c_content, @scd2c_source,
  `events`, `late`, `repeated`, `overruled`, `opened`, `closed`
FROM `input` STRAIGHT_JOIN `ties` ON TRUE STRAIGHT_JOIN `versions` ON TRUE;

COMMIT;

DO RELEASE_LOCK(SHA2(LOWER(CONCAT('scd2c ', DATABASE(), '.people')), 224));
