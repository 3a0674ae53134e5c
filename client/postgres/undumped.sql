-- Patterns for the tables that pg_dump is to leave alone: those that are not among $1, and those
-- that the role may not lock.  A schema that has only such tables takes one pattern.
WITH tables AS (
    SELECT nspname, relname, c.oid = ANY ($1) AND has_table_privilege(c.oid, 'SELECT') AS is_dumped
    FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'f') AND c.oid >= 16384 AND relpersistence <> 't'
)
SELECT DISTINCT format('--exclude-table="%s".%s', replace(nspname, '"', '""'),
                       CASE WHEN nspname IN (SELECT nspname FROM tables WHERE is_dumped)
                            THEN '"' || replace(relname, '"', '""') || '"' ELSE '*' END)
FROM tables WHERE NOT is_dumped
