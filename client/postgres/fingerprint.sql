-- A value that changes with any DDL which objects.sql can show, and with any feed, but not with
-- temporary tables.
WITH relations AS MATERIALIZED (
    SELECT oid, xmin FROM pg_class WHERE oid >= 16384 AND relpersistence <> 't'
)
SELECT concat(count(*), ' ', sum(xmin::text::bigint))
FROM (SELECT xmin FROM relations
      UNION ALL SELECT xmin FROM pg_attribute
                WHERE attrelid >= 16384 AND attnum > 0 AND attrelid IN (SELECT oid FROM relations)
      UNION ALL SELECT xmin FROM pg_attrdef WHERE adrelid IN (SELECT oid FROM relations)
      UNION ALL SELECT xmin FROM pg_constraint
                WHERE conrelid = 0 OR conrelid IN (SELECT oid FROM relations)
      UNION ALL SELECT xmin FROM pg_index WHERE indrelid IN (SELECT oid FROM relations)
      UNION ALL SELECT xmin FROM pg_inherits WHERE inhrelid IN (SELECT oid FROM relations)
      UNION ALL SELECT xmin FROM pg_sequence WHERE seqrelid IN (SELECT oid FROM relations)
      UNION ALL SELECT xmin FROM pg_type WHERE oid >= 16384 AND typtype = 'd'
      UNION ALL SELECT xmin FROM pg_proc WHERE oid >= 16384
      UNION ALL SELECT xmin FROM pg_foreign_server
      UNION ALL SELECT xmin FROM pg_extension) AS catalogs
