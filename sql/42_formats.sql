\pset format unaligned
\pset tuples_only on

CREATE TABLE parts (id int PRIMARY KEY, name text, cost int);
CREATE PUBLICATION parts FOR TABLE parts;
CREATE VIEW cheap AS SELECT id FROM parts WHERE id < 5;
CREATE VIEW dear AS SELECT id FROM parts WHERE id >= 5;
CALL discard_events();
INSERT INTO parts VALUES (1, 'nut', 5), (9, 'bolt', 6);
UPDATE parts SET id = 2 WHERE id = 1;
DELETE FROM parts;
\set low 'SELECT id, upper(name) AS name FROM parts WHERE id < 5'

-- The replication protocol takes the same rules.  The bytes that follow a table's OID are shown.
SELECT kind, CASE WHEN kind IN ('R', 'I', 'U', 'D') THEN encode(substr(data, 6), 'hex') END
FROM pg_logical_slot_peek_binary_changes('filterdecode_regress', NULL, NULL,
         'proto_version', '1', 'publication_names', 'parts', 'query', :'low'),
     chr(get_byte(data, 0)) kind;

-- So do both of wal2json's formats.
SELECT data FROM pg_logical_slot_peek_changes('filterdecode_regress', NULL, NULL,
                                              'format-version', '2', 'query', :'low');
SELECT data FROM pg_logical_slot_peek_changes('filterdecode_regress', NULL, NULL,
                                              'format-version', '1', 'query', :'low');

-- A format refuses what it cannot express.
SELECT refusal('proto_version', '1', 'route-by', 'id');
SELECT refusal('proto_version', '1', 'views', 'cheap, dear');
SELECT refusal('proto_version', '1', 'streaming', 'on');
SELECT refusal('format-version', '2', 'values', 'text');
SELECT refusal('format-version', '2', 'include-unchanged-toast', 'on');
SELECT refusal('include-xids', 'on');

DROP VIEW cheap, dear;
DROP PUBLICATION parts;
DROP TABLE parts;
CALL discard_events();
