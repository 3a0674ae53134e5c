-- Statements that drop the constraint which an error named, if it came from the source.  The
-- error's fields are its schema $1, table $2, column $3, constraint $4 and data type $5.  With $6
-- a primary key is spared.  An inherited constraint is dropped where it was defined.
WITH RECURSIVE lineage (relation, depth) AS (
    SELECT to_regclass(quote_ident($1) || '.' || quote_ident($2)), 0
    UNION ALL
    SELECT inhparent, depth + 1 FROM lineage JOIN pg_inherits ON inhrelid = relation
)
SELECT format('constraint "%s" of domain %s', conname, contypid::regtype) AS label, 0 AS depth,
       format('ALTER DOMAIN %s DROP CONSTRAINT %I', contypid::regtype, conname) AS statement
FROM pg_constraint WHERE $5::text IS NOT NULL AND contypid <> 0 AND conname = $4::text
UNION ALL
SELECT format('NOT NULL of domain %s', oid::regtype), 0,
       format('ALTER DOMAIN %s DROP NOT NULL', oid::regtype)
FROM pg_type
WHERE oid = to_regtype(quote_ident($1) || '.' || quote_ident($5)) AND $4 IS NULL AND typnotnull
UNION ALL
SELECT format('NOT NULL of column "%s" of %s', attname, relation), depth,
       concat((SELECT format('ALTER TABLE %s DROP CONSTRAINT %I CASCADE;', relation, conname)
               FROM pg_constraint WHERE conrelid = relation AND contype = 'p' AND attnum = ANY (conkey)),
              (SELECT format('ALTER TABLE %s REPLICA IDENTITY DEFAULT;', relation)
               FROM pg_index WHERE indrelid = relation AND indisreplident),
              CASE WHEN attidentity <> ''
                   THEN format('ALTER TABLE %s ALTER %I DROP IDENTITY;', relation, attname) END,
              format('ALTER TABLE %s ALTER %I DROP NOT NULL', relation, attname))
FROM lineage JOIN pg_attribute ON attrelid = relation
WHERE attname = $3::text AND attnotnull AND $4 IS NULL AND $5 IS NULL
UNION ALL
SELECT format('constraint "%s" of %s', conname, relation), depth,
       format('ALTER TABLE %s DROP CONSTRAINT %I', relation, conname)
FROM lineage JOIN pg_constraint ON conrelid = relation
WHERE contype = 'c' AND conname = $4 AND $5 IS NULL
    AND (relation, conname) IN (SELECT relation, name FROM filterdecode_copy.objects)
UNION ALL
SELECT format('index "%s" of %s', relname, indrelid::regclass), 0,
       coalesce((SELECT format('ALTER TABLE %s DROP CONSTRAINT %I CASCADE', indrelid::regclass, conname)
                 FROM pg_constraint WHERE conindid = indexrelid AND contype IN ('p', 'u', 'x')),
                format('DROP INDEX %s CASCADE', indexrelid::regclass))
FROM to_regclass(quote_ident($1) || '.' || quote_ident($4)) AS named
    JOIN pg_index ON indexrelid = coalesce(pg_partition_root(named), named)
    JOIN pg_class ON pg_class.oid = indexrelid
WHERE NOT (indisprimary AND $6)
    AND (indrelid, relname) IN (SELECT relation, name FROM filterdecode_copy.objects)
ORDER BY depth DESC
LIMIT 1
