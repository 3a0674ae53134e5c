-- A slot that was left behind would keep WAL for good.
SELECT pg_drop_replication_slot('filterdecode_regress');
