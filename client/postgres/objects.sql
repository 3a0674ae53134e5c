-- All of a schema that the stream does not carry, one object a row, with the statements that create
-- and drop it.  This runs on both servers, and the results are compared.
--
-- $1  The copied tables, as describe.sql gives them.  For the target they have only their names,
--     which means that every column is kept and plain.
-- $2  Whether the target's session keeps triggers from firing.
-- $3  Whether the rule makes rows follow their foreign keys.
WITH copies AS MATERIALIZED (
    SELECT c.oid, c.oid::regclass AS label, c.relname, c.relkind, c.relispartition, c.relreplident,
           c.reloptions, t.kept, t.plain, t.key, t.filter
    FROM json_to_recordset($1)
            AS t (schema name, "table" name, kept name[], plain name[], key name[], filter text)
        JOIN pg_namespace AS n ON n.nspname = t.schema
        JOIN pg_class AS c ON (c.relnamespace, c.relname) = (n.oid, t.table)
),
schemas AS MATERIALIZED (
    SELECT oid, nspname FROM pg_namespace
    WHERE nspname !~ '^pg_'
        AND nspname NOT IN ('information_schema', 'filterdecode', 'filterdecode_copy')
),
members AS MATERIALIZED (
    SELECT classid, objid FROM pg_depend WHERE deptype = 'e'
),
views AS MATERIALIZED (
    SELECT oid, oid::regclass AS label, relkind, reloptions, relispopulated FROM pg_class
    WHERE relkind IN ('v', 'm') AND relnamespace IN (SELECT oid FROM schemas)
        AND oid NOT IN (SELECT oid FROM copies) AND ('pg_class'::regclass, oid) NOT IN (TABLE members)
),
relations AS MATERIALIZED (
    SELECT oid, label FROM copies WHERE relkind <> 'v' UNION ALL SELECT oid, label FROM views
),
columns AS MATERIALIZED (
    SELECT a.*, r.label, r.relispartition, format('ALTER TABLE ONLY %s ALTER %I', r.label, attname) AS alter
    FROM copies AS r JOIN pg_attribute AS a ON attrelid = r.oid AND attnum > 0 AND NOT attisdropped
    WHERE coalesce(attname = ANY (r.kept), true)
),
-- The columns of each copy that are not in it, and those that do not have their real values.
gaps AS MATERIALIZED (
    SELECT r.oid, array_agg(attnum) FILTER (WHERE attname <> ALL (r.kept)) AS absent,
           array_agg(attnum) FILTER (WHERE attname <> ALL (r.plain)) AS masked
    FROM copies AS r JOIN pg_attribute ON attrelid = r.oid AND attnum > 0 AND NOT attisdropped
    GROUP BY r.oid
),
-- A partition's share of an index comes with the index of its parent, if that is copied.
indexes AS MATERIALIZED (
    SELECT i.*, c.relname, r.label,
           substr(pg_get_indexdef(i.indexrelid),
                  length(format('CREATE %sINDEX %I ON %s%s ', CASE WHEN i.indisunique THEN 'UNIQUE ' END,
                                c.relname, CASE c.relkind WHEN 'I' THEN 'ONLY ' END, r.label)) + 1) AS body
    FROM relations AS r JOIN pg_index AS i ON i.indrelid = r.oid JOIN pg_class AS c ON c.oid = i.indexrelid
    WHERE (i.indisvalid OR c.relkind = 'I') AND NOT EXISTS (
        SELECT FROM pg_inherits JOIN pg_index AS parent ON parent.indexrelid = inhparent
        WHERE inhrelid = i.indexrelid AND parent.indrelid IN (SELECT oid FROM copies))
),
constraints AS MATERIALIZED (
    SELECT k.*, r.label, r.filter, pg_get_constraintdef(k.oid) AS body,
           k.conkey && gaps.absent AS lacks_column, k.conkey && gaps.masked AS is_masked
    FROM copies AS r JOIN pg_constraint AS k ON k.conrelid = r.oid LEFT JOIN gaps ON gaps.oid = r.oid
    WHERE k.contype IN ('c', 'f', 'p', 'u', 'x') AND NOT EXISTS (
        SELECT FROM pg_constraint AS parent
        WHERE parent.oid = k.conparentid AND parent.conrelid IN (SELECT oid FROM copies))
        AND NOT (k.contype = 'c' AND k.coninhcount > 0 AND r.relispartition AND EXISTS (
            SELECT FROM pg_inherits WHERE inhrelid = r.oid AND inhparent IN (SELECT oid FROM copies)))
),
sequences AS MATERIALIZED (
    SELECT seqrelid::regclass AS label, seqtypid, d.deptype, d.refobjid, d.refobjsubid,
           format('INCREMENT %s MINVALUE %s MAXVALUE %s START %s CACHE %s %sCYCLE', seqincrement,
                  seqmin, seqmax, seqstart, seqcache, CASE WHEN NOT seqcycle THEN 'NO ' END) AS options
    FROM pg_sequence JOIN pg_class AS c ON c.oid = seqrelid
        LEFT JOIN pg_depend AS d ON (d.classid, d.objid) = ('pg_class'::regclass, seqrelid)
            AND d.refclassid = 'pg_class'::regclass AND d.deptype IN ('a', 'i')
    WHERE c.relnamespace IN (SELECT oid FROM schemas)
        AND ('pg_class'::regclass, seqrelid) NOT IN (TABLE members)
),
domains AS MATERIALIZED (
    SELECT oid, oid::regtype AS label, typnotnull, typdefaultbin FROM pg_type
    WHERE typtype = 'd' AND typnamespace IN (SELECT oid FROM schemas)
        AND ('pg_type'::regclass, oid) NOT IN (TABLE members)
),
-- What the defaults, constraints and indexes refer to.
needed AS MATERIALIZED (
    SELECT refclassid, refobjid FROM pg_depend
    WHERE (classid, objid) IN (
        SELECT 'pg_attrdef'::regclass, oid FROM pg_attrdef JOIN columns ON (adrelid, adnum) = (attrelid, attnum)
        UNION ALL SELECT 'pg_constraint'::regclass, oid FROM constraints
        UNION ALL SELECT 'pg_constraint'::regclass, oid FROM pg_constraint WHERE contypid <> 0
        UNION ALL SELECT 'pg_class'::regclass, indexrelid FROM indexes)
),
-- Lower ranks are created first.  An object "follows" the source, or else comes with the first
-- copy only.  An object that is "omitted" is never created, and one that is "held" only at the
-- end.  A "doubtful" one is checked again then.
objects (rank, kind, relation, name, definition, creation, removal, follows, omitted, held, doubtful) AS (
    SELECT 1, 'schema', NULL::oid, quote_ident(nspname) COLLATE "C", '', format('CREATE SCHEMA %I', nspname),
           NULL, true, NULL, NULL, false
    FROM schemas WHERE ('pg_namespace'::regclass, oid) NOT IN (TABLE members)
    UNION ALL
    SELECT 2, 'extension', NULL, quote_ident(extname), '',
           format('CREATE EXTENSION %I SCHEMA %s CASCADE', extname, extnamespace::regnamespace),
           NULL, true, NULL, NULL, false
    FROM pg_extension WHERE extname <> 'filterdecode'
    UNION ALL
    SELECT 3, 'function', NULL, p.oid::regprocedure::text, body, body, NULL,
           ('pg_proc'::regclass, p.oid) IN (TABLE needed), NULL, NULL, false
    FROM (SELECT oid, pg_get_functiondef(oid) AS body FROM pg_proc
          WHERE prokind <> 'a' AND pronamespace IN (SELECT oid FROM schemas)
              AND ('pg_proc'::regclass, oid) NOT IN (TABLE members)
              AND NOT EXISTS (SELECT FROM pg_depend
                              WHERE (classid, objid, deptype) = ('pg_proc'::regclass, oid, 'i'))) AS p
    UNION ALL
    SELECT 4, 'sequence', NULL, label::text, format('AS %s %s', seqtypid::regtype, options),
           format('CREATE SEQUENCE IF NOT EXISTS %s; ALTER SEQUENCE %1$s AS %s %s RESTART',
                  label, seqtypid::regtype, options),
           format('DROP SEQUENCE %s CASCADE', label), true, NULL, NULL, false
    FROM sequences
    WHERE deptype IS NULL OR deptype = 'a' AND (
        (refobjid, refobjsubid) IN (SELECT attrelid, attnum FROM columns)
        OR ('pg_class'::regclass, label) IN (TABLE needed))
    UNION ALL
    SELECT 10, 'domain default', NULL, label::text, body,
           format('ALTER DOMAIN %s SET DEFAULT %s', label, body),
           format('ALTER DOMAIN %s DROP DEFAULT', label), true, NULL, NULL, false
    FROM domains, pg_get_expr(typdefaultbin, 0) AS body
    UNION ALL
    SELECT 10, 'domain NOT NULL', NULL, label::text, '', format('ALTER DOMAIN %s SET NOT NULL', label),
           format('ALTER DOMAIN %s DROP NOT NULL', label), true, NULL, NULL, false
    FROM domains WHERE typnotnull
    UNION ALL
    SELECT 10, 'domain constraint', NULL, format('%I of %s', conname, label), body,
           format('ALTER DOMAIN %s ADD CONSTRAINT %I %s', label, conname, body),
           format('ALTER DOMAIN %s DROP CONSTRAINT %I', label, conname), true, NULL, NULL, false
    FROM domains JOIN pg_constraint AS k ON contypid = domains.oid AND contype = 'c',
        pg_get_constraintdef(k.oid) AS body
    UNION ALL
    SELECT 11, 'collation', attrelid, attname, attcollation::regcollation::text,
           format('%s COLLATE %s', retype, attcollation::regcollation), retype, true, NULL, NULL, false
    FROM columns JOIN pg_type AS t ON t.oid = atttypid,
        format('ALTER TABLE %s ALTER %I TYPE %s', label, attname, format_type(atttypid, atttypmod)) AS retype
    WHERE attcollation <> typcollation
    UNION ALL
    SELECT 12, 'NOT NULL', attrelid, attname, '',
           format('ALTER TABLE %s ALTER %I SET NOT NULL', label, attname),
           format('ALTER TABLE %s ALTER %I DROP NOT NULL', label, attname), true, NULL, NULL, false
    FROM columns WHERE attnotnull
    UNION ALL
    SELECT 13, 'default', attrelid, attname, body, format('%s SET DEFAULT %s', alter, body),
           alter || ' DROP DEFAULT', true, NULL, NULL, false
    FROM columns JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum), pg_get_expr(adbin, adrelid) AS body
    WHERE attgenerated = ''
    UNION ALL
    SELECT 14, 'identity', attrelid, attname, body,
           format('ALTER TABLE %s ALTER %I ADD %s', columns.label, attname, body),
           format('ALTER TABLE %s ALTER %I DROP IDENTITY', columns.label, attname), true, NULL, NULL, false
    FROM columns JOIN sequences AS s ON (refobjid, refobjsubid, deptype) = (attrelid, attnum, 'i'),
        format('GENERATED %s AS IDENTITY (SEQUENCE NAME %s %s)',
               CASE attidentity WHEN 'a' THEN 'ALWAYS' ELSE 'BY DEFAULT' END, s.label, options) AS body
    UNION ALL
    SELECT 14, 'sequence owner', attrelid, format('%I of %s', attname, s.label), '',
           format('ALTER SEQUENCE %s OWNED BY %s.%I', s.label, columns.label, attname),
           format('ALTER SEQUENCE %s OWNED BY NONE', s.label), true, NULL, NULL, false
    FROM columns JOIN sequences AS s ON (refobjid, refobjsubid, deptype) = (attrelid, attnum, 'a')
    UNION ALL
    SELECT 15, 'storage', attrelid, attname, attstorage::text,
           format('%s SET STORAGE %s', alter, names ->> attstorage::text),
           format('%s SET STORAGE %s', alter, names ->> typstorage::text), true, NULL, NULL, false
    FROM columns JOIN pg_type AS t ON t.oid = atttypid,
        json_build_object('p', 'PLAIN', 'e', 'EXTERNAL', 'm', 'MAIN', 'x', 'EXTENDED') AS names
    WHERE attstorage <> typstorage
    UNION ALL
    SELECT 15, 'statistics target', attrelid, attname, attstattarget::text,
           format('%s SET STATISTICS %s', alter, attstattarget), alter || ' SET STATISTICS -1',
           true, NULL, NULL, false
    FROM columns WHERE attstattarget >= 0
    UNION ALL
    SELECT 15, 'storage parameter', oid, option_name, option_value,
           format('ALTER TABLE %s SET (%I = %L)', label, option_name, option_value),
           format('ALTER TABLE %s RESET (%I)', label, option_name), true, NULL, NULL, false
    FROM copies, pg_options_to_table(reloptions) WHERE relkind = 'r'
    UNION ALL
    -- A trigger enforces a deferrable constraint.  It must not fire, and so finds no fault either.
    SELECT 20, 'constraint', conrelid, conname, body,
           format('ALTER TABLE %s ADD CONSTRAINT %I %s', label, conname, body),
           format('ALTER TABLE %s DROP CONSTRAINT %I CASCADE', label, conname), true,
           CASE WHEN lacks_column THEN 'a column of it is not copied' END,
           CASE WHEN NOT condeferrable THEN NULL WHEN is_masked THEN 'a mask can make it untrue'
                WHEN NOT $2 THEN '' END, false
    FROM constraints WHERE contype <> 'f'
    UNION ALL
    -- Every update and delete looks for the key, which a view or a query may have renamed.
    SELECT 20, 'constraint', r.oid, name, body,
           format('ALTER TABLE %s ADD CONSTRAINT %I %s', label, name, body), NULL, true, NULL, NULL, false
    FROM copies AS r,
        LATERAL (SELECT coalesce(bool_or(lacks_column IS NOT TRUE), false), count(*) > 0 FROM constraints
                 WHERE conrelid = r.oid AND contype = 'p') AS p (keeps_primary, had_primary),
        LATERAL (SELECT (left(relname, 50) || CASE WHEN had_primary THEN '_copy_key' ELSE '_pkey' END)::name,
                        format('%s (%s)', CASE WHEN keeps_primary THEN 'UNIQUE' ELSE 'PRIMARY KEY' END,
                               (SELECT string_agg(quote_ident(k), ', ') FROM unnest(r.key) AS k))
        ) AS made (name, body)
    WHERE r.key IS NOT NULL AND NOT EXISTS (
        SELECT FROM pg_index
        WHERE indrelid = r.oid AND indisunique AND indnkeyatts = cardinality(r.key) AND r.key <@ r.kept
            AND r.key <@ ARRAY(SELECT attname FROM pg_attribute
                               WHERE attrelid = r.oid AND attnum = ANY (indkey[0:indnkeyatts - 1])))
    UNION ALL
    SELECT CASE WHEN indrelid IN (SELECT oid FROM views) THEN 41 ELSE 20 END, 'index', indrelid, relname,
           concat(uniqueness, body), format('CREATE %sINDEX %I ON %s %s', uniqueness, relname, label, body),
           format('DROP INDEX %s CASCADE', indexrelid::regclass), true,
           CASE WHEN indkey::int2[] && absent THEN 'a column of it is not copied' END, NULL, false
    FROM indexes LEFT JOIN gaps ON gaps.oid = indrelid,
        LATERAL (SELECT CASE WHEN indisunique THEN 'UNIQUE ' END) AS u (uniqueness)
    WHERE body IS NOT NULL AND NOT EXISTS (
        SELECT FROM pg_constraint WHERE conrelid = indrelid AND conindid = indexrelid AND contype <> 'f')
    UNION ALL
    SELECT 21, 'replica identity', r.oid, '', body, format('ALTER TABLE %s REPLICA IDENTITY %s', label, body),
           format('ALTER TABLE %s REPLICA IDENTITY DEFAULT', label), true, NULL, NULL, false
    FROM copies AS r, LATERAL (
        SELECT 'FULL' WHERE relreplident = 'f'
        UNION ALL
        SELECT format('USING INDEX %I', c.relname) FROM pg_index JOIN pg_class AS c ON c.oid = indexrelid
        WHERE indrelid = r.oid AND indisreplident) AS identities (body)
    UNION ALL
    SELECT 21, 'clustering', indrelid, relname, '', format('ALTER TABLE %s CLUSTER ON %I', label, relname),
           format('ALTER TABLE %s SET WITHOUT CLUSTER', label), true, NULL, NULL, false
    FROM indexes WHERE indisclustered
    UNION ALL
    SELECT 22, 'inheritance', r.oid, parent.label::text, '',
           format('ALTER TABLE %s INHERIT %s', r.label, parent.label),
           format('ALTER TABLE %s NO INHERIT %s', r.label, parent.label), true, NULL, NULL, false
    FROM copies AS r JOIN pg_inherits ON inhrelid = r.oid JOIN copies AS parent ON parent.oid = inhparent
    WHERE NOT r.relispartition
    UNION ALL
    SELECT 30, 'foreign key', conrelid, conname, body,
           format('ALTER TABLE %s ADD CONSTRAINT %I %s', k.label, conname, body),
           format('ALTER TABLE %s DROP CONSTRAINT %I', k.label, conname), true,
           CASE WHEN parent.oid IS NULL THEN 'the table that it refers to is not copied'
                WHEN lacks_column OR confkey && gaps.absent THEN 'a column of it is not copied' END,
           CASE WHEN NOT $3 AND parent.filter <> coalesce(k.filter, '') THEN 'a filter can make it untrue'
                WHEN NOT $2 THEN '' END,
           parent.filter IS NOT NULL OR $3 OR coalesce(is_masked OR confkey && gaps.masked, false)
    FROM constraints AS k LEFT JOIN copies AS parent ON parent.oid = confrelid
        LEFT JOIN gaps ON gaps.oid = confrelid
    WHERE contype = 'f'
    UNION ALL
    SELECT 40, 'view', NULL, label::text, body,
           CASE relkind WHEN 'v' THEN format('CREATE VIEW %s %s', label, body)
                ELSE format('CREATE MATERIALIZED VIEW %s %s WITH %sDATA', label, body,
                            CASE WHEN NOT relispopulated THEN 'NO ' END) END,
           NULL, false, NULL, NULL, false
    FROM views, LATERAL (
        SELECT coalesce('WITH (' || string_agg(format('%I = %L', option_name, option_value), ', ') || ') ', '')
                   || 'AS' || rtrim(pg_get_viewdef(views.oid), ';')
        FROM pg_options_to_table(reloptions)) AS definitions (body)
    UNION ALL
    SELECT 50, kind, relation, name, body || mode, body || CASE WHEN mode <> 'O' THEN
               format('; ALTER TABLE %s %s %s %I', relation::regclass,
                      json_build_object('D', 'DISABLE', 'A', 'ENABLE ALWAYS', 'R', 'ENABLE REPLICA') ->> mode,
                      kind, name) ELSE '' END,
           NULL, false, NULL,
           CASE WHEN mode IN ('A', 'R') THEN 'it would fire on applied rows' WHEN NOT $2 THEN '' END, false
    FROM (SELECT 'trigger', tgrelid, tgname, pg_get_triggerdef(t.oid), tgenabled::text
          FROM pg_trigger AS t
          WHERE tgrelid IN (SELECT oid FROM relations) AND NOT tgisinternal AND NOT EXISTS (
              SELECT FROM pg_trigger AS parent
              WHERE parent.oid = t.tgparentid AND parent.tgrelid IN (SELECT oid FROM copies))
          UNION ALL
          SELECT 'rule', ev_class, rulename, pg_get_ruledef(oid), ev_enabled::text
          FROM pg_rewrite WHERE ev_class IN (SELECT oid FROM relations) AND rulename <> '_RETURN'
    ) AS logic (kind, relation, name, body, mode)
    UNION ALL
    SELECT 51, 'policy', polrelid, polname, body, format('CREATE POLICY %I ON %s %s', polname, label, body),
           NULL, false, NULL, NULL, false
    FROM relations JOIN pg_policy ON polrelid = relations.oid, LATERAL (
        SELECT concat_ws(' ', 'AS', CASE WHEN polpermissive THEN 'PERMISSIVE' ELSE 'RESTRICTIVE' END, 'FOR',
                         json_build_object('*', 'ALL', 'r', 'SELECT', 'a', 'INSERT', 'w', 'UPDATE',
                                           'd', 'DELETE') ->> polcmd::text,
                         'TO', string_agg(CASE role WHEN 0 THEN 'PUBLIC' ELSE role::regrole::text END, ', '),
                         'USING (' || pg_get_expr(polqual, polrelid) || ')',
                         'WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')')
        FROM unnest(polroles) AS role) AS definitions (body)
    UNION ALL
    SELECT 52, 'row security', c.oid, setting, '',
           format('ALTER TABLE %s %s ROW LEVEL SECURITY', label, setting), NULL, false, NULL, reason, false
    FROM relations JOIN pg_class AS c USING (oid),
        LATERAL (VALUES (c.relrowsecurity, 'ENABLE', NULL),
                        (c.relforcerowsecurity, 'FORCE', 'it would hide applied rows')) AS s (is_on, setting, reason)
    WHERE is_on
)
SELECT json_build_array(kind, n.nspname, c.relname, name::text)::text AS key, rank, kind, name,
       n.nspname AS schema, c.relname AS "table", definition, creation, removal, follows, omitted, held,
       doubtful, coalesce(pg_partition_root(c.oid), c.oid::regclass)::oid AS family, c.relpages AS pages
FROM objects LEFT JOIN pg_class AS c ON c.oid = relation LEFT JOIN pg_namespace AS n ON n.oid = c.relnamespace
WHERE definition IS NOT NULL
ORDER BY rank, (SELECT count(*) FROM pg_partition_ancestors(c.oid)), c.oid, name
