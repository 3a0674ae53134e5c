CREATE EXTENSION filterdecode;
CREATE TABLE readings (id int, sensor int, PRIMARY KEY (id, sensor));
CREATE VIEW one_sensor AS SELECT * FROM readings WHERE sensor = 7;
CALL discard_events();

-- How many bytes the server replays for a read.
CREATE FUNCTION replayed(VARIADIC options text[]) RETURNS bigint
LANGUAGE sql AS $$
    SELECT pg_stat_reset_replication_slot('filterdecode_regress');
    SELECT count(*) FROM peek(VARIADIC options);
    SELECT pg_stat_clear_snapshot();
    SELECT total_bytes FROM pg_stat_replication_slots WHERE slot_name = 'filterdecode_regress';
$$;

-- Rows that fail a simple filter are dropped before the server queues them.
INSERT INTO readings SELECT n, n % 500 FROM generate_series(1, 1000) n;
UPDATE readings SET sensor = sensor + 1 WHERE id <= 500;
SELECT replayed('views', 'one_sensor', 'prefilter', 'on') * 10 <
       replayed('views', 'one_sensor', 'prefilter', 'off') AS saves_most;

-- The events are the same.  An SQL function ignores read-ahead.
SELECT peek('views', 'one_sensor', 'prefilter', 'off');
SELECT events('views', 'one_sensor', 'prefilter', 'on', 'read-ahead', 'on');

-- The dropped rows count as filtered.
SELECT sent, filtered FROM filterdecode.stats
WHERE slot = 'filterdecode_regress' AND relation = 'public.readings';

DROP FUNCTION replayed;
DROP TABLE readings CASCADE;
DROP EXTENSION filterdecode;
CALL discard_events();
