"""Has contenders read the same WAL in turn, and checks what they deliver."""

from contextlib import contextmanager
from typing import Iterator, Sequence

from harness.database import Database, Slot, option_pairs

from bench.contenders import CEILING, OURS, Contender, Options
from bench.measure import MB, Failure, Sample, Timing, delivered_ids, psql_command, run_client

READER = "reader"  # the slot


class Race:
    """Over the WAL that the database has written so far."""

    def __init__(self, db: Database) -> None:
        self.db = db
        self.output = db.server.folder / "output"
        self._sizes: dict[str, int] = {}

        # Flushes the WAL, and leaves the server nothing to do in the background.
        db("CHECKPOINT")
        self._end = db.value("SELECT pg_current_wal_flush_lsn()")

    def run(self, contenders: list[Contender], runs: int) -> dict[str, Timing]:
        contenders = [self.prepare(contender) for contender in contenders]
        samples: dict[str, list[Sample]] = {contender.name: [] for contender in contenders}
        for run in range(runs):
            # Nobody always runs after the same neighbour.
            for contender in reversed(contenders) if run % 2 else contenders:
                samples[contender.name].append(self.run_once(contender))
        return {name: Timing.of(samples[name], self._sizes[name]) for name in samples}

    def prepare(self, contender: Contender) -> Contender:
        """Tells the ceiling how much to write."""
        if contender != CEILING:
            return contender
        self.run_once(OURS)
        size = self._sizes[CEILING.name] = self._sizes[OURS.name]
        changes = self.db.value(f"SELECT count(*) FROM ({OURS.expected}) expected")
        return CEILING.but(slots=({"bytes": size, "changes": changes},))

    def run_once(self, contender: Contender, wrapper: Sequence[str] = ()) -> Sample:
        try:
            parts, spilled = [], 0
            for options in contender.slots:
                with self._client(contender, options) as command:
                    parts.append(run_client(self.db, [*wrapper, *command], self.output))
                    spilled += self.db.value(
                        "SELECT coalesce(sum(spill_bytes), 0)::bigint"
                        " FROM pg_stat_replication_slots WHERE slot_name = %s", READER)
            self._check(contender)
        except Failure as failure:
            raise Failure(f"{contender.name}: {failure}") from None
        finally:
            self.output.unlink(missing_ok=True)
        return Sample(sum(part.seconds for part in parts), sum(part.cpu_seconds for part in parts),
                      max(part.peak_mb for part in parts), spilled / MB)

    @contextmanager
    def _client(self, contender: Contender, options: Options) -> Iterator[list[str]]:
        if contender.query:
            yield psql_command(self.db, contender.query)
            return
        slot = Slot(self.db, READER)
        self.db("SELECT pg_copy_logical_replication_slot(%s, %s, false, %s)",
                contender.start, slot.name, contender.plugin)
        try:
            if contender.through_sql:
                yield psql_command(self.db, self._changes_query(slot, options))
            else:
                yield [*slot.recvlogical_command(options),
                       "--fsync-interval=0", "--endpos", self._end]
        finally:
            slot.wait_until_idle()
            self.db("SELECT pg_drop_replication_slot(%s)", slot.name)

    def _changes_query(self, slot: Slot, options: Options) -> str:
        """Binary COPY, so that no format pays for being escaped on its way to the client."""
        with self.db.connection.cursor() as cursor:
            return str(cursor.mogrify(
                "COPY (SELECT data FROM pg_logical_slot_get_binary_changes"
                "(%s, %s, NULL, VARIADIC %s::text[])) TO STDOUT (FORMAT binary)",
                (slot.name, self._end, option_pairs(options))).decode())

    def _check(self, contender: Contender) -> None:
        """The first output must hold the right rows, and later ones be of its size."""
        size = self.output.stat().st_size
        if contender.name not in self._sizes:
            self._check_rows(contender)
        elif size != self._sizes[contender.name]:
            raise Failure(f"wrote {size:,} bytes, not {self._sizes[contender.name]:,}")
        self._sizes[contender.name] = size

    def _check_rows(self, contender: Contender) -> None:
        ids = list(delivered_ids(self.output))
        [(count, total)] = self.db(
            f"SELECT count(*), coalesce(sum(id), 0) FROM ({contender.expected}) expected (id)")
        if (len(ids), sum(ids)) != (count, total):
            raise Failure(f"delivered {len(ids):,} rows whose ids add up to {sum(ids):,},"
                          f" not {count:,} that add up to {total:,}")
