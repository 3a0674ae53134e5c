"""Who races, and with which options."""

from dataclasses import dataclass, replace
from typing import Any, Optional

from bench.data import START

Options = dict[str, Any]

EVERY_ROW = "SELECT id FROM orders"
NO_ROW = "SELECT 0 WHERE false"


@dataclass(frozen=True)
class Contender:
    name: str
    plugin: str = "filterdecode"
    slots: tuple[Options, ...] = ({},)  # read one after another, and timed together
    expected: str = EVERY_ROW  # the ids that its output must hold
    start: str = START
    through_sql: bool = False
    query: Optional[str] = None  # run in place of reading a slot

    def but(self, **changes: Any) -> "Contender":
        return replace(self, **changes)


def ours(name: str = "filterdecode", expected: str = EVERY_ROW, **options: Any) -> Contender:
    return Contender(name, slots=(options,), expected=expected)


def reading_ahead(contender: Contender) -> Contender:
    return contender.but(name="filterdecode-read-ahead",
                         slots=tuple({**slot, "read-ahead": "on"} for slot in contender.slots))


def without_prefilter(contender: Contender) -> Contender:
    return contender.but(name="filterdecode-no-prefilter",
                         slots=tuple({**slot, "prefilter": "off"} for slot in contender.slots))


def subscription(publication: str) -> Options:
    return {"proto_version": 1, "publication_names": publication}


def pgoutput(publication: str, expected: str = EVERY_ROW) -> Contender:
    return Contender("pgoutput", "pgoutput", (subscription(publication),), expected)


OURS = ours()
UNBATCHED = ours("filterdecode-unbatched", batch="off")
OUR_PGOUTPUT = ours("filterdecode-pgoutput", **subscription("everything"))
OUR_WAL2JSON = Contender("filterdecode-wal2json", slots=({"format-version": 2},))

FLOOR = Contender("floor", "bench_limits", expected=NO_ROW)
CEILING = Contender("ceiling", "bench_limits", expected=NO_ROW)  # the race gives it its options

PGOUTPUT = pgoutput("everything")
PGOUTPUT_BINARY = Contender("pgoutput-binary", "pgoutput",
                            ({**subscription("everything"), "binary": "true"},))
WAL2JSON_1 = Contender("wal2json-1", "wal2json", ({"format-version": 1},))
WAL2JSON_2 = Contender("wal2json-2", "wal2json", ({"format-version": 2},))
TEST_DECODING = Contender("test_decoding", "test_decoding")
