\pset format unaligned
\pset tuples_only on

-- A SELECT chooses rows, and renames, hides and masks columns.
CREATE TABLE orders (id int PRIMARY KEY, region text, amount numeric, email text, note text);
ALTER TABLE orders REPLICA IDENTITY FULL;
\set us 'SELECT id, amount AS total, left(email, 1) || $$***$$ AS email FROM orders WHERE region = $$US$$'

INSERT INTO orders VALUES
    (1, 'US', 9.50, 'a@example.com', 'hidden'),
    (2, 'EU', 20, 'b@example.com', 'hidden'),
    (3, NULL, 30, 'c@example.com', 'hidden');
SELECT events('query', :'us');

-- An UPDATE is judged on both rows: it stays in, stays out, moves in, moves out.
UPDATE orders SET amount = 12 WHERE id = 1;
UPDATE orders SET amount = 21 WHERE id = 2;
UPDATE orders SET region = 'US' WHERE id = 2;
UPDATE orders SET region = 'EU' WHERE id = 1;
SELECT events('query', :'us');

-- A change to a hidden column can be left out.
UPDATE orders SET note = 'still hidden' WHERE id = 2;
SELECT count(*) FROM events('query', :'us', 'skip-unchanged', 'on');

-- A view is a stored query, and a redefinition takes effect at its place.
CREATE VIEW large AS SELECT id, amount FROM orders WHERE amount > 100;
INSERT INTO orders (id, amount) VALUES (4, 50), (5, 500);
CREATE OR REPLACE VIEW large AS SELECT id, amount FROM orders WHERE amount > 10;
INSERT INTO orders (id, amount) VALUES (6, 50);
SELECT events('views', 'large');

-- A change of route is a delete on the old one and an insert on the new.
UPDATE orders SET region = 'US' WHERE id = 1;
SELECT events('query', 'SELECT id FROM orders', 'route-by', 'region');

-- TRUNCATE ignores the filter.
TRUNCATE orders;
SELECT events('query', :'us');

DROP VIEW large;
DROP TABLE orders;
CALL discard_events();
