-- waiting: people-000000000004-21d9e275-0000of0001 by_city-000000000005-972d3cde-0000of0001
CREATE TABLE "by_city" (
  "city" longtext DEFAULT NULL,
  "n" bigint(20) DEFAULT NULL,
  "mean" double DEFAULT NULL,
  "top" decimal(8,2) DEFAULT NULL,
  "__scd2c_group" varchar(64) NOT NULL,
  "__scd2c_rows" bigint(20) NOT NULL,
  "__scd2c_count_2" bigint(20) DEFAULT NULL,
  "__scd2c_sum_2" decimal(38,2) DEFAULT NULL,
  PRIMARY KEY ("__scd2c_group")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
INSERT INTO "by_city" VALUES ('Oslo', '1', '3', '3.00', '02734d1740ff1bf6e3dec184cc4d549df50fa4e3406ca7cc249f778f11433801', '1', '1', '3.00');
INSERT INTO "by_city" VALUES ('Waco', '1', '6', '6.00', '5fcc733975a8a8f1267419f8cb6f523c270e0d2c97e271fd0d9ada08479094c8', '1', '1', '6.00');
CREATE TABLE "by_city__scd2c_changes" (
  "__scd2c_batch" bigint(20) NOT NULL,
  "__scd2c_group" varchar(64) NOT NULL,
  "__scd2c_entering" tinyint(1) NOT NULL,
  "city" longtext DEFAULT NULL,
  "n" bigint(20) DEFAULT NULL,
  "mean" double DEFAULT NULL,
  "top" decimal(8,2) DEFAULT NULL,
  PRIMARY KEY ("__scd2c_batch","__scd2c_group","__scd2c_entering")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
INSERT INTO "by_city__scd2c_changes" VALUES ('5', '5fcc733975a8a8f1267419f8cb6f523c270e0d2c97e271fd0d9ada08479094c8', '1', 'Waco', '1', '6', '6.00');
INSERT INTO "by_city__scd2c_changes" VALUES ('5', 'ce1af55d1eb7e18f6bb3afd7e7200eb975b742d2b842e0ece69f8d0e475f2fca', '0', 'Rome', '1', '4', '4.00');
CREATE TABLE "by_city__scd2c_pending" (
  "__scd2c_group" varchar(64) NOT NULL,
  "__scd2c_existed" tinyint(1) NOT NULL,
  "city" longtext DEFAULT NULL,
  "n" bigint(20) DEFAULT NULL,
  "mean" double DEFAULT NULL,
  "top" decimal(8,2) DEFAULT NULL,
  PRIMARY KEY ("__scd2c_group")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
CREATE TABLE "parts" (
  "id" bigint(20) NOT NULL,
  "name" longtext DEFAULT NULL,
  "__START_AT" datetime(6) NOT NULL,
  "__END_AT" datetime(6) DEFAULT NULL,
  "__scd2c_first_1" bigint(20) NOT NULL,
  "__scd2c_first_2" bigint(20) NOT NULL,
  "__scd2c_first_3" bigint(20) NOT NULL,
  "__scd2c_first_4" bigint(20) NOT NULL,
  "__scd2c_seq_1" bigint(20) NOT NULL,
  "__scd2c_seq_2" bigint(20) NOT NULL,
  "__scd2c_seq_3" bigint(20) NOT NULL,
  "__scd2c_seq_4" bigint(20) NOT NULL,
  "__scd2c_time" datetime(6) DEFAULT NULL,
  "__scd2c_clock" datetime(6) DEFAULT NULL,
  "__scd2c_batch" bigint(20) NOT NULL,
  PRIMARY KEY ("id","__scd2c_first_1","__scd2c_first_2","__scd2c_first_3","__scd2c_first_4")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
INSERT INTO "parts" VALUES ('1', 'bolt', '2025-03-04 09:00:00.000000', '2025-03-04 11:00:00.000000', '0', '42', '154', '9223372036854775806', '0', '42', '154', '9223372036854775806', '2025-03-04 09:00:00.000000', '2025-03-04 09:00:00.000000', '1');
CREATE TABLE "parts__scd2c_aux" (
  "id" bigint(20) NOT NULL,
  "__scd2c_seq_1" bigint(20) NOT NULL,
  "__scd2c_seq_2" bigint(20) NOT NULL,
  "__scd2c_seq_3" bigint(20) NOT NULL,
  "__scd2c_seq_4" bigint(20) NOT NULL,
  "__scd2c_deleted" tinyint(1) NOT NULL,
  "name" longtext DEFAULT NULL,
  "__scd2c_time" datetime(6) DEFAULT NULL,
  "__scd2c_batch" bigint(20) NOT NULL,
  PRIMARY KEY ("id","__scd2c_seq_1","__scd2c_seq_2","__scd2c_seq_3","__scd2c_seq_4")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
INSERT INTO "parts__scd2c_aux" VALUES ('1', '0', '42', '910', '9223372036854775806', '1', NULL, '2025-03-04 11:00:00.000000', '1');
CREATE TABLE "parts__scd2c_flow" (
  "format_version" bigint(20) NOT NULL,
  "fingerprint" varchar(64) NOT NULL,
  "meaning" longtext NOT NULL,
  "migration" longtext DEFAULT NULL,
  PRIMARY KEY ("format_version")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
INSERT INTO "parts__scd2c_flow" VALUES ('1', '9b6b55c8dede93b43227baf25d4eea0d50721cb7fecac0f6afab11286513cea4', '{"target":{"name":"parts"},"scd":2,"columns":[{"name":"id","type":"bigint","stored":true},{"name":"name","type":"text","stored":true,"tracked":true}],"keys":["id"],"envelope":true,"output":{"start":"__START_AT","end":"__END_AT"}}', NULL);
CREATE TABLE "parts__scd2c_ledger" (
  "batch" bigint(20) NOT NULL,
  "batch_id" varchar(255) NOT NULL,
  "kind" varchar(9) NOT NULL,
  "token" varchar(64) NOT NULL,
  "applied_at" datetime(6) NOT NULL,
  "content" varchar(64) DEFAULT NULL,
  "source" longtext DEFAULT NULL,
  "only_for_sink" varchar(64) DEFAULT NULL,
  "events" bigint(20) DEFAULT NULL,
  "skipped" bigint(20) DEFAULT NULL,
  "quarantined" bigint(20) DEFAULT NULL,
  "too_old" bigint(20) DEFAULT NULL,
  "forgotten" bigint(20) DEFAULT NULL,
  "repeated" bigint(20) DEFAULT NULL,
  "overruled" bigint(20) DEFAULT NULL,
  "late" bigint(20) DEFAULT NULL,
  "opened" bigint(20) DEFAULT NULL,
  "closed" bigint(20) DEFAULT NULL,
  "corrected" bigint(20) DEFAULT NULL,
  PRIMARY KEY ("batch"),
  UNIQUE KEY "batch_id" ("batch_id")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
INSERT INTO "parts__scd2c_ledger" VALUES ('1', '2cf42e1bcfa541e6521865bb05a6ab531464954d42ea25965e6a9f0385af9cd7', 'events', 'c3551eb349a82e3912628203ea235814f9041beea27ea8bb3813fa7cb87acf60', '2026-12-25 15:15:49.328657', '2cf42e1bcfa541e6521865bb05a6ab531464954d42ea25965e6a9f0385af9cd7', 'parts-1.jsonl', NULL, '2', NULL, NULL, NULL, NULL, '0', '0', '0', '1', '1', '0');
CREATE TABLE "parts__scd2c_positions" (
  "source" varchar(64) NOT NULL,
  "position" longtext NOT NULL,
  PRIMARY KEY ("source")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
INSERT INTO "parts__scd2c_positions" VALUES ('feed table', 'd.t');
CREATE TABLE "parts__scd2c_truncates" (
  "__scd2c_seq_1" bigint(20) NOT NULL,
  "__scd2c_seq_2" bigint(20) NOT NULL,
  "__scd2c_seq_3" bigint(20) NOT NULL,
  "__scd2c_seq_4" bigint(20) NOT NULL,
  "__scd2c_time" datetime(6) DEFAULT NULL,
  PRIMARY KEY ("__scd2c_seq_1","__scd2c_seq_2","__scd2c_seq_3","__scd2c_seq_4")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
CREATE TABLE "people" (
  "region" varchar(738) NOT NULL,
  "id" bigint(20) NOT NULL,
  "city" longtext DEFAULT NULL,
  "spend" decimal(8,2) DEFAULT NULL,
  "valid_from" datetime(6) NOT NULL,
  "valid_to" datetime(6) DEFAULT NULL,
  "is_current" tinyint(1) DEFAULT NULL,
  "version_id" varchar(32) DEFAULT NULL,
  "__scd2c_first_1" bigint(20) NOT NULL,
  "__scd2c_first_2" tinyint(1) NOT NULL,
  "__scd2c_seq_1" bigint(20) NOT NULL,
  "__scd2c_seq_2" tinyint(1) NOT NULL,
  "__scd2c_time" datetime(6) DEFAULT NULL,
  "__scd2c_clock" datetime(6) DEFAULT NULL,
  "__scd2c_inherited_3" tinyint(1) DEFAULT NULL,
  "__scd2c_batch" bigint(20) NOT NULL,
  PRIMARY KEY ("region","id","__scd2c_first_1","__scd2c_first_2")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
INSERT INTO "people" VALUES ('eu', '1', 'Oslo', '3.00', '2025-01-10 00:00:00.000000', '9999-12-31 00:00:00.000000', '1', '23cfdcc941f3a72903cb9f94be09ee14', '10', '1', '30', '1', '2025-01-30 00:00:00.000000', '2025-01-30 00:00:00.000000', '1', '1');
INSERT INTO "people" VALUES ('eu', '2', 'Rome', '4.00', '2025-01-10 00:00:00.000000', '2025-02-09 00:00:00.000000', '0', '6a9cf8ca1659519e39c1fdce0cc6fbfe', '10', '1', '10', '1', '2025-01-10 00:00:00.000000', '2025-01-10 00:00:00.000000', '0', '1');
INSERT INTO "people" VALUES ('eu', '9', 'Lyon', '9.00', '2025-01-01 00:00:00.000000', '2025-01-05 00:00:00.000000', '0', '110c7bc87cd32b0d99e77b86b0d75fc5', '1', '1', '1', '1', '2025-01-01 00:00:00.000000', '2025-01-01 00:00:00.000000', '0', '1');
INSERT INTO "people" VALUES ('us', '1', 'Waco', '6.00', '2025-02-09 00:00:00.000000', '9999-12-31 00:00:00.000000', '1', '407c7e8207114a340d04b5520a42ee9c', '40', '1', '40', '1', '2025-02-09 00:00:00.000000', '2025-02-09 00:00:00.000000', '0', '4');
CREATE TABLE "people__scd2c_aux" (
  "region" varchar(738) NOT NULL,
  "id" bigint(20) NOT NULL,
  "__scd2c_seq_1" bigint(20) NOT NULL,
  "__scd2c_seq_2" tinyint(1) NOT NULL,
  "__scd2c_deleted" tinyint(1) NOT NULL,
  "city" longtext DEFAULT NULL,
  "spend" decimal(8,2) DEFAULT NULL,
  "__scd2c_time" datetime(6) DEFAULT NULL,
  "__scd2c_inherited_3" tinyint(1) DEFAULT NULL,
  "__scd2c_batch" bigint(20) NOT NULL,
  PRIMARY KEY ("region","id","__scd2c_seq_1","__scd2c_seq_2")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
INSERT INTO "people__scd2c_aux" VALUES ('eu', '1', '10', '1', '0', 'Oslo', '1.00', '2025-01-10 00:00:00.000000', '0', '1');
INSERT INTO "people__scd2c_aux" VALUES ('eu', '1', '20', '1', '0', 'Oslo', '2.00', '2025-01-20 00:00:00.000000', '0', '1');
INSERT INTO "people__scd2c_aux" VALUES ('eu', '2', '40', '0', '1', NULL, NULL, '2025-02-09 00:00:00.000000', '0', '4');
CREATE TABLE "people__scd2c_changes" (
  "__scd2c_batch" bigint(20) NOT NULL,
  "__scd2c_entering" tinyint(1) NOT NULL,
  "region" varchar(738) NOT NULL,
  "id" bigint(20) NOT NULL,
  "city" longtext DEFAULT NULL,
  "spend" decimal(8,2) DEFAULT NULL,
  "valid_from" datetime(6) NOT NULL,
  "valid_to" datetime(6) DEFAULT NULL,
  "is_current" tinyint(1) DEFAULT NULL,
  "version_id" varchar(32) DEFAULT NULL,
  "__scd2c_first_1" bigint(20) NOT NULL,
  "__scd2c_first_2" tinyint(1) NOT NULL,
  PRIMARY KEY ("__scd2c_batch","region","id","__scd2c_first_1","__scd2c_first_2","__scd2c_entering")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
INSERT INTO "people__scd2c_changes" VALUES ('4', '0', 'eu', '2', 'Rome', '4.00', '2025-01-10 00:00:00.000000', '9999-12-31 00:00:00.000000', '1', '6a9cf8ca1659519e39c1fdce0cc6fbfe', '10', '1');
INSERT INTO "people__scd2c_changes" VALUES ('4', '1', 'eu', '2', 'Rome', '4.00', '2025-01-10 00:00:00.000000', '2025-02-09 00:00:00.000000', '0', '6a9cf8ca1659519e39c1fdce0cc6fbfe', '10', '1');
INSERT INTO "people__scd2c_changes" VALUES ('4', '1', 'us', '1', 'Waco', '6.00', '2025-02-09 00:00:00.000000', '9999-12-31 00:00:00.000000', '1', '407c7e8207114a340d04b5520a42ee9c', '40', '1');
CREATE TABLE "people__scd2c_flow" (
  "format_version" bigint(20) NOT NULL,
  "fingerprint" varchar(64) NOT NULL,
  "meaning" longtext NOT NULL,
  "migration" longtext DEFAULT NULL,
  PRIMARY KEY ("format_version")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
INSERT INTO "people__scd2c_flow" VALUES ('1', '5a0efb3ecfeaf9ad24f44109d93b539e9e3c5735d6a04ce53e3bb6d2fe56e8e3', '{"target":{"name":"people"},"scd":2,"columns":[{"name":"region","type":"text","stored":true},{"name":"id","type":"bigint","stored":true},{"name":"city","type":"text","stored":true,"tracked":true,"ignore_null":true},{"name":"spend","type":"decimal(8,2)","stored":true},{"name":"lsn","type":"bigint"},{"name":"at","type":"timestamp"},{"name":"op","type":"text"}],"keys":["region","id"],"sequence_by":[{"text":"\\"lsn\\""},{"text":"\\"op\\" <> ''D''"}],"valid_time":"at","delete_when":{"text":"\\"op\\" = ''D''"},"truncate_when":{"text":"\\"op\\" = ''T''"},"output":{"start":"valid_from","end":"valid_to","open_end":"9999-12-31T00:00:00","current":"is_current","surrogate_key":"version_id"},"aggregates":[{"name":"by_city","group_by":[{"name":"city","by":{"text":"\\"city\\""}}],"measures":[{"name":"n","function":"count"},{"name":"mean","function":"avg","of":{"text":"\\"spend\\""}},{"name":"top","function":"max","of":{"text":"\\"spend\\""}}],"logged":true}],"logged":true,"compacted_before":["2"],"forgets":true}', NULL);
CREATE TABLE "people__scd2c_folds" (
  "name" varchar(64) NOT NULL,
  "group_digest" varchar(64) NOT NULL,
  "group_name" longtext NOT NULL,
  "state" longtext NOT NULL,
  "row_count" bigint(20) NOT NULL,
  PRIMARY KEY ("name","group_digest")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
INSERT INTO "people__scd2c_folds" VALUES ('tally', 'ba768b331fd86cec803be04e56ab2b3d4c0e98ef4ee4fcd4e72ad7cce61a1d1f', '', '2', '2');
CREATE TABLE "people__scd2c_forgotten" (
  "key_digest" varchar(64) NOT NULL,
  PRIMARY KEY ("key_digest")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
INSERT INTO "people__scd2c_forgotten" VALUES ('8144a375b5a662060877214f9e8a298c97bbf9c4c9e41fe3de74eed84ceb1321');
CREATE TABLE "people__scd2c_ledger" (
  "batch" bigint(20) NOT NULL,
  "batch_id" varchar(255) NOT NULL,
  "kind" varchar(9) NOT NULL,
  "token" varchar(64) NOT NULL,
  "applied_at" datetime(6) NOT NULL,
  "content" varchar(64) DEFAULT NULL,
  "source" longtext DEFAULT NULL,
  "only_for_sink" varchar(64) DEFAULT NULL,
  "events" bigint(20) DEFAULT NULL,
  "skipped" bigint(20) DEFAULT NULL,
  "quarantined" bigint(20) DEFAULT NULL,
  "too_old" bigint(20) DEFAULT NULL,
  "forgotten" bigint(20) DEFAULT NULL,
  "repeated" bigint(20) DEFAULT NULL,
  "overruled" bigint(20) DEFAULT NULL,
  "late" bigint(20) DEFAULT NULL,
  "opened" bigint(20) DEFAULT NULL,
  "closed" bigint(20) DEFAULT NULL,
  "corrected" bigint(20) DEFAULT NULL,
  PRIMARY KEY ("batch"),
  UNIQUE KEY "batch_id" ("batch_id")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
INSERT INTO "people__scd2c_ledger" VALUES ('1', '081f4ec3cc07347bd4e25bb79b255c12fb5aefd0dfa815faf2338f0580020a99', 'events', '3a77cf52e17fc255747b64ac4fb614b2d70df1858f113e5dac318d90795b30ea', '2026-12-25 15:15:48.886393', '081f4ec3cc07347bd4e25bb79b255c12fb5aefd0dfa815faf2338f0580020a99', 'people-1.csv', NULL, '8', NULL, '1', NULL, NULL, '0', '0', '0', '4', '1', '0');
INSERT INTO "people__scd2c_ledger" VALUES ('2', 'scd2c emit 2', 'emit', '482e338317cc4a8dbe3f1a807ec36434b52b33e5797482ce75fa6dd86cf9192f', '2026-12-25 15:15:48.913435', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
INSERT INTO "people__scd2c_ledger" VALUES ('3', 'scd2c forget 3', 'forget', '429ac22f623b73193ff84c4f85095f10c2afe26019da83d86ce9b29711023396', '2026-12-25 15:15:49.001202', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, '0', '0', '1');
INSERT INTO "people__scd2c_ledger" VALUES ('4', 'd7a31cf67956ebd658dfb0c9bb66920829cc36ab70bc307f12ad54c116485aee', 'events', '21d9e2752e85a493568f5ba165eaffc3ca74c35f8bafdbd42f886290afe57092', '2026-12-25 15:15:49.150381', 'd7a31cf67956ebd658dfb0c9bb66920829cc36ab70bc307f12ad54c116485aee', 'people-2.csv', NULL, '2', NULL, '0', '0', '0', '0', '0', '0', '1', '1', '0');
INSERT INTO "people__scd2c_ledger" VALUES ('5', 'scd2c emit 5', 'emit', '972d3cded11b54208169148761f347b78e6eca8a25d04fce18aa825796db78d4', '2026-12-25 15:15:49.182910', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
CREATE TABLE "people__scd2c_quarantine" (
  "batch" bigint(20) NOT NULL,
  "arrival" bigint(20) NOT NULL,
  "place" longtext DEFAULT NULL,
  "reason" longtext DEFAULT NULL,
  "record" longtext DEFAULT NULL,
  "key_digest" varchar(64) DEFAULT NULL,
  PRIMARY KEY ("batch","arrival")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
INSERT INTO "people__scd2c_quarantine" VALUES ('1', '2359296', 'people-1.csv:9', 'column "spend": "lots" is not a valid decimal(8,2); correct the value, or give the column a type that holds it', 'eu,4,Rome,lots,10,2025-01-10,I', '8b87c602a0ed840d1eb8b66d655dfc61e1fc66b5bf16f04a00e44349489d1409');
CREATE TABLE "people__scd2c_sinks" (
  "name" varchar(64) NOT NULL,
  "done_through" bigint(20) NOT NULL,
  "destination" longtext NOT NULL,
  "aggregate" varchar(64) DEFAULT NULL,
  "last_sent_batch" bigint(20) DEFAULT NULL,
  "pinned_batch" bigint(20) DEFAULT NULL,
  "partitions" bigint(20) DEFAULT NULL,
  "partitions_done" longtext DEFAULT NULL,
  "failure" longtext DEFAULT NULL,
  PRIMARY KEY ("name")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
INSERT INTO "people__scd2c_sinks" VALUES ('rows', '3', 'program', NULL, '3', '3', '1', '', NULL);
INSERT INTO "people__scd2c_sinks" VALUES ('tally', '3', 'program', NULL, '3', '3', '1', '', NULL);
INSERT INTO "people__scd2c_sinks" VALUES ('totals', '3', 'program', 'by_city', '3', '3', '1', '', NULL);
CREATE TABLE "people__scd2c_truncates" (
  "__scd2c_seq_1" bigint(20) NOT NULL,
  "__scd2c_seq_2" tinyint(1) NOT NULL,
  "__scd2c_time" datetime(6) DEFAULT NULL,
  PRIMARY KEY ("__scd2c_seq_1","__scd2c_seq_2")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
INSERT INTO "people__scd2c_truncates" VALUES ('5', '1', '2025-01-05 00:00:00.000000');
CREATE TABLE "prices" (
  "sku" varchar(747) NOT NULL,
  "price" int(11) DEFAULT NULL,
  "seq" bigint(20) DEFAULT NULL,
  "__scd2c_seq" bigint(20) NOT NULL,
  "__scd2c_batch" bigint(20) NOT NULL,
  PRIMARY KEY ("sku")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
INSERT INTO "prices" VALUES ('bolt', '5', '10', '10', '1');
INSERT INTO "prices" VALUES ('nut', '2', '10', '10', '1');
CREATE TABLE "prices__scd2c_aux" (
  "sku" varchar(747) NOT NULL,
  "__scd2c_seq" bigint(20) NOT NULL,
  "__scd2c_deleted" tinyint(1) NOT NULL,
  "price" int(11) DEFAULT NULL,
  "seq" bigint(20) DEFAULT NULL,
  "__scd2c_batch" bigint(20) NOT NULL,
  PRIMARY KEY ("sku","__scd2c_seq")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
CREATE TABLE "prices__scd2c_flow" (
  "format_version" bigint(20) NOT NULL,
  "fingerprint" varchar(64) NOT NULL,
  "meaning" longtext NOT NULL,
  "migration" longtext DEFAULT NULL,
  PRIMARY KEY ("format_version")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
INSERT INTO "prices__scd2c_flow" VALUES ('1', '13ee817b0f3ff3be7c4646f01c26aa45a2f39795bf7b6e786c9c230e35a26276', '{"target":{"name":"prices"},"scd":1,"columns":[{"name":"n","type":"bigint"},{"name":"sku","type":"text","stored":true},{"name":"price","type":"int","stored":true},{"name":"seq","type":"bigint","stored":true}],"keys":["sku"],"sequence_by":[{"text":"\\"seq\\""}],"output":{}}', NULL);
CREATE TABLE "prices__scd2c_ledger" (
  "batch" bigint(20) NOT NULL,
  "batch_id" varchar(255) NOT NULL,
  "kind" varchar(9) NOT NULL,
  "token" varchar(64) NOT NULL,
  "applied_at" datetime(6) NOT NULL,
  "content" varchar(64) DEFAULT NULL,
  "source" longtext DEFAULT NULL,
  "only_for_sink" varchar(64) DEFAULT NULL,
  "events" bigint(20) DEFAULT NULL,
  "skipped" bigint(20) DEFAULT NULL,
  "quarantined" bigint(20) DEFAULT NULL,
  "too_old" bigint(20) DEFAULT NULL,
  "forgotten" bigint(20) DEFAULT NULL,
  "repeated" bigint(20) DEFAULT NULL,
  "overruled" bigint(20) DEFAULT NULL,
  "late" bigint(20) DEFAULT NULL,
  "opened" bigint(20) DEFAULT NULL,
  "closed" bigint(20) DEFAULT NULL,
  "corrected" bigint(20) DEFAULT NULL,
  PRIMARY KEY ("batch"),
  UNIQUE KEY "batch_id" ("batch_id")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
INSERT INTO "prices__scd2c_ledger" VALUES ('1', 'table ppobu3kmqpe6inv7qbg763llft', 'events', '6a25904967dc15afcb3b2ada3bcc008011f3027c549ae2911fb27332f3fee23f', '2026-12-25 15:15:49.413796', '', 'table price_changes', NULL, '2', NULL, NULL, NULL, NULL, '0', '0', '0', '2', '0', NULL);
CREATE TABLE "prices__scd2c_positions" (
  "source" varchar(64) NOT NULL,
  "position" longtext NOT NULL,
  PRIMARY KEY ("source")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
INSERT INTO "prices__scd2c_positions" VALUES ('cursor', 'price_changes by n bigint');
CREATE TABLE "prices__scd2c_seen" (
  "digest" varchar(64) NOT NULL,
  "seen_at_micros" bigint(20) NOT NULL,
  "settled" tinyint(1) NOT NULL,
  "cursor_value" bigint(20) DEFAULT NULL,
  PRIMARY KEY ("digest")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
INSERT INTO "prices__scd2c_seen" VALUES ('2edc18ddfc9434fa8ded93ecd44977919dd52b1045b7efb71b46cf2fd713be6f', '1798211749422078', '0', '3');
INSERT INTO "prices__scd2c_seen" VALUES ('39c29931f134258adf6797d18702b7001992442b99b865f720ce91da67739d37', '1798211749422078', '0', '1');
CREATE TABLE "price_changes" (
  "n" bigint(20) DEFAULT NULL,
  "sku" varchar(10) DEFAULT NULL,
  "price" int(11) DEFAULT NULL,
  "seq" bigint(20) DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=latin1 COLLATE=latin1_swedish_ci;
INSERT INTO "price_changes" VALUES ('1', 'bolt', '5', '10');
INSERT INTO "price_changes" VALUES ('3', 'nut', '2', '10');
CREATE TABLE "stock" (
  "sku" varchar(747) NOT NULL,
  "qty" int(11) DEFAULT NULL,
  "__START_AT" date NOT NULL,
  "__END_AT" date DEFAULT NULL,
  "__scd2c_seq" date NOT NULL,
  "__scd2c_batch" bigint(20) NOT NULL,
  PRIMARY KEY ("sku","__START_AT")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
INSERT INTO "stock" VALUES ('bolt', '1', '2025-01-01', NULL, '2025-01-01', '1');
INSERT INTO "stock" VALUES ('nut', '1', '2025-01-01', NULL, '2025-01-01', '1');
CREATE TABLE "stock__scd2c_aux" (
  "sku" varchar(747) NOT NULL,
  "__scd2c_seq" date NOT NULL,
  "__scd2c_deleted" tinyint(1) NOT NULL,
  "qty" int(11) DEFAULT NULL,
  "__scd2c_batch" bigint(20) NOT NULL,
  PRIMARY KEY ("sku","__scd2c_seq")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
CREATE TABLE "stock__scd2c_flow" (
  "format_version" bigint(20) NOT NULL,
  "fingerprint" varchar(64) NOT NULL,
  "meaning" longtext NOT NULL,
  "migration" longtext DEFAULT NULL,
  PRIMARY KEY ("format_version")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
INSERT INTO "stock__scd2c_flow" VALUES ('1', 'c56834bddb721eddc1e85bf0edbbdf48a40ea1362ff91674ceeda7e336890283', '{"target":{"name":"stock"},"scd":2,"columns":[{"name":"sku","type":"text","stored":true},{"name":"qty","type":"int","stored":true,"tracked":true}],"keys":["sku"],"snapshot_version":"date","output":{"start":"__START_AT","end":"__END_AT"}}', NULL);
CREATE TABLE "stock__scd2c_held" (
  "__scd2c_version" date NOT NULL,
  "sku" varchar(747) NOT NULL,
  PRIMARY KEY ("__scd2c_version","sku")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
INSERT INTO "stock__scd2c_held" VALUES ('2025-01-03', 'nut');
CREATE TABLE "stock__scd2c_ledger" (
  "batch" bigint(20) NOT NULL,
  "batch_id" varchar(255) NOT NULL,
  "kind" varchar(9) NOT NULL,
  "token" varchar(64) NOT NULL,
  "applied_at" datetime(6) NOT NULL,
  "content" varchar(64) DEFAULT NULL,
  "source" longtext DEFAULT NULL,
  "only_for_sink" varchar(64) DEFAULT NULL,
  "events" bigint(20) DEFAULT NULL,
  "skipped" bigint(20) DEFAULT NULL,
  "quarantined" bigint(20) DEFAULT NULL,
  "too_old" bigint(20) DEFAULT NULL,
  "forgotten" bigint(20) DEFAULT NULL,
  "repeated" bigint(20) DEFAULT NULL,
  "overruled" bigint(20) DEFAULT NULL,
  "late" bigint(20) DEFAULT NULL,
  "opened" bigint(20) DEFAULT NULL,
  "closed" bigint(20) DEFAULT NULL,
  "corrected" bigint(20) DEFAULT NULL,
  PRIMARY KEY ("batch"),
  UNIQUE KEY "batch_id" ("batch_id")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
INSERT INTO "stock__scd2c_ledger" VALUES ('1', 'snapshot 2025-01-01 61135c6b616b2799', 'events', 'ff36e8358908dd45faa032c7fde2f5059e1619d918f850133670814803b789da', '2026-12-25 15:15:49.225439', '61135c6b616b2799ab57a364464c2047ed22133c8513984cbd807fbc025210ed', 'stock-2025-01-01.csv', NULL, '2', NULL, '0', NULL, NULL, '0', '0', '0', '2', '0', '0');
INSERT INTO "stock__scd2c_ledger" VALUES ('2', 'snapshot 2025-01-03 da015022fe1332ca', 'events', '6fb513cee9f300eb3b135daad9f6be8aaeb6ce99e61315f60e03b9dd6bdb7fad', '2026-12-25 15:15:49.257965', 'da015022fe1332ca3f3b79a7016cc24aa3102f07b31f660b7d58906f65f334bd', 'stock-2025-01-03.csv', NULL, '2', NULL, '1', NULL, NULL, '0', '0', '0', '0', '0', '0');
CREATE TABLE "stock__scd2c_quarantine" (
  "batch" bigint(20) NOT NULL,
  "arrival" bigint(20) NOT NULL,
  "place" longtext DEFAULT NULL,
  "reason" longtext DEFAULT NULL,
  "record" longtext DEFAULT NULL,
  "key_digest" varchar(64) DEFAULT NULL,
  PRIMARY KEY ("batch","arrival")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
INSERT INTO "stock__scd2c_quarantine" VALUES ('2', '786432', 'stock-2025-01-03.csv:3', 'column "qty": "some" is not a valid int; correct the value, or give the column a type that holds it', 'nut,some', '77b97268441ada9b04f30e716b3259cd5a70b9d25fcba59597428ba04d926639');
CREATE TABLE "stock__scd2c_snapshots" (
  "__scd2c_version" date NOT NULL,
  "content" varchar(64) DEFAULT NULL,
  PRIMARY KEY ("__scd2c_version")
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin;
INSERT INTO "stock__scd2c_snapshots" VALUES ('2025-01-01', '61135c6b616b2799ab57a364464c2047ed22133c8513984cbd807fbc025210ed');
INSERT INTO "stock__scd2c_snapshots" VALUES ('2025-01-03', 'da015022fe1332ca3f3b79a7016cc24aa3102f07b31f660b7d58906f65f334bd');
