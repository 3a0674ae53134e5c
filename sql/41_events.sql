\pset format unaligned
\pset tuples_only on

CREATE TABLE notes (id int PRIMARY KEY, body varchar(20), secret text);
INSERT INTO notes VALUES (1, 'one', 'hidden'), (2, 'two', 'hidden');

-- A transaction is framed by begin and commit, unless it has nothing to deliver.
SELECT data::json ->> 'op', ARRAY(SELECT json_object_keys(data::json))
FROM pg_logical_slot_peek_changes('filterdecode_regress', NULL, NULL);
SELECT count(*)
FROM pg_logical_slot_peek_changes('filterdecode_regress', NULL, NULL, 'row-filter', 'id > 2');

-- A batch is one message of many lines.
SELECT regexp_count(data, '"op"')
FROM pg_logical_slot_peek_changes('filterdecode_regress', NULL, NULL, 'batch', 'on');

-- Events can carry their position, and be preceded by a description of the output.
SELECT event::json -> 'seq', ARRAY(SELECT json_object_keys(event::json))
FROM peek('include-position', 'on') event;
SELECT events('query', 'SELECT id, body, length(secret) FROM notes', 'include-relations', 'on');

-- What is rolled back is never sent.
BEGIN;
INSERT INTO notes VALUES (3);
SAVEPOINT undone;
INSERT INTO notes VALUES (4);
ROLLBACK TO undone;
COMMIT;
SELECT events();

-- Logical messages are sent only on request.
SELECT FROM pg_logical_emit_message(true, 'outbox', 'hello');
SELECT peek();
SELECT event::jsonb - 'lsn' FROM events('messages', 'on') event;

-- Changes that were replicated in can be left out.
SELECT FROM pg_replication_origin_create('regress_filterdecode');
SELECT FROM pg_replication_origin_session_setup('regress_filterdecode');
INSERT INTO notes VALUES (5);
SELECT FROM pg_replication_origin_session_reset();
INSERT INTO notes VALUES (6);
SELECT peek();
SELECT events('origin', 'none');
SELECT FROM pg_replication_origin_drop('regress_filterdecode');

DROP TABLE notes;
CALL discard_events();
