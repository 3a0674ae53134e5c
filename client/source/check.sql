-- The rows of check() for the options $1, each with the number of others that say the same.
SELECT relation, view, array_to_string(columns, ', ') AS columns, array_to_string(key, ', ') AS key,
       row_filter AS filter, status, problem, fix,
       nullif(count(*) OVER alike - 1, 0) AS others, ordinality = min(ordinality) OVER alike AS is_first
FROM filterdecode.check(VARIADIC $1::text[]) WITH ORDINALITY
WINDOW alike AS (PARTITION BY status, problem, fix)
ORDER BY ordinality
