-- For every connection.  Values are read and printed as the plugin prints them, names in
-- generated SQL have their schemas, and no timeout of a role's cuts long work short.  A server
-- soon notices that its client is gone, and so releases the locks that a successor waits for.
-- A database that is read-only by default is so for its application, around a cut-over.
SET search_path = '';
SELECT set_config(name, wanted, false)
FROM (VALUES ('TimeZone', 'UTC'), ('DateStyle', 'ISO, MDY'), ('IntervalStyle', 'postgres'),
             ('extra_float_digits', '1'), ('bytea_output', 'hex'), ('lc_monetary', 'C'),
             ('xmloption', 'content'), ('array_nulls', 'on'),
             ('standard_conforming_strings', 'on'), ('quote_all_identifiers', 'off'),
             ('default_transaction_isolation', 'read committed'),
             ('default_transaction_read_only', 'off'),
             ('statement_timeout', '0'), ('lock_timeout', '0'), ('transaction_timeout', '0'),
             ('idle_in_transaction_session_timeout', '0'), ('idle_session_timeout', '0'),
             ('tcp_keepalives_idle', '15'), ('tcp_keepalives_interval', '5'),
             ('tcp_keepalives_count', '3'), ('client_connection_check_interval', '500'),
             ('check_function_bodies', 'off'), ('row_security', 'off'), ('jit', 'off'),
             ('client_min_messages', 'error')) AS settings (name, wanted)
WHERE current_setting(name, true) IS NOT NULL
