\pset format unaligned
\pset tuples_only on

CREATE TABLE items (id int PRIMARY KEY, name text, cost int);
CREATE TABLE unpublished (id int PRIMARY KEY);
CREATE PUBLICATION low FOR TABLE items (id, name) WHERE (id < 10);
CREATE PUBLICATION high FOR TABLE items (id, name) WHERE (id > 90) WITH (publish = 'insert');

-- Only the listed tables and columns, and the matching rows.
INSERT INTO items VALUES (1, 'nut', 5), (50, 'bolt', 6), (99, 'washer', 7);
INSERT INTO unpublished VALUES (1);
SELECT events('publications', 'low');

-- Filters are ORed for each operation, so the delete of 98 is not sent.
INSERT INTO items VALUES (2, 'pin', 1), (51, 'clip', 2), (98, 'rivet', 3);
DELETE FROM items WHERE id IN (2, 51, 98);
SELECT events('publications', 'low, high');

-- ALTER PUBLICATION applies from the next change, even within a transaction.
BEGIN;
INSERT INTO items VALUES (20, 'before', 0);
ALTER PUBLICATION low SET TABLE items (id, name) WHERE (id < 30);
INSERT INTO items VALUES (21, 'after', 0);
COMMIT;
SELECT events('publications', 'low');

-- A leaf's rows take the name and the column order of its root.
CREATE TABLE readings (id int PRIMARY KEY, value text) PARTITION BY RANGE (id);
CREATE TABLE readings_rest (value text, id int NOT NULL);
ALTER TABLE readings ATTACH PARTITION readings_rest DEFAULT;
CREATE PUBLICATION rooted FOR TABLE readings WITH (publish_via_partition_root);
INSERT INTO readings VALUES (1, 'one');
SELECT events('publications', 'rooted');

DROP PUBLICATION low, high, rooted;
DROP TABLE items, unpublished, readings;
CALL discard_events();
