-- A schema with all that makes real ones hard to copy.
CREATE SCHEMA ext;
CREATE EXTENSION citext SCHEMA ext;
CREATE EXTENSION hstore;
CREATE EXTENSION ltree;
CREATE EXTENSION btree_gist;
CREATE SCHEMA "Odd ""Schema""";
CREATE SCHEMA sales;

CREATE TYPE mood AS ENUM ('sad', 'it''s ok', 'happy');
CREATE DOMAIN positive AS int NOT NULL DEFAULT 1 CHECK (VALUE > 0);
CREATE DOMAIN feeling AS mood;
CREATE TYPE address AS (street text, zip positive, tags text[]);
CREATE TYPE span AS RANGE (subtype = float8);
CREATE SEQUENCE sales.ticket START 1000 INCREMENT 10;

CREATE FUNCTION initials(text) RETURNS text LANGUAGE sql IMMUTABLE AS $$
--
-- Name: trap; Type: SCHEMA; Schema: -; Owner: -
--
SELECT left($1, 1) -- it's $_$ not "closed
$$;

-- A cycle of foreign keys, with cascades.
CREATE TABLE teams (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name varchar(40) NOT NULL UNIQUE,
    kind varchar(10) DEFAULT 'a' CHECK (kind IN ('a', 'b')),
    lead_id bigint);
CREATE TABLE people (
    id bigserial PRIMARY KEY,
    team_id int REFERENCES teams ON DELETE CASCADE,
    boss_id bigint REFERENCES people ON DELETE SET NULL ON UPDATE CASCADE,
    email ext.citext NOT NULL UNIQUE,
    initial text GENERATED ALWAYS AS (initials(email::text)) STORED,
    badge int GENERATED ALWAYS AS IDENTITY (START 500),
    name text COLLATE "C",
    home address,
    mood mood DEFAULT 'happy',
    bio text) WITH (fillfactor = 90);
ALTER TABLE people ALTER bio SET STORAGE EXTERNAL, ALTER name SET STATISTICS 200;
ALTER TABLE teams ADD FOREIGN KEY (lead_id) REFERENCES people ON DELETE SET NULL
    DEFERRABLE INITIALLY DEFERRED;
CREATE INDEX people_initials ON people (initials(name)) WHERE mood <> 'sad';
CREATE STATISTICS people_stats ON team_id, boss_id FROM people;
COMMENT ON TABLE people IS 'it''s everyone';
COMMENT ON INDEX people_email_key IS 'for logging in';

-- Logic that must not run twice.
CREATE TABLE audit (at timestamptz DEFAULT clock_timestamp(), what text, detail json);
ALTER TABLE audit REPLICA IDENTITY FULL;
CREATE FUNCTION log_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO public.audit (what, detail) VALUES (TG_OP, json_build_object('t', TG_TABLE_NAME));
    RETURN NULL;
END $$;
CREATE TRIGGER logged AFTER INSERT OR UPDATE OF name OR DELETE ON people
    FOR EACH ROW EXECUTE FUNCTION log_change();
CREATE RULE noted AS ON UPDATE TO teams DO ALSO INSERT INTO audit (what) VALUES ('rule');

