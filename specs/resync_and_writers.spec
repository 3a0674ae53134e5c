# A resync ends or gives way, and never costs the application its transaction.
#
# It waits outside the lock queues, where the tester does not see it.  So (*)
# marks it as waiting, and the next step begins by awaiting that.

setup
{
	CREATE EXTENSION filterdecode;
	CREATE TABLE stock (id int PRIMARY KEY, count int);
	INSERT INTO stock VALUES (1, 10), (2, 20);

	CREATE PROCEDURE await_resync() LANGUAGE plpgsql AS $$
	BEGIN
		WHILE NOT EXISTS (SELECT FROM pg_stat_activity
						  WHERE datname = current_database() AND wait_event = 'Extension') LOOP
			PERFORM pg_sleep(0.01), pg_stat_clear_snapshot();
		END LOOP;
	END
	$$;
}
setup { SELECT FROM pg_create_logical_replication_slot('filterdecode_isolation', 'filterdecode'); }

teardown
{
	SELECT FROM pg_drop_replication_slot('filterdecode_isolation');
	DROP PROCEDURE await_resync;
	DROP TABLE stock;
	DROP EXTENSION filterdecode;
}

session application
setup { SET synchronous_commit = local; }
step write { BEGIN; UPDATE stock SET count = 11 WHERE id = 1; }
step then_commit { CALL await_resync(); COMMIT; }
step then_analyze { CALL await_resync(); ANALYZE stock; }
step commit { COMMIT; }
step settle { }
step lock_table { BEGIN; LOCK stock; COMMIT; }

session operator
setup { SET synchronous_commit = local; RESET lock_timeout; }
step impatient { SET lock_timeout = '10ms'; }
step use_table { BEGIN; SELECT count(*) FROM stock; }
step resync { SELECT filterdecode.resync('filterdecode_isolation', 'stock'); }
step end { COMMIT; }

session reader
step read {
	SELECT data::json ->> 'op' AS op, data::json -> 'key' AS key, data::json -> 'new' AS new
	FROM pg_logical_slot_get_changes('filterdecode_isolation', NULL, NULL, 'tables', 'stock')
	WHERE data::json ->> 'op' IN ('insert', 'update', 'delete', 'truncate');
}

# A write that commits during the copy is added to it as a correction.
permutation write resync(*) then_commit(*) settle read

# The writer that it waits for needs a lock that it holds: the resync is the one to fail.
permutation write resync(*) then_analyze(*) commit read

# It gives up after lock_timeout, and delivers nothing.
permutation write impatient resync commit read

# It overtakes a request that waits for its own transaction.
permutation use_table lock_table resync end read
