-- DDL that changes a rule's result is reported in its own transaction.
\pset format unaligned
\pset tuples_only on

CREATE TYPE tier AS ENUM ('free', 'paid');
CREATE TABLE clients (id int PRIMARY KEY, name varchar(9), secret text);
CREATE TABLE hits (day int PRIMARY KEY) PARTITION BY RANGE (day);
CREATE TABLE hits_old PARTITION OF hits FOR VALUES FROM (0) TO (10);
INSERT INTO clients VALUES (1, 'nut', 'x');
INSERT INTO hits VALUES (1);
CALL discard_events();

-- Harmless DDL gives nothing.
ALTER TABLE clients ADD note text, ALTER name TYPE varchar(20);
CREATE INDEX ON clients (name);
VACUUM FULL clients;
CREATE TABLE hits_new PARTITION OF hits FOR VALUES FROM (10) TO (20);
SELECT count(*) FROM events('tables', 'clients, hits');

-- A default changes the old rows, but only for a rule that shows the column.
ALTER TABLE clients ADD tier tier DEFAULT 'free';
SELECT peek();
SELECT count(*) FROM peek('query', 'SELECT id, name FROM clients');

-- With include-schema the stream carries the change itself.
SELECT events('include-schema', 'on');
ALTER TABLE clients DROP secret, DROP note;
ALTER TABLE clients RENAME name TO title;
ALTER TYPE tier ADD VALUE 'trial';
SELECT peek();
SELECT events('include-schema', 'on');

-- The WAL has the rows of a rewrite.
ALTER TABLE clients ALTER id TYPE bigint USING id * 100;
SELECT peek();
SELECT events('include-schema', 'on');

-- Only the rows within a dropped partition's bounds are wrong.
DROP TABLE hits_old;
SELECT events('query', 'TABLE hits');

-- A pure rename is followed, back through the unread WAL.
INSERT INTO clients VALUES (2, 'before');
ALTER TABLE clients RENAME TO patrons;
INSERT INTO patrons VALUES (3, 'after');
SELECT peek('query', 'SELECT id, title FROM patrons');
SELECT events('query', 'SELECT id, title FROM patrons', 'include-schema', 'on');

-- The backlog of a dropped table can be read, or kept hidden, under the unchanged rule.
INSERT INTO patrons VALUES (4, 'last');
DROP TABLE patrons;
SELECT refusal('tables', 'patrons');
SELECT peek('tables', 'patrons', 'missing-ok', 'on');
SELECT count(*) FROM peek('exclude-tables', 'patrons', 'missing-ok', 'on');

DROP TABLE hits;
DROP TYPE tier;
CALL discard_events();