-- Partitions on two levels, one of them with its columns in another order.
CREATE TABLE sales.orders (
    id int DEFAULT nextval('sales.ticket'),
    day date NOT NULL,
    person_id bigint REFERENCES people ON DELETE CASCADE ON UPDATE CASCADE,
    amount numeric(10, 2) CHECK (amount >= 0),
    doubled numeric GENERATED ALWAYS AS (amount * 2) STORED,
    PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
CREATE TABLE sales.orders_2025 PARTITION OF sales.orders
    FOR VALUES FROM ('2025-01-01') TO ('2026-01-01') PARTITION BY HASH (id);
CREATE TABLE sales.orders_2025_0 PARTITION OF sales.orders_2025 FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE sales.orders_2025_1 PARTITION OF sales.orders_2025 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE sales.orders_rest (
    amount numeric(10, 2) CONSTRAINT orders_amount_check CHECK (amount >= 0), day date NOT NULL,
    person_id bigint, doubled numeric GENERATED ALWAYS AS (amount * 2) STORED, id int NOT NULL);
ALTER TABLE sales.orders ATTACH PARTITION sales.orders_rest DEFAULT;
CREATE INDEX ON sales.orders (person_id);
CREATE TABLE sales.lines (
    order_id int, day date, n positive, PRIMARY KEY (order_id, day, n),
    FOREIGN KEY (order_id, day) REFERENCES sales.orders ON DELETE CASCADE ON UPDATE CASCADE);
CREATE TABLE sales.returns (id int PRIMARY KEY) PARTITION BY LIST (id);

CREATE TABLE vehicles (id int PRIMARY KEY, wheels int CHECK (wheels >= 0));
CREATE TABLE cars (plate text, PRIMARY KEY (id)) INHERITS (vehicles);

-- Keys of all kinds, and none.
CREATE TABLE "Odd ""Schema"""."a.b; DROP TABLE teams --" (
    "select" ext.citext PRIMARY KEY, "Mixed Case" hstore, "tab	and
line" text, "ü%s'\" int, c0 int, place int);
CREATE TABLE paths (path ltree, feeling feeling, note text, PRIMARY KEY (path, feeling));
CREATE TABLE codes (code uuid NOT NULL, label text);
CREATE UNIQUE INDEX codes_code ON codes (code);
ALTER TABLE codes REPLICA IDENTITY USING INDEX codes_code;
CREATE TABLE readings (sensor int, value numeric, spot point, raw json);
ALTER TABLE readings REPLICA IDENTITY FULL;
CREATE TABLE nothing ();
ALTER TABLE nothing REPLICA IDENTITY FULL;
CREATE TABLE slots (id int PRIMARY KEY, place int UNIQUE, room int, during span,
                    EXCLUDE USING gist (room WITH =, during WITH &&));
CREATE TABLE ranks (id int, rank int UNIQUE DEFERRABLE, PRIMARY KEY (id) DEFERRABLE);
ALTER TABLE ranks REPLICA IDENTITY FULL;

CREATE TABLE secrets (id int PRIMARY KEY, owner name);
ALTER TABLE secrets ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON secrets USING (owner = current_user);

CREATE VIEW directory WITH (security_barrier) AS
    SELECT p.id, p.name, t.name AS team FROM people p JOIN teams t ON t.id = p.team_id;
CREATE VIEW sales.totals AS
    SELECT p.id, p.name, sum(amount) FROM people p JOIN sales.orders ON person_id = p.id GROUP BY p.id;
CREATE MATERIALIZED VIEW team_names AS SELECT name FROM teams;
CREATE INDEX ON team_names (name);
CREATE FUNCTION greeting(people) RETURNS text LANGUAGE sql RETURN 'Hello ' || ($1).name;

-- The many plain tables, as a chain.
DO $$
BEGIN
    FOR n IN 1..85 LOOP
        EXECUTE format('CREATE TABLE link_%s (id int PRIMARY KEY, up int %s, n int)', n,
                       CASE WHEN n > 1 THEN format('REFERENCES link_%s ON DELETE CASCADE', n - 1) END);
        EXECUTE format('INSERT INTO link_%s SELECT i, i, 0 FROM generate_series(1, 9) i', n);
    END LOOP;
END $$;

INSERT INTO teams (name) SELECT 'team ' || i FROM generate_series(1, 5) i;
INSERT INTO people (team_id, boss_id, email, name, home, bio)
    SELECT i % 5 + 1, nullif(i / 2, 0), 'Person' || i || '@example.com', 'Name ' || i,
           ROW('a "street", 1', i, '{x,NULL}')::address, CASE WHEN i % 4 = 0 THEN repeat('long ', 999) END
    FROM generate_series(1, 40) i;
UPDATE teams SET lead_id = id;
INSERT INTO sales.orders (day, person_id, amount)
    SELECT date '2025-12-01' + i, i % 40 + 1, i FROM generate_series(1, 60) i;
INSERT INTO sales.lines SELECT id, day, 1 FROM sales.orders;
INSERT INTO vehicles VALUES (1, 2), (2, 3);
INSERT INTO cars VALUES (1, 4, 'AB 1');
INSERT INTO "Odd ""Schema"""."a.b; DROP TABLE teams --" VALUES ('Key', 'a=>"b c"', E'\\.\n\t', 1, 2, 3);
INSERT INTO paths VALUES ('a.b', 'sad', NULL), ('a.b', 'it''s ok', '');
INSERT INTO codes SELECT md5(i::text)::uuid, i FROM generate_series(1, 5) i;
INSERT INTO readings VALUES (1, 1.0, '(1,2)', '{ }'), (1, 1.00, '(1,2)', '{ }'), (1, 1.0, '(1,2)', '{ }'),
                            (NULL, NULL, NULL, NULL);
INSERT INTO nothing SELECT FROM generate_series(1, 3);
INSERT INTO slots SELECT i, i, 1, span(i, i + 1) FROM generate_series(1, 9) i;
INSERT INTO ranks SELECT i, i FROM generate_series(1, 5) i;
INSERT INTO secrets VALUES (1, 'someone');
REFRESH MATERIALIZED VIEW team_names;
