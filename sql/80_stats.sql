CREATE EXTENSION filterdecode;
CREATE TABLE gauges (id int PRIMARY KEY, sensor text);
CALL discard_events();
PREPARE figures AS
    SELECT relation, sent, filtered, skipped, stale_since IS NOT NULL AS stale, stale_reason
    FROM filterdecode.stats WHERE slot = 'filterdecode_regress';

-- A peek counts nothing.
INSERT INTO gauges VALUES (1), (2), (3);
SELECT count(*) FROM peek('tables', 'gauges');
EXECUTE figures;
SELECT count(*) FROM events('tables', 'gauges', 'row-filter', 'id > 1');
EXECUTE figures;

-- A skipped change leaves the copy stale.
UPDATE gauges SET sensor = 'a' WHERE id = 1;
SELECT count(*) FROM events('tables', 'gauges', 'row-filter', 'sensor = ''a''', 'on-error', 'skip');
EXECUTE figures;

-- A resync repairs it once it is delivered.
SELECT filterdecode.resync('filterdecode_regress', 'gauges');
SELECT count(*) FROM events('tables', 'gauges');
EXECUTE figures;

DROP TABLE gauges;
EXECUTE figures;
DROP EXTENSION filterdecode;
CALL discard_events();
