-- The SCD type 2 flow people, keyed by id, for mysql. Written by scd2c.
--
-- scd2c run loads each batch into the work table __scd2c_input, sets the variables, and runs
-- these statements.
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

-- one writer at a time
SET @scd2c_refusal = CASE
  WHEN GET_LOCK(SHA2(LOWER(CONCAT('scd2c ', DATABASE(), '.people')), 224), 60) = 1 THEN NULL
  ELSE 'another process is writing to this flow; try again when it has finished'
END;
SELECT @scd2c_refusal AS `refused` FROM DUAL WHERE @scd2c_refusal IS NOT NULL;
-- which fails, as it should, if there is a refusal
SET SESSION sql_mode = COALESCE(CONCAT('refused: ', REPLACE(@scd2c_refusal, ',', '')), @@sql_mode);

-- prepare 1/19: refuse a table that is not this flow's, and a flow that has lost a table;
-- _is_ours is NULL for one that does not exist
SET @scd2c_refusal = (
  WITH `listed` AS (
    SELECT
      'flow' AS `role`,
      TRUE AS `proves_ours`
    FROM `information_schema`.`columns`
    WHERE (table_schema = DATABASE() AND table_name = 'people__scd2c_flow')
    UNION ALL
    SELECT
      'ledger' AS `role`,
      TRUE AS `proves_ours`
    FROM `information_schema`.`columns`
    WHERE (table_schema = DATABASE() AND table_name = 'people__scd2c_ledger')
    UNION ALL
    SELECT
      'target' AS `role`,
      CAST(`column_name` AS CHAR) = '__scd2c_batch' AS `proves_ours`
    FROM `information_schema`.`columns`
    WHERE (table_schema = DATABASE() AND table_name = 'people')
    UNION ALL
    SELECT
      'aux' AS `role`,
      TRUE AS `proves_ours`
    FROM `information_schema`.`columns`
    WHERE (table_schema = DATABASE() AND table_name = 'people__scd2c_aux')
  ),
  `found` AS (
    SELECT
      MAX(CASE WHEN `role` = 'flow' THEN `proves_ours` END) AS `flow_is_ours`,
      MAX(CASE WHEN `role` = 'ledger' THEN `proves_ours` END) AS `ledger_is_ours`,
      MAX(CASE WHEN `role` = 'target' THEN `proves_ours` END) AS `target_is_ours`,
      MAX(CASE WHEN `role` = 'aux' THEN `proves_ours` END) AS `aux_is_ours`
    FROM `listed`
  ),
  `problems` AS (
    SELECT
      CASE
        WHEN NOT `target_is_ours`
          OR (`target_is_ours` IS NOT NULL AND `flow_is_ours` IS NULL) THEN 'the table people exists and is not this flow''s'
        WHEN `target_is_ours` IS NULL AND `ledger_is_ours` IS NOT NULL THEN 'the flow''s table people has been dropped'
        WHEN `aux_is_ours` IS NULL AND `ledger_is_ours` IS NOT NULL THEN 'the flow''s table people__scd2c_aux has been dropped'
      END AS `message`
    FROM `found`
  ),
  `refusal` AS (
    SELECT `message` AS `__scd2c_message`
    FROM `problems`
    WHERE `message` IS NOT NULL
    LIMIT 1
  )
  SELECT
    CONCAT_WS(
      '; ',
      `__scd2c_message`,
      'choose another name; scd2c adopt takes over an existing history, and scd2c reset starts a flow again'
    ) AS `message`
  FROM `refusal`
);
SELECT @scd2c_refusal AS `refused` FROM DUAL WHERE @scd2c_refusal IS NOT NULL;
-- which fails, as it should, if there is a refusal
SET SESSION sql_mode = COALESCE(CONCAT('refused: ', REPLACE(@scd2c_refusal, ',', '')), @@sql_mode);

