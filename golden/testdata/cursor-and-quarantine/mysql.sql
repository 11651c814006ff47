-- The SCD type 2 flow people, keyed by id, for mysql. Written by scd2c.
--
-- Each run of this script applies the table changes as one batch, and creates what is
-- missing.
--
-- In the work tables, _origin says where an event comes from: the batch (new), the target,
-- or aux. The anchor is a key's latest target row from before all its new events, and stands
-- for everything earlier. _arrival is a new event's place in the batch, and for a stored one
-- the batch that brought it. In a tie, _rival is the arrival of the winner. _goes_to is
-- where an event belongs, and _replaced marks an old row whose primary key a new row takes.
--
-- A run is adjacent upserts with equal tracked values. It lasts from _first to _end;
-- _old_first and _old_end are what the target held. A run starts at the _next of the run end
-- before it, or else at the key's start, _key_first.
--
-- A client must stop at the first error:
--   mysql --batch DATABASE < this.sql    (never with --force)

-- the settings that these statements rely on
SET NAMES utf8mb4 COLLATE utf8mb4_0900_bin;
SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_ZERO_DATE,NO_ZERO_IN_DATE,NO_ENGINE_SUBSTITUTION';
SET SESSION time_zone = '+00:00', autocommit = 1, sql_safe_updates = 0, sql_select_limit = 18446744073709551615;
SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;
SET SESSION max_sort_length = 16384, sort_buffer_size = 33554432;
SET SESSION completion_type = 0, tmp_table_size = 268435456;

-- to refuse, a step puts its message here, prints it, and breaks a constraint
DROP TEMPORARY TABLE IF EXISTS `__scd2c_refusal`;
CREATE TEMPORARY TABLE `__scd2c_refusal` (`message` LONGTEXT CHARACTER SET utf8mb4,
  `refused` BOOLEAN NOT NULL DEFAULT FALSE PRIMARY KEY, CONSTRAINT `scd2c_refused` CHECK (NOT `refused`));

-- one writer at a time
INSERT INTO `__scd2c_refusal` (`message`)
SELECT 'another process is writing to this flow; try again when it has finished' AS `message`
FROM (SELECT GET_LOCK(SHA2(LOWER(CONCAT('scd2c ', DATABASE(), '.people')), 224), 60) = 1 AS ok) AS attempt
WHERE ok IS NOT TRUE;
SELECT `message` FROM `__scd2c_refusal`; UPDATE `__scd2c_refusal` SET `refused` = TRUE;

-- prepare 1/22: refuse a table that is not this flow's, and a flow that has lost a table
INSERT INTO `__scd2c_refusal` (`message`)
WITH `columns_found` AS (
  SELECT
    COUNT(CASE WHEN LOWER(`table_name`) = 'people__scd2c_flow' THEN 1 END) AS `flow`,
    COUNT(CASE WHEN LOWER(`table_name`) = 'people__scd2c_ledger' THEN 1 END) AS `ledger`,
    COUNT(CASE WHEN LOWER(`table_name`) = 'people' THEN 1 END) AS `target`,
    COUNT(
      CASE WHEN LOWER(`table_name`) = 'people' AND `column_name` = '__scd2c_batch' THEN 1 END
    ) AS `target_mark`,
    COUNT(CASE WHEN LOWER(`table_name`) = 'people__scd2c_aux' THEN 1 END) AS `aux`
  FROM `information_schema`.`columns`
  WHERE (table_schema = DATABASE()
    AND table_name IN (
      'people__scd2c_flow',
      'people__scd2c_ledger',
      'people',
      'people__scd2c_aux'
    ))
),
`problems` AS (
  SELECT
    CASE
      WHEN `target` > 0 AND (`target_mark` = 0 OR `flow` = 0) THEN 'the table people exists and is not this flow''s'
      WHEN `target` = 0 AND `ledger` > 0 THEN 'the flow''s table people has been dropped'
      WHEN `aux` = 0 AND `ledger` > 0 THEN 'the flow''s table people__scd2c_aux has been dropped'
    END AS `problem`
  FROM `columns_found`
)
SELECT
  CONCAT(
    `problem`,
    '; choose another name; scd2c adopt takes over an existing history, and scd2c reset '
    'starts a flow again'
  ) AS `__scd2c_message`
FROM `problems`
WHERE `problem` IS NOT NULL
LIMIT 1;
SELECT `message` FROM `__scd2c_refusal`; UPDATE `__scd2c_refusal` SET `refused` = TRUE;

