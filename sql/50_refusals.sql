\pset format unaligned
\pset tuples_only on

CREATE TABLE accounts (id int PRIMARY KEY, name text);
INSERT INTO accounts VALUES (1, 'one');

-- Mistakes in options.
SELECT refusal('tabels', 'accounts');
SELECT refusal('on-error', 'ignore');
SELECT refusal('tables', 'acounts');
SELECT refusal('query', 'SELECT nmae FROM accounts');

-- Rules whose result does not follow from the row alone.
SELECT refusal('query', 'SELECT a.id FROM accounts a JOIN accounts b USING (id)');
SELECT refusal('query', 'SELECT count(*) FROM accounts');
SELECT refusal('query', 'SELECT id FROM accounts WHERE random() < 0.5');

-- Users' code never runs while decoding.
CREATE FUNCTION mask(text) RETURNS text IMMUTABLE LANGUAGE sql AS 'SELECT md5($1)';
SELECT refusal('query', 'SELECT id, mask(name) FROM accounts');

-- None of that consumed anything.
SELECT events('tables', 'accounts');

DROP FUNCTION mask;
DROP TABLE accounts;
