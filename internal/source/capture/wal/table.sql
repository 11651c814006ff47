-- All that the catalog says of a table, as the JSON of a wal.table. The last parameter is the flows' name.
WITH RECURSIVE
t AS (SELECT * FROM pg_class WHERE oid = TABLE_ID),
pub AS (SELECT xmin AS stamp, to_jsonb(p) ->> 'pubgencols' = 's' AS generated, * FROM pg_publication AS p
	WHERE pubname IN ($3, 'scd2c') ORDER BY pubname = $3 DESC LIMIT 1),
member AS (SELECT r.* FROM pg_publication_rel AS r JOIN pub ON prpubid = pub.oid),
version AS (SELECT current_setting('server_version_num')::INT / 10000 AS major),
tree AS (
	SELECT oid AS id, '' AS link FROM t
	UNION ALL
	SELECT inhrelid, i.xmin::TEXT FROM tree JOIN pg_inherits AS i ON inhparent = id),
indexes AS (
	SELECT indrelid, indisprimary, indisreplident, indimmediate, ARRAY(
		SELECT attname FROM unnest(indkey[:indnkeyatts - 1]) WITH ORDINALITY AS k (number, place)
		JOIN pg_attribute ON attrelid = indrelid AND attnum = number ORDER BY place) AS columns
	FROM pg_index JOIN tree ON indrelid = id
	WHERE indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL AND NOT EXISTS (
		SELECT FROM pg_attribute
		WHERE attrelid = indrelid AND attnum = ANY (indkey[:indnkeyatts - 1]) AND NOT attnotnull))
SELECT json_build_object(
	'id', t.oid::BIGINT,
	'member', (SELECT m.oid || ' ' || stamp FROM member AS m, pub WHERE prrelid = t.oid),
	'columns', (SELECT json_agg(json_build_object(
		'number', attnum, 'name', attname, 'stamp', a.xmin, 'type', format_type(atttypid, atttypmod),
		'output', typoutput,
		'unsent', attgenerated <> '' AND NOT (attgenerated = 's' AND major >= 18
			AND coalesce((SELECT generated FROM pub), TRUE)),
		'filled', EXISTS (SELECT FROM tree JOIN pg_attribute AS own ON own.attrelid = id
			WHERE own.attname = a.attname AND own.atthasmissing),
		'labels', (SELECT json_object_agg(e.oid, enumlabel) FROM pg_enum AS e
			WHERE enumtypid IN (atttypid, typelem, typbasetype))) ORDER BY attnum)
		FROM pg_attribute AS a JOIN pg_type AS y ON y.oid = atttypid WHERE attrelid = t.oid AND attnum > 0),
	'parts', (SELECT json_object_agg(id, json_build_object(
		'name', id::REGCLASS, 'link', link, 'file', nullif(relfilenode, 0), 'stamp', c.xmin,
		-- ATTACH PARTITION rewrites the catalog's row of each column, and leaves those of the system's columns.
		'whole', CASE WHEN link = '' OR EXISTS (
			SELECT FROM pg_attribute AS own JOIN pg_attribute AS system USING (attrelid)
			WHERE attrelid = id AND own.attnum > 0 AND system.attnum = -1
				AND own.xmin = system.xmin AND own.cmin = system.cmin) THEN TRUE
			ELSE NOT EXISTS (SELECT FROM pg_partition_tree(id) WHERE pg_relation_size(relid) > 0) END))
		FROM tree JOIN pg_class AS c ON c.oid = id),
	'leaves', (SELECT json_agg(json_build_object(
		'name', id::REGCLASS, 'logged', relkind = 'r' AND relpersistence = 'p', 'full', relreplident = 'f',
		'moved', nullif(relfilenode, 0) IS DISTINCT FROM pg_relation_filenode(id),
		'identity', (SELECT columns FROM indexes WHERE indrelid = id AND indimmediate
			AND (relreplident = 'd' AND indisprimary OR relreplident = 'i' AND indisreplident))) ORDER BY id)
		FROM tree JOIN pg_class AS c ON c.oid = id WHERE relkind <> 'p'),
	'quoted', format('%s.%I', t.relnamespace::REGNAMESPACE, t.relname),
	'partitioned', t.relkind = 'p',
	'primaryKey', (SELECT columns FROM indexes WHERE indrelid = t.oid AND indisprimary),
	'unique', (SELECT json_agg(columns) FROM indexes WHERE indrelid = t.oid AND indimmediate),
	'publication', (SELECT json_build_object(
		'name', pubname, 'whole', pubinsert AND pubupdate AND pubdelete AND pubtruncate AND pubviaroot,
		'broad', puballtables OR EXISTS (SELECT FROM pg_publication_namespace WHERE pnpubid = pub.oid),
		'filtered', EXISTS (SELECT FROM member WHERE prrelid = t.oid AND (prqual IS NOT NULL OR prattrs IS NOT NULL)),
		'relative', (SELECT min(prrelid::REGCLASS::TEXT) FROM member WHERE prrelid <> t.oid
			AND (prrelid IN (SELECT id FROM tree) OR prrelid IN (SELECT pg_partition_ancestors(t.oid))))) FROM pub),
	'mayPublish', pg_has_role(t.relowner, 'USAGE') AND coalesce((SELECT pg_has_role(pubowner, 'USAGE') FROM pub),
		has_database_privilege(current_database(), 'CREATE')),
	'othersPublish', EXISTS (SELECT FROM pg_publication WHERE pubname LIKE 'scd2c\_%'),
	'mayReplicate', EXISTS (SELECT FROM pg_roles WHERE rolname = current_user AND (rolreplication OR rolsuper)
		OR rolname = 'rds_replication' AND pg_has_role(oid, 'USAGE')),
	'mayUse', has_schema_privilege(t.relnamespace, 'USAGE'),
	'maySelect', has_table_privilege(t.oid, 'SELECT'),
	'hidesRows', row_security_active(t.oid),
	'schema', t.relnamespace::REGNAMESPACE,
	'schemaName', (SELECT nspname FROM pg_namespace WHERE oid = t.relnamespace),
	'account', quote_ident(current_user),
	'logical', current_setting('wal_level') = 'logical',
	'version', major)
FROM t, version
