\pset format unaligned
\pset tuples_only on

-- An envelope without what differs from run to run.
CREATE FUNCTION steady(event text) RETURNS text
RETURN regexp_replace(replace(event, current_database(), 'DB'),
                      '("(ts_ms|txId|lsn|commit_lsn)":)\d+', '\1N', 'g');

CREATE EXTENSION filterdecode;
CREATE TABLE scans (id int PRIMARY KEY, cost numeric, at timestamptz, image bytea);
CALL discard_events();
INSERT INTO scans VALUES (1, 9.50, '2024-05-06 07:08:09.5+02', '\x00ff');
UPDATE scans SET cost = 10;
SELECT steady(snapshot) FROM filterdecode.snapshot('format', 'debezium', 'tables', 'scans');

-- An update has "before" only under REPLICA IDENTITY FULL, and a new key makes two events.
UPDATE scans SET id = 2;
ALTER TABLE scans REPLICA IDENTITY FULL;
UPDATE scans SET image = NULL;
TRUNCATE scans;
SELECT steady(events) FROM events('format', 'debezium');

-- What Flink's reader cannot take.
ALTER TABLE scans REPLICA IDENTITY DEFAULT;
SELECT status, problem FROM filterdecode.check('format', 'debezium', 'tables', 'scans');
SELECT status, problem FROM filterdecode.check('format', 'debezium', 'actions', 'insert',
                                               'query', 'SELECT id, at FROM scans');

-- A stale copy is a WARNING, and in the framed format an event.
ALTER TABLE scans DROP image;
SELECT peek('format', 'debezium');
SELECT peek('format', 'debezium-framed');

SELECT refusal('format', 'debezium', 'upsert', 'on');

DROP TABLE scans;
DROP FUNCTION steady;
DROP EXTENSION filterdecode;
CALL discard_events();
