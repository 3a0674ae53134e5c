\pset format unaligned
\pset tuples_only on
CREATE EXTENSION filterdecode;

CREATE TABLE members (id int PRIMARY KEY, region text, email text);
INSERT INTO members VALUES (1, 'US', 'a@example.com'), (2, 'EU', 'b@example.com');
SELECT count(*) FROM events();
\set us 'SELECT id, length(email) AS email FROM members WHERE region = $$US$$'

-- check() says what will fail before any write does, and its fix runs as printed.
SELECT * FROM filterdecode.check('query', :'us') \gx
SELECT fix FROM filterdecode.check('query', :'us') \gexec
SELECT relation, columns, key, status FROM filterdecode.check('query', :'us');

-- snapshot() gives the rule's current rows.
SELECT filterdecode.snapshot('query', :'us');

-- resync() sends them through the slot, under the rule of whoever reads it.
SELECT filterdecode.resync('filterdecode_regress', 'members');
SELECT events('query', :'us');

-- A stream that carries no truncates cannot be refilled, and is told so.
SELECT filterdecode.resync('filterdecode_regress', 'members');
SELECT event::json ->> 'op', event::json ->> 'reason'
FROM events('query', :'us', 'actions', 'insert') event;

-- Bad calls.
SELECT failure($$ SELECT filterdecode.check('tables') $$);
SELECT failure($$ SELECT filterdecode.check('tables', NULL) $$);
SELECT failure($$ SELECT filterdecode.snapshot('format', 'pgoutput') $$);
SELECT failure($$ SELECT filterdecode.resync('filterdecode_absent', 'members') $$);
SELECT failure($$ SELECT filterdecode.resync('filterdecode_regress', NULL::regclass) $$);
SELECT failure($$ SELECT filterdecode.resync('filterdecode_regress', 'pg_class') $$);

-- They give no role more than its own SELECT would.
CREATE ROLE regress_filterdecode_reader;
GRANT SELECT (id, region) ON members TO regress_filterdecode_reader;
GRANT EXECUTE ON FUNCTION filterdecode.resync TO regress_filterdecode_reader;
SET ROLE regress_filterdecode_reader;
SELECT filterdecode.snapshot('query', 'SELECT id FROM members WHERE region = $$EU$$');
SELECT failure($$ SELECT filterdecode.snapshot('tables', 'members') $$);
SELECT failure($$ SELECT filterdecode.resync('filterdecode_regress', 'members') $$);
RESET ROLE;
ALTER TABLE members ENABLE ROW LEVEL SECURITY;
SET ROLE regress_filterdecode_reader;
SELECT failure($$ SELECT filterdecode.snapshot('query', 'SELECT id FROM members') $$);
RESET ROLE;
DROP OWNED BY regress_filterdecode_reader;
DROP ROLE regress_filterdecode_reader;

DROP TABLE members;
DROP EXTENSION filterdecode;
CALL discard_events();
