-- The files run in the order of their names, and share one slot.
SELECT slot_name FROM pg_create_logical_replication_slot('filterdecode_regress', 'filterdecode');

-- Consumes what is waiting.  begin and commit differ from run to run.
CREATE FUNCTION events(VARIADIC options text[] DEFAULT '{}') RETURNS SETOF text
LANGUAGE sql AS $$
    SELECT data
    FROM pg_logical_slot_get_changes('filterdecode_regress', NULL, NULL, VARIADIC options)
    WHERE data::json ->> 'op' NOT IN ('begin', 'commit')
$$;

-- The same without consuming, to read one change under several options.
CREATE FUNCTION peek(VARIADIC options text[] DEFAULT '{}') RETURNS SETOF text
LANGUAGE sql AS $$
    SELECT data
    FROM pg_logical_slot_peek_changes('filterdecode_regress', NULL, NULL, VARIADIC options)
    WHERE data::json ->> 'op' NOT IN ('begin', 'commit')
$$;

-- Throws away what is waiting.
CREATE PROCEDURE discard_events()
LANGUAGE sql AS $$
    SELECT pg_replication_slot_advance('filterdecode_regress', pg_current_wal_lsn())
$$;

-- The error that a statement raises, with its SQLSTATE and without WAL positions.
CREATE FUNCTION failure(statement text) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    detail text;
    hint text;
BEGIN
    EXECUTE statement;
    RETURN 'no error';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
    detail := regexp_replace(detail, '\w+/\w+, in transaction \d+', 'LSN, in transaction XID');
    RETURN concat_ws(E'\n', format('ERROR %s: %s', SQLSTATE, SQLERRM),
                     'DETAIL: ' || nullif(detail, ''), 'HINT: ' || nullif(hint, ''));
END
$$;

-- The error that a read raises.
CREATE FUNCTION refusal(VARIADIC options text[] DEFAULT '{}') RETURNS text
LANGUAGE sql AS $$
    SELECT failure(format('SELECT count(*) FROM pg_logical_slot_peek_binary_changes('
                          '%L, NULL, NULL, VARIADIC %L)', 'filterdecode_regress', options))
$$;

-- A slot sees only WAL that is flushed.
ALTER DATABASE :"DBNAME" SET synchronous_commit = local;
