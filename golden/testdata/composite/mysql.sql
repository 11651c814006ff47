-- The SCD type 2 flow stock, keyed by shop, sku, for mysql. Written by scd2c.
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
WITH attempt AS (SELECT GET_LOCK(SHA2(LOWER(CONCAT('scd2c ', DATABASE(), '.stock')), 224), 60) = 1 AS ok)
SELECT 'another process is writing to this flow; try again when it has finished' FROM attempt WHERE ok IS NOT TRUE;
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;

-- prepare 1/18: refuse a table that is not this flow's, and a flow that has lost a table
INSERT INTO `__scd2c_refusal` (`message`) WITH `columns_found` AS (
  SELECT COUNT(IF(LOWER(`table_name`) = 'stock__scd2c_flow', 1, NULL)) AS `flow`,
    COUNT(IF(LOWER(`table_name`) = 'stock__scd2c_ledger', 1, NULL)) AS `ledger`,
    COUNT(IF(LOWER(`table_name`) = 'stock', 1, NULL)) AS `target`,
    COUNT(IF(LOWER(`table_name`) = 'stock' AND `column_name` = '__scd2c_batch', 1, NULL)) AS `target_mark`,
    COUNT(IF(LOWER(`table_name`) = 'stock__scd2c_aux', 1, NULL)) AS `aux`
  FROM `information_schema`.`columns` WHERE (table_schema = DATABASE()
    AND table_name IN ('stock__scd2c_flow', 'stock__scd2c_ledger', 'stock', 'stock__scd2c_aux')))
SELECT CONCAT(CASE WHEN `target` > 0 AND (`target_mark` = 0 OR `flow` = 0)
  THEN 'the table stock exists and is not this flow''s'
  WHEN `target` = 0 AND `ledger` > 0 THEN 'the flow''s table stock has been dropped'
  ELSE 'the flow''s table stock__scd2c_aux has been dropped' END,
  '; choose another name; scd2c adopt takes over an existing history, and scd2c reset '
    'starts a flow again; scd2c migrate follows a change of state_schema')
