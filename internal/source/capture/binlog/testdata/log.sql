-- mysql.binlog and mariadb.binlog are the logs of these statements, on MySQL 9.6 with gtid_mode = ON and on MariaDB,
-- both with binlog_format = ROW and binlog_row_metadata = FULL.
SET NAMES utf8mb4;
CREATE TABLE t (id INT UNSIGNED PRIMARY KEY, v VARCHAR(9), e ENUM('a','b'), s SET('x','y'), b BIT(9), n DECIMAL(9,2),
  f FLOAT, y YEAR, at TIMESTAMP(3) NULL, d TIME(2), u BINARY(16), raw BLOB) CHARSET utf8mb4;
INSERT INTO t VALUES (1, 'é', 'b', 'x,y', 257, -1.5, 2.5, 2025, '2025-03-04 05:06:07.5', '-1:00:00', 'ab', X'00ff');
BEGIN;
UPDATE t SET id = 2, v = NULL;
SAVEPOINT p;
DELETE FROM t;
COMMIT;
/*!80020 SET binlog_transaction_compression = ON */;
INSERT INTO t (id, raw) VALUES (3, REPEAT('a', 200));
/*!80020 SET binlog_transaction_compression = OFF */;
ALTER TABLE t ADD w INT, MODIFY v VARCHAR(20);
TRUNCATE t;
