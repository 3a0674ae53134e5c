# Decoding waits for no lock on a user's table, index, view or type.  If it did,
# it would deadlock with a commit that waits for a synchronous consumer.

setup
{
	CREATE TYPE address AS (city text);
	CREATE TABLE people (id int PRIMARY KEY, home address);
	CREATE VIEW cities AS SELECT id, (home).city FROM people;
	CREATE PUBLICATION people FOR TABLE people WHERE (id > 0);
}
setup { SELECT FROM pg_create_logical_replication_slot('filterdecode_isolation', 'filterdecode'); }

teardown
{
	SELECT FROM pg_drop_replication_slot('filterdecode_isolation');
	DROP PUBLICATION people;
	DROP VIEW cities;
	DROP TABLE people;
	DROP TYPE address;
}

session migration
setup { SET synchronous_commit = local; }
step write { INSERT INTO people VALUES (1, '(Lima)'); }
step lock_all
{
	BEGIN;
	LOCK cities, people;
	REINDEX TABLE people;
	ALTER TYPE address ADD ATTRIBUTE zip text;
}
step rollback { ROLLBACK; }

session reader
step read_query {
	SELECT data::json ->> 'op' AS op, data::json -> 'key' AS key, data::json -> 'new' AS new
	FROM pg_logical_slot_peek_changes('filterdecode_isolation', NULL, NULL, 'query', 'SELECT id, home::text FROM people')
	WHERE data::json ->> 'op' IN ('insert', 'update', 'delete', 'truncate');
}
step read_view {
	SELECT data::json ->> 'op' AS op, data::json -> 'key' AS key, data::json -> 'new' AS new
	FROM pg_logical_slot_peek_changes('filterdecode_isolation', NULL, NULL, 'views', 'cities')
	WHERE data::json ->> 'op' IN ('insert', 'update', 'delete', 'truncate');
}
step read_protocol
{
	SELECT string_agg(chr(get_byte(data, 0)), '') AS messages
	FROM pg_logical_slot_peek_binary_changes('filterdecode_isolation', NULL, NULL,
		'proto_version', '1', 'publication_names', 'people');
}

permutation write lock_all read_query read_view read_protocol rollback
