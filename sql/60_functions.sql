\pset format unaligned
\pset tuples_only on
CREATE EXTENSION filterdecode;

CREATE TABLE members (id int PRIMARY KEY, region text, email text);
INSERT INTO members VALUES (1, 'US', 'a@example.com'), (2, 'EU', 'b@example.com');
SELECT count(*) FROM events();
\set us 'SELECT id, length(email) AS email FROM members WHERE region = $$US$$'

-- check() says what will fail before any write does, and its fix runs as printed.
SELECT relation, columns, key, status FROM filterdecode.check('query', :'us');
SELECT fix FROM filterdecode.check('query', :'us') \gexec
SELECT relation, columns, key, status FROM filterdecode.check('query', :'us');

-- snapshot() gives the rule's current rows.
SELECT filterdecode.snapshot('query', :'us');

-- resync() sends them through the slot, under the rule of whoever reads it.
SELECT filterdecode.resync('filterdecode_regress', 'members');
SELECT events('query', :'us');

DROP TABLE members;
DROP EXTENSION filterdecode;
