-- Rows follow their foreign keys to a root.
\pset format unaligned
\pset tuples_only on

CREATE EXTENSION filterdecode;
CREATE TABLE firms (id int PRIMARY KEY);
CREATE TABLE carts (id int PRIMARY KEY, firm int NOT NULL REFERENCES firms);
CREATE TABLE lines (id int PRIMARY KEY, cart int NOT NULL REFERENCES carts ON DELETE CASCADE);
INSERT INTO firms VALUES (7), (8);

-- check() gives each path, and the identity that it needs.
SELECT relation, row_filter, fix
FROM filterdecode.check('root', 'firms', 'row-filter', 'id = 7', 'tables', 'carts, lines');
ALTER TABLE carts REPLICA IDENTITY FULL;
ALTER TABLE lines REPLICA IDENTITY FULL;
CALL discard_events();

-- A line that comes before its cart waits for the commit.
WITH early AS (INSERT INTO lines VALUES (1, 70), (2, 80) RETURNING cart)
INSERT INTO carts SELECT cart, cart / 10 FROM early ORDER BY 1;
DELETE FROM carts WHERE id = 80;
SELECT peek('root', 'firms', 'route-by', 'id');

-- The same for one firm, in SQL.
SELECT events('query', 'SELECT id FROM lines WHERE cart IN (SELECT id FROM carts WHERE firm = 7)');

-- A cart that changes firm leaves the lines stale on both routes.
UPDATE carts SET firm = 8;
SELECT events('root', 'firms', 'route-by', 'id', 'tables', 'lines');

-- A subquery must follow a link, and a tie between paths must be settled.
SELECT refusal('query', 'SELECT id FROM lines WHERE id IN (SELECT id FROM carts)');
ALTER TABLE carts ADD payer int NOT NULL DEFAULT 7 REFERENCES firms;
SELECT refusal('root', 'firms');
SELECT filterdecode.snapshot('root', 'firms', 'route-by', 'id', 'tables', 'lines', 'via', 'carts.payer');

DROP TABLE lines, carts, firms;
DROP EXTENSION filterdecode;
CALL discard_events();
