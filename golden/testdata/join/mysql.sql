-- The SCD type 2 joined flow dim_customer, keyed by id, for mysql. Written by scd2c.
--
-- Each run of this script brings the flow up to date with its inputs, as one batch.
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
WITH attempt AS (SELECT GET_LOCK(SHA2(LOWER(CONCAT('scd2c ', DATABASE(), '.dim_customer')), 224), 60) = 1 AS ok)
SELECT 'another process is writing to this flow; try again when it has finished' FROM attempt WHERE ok IS NOT TRUE;
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;

-- prepare 1/22: refuse customers if its stored meaning is another
INSERT INTO `__scd2c_refusal` (`message`)
SELECT 'the stored meaning of customers is not the one that this SQL was compiled for; run '
  'the command again; for a script, compile again with --db'
FROM `customers__scd2c_flow` WHERE `migration` IS NOT NULL OR `format_version` > 3
  OR `fingerprint` <> '2a101e6aec725754d10f88e6e91681612ad1a598483133816153e61d470d9f19';
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- prepare 2/22: refuse plans if its stored meaning is another
INSERT INTO `__scd2c_refusal` (`message`)
SELECT 'the stored meaning of plans is not the one that this SQL was compiled for; run the '
  'command again; for a script, compile again with --db'
FROM `plans__scd2c_flow` WHERE `migration` IS NOT NULL OR `format_version` > 3
  OR `fingerprint` <> '566814f541dbea8eb251950dd1f7838f6ca61eb34da4290c544632d02c54664e';
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- prepare 3/22: refuse a table that is not this flow's, and a flow that has lost a table
INSERT INTO `__scd2c_refusal` (`message`) WITH `columns_found` AS (
  SELECT COUNT(IF(LOWER(`table_name`) = 'dim_customer__scd2c_flow', 1, NULL)) AS `flow`,
    COUNT(IF(LOWER(`table_name`) = 'dim_customer__scd2c_ledger', 1, NULL)) AS `ledger`,
    COUNT(IF(LOWER(`table_name`) = 'dim_customer', 1, NULL)) AS `target`,
    COUNT(IF(LOWER(`table_name`) = 'dim_customer' AND `column_name` = '__scd2c_batch', 1, NULL)) AS `target_mark`,
    COUNT(IF(LOWER(`table_name`) = 'dim_customer__scd2c_inputs', 1, NULL)) AS `aux`
  FROM `information_schema`.`columns` WHERE (table_schema = DATABASE()
    AND table_name IN
      ('dim_customer__scd2c_flow', 'dim_customer__scd2c_ledger', 'dim_customer', 'dim_customer__scd2c_inputs')))
SELECT CONCAT(CASE WHEN `target` > 0 AND (`target_mark` = 0 OR `flow` = 0)
  THEN 'the table dim_customer exists and is not this flow''s'
  WHEN `target` = 0 AND `ledger` > 0 THEN 'the flow''s table dim_customer has been dropped'
  ELSE 'the flow''s table dim_customer__scd2c_inputs has been dropped' END,
  '; choose another name; scd2c adopt takes over an existing history, and scd2c reset '
    'starts a flow again; scd2c migrate follows a change of state_schema')
