# A rule's new definition applies from its commit, also to a transaction that is
# open by then, and does not reach back.

setup
{
	CREATE TABLE users (id int PRIMARY KEY, email text);
	CREATE VIEW shown AS SELECT id, email FROM users;
	CREATE PUBLICATION shown FOR TABLE users WHERE (id < 10);
}
setup { SELECT FROM pg_create_logical_replication_slot('filterdecode_isolation', 'filterdecode'); }

teardown
{
	SELECT FROM pg_drop_replication_slot('filterdecode_isolation');
	DROP PUBLICATION shown;
	DROP VIEW shown;
	DROP TABLE users;
}

session writer
setup { SET synchronous_commit = local; }
step w_first { BEGIN; INSERT INTO users VALUES (1, 'ann@example.com'); }
step w_second { INSERT INTO users VALUES (2, 'bob@example.com'); }
step w_commit { COMMIT; }

session admin
setup { SET synchronous_commit = local; }
step a_begin { BEGIN; }
step a_mask { CREATE OR REPLACE VIEW shown AS SELECT id, left(email, 1) AS email FROM users; }
step a_narrow { ALTER PUBLICATION shown SET TABLE users WHERE (id < 2); }
step a_write { INSERT INTO users VALUES (3, 'cy@example.com'); }
step a_commit { COMMIT; }
step a_rollback { ROLLBACK; }

session reader
step read_view {
	SELECT data::json ->> 'op' AS op, data::json -> 'key' AS key, data::json -> 'new' AS new
	FROM pg_logical_slot_get_changes('filterdecode_isolation', NULL, NULL, 'views', 'shown')
	WHERE data::json ->> 'op' IN ('insert', 'update', 'delete', 'truncate');
}
step read_publication {
	SELECT data::json ->> 'op' AS op, data::json -> 'key' AS key, data::json -> 'new' AS new
	FROM pg_logical_slot_get_changes('filterdecode_isolation', NULL, NULL, 'publications', 'shown')
	WHERE data::json ->> 'op' IN ('insert', 'update', 'delete', 'truncate');
}

# Row 3 is decoded first, and masked.  Row 1 is older than the mask, and row 2 newer.
permutation w_first a_mask a_write w_second w_commit read_view

# The mask holds within its own transaction, but not yet for the writer.
permutation a_begin a_mask a_write w_first w_second w_commit a_commit read_view

# One that is rolled back never holds.
permutation w_first a_begin a_mask a_write a_rollback w_second w_commit read_view

# Likewise for a publication: only row 1 is sent.
permutation w_first a_narrow a_write w_second w_commit read_publication
