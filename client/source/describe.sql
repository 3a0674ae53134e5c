-- A row for each table of a copy with the options $1.  Its description has the fields of a
-- "schema" event, and more.  Partitioned tables come before their partitions.
WITH described AS (
    SELECT d.*, c.relkind = 'r' AS stores_rows
    FROM filterdecode.describe(VARIADIC $1::text[]) AS d JOIN pg_class AS c ON c.oid = d.leaf
),
-- Partitioned tables with a partition whose events carry its own name.
ancestors AS (
    SELECT a.relid
    FROM described AS d, pg_partition_ancestors(d.leaf) AS a
    WHERE d.relation = d.leaf AND a.relid <> d.leaf
),
parts AS (
    SELECT d.*, coalesce(relation, leaf)::oid AS oid,
           relation IS NULL OR relation = leaf AND leaf IN (TABLE ancestors) AS is_parent
    FROM described AS d
),
-- The leaves of one copy have the same columns, so one of them speaks for all.
copies AS (
    SELECT DISTINCT ON (p.oid) p.*, n.nspname, c.relname, c.relkind, c.relpartbound,
           ARRAY(SELECT name FROM unnest(columns, sources) AS u (name, source)
                 WHERE source = name AND c.relkind <> 'v') AS plain
    FROM parts AS p
        JOIN pg_class AS c ON c.oid = p.oid JOIN pg_namespace AS n ON n.oid = c.relnamespace
    ORDER BY p.oid, problem IS NULL, NOT stores_rows, key IS NULL
),
-- A table can be partitioned on the target only by columns that keep their real values.
wanted AS (
    SELECT * FROM copies AS t
    WHERE NOT is_parent OR problem IS NULL AND NOT EXISTS (
        SELECT FROM pg_depend AS d JOIN pg_attribute AS a ON (attrelid, attnum) = (objid, objsubid)
        WHERE d.classid = 'pg_class'::regclass AND d.objid = t.oid AND d.deptype = 'i'
            AND a.attname <> ALL (t.plain))
),
leaves AS (
    SELECT oid, json_agg(leaf::oid) AS oids FROM parts WHERE stores_rows GROUP BY oid
)
SELECT t.oid, parent.oid AS parent, t.problem, t.all_actions,
       t.nspname = 'filterdecode_copy' OR EXISTS (
           SELECT FROM pg_depend
           WHERE classid = 'pg_class'::regclass AND objid = t.oid AND deptype = 'e') AS is_ignored,
       -- Only LOCK leaves the indexes alone, but it needs a privilege on the whole table.
       CASE WHEN has_table_privilege(t.oid, 'SELECT')
            THEN format('LOCK %s%s IN ACCESS SHARE MODE NOWAIT',
                        CASE WHEN t.relkind = 'r' OR t.is_parent THEN 'ONLY ' END, t.oid::regclass)
            ELSE format('SELECT FROM %s LIMIT 0',
                        coalesce(pg_partition_root(t.oid), t.oid::regclass)) END AS lock,
       json_build_object(
           'oid', t.oid, 'schema', t.nspname, 'table', t.relname, 'is_view', t.relkind = 'v',
           'leaves', leaves.oids, 'key', t.key, 'filter', t.row_filter, 'columns', c.columns,
           'sources', t.sources, 'types', t.types::oid[], 'kept', coalesce(c.kept, '{}'),
           'has_own_types', 16384 <= ANY (t.types::oid[]),
           'plain', t.plain, 'generated', coalesce(c.generated, '{}'),
           'partition_by', CASE WHEN t.is_parent THEN pg_get_partkeydef(t.oid) END,
           'partition_of', CASE WHEN parent.oid IS NOT NULL THEN
               json_build_object('schema', parent.nspname, 'table', parent.relname) END,
           'bound', CASE WHEN parent.oid IS NOT NULL THEN pg_get_expr(t.relpartbound, 0) END
       ) AS description
FROM wanted AS t
    LEFT JOIN leaves USING (oid)
    LEFT JOIN (pg_inherits AS i JOIN wanted AS parent ON parent.oid = i.inhparent AND is_parent)
        ON i.inhrelid = t.oid AND t.problem IS NULL,
    LATERAL (
        SELECT json_agg(json_build_object(
                   'name', u.name, 'type', format_type(u.type, u.typmod),
                   'not_null', a.attnotnull AND u.name = ANY (t.plain), 'generated', g.definition,
                   'collation', nullif(a.attcollation, y.typcollation)::regcollation)
                   ORDER BY u.n) AS columns,
               array_agg(u.name) FILTER (WHERE a.attnum IS NOT NULL AND t.relkind <> 'v') AS kept,
               array_agg(u.name) FILTER (WHERE g.definition IS NOT NULL) AS generated
        FROM unnest(t.columns, t.types, t.typmods, t.sources)
                WITH ORDINALITY AS u (name, type, typmod, source, n)
            JOIN pg_type AS y ON y.oid = u.type
            -- A column is kept if it has its name and type, and its real or masked values.
            LEFT JOIN pg_attribute AS a ON (attrelid, attname, atttypid) = (t.oid, u.name, u.type)
                AND coalesce(u.source, u.name) = u.name
            -- The target can compute a generated column if it has the real inputs.
            LEFT JOIN LATERAL (
                SELECT format('(%s) %s', pg_get_expr(adbin, adrelid),
                              CASE a.attgenerated WHEN 's' THEN 'STORED' ELSE 'VIRTUAL' END)
                FROM pg_attrdef AS e
                WHERE a.attgenerated <> '' AND (adrelid, adnum) = (a.attrelid, a.attnum)
                    AND NOT EXISTS (
                        SELECT FROM pg_depend AS d JOIN pg_attribute AS input
                            ON (input.attrelid, input.attnum) = (d.refobjid, d.refobjsubid)
                        WHERE d.classid = 'pg_attrdef'::regclass AND d.objid = e.oid
                            AND d.refclassid = 'pg_class'::regclass
                            AND input.attname <> ALL (t.plain))
            ) AS g (definition) ON true
    ) AS c
ORDER BY (SELECT count(*) FROM pg_partition_ancestors(t.oid)), t.nspname, t.relname