FROM `columns_found`
WHERE (`target` > 0 AND (`target_mark` = 0 OR `flow` = 0)) OR (`ledger` > 0 AND (`target` = 0 OR `aux` = 0));
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- prepare 4/22: the flow's meaning, which later runs must share
CREATE TABLE IF NOT EXISTS `dim_customer__scd2c_flow` (`format_version` BIGINT, `fingerprint` VARCHAR(64) NOT NULL,
  `meaning` LONGTEXT NOT NULL, `migration` LONGTEXT, PRIMARY KEY (`format_version`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 5/22: if the flow is new, store its meaning
INSERT INTO `dim_customer__scd2c_flow` (`format_version`, `fingerprint`, `meaning`)
WITH `known` AS (SELECT COUNT(*) AS `stored` FROM `dim_customer__scd2c_flow`)
SELECT 3, '9175e203fdbf53382b9f74ee226122326cf4f3746796258923923f4e48d09686',
  '{"target":{"name":"dim_customer"},"scd":2,"columns":[{"name":"id","type":"bigint",'
    '"stored":true},{"name":"plan","type":"text","stored":true,"tracked":true},'
    '{"name":"name","type":"text","stored":true}],"keys":["id"],"join":{"inputs":[{"targe'
    't":{"name":"customers"}},{"alias":"plan","target":{"name":"plans"},'
    '"on":[{"name":"id","text":"\\"plan_id\\""}]}],"time":"date","select":[{"name":"plan"'
    ',"text":"\\"plan\\".\\"name\\""}],"latest":[{"name":"name","text":"\\"name\\""}]},'
    '"output":{"start":"__START_AT","end":"__END_AT","surrogate_key":"customer_key"}}'
FROM `known` WHERE `stored` = 0;
-- prepare 6/22: refuse a flow whose stored meaning is another
INSERT INTO `__scd2c_refusal` (`message`)
SELECT 'the stored meaning of dim_customer is not the one that this SQL was compiled for; '
  'run scd2c migrate, then compile again with --db'
FROM `dim_customer__scd2c_flow` WHERE `migration` IS NOT NULL OR `format_version` > 3
  OR `fingerprint` <> '9175e203fdbf53382b9f74ee226122326cf4f3746796258923923f4e48d09686';
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- prepare 7/22: upgrade a flow of an earlier format
UPDATE `dim_customer__scd2c_flow` AS t SET t.`format_version` = 3 WHERE t.`format_version` < 3;
-- prepare 8/22: one row for each version
CREATE TABLE IF NOT EXISTS `dim_customer` (`id` BIGINT, `plan` LONGTEXT, `name` LONGTEXT, `__START_AT` DATE,
  `__END_AT` DATE, `customer_key` VARCHAR(32), `__scd2c_batch` BIGINT NOT NULL, PRIMARY KEY (`id`, `__START_AT`))
  ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 9/22: how far each source has been read
CREATE TABLE IF NOT EXISTS `dim_customer__scd2c_positions`
  (`source` VARCHAR(64), `position` LONGTEXT NOT NULL, PRIMARY KEY (`source`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 10/22: the last batch of each input that the target shows
CREATE TABLE IF NOT EXISTS `dim_customer__scd2c_inputs`
  (`flow` VARCHAR(200), `batch` BIGINT NOT NULL, `token` VARCHAR(64) NOT NULL, PRIMARY KEY (`flow`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 11/22: one row for each batch applied
CREATE TABLE IF NOT EXISTS `dim_customer__scd2c_ledger` (`batch` BIGINT, `batch_id` VARCHAR(255) NOT NULL,
  `kind` VARCHAR(9) NOT NULL, `token` VARCHAR(64) NOT NULL, `applied_at` DATETIME(6) NOT NULL, `content` VARCHAR(64),
  `source` LONGTEXT, `only_for_sink` VARCHAR(64), `events` BIGINT, `skipped` BIGINT, `quarantined` BIGINT,
  `too_old` BIGINT, `forgotten` BIGINT, `repeated` BIGINT, `overruled` BIGINT, `late` BIGINT, `opened` BIGINT,
  `closed` BIGINT, `corrected` BIGINT, UNIQUE (`batch_id`), PRIMARY KEY (`batch`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 12/22: the joined flows that read this one, and how far
CREATE TABLE IF NOT EXISTS `customers__scd2c_readers`
  (`flow` VARCHAR(200), `batch` BIGINT NOT NULL, `spec` LONGTEXT, PRIMARY KEY (`flow`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
INSERT INTO `customers__scd2c_readers` (`flow`, `batch`)
WITH `known` AS (SELECT COUNT(*) AS `listed` FROM `customers__scd2c_readers` WHERE `flow` = 'dim_customer')
SELECT 'dim_customer', 0 FROM `known` WHERE `listed` = 0;
-- prepare 13/22: the keys that each batch changed, for the joined flows that read this one
CREATE TABLE IF NOT EXISTS `customers__scd2c_touched` (`__scd2c_batch` BIGINT, `__scd2c_row` BIGINT, `id` BIGINT,
  `__scd2c_since` DATE, `__scd2c_from` DATE, `__scd2c_to` DATE, PRIMARY KEY (`__scd2c_batch`, `__scd2c_row`))
  ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 14/22: the joined flows that read this one, and how far
CREATE TABLE IF NOT EXISTS `plans__scd2c_readers`
  (`flow` VARCHAR(200), `batch` BIGINT NOT NULL, `spec` LONGTEXT, PRIMARY KEY (`flow`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
INSERT INTO `plans__scd2c_readers` (`flow`, `batch`)
WITH `known` AS (SELECT COUNT(*) AS `listed` FROM `plans__scd2c_readers` WHERE `flow` = 'dim_customer')
SELECT 'dim_customer', 0 FROM `known` WHERE `listed` = 0;
-- prepare 15/22: the keys that each batch changed, for the joined flows that read this one
CREATE TABLE IF NOT EXISTS `plans__scd2c_touched` (`__scd2c_batch` BIGINT, `__scd2c_row` BIGINT, `id` BIGINT,
  `__scd2c_since` DATE, `__scd2c_from` DATE, `__scd2c_to` DATE, PRIMARY KEY (`__scd2c_batch`, `__scd2c_row`))
  ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 16/22: an index on plan_id of customers, to follow a change of plan
SET @scd2c_index = IF(EXISTS (
  SELECT 1 FROM `information_schema`.`statistics`
  WHERE (table_schema = DATABASE() AND table_name = 'customers') AND index_name = 'customers__scd2c_join_a427196b'),
  'DO 0', 'CREATE INDEX `customers__scd2c_join_a427196b` ON `customers` (`plan_id`)');
PREPARE scd2c_index FROM @scd2c_index;
EXECUTE scd2c_index;
-- in case this session has made the work tables before
DROP TEMPORARY TABLE IF EXISTS `__scd2c_changed_1`, `__scd2c_keys`, `__scd2c_tiles_1`, `__scd2c_joined`,
  `__scd2c_tagged`;
-- prepare 17/22: a work table for the keys of plan that have changed, and when
CREATE TEMPORARY TABLE `__scd2c_changed_1`
  (`_key_1` BIGINT, `_from` DATE, `_to` DATE, PRIMARY KEY (`_key_1`) USING BTREE);
-- prepare 18/22: a work table for the keys whose rows can have changed
CREATE TEMPORARY TABLE `__scd2c_keys` (`id` BIGINT, PRIMARY KEY (`id`) USING BTREE);
-- prepare 19/22: a work table for the versions of plan, and rows of NULLs for the times between and around them
CREATE TEMPORARY TABLE `__scd2c_tiles_1` (`_key_1` BIGINT, `_version` DATE, `_part` BIGINT, `_from` DATE, `_to` DATE,
  `name` LONGTEXT, PRIMARY KEY (`_key_1`, `_version`, `_part`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 20/22: a work table for the rows that those keys should have
CREATE TEMPORARY TABLE `__scd2c_joined` (`id` BIGINT, `_first` DATE, `plan` LONGTEXT, `name` LONGTEXT, `_end` DATE,
  `_next` DATE, PRIMARY KEY (`id`, `_first`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 21/22: a work table for the rows that must be written or removed
CREATE TEMPORARY TABLE `__scd2c_tagged` (`id` BIGINT, `_first` DATE, `_origin` ENUM('anchor', 'new', 'target'),
  `_arrival` BIGINT NOT NULL, `plan` LONGTEXT, `name` LONGTEXT, `_old_end` DATE, `_end` DATE,
  `_goes_to` ENUM('aux', 'nowhere', 'target') NOT NULL, `_replaced` BOOLEAN NOT NULL,
  PRIMARY KEY (`id`, `_first`, `_origin`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
SET @scd2c_source = 'customers, plans';

-- everything up to COMMIT happens whole or not at all
BEGIN;

-- trace 1/7: keep the inputs from being altered until the commit
SELECT (
  WITH `held` AS (SELECT 0 AS `__scd2c_batch` FROM `customers` WHERE FALSE UNION ALL SELECT 0 FROM `plans` WHERE FALSE)
  SELECT COUNT(*) FROM `held`) INTO @scd2c_computed;

-- ledger 1/5: take the next batch number
SET @scd2c_batch = (SELECT COALESCE(MAX(`batch`), 0) + 1 FROM `dim_customer__scd2c_ledger`);

-- trace 2/7: the last batch of customers that the target shows, and the last that it has
SET @scd2c_shown_1 = (
  SELECT COALESCE(MAX(l.`batch`), 0) FROM `dim_customer__scd2c_inputs` AS i
  STRAIGHT_JOIN `customers__scd2c_ledger` AS l FORCE INDEX (PRIMARY) ON l.`batch` = i.`batch` AND l.`token` = i.`token`
  WHERE `flow` = 'customers');
SET @scd2c_last_1 =
  (SELECT `batch` FROM `customers__scd2c_ledger` WHERE NOT (`kind` IN ('seed', 'emit')) ORDER BY `batch` DESC LIMIT 1);
-- trace 3/7: the last batch of plans that the target shows, and the last that it has
SET @scd2c_shown_2 = (
  SELECT COALESCE(MAX(l.`batch`), 0) FROM `dim_customer__scd2c_inputs` AS i
  STRAIGHT_JOIN `plans__scd2c_ledger` AS l FORCE INDEX (PRIMARY) ON l.`batch` = i.`batch` AND l.`token` = i.`token`
  WHERE `flow` = 'plans');
SET @scd2c_last_2 =
  (SELECT `batch` FROM `plans__scd2c_ledger` WHERE NOT (`kind` IN ('seed', 'emit')) ORDER BY `batch` DESC LIMIT 1);
-- trace 4/7: refuse to follow a forget
INSERT INTO `__scd2c_refusal` (`message`) WITH `pending` AS (
  SELECT l.`batch` FROM `customers__scd2c_ledger` AS l WHERE l.`batch` > @scd2c_shown_1 AND l.`batch` <= @scd2c_last_1
    AND NOT (l.`kind` IN ('seed', 'emit')) AND l.`kind` = 'forget'
  UNION ALL SELECT l.`batch` FROM `plans__scd2c_ledger` AS l WHERE l.`batch` > @scd2c_shown_2
    AND l.`batch` <= @scd2c_last_2 AND NOT (l.`kind` IN ('seed', 'emit')) AND l.`kind` = 'forget')
SELECT 'an input has forgotten keys since the last batch; scd2c run takes the erased values '
  'out, and clears their copies'
FROM `pending` STRAIGHT_JOIN `dim_customer__scd2c_inputs` FORCE INDEX (PRIMARY) ON TRUE LIMIT 1;
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- trace 5/7: count the inputs' batches that left no record; if there is one, all keys are taken
SET @scd2c_rebuilds = (
  WITH `pending` AS (
    SELECT l.`batch` FROM `customers__scd2c_ledger` AS l
    LEFT JOIN `customers__scd2c_touched` AS r FORCE INDEX (PRIMARY)
      ON r.`__scd2c_batch` = l.`batch` AND r.`__scd2c_row` = 0
    WHERE l.`batch` > @scd2c_shown_1 AND l.`batch` <= @scd2c_last_1 AND NOT (l.`kind` IN ('seed', 'emit'))
      AND (r.`__scd2c_batch` IS NULL OR @scd2c_shown_1 = 0)
    UNION ALL SELECT l.`batch` FROM `plans__scd2c_ledger` AS l
    LEFT JOIN `plans__scd2c_touched` AS r FORCE INDEX (PRIMARY) ON r.`__scd2c_batch` = l.`batch` AND r.`__scd2c_row` = 0
    WHERE l.`batch` > @scd2c_shown_2 AND l.`batch` <= @scd2c_last_2 AND NOT (l.`kind` IN ('seed', 'emit'))
      AND (r.`__scd2c_batch` IS NULL OR @scd2c_shown_2 = 0))
  SELECT COUNT(*) FROM `pending`);
-- trace 6/7: the keys of plan that have changed, and when
INSERT INTO `__scd2c_changed_1` WITH `touched` AS (
  SELECT `id` AS `_key_1`, `__scd2c_from` AS `_from`, `__scd2c_to` AS `_to` FROM `plans__scd2c_touched`
  WHERE `__scd2c_batch` > @scd2c_shown_2 AND `__scd2c_batch` <= @scd2c_last_2 AND `__scd2c_row` > 0)
SELECT `_key_1`, MIN(`_from`) AS `_from`, IF(COUNT(`_to`) = COUNT(*), MAX(`_to`), NULL) AS `_to` FROM `touched`
GROUP BY `_key_1`;
-- trace 7/7: the keys whose rows can have changed
INSERT INTO `__scd2c_keys` WITH `touched` AS (
  SELECT `id` AS `_key_1` FROM `customers__scd2c_touched`
  WHERE `__scd2c_batch` > @scd2c_shown_1 AND `__scd2c_batch` <= @scd2c_last_1 AND `__scd2c_row` > 0
  UNION ALL SELECT f.`id` FROM `__scd2c_changed_1` AS c STRAIGHT_JOIN `customers` AS f ON f.`plan_id` = c.`_key_1`
  WHERE COALESCE(c.`_from` < f.`__END_AT`, TRUE) AND COALESCE(f.`__START_AT` < c.`_to`, TRUE)
  UNION ALL SELECT `id` FROM `customers` WHERE @scd2c_rebuilds > 0
  UNION ALL SELECT `id` FROM `dim_customer` WHERE @scd2c_rebuilds > 0)
SELECT DISTINCT `_key_1` AS `id` FROM `touched`;

-- join 1/2: the versions of plan, and rows of NULLs for the times between and around them
INSERT INTO `__scd2c_tiles_1` WITH `wanted` AS (
  SELECT DISTINCT f.`plan_id` AS `_key_1` FROM `__scd2c_keys` AS k
  STRAIGHT_JOIN `customers` AS f FORCE INDEX (PRIMARY) ON f.`id` = k.`id`),
`versions_1` AS (
  SELECT v.`id` AS `_key_1`, v.`__START_AT` AS `_version`, v.`__END_AT` AS `_until`,
    LEAD(v.`__START_AT`) OVER by_key AS `_next`, LAG(v.`__START_AT`) OVER by_key IS NULL AS `_is_first`, v.`name`
  FROM `wanted` AS w STRAIGHT_JOIN `plans` AS v FORCE INDEX (PRIMARY) ON v.`id` = w.`_key_1`
  WINDOW by_key AS (PARTITION BY v.`id` ORDER BY v.`__START_AT`)),
`parts_1` AS (SELECT 0 AS `_part` UNION ALL SELECT 1 UNION ALL SELECT 2)
SELECT `_key_1`, `_version`, `_part`,
  CASE WHEN `_part` = 0 THEN `_version` WHEN `_part` = 1 THEN `_until` END AS `_from`,
  CASE WHEN `_part` = 0 THEN `_until` WHEN `_part` = 1 THEN `_next` ELSE `_version` END AS `_to`,
  IF(`_part` = 0, `name`, NULL) AS `name`
FROM `versions_1` STRAIGHT_JOIN `parts_1` ON TRUE
WHERE `_part` = 0 OR (`_part` = 1 AND NOT (`_until` <=> `_next`)) OR (`_part` = 2 AND `_is_first`);
-- join 2/2: cut each key's time wherever an input changes, and merge the neighbours that are equal
INSERT INTO `__scd2c_joined` WITH `pieces` AS (
  SELECT f.`id`, GREATEST(COALESCE(f.`__START_AT`, j1.`_from`), COALESCE(j1.`_from`, f.`__START_AT`)) AS `_first`,
    LEAST(COALESCE(f.`__END_AT`, j1.`_to`), COALESCE(j1.`_to`, f.`__END_AT`)) AS `_end`, j1.`name` AS `plan`, f.`name`
  FROM `__scd2c_keys` AS k STRAIGHT_JOIN `customers` AS f FORCE INDEX (PRIMARY) ON f.`id` = k.`id`
  LEFT JOIN `__scd2c_tiles_1` AS j1 FORCE INDEX (PRIMARY) ON j1.`_key_1` = f.`plan_id`
  WHERE COALESCE(j1.`_from` < f.`__END_AT`, TRUE) AND COALESCE(f.`__START_AT` < j1.`_to`, TRUE)),
`marked` AS (
  SELECT `id`, `_first` AS `_last`, `_end`, `plan`, LEAD(`_first`) OVER by_time AS `_next`,
    FIRST_VALUE(`_first`) OVER by_time AS `_key_start`,
    `_end` IS NULL OR NOT (`_end` <=> LEAD(`_first`) OVER by_time)
      OR NOT (`plan` <=> LEAD(`plan`) OVER by_time) AS `_is_last`, FIRST_VALUE(`name`) OVER backwards AS `name`
  FROM `pieces`
  WINDOW by_time AS (PARTITION BY `id` ORDER BY `_first`), backwards AS (PARTITION BY `id` ORDER BY `_first` DESC))
SELECT `id`, COALESCE(LAG(`_next`) OVER by_time, `_key_start`) AS `_first`, `plan`, `name`, `_end`, `_next`
FROM `marked` WHERE `_is_last` WINDOW by_time AS (PARTITION BY `id` ORDER BY `_last`);
SET @scd2c_computed = (SELECT @scd2c_computed + COUNT(*) FROM `__scd2c_joined`);

-- compare 1/3: tag the stored rows that go, change or only get another end
INSERT INTO `__scd2c_tagged`
SELECT t.`id`, t.`__START_AT`, 'target', t.`__scd2c_batch`, t.`plan`, t.`name`, t.`__END_AT`, r.`_end`,
  IF(r.`id` IS NOT NULL AND r.`plan` <=> t.`plan` AND r.`name` <=> t.`name`, 'target', 'nowhere') AS `_goes_to`,
  r.`id` IS NOT NULL AS `_replaced`
FROM `__scd2c_keys` AS k STRAIGHT_JOIN `dim_customer` AS t FORCE INDEX (PRIMARY) ON t.`id` = k.`id`
LEFT JOIN `__scd2c_joined` AS r FORCE INDEX (PRIMARY) ON r.`id` = t.`id` AND r.`_first` = t.`__START_AT`
WHERE NOT (r.`id` IS NOT NULL AND r.`plan` <=> t.`plan` AND r.`name` <=> t.`name` AND r.`_end` <=> t.`__END_AT`);
-- compare 2/3: and the rows that are new or have other values
INSERT INTO `__scd2c_tagged`
SELECT r.`id`, r.`_first`, 'new', 0, r.`plan`, r.`name`, NULL, r.`_end`, 'target', FALSE AS `_replaced`
FROM `__scd2c_joined` AS r
LEFT JOIN `dim_customer` AS t FORCE INDEX (PRIMARY) ON r.`id` = t.`id` AND r.`_first` = t.`__START_AT`
WHERE NOT (t.`id` IS NOT NULL AND r.`plan` <=> t.`plan` AND r.`name` <=> t.`name`);
-- compare 3/3: refuse inputs that were not all seen at one moment
INSERT INTO `__scd2c_refusal` (`message`) WITH `later` AS (
  SELECT `batch` FROM `customers__scd2c_ledger` WHERE `batch` > @scd2c_last_1 AND NOT (`kind` IN ('seed', 'emit'))
  UNION ALL SELECT `batch` FROM `plans__scd2c_ledger`
  WHERE `batch` > @scd2c_last_2 AND NOT (`kind` IN ('seed', 'emit')))
SELECT 'an input has had a batch meanwhile; run the script again' FROM `later` LIMIT 1;
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;

-- ledger 2/5: note how far each input has been read
DELETE t FROM `dim_customer__scd2c_inputs` AS t;
INSERT INTO `dim_customer__scd2c_inputs` (`flow`, `batch`, `token`) WITH `read` AS (
  SELECT 'customers' AS `flow`, `batch`, `token` FROM `customers__scd2c_ledger` WHERE `batch` = @scd2c_last_1
  UNION ALL SELECT 'plans', `batch`, `token` FROM `plans__scd2c_ledger` WHERE `batch` = @scd2c_last_2)
SELECT * FROM `read`;

-- merge-target 1/1: take out the rows that go or change, and write the new and changed ones
DELETE t FROM `__scd2c_tagged` AS s STRAIGHT_JOIN `dim_customer` AS t FORCE INDEX (PRIMARY)
WHERE s.`_origin` IN ('anchor', 'target') AND t.`id` = s.`id` AND t.`__START_AT` = s.`_first` AND NOT s.`_replaced`;
UPDATE `__scd2c_tagged` AS s STRAIGHT_JOIN `dim_customer` AS t FORCE INDEX (PRIMARY) SET t.`__END_AT` = s.`_end`
WHERE s.`_goes_to` = 'target' AND s.`_replaced` AND t.`id` = s.`id` AND t.`__START_AT` = s.`_first`;
INSERT INTO `dim_customer` (`id`, `plan`, `name`, `__START_AT`, `__END_AT`, `customer_key`, `__scd2c_batch`)
SELECT `id`, `plan`, `name`, `_first`, `_end`,
  SUBSTRING(SHA2(CONCAT_WS(',', COALESCE(CAST(`id` AS CHAR), '-'), COALESCE(CAST(`_first` AS CHAR), '-')), 256), 1, 32),
  IF(`_origin` = 'new', @scd2c_batch, `_arrival`)
FROM `__scd2c_tagged` WHERE `_goes_to` = 'target' AND NOT `_replaced`
ON DUPLICATE KEY UPDATE `plan` = VALUES(`plan`), `name` = VALUES(`name`), `__END_AT` = VALUES(`__END_AT`),
  `customer_key` = VALUES(`customer_key`), `__scd2c_batch` = VALUES(`__scd2c_batch`);

-- ledger 3/5: enter the batch and its counts: the keys stop a second writer or go, and the token names it to sinks
INSERT INTO `dim_customer__scd2c_ledger`
  (`batch`, `batch_id`, `kind`, `token`, `applied_at`, `source`, `opened`, `closed`, `corrected`, `events`)
WITH `versions` AS (
  SELECT GREATEST(COUNT(IF(`_goes_to` = 'target', 1, NULL)) - COUNT(IF(`_origin` IN ('anchor', 'target'), 1, NULL)), 0)
    AS `opened`,
    GREATEST(COUNT(IF(`_goes_to` = 'target', `_end`, NULL)) - COUNT(`_old_end`), 0) AS `closed`,
    COUNT(IF(`_old_end` IS NOT NULL OR (`_origin` = 'target' AND `_goes_to` <> 'aux' AND NOT `_replaced`), 1, NULL))
      AS `corrected`, @scd2c_computed AS `events`
  FROM `__scd2c_tagged`)
SELECT @scd2c_batch, CONCAT('scd2c join ', CAST(@scd2c_batch AS CHAR)), 'join', SHA2(UUID(), 256), UTC_TIMESTAMP(6),
  @scd2c_source, `opened`, `closed`, `corrected`, `events`
FROM `versions`;

COMMIT;

-- ledger 4/5: tell customers how far it has been read
UPDATE `customers__scd2c_readers` AS t SET t.`batch` = @scd2c_last_1
WHERE t.`flow` = 'dim_customer' AND t.`batch` <> @scd2c_last_1;
-- ledger 5/5: tell plans how far it has been read
UPDATE `plans__scd2c_readers` AS t SET t.`batch` = @scd2c_last_2
WHERE t.`flow` = 'dim_customer' AND t.`batch` <> @scd2c_last_2;

-- prepare 22/22: an index on the surrogate key
SET @scd2c_index = IF(EXISTS (
  SELECT 1 FROM `information_schema`.`statistics`
  WHERE (table_schema = DATABASE() AND table_name = 'dim_customer') AND index_name = 'dim_customer__scd2c_ids'), 'DO 0',
  'CREATE INDEX `dim_customer__scd2c_ids` ON `dim_customer` (`customer_key`(32))');
PREPARE scd2c_index FROM @scd2c_index;
EXECUTE scd2c_index;

DO RELEASE_LOCK(SHA2(LOWER(CONCAT('scd2c ', DATABASE(), '.dim_customer')), 224));
