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

-- prepare 1/30: refuse a table that is not this flow's, and a flow that has lost a table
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
-- prepare 2/30: the flow's meaning, which later runs must share
CREATE TABLE IF NOT EXISTS `people__scd2c_flow` (`format_version` BIGINT, `fingerprint` VARCHAR(64) NOT NULL,
  `meaning` LONGTEXT NOT NULL, `migration` LONGTEXT, PRIMARY KEY (`format_version`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 3/30: if the flow is new, store its meaning
INSERT INTO `people__scd2c_flow` (`format_version`, `fingerprint`, `meaning`)
WITH `known` AS (SELECT COUNT(*) AS `stored` FROM `people__scd2c_flow`)
SELECT 3, '64228faadff1ee073aab9bc8e69a12383eec9480b429f3088d513c2e236141b1',
  '{"target":{"name":"people"},"scd":2,"columns":[{"name":"id","type":"bigint",'
    '"stored":true},{"name":"name","type":"text","stored":true,"tracked":true}],'
    '"keys":["id"],"snapshot_version":"date","output":{"start":"__START_AT",'
    '"end":"__END_AT"}}'
FROM `known` WHERE `stored` = 0;
-- prepare 4/30: refuse a flow whose stored meaning is another
INSERT INTO `__scd2c_refusal` (`message`)
SELECT 'the stored meaning of people is not the one that this SQL was compiled for; run '
  'scd2c migrate, then compile again with --db'
FROM `people__scd2c_flow` WHERE `migration` IS NOT NULL OR `format_version` > 3
  OR `fingerprint` <> '64228faadff1ee073aab9bc8e69a12383eec9480b429f3088d513c2e236141b1';
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- prepare 5/30: refuse a flow that has lost another of its tables
INSERT INTO `__scd2c_refusal` (`message`) WITH `columns_found` AS (
  SELECT COUNT(IF(LOWER(`table_name`) = 'people__scd2c_ledger', 1, NULL)) AS `ledger`,
    COUNT(IF(LOWER(`table_name`) = 'people__scd2c_snapshots', 1, NULL)) AS `table_1`,
    COUNT(IF(LOWER(`table_name`) = 'people__scd2c_held', 1, NULL)) AS `table_2`
  FROM `information_schema`.`columns` WHERE (table_schema = DATABASE()
    AND table_name IN ('people__scd2c_ledger', 'people__scd2c_snapshots', 'people__scd2c_held')))
SELECT CONCAT(IF(`table_1` = 0 AND `ledger` > 0, 'the flow''s table people__scd2c_snapshots has been dropped',
  'the flow''s table people__scd2c_held has been dropped'),
  '; restore it; scd2c reset starts the whole flow again')
FROM `columns_found` WHERE `ledger` > 0 AND (`table_1` = 0 OR `table_2` = 0);
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- prepare 6/30: upgrade a flow of an earlier format
UPDATE `people__scd2c_flow` AS t SET t.`format_version` = 3 WHERE t.`format_version` < 3;
-- prepare 7/30: one row for each version
CREATE TABLE IF NOT EXISTS `people` (`id` BIGINT, `name` LONGTEXT, `__START_AT` DATE, `__END_AT` DATE,
  `__scd2c_seq` DATE NOT NULL, `__scd2c_batch` BIGINT NOT NULL, PRIMARY KEY (`id`, `__START_AT`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 8/30: the events that the target does not show: no-op upserts and tombstones
CREATE TABLE IF NOT EXISTS `people__scd2c_aux` (`id` BIGINT, `__scd2c_seq` DATE, `__scd2c_deleted` BOOLEAN NOT NULL,
  `name` LONGTEXT, `__scd2c_batch` BIGINT NOT NULL, PRIMARY KEY (`id`, `__scd2c_seq`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 9/30: the version of every snapshot applied
CREATE TABLE IF NOT EXISTS `people__scd2c_snapshots`
  (`__scd2c_version` DATE, `content` VARCHAR(64), PRIMARY KEY (`__scd2c_version`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 10/30: the keys whose row in a snapshot was quarantined, so that it says nothing of them
CREATE TABLE IF NOT EXISTS `people__scd2c_held`
  (`__scd2c_version` DATE, `id` BIGINT, PRIMARY KEY (`__scd2c_version`, `id`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 11/30: the events that target and aux have dropped, for undo
CREATE TABLE IF NOT EXISTS `people__scd2c_undo` (`id` BIGINT, `__scd2c_seq` DATE, `__scd2c_batch` BIGINT,
  `__scd2c_arrival` BIGINT, `__scd2c_until` BIGINT NOT NULL, `__scd2c_repeats` BIGINT, `__scd2c_deleted` BOOLEAN,
  `name` LONGTEXT, PRIMARY KEY (`id`, `__scd2c_seq`, `__scd2c_batch`, `__scd2c_arrival`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 12/30: the batches that brought each snapshot
CREATE TABLE IF NOT EXISTS `people__scd2c_origins`
  (`__scd2c_seq` DATE, `__scd2c_batch` BIGINT, `content` VARCHAR(64), PRIMARY KEY (`__scd2c_seq`, `__scd2c_batch`))
  ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 13/30: up to which batch there are no undo records, and why
CREATE TABLE IF NOT EXISTS `people__scd2c_undo_limits`
  (`reason` VARCHAR(9), `batch` BIGINT NOT NULL, PRIMARY KEY (`reason`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 14/30: one row for each batch applied
CREATE TABLE IF NOT EXISTS `people__scd2c_ledger` (`batch` BIGINT, `batch_id` VARCHAR(255) NOT NULL,
  `kind` VARCHAR(9) NOT NULL, `token` VARCHAR(64) NOT NULL, `applied_at` DATETIME(6) NOT NULL, `content` VARCHAR(64),
  `source` LONGTEXT, `only_for_sink` VARCHAR(64), `events` BIGINT, `skipped` BIGINT, `quarantined` BIGINT,
  `too_old` BIGINT, `forgotten` BIGINT, `repeated` BIGINT, `overruled` BIGINT, `late` BIGINT, `opened` BIGINT,
  `closed` BIGINT, `corrected` BIGINT, UNIQUE (`batch_id`), PRIMARY KEY (`batch`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 15/30: list what is stored without a record as from batch 0
INSERT INTO `people__scd2c_origins` (`__scd2c_seq`, `__scd2c_batch`, `content`)
SELECT s.`__scd2c_version`, 0, s.`content` FROM `people__scd2c_snapshots` AS s
LEFT JOIN `people__scd2c_origins` AS o FORCE INDEX (PRIMARY) ON o.`__scd2c_seq` = s.`__scd2c_version`
WHERE o.`__scd2c_batch` IS NULL;
-- prepare 16/30: note the last batch without undo records, once
INSERT INTO `people__scd2c_undo_limits` (`reason`, `batch`)
WITH `so_far` AS (SELECT COALESCE(MAX(`batch`), 0) AS `last_batch` FROM `people__scd2c_ledger`)
SELECT 'began', `last_batch` FROM `so_far`
LEFT JOIN `people__scd2c_undo_limits` FORCE INDEX (PRIMARY) ON `reason` = 'began' WHERE `reason` IS NULL;
-- in case this session has made the work tables before
DROP TEMPORARY TABLE IF EXISTS `__scd2c_input`, `__scd2c_events`, `__scd2c_listed`, `__scd2c_repeated`, `__scd2c_reach`,
  `__scd2c_following`, `__scd2c_restored`, `__scd2c_ties`, `__scd2c_losers`, `__scd2c_tagged`;
-- prepare 17/30: a work table for the batch as it came
CREATE TEMPORARY TABLE `__scd2c_input`
  (`_arrival` BIGINT, `_problem` LONGTEXT, `id` BIGINT, `name` LONGTEXT, PRIMARY KEY (`_arrival`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 18/30: a work table for the batch's events, and the stored ones that they can affect
CREATE TEMPORARY TABLE `__scd2c_events` (`id` BIGINT, `_seq` DATE,
  `_origin` ENUM('anchor', 'aux', 'new', 'restored', 'target'), `_arrival` BIGINT, `_deleted` BOOLEAN NOT NULL,
  `name` LONGTEXT, `_old_first` DATE, `_old_end` DATE, PRIMARY KEY (`id`, `_seq`, `_origin`, `_arrival`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 19/30: a work table for the keys that the snapshot lists
CREATE TEMPORARY TABLE `__scd2c_listed` (`id` BIGINT, `_copies` BIGINT NOT NULL, PRIMARY KEY (`id`) USING BTREE);
-- prepare 20/30: a work table for the keys that the snapshot lists more than once
CREATE TEMPORARY TABLE `__scd2c_repeated` (`id` BIGINT, PRIMARY KEY (`id`) USING BTREE);
-- prepare 21/30: a work table for how far back each touched key must be read
CREATE TEMPORARY TABLE `__scd2c_reach`
  (`id` BIGINT, `_anchor` DATE, `_anchor_open` BOOLEAN NOT NULL, PRIMARY KEY (`id`) USING BTREE);
-- prepare 22/30: a work table for the next version of each key that changes
CREATE TEMPORARY TABLE `__scd2c_following` (`id` BIGINT, `_seq` DATE, PRIMARY KEY (`id`, `_seq`) USING BTREE);
-- prepare 23/30: a work table for what later snapshots said
CREATE TEMPORARY TABLE `__scd2c_restored`
  (`id` BIGINT, `_seq` DATE, `_deleted` BOOLEAN, `name` LONGTEXT, PRIMARY KEY (`id`, `_seq`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 24/30: a work table for the keys and sequences that several events share
CREATE TEMPORARY TABLE `__scd2c_ties` (`id` BIGINT, `_seq` DATE, PRIMARY KEY (`id`, `_seq`) USING BTREE);
-- prepare 25/30: a work table for the events that give way to another
CREATE TEMPORARY TABLE `__scd2c_losers` (`id` BIGINT, `_seq` DATE,
  `_origin` ENUM('anchor', 'aux', 'new', 'restored', 'target'), `_arrival` BIGINT, `_deleted` BOOLEAN NOT NULL,
  `name` LONGTEXT, `_old_first` DATE, `_old_end` DATE, `_fate` VARCHAR(9) NOT NULL, `_differences` LONGTEXT,
  `_rival` BIGINT, PRIMARY KEY (`id`, `_seq`, `_origin`, `_arrival`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 26/30: a work table for the events that must be written or removed
CREATE TEMPORARY TABLE `__scd2c_tagged` (`id` BIGINT, `_seq` DATE,
  `_origin` ENUM('anchor', 'aux', 'new', 'restored', 'target'), `_arrival` BIGINT, `_deleted` BOOLEAN NOT NULL,
  `name` LONGTEXT, `_old_first` DATE, `_old_end` DATE, `_first` DATE, `_end` DATE,
  `_goes_to` ENUM('aux', 'nowhere', 'target') NOT NULL, `_replaced` BOOLEAN NOT NULL,
  PRIMARY KEY (`id`, `_seq`, `_origin`, `_arrival`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 27/30: the batch's id, the digest of its content if it has one, and where it comes from
SET @scd2c_batch_id = UUID();
SET @scd2c_content = NULL;
SET @scd2c_source = NULL;
-- prepare 28/30: the snapshot's version
SET @scd2c_version = CAST(UTC_TIMESTAMP(6) AS DATE);
-- prepare 29/30: whether it may be empty
SET @scd2c_allow_empty = FALSE;
-- prepare 30/30: whether it may delete more than source.max_deletes
SET @scd2c_allow_deletes = FALSE;

-- everything up to COMMIT happens whole or not at all
BEGIN;

-- ledger 1/3: take the next batch number
SET @scd2c_batch = (SELECT COALESCE(MAX(`batch`), 0) + 1 FROM `people__scd2c_ledger`);

-- reconcile 1/21: refuse the batch if a row is bad
INSERT INTO `__scd2c_refusal` (`message`)
SELECT CONCAT(IF(`_problem` IS NOT NULL, `_problem`, 'the key column "id" is NULL'),
  '; correct the row or the spec, or set on_bad_row: quarantine to apply the other rows')
FROM `__scd2c_input` WHERE `_problem` IS NOT NULL OR `id` IS NULL ORDER BY `_arrival` LIMIT 1;
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- reconcile 2/21: refuse a snapshot without a good row
SET @scd2c_good_rows = (
  WITH `one_row` AS (SELECT `_arrival` FROM `__scd2c_input` LIMIT 1) SELECT COUNT(*) FROM `one_row`);
INSERT INTO `__scd2c_refusal` (`message`)
WITH `size` AS (SELECT @scd2c_good_rows = 0 AND NOT @scd2c_allow_empty AS `_is_empty`)
SELECT 'the snapshot is empty, so it would delete every key; if the table really is empty, '
  'run again with --allow-empty'
FROM `size` WHERE `_is_empty` LIMIT 1;
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- reconcile 3/21: if the snapshot is late, find the last stored one that it can affect
SET @scd2c_last_affected_version = (
  SELECT COALESCE(MIN(IF(NOT (v.`content` <=> 'adopted') AND h.`__scd2c_version` IS NULL, v.`__scd2c_version`, NULL)),
    MAX(v.`__scd2c_version`))
  FROM `people__scd2c_snapshots` AS v
  LEFT JOIN `people__scd2c_held` AS h FORCE INDEX (PRIMARY) ON h.`__scd2c_version` = v.`__scd2c_version`
  WHERE v.`__scd2c_version` > CAST(@scd2c_version AS DATE));
-- reconcile 4/21: remove any stored snapshot of the same version, and the keys that it held
DELETE t FROM `people__scd2c_snapshots` AS t WHERE t.`__scd2c_version` = CAST(@scd2c_version AS DATE);
DELETE t FROM `people__scd2c_held` AS t WHERE t.`__scd2c_version` = CAST(@scd2c_version AS DATE);
-- reconcile 5/21: take an upsert for each row that the target does not already show
INSERT INTO `__scd2c_events` WITH `rows_then` AS (
  SELECT t.`id`, t.`name`, t.`__scd2c_seq` FROM `people` AS t
  WHERE COALESCE(t.`__START_AT` <= CAST(@scd2c_version AS DATE), FALSE)
    AND (t.`__END_AT` IS NULL OR t.`__END_AT` > CAST(@scd2c_version AS DATE)))
SELECT i.`id`, CAST(@scd2c_version AS DATE), 'new', i.`_arrival`, FALSE AS `_deleted`, i.`name`, NULL, NULL
FROM `__scd2c_input` AS i LEFT JOIN `rows_then` AS t ON t.`id` = i.`id`
WHERE t.`__scd2c_seq` IS NULL OR NOT (t.`__scd2c_seq` <= CAST(@scd2c_version AS DATE)) OR NOT (i.`name` <=> t.`name`);
-- reconcile 6/21: list the snapshot's keys
INSERT INTO `__scd2c_listed` SELECT i.`id`, COUNT(*) AS `_copies` FROM `__scd2c_input` AS i GROUP BY i.`id`;
-- reconcile 7/21: find the keys that are listed more than once
INSERT INTO `__scd2c_repeated` SELECT `id` FROM `__scd2c_listed` WHERE `_copies` > 1;
-- reconcile 8/21: refuse the snapshot if the rows of such a key differ
INSERT INTO `__scd2c_refusal` (`message`) WITH `copies` AS (
  SELECT i.`id`, i.`_arrival`, FIRST_VALUE(i.`_arrival`) OVER by_key AS `_rival`,
    NOT (i.`name` <=> FIRST_VALUE(i.`name`) OVER by_key) AS `_differs`
  FROM `__scd2c_input` AS i STRAIGHT_JOIN `__scd2c_repeated` AS r FORCE INDEX (PRIMARY) ON r.`id` = i.`id`
  WINDOW by_key AS (PARTITION BY i.`id` ORDER BY i.`_arrival`))
SELECT CONCAT('the snapshot has the key id = ', COALESCE(CAST(`id` AS CHAR), 'NULL'),
  ' twice, with different values; remove one, add the column that tells them apart to '
    'keys, or set on_bad_row: quarantine to leave the key as it was')
FROM `copies` WHERE `_differs` ORDER BY `_arrival` LIMIT 1;
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- reconcile 9/21: take an absence for each stored key that is not listed
INSERT INTO `__scd2c_events` (`id`, `_seq`, `_origin`, `_arrival`, `_deleted`)
SELECT DISTINCT t.`id`, CAST(@scd2c_version AS DATE), 'new', 0, TRUE FROM `people` AS t
LEFT JOIN `__scd2c_listed` AS k FORCE INDEX (PRIMARY) ON k.`id` = t.`id`
WHERE COALESCE(t.`__START_AT` <= CAST(@scd2c_version AS DATE), FALSE)
  AND (t.`__END_AT` IS NULL OR t.`__END_AT` > CAST(@scd2c_version AS DATE)) AND k.`id` IS NULL;
-- reconcile 10/21: find each key's anchor: its latest target row from before all of its new events
INSERT INTO `__scd2c_reach`
WITH `touched_keys` AS (SELECT `id`, MIN(`_seq`) AS `_seq` FROM `__scd2c_events` WHERE @scd2c_batch > 1 GROUP BY `id`)
SELECT k.`id`, MAX(t.`__scd2c_seq`) AS `_anchor`,
  MAX(t.`__scd2c_seq` IS NOT NULL AND t.`__END_AT` IS NULL) AS `_anchor_open`
FROM `touched_keys` AS k LEFT JOIN `people` AS t FORCE INDEX (PRIMARY) ON t.`id` = k.`id` AND t.`__scd2c_seq` < k.`_seq`
GROUP BY k.`id`;
-- reconcile 11/21: gather the anchors, and the target rows after them
INSERT INTO `__scd2c_events`
SELECT t.`id`, t.`__scd2c_seq`, IF(t.`__scd2c_seq` <=> r.`_anchor`, 'anchor', 'target') AS `_origin`, t.`__scd2c_batch`,
  FALSE AS `_deleted`, t.`name`, t.`__START_AT`, t.`__END_AT`
FROM `__scd2c_reach` AS r STRAIGHT_JOIN `people` AS t FORCE INDEX (PRIMARY) ON t.`id` = r.`id`
WHERE r.`_anchor` IS NULL OR t.`__scd2c_seq` >= r.`_anchor`;
-- reconcile 12/21: gather the aux rows after the anchors; an anchor that is current has none
INSERT INTO `__scd2c_events`
SELECT a.`id`, a.`__scd2c_seq`, 'aux', a.`__scd2c_batch`, a.`__scd2c_deleted`, a.`name`, NULL, NULL
FROM `__scd2c_reach` AS r STRAIGHT_JOIN `people__scd2c_aux` AS a FORCE INDEX (PRIMARY) ON a.`id` = r.`id`
WHERE NOT r.`_anchor_open` AND (r.`_anchor` IS NULL OR a.`__scd2c_seq` > r.`_anchor`);
-- reconcile 13/21: find the next stored snapshot that speaks of each key that changes
INSERT INTO `__scd2c_following` WITH `block_ends` AS (
  SELECT r.`id`, CAST(@scd2c_version AS DATE) AS `_seq` FROM `__scd2c_reach` AS r
  WHERE CAST(@scd2c_last_affected_version AS DATE) IS NOT NULL),
`next_snapshots` AS (
  SELECT e.`id`, MIN(v.`__scd2c_version`) AS `__scd2c_version` FROM `block_ends` AS e
  STRAIGHT_JOIN `people__scd2c_snapshots` AS v FORCE INDEX (PRIMARY)
    ON v.`__scd2c_version` > e.`_seq` AND v.`__scd2c_version` <= CAST(@scd2c_last_affected_version AS DATE)
  LEFT JOIN `people__scd2c_held` AS h FORCE INDEX (PRIMARY)
    ON h.`__scd2c_version` = v.`__scd2c_version` AND h.`id` = e.`id`
  WHERE h.`__scd2c_version` IS NULL AND NOT (v.`content` <=> 'adopted') GROUP BY e.`id`, e.`_seq`)
SELECT DISTINCT `id`, `__scd2c_version` AS `_seq` FROM `next_snapshots`;
-- reconcile 14/21: work out what it said of each changed key
INSERT INTO `__scd2c_restored` WITH `latest_first` AS (
  SELECT n.*, COALESCE(b.`_deleted`, TRUE) AS `_deleted`, b.`name`, ROW_NUMBER() OVER by_key AS `_rank`
  FROM `__scd2c_following` AS n
  LEFT JOIN `__scd2c_events` AS b FORCE INDEX (PRIMARY)
    ON b.`id` = n.`id` AND b.`_origin` <> 'new' AND b.`_seq` <= n.`_seq`
  WINDOW by_key AS (PARTITION BY n.`id`, n.`_seq` ORDER BY b.`_seq` DESC))
SELECT `id`, `_seq`, `_deleted`, `name` FROM `latest_first` WHERE `_rank` = 1;
-- reconcile 15/21: add that as an event
INSERT INTO `__scd2c_events`
SELECT `id`, `_seq`, 'restored', @scd2c_batch, `_deleted`, `name`, NULL, NULL FROM `__scd2c_restored`;
-- reconcile 16/21: record the batch's snapshots
INSERT INTO `people__scd2c_snapshots` (`__scd2c_version`, `content`)
SELECT CAST(@scd2c_version AS DATE), @scd2c_content;
-- reconcile 17/21: for undo, note their batch
INSERT INTO `people__scd2c_origins` (`__scd2c_seq`, `__scd2c_batch`, `content`)
SELECT v.`__scd2c_version`, @scd2c_batch, v.`content` FROM `people__scd2c_snapshots` AS v
WHERE v.`__scd2c_version` = CAST(@scd2c_version AS DATE);
-- reconcile 18/21: find the events that share a key and a sequence
INSERT INTO `__scd2c_ties` SELECT `id`, `_seq` FROM `__scd2c_events` GROUP BY `id`, `_seq` HAVING COUNT(*) > 1;
-- reconcile 19/21: take out the losers of each tie: the last to arrive wins, unless it repeats a stored event
INSERT INTO `__scd2c_losers` WITH `ranked` AS (
  SELECT e.*, ROW_NUMBER() OVER tie AS `_rank`, e.`_deleted` = FIRST_VALUE(e.`_deleted`) OVER tie AS `_same_kind`,
    CONCAT_WS(', ', IF(NOT (e.`name` <=> FIRST_VALUE(e.`name`) OVER tie), '"name"', NULL)) AS `_differences`,
    FIRST_VALUE(IF(e.`_origin` = 'new', e.`_arrival`, NULL)) OVER tie AS `_rival`
  FROM `__scd2c_ties` AS t
  STRAIGHT_JOIN `__scd2c_events` AS e FORCE INDEX (PRIMARY) ON e.`id` = t.`id` AND e.`_seq` = t.`_seq`
  WINDOW tie
    AS (PARTITION BY e.`id`, e.`_seq` ORDER BY e.`_origin` = 'restored', e.`_origin` = 'new' DESC, e.`_arrival` DESC)),
`keeping_stored_repeats` AS (
  SELECT `id`, `_seq`, `_origin`, `_arrival`, `_deleted`, `name`, `_old_first`, `_old_end`, `_same_kind`,
    `_differences`, `_rival`, ROW_NUMBER() OVER tie AS `_final_rank`
  FROM `ranked`
  WINDOW tie AS (PARTITION BY `id`, `_seq`
    ORDER BY `_same_kind` AND `_differences` = '' AND `_origin` IN ('target', 'aux') DESC, `_rank`))
SELECT `id`, `_seq`, `_origin`, `_arrival`, `_deleted`, `name`, `_old_first`, `_old_end`,
  CASE WHEN `_origin` = 'restored' THEN 'redundant' WHEN `_same_kind` AND `_differences` = '' THEN 'repeat'
    ELSE 'overruled' END AS `_fate`, `_differences`, `_rival`
FROM `keeping_stored_repeats` WHERE `_final_rank` > 1;
DELETE t FROM `__scd2c_losers` AS s STRAIGHT_JOIN `__scd2c_events` AS t FORCE INDEX (PRIMARY)
WHERE t.`id` = s.`id` AND t.`_seq` = s.`_seq` AND t.`_origin` = s.`_origin` AND t.`_arrival` = s.`_arrival`;
-- reconcile 20/21: take out the events that say the same as the one before
INSERT INTO `__scd2c_losers` WITH `compared` AS (
  SELECT *, LAG(`_deleted`) OVER by_key AS `_previous_1`, NOT (`name` <=> LAG(`name`) OVER by_key) AS `_changes`
  FROM `__scd2c_events` WINDOW by_key AS (PARTITION BY `id` ORDER BY `_seq`))
SELECT e.`id`, e.`_seq`, e.`_origin`, e.`_arrival`, e.`_deleted`, e.`name`, e.`_old_first`, e.`_old_end`, 'redundant',
  NULL, NULL
FROM `compared` AS e
LEFT JOIN `people__scd2c_snapshots` AS v FORCE INDEX (PRIMARY)
  ON v.`__scd2c_version` = e.`_seq` AND v.`content` <=> 'adopted'
WHERE @scd2c_batch > 1 AND e.`_deleted` = COALESCE(e.`_previous_1`, TRUE) AND (e.`_deleted` OR NOT e.`_changes`)
  AND v.`__scd2c_version` IS NULL;
DELETE t FROM `__scd2c_losers` AS s STRAIGHT_JOIN `__scd2c_events` AS t FORCE INDEX (PRIMARY)
WHERE t.`id` = s.`id` AND t.`_seq` = s.`_seq` AND t.`_origin` = s.`_origin` AND t.`_arrival` = s.`_arrival`;
-- reconcile 21/21: refuse a snapshot that deletes too much
INSERT INTO `__scd2c_refusal` (`message`) WITH `sizes` AS (
  SELECT CAST(@scd2c_version AS DATE) AS `__scd2c_version`, COUNT(*) AS `__scd2c_rows`, 1 AS `__scd2c_changed`
  FROM `__scd2c_input`),
`compared` AS (
  SELECT `_seq`, `_origin`, `_deleted`, COALESCE(LAG(NOT `_deleted`) OVER by_key, FALSE) AS `_had_row`
  FROM `__scd2c_events` WHERE @scd2c_batch > 1 WINDOW by_key AS (PARTITION BY `id` ORDER BY `_seq`)),
`changes` AS (
  SELECT `_seq`, COUNT(IF(`_deleted` AND `_had_row` AND `_origin` = 'new', 1, NULL)) AS `__scd2c_deletes`,
    COUNT(IF(NOT `_deleted` AND NOT `_had_row`, 1, NULL)) AS `__scd2c_adds`
  FROM `compared` GROUP BY `_seq`),
`deletions` AS (
  SELECT s.*, COALESCE(c.`__scd2c_deletes`, 0) AS `__scd2c_deletes`, COALESCE(c.`__scd2c_adds`, 0) AS `__scd2c_adds`
  FROM `sizes` AS s LEFT JOIN `changes` AS c ON c.`_seq` = s.`__scd2c_version`)
SELECT CONCAT('the snapshot of version ', CAST(`__scd2c_version` AS CHAR), ' would delete ',
  CAST(`__scd2c_deletes` AS CHAR), ' of ', CAST((`__scd2c_rows` - `__scd2c_adds`) + `__scd2c_deletes` AS CHAR),
  ' rows, and source.max_deletes is 50% by default; if the snapshot is whole, set the '
    'variable allow_deletes')
FROM `deletions` WHERE (`__scd2c_rows` - `__scd2c_adds`) + `__scd2c_deletes` >= 25
  AND `__scd2c_deletes` * 2 > (`__scd2c_rows` - `__scd2c_adds`) + `__scd2c_deletes` AND NOT @scd2c_allow_deletes
ORDER BY `__scd2c_version` LIMIT 1;
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;

-- tag 1/2: send the last event of each run to the target, and all others to aux; keep only what changes
INSERT INTO `__scd2c_tagged` WITH `marked` AS (
  SELECT *, LEAD(`_seq`) OVER by_key AS `_next`,
    FIRST_VALUE(IF(`_origin` = 'anchor', `_old_first`, `_seq`)) OVER by_key AS `_key_first`,
    `_deleted` OR COALESCE(LEAD(`_deleted`) OVER by_key, TRUE)
      OR NOT (`name` <=> LEAD(`name`) OVER by_key) AS `_ends_run`
  FROM `__scd2c_events` WINDOW by_key AS (PARTITION BY `id` ORDER BY `_seq`)),
`placed` AS (
  SELECT `id`, `_seq`, `_origin`, `_arrival`, `_deleted`, `name`, `_old_first`, `_old_end`,
    COALESCE(LAG(`_next`) OVER run_ends, `_key_first`) AS `_first`, `_next` AS `_end`,
    IF(`_ends_run` AND NOT `_deleted`, 'target', 'aux') AS `_goes_to`
  FROM `marked` WINDOW run_ends AS (PARTITION BY `id` ORDER BY `_ends_run` DESC, `_seq`))
SELECT *,
  `_origin` = 'anchor' OR (`_origin` = 'target' AND `_goes_to` = 'target' AND `_first` <=> `_old_first`) AS `_replaced`
FROM `placed` WHERE CASE WHEN `_origin` IN ('anchor', 'target')
  THEN `_goes_to` <> 'target' OR NOT ((`_first`, `_end`) <=> (`_old_first`, `_old_end`))
  WHEN `_origin` = 'aux' THEN `_goes_to` <> 'aux' ELSE `_origin` = 'new' OR `_goes_to` <> 'nowhere' END;
-- tag 2/2: send the stored events that gave way nowhere
INSERT INTO `__scd2c_tagged`
SELECT `id`, `_seq`, `_origin`, `_arrival`, `_deleted`, `name`, `_old_first`, `_old_end`, NULL, NULL, 'nowhere',
  FALSE AS `_replaced`
FROM `__scd2c_losers` WHERE `_origin` IN ('target', 'aux');

-- merge-aux 1/3: for undo, keep the other events that gave way
INSERT INTO `people__scd2c_undo`
  (`id`, `__scd2c_seq`, `__scd2c_batch`, `__scd2c_deleted`, `name`, `__scd2c_arrival`, `__scd2c_until`)
SELECT `id`, `_seq`, IF(`_origin` = 'new', @scd2c_batch, `_arrival`), `_deleted`, `name`, 9223372036854775807,
  @scd2c_batch
FROM `__scd2c_losers` WHERE `_origin` IN ('target', 'aux');
-- merge-aux 2/3: remove the aux rows that are promoted to the target or no longer needed
DELETE t FROM `__scd2c_tagged` AS s STRAIGHT_JOIN `people__scd2c_aux` AS t FORCE INDEX (PRIMARY)
WHERE s.`_origin` = 'aux' AND t.`id` = s.`id` AND t.`__scd2c_seq` = s.`_seq`;
-- merge-aux 3/3: add the no-op upserts and tombstones, and the rows demoted from the target
INSERT INTO `people__scd2c_aux` (`id`, `__scd2c_deleted`, `name`, `__scd2c_seq`, `__scd2c_batch`)
SELECT `id`, `_deleted`, `name`, `_seq`, IF(`_origin` = 'new', @scd2c_batch, `_arrival`) FROM `__scd2c_tagged`
WHERE `_goes_to` = 'aux';

-- merge-target 1/1: take out the rows that are demoted or changed, and write the new and changed ones
DELETE t FROM `__scd2c_tagged` AS s STRAIGHT_JOIN `people` AS t FORCE INDEX (PRIMARY)
WHERE s.`_origin` IN ('anchor', 'target') AND t.`id` = s.`id` AND t.`__START_AT` = s.`_old_first` AND NOT s.`_replaced`;
UPDATE `__scd2c_tagged` AS s STRAIGHT_JOIN `people` AS t FORCE INDEX (PRIMARY) SET t.`__END_AT` = s.`_end`
WHERE s.`_goes_to` = 'target' AND s.`_replaced` AND t.`id` = s.`id` AND t.`__START_AT` = s.`_old_first`;
INSERT INTO `people` (`id`, `name`, `__START_AT`, `__END_AT`, `__scd2c_seq`, `__scd2c_batch`)
SELECT `id`, `name`, `_first`, `_end`, `_seq`, IF(`_origin` = 'new', @scd2c_batch, `_arrival`) FROM `__scd2c_tagged`
WHERE `_goes_to` = 'target' AND NOT `_replaced`
ON DUPLICATE KEY UPDATE `name` = VALUES(`name`), `__END_AT` = VALUES(`__END_AT`), `__scd2c_seq` = VALUES(`__scd2c_seq`),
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
