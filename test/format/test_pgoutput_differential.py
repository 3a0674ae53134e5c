"""Random workloads give the same messages, at the same LSNs, as the server's pgoutput."""

import random
from contextlib import closing

import pytest

from harness.database import Database
from harness.interleaving import PUBLICATIONS, Interleaving
from harness.protocol import Consumer, Walsender, flush_wal, peek
from harness.server import MAJOR
from harness.soak import SOAK

NEWEST = 4 if MAJOR >= 16 else 3
SETTINGS = {
    "DateStyle": ["ISO", "ISO", "German", "SQL,DMY"],
    "TimeZone": ["UTC", "UTC", "Europe/London", "Asia/Kolkata"],
    "IntervalStyle": ["postgres", "iso_8601"],
    "extra_float_digits": [1, 3, -2],
    "bytea_output": ["hex", "escape"],
    "logical_decoding_work_mem": ["64kB"],
}


def choose_options(rng, version):
    options = {"proto_version": version, "publication_names": rng.choice(PUBLICATIONS),
               "binary": rng.choice(["true", "false"]), "messages": rng.choice(["on", "off"])}
    if version >= 2:
        options["streaming"] = rng.choice(["on", "parallel"] if version >= 4 else ["on"])
    if MAJOR >= 16:
        options["origin"] = rng.choice(["any", "any", "none"])
    return options


def choose_settings(rng):
    return " ".join(f"-c {name}={rng.choice(values)}" for name, values in SETTINGS.items())


def without_partitions(messages):
    """After a root's description pgoutput sends the partition's, which we leave out."""
    kept, after_root = [], False
    for lsn, data in messages:
        if not (after_root and (data[:1] == b"Y" or data[:1] == b"R" and b"\0leaf_" in data)):
            kept.append((lsn, data))
            after_root = data[:1] == b"R" and b"public\0parted\0" in data
        elif data[:1] == b"R":
            after_root = False
    return kept


def expect_same(ours, theirs, context):
    for index, (our, their) in enumerate(zip(ours, theirs)):
        assert our == their, f"item {index} with {context}"
    assert len(ours) == len(theirs), context


def outcome(messages):
    """What commits, apart from when tables were described."""
    return Consumer(messages).changes


def read_both(db, rng, slots, options):
    """In a session of the reader's kind, as client_encoding matters."""
    settings = choose_settings(rng)
    reader = db.session(options=settings)
    reader(f"SET client_encoding = {rng.choice(['UTF8', 'LATIN1', 'SQL_ASCII'])}")
    ours, theirs = (peek(slot.through(reader), **options) for slot in slots)
    reader.connection.close()
    return ours, without_partitions(theirs), (options, settings)


def twin_slots(db, two_phase):
    return [db.slot(plugin, two_phase) for plugin in ("filterdecode", "pgoutput")]


@pytest.mark.parametrize("seed", range(3 * SOAK))
def test_with_ddl(server, seed):
    rng = random.Random(seed)
    with Database(server, ["UTF8", "UTF8", "LATIN1"][seed % 3]) as db, \
            closing(Interleaving(db, rng)) as workload:
        slots = {two_phase: twin_slots(db, two_phase) for two_phase in (False, True)}
        kinds = set()
        for version in 2 * list(range(1, NEWEST + 1)):
            workload.run(20, ddl=True, leave_open=True)
            flush_wal(db)
            options = choose_options(rng, version)
            ours, theirs, context = read_both(db, rng, slots[version >= 3], options)
            expect_same(ours, theirs, context)
            kinds |= {chr(data[0]) for _, data in ours}
        assert kinds >= set("BCRISE")


@pytest.mark.parametrize("seed", range(2 * SOAK))
def test_with_ddl_and_past_aborts(db, seed):
    """
    The server gives up on a transaction that has aborted at the first catalog read, so how much
    of it is sent early depends on a plugin's caches. What commits must not.
    """
    rng = random.Random(1000 + seed)
    with closing(Interleaving(db, rng)) as workload:
        slots = {two_phase: twin_slots(db, two_phase) for two_phase in (False, True)}
        workload.run(150, ddl=True, before_abort=lambda: None)
    flush_wal(db)
    for version in range(1, NEWEST + 1):
        options = {**choose_options(rng, version), "publication_names": "rooted"}
        ours, theirs, context = read_both(db, rng, slots[version >= 3], options)
        assert outcome(theirs)
        expect_same(outcome(ours), outcome(theirs), context)
        if version == 1:
            # 18.6 sends Stream Aborts that this version of the protocol does not have.
            expect_same(ours, [each for each in theirs if each[1][:1] != b"A"], context)


@pytest.mark.parametrize("seed", range(2 * SOAK))
def test_through_walsenders_that_keep_up(db, seed):
    """Each abort comes after its changes were sent, so even those are the same."""
    rng = random.Random(2000 + seed)
    options = {**choose_options(rng, NEWEST), "two_phase": ["on", "off"][seed % 2]}
    options["publication_names"] = ["everything", "chosen,additions"][seed // 2 % 2]
    if MAJOR >= 16:
        options["streaming"] = ["parallel", "on"][seed % 2]
    settings = choose_settings(rng)
    with closing(Interleaving(db, rng)) as workload:
        our_slot, their_slot = twin_slots(db, two_phase=False)
        with Walsender(our_slot, settings, **options) as ours, \
                Walsender(their_slot, settings, **options) as theirs:
            def catch_up():
                end = flush_wal(db)
                ours.read_up_to(end)
                theirs.read_up_to(end)
            catch_up()
            workload.run(200, ddl=False, before_abort=catch_up)
            catch_up()
    expect_same(ours.messages, without_partitions(theirs.messages), (options, settings))
    assert {chr(data[0]) for _, data in ours.messages} >= set("SEA")
