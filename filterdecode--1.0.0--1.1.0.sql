\echo Use "ALTER EXTENSION filterdecode UPDATE TO '1.1.0'" to load this file. \quit

-- The extension keeps its state in options of this wrapper's objects.  Those are in the system
-- catalogs, which no publication includes and which can be read as of each change.
CREATE FOREIGN DATA WRAPPER filterdecode;

COMMENT ON FOREIGN DATA WRAPPER filterdecode IS 'holds the state of extension filterdecode';

-- For programs that keep a copy

CREATE FUNCTION describe(VARIADIC options text[] DEFAULT '{}')
RETURNS TABLE (leaf regclass, relation regclass, columns text[], types regtype[], typmods int[],
               sources text[], key text[], row_filter text, all_actions boolean, problem text)
AS 'MODULE_PATHNAME', 'filterdecode_describe'
LANGUAGE C STABLE;

COMMENT ON FUNCTION describe IS 'the output columns of each table, with their types and origins';

CREATE FUNCTION snapshot_leaf(options text[], leaf regclass)
RETURNS SETOF text
AS 'MODULE_PATHNAME', 'filterdecode_snapshot'
LANGUAGE C STABLE;

COMMENT ON FUNCTION snapshot_leaf IS 'the part of snapshot() that comes from one table or partition';

-- Feeds

CREATE FUNCTION set_feed(name text, VARIADIC options text[] DEFAULT '{}')
RETURNS void
AS 'MODULE_PATHNAME', 'filterdecode_set_feed'
LANGUAGE C VOLATILE;

COMMENT ON FUNCTION set_feed IS 'stores the rules that every reader of the slot of that name gets';

CREATE FUNCTION drop_feed(name text)
RETURNS void
AS 'MODULE_PATHNAME', 'filterdecode_drop_feed'
LANGUAGE C VOLATILE;

COMMENT ON FUNCTION drop_feed IS 'removes a feed whose slot is gone';

CREATE VIEW feeds AS
SELECT name.option_value::pg_catalog.name AS name, options.option_value::pg_catalog.text[] AS options
FROM pg_catalog.pg_foreign_server server
     JOIN pg_catalog.pg_foreign_data_wrapper wrapper ON wrapper.oid = server.srvfdw,
     pg_catalog.pg_options_to_table(server.srvoptions) name,
     pg_catalog.pg_options_to_table(server.srvoptions) options
WHERE wrapper.fdwname = 'filterdecode'
      AND name.option_name = 'name' AND options.option_name = 'options';

COMMENT ON VIEW feeds IS 'the options of each feed, as names and values in turn';

GRANT SELECT ON feeds TO PUBLIC;

CREATE FUNCTION guard_feeds()
RETURNS event_trigger
AS 'MODULE_PATHNAME', 'filterdecode_guard_feeds'
LANGUAGE C;

COMMENT ON FUNCTION guard_feeds IS 'refuses a DROP that would leave a slot without its feed';

CREATE EVENT TRIGGER filterdecode_guard_feeds ON ddl_command_start
WHEN TAG IN ('DROP EXTENSION', 'DROP FOREIGN DATA WRAPPER', 'DROP SCHEMA', 'DROP SERVER')
EXECUTE FUNCTION guard_feeds();

ALTER EVENT TRIGGER filterdecode_guard_feeds ENABLE ALWAYS;

CREATE FUNCTION auto_identity()
RETURNS event_trigger
AS 'MODULE_PATHNAME', 'filterdecode_auto_identity'
LANGUAGE C;

COMMENT ON FUNCTION auto_identity IS 'gives a new table the replica identity that the feeds need';

CREATE EVENT TRIGGER filterdecode_auto_identity ON ddl_command_end
WHEN TAG IN ('ALTER TABLE', 'CREATE SCHEMA', 'CREATE TABLE', 'CREATE TABLE AS', 'SELECT INTO')
EXECUTE FUNCTION auto_identity();

-- The first feed that has that option enables it.
ALTER EVENT TRIGGER filterdecode_auto_identity DISABLE;

CREATE OR REPLACE FUNCTION resync(slot name, VARIADIC tables regclass[] DEFAULT '{}')
RETURNS bigint
AS 'MODULE_PATHNAME', 'filterdecode_resync'
LANGUAGE C VOLATILE;

CREATE FUNCTION resync_route(slot name, route text)
RETURNS bigint
AS 'MODULE_PATHNAME', 'filterdecode_resync_route'
LANGUAGE C VOLATILE;

COMMENT ON FUNCTION resync_route IS 'makes one slot deliver one route of its feed afresh';

REVOKE ALL ON FUNCTION resync_route FROM PUBLIC;

