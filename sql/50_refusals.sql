\pset format unaligned
\pset tuples_only on

CREATE TABLE accounts (id int PRIMARY KEY, name text);
CREATE TABLE "Orders" (id int PRIMARY KEY);
CREATE UNLOGGED TABLE scratch (id int PRIMARY KEY);
CREATE PUBLICATION ids FOR TABLE accounts (id);
CREATE PUBLICATION whole FOR TABLE accounts;
INSERT INTO accounts VALUES (1, 'one');

-- Mistakes in options.  Only a near name is suggested.
SELECT refusal('tabels', 'accounts');
SELECT refusal('zzzzqqqq', 'on');
SELECT refusal('on-error', 'ignore');
SELECT refusal('upsert', 'perhaps');
SELECT refusal('tables', ' ');
SELECT refusal('tables', 'accounts', 'tables', 'accounts');
SELECT refusal('route-by', 'id, name');
SELECT refusal('row-filter', repeat(' ', 1024 * 1024) || 'true');

-- A misspelt setting would lift a rule.
SET filterdecode.tabels = 'accounts';
SELECT refusal();
RESET filterdecode.tabels;

-- Names that match nothing, or the wrong kind of thing.
SELECT refusal('tables', 'acounts');
SELECT refusal('tables', 'Orders');
SELECT refusal('tables', 'scratch');
SELECT refusal('views', 'accounts');
SELECT refusal('query', 'SELECT nmae FROM accounts');
SELECT refusal('query', 'SELECT other.id FROM accounts');

-- The wrong kind of quotes.
SELECT refusal('tables', 'accounts', 'row-filter', 'name = "one"');
SELECT refusal('tables', 'accounts', 'row-filter', 'name = ‘one’');

-- Rules whose result does not follow from the row alone.
SELECT refusal('query', 'SELECT a.id FROM accounts a JOIN accounts b USING (id)');
SELECT refusal('query', 'SELECT count(*) FROM accounts');
SELECT refusal('query', 'SELECT id FROM accounts WHERE id = (SELECT 1)');
SELECT refusal('query', 'SELECT id FROM accounts LIMIT 1');
SELECT refusal('row-filter', 'id = 1 ORDER BY id');

-- Rules that are ambiguous, or contradict each other.
SELECT refusal('query', 'SELECT id, id FROM accounts');
SELECT refusal('query', 'SELECT id, ROW(id, name) FROM accounts');
SELECT refusal('query', 'TABLE accounts; SELECT id FROM accounts');
SELECT refusal('publications', 'ids, whole');
SELECT refusal('publications', 'ids', 'query', 'SELECT id, name FROM accounts');

-- None of that consumed anything.  A rule may come as an editor saved it.
SELECT events('row-filter', U&'\FEFFid = 1;' || E'\r\n');

DROP PUBLICATION ids, whole;
DROP TABLE accounts, "Orders", scratch;
CALL discard_events();
