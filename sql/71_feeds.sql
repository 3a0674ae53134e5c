\pset format unaligned
\pset tuples_only on
CREATE EXTENSION filterdecode;
CREATE TABLE members (id int, club int, email text, PRIMARY KEY (id, club));
CREATE TABLE dues (id int, club int, PRIMARY KEY (id, club));

-- A feed is checked when it is set, and has only rules.
SELECT failure($$ SELECT filterdecode.set_feed('clubs', 'tables', 'membres') $$);
SELECT failure($$ SELECT filterdecode.set_feed('clubs', 'on-error', 'skip') $$);
SELECT failure($$ SELECT filterdecode.set_feed('Clubs') $$);
CALL discard_events();

-- Changes that are older than a slot's first feed are withheld.
\set feed '''filterdecode_regress'', ''tables'', ''members, dues'', ''route-by'', ''club'''
\set masks '*.* = value; *.email = NULL'
INSERT INTO members VALUES (1, 7, 'ann@club.test');
SELECT filterdecode.set_feed(:feed, 'masks', :'masks');
INSERT INTO members VALUES (2, 8, 'bob@club.test');
INSERT INTO dues VALUES (1, 7);
TABLE filterdecode.feeds;
SELECT peek();

-- A reader can only narrow it.
SELECT refusal('masks', '*.* = value');
SELECT refusal('row-filter', 'email LIKE $$a%$$', 'tables', 'members');
SELECT events('exclude-tables', 'members');

-- Only the table whose result changes is stale, and the mask sticks to a renamed column.
SELECT filterdecode.set_feed(:feed, 'masks', :'masks', 'exclude-tables', 'dues');
ALTER TABLE members RENAME email TO contact;
SELECT events();
SELECT filterdecode.snapshot('feed', 'filterdecode_regress');

-- Repairs.
SELECT filterdecode.resync('filterdecode_regress');
SELECT events();
SELECT filterdecode.resync_route('filterdecode_regress', '8');
SELECT peek();
SELECT events('route-truncate', 'on');

-- A new table gets an identity, and one that does not fit is withheld.
CREATE SCHEMA clubs;
CREATE TABLE clubs.rooms (id int, club int, PRIMARY KEY (id, club));
SELECT filterdecode.set_feed('filterdecode_regress', 'tables', 'clubs.*', 'route-by', 'club',
                             'auto-identity', 'on');
CALL discard_events();
CREATE TABLE clubs.visits (id int PRIMARY KEY, club int);
CREATE TABLE clubs.plans (id int PRIMARY KEY);
INSERT INTO clubs.plans VALUES (1);
INSERT INTO clubs.visits VALUES (1, 7);
DELETE FROM clubs.visits;
SELECT events();

-- It cannot go before its slot.
SELECT failure($$ SELECT filterdecode.drop_feed('filterdecode_regress') $$);
SELECT failure('DROP EXTENSION filterdecode');
SELECT pg_drop_replication_slot('filterdecode_regress');
SELECT filterdecode.drop_feed('filterdecode_regress');

DROP TABLE members, dues, clubs.rooms, clubs.visits, clubs.plans;
DROP SCHEMA clubs;
DROP EXTENSION filterdecode;
SELECT slot_name FROM pg_create_logical_replication_slot('filterdecode_regress', 'filterdecode');
