-- The types $1 and those that they are made of, parts first, in the form of "type" events.  Two more
-- kinds come with a statement: a range, and a type that an extension makes.
WITH RECURSIVE used (oid, depth) AS (
    SELECT unnest($1::oid[]), 0
    UNION
    SELECT part, depth + 1
    FROM used JOIN pg_type AS t USING (oid), LATERAL (
        VALUES (t.typelem), (t.typbasetype)
        UNION SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0
        UNION SELECT rngsubtype FROM pg_range WHERE rngtypid = t.oid
        UNION SELECT rngtypid FROM pg_range WHERE rngmultitypid = t.oid) AS parts (part)
    WHERE t.typnamespace <> 'pg_catalog'::regnamespace
)
SELECT json_build_object(
    'schema', n.nspname, 'name', t.typname,
    'kind', CASE WHEN e.oid IS NOT NULL THEN 'extension' WHEN t.typtype = 'e' THEN 'enum'
                 WHEN t.typtype = 'd' THEN 'domain' WHEN t.typtype = 'r' THEN 'range'
                 ELSE 'composite' END,
    'labels', ARRAY(SELECT enumlabel FROM pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder),
    'base', format_type(nullif(t.typbasetype, 0), t.typtypmod),
    'attributes', (SELECT json_agg(json_build_object('name', attname,
                                                     'type', format_type(atttypid, atttypmod))
                                   ORDER BY attnum)
                   FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped),
    'statement', CASE WHEN e.oid IS NOT NULL
        THEN format('CREATE EXTENSION IF NOT EXISTS %I SCHEMA %I CASCADE', e.extname, n.nspname)
        ELSE (SELECT format('CREATE TYPE %s AS RANGE (subtype = %s, multirange_type_name = %s)',
                            t.oid::regtype, rngsubtype::regtype, rngmultitypid::regtype)
              FROM pg_range WHERE rngtypid = t.oid) END)
FROM (SELECT oid, max(depth) AS depth FROM used GROUP BY oid) AS u
    JOIN pg_type AS t USING (oid) JOIN pg_namespace AS n ON n.oid = t.typnamespace
    LEFT JOIN (pg_depend AS d JOIN pg_extension AS e ON e.oid = d.refobjid AND d.deptype = 'e')
        ON (d.classid, d.objid) = ('pg_type'::regclass, t.oid)
WHERE n.nspname NOT IN ('pg_catalog', 'information_schema')
    AND (t.typtype IN ('c', 'd', 'e', 'r') OR e.oid IS NOT NULL AND t.typelem = 0)
ORDER BY u.depth DESC, t.oid