-- Masks

CREATE SERVER filterdecode_masks FOREIGN DATA WRAPPER filterdecode;

COMMENT ON SERVER filterdecode_masks IS 'its user mapping holds the key of the masking functions';

CREATE FUNCTION rotate_mask_key()
RETURNS void
AS 'MODULE_PATHNAME', 'filterdecode_rotate_mask_key'
LANGUAGE C VOLATILE SECURITY DEFINER;

COMMENT ON FUNCTION rotate_mask_key IS 'replaces the key, and so the result of every keyed mask';

REVOKE ALL ON FUNCTION rotate_mask_key FROM PUBLIC;

SELECT rotate_mask_key();

CREATE FUNCTION suggest_masks(VARIADIC options text[] DEFAULT '{}')
RETURNS text
AS 'MODULE_PATHNAME', 'filterdecode_suggest_masks'
LANGUAGE C STABLE;

COMMENT ON FUNCTION suggest_masks IS 'a draft of option masks, with a line for every column';

CREATE FUNCTION partial(value text, prefix int, padding text, suffix int)
RETURNS text
AS 'MODULE_PATHNAME', 'filterdecode_partial'
LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;

COMMENT ON FUNCTION partial IS 'the first and last characters, with padding for the rest';

-- Whoever may call a keyed function can test guesses against a masked copy.
DO $$
DECLARE
    mask record;
BEGIN
    FOR mask IN
        SELECT pg_catalog.format('%s(value %s)', name, type) AS signature, type, description
        FROM (VALUES ('fake_card', 'text', 'a card number that no bank issues'),
                     ('fake_city', 'text', 'a name for a town'),
                     ('fake_company', 'text', 'a name for a company'),
                     ('fake_email', 'text', 'a distinct address in a reserved domain'),
                     ('fake_first_name', 'text', 'a first name'),
                     ('fake_ip', 'inet', 'an address in a reserved range'),
                     ('fake_ip', 'text', 'an address in a reserved range'),
                     ('fake_last_name', 'text', 'a last name'),
                     ('fake_name', 'text', 'a first and a last name'),
                     ('fake_phone', 'text', 'a telephone number in a reserved range'),
                     ('fake_street', 'text', 'a house number and a street'),
                     ('fake_text', 'text', 'words, to the same length'),
                     ('fake_username', 'text', 'a distinct user name'),
                     ('fake_uuid', 'text', 'a distinct UUID'),
                     ('fake_uuid', 'uuid', 'a distinct UUID'),
                     ('pseudonym', 'text', 'a distinct string of hexadecimal digits'),
                     ('scramble', 'text', 'other letters and digits in the same places'))
             AS functions (name, type, description)
        UNION ALL
        SELECT pg_catalog.format('shift_date(value %s, days int, seed %s)', type, seed), type,
               'moved by a number of days that depends on the seed'
        FROM pg_catalog.unnest('{date,timestamp,timestamptz}'::text[]) AS type,
             pg_catalog.unnest('{text,bigint,uuid}'::text[]) AS seed
    LOOP
        EXECUTE pg_catalog.format('CREATE FUNCTION %s RETURNS %s AS %L, %L'
                                  ' LANGUAGE C STABLE STRICT PARALLEL SAFE',
                                  mask.signature, mask.type,
                                  'MODULE_PATHNAME', 'filterdecode_keyed_mask');
        EXECUTE pg_catalog.format('COMMENT ON FUNCTION %s IS %L', mask.signature, mask.description);
        EXECUTE pg_catalog.format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', mask.signature);
    END LOOP;
END
$$;

CREATE FUNCTION apply_mask(function internal, max_length int, VARIADIC arguments "any")
RETURNS internal
AS 'MODULE_PATHNAME', 'filterdecode_apply_mask'
LANGUAGE C STABLE STRICT;

COMMENT ON FUNCTION apply_mask IS 'how option masks calls a keyed function; SQL cannot call it';

-- Statistics

CREATE FUNCTION read_stats()
RETURNS TABLE (slot name, relation text, sent bigint, filtered bigint, skipped bigint,
               stale_since timestamptz, stale_reason text)
AS 'MODULE_PATHNAME', 'filterdecode_read_stats'
LANGUAGE C VOLATILE;

COMMENT ON FUNCTION read_stats IS 'the rows of view stats';

CREATE VIEW stats AS SELECT * FROM read_stats();

COMMENT ON VIEW stats IS 'what each slot has sent of each table, and whether that copy is stale';

REVOKE ALL ON FUNCTION read_stats FROM PUBLIC;
GRANT EXECUTE ON FUNCTION read_stats TO pg_monitor;
GRANT SELECT ON stats TO pg_monitor;
