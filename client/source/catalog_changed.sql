-- Has DDL that committed after this transaction's snapshot changed a type, a relation in "scope", or
-- the feed in "feed"?  The caller puts those two before this text.  The snapshot sees the catalog
-- rows as they were, and one that was since updated or deleted has a committed ID in xmax.
, family (oid) AS (
    TABLE scope
    UNION
    SELECT inhparent FROM family JOIN pg_inherits ON inhrelid = family.oid
),
relations AS (
    SELECT oid, xmax, relnamespace FROM pg_class WHERE oid IN (TABLE family) OR relkind = 'c'
),
deleters (xid) AS (
    SELECT xmax FROM relations
    UNION ALL SELECT xmax FROM pg_attribute WHERE attrelid IN (SELECT oid FROM relations)
    UNION ALL SELECT xmax FROM pg_namespace WHERE oid IN (SELECT relnamespace FROM relations)
    UNION ALL SELECT xmax FROM pg_inherits WHERE inhparent IN (TABLE scope)
    UNION ALL SELECT xmax FROM pg_rewrite WHERE ev_class IN (TABLE scope)
    UNION ALL SELECT xmax FROM pg_type WHERE typtype IN ('d', 'e')
    UNION ALL SELECT xmax FROM pg_enum
    UNION ALL SELECT xmax FROM pg_foreign_server, feed WHERE 'name=' || name = ANY (srvoptions)
)
-- An ID that is older than the snapshot was rolled back.  The others get their epoch.
SELECT EXISTS (
    SELECT FROM deleters,
        LATERAL (SELECT pg_snapshot_xmin(pg_current_snapshot())::text::bigint) AS s (oldest),
        LATERAL (SELECT (xid::text::bigint - oldest) & 4294967295) AS d (distance)
    WHERE CASE WHEN xid <> '0' AND distance < 2147483648
               THEN pg_xact_status((oldest + distance)::text::xid8) = 'committed' END)