-- prepare 2/22: the flow's meaning, which later runs must share
CREATE TABLE IF NOT EXISTS `people__scd2c_flow` (
  `format_version` BIGINT NOT NULL,
  `fingerprint` VARCHAR(64) NOT NULL,
  `meaning` LONGTEXT NOT NULL,
  `migration` LONGTEXT,
  PRIMARY KEY (`format_version`)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;

-- prepare 3/22: if the flow is new, store its meaning
INSERT INTO `people__scd2c_flow` (`format_version`, `fingerprint`, `meaning`)
WITH `known` AS (
  SELECT COUNT(*) AS `meanings`
  FROM `people__scd2c_flow`
)
SELECT
  2 AS `format_version`,
  'f0e2d442b503a9c62270b7ebdb841c20266bdea051122f0f0fc796dbe4169a40' AS `fingerprint`,
  '{"target":{"name":"people"},"scd":2,"columns":[{"name":"id","type":"bigint",'
  '"stored":true},{"name":"name","type":"text","stored":true,"tracked":true},'
  '{"name":"seq","type":"bigint","stored":true}],"keys":["id"],"sequence_by":[{"text":"'
  '\\"seq\\""}],"output":{"start":"__START_AT","end":"__END_AT"}}' AS `meaning`
FROM `known`
WHERE `meanings` = 0;

-- prepare 4/22: refuse a flow whose stored meaning is another
INSERT INTO `__scd2c_refusal` (`message`)
SELECT
  'the stored meaning of people is not the one that this SQL was compiled for; run '
  'scd2c migrate, then compile again with --db' AS `__scd2c_message`
FROM `people__scd2c_flow`
WHERE `migration` IS NOT NULL
  OR `format_version` > 2
  OR `fingerprint` <> 'f0e2d442b503a9c62270b7ebdb841c20266bdea051122f0f0fc796dbe4169a40'
LIMIT 1;
SELECT `message` FROM `__scd2c_refusal`; UPDATE `__scd2c_refusal` SET `refused` = TRUE;

-- prepare 5/22: upgrade a flow of an earlier format
UPDATE `people__scd2c_flow` AS t
SET
  t.`format_version` = 2
WHERE t.`format_version` < 2;

-- prepare 6/22: one row for each version
CREATE TABLE IF NOT EXISTS `people` (
  `id` BIGINT NOT NULL,
  `name` LONGTEXT,
  `seq` BIGINT,
  `__START_AT` BIGINT NOT NULL,
  `__END_AT` BIGINT,
  `__scd2c_seq` BIGINT NOT NULL,
  `__scd2c_batch` BIGINT NOT NULL,
  PRIMARY KEY (`id`, `__START_AT`)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;

-- prepare 7/22: the events that the target does not show: no-op upserts and tombstones
CREATE TABLE IF NOT EXISTS `people__scd2c_aux` (
  `id` BIGINT NOT NULL,
  `__scd2c_seq` BIGINT NOT NULL,
  `__scd2c_deleted` BOOLEAN NOT NULL,
  `name` LONGTEXT,
  `seq` BIGINT,
  `__scd2c_batch` BIGINT NOT NULL,
  PRIMARY KEY (`id`, `__scd2c_seq`)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;

-- prepare 8/22: digests of the source rows that the cursor may read again
CREATE TABLE IF NOT EXISTS `people__scd2c_seen` (
  `digest` VARCHAR(64) NOT NULL,
  `seen_at_micros` BIGINT NOT NULL,
  `settled` BOOLEAN NOT NULL,
  `cursor_value` BIGINT,
  PRIMARY KEY (`digest`)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;

-- prepare 9/22: the bad rows that batches left out
CREATE TABLE IF NOT EXISTS `people__scd2c_quarantine` (
  `batch` BIGINT NOT NULL,
  `arrival` BIGINT NOT NULL,
  `place` LONGTEXT,
  `reason` LONGTEXT,
  `record` LONGTEXT,
  `key_digest` VARCHAR(64),
  PRIMARY KEY (`batch`, `arrival`)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;

-- prepare 10/22: how far each source has been read
CREATE TABLE IF NOT EXISTS `people__scd2c_positions` (
  `source` VARCHAR(64) NOT NULL,
  `position` LONGTEXT NOT NULL,
  PRIMARY KEY (`source`)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;

-- prepare 11/22: one row for each batch applied
CREATE TABLE IF NOT EXISTS `people__scd2c_ledger` (
  `batch` BIGINT NOT NULL,
  `batch_id` VARCHAR(255) NOT NULL,
  `kind` VARCHAR(9) NOT NULL,
  `token` VARCHAR(64) NOT NULL,
  `applied_at` DATETIME(6) NOT NULL,
  `content` VARCHAR(64),
  `source` LONGTEXT,
  `only_for_sink` VARCHAR(64),
  `events` BIGINT,
  `skipped` BIGINT,
  `quarantined` BIGINT,
  `too_old` BIGINT,
  `forgotten` BIGINT,
  `repeated` BIGINT,
  `overruled` BIGINT,
  `late` BIGINT,
  `opened` BIGINT,
  `closed` BIGINT,
  `corrected` BIGINT,
  PRIMARY KEY (`batch`),
  UNIQUE (`batch_id`)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;

-- prepare 12/22: refuse a source column that the flow does not know
INSERT INTO `__scd2c_refusal` (`message`)
SELECT
  CONCAT(
    'table changes has the unknown column "',
    CAST(`column_name` AS CHAR),
    '"; add it to columns, or set on_new_column: ignore'
  ) AS `__scd2c_message`
FROM `information_schema`.`columns`
WHERE (table_schema = DATABASE() AND table_name = 'changes')
  AND NOT (LOWER(CAST(`column_name` AS CHAR)) IN ('id', 'name', 'seq'))
ORDER BY CAST(`column_name` AS CHAR)
LIMIT 1;
SELECT `message` FROM `__scd2c_refusal`; UPDATE `__scd2c_refusal` SET `refused` = TRUE;

-- prepare 13/22: a work table for the batch as it came
DROP TEMPORARY TABLE IF EXISTS `__scd2c_input`;
CREATE TEMPORARY TABLE `__scd2c_input` (
  `_arrival` BIGINT NOT NULL,
  `_problem` LONGTEXT,
  `_place` LONGTEXT,
  `_record` LONGTEXT,
  `id` BIGINT,
  `name` LONGTEXT,
  `seq` BIGINT,
  `_digest` VARCHAR(64),
  PRIMARY KEY (`_arrival`)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;

-- prepare 14/22: a work table for the batch's events, and the stored ones that they can
-- affect
DROP TEMPORARY TABLE IF EXISTS `__scd2c_events`;
CREATE TEMPORARY TABLE `__scd2c_events` (
  `id` BIGINT NOT NULL,
  `_seq` BIGINT NOT NULL,
  `_origin` ENUM('anchor', 'aux', 'new', 'target') NOT NULL,
  `_arrival` BIGINT NOT NULL,
  `_deleted` BOOLEAN NOT NULL,
  `name` LONGTEXT,
  `seq` BIGINT,
  `_old_first` BIGINT,
  `_old_end` BIGINT,
  PRIMARY KEY (`id`, `_seq`, `_origin`, `_arrival`)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;

-- prepare 15/22: a work table for how far back each touched key must be read
DROP TEMPORARY TABLE IF EXISTS `__scd2c_reach`;
CREATE TEMPORARY TABLE `__scd2c_reach` (
  `id` BIGINT NOT NULL,
  `_anchor` BIGINT,
  `_anchor_open` BOOLEAN NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;

-- prepare 16/22: a work table for the keys and sequences that several events share
DROP TEMPORARY TABLE IF EXISTS `__scd2c_ties`;
CREATE TEMPORARY TABLE `__scd2c_ties` (
  `id` BIGINT NOT NULL,
  `_seq` BIGINT NOT NULL,
  PRIMARY KEY (`id`, `_seq`)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;

-- prepare 17/22: a work table for the events that give way to another
DROP TEMPORARY TABLE IF EXISTS `__scd2c_losers`;
CREATE TEMPORARY TABLE `__scd2c_losers` (
  `id` BIGINT NOT NULL,
  `_seq` BIGINT NOT NULL,
  `_origin` ENUM('anchor', 'aux', 'new', 'target') NOT NULL,
  `_arrival` BIGINT NOT NULL,
  `_deleted` BOOLEAN NOT NULL,
  `name` LONGTEXT,
  `seq` BIGINT,
  `_old_first` BIGINT,
  `_old_end` BIGINT,
  `_fate` VARCHAR(9) NOT NULL,
  `_differences` LONGTEXT,
  `_rival` BIGINT,
  PRIMARY KEY (`id`, `_seq`, `_origin`, `_arrival`)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;

-- prepare 18/22: a work table for the events that must be written or removed
DROP TEMPORARY TABLE IF EXISTS `__scd2c_tagged`;
CREATE TEMPORARY TABLE `__scd2c_tagged` (
  `id` BIGINT NOT NULL,
  `_seq` BIGINT NOT NULL,
  `_origin` ENUM('anchor', 'aux', 'new', 'target') NOT NULL,
  `_arrival` BIGINT NOT NULL,
  `_deleted` BOOLEAN NOT NULL,
  `name` LONGTEXT,
  `seq` BIGINT,
  `_old_first` BIGINT,
  `_old_end` BIGINT,
  `_first` BIGINT,
  `_end` BIGINT,
  `_goes_to` ENUM('aux', 'nowhere', 'target') NOT NULL,
  `_replaced` BOOLEAN NOT NULL,
  PRIMARY KEY (`id`, `_seq`, `_origin`, `_arrival`)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;

-- prepare 19/22: a work table for each key's latest stored event, where a new one may be
-- earlier
DROP TEMPORARY TABLE IF EXISTS `__scd2c_newest`;
CREATE TEMPORARY TABLE `__scd2c_newest` (
  `id` BIGINT NOT NULL,
  `_seq` BIGINT NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;

-- prepare 20/22: the batch's id
SET @scd2c_batch_id = CAST(UUID() AS CHAR);

-- prepare 21/22: the digest of its content, if it has one
SET @scd2c_content = NULL;

-- prepare 22/22: where it comes from
SET @scd2c_source = 'table changes';

-- read 1/3: note when this read begins
SET @scd2c_read_at = TIMESTAMPDIFF(MICROSECOND, TIMESTAMP '1970-01-01 00:00:00', UTC_TIMESTAMP(6));

-- read 2/3: find the cursor value below which no row can still appear
SET @scd2c_cursor = (
  SELECT MAX(`cursor_value`) AS `cursor`
  FROM `people__scd2c_seen`
  WHERE `settled`
);

-- read 3/3: read the rows of changes that are past the cursor and not seen yet, noting each
-- value that does not fit its type
INSERT INTO `__scd2c_input` (`_arrival`, `_digest`, `id`, `name`, `seq`, `_problem`, `_record`)
WITH `source_rows` AS (
  SELECT
    s.`seq` AS `_cursor`,
    SHA2(
      CONCAT_WS(
        ',',
        COALESCE(
          CONCAT(CAST(CHAR_LENGTH(CAST(s.`id` AS CHAR)) AS CHAR), ':', CAST(s.`id` AS CHAR)),
          '-'
        ),
        COALESCE(
          CONCAT(
            CAST(CHAR_LENGTH(CAST(s.`name` AS CHAR)) AS CHAR),
            ':',
            CAST(s.`name` AS CHAR)
          ),
          '-'
        ),
        COALESCE(
          CONCAT(CAST(CHAR_LENGTH(CAST(s.`seq` AS CHAR)) AS CHAR), ':', CAST(s.`seq` AS CHAR)),
          '-'
        )
      ),
      256
    ) AS `_digest`,
    CAST(s.`id` AS CHAR) AS `_text_1`,
    CAST(s.`name` AS CHAR) AS `_text_2`,
    CAST(s.`seq` AS CHAR) AS `_text_3`
  FROM `changes` AS s
  LEFT JOIN `people__scd2c_seen` AS seen FORCE INDEX (PRIMARY)
    ON seen.`digest` = SHA2(
      CONCAT_WS(
        ',',
        COALESCE(
          CONCAT(CAST(CHAR_LENGTH(CAST(s.`id` AS CHAR)) AS CHAR), ':', CAST(s.`id` AS CHAR)),
          '-'
        ),
        COALESCE(
          CONCAT(
            CAST(CHAR_LENGTH(CAST(s.`name` AS CHAR)) AS CHAR),
            ':',
            CAST(s.`name` AS CHAR)
          ),
          '-'
        ),
        COALESCE(
          CONCAT(CAST(CHAR_LENGTH(CAST(s.`seq` AS CHAR)) AS CHAR), ':', CAST(s.`seq` AS CHAR)),
          '-'
        )
      ),
      256
    )
  WHERE (@scd2c_cursor IS NULL OR s.`seq` IS NULL OR s.`seq` >= @scd2c_cursor)
    AND seen.`digest` IS NULL
),
`typed` AS (
  SELECT
    `_cursor`,
    `_digest`,
    `_text_1`,
    CASE
      WHEN IF(
          `_text_1` REGEXP '^([+-]?[0-9]{1,30}([.]0*)?)$'
          AND `_text_1` NOT REGEXP '[^ -~]',
          CAST(`_text_1` AS DECIMAL(38,0))
          BETWEEN -9223372036854775808 AND 9223372036854775807,
          FALSE
        ) THEN CAST(`_text_1` AS DECIMAL(19,0))
    END AS `id`,
    `_text_2`,
    `_text_2` AS `name`,
    `_text_3`,
    CASE
      WHEN IF(
          `_text_3` REGEXP '^([+-]?[0-9]{1,30}([.]0*)?)$'
          AND `_text_3` NOT REGEXP '[^ -~]',
          CAST(`_text_3` AS DECIMAL(38,0))
          BETWEEN -9223372036854775808 AND 9223372036854775807,
          FALSE
        ) THEN CAST(`_text_3` AS DECIMAL(19,0))
    END AS `seq`,
    ROW_NUMBER() OVER as_read AS `_arrival`
  FROM `source_rows`
  WINDOW as_read AS (ORDER BY `_cursor`)
)
SELECT
  `_arrival`,
  `_digest`,
  `id`,
  `name`,
  `seq`,
  CASE
    WHEN `id` IS NULL AND `_text_1` IS NOT NULL THEN CONCAT(
      'column "id": "',
      SUBSTRING(`_text_1`, 1, 80),
      '" does not fit the type bigint'
    )
    WHEN `seq` IS NULL AND `_text_3` IS NOT NULL THEN CONCAT(
      'column "seq": "',
      SUBSTRING(`_text_3`, 1, 80),
      '" does not fit the type bigint'
    )
  END AS `_problem`,
  CASE
    WHEN CASE
        WHEN `id` IS NULL AND `_text_1` IS NOT NULL THEN CONCAT(
          'column "id": "',
          SUBSTRING(`_text_1`, 1, 80),
          '" does not fit the type bigint'
        )
        WHEN `seq` IS NULL AND `_text_3` IS NOT NULL THEN CONCAT(
          'column "seq": "',
          SUBSTRING(`_text_3`, 1, 80),
          '" does not fit the type bigint'
        )
      END IS NOT NULL THEN CONCAT_WS(
      ', ',
      CONCAT('id = ', COALESCE(CONCAT('"', `_text_1`, '"'), 'NULL')),
      CONCAT('name = ', COALESCE(CONCAT('"', `_text_2`, '"'), 'NULL')),
      CONCAT('seq = ', COALESCE(CONCAT('"', `_text_3`, '"'), 'NULL'))
    )
  END AS `_record`
FROM `typed`;

-- everything up to COMMIT happens whole or not at all
BEGIN;

-- ledger 1/8: take the next batch number
SET @scd2c_batch = (
  SELECT COALESCE(MAX(`batch`), 0) + 1 AS `batch`
  FROM `people__scd2c_ledger`
);

-- ledger 2/8: draw a token, by which sinks tell this batch from one of the same number
-- before a reset
SET @scd2c_token = SHA2(CAST(UUID() AS CHAR), 256);

-- ledger 3/8: enter the batch; the ledger's keys stop a second writer, and a second go at
-- the same batch
INSERT INTO `people__scd2c_ledger` (
  `batch`, `batch_id`, `kind`, `token`, `applied_at`, `content`, `source`
)
SELECT
  @scd2c_batch AS `batch`,
  @scd2c_batch_id AS `batch_id`,
  'events' AS `kind`,
  @scd2c_token AS `token`,
  UTC_TIMESTAMP(6) AS `applied_at`,
  @scd2c_content AS `content`,
  @scd2c_source AS `source`;

-- reconcile 1/9: set each bad row aside, with its place and reason
INSERT INTO `people__scd2c_quarantine` (`batch`, `arrival`, `place`, `reason`, `record`, `key_digest`)
SELECT
  @scd2c_batch AS `batch`,
  `_arrival` AS `arrival`,
  @scd2c_source AS `place`,
  CASE
    WHEN `_problem` IS NOT NULL THEN `_problem`
    WHEN `id` IS NULL THEN 'the key column "id" is NULL'
    WHEN `seq` IS NULL THEN 'the sequence column "seq" is NULL'
  END AS `reason`,
  COALESCE(
    `_record`,
    CONCAT_WS(
      ', ',
      CONCAT('id = ', COALESCE(CAST(`id` AS CHAR), 'NULL')),
      CONCAT('name = ', COALESCE(CONCAT('"', `name`, '"'), 'NULL')),
      CONCAT('seq = ', COALESCE(CAST(`seq` AS CHAR), 'NULL'))
    )
  ) AS `record`,
  SHA2(
    CONCAT_WS(
      ',',
      COALESCE(CONCAT(CAST(CHAR_LENGTH('key') AS CHAR), ':key'), '-'),
      COALESCE(CAST(`id` AS CHAR), '-')
    ),
    256
  ) AS `key_digest`
FROM `__scd2c_input`
WHERE `_problem` IS NOT NULL
  OR `id` IS NULL
  OR `seq` IS NULL;

-- reconcile 2/9: take the batch's upserts
INSERT INTO `__scd2c_events` (`id`, `_seq`, `_origin`, `_arrival`, `_deleted`, `name`, `seq`)
SELECT
  `id`,
  `seq` AS `_seq`,
  'new' AS `_origin`,
  `_arrival`,
  FALSE AS `_deleted`,
  `name`,
  `seq`
FROM `__scd2c_input`
WHERE NOT (`_problem` IS NOT NULL OR `id` IS NULL OR `seq` IS NULL);

-- reconcile 3/9: find each touched key's anchor: its latest target row from before all of
-- its new events
INSERT INTO `__scd2c_reach` (`id`, `_anchor`, `_anchor_open`)
WITH `touched_keys` AS (
  SELECT
    `id`,
    MIN(`_seq`) AS `_seq`
  FROM `__scd2c_events`
  WHERE @scd2c_batch > 1
  GROUP BY `id`
)
SELECT
  k.`id`,
  MAX(t.`__scd2c_seq`) AS `_anchor`,
  MAX(t.`__scd2c_seq` IS NOT NULL AND t.`__END_AT` IS NULL) AS `_anchor_open`
FROM `touched_keys` AS k
LEFT JOIN `people` AS t FORCE INDEX (PRIMARY)
  ON t.`id` = k.`id`
  AND t.`__scd2c_seq` < k.`_seq`
GROUP BY k.`id`;

-- reconcile 4/9: gather the anchors, and the target rows after them
INSERT INTO `__scd2c_events` (
  `id`, `_seq`, `_origin`, `_arrival`, `_deleted`, `name`, `seq`, `_old_first`, `_old_end`
)
SELECT
  t.`id`,
  t.`__scd2c_seq` AS `_seq`,
  CASE WHEN t.`__scd2c_seq` = r.`_anchor` THEN 'anchor' ELSE 'target' END AS `_origin`,
  t.`__scd2c_batch` AS `_arrival`,
  FALSE AS `_deleted`,
  t.`name`,
  t.`seq`,
  t.`__START_AT` AS `_old_first`,
  t.`__END_AT` AS `_old_end`
FROM `__scd2c_reach` AS r
STRAIGHT_JOIN `people` AS t FORCE INDEX (PRIMARY)
  ON t.`id` = r.`id`
WHERE r.`_anchor` IS NULL
  OR t.`__scd2c_seq` >= r.`_anchor`;

-- reconcile 5/9: gather the aux rows after the anchors; an anchor that is current has none
INSERT INTO `__scd2c_events` (`id`, `_seq`, `_origin`, `_arrival`, `_deleted`, `name`, `seq`)
SELECT
  a.`id`,
  a.`__scd2c_seq` AS `_seq`,
  'aux' AS `_origin`,
  a.`__scd2c_batch` AS `_arrival`,
  a.`__scd2c_deleted` AS `_deleted`,
  a.`name`,
  a.`seq`
FROM `__scd2c_reach` AS r
STRAIGHT_JOIN `people__scd2c_aux` AS a FORCE INDEX (PRIMARY)
  ON a.`id` = r.`id`
WHERE NOT r.`_anchor_open`
  AND (r.`_anchor` IS NULL OR a.`__scd2c_seq` > r.`_anchor`);

-- reconcile 6/9: find the events that share a key and a sequence
INSERT INTO `__scd2c_ties` (`id`, `_seq`)
SELECT
  `id`,
  `_seq`
FROM `__scd2c_events`
GROUP BY `id`, `_seq`
HAVING COUNT(*) > 1;

-- reconcile 7/9: pick the losers of each tie: a delete beats an upsert; else a stored event
-- beats its repeat
INSERT INTO `__scd2c_losers` (
  `id`, `_seq`, `_origin`, `_arrival`, `_deleted`, `name`, `seq`, `_old_first`, `_old_end`,
  `_fate`, `_differences`, `_rival`
)
WITH `ranked` AS (
  SELECT
    e.`id`,
    e.`_seq`,
    e.`_origin`,
    e.`_arrival`,
    e.`_deleted`,
    e.`name`,
    e.`seq`,
    e.`_old_first`,
    e.`_old_end`,
    ROW_NUMBER() OVER tie AS `_rank`,
    e.`_deleted` = FIRST_VALUE(e.`_deleted`) OVER tie AS `_same_kind`,
    CONCAT_WS(
      ', ',
      CASE WHEN NOT (e.`name` <=> FIRST_VALUE(e.`name`) OVER tie) THEN '"name"' END,
      CASE WHEN NOT (e.`seq` <=> FIRST_VALUE(e.`seq`) OVER tie) THEN '"seq"' END
    ) AS `_differences`,
    FIRST_VALUE(CASE WHEN e.`_origin` = 'new' THEN e.`_arrival` END) OVER tie AS `_rival`
  FROM `__scd2c_ties` AS t
  STRAIGHT_JOIN `__scd2c_events` AS e FORCE INDEX (PRIMARY)
    ON e.`id` = t.`id`
    AND e.`_seq` = t.`_seq`
  WINDOW tie AS (
    PARTITION BY e.`id`, e.`_seq`
    ORDER BY e.`_deleted` DESC, e.`_origin` = 'new', e.`_arrival`
  )
)
SELECT
  `id`,
  `_seq`,
  `_origin`,
  `_arrival`,
  `_deleted`,
  `name`,
  `seq`,
  `_old_first`,
  `_old_end`,
  CASE
    WHEN `_same_kind` AND `_differences` = '' THEN 'repeat'
    WHEN `_same_kind` THEN 'conflict'
    ELSE 'overruled'
  END AS `_fate`,
  `_differences`,
  `_rival`
FROM `ranked`
WHERE `_rank` > 1;

-- reconcile 8/9: drop them
DELETE t
FROM `__scd2c_losers` AS s
STRAIGHT_JOIN `__scd2c_events` AS t FORCE INDEX (PRIMARY)
WHERE t.`id` = s.`id`
  AND t.`_seq` = s.`_seq`
  AND t.`_origin` = s.`_origin`
  AND t.`_arrival` = s.`_arrival`;

-- reconcile 9/9: refuse the batch if two upserts of a tie differ
INSERT INTO `__scd2c_refusal` (`message`)
SELECT
  CONCAT(
    'two upserts for id = ',
    COALESCE(CAST(`id` AS CHAR), 'NULL'),
    ' at seq = ',
    COALESCE(CAST(`_seq` AS CHAR), 'NULL'),
    ' differ in ',
    `_differences`,
    CASE
      WHEN `_origin` <> 'new' OR `_rival` IS NULL THEN ' (one came in an earlier batch)'
      ELSE ''
    END,
    '; add a column that orders them to sequence_by, or set on_tie: last to let the '
    'later arrival win'
  ) AS `__scd2c_message`
FROM `__scd2c_losers`
WHERE `_fate` = 'conflict'
ORDER BY `id`, `_seq`, `_origin`, `_arrival`
LIMIT 1;
SELECT `message` FROM `__scd2c_refusal`; UPDATE `__scd2c_refusal` SET `refused` = TRUE;

-- tag 1/2: form runs; send the last event of each to the target with its interval, and all
-- others to aux; keep only what changes
INSERT INTO `__scd2c_tagged` (
  `id`, `_seq`, `_origin`, `_arrival`, `_deleted`, `name`, `seq`, `_old_first`, `_old_end`,
  `_first`, `_end`, `_goes_to`, `_replaced`
)
WITH `marked` AS (
  SELECT
    `id`,
    `_seq`,
    `_origin`,
    `_arrival`,
    `_deleted`,
    `name`,
    `seq`,
    `_old_first`,
    `_old_end`,
    LEAD(`_seq`) OVER by_key AS `_next`,
    FIRST_VALUE(CASE WHEN `_origin` = 'anchor' THEN `_old_first` ELSE `_seq` END) OVER by_key AS `_key_first`,
    (
      `_deleted`
      OR COALESCE(LEAD(`_deleted`) OVER by_key, TRUE)
      OR NOT (`name` <=> LEAD(`name`) OVER by_key)
    ) AS `_ends_run`
  FROM `__scd2c_events`
  WINDOW by_key AS (PARTITION BY `id` ORDER BY `_seq`)
),
`placed` AS (
  SELECT
    `id`,
    `_seq`,
    `_origin`,
    `_arrival`,
    `_deleted`,
    `name`,
    `seq`,
    `_old_first`,
    `_old_end`,
    COALESCE(LAG(`_next`) OVER run_ends, `_key_first`) AS `_first`,
    CASE WHEN `_ends_run` AND NOT `_deleted` THEN 'target' ELSE 'aux' END AS `_goes_to`,
    `_next` AS `_end`
  FROM `marked`
  WINDOW run_ends AS (PARTITION BY `id` ORDER BY `_ends_run` DESC, `_seq`)
)
SELECT
  `id`,
  `_seq`,
  `_origin`,
  `_arrival`,
  `_deleted`,
  `name`,
  `seq`,
  `_old_first`,
  `_old_end`,
  `_first`,
  `_end`,
  `_goes_to`,
  (
    `_origin` = 'anchor'
    OR (`_origin` = 'target' AND `_goes_to` = 'target' AND `_first` = `_old_first`)
  ) AS `_replaced`
FROM `placed`
WHERE CASE
    WHEN `_origin` IN ('anchor', 'target') THEN (
      `_goes_to` <> 'target'
      OR NOT (`_first` <=> `_old_first`)
      OR NOT (`_end` <=> `_old_end`)
    )
    WHEN `_origin` = 'aux' THEN `_goes_to` <> 'aux'
    ELSE `_goes_to` <> 'nowhere'
  END;

-- tag 2/2: send the stored events that gave way nowhere
INSERT INTO `__scd2c_tagged` (
  `id`, `_seq`, `_origin`, `_arrival`, `_deleted`, `name`, `seq`, `_old_first`, `_old_end`,
  `_goes_to`, `_replaced`
)
SELECT
  `id`,
  `_seq`,
  `_origin`,
  `_arrival`,
  `_deleted`,
  `name`,
  `seq`,
  `_old_first`,
  `_old_end`,
  'nowhere' AS `_goes_to`,
  FALSE AS `_replaced`
FROM `__scd2c_losers`
WHERE `_origin` IN ('target', 'aux');

-- merge-aux 1/2: remove the aux rows that are promoted to the target or no longer needed
DELETE t
FROM `__scd2c_tagged` AS s
STRAIGHT_JOIN `people__scd2c_aux` AS t FORCE INDEX (PRIMARY)
WHERE s.`_origin` = 'aux'
  AND t.`id` = s.`id`
  AND t.`__scd2c_seq` = s.`_seq`;

-- merge-aux 2/2: add the no-op upserts and tombstones, and the rows demoted from the target
INSERT INTO `people__scd2c_aux` (
  `id`, `__scd2c_deleted`, `name`, `seq`, `__scd2c_seq`, `__scd2c_batch`
)
SELECT
  `id`,
  `_deleted` AS `__scd2c_deleted`,
  `name`,
  `seq`,
  `_seq` AS `__scd2c_seq`,
  CASE WHEN `_origin` = 'new' THEN @scd2c_batch ELSE `_arrival` END AS `__scd2c_batch`
FROM `__scd2c_tagged`
WHERE `_goes_to` = 'aux';

-- merge-target 1/1: take out the rows that are demoted or changed, and write the new and
-- changed ones
DELETE t
FROM `__scd2c_tagged` AS s
STRAIGHT_JOIN `people` AS t FORCE INDEX (PRIMARY)
WHERE s.`_origin` IN ('anchor', 'target')
  AND t.`id` = s.`id`
  AND t.`__START_AT` = s.`_old_first`
  AND NOT s.`_replaced`;
UPDATE `__scd2c_tagged` AS s
STRAIGHT_JOIN `people` AS t FORCE INDEX (PRIMARY)
SET
  t.`__END_AT` = s.`_end`
WHERE s.`_origin` IN ('anchor', 'target')
  AND s.`_goes_to` = 'target'
  AND s.`_replaced`
  AND t.`id` = s.`id`
  AND t.`__START_AT` = s.`_old_first`;
INSERT INTO `people` (`id`, `name`, `seq`, `__START_AT`, `__END_AT`, `__scd2c_seq`, `__scd2c_batch`)
SELECT
  `id`,
  `name`,
  `seq`,
  `_first` AS `__START_AT`,
  `_end` AS `__END_AT`,
  `_seq` AS `__scd2c_seq`,
  CASE WHEN `_origin` = 'new' THEN @scd2c_batch ELSE `_arrival` END AS `__scd2c_batch`
FROM `__scd2c_tagged`
WHERE `_goes_to` = 'target'
  AND NOT (`_origin` IN ('anchor', 'target') AND `_goes_to` = 'target' AND `_replaced`)
ON DUPLICATE KEY UPDATE
  `name` = VALUES(`name`),
  `seq` = VALUES(`seq`),
  `__END_AT` = VALUES(`__END_AT`),
  `__scd2c_seq` = VALUES(`__scd2c_seq`),
  `__scd2c_batch` = VALUES(`__scd2c_batch`);

-- summary 1/5: count the versions opened, closed and corrected
UPDATE (
  SELECT
    GREATEST(
      COUNT(CASE WHEN `_goes_to` = 'target' THEN 1 END)
        - COUNT(CASE WHEN `_origin` IN ('anchor', 'target') THEN 1 END),
      0
    ) AS `opened`,
    GREATEST(
      COUNT(CASE WHEN `_goes_to` = 'target' AND `_end` IS NOT NULL THEN 1 END)
        - COUNT(
        CASE WHEN `_origin` IN ('anchor', 'target') AND `_old_end` IS NOT NULL THEN 1 END
      ),
      0
    ) AS `closed`,
    COUNT(
      CASE
        WHEN `_origin` IN ('anchor', 'target')
          AND (
            `_old_end` IS NOT NULL
            OR `_goes_to` = 'nowhere'
            OR (`_goes_to` = 'target' AND `_first` <> `_old_first`)
          ) THEN 1
      END
    ) AS `corrected`
  FROM `__scd2c_tagged`
) AS s
STRAIGHT_JOIN `people__scd2c_ledger` AS t FORCE INDEX (PRIMARY)
SET
  t.`opened` = s.`opened`,
  t.`closed` = s.`closed`,
  t.`corrected` = s.`corrected`
WHERE t.`batch` = @scd2c_batch;

-- summary 2/5: count the rows read
UPDATE (
  SELECT
    COUNT(*) AS `events`,
    COUNT(CASE WHEN `_problem` IS NOT NULL OR `id` IS NULL OR `seq` IS NULL THEN 1 END) AS `quarantined`
  FROM `__scd2c_input`
) AS s
STRAIGHT_JOIN `people__scd2c_ledger` AS t FORCE INDEX (PRIMARY)
SET
  t.`events` = s.`events`,
  t.`quarantined` = s.`quarantined`
WHERE t.`batch` = @scd2c_batch;

-- summary 3/5: count the repeats, and the events that lost a tie
UPDATE (
  SELECT
    COUNT(CASE WHEN `_fate` = 'repeat' THEN 1 END) AS `repeated`,
    COUNT(CASE WHEN `_fate` IN ('overruled', 'conflict') THEN 1 END) AS `overruled`
  FROM `__scd2c_losers`
) AS s
STRAIGHT_JOIN `people__scd2c_ledger` AS t FORCE INDEX (PRIMARY)
SET
  t.`repeated` = s.`repeated`,
  t.`overruled` = s.`overruled`
WHERE t.`batch` = @scd2c_batch;

-- summary 4/5: find the latest stored event of each key that has one after its anchor
INSERT INTO `__scd2c_newest` (`id`, `_seq`)
SELECT
  `id`,
  MAX(`_seq`) AS `_seq`
FROM `__scd2c_events`
WHERE `_origin` IN ('target', 'aux')
GROUP BY `id`;

-- summary 5/5: count the late events: those before it
UPDATE (
  SELECT COUNT(*) AS `late`
  FROM `__scd2c_newest` AS n
  STRAIGHT_JOIN `__scd2c_events` AS e FORCE INDEX (PRIMARY)
    ON e.`id` = n.`id`
  WHERE e.`_origin` = 'new'
    AND e.`_seq` < n.`_seq`
) AS s
STRAIGHT_JOIN `people__scd2c_ledger` AS t FORCE INDEX (PRIMARY)
SET
  t.`late` = s.`late`
WHERE t.`batch` = @scd2c_batch;

-- ledger 4/8: find the greatest cursor value first seen more than 5m0s before this read
SET @scd2c_cursor = (
  SELECT MAX(`cursor_value`) AS `cursor`
  FROM `people__scd2c_seen`
  WHERE `settled`
    OR `seen_at_micros` + 300000000 < @scd2c_read_at
);

-- ledger 5/8: note by when this read had seen its rows
SET @scd2c_read_at = TIMESTAMPDIFF(MICROSECOND, TIMESTAMP '1970-01-01 00:00:00', UTC_TIMESTAMP(6));

-- ledger 6/8: remember the rows just read
INSERT INTO `people__scd2c_seen` (`digest`, `seen_at_micros`, `settled`, `cursor_value`)
SELECT DISTINCT
  `_digest` AS `digest`,
  @scd2c_read_at AS `seen_at_micros`,
  FALSE AS `settled`,
  `seq` AS `cursor_value`
FROM `__scd2c_input`;

-- ledger 7/8: move the cursor to that value
UPDATE `people__scd2c_seen` AS t
SET
  t.`settled` = TRUE
WHERE t.`cursor_value` = @scd2c_cursor
  AND NOT t.`settled`;

-- ledger 8/8: forget the rows that it has passed
DELETE t
FROM `people__scd2c_seen` AS t
WHERE t.`cursor_value` < @scd2c_cursor;

COMMIT;

DO RELEASE_LOCK(SHA2(LOWER(CONCAT('scd2c ', DATABASE(), '.people')), 224));
