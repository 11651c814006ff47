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
SELECT 3, '26f5edfbb98c4f87bf4cd7ef88f4d11de2ab31a6348d5f0df4320646a45e6d86',
  '{"target":{"name":"people"},"scd":2,"columns":[{"name":"id","type":"bigint",'
    '"stored":true},{"name":"name","type":"text","stored":true,"tracked":true},'
    '{"name":"city","type":"text","stored":true},{"name":"seq","type":"bigint"},'
    '{"name":"op","type":"text"}],"keys":["id"],"sequence_by":[{"text":"\\"seq\\""}],'
    '"delete_when":{"text":"\\"op\\" = ''D''"},"output":{"start":"__START_AT",'
    '"end":"__END_AT"}}'
FROM `known` WHERE `stored` = 0;
-- prepare 4/19: refuse a flow whose stored meaning is another
INSERT INTO `__scd2c_refusal` (`message`)
SELECT 'the stored meaning of people is not the one that this SQL was compiled for; run '
  'scd2c migrate, then compile again with --db'
FROM `people__scd2c_flow` WHERE `migration` IS NOT NULL OR `format_version` > 3
  OR `fingerprint` <> '26f5edfbb98c4f87bf4cd7ef88f4d11de2ab31a6348d5f0df4320646a45e6d86';
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- prepare 5/19: upgrade a flow of an earlier format
UPDATE `people__scd2c_flow` AS t SET t.`format_version` = 3 WHERE t.`format_version` < 3;
-- prepare 6/19: one row for each version
CREATE TABLE IF NOT EXISTS `people` (`id` BIGINT, `name` LONGTEXT, `city` LONGTEXT, `__START_AT` BIGINT,
  `__END_AT` BIGINT, `__scd2c_seq` BIGINT NOT NULL, `__scd2c_batch` BIGINT NOT NULL, PRIMARY KEY (`id`, `__START_AT`),
  KEY (`__scd2c_batch`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 7/19: the events that the target does not show: no-op upserts and tombstones
CREATE TABLE IF NOT EXISTS `people__scd2c_aux` (`id` BIGINT, `__scd2c_seq` BIGINT, `__scd2c_deleted` BOOLEAN NOT NULL,
  `name` LONGTEXT, `city` LONGTEXT, `__scd2c_batch` BIGINT NOT NULL, PRIMARY KEY (`id`, `__scd2c_seq`),
  KEY (`__scd2c_batch`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 8/19: the events that target and aux have dropped, for undo
CREATE TABLE IF NOT EXISTS `people__scd2c_undo` (`id` BIGINT, `__scd2c_seq` BIGINT, `__scd2c_batch` BIGINT,
  `__scd2c_arrival` BIGINT, `__scd2c_until` BIGINT NOT NULL, `__scd2c_repeats` BIGINT, `__scd2c_deleted` BOOLEAN,
  `name` LONGTEXT, `city` LONGTEXT, PRIMARY KEY (`id`, `__scd2c_seq`, `__scd2c_batch`, `__scd2c_arrival`)) ENGINE=InnoDB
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
-- in case this session has made the work tables before
DROP TEMPORARY TABLE IF EXISTS `__scd2c_input`, `__scd2c_events`, `__scd2c_current`, `__scd2c_reach`, `__scd2c_tagged`,
  `__scd2c_ties`, `__scd2c_losers`;
-- prepare 12/19: a work table for the batch as it came
CREATE TEMPORARY TABLE `__scd2c_input` (`_arrival` BIGINT, `_problem` LONGTEXT, `id` BIGINT, `name` LONGTEXT,
  `city` LONGTEXT, `seq` BIGINT, `op` LONGTEXT, PRIMARY KEY (`_arrival`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 13/19: a work table for the batch's events, and the stored ones that they can affect
CREATE TEMPORARY TABLE `__scd2c_events` (`id` BIGINT, `_seq` BIGINT, `_origin` ENUM('anchor', 'aux', 'new', 'target'),
  `_arrival` BIGINT, `_deleted` BOOLEAN NOT NULL, `name` LONGTEXT, `city` LONGTEXT, `_old_first` BIGINT,
  `_old_end` BIGINT, PRIMARY KEY (`id`, `_seq`, `_origin`, `_arrival`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 14/19: a work table for the current rows of the batch's keys
CREATE TEMPORARY TABLE `__scd2c_current` (`id` BIGINT, `_seq` BIGINT NOT NULL,
  `_origin` ENUM('anchor', 'aux', 'new', 'target') NOT NULL, `_arrival` BIGINT NOT NULL, `_deleted` BOOLEAN NOT NULL,
  `name` LONGTEXT, `city` LONGTEXT, `_old_first` BIGINT, `_old_end` BIGINT, PRIMARY KEY (`id`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 15/19: a work table for the neighbours of each key's late events
CREATE TEMPORARY TABLE `__scd2c_reach` (`id` BIGINT, `_low` BIGINT, `_high` BIGINT, `_from` BIGINT, `_to` BIGINT,
  `_aux_from` BIGINT, `_aux_to` BIGINT, PRIMARY KEY (`id`) USING BTREE);
-- prepare 16/19: a work table for the events that must be written or removed
CREATE TEMPORARY TABLE `__scd2c_tagged` (`id` BIGINT, `_seq` BIGINT, `_origin` ENUM('anchor', 'aux', 'new', 'target'),
  `_arrival` BIGINT, `_deleted` BOOLEAN NOT NULL, `name` LONGTEXT, `city` LONGTEXT, `_old_first` BIGINT,
  `_old_end` BIGINT, `_first` BIGINT, `_end` BIGINT, `_goes_to` ENUM('aux', 'nowhere', 'target') NOT NULL,
  `_replaced` BOOLEAN NOT NULL, PRIMARY KEY (`id`, `_seq`, `_origin`, `_arrival`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 17/19: a work table for the keys and sequences that several events share
CREATE TEMPORARY TABLE `__scd2c_ties` (`id` BIGINT, `_seq` BIGINT, PRIMARY KEY (`id`, `_seq`) USING BTREE);
-- prepare 18/19: a work table for the events that give way to another
CREATE TEMPORARY TABLE `__scd2c_losers` (`id` BIGINT, `_seq` BIGINT, `_origin` ENUM('anchor', 'aux', 'new', 'target'),
  `_arrival` BIGINT, `_deleted` BOOLEAN NOT NULL, `name` LONGTEXT, `city` LONGTEXT, `_old_first` BIGINT,
  `_old_end` BIGINT, `_fate` VARCHAR(9) NOT NULL, `_differences` LONGTEXT, `_rival` BIGINT, `_original` BIGINT,
  `_previous` BIGINT, PRIMARY KEY (`id`, `_seq`, `_origin`, `_arrival`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 19/19: the batch's id, the digest of its content if it has one, and where it comes from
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
  ELSE 'the sequence column "seq" is NULL' END,
  '; correct the row or the spec, or set on_bad_row: quarantine to apply the other rows')
FROM `__scd2c_input` WHERE `_problem` IS NOT NULL OR `id` IS NULL OR `seq` IS NULL ORDER BY `_arrival` LIMIT 1;
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- reconcile 2/10: take the batch's upserts, and then any deletes without their values
INSERT INTO `__scd2c_events`
SELECT `id`, `seq`, 'new', `_arrival`, FALSE AS `_deleted`, `name`, `city`, NULL, NULL FROM `__scd2c_input`
WHERE NOT COALESCE(`op` = 'D', FALSE);
INSERT INTO `__scd2c_events`
SELECT `id`, `seq`, 'new', `_arrival`, TRUE AS `_deleted`, NULL, NULL, NULL, NULL FROM `__scd2c_input`
WHERE COALESCE(`op` = 'D', FALSE);
-- reconcile 3/10: find each key's current row. It is an anchor if the key is plain, with just one new event, after it
INSERT INTO `__scd2c_current` WITH `touched` AS (
  SELECT e.`id`, MIN(e.`_seq`) AS `_seq`, COUNT(*) = 1 AS `_alone`,
    (SELECT n.`__START_AT` FROM `people` AS n WHERE n.`id` = e.`id` ORDER BY n.`id` DESC, n.`__START_AT` DESC LIMIT 1)
      AS `_start`
  FROM `__scd2c_events` AS e GROUP BY e.`id`)
SELECT t.`id`, t.`__scd2c_seq`, IF(k.`_alone` AND t.`__scd2c_seq` < k.`_seq`, 'anchor', 'target') AS `_origin`,
  t.`__scd2c_batch`, FALSE AS `_deleted`, t.`name`, t.`city`, t.`__START_AT`, t.`__END_AT`
FROM `touched` AS k STRAIGHT_JOIN `people` AS t FORCE INDEX (PRIMARY) ON t.`id` = k.`id` AND t.`__START_AT` = k.`_start`
WHERE t.`__END_AT` IS NULL;
-- reconcile 4/10: find the versions and the aux rows just before and just after each key's late events
INSERT INTO `__scd2c_reach` WITH `late_keys` AS (
  SELECT e.`id`, MIN(e.`_seq`) AS `_low`, MAX(e.`_seq`) AS `_high` FROM `__scd2c_events` AS e
  LEFT JOIN `__scd2c_current` AS c FORCE INDEX (PRIMARY) ON c.`id` = e.`id`
  WHERE e.`_seq` <= COALESCE(c.`_seq`, e.`_seq`) GROUP BY e.`id`)
SELECT k.*, (SELECT n.`__START_AT` FROM `people` AS n WHERE n.`id` = k.`id` AND n.`__START_AT` < k.`_low`
  ORDER BY n.`id` DESC, n.`__START_AT` DESC LIMIT 1) AS `_from`,
  (SELECT n.`__START_AT` FROM `people` AS n WHERE n.`id` = k.`id` AND n.`__START_AT` > k.`_high`
    ORDER BY n.`id`, n.`__START_AT` LIMIT 1) AS `_to`,
  (SELECT n.`__scd2c_seq` FROM `people__scd2c_aux` AS n WHERE n.`id` = k.`id` AND n.`__scd2c_seq` < k.`_low`
    ORDER BY n.`id` DESC, n.`__scd2c_seq` DESC LIMIT 1) AS `_aux_from`,
  (SELECT n.`__scd2c_seq` FROM `people__scd2c_aux` AS n WHERE n.`id` = k.`id` AND n.`__scd2c_seq` > k.`_high`
    ORDER BY n.`id`, n.`__scd2c_seq` LIMIT 1) AS `_aux_to`
FROM `late_keys` AS k;

-- tag 1/3: a plain key's current row gets an end, or if nothing tracked changes it gives its place to the new event
INSERT INTO `__scd2c_tagged`
SELECT c.*, c.`_old_first`, e.`_seq`, IF(e.`_deleted` OR NOT (e.`name` <=> c.`name`), 'target', 'aux') AS `_goes_to`,
  TRUE AS `_replaced`
FROM `__scd2c_events` AS e
STRAIGHT_JOIN `__scd2c_current` AS c FORCE INDEX (PRIMARY) ON c.`id` = e.`id` AND c.`_origin` = 'anchor';
INSERT INTO `__scd2c_tagged`
SELECT e.*, IF(e.`_deleted` OR NOT (e.`name` <=> c.`name`), e.`_seq`, c.`_old_first`) AS `_first`, NULL,
  IF(NOT e.`_deleted`, 'target', 'aux') AS `_goes_to`, FALSE AS `_replaced`
FROM `__scd2c_events` AS e
STRAIGHT_JOIN `__scd2c_current` AS c FORCE INDEX (PRIMARY) ON c.`id` = e.`id` AND c.`_origin` = 'anchor';
DELETE t FROM `__scd2c_current` AS s STRAIGHT_JOIN `__scd2c_events` AS t FORCE INDEX (PRIMARY)
WHERE t.`id` = s.`id` AND s.`_origin` = 'anchor';

-- reconcile 5/10: for the other keys, gather the current rows
INSERT INTO `__scd2c_events` SELECT * FROM `__scd2c_current` WHERE `_origin` = 'target';
-- reconcile 6/10: the closed versions in reach
INSERT INTO `__scd2c_events`
SELECT t.`id`, t.`__scd2c_seq`, 'target', t.`__scd2c_batch`, FALSE AS `_deleted`, t.`name`, t.`city`, t.`__START_AT`,
  t.`__END_AT`
FROM `__scd2c_reach` AS r STRAIGHT_JOIN `people` AS t FORCE INDEX (PRIMARY) ON t.`id` = r.`id`
WHERE t.`__START_AT` BETWEEN COALESCE(r.`_from`, r.`_low`) AND COALESCE(r.`_to`, r.`_high`)
  AND t.`__END_AT` IS NOT NULL;
-- reconcile 7/10: and the aux rows in reach, with the start of the version that the earliest may belong to
INSERT INTO `__scd2c_events`
SELECT a.`id`, a.`__scd2c_seq`, 'aux', a.`__scd2c_batch`, a.`__scd2c_deleted`, a.`name`, a.`city`, r.`_from`, NULL
FROM `__scd2c_reach` AS r STRAIGHT_JOIN `people__scd2c_aux` AS a FORCE INDEX (PRIMARY) ON a.`id` = r.`id`
WHERE a.`__scd2c_seq` BETWEEN COALESCE(r.`_aux_from`, r.`_low`) AND COALESCE(r.`_aux_to`, r.`_high`)
  AND COALESCE(a.`__scd2c_seq` BETWEEN r.`_from` AND r.`_to`, TRUE);
-- reconcile 8/10: find the events that share a key and a sequence
INSERT INTO `__scd2c_ties` SELECT `id`, `_seq` FROM `__scd2c_events` GROUP BY `id`, `_seq` HAVING COUNT(*) > 1;
-- reconcile 9/10: take out the losers of each tie: a delete beats an upsert; else a stored event beats its repeat
INSERT INTO `__scd2c_losers` WITH `ranked` AS (
  SELECT e.*, ROW_NUMBER() OVER tie AS `_rank`, e.`_deleted` = FIRST_VALUE(e.`_deleted`) OVER tie AS `_same_kind`,
    CONCAT_WS(', ', IF(NOT (e.`name` <=> FIRST_VALUE(e.`name`) OVER tie), '"name"', NULL),
      IF(NOT (e.`city` <=> FIRST_VALUE(e.`city`) OVER tie), '"city"', NULL)) AS `_differences`,
    FIRST_VALUE(IF(e.`_origin` = 'new', e.`_arrival`, NULL)) OVER tie AS `_rival`,
    FIRST_VALUE(IF(e.`_origin` = 'new', @scd2c_batch, e.`_arrival`)) OVER tie AS `_original`
  FROM `__scd2c_ties` AS t
  STRAIGHT_JOIN `__scd2c_events` AS e FORCE INDEX (PRIMARY) ON e.`id` = t.`id` AND e.`_seq` = t.`_seq`
  WINDOW tie AS (PARTITION BY e.`id`, e.`_seq` ORDER BY e.`_deleted` DESC, e.`_origin` = 'new', e.`_arrival`))
SELECT `id`, `_seq`, `_origin`, `_arrival`, `_deleted`, `name`, `city`, `_old_first`, `_old_end`,
  CASE WHEN NOT `_same_kind` THEN 'overruled' WHEN `_differences` = '' THEN 'repeat' ELSE 'conflict' END AS `_fate`,
  `_differences`, `_rival`, IF(`_same_kind` AND `_differences` = '', `_original`, NULL) AS `_original`,
  (SELECT `batch` FROM `people__scd2c_ledger` WHERE `kind` = 'events' ORDER BY `batch` DESC LIMIT 1) AS `_previous`
FROM `ranked` WHERE `_rank` > 1;
DELETE t FROM `__scd2c_losers` AS s STRAIGHT_JOIN `__scd2c_events` AS t FORCE INDEX (PRIMARY)
WHERE t.`id` = s.`id` AND t.`_seq` = s.`_seq` AND t.`_origin` = s.`_origin` AND t.`_arrival` = s.`_arrival`;
-- reconcile 10/10: refuse the batch if two upserts of a tie differ
INSERT INTO `__scd2c_refusal` (`message`)
SELECT CONCAT('two upserts for id = ', CAST(`id` AS CHAR), ' at seq = ', CAST(`_seq` AS CHAR), ' differ in ',
  `_differences`, IF(`_origin` <> 'new' OR `_rival` IS NULL, ' (one came in an earlier batch)', ''),
  '; add a column that orders them to sequence_by, or set on_tie: last to let the '
    'later arrival win; if an earlier batch was wrong, scd2c undo takes it back')
FROM `__scd2c_losers` WHERE `_fate` = 'conflict' ORDER BY `id`, `_seq`, `_origin`, `_arrival` LIMIT 1;
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;

-- tag 2/3: send the last event of each run to the target, and all others to aux; keep only what changes
INSERT INTO `__scd2c_tagged` WITH `marked` AS (
  SELECT *, LEAD(`_seq`) OVER by_key AS `_next`, LEAD(`_old_first`) OVER by_key AS `_next_old_first`,
    FIRST_VALUE(COALESCE(`_old_first`, `_seq`)) OVER by_key AS `_key_first`,
    `_deleted` OR COALESCE(LEAD(`_deleted`) OVER by_key, TRUE) OR NOT (`name` <=> LEAD(`name`) OVER by_key)
      OR COALESCE(`_old_end` < LEAD(`_seq`) OVER by_key, FALSE) AS `_ends_run`
  FROM `__scd2c_events` WINDOW by_key AS (PARTITION BY `id` ORDER BY `_seq`)),
`placed` AS (
  SELECT `id`, `_seq`, `_origin`, `_arrival`, `_deleted`, `name`, `city`, `_old_first`, `_old_end`,
    COALESCE(LAG(IF(`_next_old_first` > `_seq`, `_next_old_first`, `_next`)) OVER run_ends, `_key_first`) AS `_first`,
    IF(`_next` <= `_old_end`, `_next`, COALESCE(`_old_end`, `_next`)) AS `_end`,
    IF(`_ends_run` AND NOT `_deleted`, 'target', 'aux') AS `_goes_to`
  FROM `marked` WINDOW run_ends AS (PARTITION BY `id` ORDER BY `_ends_run` DESC, `_seq`))
SELECT *, `_origin` = 'target' AND `_goes_to` = 'target' AND `_first` <=> `_old_first` AS `_replaced` FROM `placed`
WHERE `_goes_to` <> `_origin` OR (`_origin` = 'target' AND NOT ((`_first`, `_end`) <=> (`_old_first`, `_old_end`)));
-- tag 3/3: send the stored events that gave way nowhere
INSERT INTO `__scd2c_tagged`
SELECT `id`, `_seq`, `_origin`, `_arrival`, `_deleted`, `name`, `city`, `_old_first`, `_old_end`, NULL, NULL, 'nowhere',
  FALSE AS `_replaced`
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
INSERT INTO `people__scd2c_undo`
  (`id`, `__scd2c_seq`, `__scd2c_batch`, `__scd2c_deleted`, `name`, `city`, `__scd2c_arrival`, `__scd2c_until`)
SELECT `id`, `_seq`, IF(`_origin` = 'new', @scd2c_batch, `_arrival`), `_deleted`, `name`, `city`,
  IF(`_origin` = 'new', `_arrival`, 9223372036854775807), @scd2c_batch
FROM `__scd2c_losers` WHERE `_origin` IN ('target', 'aux') OR (`_origin` = 'new' AND `_original` IS NULL);
-- merge-aux 3/4: remove the aux rows that are promoted to the target or no longer needed
DELETE t FROM `__scd2c_tagged` AS s STRAIGHT_JOIN `people__scd2c_aux` AS t FORCE INDEX (PRIMARY)
WHERE s.`_origin` = 'aux' AND t.`id` = s.`id` AND t.`__scd2c_seq` = s.`_seq`;
-- merge-aux 4/4: add the no-op upserts and tombstones, and the rows demoted from the target
INSERT INTO `people__scd2c_aux` (`id`, `__scd2c_deleted`, `name`, `city`, `__scd2c_seq`, `__scd2c_batch`)
SELECT `id`, `_deleted`, `name`, `city`, `_seq`, IF(`_origin` = 'new', @scd2c_batch, `_arrival`) FROM `__scd2c_tagged`
WHERE `_goes_to` = 'aux';

-- merge-target 1/1: take out the rows that are demoted or changed, and write the new and changed ones
DELETE t FROM `__scd2c_tagged` AS s STRAIGHT_JOIN `people` AS t FORCE INDEX (PRIMARY)
WHERE s.`_origin` IN ('anchor', 'target') AND t.`id` = s.`id` AND t.`__START_AT` = s.`_old_first` AND NOT s.`_replaced`;
UPDATE `__scd2c_tagged` AS s STRAIGHT_JOIN `people` AS t FORCE INDEX (PRIMARY) SET t.`__END_AT` = s.`_end`
WHERE s.`_goes_to` = 'target' AND s.`_replaced` AND t.`id` = s.`id` AND t.`__START_AT` = s.`_old_first`;
INSERT INTO `people` (`id`, `name`, `city`, `__START_AT`, `__END_AT`, `__scd2c_seq`, `__scd2c_batch`)
SELECT `id`, `name`, `city`, `_first`, `_end`, `_seq`, IF(`_origin` = 'new', @scd2c_batch, `_arrival`)
FROM `__scd2c_tagged` WHERE `_goes_to` = 'target' AND NOT `_replaced`
ON DUPLICATE KEY UPDATE `name` = VALUES(`name`), `city` = VALUES(`city`), `__END_AT` = VALUES(`__END_AT`),
  `__scd2c_seq` = VALUES(`__scd2c_seq`), `__scd2c_batch` = VALUES(`__scd2c_batch`);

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
