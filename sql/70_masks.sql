\pset format unaligned
\pset tuples_only on
CREATE EXTENSION filterdecode;

-- With a known key, the results are the same on every machine.
ALTER USER MAPPING FOR PUBLIC SERVER filterdecode_masks
    OPTIONS (SET key '000102030405060708090a0b0c0d0e0f');
SELECT filterdecode.fake_email(v), filterdecode.fake_name(v), filterdecode.scramble(v),
       filterdecode.partial(v, 1, '*', 3)
FROM (VALUES ('Ann Lee, 42 Elm St.'), (''), (NULL)) AS t (v);

CREATE TABLE patients (email varchar(30) PRIMARY KEY, name text NOT NULL, ward int, chart jsonb);
CREATE TABLE lockers (code text PRIMARY KEY);
SELECT filterdecode.suggest_masks('tables', 'patients');
CALL discard_events();

-- A column that no line covers is NULL, and a table whose key none covers is withheld.
\set masks '*.email = fake_email(value); patients.name = fake_name(value); *.ward = value'
SELECT relation, key, status, problem
FROM filterdecode.check('masks', :'masks', 'tables', 'patients, lockers');
INSERT INTO patients VALUES ('ann@clinic.test', 'Ann Lee', 3, '{"pulse": 60}');
SELECT filterdecode.snapshot('masks', :'masks', 'tables', 'patients, lockers');

-- A masked key finds its row, and a filter sees real values.
UPDATE patients SET ward = 4;
DELETE FROM patients;
SELECT events('masks', :'masks', 'tables', 'patients', 'row-filter', 'email LIKE $$ann@%$$');

-- Errors give the line.
SELECT filterdecode.snapshot('masks', E'*.ward = value;\npatients.nmae = NULL');
SELECT filterdecode.snapshot('masks', E'*.ward = value;\n*.name = NULL\n*.chart = NULL');
SELECT filterdecode.snapshot('masks', E'*.* = value;\n*.wa* = scramble(value)', 'tables', 'patients');

-- A new key gives new results.
SELECT filterdecode.pseudonym('x') AS before \gset
SELECT filterdecode.rotate_mask_key();
SELECT filterdecode.pseudonym('x') = :'before';

DROP TABLE patients, lockers;
DROP EXTENSION filterdecode;
CALL discard_events();
