-- What the source has that no rule can send, as a row for each kind.
SELECT format('%s %s%s', kind, min(name), CASE WHEN count(*) > 1 THEN format(' and %s more', count(*) - 1) END)
FROM (SELECT CASE relkind WHEN 'f' THEN 'foreign table' ELSE 'unlogged table' END, oid::regclass::text
      FROM pg_class AS c
      WHERE (relkind = 'f' OR relkind = 'r' AND relpersistence = 'u')
          AND NOT EXISTS (SELECT FROM pg_depend
                          WHERE (classid, objid, deptype) = ('pg_class'::regclass, c.oid, 'e'))
     ) AS tables (kind, name)
GROUP BY kind
UNION ALL
SELECT 'the large objects' WHERE EXISTS (SELECT FROM pg_largeobject_metadata)
ORDER BY 1
