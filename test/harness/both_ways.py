"""Reads the same WAL with the prefilter off and on, and requires the same of both."""

from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Iterator, Optional

import psycopg2

from harness.database import Event, Slot, changes, option_pairs, parse_json
from harness.protocol import Walsender, flush_wal
from harness.stats import counts


@dataclass
class Reading:
    messages: list[tuple[str, bytes]]  # each with its position
    warnings: list[str]
    error: Optional[str]
    counts: dict[str, tuple[int, ...]]
    replayed_bytes: int = field(compare=False)
    replayed_transactions: int = field(compare=False)
    spilled_bytes: int = field(compare=False)

    @property
    def events(self) -> list[Event]:
        return changes([parse_json(data.decode()) for _, data in self.messages])


@contextmanager
def copy_of(slot: Slot) -> Iterator[Slot]:
    copy = Slot(slot.db, f"{slot.name}_copy")
    slot.db("SELECT pg_copy_logical_replication_slot(%s, %s)", slot.name, copy.name)
    try:
        yield copy
    finally:
        copy.wait_until_idle()
        slot.db("SELECT pg_drop_replication_slot(%s)", copy.name)


def read_copy(slot: Slot, **options: Any) -> Reading:
    """Consumes a copy of the slot, with the least memory for decoding."""
    db = slot.db
    db("SET logical_decoding_work_mem = '64kB'")
    db.take_warnings()
    with copy_of(slot) as copy:
        messages, error = [], None
        try:
            messages = [(lsn, bytes(data)) for lsn, data in db(
                "SELECT lsn, data FROM pg_logical_slot_get_binary_changes"
                "(%s, NULL, NULL, VARIADIC %s::text[])", copy.name, option_pairs(options))]
        except psycopg2.Error as failure:
            assert failure.pgcode, "the connection was lost"
            error = f"{failure.diag.message_primary} {failure.diag.message_detail}"
        [work] = db("SELECT total_bytes, total_txns, spill_bytes FROM pg_stat_replication_slots"
                    " WHERE slot_name = %s", copy.name)
        return Reading(messages, db.take_warnings(), error, counts(copy), *work)


def both_ways(slot: Slot, **options: Any) -> tuple[Reading, Reading]:
    """The readings without and with the prefilter. The extension must be installed."""
    flush_wal(slot.db)
    off, on = (read_copy(slot, prefilter=value, **options) for value in ("off", "on"))
    assert on == off, options
    return off, on


def same_with_less_work(slot: Slot, share: float = 0.5, **options: Any) -> Reading:
    """Also requires that there is no error, and that at most a share of the bytes is replayed."""
    off, on = both_ways(slot, **options)
    assert on.error is None
    assert on.replayed_bytes <= share * off.replayed_bytes, "too little was dropped"
    return on


def stream_copy(slot: Slot, end: int, **options: Any) -> list[tuple[Any, bytes]]:
    """The messages that a walsender sends of a copy of the slot."""
    with copy_of(slot) as copy, Walsender(copy, **options) as walsender:
        walsender.read_up_to(end)
        return walsender.messages
