-- What "make installcheck" needs of the server that it runs on.
DO $$
DECLARE
    -- NULL on the minor releases that allow every plugin.
    allowed text := current_setting('output_plugin_libraries', true);
BEGIN
    IF current_setting('wal_level') <> 'logical' THEN
        RAISE 'the tests need wal_level = logical, but it is %', current_setting('wal_level')
            USING HINT = 'Run ALTER SYSTEM SET wal_level = logical; and restart the server.';
    END IF;

    IF allowed !~ '(^|,)\s*"?filterdecode"?\s*(,|$)' THEN
        RAISE 'the tests need filterdecode in output_plugin_libraries'
            USING HINT = format(
                'Run ALTER SYSTEM SET output_plugin_libraries = %s; and reload the server.',
                concat_ws(', ', nullif(nullif(allowed, ''), '""'), 'filterdecode'));
    END IF;
END
$$;
