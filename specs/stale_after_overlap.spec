# Rows that were written under a rule's old definition can commit after the
# consumer was told of the new one, and has loaded again.  So it is told once more.

setup
{
	CREATE TABLE users (id int PRIMARY KEY);
	CREATE TABLE visits (id int PRIMARY KEY);
	CREATE VIEW shown AS SELECT id FROM users WHERE id < 10;
	CREATE PUBLICATION shown FOR TABLE users WHERE (id < 10);
}
setup { SELECT FROM pg_create_logical_replication_slot('filterdecode_isolation', 'filterdecode'); }

teardown
{
	SELECT FROM pg_drop_replication_slot('filterdecode_isolation');
	DROP PUBLICATION shown;
	DROP VIEW shown;
	DROP TABLE users, visits;
}

session writer
setup { SET synchronous_commit = local; BEGIN; }
step w_user { INSERT INTO users VALUES (1), (11); }
step w_visit { INSERT INTO visits VALUES (1); }
step w_commit { COMMIT; }
step w_rollback { ROLLBACK; }

session admin
setup { SET synchronous_commit = local; }
step a_view { CREATE OR REPLACE VIEW shown AS SELECT id FROM users WHERE id > 10; }
step a_publication { ALTER PUBLICATION shown SET TABLE users WHERE (id > 10); }

session reader
step read_view {
	SELECT data::json ->> 'op' AS op, data::json ->> 'cause' AS cause, data::json -> 'new' AS new
	FROM pg_logical_slot_get_changes('filterdecode_isolation', NULL, NULL, 'views', 'shown');
}
step read_publication {
	SELECT data::json ->> 'op' AS op, data::json ->> 'cause' AS cause, data::json -> 'new' AS new
	FROM pg_logical_slot_get_changes('filterdecode_isolation', NULL, NULL, 'publications', 'shown');
}

# Row 1 is sent although the rule no longer admits it, and row 11 is not.
permutation w_user a_view w_commit read_view
permutation w_user a_publication w_commit read_publication

# The same for a reader that connects between the two commits.
permutation w_user a_view read_view w_commit read_view

# Once is enough if the writer had not yet touched the table, or rolls back.
permutation w_visit a_view w_user w_commit read_view
permutation w_user a_view w_rollback read_view
