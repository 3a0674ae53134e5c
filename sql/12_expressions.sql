\pset format unaligned
\pset tuples_only on
SET TimeZone = 'UTC';
SET DateStyle = 'ISO, MDY';

CREATE TYPE address AS (street text, city text);
CREATE DOMAIN code AS varchar(3);
CREATE FUNCTION mask(email text) RETURNS text
    RETURN left(email, 1) || '***@' || split_part(email, '@', 2);
CREATE FUNCTION shout(text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN upper($1); END';
CREATE TABLE people (id int PRIMARY KEY, email text, seen timestamptz, home address, doc jsonb,
                     loud text GENERATED ALWAYS AS (shout(email)) STORED);
ALTER TABLE people REPLICA IDENTITY FULL;
INSERT INTO people VALUES
    (1, 'ann@example.com', '2025-12-31 23:30+00', '(Main St,Lima)', '{"seats": "12"}'),
    (2, 'bob@example.com', '2025-06-01 12:00+00', NULL, '{"seats": "many"}');

-- Whatever is deterministic and reads only the row works.  An SQL function is inlined.
SELECT peek('query', 'SELECT id, mask(email), (home).city, email::code AS code FROM people');

-- Expressions and literals are evaluated in the zone of option time-zone; output is in UTC.
\set days 'SELECT id, seen, seen::date AS day FROM people WHERE seen >= $$2026-01-01$$'
SELECT peek('query', :'days');
SELECT peek('query', :'days', 'time-zone', 'Europe/Berlin');
SELECT refusal('time-zone', 'Europe/Atlantis');

-- A reader whose own SQL would read a rule otherwise is told.
SET TimeZone = 'Europe/Berlin';
SELECT peek('query', :'days');
SET TimeZone = 'UTC';
SET DateStyle = 'ISO, DMY';
SELECT refusal('query', 'SELECT id FROM people WHERE seen::date > $$01/02/2026$$');
SET DateStyle = 'ISO, MDY';

-- What depends on more than the row is refused, with a way out.
SELECT refusal('row-filter', 'seen > now()');
SELECT refusal('row-filter', 'seen > $$today$$');
SELECT refusal('row-filter', 'random() < 0.5');
SELECT refusal('row-filter', 'email = CURRENT_USER');
SELECT refusal('row-filter', '(doc->>$$since$$)::date IS NULL');
SELECT refusal('query', 'SELECT id, to_char(seen, $$TMMonth$$) FROM people');
SELECT refusal('query', 'SELECT id, xmin FROM people');

-- Procedural code never runs while decoding.  A generated column has its result.
SELECT refusal('query', 'SELECT id, shout(email) FROM people');
SELECT peek('query', 'SELECT id, loud FROM people');

-- An expression that fails follows on-error, and its input is not quoted.
\set seats 'SELECT id FROM people WHERE (doc->>$$seats$$)::int > 10'
SELECT refusal('query', :'seats');
SELECT events('query', :'seats', 'on-error', 'skip');

DROP TABLE people;
DROP FUNCTION mask, shout;
DROP DOMAIN code;
DROP TYPE address;
CALL discard_events();
