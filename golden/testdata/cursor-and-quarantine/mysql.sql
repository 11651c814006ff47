-- The SCD type 2 flow people, keyed by id, for mysql. Written by scd2c.
--
-- Each run of this script applies the table changes as one batch.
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

-- prepare 1/23: refuse a table that is not this flow's, and a flow that has lost a table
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
-- prepare 2/23: the flow's meaning, which later runs must share
CREATE TABLE IF NOT EXISTS `people__scd2c_flow` (`format_version` BIGINT, `fingerprint` VARCHAR(64) NOT NULL,
  `meaning` LONGTEXT NOT NULL, `migration` LONGTEXT, PRIMARY KEY (`format_version`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 3/23: if the flow is new, store its meaning
INSERT INTO `people__scd2c_flow` (`format_version`, `fingerprint`, `meaning`)
WITH `known` AS (SELECT COUNT(*) AS `stored` FROM `people__scd2c_flow`)
SELECT 3, 'f0e2d442b503a9c62270b7ebdb841c20266bdea051122f0f0fc796dbe4169a40',
  '{"target":{"name":"people"},"scd":2,"columns":[{"name":"id","type":"bigint",'
    '"stored":true},{"name":"name","type":"text","stored":true,"tracked":true},'
    '{"name":"seq","type":"bigint","stored":true}],"keys":["id"],"sequence_by":[{"text":"'
    '\\"seq\\""}],"output":{"start":"__START_AT","end":"__END_AT"}}'
FROM `known` WHERE `stored` = 0;
-- prepare 4/23: refuse a flow whose stored meaning is another
INSERT INTO `__scd2c_refusal` (`message`)
SELECT 'the stored meaning of people is not the one that this SQL was compiled for; run '
  'scd2c migrate, then compile again with --db'
FROM `people__scd2c_flow` WHERE `migration` IS NOT NULL OR `format_version` > 3
  OR `fingerprint` <> 'f0e2d442b503a9c62270b7ebdb841c20266bdea051122f0f0fc796dbe4169a40';
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- prepare 5/23: upgrade a flow of an earlier format
UPDATE `people__scd2c_flow` AS t SET t.`format_version` = 3 WHERE t.`format_version` < 3;
-- prepare 6/23: one row for each version
CREATE TABLE IF NOT EXISTS `people` (`id` BIGINT, `name` LONGTEXT, `seq` BIGINT, `__START_AT` BIGINT, `__END_AT` BIGINT,
  `__scd2c_seq` BIGINT NOT NULL, `__scd2c_batch` BIGINT NOT NULL, PRIMARY KEY (`id`, `__START_AT`),
  KEY (`__scd2c_batch`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 7/23: the events that the target does not show: no-op upserts and tombstones
CREATE TABLE IF NOT EXISTS `people__scd2c_aux` (`id` BIGINT, `__scd2c_seq` BIGINT, `__scd2c_deleted` BOOLEAN NOT NULL,
  `name` LONGTEXT, `seq` BIGINT, `__scd2c_batch` BIGINT NOT NULL, PRIMARY KEY (`id`, `__scd2c_seq`),
  KEY (`__scd2c_batch`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 8/23: digests of the source rows that the cursor may read again
CREATE TABLE IF NOT EXISTS `people__scd2c_seen` (`digest` VARCHAR(64), `seen_at_micros` BIGINT NOT NULL,
  `settled` BOOLEAN NOT NULL, `cursor_value` BIGINT, PRIMARY KEY (`digest`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 9/23: the events that target and aux have dropped, for undo
CREATE TABLE IF NOT EXISTS `people__scd2c_undo` (`id` BIGINT, `__scd2c_seq` BIGINT, `__scd2c_batch` BIGINT,
  `__scd2c_arrival` BIGINT, `__scd2c_until` BIGINT NOT NULL, `__scd2c_repeats` BIGINT, `__scd2c_deleted` BOOLEAN,
  `name` LONGTEXT, `seq` BIGINT, PRIMARY KEY (`id`, `__scd2c_seq`, `__scd2c_batch`, `__scd2c_arrival`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 10/23: up to which batch there are no undo records, and why
CREATE TABLE IF NOT EXISTS `people__scd2c_undo_limits`
  (`reason` VARCHAR(9), `batch` BIGINT NOT NULL, PRIMARY KEY (`reason`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 11/23: the bad rows that batches left out
CREATE TABLE IF NOT EXISTS `people__scd2c_quarantine` (`batch` BIGINT, `arrival` BIGINT, `place` LONGTEXT,
  `reason` LONGTEXT, `record` LONGTEXT, `key_digest` VARCHAR(64), PRIMARY KEY (`batch`, `arrival`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 12/23: how far each source has been read
CREATE TABLE IF NOT EXISTS `people__scd2c_positions`
  (`source` VARCHAR(64), `position` LONGTEXT NOT NULL, PRIMARY KEY (`source`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 13/23: one row for each batch applied
CREATE TABLE IF NOT EXISTS `people__scd2c_ledger` (`batch` BIGINT, `batch_id` VARCHAR(255) NOT NULL,
  `kind` VARCHAR(9) NOT NULL, `token` VARCHAR(64) NOT NULL, `applied_at` DATETIME(6) NOT NULL, `content` VARCHAR(64),
  `source` LONGTEXT, `only_for_sink` VARCHAR(64), `events` BIGINT, `skipped` BIGINT, `quarantined` BIGINT,
  `too_old` BIGINT, `forgotten` BIGINT, `repeated` BIGINT, `overruled` BIGINT, `late` BIGINT, `opened` BIGINT,
  `closed` BIGINT, `corrected` BIGINT, UNIQUE (`batch_id`), PRIMARY KEY (`batch`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 14/23: note the last batch without undo records, once
INSERT INTO `people__scd2c_undo_limits` (`reason`, `batch`)
WITH `so_far` AS (SELECT COALESCE(MAX(`batch`), 0) AS `last_batch` FROM `people__scd2c_ledger`)
SELECT 'began', `last_batch` FROM `so_far`
LEFT JOIN `people__scd2c_undo_limits` FORCE INDEX (PRIMARY) ON `reason` = 'began' WHERE `reason` IS NULL;
-- prepare 15/23: refuse a source column that the flow does not know
INSERT INTO `__scd2c_refusal` (`message`)
SELECT CONCAT('table changes has the unknown column "', CONCAT(CAST(`column_name` AS CHAR), TRIM(SPACE(16))),
  '"; add it to columns, or set on_new_column: ignore')
FROM `information_schema`.`columns` WHERE (table_schema = DATABASE() AND table_name = 'changes')
  AND NOT (LOWER(CONCAT(CAST(`column_name` AS CHAR), TRIM(SPACE(16)))) IN ('id', 'name', 'seq'))
ORDER BY CONCAT(CAST(`column_name` AS CHAR), TRIM(SPACE(16))) LIMIT 1;
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- in case this session has made the work tables before
DROP TEMPORARY TABLE IF EXISTS `__scd2c_input`, `__scd2c_events`, `__scd2c_current`, `__scd2c_reach`, `__scd2c_tagged`,
  `__scd2c_ties`, `__scd2c_losers`;
-- prepare 16/23: a work table for the batch as it came
CREATE TEMPORARY TABLE `__scd2c_input` (`_arrival` BIGINT, `_problem` LONGTEXT, `_place` LONGTEXT, `_record` LONGTEXT,
  `id` BIGINT, `name` LONGTEXT, `seq` BIGINT, `_digest` VARCHAR(64), PRIMARY KEY (`_arrival`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 17/23: a work table for the batch's events, and the stored ones that they can affect
CREATE TEMPORARY TABLE `__scd2c_events` (`id` BIGINT, `_seq` BIGINT, `_origin` ENUM('anchor', 'aux', 'new', 'target'),
  `_arrival` BIGINT, `_deleted` BOOLEAN NOT NULL, `name` LONGTEXT, `seq` BIGINT, `_old_first` BIGINT, `_old_end` BIGINT,
  PRIMARY KEY (`id`, `_seq`, `_origin`, `_arrival`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 18/23: a work table for the current rows of the batch's keys
CREATE TEMPORARY TABLE `__scd2c_current` (`id` BIGINT, `_seq` BIGINT NOT NULL,
  `_origin` ENUM('anchor', 'aux', 'new', 'target') NOT NULL, `_arrival` BIGINT NOT NULL, `_deleted` BOOLEAN NOT NULL,
  `name` LONGTEXT, `seq` BIGINT, `_old_first` BIGINT, `_old_end` BIGINT, PRIMARY KEY (`id`)) ENGINE=InnoDB
  COLLATE=utf8mb4_0900_bin;
-- prepare 19/23: a work table for the neighbours of each key's late events
CREATE TEMPORARY TABLE `__scd2c_reach` (`id` BIGINT, `_low` BIGINT, `_high` BIGINT, `_from` BIGINT, `_to` BIGINT,
  `_aux_from` BIGINT, `_aux_to` BIGINT, PRIMARY KEY (`id`) USING BTREE);
-- prepare 20/23: a work table for the events that must be written or removed
CREATE TEMPORARY TABLE `__scd2c_tagged` (`id` BIGINT, `_seq` BIGINT, `_origin` ENUM('anchor', 'aux', 'new', 'target'),
  `_arrival` BIGINT, `_deleted` BOOLEAN NOT NULL, `name` LONGTEXT, `seq` BIGINT, `_old_first` BIGINT, `_old_end` BIGINT,
  `_first` BIGINT, `_end` BIGINT, `_goes_to` ENUM('aux', 'nowhere', 'target') NOT NULL, `_replaced` BOOLEAN NOT NULL,
  PRIMARY KEY (`id`, `_seq`, `_origin`, `_arrival`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 21/23: a work table for the keys and sequences that several events share
CREATE TEMPORARY TABLE `__scd2c_ties` (`id` BIGINT, `_seq` BIGINT, PRIMARY KEY (`id`, `_seq`) USING BTREE);
-- prepare 22/23: a work table for the events that give way to another
CREATE TEMPORARY TABLE `__scd2c_losers` (`id` BIGINT, `_seq` BIGINT, `_origin` ENUM('anchor', 'aux', 'new', 'target'),
  `_arrival` BIGINT, `_deleted` BOOLEAN NOT NULL, `name` LONGTEXT, `seq` BIGINT, `_old_first` BIGINT, `_old_end` BIGINT,
  `_fate` VARCHAR(9) NOT NULL, `_differences` LONGTEXT, `_rival` BIGINT, `_original` BIGINT, `_previous` BIGINT,
  PRIMARY KEY (`id`, `_seq`, `_origin`, `_arrival`)) ENGINE=InnoDB COLLATE=utf8mb4_0900_bin;
-- prepare 23/23: the batch's id, the digest of its content if it has one, and where it comes from
SET @scd2c_batch_id = UUID();
SET @scd2c_content = NULL;
SET @scd2c_source = 'table changes';

-- read 1/10: note when this read begins
SET @scd2c_read_at = TIMESTAMPDIFF(MICROSECOND, TIMESTAMP '1970-01-01 00:00:00', UTC_TIMESTAMP(6));
-- read 2/10: find the cursor, from which on the table is read
SET @scd2c_cursor = (
  SELECT MAX(`cursor_value`) FROM `people__scd2c_seen` WHERE `settled` AND `cursor_value` IS NOT NULL);
SET @scd2c_start = @scd2c_cursor;
-- read 3/10: find where it moves to: 1000 rows behind the last that was first seen over 5m0s ago
SET @scd2c_next_cursor = (
  WITH `latest` AS (SELECT `cursor_value` FROM `people__scd2c_seen`
    WHERE `cursor_value` IS NOT NULL AND (`settled` OR `seen_at_micros` + 300000000 < @scd2c_read_at)
    ORDER BY `cursor_value` DESC LIMIT 1000)
  SELECT COALESCE(IF(COUNT(*) = 1000, MIN(`cursor_value`), NULL), @scd2c_cursor) FROM `latest`);
-- read 4/10: recall how many rows were below it, and see whether it is time to count them again
SET @scd2c_census = (SELECT MAX(`position`) FROM `people__scd2c_positions` WHERE `source` = 'cursor census');
SET @scd2c_recount = @scd2c_cursor IS NULL OR @scd2c_census IS NULL
  OR CAST(SUBSTRING_INDEX(SUBSTRING_INDEX(CONCAT(@scd2c_census, REPEAT(' ', 2)), ' ', 2), ' ', -1) AS DECIMAL(19,0)) +
    ((CAST(SUBSTRING_INDEX(SUBSTRING_INDEX(CONCAT(@scd2c_census, REPEAT(' ', 1)), ' ', 1), ' ', -1) AS DECIMAL(19,0)) -
      100000) * 100) <= @scd2c_read_at;
-- read 5/10: count the rows below the cursor, and those that it is about to pass
SELECT (SELECT COUNT(*) FROM `changes` AS s WHERE @scd2c_recount AND s.`seq` < @scd2c_cursor) INTO @scd2c_rows_below;
SELECT (
  SELECT COUNT(*) FROM `changes` AS s WHERE NOT (@scd2c_next_cursor <=> @scd2c_cursor)
    AND (@scd2c_cursor IS NULL OR s.`seq` IS NULL OR s.`seq` >= @scd2c_cursor) AND s.`seq` < @scd2c_next_cursor) INTO
  @scd2c_rows_passing;
-- read 6/10: refuse a table whose greatest value is below the cursor
SELECT (
  SELECT MAX(s.`seq`) < @scd2c_cursor FROM `changes` AS s WHERE @scd2c_cursor IS NOT NULL AND @scd2c_rows_passing = 0)
  INTO @scd2c_fallen;
INSERT INTO `__scd2c_refusal` (`message`)
WITH `once` AS (SELECT 1 AS `one`)
SELECT 'changes has started again below the cursor: the rows that were last read are gone, '
  'and seq has gone back; run --from-start reads the table again; seq also orders the '
  'events, so first raise it above the old values in the table, or the new rows count '
  'as earlier'
FROM `once` WHERE @scd2c_fallen LIMIT 1;
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- read 7/10: refuse one that has gained rows below the cursor
SET @scd2c_remembered = (SELECT COUNT(`cursor_value`) FROM `people__scd2c_seen` WHERE @scd2c_census IS NULL);
INSERT INTO `__scd2c_refusal` (`message`) WITH `ever_read` AS (
  SELECT CAST(SUM(`events`) AS SIGNED) AS `events` FROM `people__scd2c_ledger`
  WHERE @scd2c_census IS NULL AND @scd2c_cursor IS NOT NULL)
SELECT 'changes has rows that were never read, since their seq is below the cursor; run '
  '--from-start reads the table again'
FROM `ever_read` WHERE @scd2c_rows_below > 0
  AND @scd2c_rows_below > COALESCE(CAST(SUBSTRING_INDEX(SUBSTRING_INDEX(CONCAT(@scd2c_census, REPEAT(' ', 1)), ' ', 1),
    ' ', -1) AS DECIMAL(19,0)), `events` - @scd2c_remembered)
LIMIT 1;
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;
-- read 8/10: if the columns have changed, remember the old rows anew
INSERT INTO `people__scd2c_seen` (`digest`, `settled`, `seen_at_micros`, `cursor_value`) WITH `ripe` AS (
  SELECT `cursor_value`, MIN(`seen_at_micros`) AS `seen_at_micros` FROM `people__scd2c_seen`
  WHERE `cursor_value` IS NOT NULL AND (`settled` OR `seen_at_micros` + 300000000 < @scd2c_read_at)
  GROUP BY `cursor_value`)
SELECT DISTINCT SHA2(CONCAT_WS(',',
  COALESCE(CONCAT(CAST(CHAR_LENGTH(CONCAT(CAST(s.`id` AS CHAR), TRIM(SPACE(16)))) AS CHAR), ':',
    CONCAT(CAST(s.`id` AS CHAR), TRIM(SPACE(16)))), '-'),
  COALESCE(CONCAT(CAST(CHAR_LENGTH(CONCAT(CAST(s.`name` AS CHAR), TRIM(SPACE(16)))) AS CHAR), ':',
    CONCAT(CAST(s.`name` AS CHAR), TRIM(SPACE(16)))), '-'),
  COALESCE(CONCAT(CAST(CHAR_LENGTH(CONCAT(CAST(s.`seq` AS CHAR), TRIM(SPACE(16)))) AS CHAR), ':',
    CONCAT(CAST(s.`seq` AS CHAR), TRIM(SPACE(16)))), '-')), 256), FALSE, r.`seen_at_micros`, r.`cursor_value`
FROM `changes` AS s STRAIGHT_JOIN `ripe` AS r ON r.`cursor_value` = s.`seq`
LEFT JOIN `people__scd2c_seen` AS seen FORCE INDEX (PRIMARY) ON seen.`digest` = SHA2(
  CONCAT_WS(',', COALESCE(CONCAT(CAST(CHAR_LENGTH(CONCAT(CAST(s.`id` AS CHAR), TRIM(SPACE(16)))) AS CHAR), ':',
    CONCAT(CAST(s.`id` AS CHAR), TRIM(SPACE(16)))), '-'),
    COALESCE(CONCAT(CAST(CHAR_LENGTH(CONCAT(CAST(s.`name` AS CHAR), TRIM(SPACE(16)))) AS CHAR), ':',
      CONCAT(CAST(s.`name` AS CHAR), TRIM(SPACE(16)))), '-'),
    COALESCE(CONCAT(CAST(CHAR_LENGTH(CONCAT(CAST(s.`seq` AS CHAR), TRIM(SPACE(16)))) AS CHAR), ':',
      CONCAT(CAST(s.`seq` AS CHAR), TRIM(SPACE(16)))), '-')), 256)
WHERE SUBSTRING_INDEX(SUBSTRING_INDEX(CONCAT(@scd2c_census, REPEAT(' ', 3)), ' ', 3), ' ', -1) <> '6b39de1c71c71c9c'
  AND (@scd2c_start IS NULL OR s.`seq` IS NULL OR s.`seq` >= @scd2c_start) AND seen.`digest` IS NULL;
-- read 9/10: read the rows of changes that are past the cursor and not seen yet, noting each value that does not fit
-- its type
INSERT INTO `__scd2c_input` WITH `source_rows` AS (
  SELECT s.`seq` AS `_cursor`, SHA2(CONCAT_WS(',',
    COALESCE(CONCAT(CAST(CHAR_LENGTH(CONCAT(CAST(s.`id` AS CHAR), TRIM(SPACE(16)))) AS CHAR), ':',
      CONCAT(CAST(s.`id` AS CHAR), TRIM(SPACE(16)))), '-'),
    COALESCE(CONCAT(CAST(CHAR_LENGTH(CONCAT(CAST(s.`name` AS CHAR), TRIM(SPACE(16)))) AS CHAR), ':',
      CONCAT(CAST(s.`name` AS CHAR), TRIM(SPACE(16)))), '-'),
    COALESCE(CONCAT(CAST(CHAR_LENGTH(CONCAT(CAST(s.`seq` AS CHAR), TRIM(SPACE(16)))) AS CHAR), ':',
      CONCAT(CAST(s.`seq` AS CHAR), TRIM(SPACE(16)))), '-')), 256) AS `_digest`,
    CONCAT(CAST(s.`id` AS CHAR), TRIM(SPACE(16))) AS `_text_1`,
    CONCAT(CAST(s.`name` AS CHAR), TRIM(SPACE(16))) AS `_text_2`,
    CONCAT(CAST(s.`seq` AS CHAR), TRIM(SPACE(16))) AS `_text_3`
  FROM `changes` AS s
  LEFT JOIN `people__scd2c_seen` AS seen FORCE INDEX (PRIMARY)
    ON seen.`digest` = SHA2(CONCAT_WS(',',
      COALESCE(CONCAT(CAST(CHAR_LENGTH(CONCAT(CAST(s.`id` AS CHAR), TRIM(SPACE(16)))) AS CHAR), ':',
        CONCAT(CAST(s.`id` AS CHAR), TRIM(SPACE(16)))), '-'),
      COALESCE(CONCAT(CAST(CHAR_LENGTH(CONCAT(CAST(s.`name` AS CHAR), TRIM(SPACE(16)))) AS CHAR), ':',
        CONCAT(CAST(s.`name` AS CHAR), TRIM(SPACE(16)))), '-'),
      COALESCE(CONCAT(CAST(CHAR_LENGTH(CONCAT(CAST(s.`seq` AS CHAR), TRIM(SPACE(16)))) AS CHAR), ':',
        CONCAT(CAST(s.`seq` AS CHAR), TRIM(SPACE(16)))), '-')), 256)
  WHERE (@scd2c_start IS NULL OR s.`seq` IS NULL OR s.`seq` >= @scd2c_start) AND seen.`digest` IS NULL),
`typed` AS (
  SELECT `_cursor`, `_digest`, `_text_1`,
    IF(IF(`_text_1` REGEXP '^([+-]?[0-9]{1,30}([.]0*)?)$' AND `_text_1` NOT REGEXP '[^ -~]',
      CAST(`_text_1` AS DECIMAL(38,0)) BETWEEN -9223372036854775808 AND 9223372036854775807, FALSE),
      CAST(`_text_1` AS DECIMAL(19,0)), NULL) AS `id`, `_text_2`, `_text_2` AS `name`, `_text_3`,
    IF(IF(`_text_3` REGEXP '^([+-]?[0-9]{1,30}([.]0*)?)$' AND `_text_3` NOT REGEXP '[^ -~]',
      CAST(`_text_3` AS DECIMAL(38,0)) BETWEEN -9223372036854775808 AND 9223372036854775807, FALSE),
      CAST(`_text_3` AS DECIMAL(19,0)), NULL) AS `seq`, ROW_NUMBER() OVER as_read AS `_arrival`
  FROM `source_rows` WINDOW as_read AS (ORDER BY `_cursor`))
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
      CONCAT('seq = ', COALESCE(CONCAT('"', `_text_3`, '"'), 'NULL'))), NULL) AS `_record`, `id`, `name`, `seq`,
  `_digest`
FROM `typed`;
-- read 10/10: refuse new rows among the old values, if none of the old rows is left
SET @scd2c_lowest_new = (SELECT MIN(`seq`) FROM `__scd2c_input`);
SET @scd2c_suspect = (
  SELECT @scd2c_lowest_new <= COALESCE(MAX(IF(`cursor_value` IS NOT NULL
    AND (`settled` OR `seen_at_micros` + 300000000 < @scd2c_read_at), `cursor_value`, NULL)), MIN(`cursor_value`))
    AND @scd2c_lowest_new < MAX(`cursor_value`)
    AND SUBSTRING_INDEX(SUBSTRING_INDEX(CONCAT(@scd2c_census, REPEAT(' ', 3)), ' ', 3), ' ', -1) = '6b39de1c71c71c9c'
  FROM `people__scd2c_seen`);
INSERT INTO `__scd2c_refusal` (`message`) WITH `still_there` AS (
  SELECT COUNT(*) AS `survivors` FROM `changes` AS s
  STRAIGHT_JOIN `people__scd2c_seen` AS seen FORCE INDEX (PRIMARY)
    ON seen.`digest` = SHA2(CONCAT_WS(',',
      COALESCE(CONCAT(CAST(CHAR_LENGTH(CONCAT(CAST(s.`id` AS CHAR), TRIM(SPACE(16)))) AS CHAR), ':',
        CONCAT(CAST(s.`id` AS CHAR), TRIM(SPACE(16)))), '-'),
      COALESCE(CONCAT(CAST(CHAR_LENGTH(CONCAT(CAST(s.`name` AS CHAR), TRIM(SPACE(16)))) AS CHAR), ':',
        CONCAT(CAST(s.`name` AS CHAR), TRIM(SPACE(16)))), '-'),
      COALESCE(CONCAT(CAST(CHAR_LENGTH(CONCAT(CAST(s.`seq` AS CHAR), TRIM(SPACE(16)))) AS CHAR), ':',
        CONCAT(CAST(s.`seq` AS CHAR), TRIM(SPACE(16)))), '-')), 256)
  WHERE @scd2c_suspect AND (@scd2c_start IS NULL OR s.`seq` IS NULL OR s.`seq` >= @scd2c_start))
SELECT 'changes has started again below the cursor: the rows that were last read are gone, '
  'and seq has gone back; run --from-start reads the table again; seq also orders the '
  'events, so first raise it above the old values in the table, or the new rows count '
  'as earlier'
FROM `still_there` WHERE @scd2c_suspect AND `survivors` = 0 LIMIT 1;
SELECT `message` FROM `__scd2c_refusal`;
UPDATE `__scd2c_refusal` SET `refused` = TRUE;

-- everything up to COMMIT happens whole or not at all
BEGIN;

-- ledger 1/8: take the next batch number
SET @scd2c_batch = (SELECT COALESCE(MAX(`batch`), 0) + 1 FROM `people__scd2c_ledger`);

-- reconcile 1/10: set each bad row aside, with its place and reason
INSERT INTO `people__scd2c_quarantine` (`batch`, `arrival`, `place`, `reason`, `record`, `key_digest`)
SELECT @scd2c_batch, `_arrival`, @scd2c_source,
  CASE WHEN `_problem` IS NOT NULL THEN `_problem` WHEN `id` IS NULL THEN 'the key column "id" is NULL'
    ELSE 'the sequence column "seq" is NULL' END,
  COALESCE(`_record`, CONCAT_WS(', ', CONCAT('id = ', COALESCE(CAST(`id` AS CHAR), 'NULL')),
    CONCAT('name = ', COALESCE(CONCAT('"', `name`, '"'), 'NULL')),
    CONCAT('seq = ', COALESCE(CAST(`seq` AS CHAR), 'NULL')))),
  SHA2(CONCAT_WS(',', COALESCE(CONCAT(CAST(CHAR_LENGTH('key') AS CHAR), ':key'), '-'),
    COALESCE(CAST(`id` AS CHAR), '-')), 256)
FROM `__scd2c_input` WHERE `_problem` IS NOT NULL OR `id` IS NULL OR `seq` IS NULL;
-- reconcile 2/10: take the batch's upserts, and then any deletes without their values
INSERT INTO `__scd2c_events`
SELECT `id`, `seq`, 'new', `_arrival`, FALSE AS `_deleted`, `name`, `seq`, NULL, NULL FROM `__scd2c_input`
WHERE NOT (`_problem` IS NOT NULL OR `id` IS NULL OR `seq` IS NULL);
-- reconcile 3/10: find each key's current row. It is an anchor if the key is plain, with just one new event, after it
INSERT INTO `__scd2c_current` WITH `touched` AS (
  SELECT e.`id`, MIN(e.`_seq`) AS `_seq`, COUNT(*) = 1 AS `_alone`,
    (SELECT n.`__START_AT` FROM `people` AS n WHERE n.`id` = e.`id` ORDER BY n.`id` DESC, n.`__START_AT` DESC LIMIT 1)
      AS `_start`
  FROM `__scd2c_events` AS e GROUP BY e.`id`)
SELECT t.`id`, t.`__scd2c_seq`, IF(k.`_alone` AND t.`__scd2c_seq` < k.`_seq`, 'anchor', 'target') AS `_origin`,
  t.`__scd2c_batch`, FALSE AS `_deleted`, t.`name`, t.`seq`, t.`__START_AT`, t.`__END_AT`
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
SELECT t.`id`, t.`__scd2c_seq`, 'target', t.`__scd2c_batch`, FALSE AS `_deleted`, t.`name`, t.`seq`, t.`__START_AT`,
  t.`__END_AT`
FROM `__scd2c_reach` AS r STRAIGHT_JOIN `people` AS t FORCE INDEX (PRIMARY) ON t.`id` = r.`id`
WHERE t.`__START_AT` BETWEEN COALESCE(r.`_from`, r.`_low`) AND COALESCE(r.`_to`, r.`_high`)
  AND t.`__END_AT` IS NOT NULL;
-- reconcile 7/10: and the aux rows in reach, with the start of the version that the earliest may belong to
INSERT INTO `__scd2c_events`
SELECT a.`id`, a.`__scd2c_seq`, 'aux', a.`__scd2c_batch`, a.`__scd2c_deleted`, a.`name`, a.`seq`, r.`_from`, NULL
FROM `__scd2c_reach` AS r STRAIGHT_JOIN `people__scd2c_aux` AS a FORCE INDEX (PRIMARY) ON a.`id` = r.`id`
WHERE a.`__scd2c_seq` BETWEEN COALESCE(r.`_aux_from`, r.`_low`) AND COALESCE(r.`_aux_to`, r.`_high`)
  AND COALESCE(a.`__scd2c_seq` BETWEEN r.`_from` AND r.`_to`, TRUE);
-- reconcile 8/10: find the events that share a key and a sequence
INSERT INTO `__scd2c_ties` SELECT `id`, `_seq` FROM `__scd2c_events` GROUP BY `id`, `_seq` HAVING COUNT(*) > 1;
-- reconcile 9/10: take out the losers of each tie: a delete beats an upsert; else a stored event beats its repeat
INSERT INTO `__scd2c_losers` WITH `ranked` AS (
  SELECT e.*, ROW_NUMBER() OVER tie AS `_rank`, e.`_deleted` = FIRST_VALUE(e.`_deleted`) OVER tie AS `_same_kind`,
    CONCAT_WS(', ', IF(NOT (e.`name` <=> FIRST_VALUE(e.`name`) OVER tie), '"name"', NULL)) AS `_differences`,
    FIRST_VALUE(IF(e.`_origin` = 'new', e.`_arrival`, NULL)) OVER tie AS `_rival`,
    FIRST_VALUE(IF(e.`_origin` = 'new', @scd2c_batch, e.`_arrival`)) OVER tie AS `_original`
  FROM `__scd2c_ties` AS t
  STRAIGHT_JOIN `__scd2c_events` AS e FORCE INDEX (PRIMARY) ON e.`id` = t.`id` AND e.`_seq` = t.`_seq`
  WINDOW tie AS (PARTITION BY e.`id`, e.`_seq` ORDER BY e.`_deleted` DESC, e.`_origin` = 'new', e.`_arrival`))
SELECT `id`, `_seq`, `_origin`, `_arrival`, `_deleted`, `name`, `seq`, `_old_first`, `_old_end`,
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
  SELECT `id`, `_seq`, `_origin`, `_arrival`, `_deleted`, `name`, `seq`, `_old_first`, `_old_end`,
    COALESCE(LAG(IF(`_next_old_first` > `_seq`, `_next_old_first`, `_next`)) OVER run_ends, `_key_first`) AS `_first`,
    IF(`_next` <= `_old_end`, `_next`, COALESCE(`_old_end`, `_next`)) AS `_end`,
    IF(`_ends_run` AND NOT `_deleted`, 'target', 'aux') AS `_goes_to`
  FROM `marked` WINDOW run_ends AS (PARTITION BY `id` ORDER BY `_ends_run` DESC, `_seq`))
SELECT *, `_origin` = 'target' AND `_goes_to` = 'target' AND `_first` <=> `_old_first` AS `_replaced` FROM `placed`
WHERE `_goes_to` <> `_origin` OR (`_origin` = 'target' AND NOT ((`_first`, `_end`) <=> (`_old_first`, `_old_end`)));
-- tag 3/3: send the stored events that gave way nowhere
INSERT INTO `__scd2c_tagged`
SELECT `id`, `_seq`, `_origin`, `_arrival`, `_deleted`, `name`, `seq`, `_old_first`, `_old_end`, NULL, NULL, 'nowhere',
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
  (`id`, `__scd2c_seq`, `__scd2c_batch`, `__scd2c_deleted`, `name`, `seq`, `__scd2c_arrival`, `__scd2c_until`)
SELECT `id`, `_seq`, IF(`_origin` = 'new', @scd2c_batch, `_arrival`), `_deleted`, `name`, `seq`,
  IF(`_origin` = 'new', `_arrival`, 9223372036854775807), @scd2c_batch
FROM `__scd2c_losers` WHERE `_origin` IN ('target', 'aux') OR (`_origin` = 'new' AND `_original` IS NULL);
-- merge-aux 3/4: remove the aux rows that are promoted to the target or no longer needed
DELETE t FROM `__scd2c_tagged` AS s STRAIGHT_JOIN `people__scd2c_aux` AS t FORCE INDEX (PRIMARY)
WHERE s.`_origin` = 'aux' AND t.`id` = s.`id` AND t.`__scd2c_seq` = s.`_seq`;
-- merge-aux 4/4: add the no-op upserts and tombstones, and the rows demoted from the target
INSERT INTO `people__scd2c_aux` (`id`, `__scd2c_deleted`, `name`, `seq`, `__scd2c_seq`, `__scd2c_batch`)
SELECT `id`, `_deleted`, `name`, `seq`, `_seq`, IF(`_origin` = 'new', @scd2c_batch, `_arrival`) FROM `__scd2c_tagged`
WHERE `_goes_to` = 'aux';

-- merge-target 1/1: take out the rows that are demoted or changed, and write the new and changed ones
DELETE t FROM `__scd2c_tagged` AS s STRAIGHT_JOIN `people` AS t FORCE INDEX (PRIMARY)
WHERE s.`_origin` IN ('anchor', 'target') AND t.`id` = s.`id` AND t.`__START_AT` = s.`_old_first` AND NOT s.`_replaced`;
UPDATE `__scd2c_tagged` AS s STRAIGHT_JOIN `people` AS t FORCE INDEX (PRIMARY) SET t.`__END_AT` = s.`_end`
WHERE s.`_goes_to` = 'target' AND s.`_replaced` AND t.`id` = s.`id` AND t.`__START_AT` = s.`_old_first`;
INSERT INTO `people` (`id`, `name`, `seq`, `__START_AT`, `__END_AT`, `__scd2c_seq`, `__scd2c_batch`)
SELECT `id`, `name`, `seq`, `_first`, `_end`, `_seq`, IF(`_origin` = 'new', @scd2c_batch, `_arrival`)
FROM `__scd2c_tagged` WHERE `_goes_to` = 'target' AND NOT `_replaced`
ON DUPLICATE KEY UPDATE `name` = VALUES(`name`), `seq` = VALUES(`seq`), `__END_AT` = VALUES(`__END_AT`),
  `__scd2c_seq` = VALUES(`__scd2c_seq`), `__scd2c_batch` = VALUES(`__scd2c_batch`);

-- ledger 2/8: count the late events: the new ones that come before a stored one
SET @scd2c_late = (
  WITH `newest` AS (
    SELECT `id`, MAX(`_seq`) AS `_seq` FROM `__scd2c_events` WHERE `_origin` IN ('target', 'aux') GROUP BY `id`)
  SELECT COUNT(*) FROM `newest` AS n STRAIGHT_JOIN `__scd2c_tagged` AS e FORCE INDEX (PRIMARY) ON e.`id` = n.`id`
  WHERE e.`_origin` = 'new' AND e.`_seq` < n.`_seq`);
-- ledger 3/8: enter the batch and its counts: the keys stop a second writer or go, and the token names it to sinks
INSERT INTO `people__scd2c_ledger` (`batch`, `batch_id`, `kind`, `token`, `applied_at`, `content`, `source`, `events`,
  `late`, `quarantined`, `repeated`, `overruled`, `opened`, `closed`, `corrected`)
WITH `input` AS (
  SELECT COUNT(*) AS `events`, @scd2c_late AS `late`,
    COUNT(IF(`_problem` IS NOT NULL OR `id` IS NULL OR `seq` IS NULL, 1, NULL)) AS `quarantined`
  FROM `__scd2c_input`),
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
  `events`, `late`, `quarantined`, `repeated`, `overruled`, `opened`, `closed`, `corrected`
FROM `input` STRAIGHT_JOIN `ties` ON TRUE STRAIGHT_JOIN `versions` ON TRUE;
-- ledger 4/8: store how many rows are below the cursor
DELETE t FROM `people__scd2c_positions` AS t WHERE t.`source` = 'cursor census';
INSERT INTO `people__scd2c_positions` (`source`, `position`)
SELECT 'cursor census', CONCAT_WS(' ',
  CAST(IF(@scd2c_recount, @scd2c_rows_below,
    CAST(SUBSTRING_INDEX(SUBSTRING_INDEX(CONCAT(@scd2c_census, REPEAT(' ', 1)), ' ', 1), ' ', -1) AS DECIMAL(19,0))) +
    IF(NOT (@scd2c_next_cursor <=> @scd2c_cursor), @scd2c_rows_passing, 0) AS CHAR),
  CAST(IF(@scd2c_recount, @scd2c_read_at,
    CAST(SUBSTRING_INDEX(SUBSTRING_INDEX(CONCAT(@scd2c_census, REPEAT(' ', 2)), ' ', 2), ' ', -1) AS DECIMAL(19,0)))
    AS CHAR), '6b39de1c71c71c9c');
-- ledger 5/8: note by when this read had seen its rows
SET @scd2c_read_at = TIMESTAMPDIFF(MICROSECOND, TIMESTAMP '1970-01-01 00:00:00', UTC_TIMESTAMP(6));
-- ledger 6/8: remember the rows just read
INSERT INTO `people__scd2c_seen` (`digest`, `seen_at_micros`, `settled`, `cursor_value`)
SELECT DISTINCT i.`_digest`, @scd2c_read_at, FALSE, i.`seq` FROM `__scd2c_input` AS i;
-- ledger 7/8: move the cursor
UPDATE `people__scd2c_seen` AS t SET t.`settled` = COALESCE(t.`cursor_value` = @scd2c_next_cursor, FALSE)
WHERE t.`settled` <> COALESCE(t.`cursor_value` = @scd2c_next_cursor, FALSE);
-- ledger 8/8: forget the rows that it has passed
DELETE t FROM `people__scd2c_seen` AS t WHERE t.`cursor_value` < @scd2c_next_cursor;

COMMIT;

DO RELEASE_LOCK(SHA2(LOWER(CONCAT('scd2c ', DATABASE(), '.people')), 224));
