-- Statements that give table $1 the constraints which it needs to become a partition of $2.
SELECT format('ALTER TABLE %s ALTER %I SET NOT NULL', $1::regclass, attname)
FROM pg_attribute WHERE attrelid = to_regclass($2) AND attnum > 0 AND attnotnull
UNION ALL
SELECT format('ALTER TABLE %s ADD CONSTRAINT %I %s', $1::regclass, conname, pg_get_constraintdef(oid))
FROM pg_constraint
WHERE conrelid = to_regclass($2) AND contype = 'c'
    AND conname NOT IN (SELECT conname FROM pg_constraint WHERE conrelid = $1::regclass)
