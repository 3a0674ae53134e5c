"""The tables, and the WAL that the contenders read."""

from dataclasses import dataclass, field

from harness.database import Database

START = "start"  # the slot of which every reader gets a copy
LAST_TENTH = "last_tenth"

# Every format passes this text through, so rows can be identified without parsing any of them.
MARK = "ref#"

# Each column's type, and its value in row number i.
ORDERS = {
    "id": ("bigint PRIMARY KEY", "i"),
    "tenant": ("int NOT NULL", "i % 100"),
    "account": ("int", "i * 7 % 10000"),
    "paid": ("bool", "i % 3 = 0"),
    "ref": ("text", f"'{MARK}' || i"),
    "region": ("text", "('{US,EU,APAC,LATAM}'::text[])[i % 4 + 1]"),
    "email": ("text", "'user' || i || '@example.com'"),
    "token": ("uuid", "encode(int8send(hashint8extended(i, 1)) || int8send(i), 'hex')::uuid"),
    "amount": ("numeric(12, 2)", "i * 37 % 100000 * 0.01"),
    "placed": ("timestamptz", "'2026-01-01'::timestamptz + i * interval '1.234567 s'"),
    "details": ("jsonb", """'{"gift": false, "items": 3, "channel": "web"}'::jsonb"""),
    "note": ("text", "'Leave the parcel at the side door, please.'"),
}


def note(sentence: str, size: int) -> dict[str, str]:
    """A value for the note column, of about that many bytes."""
    return {"note": f"repeat($note${sentence}$note$, {size // len(sentence.encode())})"}


LONG_NOTE = note("The parcel was left at the side door, as the customer had asked us to. ", 1420)
UNICODE_NOTE = note("Größe geändert, заказ отправлен, 荷物は玄関に置きました 📦 ", 700)
ESCAPED_NOTE = note('said "no"\n\tC:\\orders\\new\r\n', 700)


def start_reading_here(db: Database, slot: str = START) -> None:
    db("SELECT pg_create_logical_replication_slot(%s, 'filterdecode')", slot)


def in_transactions(db: Database, statement: str, first: int, last: int, size: int) -> None:
    """Commits the statement for each range of "size" numbers, which it sees as low and high."""
    db(f"""DO $do$ DECLARE high bigint; BEGIN
             FOR low IN {first}..{last} BY {size} LOOP
               high := least(low + {size} - 1, {last});
               {statement};
               COMMIT;
             END LOOP;
           END $do$""")


@dataclass(frozen=True)
class Orders:
    """The table "orders". Calling it makes the WAL of a workload of inserts."""

    values: dict[str, str] = field(default_factory=dict)  # in place of the usual ones
    columns: dict[str, tuple[str, str]] = field(default_factory=lambda: ORDERS)
    per_transaction: int = 1000
    one_in: int = 1  # so many rows; the others go to the table "noise"
    setup: str = ""

    def create(self, db: Database) -> None:
        columns = ", ".join(f"{name} {kind}" for name, (kind, _) in self.columns.items())
        db(f"CREATE TABLE orders ({columns}); {self.setup}")
        if self.one_in > 1:
            db("CREATE TABLE noise (LIKE orders INCLUDING ALL)")

    def insert(self, db: Database, first: int, last: int) -> None:
        values = ", ".join(self.values.get(name, usual)
                           for name, (_, usual) in self.columns.items())
        numbers = "(SELECT high)" if self.per_transaction == 1 else "generate_series(low, high)"
        rows = f"SELECT {values} FROM {numbers} numbers (i)"
        statement = f"INSERT INTO orders {rows}"
        if self.one_in > 1:
            statement += (f" WHERE i % {self.one_in} = 0;"
                          f" INSERT INTO noise {rows} WHERE i % {self.one_in} > 0")
        in_transactions(db, statement, first, last, self.per_transaction)

    def fill(self, db: Database, rows: int) -> None:
        self.create(db)
        self.insert(db, 1, rows)

    def __call__(self, db: Database, rows: int) -> None:
        self.create(db)
        start_reading_here(db)
        self.insert(db, 1, rows)


def wide_columns(count: int) -> dict[str, tuple[str, str]]:
    fillers = {f"c{n}": ("int", str(n)) if n % 2 else ("text", "'abc'")
               for n in range(3, count + 1)}
    return {"id": ORDERS["id"], "ref": ORDERS["ref"], **fillers}


def full_updates(db: Database, rows: int) -> None:
    Orders(setup="ALTER TABLE orders REPLICA IDENTITY FULL").fill(db, rows)
    start_reading_here(db)
    in_transactions(db, "UPDATE orders SET amount = amount + 1 WHERE id BETWEEN low AND high",
                    1, rows, 1000)


def two_starts(db: Database, rows: int) -> None:
    orders = Orders()
    orders(db, rows - rows // 10)
    start_reading_here(db, LAST_TENTH)
    orders.insert(db, rows - rows // 10 + 1, rows)


def many_tables(db: Database, rows: int) -> None:
    """Ten rows in each table. The table "orders" only records what they hold."""
    def for_each_table(statement: str) -> None:
        in_transactions(db, f"FOR n IN low..high LOOP EXECUTE format($${statement}$$, n); END LOOP",
                        1, tables, 100)

    tables = max(rows // 10, 1)
    db(f"CREATE TABLE orders AS SELECT generate_series(10, {tables * 10 + 9}) AS id")
    for_each_table("CREATE TABLE t%s (id bigint PRIMARY KEY, ref varchar(20))")
    start_reading_here(db)
    for_each_table(f"INSERT INTO t%1$s SELECT i, '{MARK}' || i"
                   " FROM generate_series(%1$s0, %1$s9) i")


def temporary_tables(db: Database, rows: int) -> None:
    """Each transaction makes a temporary table, and inserts one order."""
    db("CREATE TABLE orders (id bigint PRIMARY KEY, ref text)")
    start_reading_here(db)
    in_transactions(db, "CREATE TEMP TABLE scratch (id int, note text) ON COMMIT DROP;"
                        f"INSERT INTO orders VALUES (low, '{MARK}' || low)", 1, rows, 1)


def vacuumed(db: Database, rows: int) -> None:
    """For the SQL functions, which read the table and not the WAL."""
    db("CREATE EXTENSION filterdecode")
    Orders().fill(db, rows)
    db("VACUUM ANALYZE orders")
