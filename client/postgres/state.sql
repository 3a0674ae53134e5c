-- What the target keeps about its copy.  It changes in the transactions that change the rows.
CREATE SCHEMA filterdecode_copy;
COMMENT ON SCHEMA filterdecode_copy IS 'the state of the copy that filterdecode keeps here';

-- One row.
CREATE TABLE filterdecode_copy.state (
    slot text PRIMARY KEY,
    source_system text NOT NULL,
    source_database oid NOT NULL,
    source_timeline text NOT NULL,
    phase text NOT NULL,
    position pg_lsn NOT NULL DEFAULT '0/0',
    source_time timestamptz);

-- The tables that are the program's to change and to drop.
CREATE TABLE filterdecode_copy.tables (relation regclass PRIMARY KEY);

-- Tables that wait for a load or a repair.  No name means all of them.  A second connection
-- writes here while the first has deleted rows, so a unique index could deadlock the two.
CREATE TABLE filterdecode_copy.stale (
    schema_name text,
    table_name text,
    state text NOT NULL,
    reason text NOT NULL,
    since timestamptz NOT NULL DEFAULT now());

-- Indexes, constraints, views and the like that came from the source.  Two servers can print one
-- definition differently, so both forms are kept.
CREATE TABLE filterdecode_copy.objects (
    kind text NOT NULL,
    relation regclass,
    name text NOT NULL,
    source_definition text,
    target_definition text,
    left_out text,
    is_untrue boolean NOT NULL DEFAULT false);

-- Statements of pg_dump that must wait for the end of the first load.
CREATE TABLE filterdecode_copy.pending (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    label text,
    statement text NOT NULL);

-- The target can itself be a source, or have a publication.
ALTER TABLE filterdecode_copy.stale REPLICA IDENTITY FULL;
ALTER TABLE filterdecode_copy.objects REPLICA IDENTITY FULL
