# filterdecode.snapshot() gives the rows of its transaction's snapshot, or fails.

setup
{
	CREATE EXTENSION filterdecode;
	CREATE TABLE stock (id int PRIMARY KEY, count int);
	INSERT INTO stock VALUES (1, 10);
}

teardown
{
	DROP TABLE stock;
	DROP EXTENSION filterdecode;
}

session application
step write { UPDATE stock SET count = 11; INSERT INTO stock VALUES (2, 20); }
step truncate { TRUNCATE stock; }

session loader
step begin { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS started; }
step load { SELECT event::json -> 'new' AS new FROM filterdecode.snapshot('tables', 'stock') event; }
step end { COMMIT; }

# Later writes are for the stream to carry.
permutation begin write load end load

# A table that was truncated since would look empty.
permutation begin truncate load end

# Once it has been read, TRUNCATE waits.
permutation begin load truncate load end
