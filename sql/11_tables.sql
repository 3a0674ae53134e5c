\pset format unaligned
\pset tuples_only on

CREATE SCHEMA audit;
CREATE TABLE audit.log (id int PRIMARY KEY, tenant int NOT NULL);
CREATE TABLE users (id int PRIMARY KEY, tenant int NOT NULL);
CREATE TABLE admins (PRIMARY KEY (id)) INHERITS (users);
INSERT INTO audit.log VALUES (1, 7);
INSERT INTO users VALUES (2, 7), (3, 8);
INSERT INTO admins VALUES (4, 7);

-- With no rule, every table is streamed whole.
SELECT peek();

-- Names and patterns choose tables.  As in SQL, children count unless ONLY is written.
SELECT peek('tables', 'users');
SELECT peek('tables', 'ONLY users, audit.*');
SELECT peek('exclude-tables', '*.log, admins');

-- One filter for all tables; each kind of rule only narrows.
SELECT events('row-filter', 'tenant = 7', 'exclude-tables', 'admins', 'actions', 'insert');

-- A setting supplies an option's default.
DELETE FROM users WHERE id = 2;
INSERT INTO audit.log VALUES (5, 8);
SET filterdecode.actions = 'delete';
SELECT peek();
SELECT events('actions', 'insert');
RESET filterdecode.actions;

-- A leaf has its own name, unless its root is named.
CREATE TABLE visits (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE visits_low PARTITION OF visits FOR VALUES FROM (0) TO (10);
CREATE TABLE visits_high PARTITION OF visits DEFAULT;
INSERT INTO visits VALUES (1);
UPDATE visits SET id = 11;
TRUNCATE visits;
SELECT peek();
SELECT peek('tables', 'visits');
SELECT refusal('query', 'SELECT id FROM ONLY visits');

DROP TABLE audit.log, admins, users, visits;
DROP SCHEMA audit;
CALL discard_events();