FROM `columns_found`
WHERE (`target` > 0 AND (`target_mark` = 0 OR `flow` = 0)) OR (`ledger` > 0 AND (`target` = 0 OR `aux` = 0));
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- prepare 2/18: the flow's meaning, which later runs must share
CREATE TABLE IF NOT EXISTS `stock__scd2c_flow` (`format_version` BIGINT, `fingerprint` VARCHAR(64) NOT NULL,
  `meaning` LONGTEXT NOT NULL, `migration` LONGTEXT, PRIMARY KEY (`format_version`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 3/18: if the flow is new, store its meaning
INSERT INTO `stock__scd2c_flow` (`format_version`, `fingerprint`, `meaning`)
WITH `known` AS (SELECT COUNT(*) AS `stored` FROM `stock__scd2c_flow`)
SELECT 3, '0fea2f3c44a9906d5918631d9b164eb9909b21ae4f48de700fb685b144f7dd34',
  '{"target":{"name":"stock"},"scd":2,"columns":[{"name":"shop","type":"int",'
    '"stored":true},{"name":"sku","type":"text","stored":true},{"name":"units",'
    '"type":"int","stored":true,"tracked":true},{"name":"day","type":"date",'
    '"stored":true},{"name":"n","type":"int","stored":true}],"keys":["shop","sku"],'
    '"sequence_by":[{"text":"\\"day\\""},{"text":"\\"n\\""}],"last_wins":true,'
    '"output":{"start":"valid_from","end":"valid_to","open_end":"9999-12-31",'
    '"current":"is_current","surrogate_key":"version_id"}}'
FROM `known` WHERE `stored` = 0;
-- prepare 4/18: refuse a flow whose stored meaning is another
INSERT INTO `__scd2c_refusal` (`message`)
SELECT 'the stored meaning of stock is not the one that this SQL was compiled for; run '
  'scd2c migrate, then compile again with --db'
FROM `stock__scd2c_flow` WHERE `migration` IS NOT NULL OR `format_version` > 3
  OR `fingerprint` <> '0fea2f3c44a9906d5918631d9b164eb9909b21ae4f48de700fb685b144f7dd34';
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- prepare 5/18: upgrade a flow of an earlier format
UPDATE `stock__scd2c_flow` AS t SET t.`format_version` = 3 WHERE t.`format_version` < 3;
-- prepare 6/18: one row for each version
CREATE TABLE IF NOT EXISTS `stock` (`shop` INT, `sku` VARCHAR(738), `units` INT, `day` DATE, `n` INT, `valid_from` DATE,
  `valid_to` DATE, `is_current` BOOLEAN, `version_id` VARCHAR(32), `__scd2c_first_2` INT, `__scd2c_seq_1` DATE NOT NULL,
  `__scd2c_seq_2` INT NOT NULL, `__scd2c_batch` BIGINT NOT NULL,
  PRIMARY KEY (`shop`, `sku`, `valid_from`, `__scd2c_first_2`), KEY (`__scd2c_batch`), KEY (`version_id`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 7/18: the events that the target does not show: no-op upserts and tombstones
CREATE TABLE IF NOT EXISTS `stock__scd2c_aux` (`shop` INT, `sku` VARCHAR(738), `__scd2c_seq_1` DATE,
  `__scd2c_seq_2` INT, `__scd2c_deleted` BOOLEAN NOT NULL, `units` INT, `day` DATE, `n` INT,
  `__scd2c_batch` BIGINT NOT NULL, PRIMARY KEY (`shop`, `sku`, `__scd2c_seq_1`, `__scd2c_seq_2`), KEY (`__scd2c_batch`))
  ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 8/18: the events that target and aux have dropped, for undo
CREATE TABLE IF NOT EXISTS `stock__scd2c_undo` (`shop` INT, `sku` VARCHAR(738), `__scd2c_seq_1` DATE,
  `__scd2c_seq_2` INT, `__scd2c_batch` BIGINT, `__scd2c_arrival` BIGINT, `__scd2c_until` BIGINT NOT NULL,
  `__scd2c_repeats` BIGINT, `__scd2c_deleted` BOOLEAN, `units` INT, `day` DATE, `n` INT,
  PRIMARY KEY (`shop`, `sku`, `__scd2c_seq_1`, `__scd2c_seq_2`, `__scd2c_batch`, `__scd2c_arrival`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 9/18: up to which batch there are no undo records, and why
CREATE TABLE IF NOT EXISTS `stock__scd2c_undo_limits`
  (`reason` VARCHAR(9), `batch` BIGINT NOT NULL, PRIMARY KEY (`reason`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 10/18: one row for each batch applied
CREATE TABLE IF NOT EXISTS `stock__scd2c_ledger` (`batch` BIGINT, `batch_id` VARCHAR(255) NOT NULL,
  `kind` VARCHAR(9) NOT NULL, `token` VARCHAR(64) NOT NULL, `applied_at` DATETIME(6) NOT NULL, `content` VARCHAR(64),
  `source` LONGTEXT, `only_for_sink` VARCHAR(64), `events` BIGINT, `skipped` BIGINT, `quarantined` BIGINT,
  `too_old` BIGINT, `forgotten` BIGINT, `repeated` BIGINT, `overruled` BIGINT, `late` BIGINT, `opened` BIGINT,
  `closed` BIGINT, `corrected` BIGINT, UNIQUE (`batch_id`), PRIMARY KEY (`batch`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 11/18: note the last batch without undo records, once
INSERT INTO `stock__scd2c_undo_limits` (`reason`, `batch`)
WITH `so_far` AS (SELECT COALESCE(MAX(`batch`), 0) AS `last_batch` FROM `stock__scd2c_ledger`)
SELECT 'began', `last_batch` FROM `so_far`
LEFT JOIN `stock__scd2c_undo_limits` FORCE INDEX (PRIMARY) ON `reason` = 'began' WHERE `reason` IS NULL;
-- in case this session has made the work tables before
DROP TEMPORARY TABLE IF EXISTS `__scd2c_input`, `__scd2c_events`, `__scd2c_reach`, `__scd2c_ties`, `__scd2c_losers`,
  `__scd2c_tagged`;
-- prepare 12/18: a work table for the batch as it came
CREATE TEMPORARY TABLE `__scd2c_input` (`_arrival` BIGINT, `_problem` LONGTEXT, `shop` INT, `sku` LONGTEXT, `units` INT,
  `day` DATE, `n` INT, PRIMARY KEY (`_arrival`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 13/18: a work table for the batch's events, and the stored ones that they can affect
CREATE TEMPORARY TABLE `__scd2c_events` (`shop` INT, `sku` VARCHAR(738), `_seq_1` DATE, `_seq_2` INT,
  `_origin` ENUM('anchor', 'aux', 'new', 'target'), `_arrival` BIGINT, `_deleted` BOOLEAN NOT NULL, `units` INT,
  `day` DATE, `n` INT, `_old_first_1` DATE, `_old_first_2` INT, `_old_end` DATE,
  PRIMARY KEY (`shop`, `sku`, `_seq_1`, `_seq_2`, `_origin`, `_arrival`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 14/18: a work table for how far back each touched key must be read
CREATE TEMPORARY TABLE `__scd2c_reach` (`shop` INT, `sku` VARCHAR(738), `_anchor_1` DATE, `_anchor_2` INT,
  `_anchor_open` BOOLEAN NOT NULL, PRIMARY KEY (`shop`, `sku`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 15/18: a work table for the keys and sequences that several events share
CREATE TEMPORARY TABLE `__scd2c_ties`
  (`shop` INT, `sku` VARCHAR(738), `_seq_1` DATE, `_seq_2` INT, PRIMARY KEY (`shop`, `sku`, `_seq_1`, `_seq_2`))
  ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 16/18: a work table for the events that give way to another
CREATE TEMPORARY TABLE `__scd2c_losers` (`shop` INT, `sku` VARCHAR(738), `_seq_1` DATE, `_seq_2` INT,
  `_origin` ENUM('anchor', 'aux', 'new', 'target'), `_arrival` BIGINT, `_deleted` BOOLEAN NOT NULL, `units` INT,
  `day` DATE, `n` INT, `_old_first_1` DATE, `_old_first_2` INT, `_old_end` DATE, `_fate` VARCHAR(9) NOT NULL,
  `_differences` LONGTEXT, `_rival` BIGINT, `_original` BIGINT, `_previous` BIGINT,
  PRIMARY KEY (`shop`, `sku`, `_seq_1`, `_seq_2`, `_origin`, `_arrival`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 17/18: a work table for the events that must be written or removed
CREATE TEMPORARY TABLE `__scd2c_tagged` (`shop` INT, `sku` VARCHAR(738), `_seq_1` DATE, `_seq_2` INT,
  `_origin` ENUM('anchor', 'aux', 'new', 'target'), `_arrival` BIGINT, `_deleted` BOOLEAN NOT NULL, `units` INT,
  `day` DATE, `n` INT, `_old_first_1` DATE, `_old_first_2` INT, `_old_end` DATE, `_first_1` DATE, `_first_2` INT,
  `_end` DATE, `_goes_to` ENUM('aux', 'nowhere', 'target') NOT NULL, `_replaced` BOOLEAN NOT NULL,
  PRIMARY KEY (`shop`, `sku`, `_seq_1`, `_seq_2`, `_origin`, `_arrival`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 18/18: the batch's id, the digest of its content if it has one, and where it comes from
SET @scd2c_batch_id = UUID();
SET @scd2c_content = NULL;
SET @scd2c_source = NULL;

-- everything up to COMMIT happens whole or not at all
BEGIN;

-- ledger 1/3: take the next batch number
SET @scd2c_batch = (SELECT COALESCE(MAX(`batch`), 0) + 1 FROM `stock__scd2c_ledger`);

-- reconcile 1/7: refuse the batch if a row is bad
INSERT INTO `__scd2c_refusal` (`message`)
SELECT CONCAT(CASE WHEN `_problem` IS NOT NULL THEN `_problem` WHEN `shop` IS NULL THEN 'the key column "shop" is NULL'
  WHEN `sku` IS NULL THEN 'the key column "sku" is NULL'
  WHEN COALESCE((CHAR_LENGTH(`sku`) > 738), FALSE)
    THEN 'the key column "sku" is longer than the 738 characters that this engine can index'
  WHEN `day` IS NULL THEN 'the sequence column "day" is NULL' WHEN `n` IS NULL THEN 'the sequence column "n" is NULL'
  ELSE 'its time is not before output.open_end, 9999-12-31' END,
  '; correct the row or the spec, or set on_bad_row: quarantine to apply the other rows')
FROM `__scd2c_input` WHERE `_problem` IS NOT NULL OR `shop` IS NULL OR `sku` IS NULL
  OR COALESCE((CHAR_LENGTH(`sku`) > 738), FALSE) OR `day` IS NULL OR `n` IS NULL
  OR COALESCE(`day` >= DATE '9999-12-31', FALSE)
ORDER BY `_arrival` LIMIT 1;
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- reconcile 2/7: take the batch's upserts, and then any deletes without their values
INSERT INTO `__scd2c_events`
SELECT `shop`, `sku`, `day`, `n`, 'new', `_arrival`, FALSE AS `_deleted`, `units`, `day`, `n`, NULL, NULL, NULL
FROM `__scd2c_input`;
-- reconcile 3/7: find each key's anchor: its latest target row from before all of its new events
INSERT INTO `__scd2c_reach` WITH `earliest_first` AS (
  SELECT `shop`, `sku`, `_seq_1`, `_seq_2`, ROW_NUMBER() OVER by_key AS `_rank` FROM `__scd2c_events`
  WHERE @scd2c_batch > 1 WINDOW by_key AS (PARTITION BY `shop`, `sku` ORDER BY `_seq_1`, `_seq_2`)),
`touched_keys` AS (SELECT `shop`, `sku`, `_seq_1`, `_seq_2` FROM `earliest_first` WHERE `_rank` = 1),
`latest_first` AS (
  SELECT k.`shop`, k.`sku`, t.`__scd2c_seq_1` AS `_anchor_1`, t.`__scd2c_seq_2` AS `_anchor_2`,
    t.`__scd2c_seq_1` IS NOT NULL AND t.`valid_to` = DATE '9999-12-31' AS `_anchor_open`,
    ROW_NUMBER() OVER by_key AS `_rank`
  FROM `touched_keys` AS k
  LEFT JOIN `stock` AS t FORCE INDEX (PRIMARY)
    ON t.`shop` = k.`shop` AND t.`sku` = k.`sku` AND (t.`__scd2c_seq_1`, t.`__scd2c_seq_2`) < (k.`_seq_1`, k.`_seq_2`)
  WINDOW by_key AS (PARTITION BY k.`shop`, k.`sku` ORDER BY t.`__scd2c_seq_1` DESC, t.`__scd2c_seq_2` DESC))
SELECT `shop`, `sku`, `_anchor_1`, `_anchor_2`, `_anchor_open` FROM `latest_first` WHERE `_rank` = 1;
-- reconcile 4/7: gather the anchors, and the target rows after them
INSERT INTO `__scd2c_events`
SELECT t.`shop`, t.`sku`, t.`__scd2c_seq_1`, t.`__scd2c_seq_2`,
  IF((t.`__scd2c_seq_1`, t.`__scd2c_seq_2`) <=> (r.`_anchor_1`, r.`_anchor_2`), 'anchor', 'target') AS `_origin`,
  t.`__scd2c_batch`, FALSE AS `_deleted`, t.`units`, t.`day`, t.`n`, t.`valid_from`, t.`__scd2c_first_2`,
  NULLIF(t.`valid_to`, DATE '9999-12-31') AS `_old_end`
FROM `__scd2c_reach` AS r STRAIGHT_JOIN `stock` AS t FORCE INDEX (PRIMARY) ON t.`shop` = r.`shop` AND t.`sku` = r.`sku`
WHERE r.`_anchor_1` IS NULL OR (t.`__scd2c_seq_1`, t.`__scd2c_seq_2`) >= (r.`_anchor_1`, r.`_anchor_2`);
-- reconcile 5/7: gather the aux rows after the anchors; an anchor that is current has none
INSERT INTO `__scd2c_events`
SELECT a.`shop`, a.`sku`, a.`__scd2c_seq_1`, a.`__scd2c_seq_2`, 'aux', a.`__scd2c_batch`, a.`__scd2c_deleted`,
  a.`units`, a.`day`, a.`n`, NULL, NULL, NULL
FROM `__scd2c_reach` AS r
STRAIGHT_JOIN `stock__scd2c_aux` AS a FORCE INDEX (PRIMARY) ON a.`shop` = r.`shop` AND a.`sku` = r.`sku`
WHERE NOT r.`_anchor_open`
  AND (r.`_anchor_1` IS NULL OR (a.`__scd2c_seq_1`, a.`__scd2c_seq_2`) > (r.`_anchor_1`, r.`_anchor_2`));
-- reconcile 6/7: find the events that share a key and a sequence
INSERT INTO `__scd2c_ties`
SELECT `shop`, `sku`, `_seq_1`, `_seq_2` FROM `__scd2c_events`
GROUP BY `shop`, IF(LENGTH(`sku`) > 4000, SHA2(`sku`, 256), ''), `sku`, `_seq_1`, `_seq_2` HAVING COUNT(*) > 1;
-- reconcile 7/7: take out the losers of each tie: the last to arrive wins, unless it repeats a stored event
INSERT INTO `__scd2c_losers` WITH `ranked` AS (
  SELECT e.*, ROW_NUMBER() OVER tie AS `_rank`, e.`_deleted` = FIRST_VALUE(e.`_deleted`) OVER tie AS `_same_kind`,
    CONCAT_WS(', ', IF(NOT (e.`units` <=> FIRST_VALUE(e.`units`) OVER tie), '"units"', NULL)) AS `_differences`,
    FIRST_VALUE(IF(e.`_origin` = 'new', e.`_arrival`, NULL)) OVER tie AS `_rival`,
    FIRST_VALUE(IF(e.`_origin` = 'new', @scd2c_batch, e.`_arrival`)) OVER tie AS `_original`
  FROM `__scd2c_ties` AS t
  STRAIGHT_JOIN `__scd2c_events` AS e FORCE INDEX (PRIMARY)
    ON e.`shop` = t.`shop` AND e.`sku` = t.`sku` AND e.`_seq_1` = t.`_seq_1` AND e.`_seq_2` = t.`_seq_2`
  WINDOW tie
    AS (PARTITION BY e.`shop`, e.`sku`, e.`_seq_1`, e.`_seq_2` ORDER BY e.`_origin` = 'new' DESC, e.`_arrival` DESC)),
`keeping_stored_repeats` AS (
  SELECT `shop`, `sku`, `_seq_1`, `_seq_2`, `_origin`, `_arrival`, `_deleted`, `units`, `day`, `n`, `_old_first_1`,
    `_old_first_2`, `_old_end`, `_same_kind`, `_differences`, `_rival`, ROW_NUMBER() OVER tie AS `_final_rank`,
    FIRST_VALUE(IF(`_origin` = 'new', @scd2c_batch, `_arrival`)) OVER tie AS `_original`
  FROM `ranked`
  WINDOW tie AS (PARTITION BY `shop`, `sku`, `_seq_1`, `_seq_2`
    ORDER BY `_same_kind` AND `_differences` = '' AND `_origin` IN ('target', 'aux') DESC, `_rank`))
SELECT `shop`, `sku`, `_seq_1`, `_seq_2`, `_origin`, `_arrival`, `_deleted`, `units`, `day`, `n`, `_old_first_1`,
  `_old_first_2`, `_old_end`, IF(`_same_kind` AND `_differences` = '', 'repeat', 'overruled') AS `_fate`,
  `_differences`, `_rival`, IF(`_same_kind` AND `_differences` = '', `_original`, NULL) AS `_original`,
  (SELECT `batch` FROM `stock__scd2c_ledger` WHERE `kind` = 'events' ORDER BY `batch` DESC LIMIT 1) AS `_previous`
FROM `keeping_stored_repeats` WHERE `_final_rank` > 1;
DELETE t FROM `__scd2c_losers` AS s STRAIGHT_JOIN `__scd2c_events` AS t FORCE INDEX (PRIMARY)
WHERE t.`shop` = s.`shop` AND t.`sku` = s.`sku` AND t.`_seq_1` = s.`_seq_1` AND t.`_seq_2` = s.`_seq_2`
  AND t.`_origin` = s.`_origin` AND t.`_arrival` = s.`_arrival`;

-- tag 1/2: send the last event of each run to the target, and all others to aux; keep only what changes
INSERT INTO `__scd2c_tagged` WITH `marked` AS (
  SELECT *, LEAD(`_seq_1`) OVER by_key AS `_next_1`, LEAD(`_seq_2`) OVER by_key AS `_next_2`,
    FIRST_VALUE(IF(`_origin` = 'anchor', `_old_first_1`, `_seq_1`)) OVER by_key AS `_key_first_1`,
    FIRST_VALUE(IF(`_origin` = 'anchor', `_old_first_2`, `_seq_2`)) OVER by_key AS `_key_first_2`,
    `_deleted` OR COALESCE(LEAD(`_deleted`) OVER by_key, TRUE)
      OR NOT (`units` <=> LEAD(`units`) OVER by_key) AS `_ends_run`
  FROM `__scd2c_events` WINDOW by_key AS (PARTITION BY `shop`, `sku` ORDER BY `_seq_1`, `_seq_2`)),
`placed` AS (
  SELECT `shop`, `sku`, `_seq_1`, `_seq_2`, `_origin`, `_arrival`, `_deleted`, `units`, `day`, `n`, `_old_first_1`,
    `_old_first_2`, `_old_end`, COALESCE(LAG(`_next_1`) OVER run_ends, `_key_first_1`) AS `_first_1`,
    COALESCE(LAG(`_next_2`) OVER run_ends, `_key_first_2`) AS `_first_2`, `_next_1` AS `_end`,
    IF(`_ends_run` AND NOT `_deleted`, 'target', 'aux') AS `_goes_to`
  FROM `marked` WINDOW run_ends AS (PARTITION BY `shop`, `sku` ORDER BY `_ends_run` DESC, `_seq_1`, `_seq_2`))
SELECT *, `_origin` = 'anchor'
  OR (`_origin` = 'target' AND `_goes_to` = 'target' AND (`_first_1`, `_first_2`) <=> (`_old_first_1`, `_old_first_2`))
    AS `_replaced`
FROM `placed` WHERE CASE WHEN `_origin` IN ('anchor', 'target')
  THEN `_goes_to` <> 'target' OR NOT ((`_first_1`, `_first_2`, `_end`) <=> (`_old_first_1`, `_old_first_2`, `_old_end`))
  WHEN `_origin` = 'aux' THEN `_goes_to` <> 'aux' ELSE TRUE END;
-- tag 2/2: send the stored events that gave way nowhere
INSERT INTO `__scd2c_tagged`
SELECT `shop`, `sku`, `_seq_1`, `_seq_2`, `_origin`, `_arrival`, `_deleted`, `units`, `day`, `n`, `_old_first_1`,
  `_old_first_2`, `_old_end`, NULL, NULL, NULL, 'nowhere', FALSE AS `_replaced`
FROM `__scd2c_losers` WHERE `_origin` IN ('target', 'aux');

-- merge-aux 1/4: for undo, note which stored events this batch brought too; one row stands for adjacent batches
INSERT INTO `stock__scd2c_undo` (`shop`, `sku`, `__scd2c_seq_1`, `__scd2c_seq_2`, `__scd2c_repeats`, `__scd2c_arrival`,
  `__scd2c_batch`, `__scd2c_until`)
SELECT DISTINCT l.`shop`, l.`sku`, l.`_seq_1`, l.`_seq_2`, l.`_original`, -1, @scd2c_batch, @scd2c_batch
FROM `__scd2c_losers` AS l
LEFT JOIN `stock__scd2c_undo` AS u FORCE INDEX (PRIMARY) ON u.`shop` = l.`shop` AND u.`sku` = l.`sku`
  AND u.`__scd2c_seq_1` = l.`_seq_1` AND u.`__scd2c_seq_2` = l.`_seq_2` AND u.`__scd2c_repeats` = l.`_original`
  AND u.`__scd2c_until` = l.`_previous`
WHERE l.`_original` < @scd2c_batch AND u.`__scd2c_batch` IS NULL;
UPDATE (
  SELECT DISTINCT `shop`, `sku`, `_seq_1`, `_seq_2`, `_original`, `_previous` FROM `__scd2c_losers`
  WHERE `_original` < @scd2c_batch) AS s
STRAIGHT_JOIN `stock__scd2c_undo` AS t FORCE INDEX (PRIMARY) SET t.`__scd2c_until` = @scd2c_batch
WHERE t.`shop` = s.`shop` AND t.`sku` = s.`sku` AND t.`__scd2c_seq_1` = s.`_seq_1` AND t.`__scd2c_seq_2` = s.`_seq_2`
  AND t.`__scd2c_repeats` = s.`_original` AND t.`__scd2c_until` = s.`_previous`;
-- merge-aux 2/4: for undo, keep the other events that gave way
INSERT INTO `stock__scd2c_undo` (`shop`, `sku`, `__scd2c_seq_1`, `__scd2c_seq_2`, `__scd2c_batch`, `__scd2c_deleted`,
  `units`, `day`, `n`, `__scd2c_arrival`, `__scd2c_until`)
SELECT `shop`, `sku`, `_seq_1`, `_seq_2`, IF(`_origin` = 'new', @scd2c_batch, `_arrival`), `_deleted`, `units`, `day`,
  `n`, IF(`_origin` = 'new', `_arrival`, 9223372036854775807), @scd2c_batch
FROM `__scd2c_losers` WHERE `_origin` IN ('target', 'aux') OR (`_origin` = 'new' AND `_original` IS NULL);
-- merge-aux 3/4: remove the aux rows that are promoted to the target or no longer needed
DELETE t FROM `__scd2c_tagged` AS s STRAIGHT_JOIN `stock__scd2c_aux` AS t FORCE INDEX (PRIMARY)
WHERE s.`_origin` = 'aux' AND t.`shop` = s.`shop` AND t.`sku` = s.`sku` AND t.`__scd2c_seq_1` = s.`_seq_1`
  AND t.`__scd2c_seq_2` = s.`_seq_2`;
-- merge-aux 4/4: add the no-op upserts and tombstones, and the rows demoted from the target
INSERT INTO `stock__scd2c_aux`
  (`shop`, `sku`, `__scd2c_deleted`, `units`, `day`, `n`, `__scd2c_seq_1`, `__scd2c_seq_2`, `__scd2c_batch`)
SELECT `shop`, `sku`, `_deleted`, `units`, `day`, `n`, `_seq_1`, `_seq_2`,
  IF(`_origin` = 'new', @scd2c_batch, `_arrival`)
FROM `__scd2c_tagged` WHERE `_goes_to` = 'aux';

-- merge-target 1/1: take out the rows that are demoted or changed, and write the new and changed ones
DELETE t FROM `__scd2c_tagged` AS s STRAIGHT_JOIN `stock` AS t FORCE INDEX (PRIMARY)
WHERE s.`_origin` IN ('anchor', 'target') AND t.`shop` = s.`shop` AND t.`sku` = s.`sku`
  AND t.`valid_from` = s.`_old_first_1` AND t.`__scd2c_first_2` = s.`_old_first_2` AND NOT s.`_replaced`;
UPDATE `__scd2c_tagged` AS s STRAIGHT_JOIN `stock` AS t FORCE INDEX (PRIMARY)
SET t.`valid_to` = COALESCE(s.`_end`, DATE '9999-12-31'), t.`is_current` = s.`_end` IS NULL
WHERE s.`_goes_to` = 'target' AND s.`_replaced` AND t.`shop` = s.`shop` AND t.`sku` = s.`sku`
  AND t.`valid_from` = s.`_old_first_1` AND t.`__scd2c_first_2` = s.`_old_first_2`;
INSERT INTO `stock` (`shop`, `sku`, `units`, `day`, `n`, `valid_from`, `__scd2c_first_2`, `valid_to`, `is_current`,
  `version_id`, `__scd2c_seq_1`, `__scd2c_seq_2`, `__scd2c_batch`)
SELECT `shop`, `sku`, `units`, `day`, `n`, `_first_1`, `_first_2`, COALESCE(`_end`, DATE '9999-12-31'), `_end` IS NULL,
  SUBSTRING(SHA2(CONCAT_WS(',', COALESCE(CAST(`shop` AS CHAR), '-'),
    COALESCE(CONCAT(CAST(CHAR_LENGTH(`sku`) AS CHAR), ':', `sku`), '-'), COALESCE(CAST(`_first_1` AS CHAR), '-'),
    COALESCE(CAST(`_first_2` AS CHAR), '-')), 256), 1, 32), `_seq_1`, `_seq_2`,
  IF(`_origin` = 'new', @scd2c_batch, `_arrival`)
FROM `__scd2c_tagged` WHERE `_goes_to` = 'target' AND NOT `_replaced`
ON DUPLICATE KEY UPDATE `units` = VALUES(`units`), `day` = VALUES(`day`), `n` = VALUES(`n`),
  `valid_to` = VALUES(`valid_to`), `is_current` = VALUES(`is_current`), `version_id` = VALUES(`version_id`),
  `__scd2c_seq_1` = VALUES(`__scd2c_seq_1`), `__scd2c_seq_2` = VALUES(`__scd2c_seq_2`),
  `__scd2c_batch` = VALUES(`__scd2c_batch`);

-- ledger 2/3: count the late events: the new ones that come before a stored one
SET @scd2c_late = (
  WITH `latest_first` AS (
    SELECT `shop`, `sku`, `_seq_1`, `_seq_2`, ROW_NUMBER() OVER by_key AS `_rank` FROM `__scd2c_events`
    WHERE `_origin` IN ('target', 'aux')
    WINDOW by_key AS (PARTITION BY `shop`, `sku` ORDER BY `_seq_1` DESC, `_seq_2` DESC)),
  `newest` AS (SELECT `shop`, `sku`, `_seq_1`, `_seq_2` FROM `latest_first` WHERE `_rank` = 1)
  SELECT COUNT(*) FROM `newest` AS n
  STRAIGHT_JOIN `__scd2c_tagged` AS e FORCE INDEX (PRIMARY) ON e.`shop` = n.`shop` AND e.`sku` = n.`sku`
  WHERE e.`_origin` = 'new' AND (e.`_seq_1`, e.`_seq_2`) < (n.`_seq_1`, n.`_seq_2`));
-- ledger 3/3: enter the batch and its counts: the keys stop a second writer or go, and the token names it to sinks
INSERT INTO `stock__scd2c_ledger` (`batch`, `batch_id`, `kind`, `token`, `applied_at`, `content`, `source`, `events`,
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

DO RELEASE_LOCK(SHA2(LOWER(CONCAT('scd2c ', DATABASE(), '.stock')), 224));
