-- The target's type $1.$2 in the form of a "type" event, with the copy's tables that use it.
SELECT json_build_object(
    'oid', t.oid,
    'kind', CASE WHEN t.typtype = 'e' THEN 'enum' WHEN t.typtype = 'd' THEN 'domain'
                 WHEN t.typtype = 'r' THEN 'range' WHEN c.relkind = 'c' THEN 'composite'
                 WHEN c.oid IS NOT NULL THEN 'relation' ELSE 'other' END,
    'is_foreign', NOT pg_has_role(t.typowner, 'USAGE') OR EXISTS (
        SELECT FROM pg_depend WHERE (classid, objid, deptype) = ('pg_type'::regclass, t.oid, 'e')),
    'labels', ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder),
    'base', format_type(nullif(t.typbasetype, 0), t.typtypmod),
    'attributes', (SELECT json_agg(json_build_object('name', attname,
                                                     'type', format_type(atttypid, atttypmod))
                                   ORDER BY attnum)
                   FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped),
    'users', (
        WITH RECURSIVE users (oid) AS (
            SELECT t.oid
            UNION
            SELECT coalesce(reltype, objid)
            FROM users JOIN pg_depend ON (refclassid, refobjid) = ('pg_type'::regclass, users.oid)
                LEFT JOIN pg_class ON (classid, objid) = ('pg_class'::regclass, pg_class.oid)
            WHERE classid = 'pg_type'::regclass OR reltype <> 0)
        SELECT json_agg(json_build_object('schema', un.nspname, 'table', u.relname))
        FROM users JOIN pg_class AS u ON u.reltype = users.oid
            JOIN pg_namespace AS un ON un.oid = u.relnamespace
        WHERE u.oid IN (TABLE filterdecode_copy.tables)))
FROM pg_type AS t JOIN pg_namespace AS n ON n.oid = t.typnamespace
    LEFT JOIN pg_class AS c ON c.oid = t.typrelid
WHERE (n.nspname, t.typname) = ($1, $2)
