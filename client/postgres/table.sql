-- The target's table $1.$2, as JSON.
SELECT json_build_object(
    'oid', c.oid,
    'partition_by', pg_get_partkeydef(c.oid),
    'bound', pg_get_expr(c.relpartbound, 0),
    'partition_of', (SELECT json_build_object('schema', pn.nspname, 'table', p.relname)
                     FROM pg_inherits JOIN pg_class AS p ON p.oid = inhparent
                         JOIN pg_namespace AS pn ON pn.oid = p.relnamespace
                     WHERE inhrelid = c.oid AND c.relispartition),
    'unique_keys', (SELECT json_agg(json_build_object('is_primary', indisprimary, 'columns', ARRAY(
                        SELECT attname FROM pg_attribute
                        WHERE attrelid = c.oid AND attnum = ANY (indkey[0:indnkeyatts - 1]))))
                    FROM pg_index
                    WHERE indrelid = c.oid AND indisunique AND indpred IS NULL AND indexprs IS NULL),
    'columns', (
        SELECT json_agg(json_build_object(
            'name', a.attname,
            'type', format_type(a.atttypid, a.atttypmod),
            'input_type', format_type(a.atttypid, -1),
            'base_type', format_type(base.oid, -1),
            'identity', a.attidentity,
            'generated', (SELECT format('(%s) %s', pg_get_expr(adbin, adrelid),
                                        CASE a.attgenerated WHEN 's' THEN 'STORED' ELSE 'VIRTUAL' END)
                          FROM pg_attrdef
                          WHERE a.attgenerated <> '' AND (adrelid, adnum) = (c.oid, a.attnum)),
            -- An extension's type has its equality operator in a schema of its own.
            'equals', coalesce((
                SELECT format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname)
                FROM pg_opclass JOIN pg_am ON pg_am.oid = opcmethod
                    JOIN pg_amop ON (amopfamily, amoplefttype, amoprighttype, amopstrategy)
                                  = (opcfamily, opcintype, opcintype, 3)
                    JOIN pg_operator ON pg_operator.oid = amopopr
                WHERE opcintype = base.oid AND opcdefault AND amname = 'btree'), '='),
            'is_simple', base.oid = ANY ('{int2, int4, int8, text, varchar, uuid, date, timestamp,
                                           timestamptz}'::regtype[]),
            'is_indexed', EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indkey[0] = a.attnum))
            ORDER BY a.attnum)
        FROM pg_attribute AS a, LATERAL (
            WITH RECURSIVE chain AS (
                SELECT oid, typbasetype FROM pg_type WHERE oid = a.atttypid
                UNION ALL
                SELECT t.oid, t.typbasetype FROM chain JOIN pg_type AS t ON t.oid = chain.typbasetype)
            SELECT oid FROM chain WHERE typbasetype = 0) AS base
        WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped))
FROM pg_class AS c JOIN pg_namespace AS n ON n.oid = c.relnamespace
WHERE (n.nspname, c.relname) = ($1, $2) AND c.relkind IN ('r', 'p')
