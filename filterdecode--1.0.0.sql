\echo Use "CREATE EXTENSION filterdecode" to load this file. \quit

GRANT USAGE ON SCHEMA filterdecode TO PUBLIC;

CREATE FUNCTION "check"(VARIADIC options text[] DEFAULT '{}')
RETURNS TABLE (relation text, view text, columns text[], row_filter text, key text[],
               status text, problem text, fix text)
AS 'MODULE_PATHNAME', 'filterdecode_check'
LANGUAGE C STABLE;

COMMENT ON FUNCTION "check" IS 'what a stream with these options will send, and what will fail';

CREATE FUNCTION snapshot(VARIADIC options text[] DEFAULT '{}')
RETURNS SETOF text
AS 'MODULE_PATHNAME', 'filterdecode_snapshot'
LANGUAGE C STABLE;

COMMENT ON FUNCTION snapshot IS 'the rules'' current rows, as insert events';

CREATE FUNCTION resync(slot name, VARIADIC tables regclass[])
RETURNS bigint
AS 'MODULE_PATHNAME', 'filterdecode_resync'
LANGUAGE C VOLATILE;

COMMENT ON FUNCTION resync IS 'makes one slot deliver these tables afresh';

REVOKE ALL ON FUNCTION resync FROM PUBLIC;
