\pset format unaligned
\pset tuples_only on

-- Values are those of to_jsonb in UTC, whatever the reader's settings are.
SET TimeZone = 'Asia/Tokyo';
SET DateStyle = 'German';
SET bytea_output = 'escape';

CREATE TABLE numbers (big bigint, exact numeric, approximate float8);
INSERT INTO numbers VALUES (9007199254740993, 1.10, 0.1), (NULL, 'NaN', '-Infinity');
CREATE TABLE times (day date, moment timestamptz);
INSERT INTO times VALUES ('2026-03-01', '2026-03-01 09:00:00.5+09');
CREATE TABLE nested (grid int[], document json, bytes bytea);
INSERT INTO nested VALUES ('{{1,2},{3,NULL}}', '{ "a": [1, true] }', '\x00ff');
CREATE TABLE "a ""b""" ("c\d" text);
INSERT INTO "a ""b""" VALUES (E'quote " tab \t line \n');
SELECT events();

-- For readers that would round.
INSERT INTO numbers VALUES (9007199254740993, 1.10, 0.1);
SELECT events('big-numbers', 'string');

-- As text, values stay apart that JSON cannot tell apart.
CREATE TABLE lookalikes (document jsonb, list int[]);
INSERT INTO lookalikes VALUES ('null', '[0:1]={7,8}'), (NULL, '{7,8}');
SELECT peek();
SELECT events('values', 'text');

DROP TABLE lookalikes, numbers, times, nested, "a ""b""";
CALL discard_events();
