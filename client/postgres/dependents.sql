-- Statements that drop what keeps column $2 of table $1 and its partitions from changing its type.
-- That includes parsed SQL which uses the table's row type.
-- With $3, also the indexes and constraints, which may not suit the new type.
WITH family AS (
    SELECT relid, level FROM pg_partition_tree($1) UNION SELECT $1, 0
),
dependents AS (
    SELECT level, CASE WHEN ev_class IS NULL THEN classid ELSE 'pg_class'::regclass END AS class,
           coalesce(ev_class, objid) AS oid
    FROM family JOIN pg_class AS c ON c.oid = relid JOIN pg_attribute ON attrelid = relid
        JOIN pg_depend ON (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, relid, attnum)
            OR (refclassid, refobjid) = ('pg_type'::regclass, reltype) AND NOT EXISTS (
                SELECT FROM pg_proc
                WHERE (classid, objid) = ('pg_proc'::regclass, oid) AND prosqlbody IS NULL)
        LEFT JOIN pg_rewrite AS r
            ON classid = 'pg_rewrite'::regclass AND r.oid = objid AND rulename = '_RETURN'
    WHERE attname = $2
)
SELECT CASE WHEN type = 'table constraint'
            THEN (SELECT format('ALTER TABLE %s DROP CONSTRAINT IF EXISTS %I CASCADE',
                                conrelid::regclass, conname)
                  FROM pg_constraint WHERE pg_constraint.oid = d.oid)
            ELSE format('DROP %s IF EXISTS %s CASCADE', type, identity) END
FROM dependents AS d, pg_identify_object(class, d.oid, 0)
WHERE type IN ('view', 'materialized view', 'rule', 'trigger', 'policy', 'function', 'procedure')
    OR $3 AND type IN ('index', 'table constraint')
ORDER BY level
