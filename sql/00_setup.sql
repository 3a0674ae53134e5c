-- The files run in the order of their names, and share one slot.
SELECT slot_name FROM pg_create_logical_replication_slot('filterdecode_regress', 'filterdecode');

-- Consumes what is waiting.  begin and commit differ from run to run.
CREATE FUNCTION events(VARIADIC options text[] DEFAULT '{}') RETURNS SETOF text
LANGUAGE sql AS $$
    SELECT data
    FROM pg_logical_slot_get_changes('filterdecode_regress', NULL, NULL, VARIADIC options)
    WHERE data::json ->> 'op' NOT IN ('begin', 'commit')
$$;

-- The error that a read raises, without the detail and context that hold WAL positions.
CREATE FUNCTION refusal(VARIADIC options text[] DEFAULT '{}') RETURNS text
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM events(VARIADIC options);
    RETURN 'no error';
EXCEPTION WHEN OTHERS THEN
    RETURN SQLSTATE || ' ' || SQLERRM;
END
$$;

-- A slot sees only WAL that is flushed.
ALTER DATABASE :"DBNAME" SET synchronous_commit = local;