-- prepare 2/19: the flow's meaning, which later runs must share
CREATE TABLE IF NOT EXISTS `people__scd2c_flow` (
  `format_version` BIGINT NOT NULL,
  `fingerprint` VARCHAR(64) NOT NULL,
  `meaning` LONGTEXT NOT NULL,
  `migration` LONGTEXT,
  PRIMARY KEY (`format_version`)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;

-- prepare 3/19: see whether the flow is new
SET @scd2c_known = (
  SELECT COUNT(*) AS `known`
  FROM `people__scd2c_flow`
);

-- prepare 4/19: if so, store its meaning
INSERT INTO `people__scd2c_flow` (`format_version`, `fingerprint`, `meaning`)
WITH `meaning` AS (
  SELECT
    2 AS `format_version`,
    '26f5edfbb98c4f87bf4cd7ef88f4d11de2ab31a6348d5f0df4320646a45e6d86' AS `fingerprint`,
    _utf8mb4 X'7b22746172676574223a7b226e616d65223a2270656f706c65227d2c22736364223a322c22636f6c756d6e73223a5b7b226e616d65223a226964222c2274797065223a22626967696e74222c2273746f726564223a747275657d2c7b226e616d65223a226e616d65222c2274797065223a2274657874222c2273746f726564223a747275652c22747261636b6564223a747275657d2c7b226e616d65223a2263697479222c2274797065223a2274657874222c2273746f726564223a747275657d2c7b226e616d65223a22736571222c2274797065223a22626967696e74227d2c7b226e616d65223a226f70222c2274797065223a2274657874227d5d2c226b657973223a5b226964225d2c2273657175656e63655f6279223a5b7b2274657874223a225c227365715c22227d5d2c2264656c6574655f7768656e223a7b2274657874223a225c226f705c22203d20274427227d2c226f7574707574223a7b227374617274223a225f5f53544152545f4154222c22656e64223a225f5f454e445f4154227d7d' COLLATE utf8mb4_0900_bin AS `meaning`
)
SELECT
  `format_version`,
  `fingerprint`,
  `meaning`
FROM `meaning`
WHERE @scd2c_known = 0;

-- prepare 5/19: refuse a flow whose stored meaning is another
SET @scd2c_refusal = (
  WITH `refusal` AS (
    SELECT
      'the stored meaning of people is not the one that this SQL was compiled for' AS `__scd2c_message`
    FROM `people__scd2c_flow`
    WHERE `format_version` > 2
      OR `fingerprint` <> '26f5edfbb98c4f87bf4cd7ef88f4d11de2ab31a6348d5f0df4320646a45e6d86'
      OR `migration` IS NOT NULL
    LIMIT 1
  )
  SELECT
    CONCAT_WS('; ', `__scd2c_message`, 'run scd2c migrate, then compile again with --db') AS `message`
  FROM `refusal`
);
SELECT @scd2c_refusal AS `refused` FROM DUAL WHERE @scd2c_refusal IS NOT NULL;
-- which fails, as it should, if there is a refusal
SET SESSION sql_mode = COALESCE(CONCAT('refused: ', REPLACE(@scd2c_refusal, ',', '')), @@sql_mode);

-- prepare 6/19: upgrade a flow of an earlier format
UPDATE `people__scd2c_flow` AS t
SET
  t.`format_version` = 2
WHERE t.`format_version` < 2;

-- prepare 7/19: one row for each version
CREATE TABLE IF NOT EXISTS `people` (
  `id` BIGINT NOT NULL,
  `name` LONGTEXT,
  `city` LONGTEXT,
  `__START_AT` BIGINT NOT NULL,
  `__END_AT` BIGINT,
  `__scd2c_seq` BIGINT NOT NULL,
  `__scd2c_batch` BIGINT NOT NULL,
  PRIMARY KEY (`id`, `__START_AT`)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;

-- prepare 8/19: the events that the target does not show: no-op upserts and tombstones
CREATE TABLE IF NOT EXISTS `people__scd2c_aux` (
  `id` BIGINT NOT NULL,
  `__scd2c_seq` BIGINT NOT NULL,
  `__scd2c_deleted` BOOLEAN NOT NULL,
  `name` LONGTEXT,
  `city` LONGTEXT,
  `__scd2c_batch` BIGINT NOT NULL,
  PRIMARY KEY (`id`, `__scd2c_seq`)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;

-- prepare 9/19: one row for each batch applied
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

-- prepare 10/19: a work table for the batch as it came
DROP TEMPORARY TABLE IF EXISTS `__scd2c_input`;
CREATE TEMPORARY TABLE `__scd2c_input` (
  `_arrival` BIGINT NOT NULL,
  `_problem` LONGTEXT,
  `id` BIGINT,
  `name` LONGTEXT,
  `city` LONGTEXT,
  `seq` BIGINT,
  `op` LONGTEXT,
  PRIMARY KEY (`_arrival`)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;

-- prepare 11/19: a work table for the batch's events, and the stored ones that they can
-- affect
DROP TEMPORARY TABLE IF EXISTS `__scd2c_events`;
CREATE TEMPORARY TABLE `__scd2c_events` (
  `id` BIGINT NOT NULL,
  `_seq` BIGINT NOT NULL,
  `_origin` ENUM('anchor', 'aux', 'new', 'target') NOT NULL,
  `_arrival` BIGINT NOT NULL,
  `_deleted` BOOLEAN NOT NULL,
  `name` LONGTEXT,
  `city` LONGTEXT,
  `_old_first` BIGINT,
  `_old_end` BIGINT,
  PRIMARY KEY (`id`, `_seq`, `_origin`, `_arrival`)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;

-- prepare 12/19: a work table for how far back each touched key must be read
DROP TEMPORARY TABLE IF EXISTS `__scd2c_reach`;
CREATE TEMPORARY TABLE `__scd2c_reach` (
  `id` BIGINT NOT NULL,
  `_anchor` BIGINT,
  `_anchor_open` BOOLEAN NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;

-- prepare 13/19: a work table for the keys and sequences that several events share
DROP TEMPORARY TABLE IF EXISTS `__scd2c_ties`;
CREATE TEMPORARY TABLE `__scd2c_ties` (
  `id` BIGINT NOT NULL,
  `_seq` BIGINT NOT NULL,
  PRIMARY KEY (`id`, `_seq`)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;

-- prepare 14/19: a work table for the events that give way to another
DROP TEMPORARY TABLE IF EXISTS `__scd2c_losers`;
CREATE TEMPORARY TABLE `__scd2c_losers` (
  `id` BIGINT NOT NULL,
  `_seq` BIGINT NOT NULL,
  `_origin` ENUM('anchor', 'aux', 'new', 'target') NOT NULL,
  `_arrival` BIGINT NOT NULL,
  `_deleted` BOOLEAN NOT NULL,
  `name` LONGTEXT,
  `city` LONGTEXT,
  `_old_first` BIGINT,
  `_old_end` BIGINT,
  `_fate` VARCHAR(9) NOT NULL,
  `_differences` LONGTEXT,
  `_rival` BIGINT,
  PRIMARY KEY (`id`, `_seq`, `_origin`, `_arrival`)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;

-- prepare 15/19: a work table for the events that must be written or removed
DROP TEMPORARY TABLE IF EXISTS `__scd2c_tagged`;
CREATE TEMPORARY TABLE `__scd2c_tagged` (
  `id` BIGINT NOT NULL,
  `_seq` BIGINT NOT NULL,
  `_origin` ENUM('anchor', 'aux', 'new', 'target') NOT NULL,
  `_arrival` BIGINT NOT NULL,
  `_deleted` BOOLEAN NOT NULL,
  `name` LONGTEXT,
  `city` LONGTEXT,
  `_old_first` BIGINT,
  `_old_end` BIGINT,
  `_first` BIGINT,
  `_end` BIGINT,
  `_goes_to` ENUM('aux', 'nowhere', 'target') NOT NULL,
  `_replaced` BOOLEAN NOT NULL,
  PRIMARY KEY (`id`, `_seq`, `_origin`, `_arrival`)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;

-- prepare 16/19: a work table for each key's latest stored event, where a new one may be
-- earlier
DROP TEMPORARY TABLE IF EXISTS `__scd2c_newest`;
CREATE TEMPORARY TABLE `__scd2c_newest` (
  `id` BIGINT NOT NULL,
  `_seq` BIGINT NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE = InnoDB DEFAULT CHARSET = utf8mb4 COLLATE = utf8mb4_0900_bin;

-- prepare 17/19: the batch's id
SET @scd2c_batch_id = CAST(UUID() AS CHAR);

-- prepare 18/19: the digest of its content, if it has one
SET @scd2c_content = NULL;

-- prepare 19/19: where it comes from
SET @scd2c_source = NULL;

-- everything up to COMMIT happens whole or not at all
BEGIN;

-- ledger 1/3: take the next batch number
SET @scd2c_batch = (
  SELECT COALESCE(MAX(`batch`), 0) + 1 AS `batch`
  FROM `people__scd2c_ledger`
);

-- ledger 2/3: draw a token, by which sinks tell this batch from one of the same number
-- before a reset
SET @scd2c_token = SHA2(CAST(UUID() AS CHAR), 256);

-- ledger 3/3: enter the batch; the ledger's keys stop a second writer, and a second go at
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

-- reconcile 1/10: refuse the batch if a row is bad
SET @scd2c_refusal = (
  WITH `refusal` AS (
    SELECT
      CASE
        WHEN `_problem` IS NOT NULL THEN `_problem`
        WHEN `id` IS NULL THEN 'the key column "id" is NULL'
        WHEN `seq` IS NULL THEN 'the sequence column "seq" is NULL'
      END AS `__scd2c_message`,
      `_arrival` AS `__scd2c_row`
    FROM `__scd2c_input`
    WHERE `_problem` IS NOT NULL
      OR `id` IS NULL
      OR `seq` IS NULL
    ORDER BY `_arrival`
    LIMIT 1
  )
  SELECT
    CONCAT_WS(
      '; ',
      `__scd2c_message`,
      'correct the row or the spec, or set on_bad_row: quarantine to apply the other rows'
    ) AS `message`
  FROM `refusal`
);
SELECT @scd2c_refusal AS `refused` FROM DUAL WHERE @scd2c_refusal IS NOT NULL;
-- which fails, as it should, if there is a refusal
SET SESSION sql_mode = COALESCE(CONCAT('refused: ', REPLACE(@scd2c_refusal, ',', '')), @@sql_mode);

-- reconcile 2/10: take the batch's upserts
INSERT INTO `__scd2c_events` (`id`, `_seq`, `_origin`, `_arrival`, `_deleted`, `name`, `city`)
SELECT
  `id`,
  `seq` AS `_seq`,
  'new' AS `_origin`,
  `_arrival`,
  FALSE AS `_deleted`,
  `name`,
  `city`
FROM `__scd2c_input`
WHERE NOT COALESCE(`op` = 'D', FALSE);

-- reconcile 3/10: take its deletes, without their values
INSERT INTO `__scd2c_events` (`id`, `_seq`, `_origin`, `_arrival`, `_deleted`)
SELECT
  `id`,
  `seq` AS `_seq`,
  'new' AS `_origin`,
  `_arrival`,
  TRUE AS `_deleted`
FROM `__scd2c_input`
WHERE COALESCE(`op` = 'D', FALSE);

-- reconcile 4/10: find each touched key's anchor: its latest target row from before all of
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

-- reconcile 5/10: gather the anchors, and the target rows after them
INSERT INTO `__scd2c_events` (
  `id`, `_seq`, `_origin`, `_arrival`, `_deleted`, `name`, `city`, `_old_first`, `_old_end`
)
SELECT
  t.`id`,
  t.`__scd2c_seq` AS `_seq`,
  CASE WHEN t.`__scd2c_seq` = r.`_anchor` THEN 'anchor' ELSE 'target' END AS `_origin`,
  t.`__scd2c_batch` AS `_arrival`,
  FALSE AS `_deleted`,
  t.`name`,
  t.`city`,
  t.`__START_AT` AS `_old_first`,
  t.`__END_AT` AS `_old_end`
FROM `__scd2c_reach` AS r
STRAIGHT_JOIN `people` AS t FORCE INDEX (PRIMARY)
  ON t.`id` = r.`id`
WHERE r.`_anchor` IS NULL
  OR t.`__scd2c_seq` >= r.`_anchor`;

-- reconcile 6/10: gather the aux rows after the anchors; an anchor that is current has none
INSERT INTO `__scd2c_events` (`id`, `_seq`, `_origin`, `_arrival`, `_deleted`, `name`, `city`)
SELECT
  a.`id`,
  a.`__scd2c_seq` AS `_seq`,
  'aux' AS `_origin`,
  a.`__scd2c_batch` AS `_arrival`,
  a.`__scd2c_deleted` AS `_deleted`,
  a.`name`,
  a.`city`
FROM `__scd2c_reach` AS r
STRAIGHT_JOIN `people__scd2c_aux` AS a FORCE INDEX (PRIMARY)
  ON a.`id` = r.`id`
WHERE NOT r.`_anchor_open`
  AND (r.`_anchor` IS NULL OR a.`__scd2c_seq` > r.`_anchor`);

-- reconcile 7/10: find the events that share a key and a sequence
INSERT INTO `__scd2c_ties` (`id`, `_seq`)
SELECT
  `id`,
  `_seq`
FROM `__scd2c_events`
GROUP BY `id`, `_seq`
HAVING COUNT(*) > 1;

-- reconcile 8/10: pick the losers of each tie: a delete beats an upsert; else a stored event
-- beats its repeat
INSERT INTO `__scd2c_losers` (
  `id`, `_seq`, `_origin`, `_arrival`, `_deleted`, `name`, `city`, `_old_first`, `_old_end`,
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
    e.`city`,
    e.`_old_first`,
    e.`_old_end`,
    ROW_NUMBER() OVER tie AS `_rank`,
    e.`_deleted` = FIRST_VALUE(e.`_deleted`) OVER tie AS `_same_kind`,
    CONCAT_WS(
      ', ',
      CASE WHEN NOT (e.`name` <=> FIRST_VALUE(e.`name`) OVER tie) THEN '"name"' END,
      CASE WHEN NOT (e.`city` <=> FIRST_VALUE(e.`city`) OVER tie) THEN '"city"' END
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
  `city`,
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

-- reconcile 9/10: drop them
DELETE t
FROM `__scd2c_losers` AS s
STRAIGHT_JOIN `__scd2c_events` AS t FORCE INDEX (PRIMARY)
WHERE t.`id` = s.`id`
  AND t.`_seq` = s.`_seq`
  AND t.`_origin` = s.`_origin`
  AND t.`_arrival` = s.`_arrival`;

-- reconcile 10/10: refuse the batch if two upserts of a tie differ
SET @scd2c_refusal = (
  WITH `refusal` AS (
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
        END
      ) AS `__scd2c_message`,
      `_rival` AS `__scd2c_row`,
      CASE WHEN `_origin` = 'new' THEN `_arrival` END AS `__scd2c_other_row`
    FROM `__scd2c_losers`
    WHERE `_fate` = 'conflict'
    ORDER BY `id`, `_seq`, `_origin`, `_arrival`
    LIMIT 1
  )
  SELECT
    CONCAT_WS(
      '; ',
      `__scd2c_message`,
      'add a column that orders them to sequence_by, or set on_tie: last to let the later arrival win'
    ) AS `message`
  FROM `refusal`
);
SELECT @scd2c_refusal AS `refused` FROM DUAL WHERE @scd2c_refusal IS NOT NULL;
-- which fails, as it should, if there is a refusal
SET SESSION sql_mode = COALESCE(CONCAT('refused: ', REPLACE(@scd2c_refusal, ',', '')), @@sql_mode);

-- tag 1/2: form runs; send the last event of each to the target with its interval, and all
-- others to aux; keep only what changes
INSERT INTO `__scd2c_tagged` (
  `id`, `_seq`, `_origin`, `_arrival`, `_deleted`, `name`, `city`, `_old_first`, `_old_end`,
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
    `city`,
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
    `city`,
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
  `city`,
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
  `id`, `_seq`, `_origin`, `_arrival`, `_deleted`, `name`, `city`, `_old_first`, `_old_end`,
  `_goes_to`, `_replaced`
)
SELECT
  `id`,
  `_seq`,
  `_origin`,
  `_arrival`,
  `_deleted`,
  `name`,
  `city`,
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
  `id`, `__scd2c_deleted`, `name`, `city`, `__scd2c_seq`, `__scd2c_batch`
)
SELECT
  `id`,
  `_deleted` AS `__scd2c_deleted`,
  `name`,
  `city`,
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
INSERT INTO `people` (`id`, `name`, `city`, `__START_AT`, `__END_AT`, `__scd2c_seq`, `__scd2c_batch`)
SELECT
  `id`,
  `name`,
  `city`,
  `_first` AS `__START_AT`,
  `_end` AS `__END_AT`,
  `_seq` AS `__scd2c_seq`,
  CASE WHEN `_origin` = 'new' THEN @scd2c_batch ELSE `_arrival` END AS `__scd2c_batch`
FROM `__scd2c_tagged`
WHERE `_goes_to` = 'target'
  AND NOT (`_origin` IN ('anchor', 'target') AND `_goes_to` = 'target' AND `_replaced`)
ON DUPLICATE KEY UPDATE
  `name` = VALUES(`name`),
  `city` = VALUES(`city`),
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
  SELECT COUNT(*) AS `events`
  FROM `__scd2c_input`
) AS s
STRAIGHT_JOIN `people__scd2c_ledger` AS t FORCE INDEX (PRIMARY)
SET
  t.`events` = s.`events`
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

COMMIT;

DO RELEASE_LOCK(SHA2(LOWER(CONCAT('scd2c ', DATABASE(), '.people')), 224));
